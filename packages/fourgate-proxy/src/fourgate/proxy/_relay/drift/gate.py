"""The drift gate's side of the protocol: which calls go on, and which definitions are shown."""

import json
from collections.abc import Callable, Collection
from typing import Literal

from fourgate.core import GateRecord, Json, JsonObject, nearest
from fourgate.core.drift import ChangeKind, Decision, Posture, by_name
from fourgate.proxy._jsonrpc.framing import encode
from fourgate.proxy._jsonrpc.mcp import LIST_CHANGED, SUBSCRIPTION_KEY, Era, Pages, notification
from fourgate.proxy._jsonrpc.message import Passage, object_at
from fourgate.proxy._relay import notices
from fourgate.proxy._relay.drift.tool_list import Lister
from fourgate.proxy._relay.state import Link, ToolRequest
from fourgate.proxy._settings import Settings
from fourgate.proxy.pins import Ruling, Warden

PINS_POLL_SECONDS = 0.5
MAX_NAME_LENGTH = 200
MAX_UNUSED_NAMED = 5

_UNLISTED = Ruling(Decision.DENY, (ChangeKind.TOOL_UNLISTED,), None, news=False)
_UNJUDGED = Ruling(Decision.DENY, (ChangeKind.INTERNAL_ERROR,), None, news=False)


class Gate:
    def __init__(
        self, link: Link, settings: Settings, warden: Warden, admit: Callable[[ToolRequest], None]
    ) -> None:
        self._link, self._settings, self._warden, self._admit = link, settings, warden, admit
        self._passive = settings.posture is Posture.MONITOR
        self.lister = Lister(link, self._listed, self._not_listed)
        self._waiting: list[ToolRequest] = []
        self._tools: list[Json] | None = None  # the latest whole list
        self._rulings: dict[str, Ruling] = {}
        self._fault: str | None = None
        self._client_pages = Pages()
        self._stateless = self._polling = False
        self._subscriptions: list[Json] = []
        self._contracted = [*settings.contracts.tools] if settings.contracts else []

    def screen(self, request: ToolRequest) -> None:
        """Admit a call or hold it. One that would be held gets a fresh look first."""
        allowed = self._passive or not self._rulings.get(request.tool, _UNLISTED).held
        if allowed and not self._waiting and self.lister.is_fresh:
            self._admit(request)
            return
        self.lister.refresh(self._era(request.passage.params))
        if self._passive:
            self._admit(request)
        else:
            self._waiting.append(request)

    def on_list_reply(self, params: JsonObject) -> Callable[[Passage], None]:
        """What to do with the reply to the client's own tools/list."""
        self._era(params)
        return lambda passage: self._show_page(params.get("cursor") or None, passage)

    def show_instructions(self, passage: Passage) -> None:
        """Forward the reply to initialize or server/discover, with trusted instructions only."""
        result = passage.result
        if not result:
            passage.forward()
            return
        text = result.get("instructions")
        ruling = self._warden.judge_instructions(
            text if isinstance(text, str | None) else json.dumps(text)
        )
        if ruling.news:
            self._record("change", None, ruling)
        if not ruling.held or ruling.shown == text:
            passage.forward()
            return
        result["instructions"] = ruling.shown
        if ruling.shown is None:
            del result["instructions"]
        passage.replace(passage.message)

    def subscribed(self, passage: Passage) -> None:
        """Note a client's subscriptions/listen: in the stateless era, nothing comes unasked."""
        if object_at(passage.params, "notifications").get("toolsListChanged"):
            self._subscriptions = [*self._open_subscriptions(), passage.message["id"]]

    def _open_subscriptions(self) -> list[Json]:
        pending = self._link.asked_of_server
        still_open = [r.id for r in pending if r.method == "subscriptions/listen"]
        return [each for each in self._subscriptions if each in still_open]

    def _era(self, params: JsonObject) -> Era:
        era = Era.of(params)
        self._stateless = era.meta is not None
        return era

    def _listed(self, tools: list[Json]) -> None:
        self._judge_and_announce(tools)
        for request in self._take_waiting():
            ruling = self._rulings.get(request.tool, _UNJUDGED if self._fault else _UNLISTED)
            if ruling.held:
                # How to reset the pins is for the operator to read, not for the model.
                self._hold(request, ruling, self._fault and "its pins cannot be used")
            else:
                self._admit(request)

    def _not_listed(self, fault: str) -> None:
        self._note_fault(fault)
        for request in self._take_waiting():
            self._hold(request, _UNJUDGED, fault)

    def _take_waiting(self) -> list[ToolRequest]:
        waiting, self._waiting = self._waiting, []
        return [request for request in waiting if request in self._link.unsent]

    def _hold(self, request: ToolRequest, ruling: Ruling, fault: str | None) -> None:
        self._link.unsent.discard(request)
        self._record("held_call", request.tool, ruling, request.meta)
        passage = request.passage
        passage.drop()
        if "id" not in passage.message:
            return
        kinds = [str(kind) for kind in ruling.kinds]
        cause = f"the tool's definition is not one that the user trusts ({', '.join(kinds)})"
        if fault:
            cause = f"the tool could not be checked, because {fault}"
        elif ruling is _UNLISTED:
            cause = "the server lists no tool of this name"
        tool = f"{self._settings.label}/{request.tool[:MAX_NAME_LENGTH]}"
        result = notices.contract_drift(tool, kinds, cause, self._warden.review_command)
        response = Era.of(passage.params).response(passage.message["id"], result)
        self._link.to_client(passage.answer(response))

    def _show_page(self, cursor: Json, passage: Passage) -> None:
        result = passage.result
        page = result.get("tools")
        if not isinstance(page, list):
            passage.forward()
            return
        whole = self._whole_list(cursor, result)
        rulings = self._judge(page if whole is None else whole, complete=whole is not None)
        shown = page if self._passive else _shown(page, rulings)
        if len(shown) == len(page) and all(a is b for a, b in zip(shown, page, strict=True)):
            passage.forward()
            return
        result["tools"] = shown
        if "ttlMs" in result:
            result["ttlMs"] = 0  # an approval changes this list at any moment
        passage.replace(passage.message)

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

    def _judge(self, tools: list[Json], *, complete: bool) -> dict[str, Ruling]:
        judgement = self._warden.judge(tools, complete=complete)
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
        listed = self._link.definitions
        if complete:
            listed = {name: copies[0] for name, copies in by_name(tools).items()}
            self._note_unused_contracts(listed)
        held = {name for name, ruling in rulings.items() if ruling.held}
        self._link.definitions = {name: tool for name, tool in listed.items() if name not in held}
        self._watch_pins()
        return rulings

    def _judge_and_announce(self, tools: list[Json], *, pins_changed: bool = False) -> None:
        """Judge a whole list, and tell the client if what it was shown no longer stands."""
        earlier = _stand_ins(self._rulings)
        now = _stand_ins(self._judge(tools, complete=True))
        # A tool that the server has just changed is shown as before, but one reverted is not.
        if now == earlier or (not pins_changed and earlier.items() <= now.items()):
            return
        if not self._stateless:
            self._link.to_client(encode(notification(LIST_CHANGED)))
        for subscription in self._open_subscriptions():
            params = {"_meta": {SUBSCRIPTION_KEY: subscription}}
            self._link.to_client(encode(notification(LIST_CHANGED, params)))

    def _watch_pins(self) -> None:
        """For an approval while anything is held, and for a revert while calls need no new list."""
        trusting = self.lister.is_fresh and not self._passive
        if not self._polling and (trusting or any(r.held for r in self._rulings.values())):
            self._polling = True
            self._link.later(PINS_POLL_SECONDS, self._look_at_pins)

    def _look_at_pins(self) -> None:
        self._polling = False
        if self._tools is not None and self._warden.stale():
            self._judge_and_announce(self._tools, pins_changed=True)
        self._watch_pins()

    def _note_unused_contracts(self, listed: Collection[str]) -> None:
        """Once, since a misspelt name would leave its tool unverified without a word."""
        unused = [name for name in self._contracted if listed and name not in listed]
        self._contracted = []
        for name in unused[:MAX_UNUSED_NAMED]:
            advice = nearest(name, [*listed])
            self._link.warn(f'"{name}" has a contract, but the server lists no such tool. {advice}')

    def _note_fault(self, fault: str | None) -> None:
        if fault and fault != self._fault:
            self._link.warn(f"the drift gate cannot check tools: {fault}")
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
        self._link.log(record, meta)
        if ruling.held and occasion == "change" and not self._fault:
            subject = record.tool or "the server's instructions"
            kinds, review = ", ".join(record.change_kinds), self._warden.review_command
            self._link.warn(f"holding {subject} ({kinds}). Review it with: {review}")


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
