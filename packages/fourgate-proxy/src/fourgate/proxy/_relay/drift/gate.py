"""The drift gate's side of the protocol: which calls go on, and which definitions are shown."""

import json
from collections.abc import Callable, Collection
from enum import Enum, auto
from functools import partial
from typing import Literal

from fourgate.core import GateRecord, Json, JsonObject, nearest
from fourgate.core.drift import ChangeKind, Decision, Posture, by_name
from fourgate.proxy._jsonrpc.framing import encode
from fourgate.proxy._jsonrpc.mcp import LIST_CHANGED, SUBSCRIPTION_KEY, Era, Pages, notification
from fourgate.proxy._jsonrpc.message import Message, object_at
from fourgate.proxy._relay import notices
from fourgate.proxy._relay.actions import UsePins
from fourgate.proxy._relay.drift.tool_list import ToolList
from fourgate.proxy._relay.outcome.states import Call, State
from fourgate.proxy._relay.state import RelayState
from fourgate.proxy._settings import Settings
from fourgate.proxy.pins import Judgement, Ruling, Warden

PINS_POLL_SECONDS = 0.5
MAX_NAME_LENGTH = 200
MAX_UNUSED_NAMED = 5

_UNLISTED = Ruling(Decision.DENY, (ChangeKind.TOOL_UNLISTED,), None, news=False)
_UNJUDGED = Ruling(Decision.DENY, (ChangeKind.INTERNAL_ERROR,), None, news=False)


class Screening(Enum):
    """The gate's answer about one call, for now."""

    ALLOW = auto()
    HOLD = auto()
    WAIT = auto()  # for a list, or for the ruling on one
    WAIT_LONG = auto()  # for a list, from a server that is busy with something else


class Gate:
    """Says whether a call may go on, and shows the client only definitions that are trusted.

    The `Warden` makes the rulings. It needs the disk, so each use of it is a `UsePins` action.
    """

    def __init__(self, state: RelayState, settings: Settings, review_command: str) -> None:
        self._state, self._settings, self._review_command = state, settings, review_command
        self._passive = settings.posture is Posture.MONITOR
        self._list = ToolList(state, self._listed, self._not_listed)
        self._tools: list[Json] | None = None  # the latest whole list
        self._rulings: dict[str, Ruling] = {}
        self._fault: str | None = None
        self._list_fault: str | None = None  # why the latest attempt to list the tools failed
        self._listed_at = 0  # the moment of that attempt's end, until the list changes again
        self._lists_being_judged = self._greetings_being_judged = 0
        self._client_pages = Pages()
        self._stateless = self._polling = False
        self._subscriptions: list[Json] = []
        self._contracts_compared = False

    def screen(self, call: Call) -> Screening:
        """A call is held only on the strength of a list that was fetched after it came."""
        allowed = self._passive or not self._rulings.get(call.tool, _UNLISTED).held
        if self._lists_being_judged and not self._passive:
            return Screening.WAIT
        if allowed and self._list.is_fresh:
            return Screening.ALLOW
        if self._listed_at > call.arrived and not self._passive:
            return Screening.ALLOW if allowed and not self._list_fault else Screening.HOLD
        if call.state is State.QUEUED or not self._passive:
            self._list.refresh(self._era(call.request.params))
        if self._passive:
            return Screening.ALLOW
        return Screening.WAIT_LONG if self._list.is_slow else Screening.WAIT

    def hold(self, call: Call) -> None:
        """Answer a call that `screen` has said to hold, and drop it."""
        if self._list_fault:
            self._hold(call, _UNJUDGED, self._list_fault)
        else:
            ruling = self._rulings.get(call.tool, _UNJUDGED if self._fault else _UNLISTED)
            # How to reset the pins is for the operator to read, not for the model.
            self._hold(call, ruling, self._fault and "its pins cannot be used")

    def list_changed(self) -> None:
        self._listed_at = 0
        self._list.list_changed()

    @property
    def is_judging_greeting(self) -> bool:
        return self._greetings_being_judged > 0

    def on_list_reply(self, params: JsonObject) -> Callable[[Message], None]:
        """What to do with the reply to the client's own tools/list."""
        self._era(params)
        return lambda message: self._show_page(params.get("cursor") or None, message)

    def show_instructions(self, message: Message) -> None:
        """Forward the reply to initialize or server/discover, with trusted instructions only."""
        result = message.result
        if not result:
            message.forward()
            return
        text = result.get("instructions")
        as_text = text if isinstance(text, str | None) else json.dumps(text)
        self._greetings_being_judged += 1
        then = partial(self._show_instructions, message)
        self._state.do(UsePins(lambda warden: warden.judge_instructions(as_text), then))

    def _show_instructions(self, message: Message, ruling: Ruling) -> None:
        self._greetings_being_judged -= 1
        result = message.result
        text = result.get("instructions")
        if ruling.news:
            self._record("change", None, ruling)
        if not ruling.held or ruling.shown == text:
            message.forward()
            return
        result["instructions"] = ruling.shown
        if ruling.shown is None:
            del result["instructions"]
        message.replace(message.body)

    def subscribed(self, message: Message) -> None:
        """Note a client's subscriptions/listen: in the stateless era, nothing comes unasked."""
        if object_at(message.params, "notifications").get("toolsListChanged"):
            self._subscriptions = [*self._open_subscriptions(), message.body["id"]]

    def _open_subscriptions(self) -> list[Json]:
        pending = self._state.asked_of_server
        still_open = [r.id for r in pending if r.method == "subscriptions/listen"]
        return [each for each in self._subscriptions if each in still_open]

    def _era(self, params: JsonObject) -> Era:
        era = Era.of(params)
        self._stateless = era.meta is not None
        return era

    def _listed(self, tools: list[Json]) -> None:
        def judged() -> None:
            # Even if a change was announced meanwhile: some servers announce one after every list.
            self._listed_at, self._list_fault = self._state.next_moment(), None

        self._judge_and_announce(tools, judged)

    def _not_listed(self, fault: str) -> None:
        self._note_fault(fault)
        self._listed_at, self._list_fault = self._state.next_moment(), fault

    def _hold(self, call: Call, ruling: Ruling, fault: str | None) -> None:
        self._record("held_call", call.tool, ruling, call.meta)
        message = call.request
        message.drop()
        if "id" not in message.body:
            return
        kinds = [str(kind) for kind in ruling.kinds]
        cause = f"the tool's definition is not one that the user trusts ({', '.join(kinds)})"
        if fault:
            cause = f"the tool could not be checked, because {fault}"
        elif ruling is _UNLISTED:
            cause = "the server lists no tool of this name"
        tool = f"{self._settings.label}/{call.tool[:MAX_NAME_LENGTH]}"
        result = notices.contract_drift(tool, kinds, cause, self._review_command)
        response = Era.of(message.params).response(message.body["id"], result)
        self._state.to_client(message.frame_for_answer(response))

    def _show_page(self, cursor: Json, message: Message) -> None:
        result = message.result
        page = result.get("tools")
        if not isinstance(page, list):
            message.forward()
            return
        whole = self._whole_list(cursor, result)
        then = partial(self._show_judged_page, message)
        self._judge(page if whole is None else whole, then, complete=whole is not None)

    def _show_judged_page(self, message: Message, rulings: dict[str, Ruling]) -> None:
        result = message.result
        page = result["tools"]
        shown = page if self._passive else _shown(page, rulings)
        if len(shown) == len(page) and all(a is b for a, b in zip(shown, page, strict=True)):
            message.forward()
            return
        result["tools"] = shown
        if "ttlMs" in result:
            result["ttlMs"] = 0  # an approval changes this list at any moment
        message.replace(message.body)

    def _whole_list(self, cursor: Json, result: JsonObject) -> list[Json] | None:
        """Every tool, if the client has now walked from the first page to the last."""
        if cursor is None:
            self._client_pages = Pages()
        pages = self._client_pages
        if cursor != pages.cursor:
            return None
        try:
            pages.add(result)
        except ValueError:
            self._client_pages = Pages()
            return None
        return None if pages.cursor else pages.tools

    def _judge(
        self, tools: list[Json], then: Callable[[dict[str, Ruling]], None], *, complete: bool
    ) -> None:
        def judged(judgement: Judgement) -> None:
            self._lists_being_judged -= 1
            then(self._take_in(judgement, tools, complete=complete))

        self._lists_being_judged += 1
        self._state.do(UsePins(lambda warden: warden.judge(tools, complete=complete), judged))

    def _take_in(
        self, judgement: Judgement, tools: list[Json], *, complete: bool
    ) -> dict[str, Ruling]:
        self._note_fault(judgement.fault)
        rulings = dict(judgement.tools)
        for name in judgement.first_pinned:
            self._record("first_pin", name, rulings[name])
        for name, ruling in rulings.items():
            if ruling.news:
                self._record("change", name, ruling)
        if complete:
            self._tools, self._rulings = tools, rulings
        else:
            # A page can show that a tool is bad, but not that no other page says so.
            self._rulings |= {name: ruling for name, ruling in rulings.items() if ruling.held}
        listed = self._state.definitions
        if complete:
            listed = {name: copies[0] for name, copies in by_name(tools).items()}
            self._note_unused_contracts(listed)
        held = {name for name, ruling in rulings.items() if ruling.held}
        self._state.set_definitions({name: t for name, t in listed.items() if name not in held})
        self._watch_pins()
        return rulings

    def _judge_and_announce(
        self, tools: list[Json], then: Callable[[], None], *, pins_changed: bool = False
    ) -> None:
        """Judge a whole list, and tell the client if what it was shown no longer stands."""
        earlier = _stand_ins(self._rulings)

        def judged(rulings: dict[str, Ruling]) -> None:
            now = _stand_ins(rulings)
            # A tool that the server has just changed is shown as before, but one reverted is not.
            if now != earlier and (pins_changed or not earlier.items() <= now.items()):
                self._announce_change()
            then()

        self._judge(tools, judged, complete=True)

    def _announce_change(self) -> None:
        if not self._stateless:
            self._state.to_client(encode(notification(LIST_CHANGED)))
        for subscription in self._open_subscriptions():
            params = {"_meta": {SUBSCRIPTION_KEY: subscription}}
            self._state.to_client(encode(notification(LIST_CHANGED, params)))

    def _watch_pins(self) -> None:
        """For an approval while anything is held, and for a revert while calls need no new list."""
        trusting = self._list.is_fresh and not self._passive
        if not self._polling and (trusting or any(r.held for r in self._rulings.values())):
            self._polling = True
            look = UsePins(Warden.stale, self._looked_at_pins)
            self._state.later(PINS_POLL_SECONDS, self._state.do, look)

    def _looked_at_pins(self, changed: bool) -> None:
        self._polling = False
        # A list that is being judged is newer than `_tools`, and meets the changed pins itself.
        if changed and self._tools is not None and not self._lists_being_judged:
            self._judge_and_announce(self._tools, self._watch_pins, pins_changed=True)
        else:
            self._watch_pins()

    def _note_unused_contracts(self, listed: Collection[str]) -> None:
        """Once, since a misspelt name would leave its tool unverified without a word."""
        contracts = self._settings.contracts
        if self._contracts_compared or not (contracts and listed):
            return
        self._contracts_compared = True
        for name in contracts.unlisted_tools(listed)[:MAX_UNUSED_NAMED]:
            advice = nearest(name, [*listed])
            self._state.warn(
                f'"{name}" has a contract, but the server lists no such tool. {advice}'
            )
        for name in contracts.unfitting_packs(listed):
            self._state.warn(
                f"the pack {name} covers none of the tools that this server lists, so it verifies "
                "nothing. See fourgate packs."
            )

    def _note_fault(self, fault: str | None) -> None:
        if fault and fault != self._fault:
            self._state.warn(f"the drift gate cannot check tools: {fault}")
        self._fault = fault

    def _record(
        self,
        occasion: Literal["first_pin", "change", "held_call"],
        tool: str | None,
        ruling: Ruling,
        meta: JsonObject | None = None,
    ) -> None:
        record = GateRecord(
            server=self._settings.label,
            occasion=occasion,
            tool=tool and tool[:MAX_NAME_LENGTH],
            decision=ruling.decision,
            posture=self._settings.posture,
            change_kinds=[str(kind) for kind in ruling.kinds],
        )
        self._state.log(record, meta)
        if ruling.held and occasion == "change" and not self._fault:
            subject = record.tool or "the server's instructions"
            kinds, review = ", ".join(record.change_kinds), self._review_command
            self._state.warn(f"holding {subject} ({kinds}). Review it with: {review}")


def _stand_ins(rulings: dict[str, Ruling]) -> dict[str, Json]:
    return {name: ruling.shown for name, ruling in rulings.items() if ruling.held}


def _shown(page: list[Json], rulings: dict[str, Ruling]) -> list[Json]:
    """The page with each held tool as it was pinned, once, and with nothing that was not judged."""
    shown, replaced = [], set()
    for tool in page:
        name = tool.get("name") if isinstance(tool, dict) else None
        ruling = rulings.get(name, _UNJUDGED) if isinstance(name, str) else _UNJUDGED
        if not ruling.held:
            shown.append(tool)
        elif ruling.shown is not None and name not in replaced:
            shown.append(ruling.shown)
            replaced.add(name)
    return shown
