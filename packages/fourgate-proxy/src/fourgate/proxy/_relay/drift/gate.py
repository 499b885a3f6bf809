"""The drift gate's side of the protocol: which calls go on, and which definitions are shown."""

import json
from collections.abc import Callable, Mapping
from enum import Enum, auto
from functools import partial

from fourgate.core import Json, JsonObject
from fourgate.core.drift import ChangeKind, Decision, Posture, by_name
from fourgate.proxy._jsonrpc.mcp import Era
from fourgate.proxy._jsonrpc.message import Message
from fourgate.proxy._relay.actions import UsePins
from fourgate.proxy._relay.drift.announcements import Announcements
from fourgate.proxy._relay.drift.approvals import Approvals
from fourgate.proxy._relay.drift.reporting import GateReporter
from fourgate.proxy._relay.drift.tool_list import ToolList
from fourgate.proxy._relay.outcome.states import Call, State
from fourgate.proxy._relay.state import RelayState
from fourgate.proxy._settings import Settings
from fourgate.proxy.pins import Judgement, Ruling, Warden

PINS_POLL_SECONDS = 0.5

_UNLISTED = Ruling(Decision.DENY, (ChangeKind.TOOL_UNLISTED,), None, news=False)
_UNJUDGED = Ruling(Decision.DENY, (ChangeKind.INTERNAL_ERROR,), None, news=False)


class Screening(Enum):
    """The gate's answer about one call, for now."""

    ALLOW = auto()
    HOLD = auto()
    WAIT = auto()  # for a list, or for the ruling on one
    WAIT_LONG = auto()  # for a list from a slow or busy server, or for a person


class Gate:
    """Says whether a call may go on, and shows the client only definitions that are trusted.

    The `Warden` makes the rulings. It needs the disk, so each use of it is a `UsePins` action.
    """

    def __init__(self, state: RelayState, settings: Settings, review_command: str) -> None:
        self._state = state
        self._passive = settings.posture is Posture.MONITOR
        self.announcements = Announcements(state)
        self.approvals = Approvals(state, settings.label, self._approved_in_client)
        self._report = GateReporter(state, settings, review_command)
        self._list = ToolList(state, self._listed, self._list_failed)
        self._tools: list[Json] | None = None  # the latest whole list
        self._rulings: dict[str, Ruling] = {}
        self._if_unlisted = _UNLISTED
        self._lists_being_judged = self._greetings_being_judged = 0
        self._polling = False

    # Calls

    @property
    def trusts_its_list(self) -> bool:
        """Whether a call may go at once to any listed tool that is not held."""
        return not self._lists_being_judged and self._list.is_fresh

    def screen(self, call: Call) -> Screening:
        """A call is held only after an attempt to list the tools that ended after it came."""
        if self._passive:
            if call.state is State.QUEUED and not self._list.is_fresh:
                self._list.refresh(self._era(call.request.params))
            return Screening.ALLOW
        if self._lists_being_judged:
            return Screening.WAIT
        ruling = self._rulings.get(call.tool, _UNLISTED)
        if not ruling.held and self._list.is_fresh:
            return Screening.ALLOW
        if self._list.settled_at < call.arrived:
            self._list.refresh(self._era(call.request.params))
            return Screening.WAIT_LONG if self._list.is_slow else Screening.WAIT
        if self._list.fault:
            return Screening.HOLD
        if not ruling.held:
            return Screening.ALLOW
        is_asking = self.approvals.keeps_waiting(call, ruling.approvable)
        return Screening.WAIT_LONG if is_asking else Screening.HOLD

    def hold(self, call: Call) -> None:
        """Answer a call that `screen` has said to hold, and drop it."""
        if self._list.fault:
            result = self._report.unavailable(call, self._list.fault)
        else:
            ruling = self._rulings.get(call.tool, self._if_unlisted)
            result = self.approvals.result_that_asks(call) or self._report.held(call, ruling)
        request = call.request
        request.drop()
        if "id" in request.body:
            response = call.era.response(request.body["id"], result)
            self._state.to_client(request.frame_for_answer(response))

    def _approved_in_client(self) -> None:
        # The server may have changed the tool again while the person was reading.
        self._list.expire()
        self._judge_again()

    # The greeting

    @property
    def is_judging_greeting(self) -> bool:
        return self._greetings_being_judged > 0

    def on_greeting_reply(self) -> Callable[[Message], None]:
        """What to do with the reply to initialize or server/discover. The pins load meanwhile."""
        self._state.do(UsePins(Warden.read_ahead, lambda _: None))
        return self._show_greeting

    def _show_greeting(self, reply: Message) -> None:
        """Forward the reply to initialize or server/discover, with trusted instructions only."""
        if not reply.result:
            reply.forward()
            return
        text = reply.result.get("instructions")
        as_text = text if isinstance(text, str | None) else json.dumps(text)
        self._greetings_being_judged += 1
        then = partial(self._show_judged_greeting, reply)
        self._state.do(UsePins(lambda warden: warden.judge_instructions(as_text), then))

    def _show_judged_greeting(self, reply: Message, ruling: Ruling) -> None:
        self._greetings_being_judged -= 1
        self._report.ruled(None, ruling)
        result = reply.result
        is_changed = not self._passive and self.announcements.advertise(result)
        if ruling.replaced and ruling.shown != result.get("instructions"):
            is_changed, result["instructions"] = True, ruling.shown
            if ruling.shown is None:
                del result["instructions"]
        if is_changed:
            reply.replace(reply.body)
        else:
            reply.forward()

    # Lists of tools

    def list_changed(self) -> None:
        self._list.list_changed()

    def on_list_reply(self, params: JsonObject) -> Callable[[Message], None]:
        """What to do with the reply to the client's own tools/list."""
        self._era(params)
        whole_list_with = self._list.client_asks(params)

        def on_reply(reply: Message) -> None:
            whole, page = whole_list_with(reply), reply.result.get("tools")
            if not isinstance(page, list):
                reply.forward()
                return
            if whole is not None:
                self._report.no_list(None)
            then = partial(self._show_page, reply)
            self._judge(page if whole is None else whole, then, complete=whole is not None)

        return on_reply

    def _show_page(self, reply: Message, rulings: Mapping[str, Ruling]) -> None:
        result = reply.result
        page = result["tools"]
        shown = page if self._passive else _shown(page, rulings)
        if len(shown) == len(page) and all(a is b for a, b in zip(shown, page, strict=True)):
            reply.forward()
            return
        result["tools"] = shown
        if "ttlMs" in result:
            result["ttlMs"] = 0  # an approval changes this list at any moment
        reply.replace(reply.body)

    def _era(self, params: JsonObject) -> Era:
        era = Era.of(params)
        self.announcements.is_stateless = era.meta is not None
        return era

    def _listed(self, tools: list[Json]) -> None:
        earlier = _stand_ins(self._rulings)
        self._report.no_list(None)

        def judged(rulings: Mapping[str, Ruling]) -> None:
            # A tool that the server has just changed is shown as before, which is no news.
            if not earlier.items() <= _stand_ins(rulings).items():
                self.announcements.announce()
            self._list.settle()

        self._judge(tools, judged, complete=True)

    def _list_failed(self, cause: str) -> None:
        self._report.no_list(cause)
        if self._list.is_fresh:
            # Calls go by the last list, and its pins were not watched while it was stale.
            self._judge_again()

    def _judge_again(self) -> None:
        """Judge the last list by pins that have changed, and tell the client if that shows."""
        earlier = _stand_ins(self._rulings)

        def judged(rulings: Mapping[str, Ruling]) -> None:
            if _stand_ins(rulings) != earlier:
                self.announcements.announce()

        # A list that is being judged is newer than `_tools`, and meets the changed pins itself.
        if self._tools is not None and not self._lists_being_judged:
            self._judge(self._tools, judged, complete=True)

    def _judge(
        self, tools: list[Json], then: Callable[[Mapping[str, Ruling]], None], *, complete: bool
    ) -> None:
        def judged(judgement: Judgement) -> None:
            self._lists_being_judged -= 1
            self._report.judged(judgement)
            self._if_unlisted = _UNJUDGED if judgement.fault else _UNLISTED
            if complete:
                self._take_in_list(tools, judgement.tools)
            else:
                self._take_in_page(tools, judgement.tools)
            self._watch_pins()
            then(judgement.tools)

        self._lists_being_judged += 1
        self._state.do(UsePins(lambda warden: warden.judge(tools, complete=complete), judged))

    def _take_in_list(self, tools: list[Json], rulings: Mapping[str, Ruling]) -> None:
        self._tools, self._rulings = tools, dict(rulings)
        listed = by_name(tools)
        self._report.compare_contracts_with(listed)
        usable = {name: copies[0] for name, copies in listed.items() if not rulings[name].held}
        self._state.set_definitions(usable)

    def _take_in_page(self, page: list[Json], rulings: Mapping[str, Ruling]) -> None:
        """A page can show that a tool is bad, but not that no other page says so."""
        if held := {name: ruling for name, ruling in rulings.items() if ruling.held}:
            self._rulings |= held
            if self._tools is not None:  # so that they stay held when that list is judged again
                listed = by_name(self._tools) | {
                    n: t for n, t in by_name(page).items() if n in held
                }
                self._tools = [tool for copies in listed.values() for tool in copies]
            definitions = self._state.definitions
            self._state.set_definitions({n: t for n, t in definitions.items() if n not in held})

    # Changes to the pins

    def _watch_pins(self) -> None:
        """For an approval while anything awaits one, and for a revert while the list is fresh."""
        trusting = self._list.is_fresh and not self._passive
        if not self._polling and (trusting or any(r.replaced for r in self._rulings.values())):
            self._polling = True
            look = UsePins(Warden.stale, self._looked_at_pins)
            self._state.later(PINS_POLL_SECONDS, self._state.do, look)

    def _looked_at_pins(self, changed: bool) -> None:
        self._polling = False
        if changed:
            self._judge_again()
        self._watch_pins()


def _stand_ins(rulings: Mapping[str, Ruling]) -> dict[str, Json]:
    """What the client is shown of each held tool. An edited one only counts as edited."""
    return {name: r.shown if r.held else True for name, r in rulings.items() if r.replaced}


def _shown(page: list[Json], rulings: Mapping[str, Ruling]) -> list[Json]:
    """The page with each tool as its ruling has it, once, and with nothing that was not judged."""
    shown, replaced = [], set()
    for tool in page:
        name = tool.get("name") if isinstance(tool, dict) else None
        ruling = rulings.get(name, _UNJUDGED) if isinstance(name, str) else _UNJUDGED
        if not ruling.replaced:
            shown.append(tool)
        elif ruling.shown is not None and name not in replaced:
            shown.append(ruling.shown)
            replaced.add(name)
    return shown
