"""What the gate tells the log, the operator and the model."""

from collections.abc import Collection
from typing import Literal

from fourgate.core import JsonObject
from fourgate.core.drift import ChangeKind, Decision, is_sentence
from fourgate.core.files import nearest
from fourgate.core.records import GateRecord
from fourgate.proxy._relay import notices
from fourgate.proxy._relay.outcome.states import Call
from fourgate.proxy._relay.state import RelayState
from fourgate.proxy._settings import Settings
from fourgate.proxy.pins import Judgement, Ruling, Subject

MAX_NAME_LENGTH = 200
MAX_UNUSED_NAMED = 5

_NO_LIST = Ruling(Decision.DENY, (), None, news=False)


class GateReporter:
    """Writes the gate's records, warnings and notices. None of them quotes a definition."""

    def __init__(self, state: RelayState, settings: Settings, review_command: str) -> None:
        self._state, self._settings, self._review_command = state, settings, review_command
        # The last fault of the pins and of the list, so that one which lasts is told once.
        self._faults: dict[str, str | None] = {}
        self._contracts_compared = self._told_of_withholding = False

    def judged(self, judgement: Judgement) -> None:
        self._fault("pins", judgement.fault)
        for name in judgement.first_pinned:
            self._record("first_pin", name, judgement.tools[name])
        for name, ruling in judgement.tools.items():
            self.ruled(name, ruling)

    def ruled(self, subject: Subject, ruling: Ruling) -> None:
        if subject and ruling.held and ruling.shown is None and is_sentence(subject):
            subject = "(name withheld)"  # an agent may read the log, or a summary of it
        if ruling.news:
            self._record("change", subject, ruling)
        review = f"Review it with: {self._review_command}"
        if ruling.news and ruling.held and ChangeKind.INTERNAL_ERROR not in ruling.kinds:
            name = "the server's instructions" if subject is None else subject[:MAX_NAME_LENGTH]
            self._state.warn(f"holding {name} ({', '.join(ruling.kinds)}). {review}")
        elif ruling.edited and not self._told_of_withholding:
            self._told_of_withholding = True
            self._state.warn(f"some new wording is withheld from the model. {review}")

    def no_list(self, cause: str | None) -> None:
        """Why the server's tools could not be listed. None when they could be again."""
        self._fault("list", cause)

    def held(self, call: Call, ruling: Ruling) -> JsonObject:
        """Record a held call, and return its notice."""
        self._record("held_call", call.tool, ruling, call.meta)
        kinds = [str(kind) for kind in ruling.kinds]
        cause = f"the tool's definition is not one that the user trusts ({', '.join(kinds)})"
        if ChangeKind.INTERNAL_ERROR in kinds:
            # How to reset the pins is for the operator to read, not for the model.
            cause = "the tool could not be checked against its pin"
        elif ChangeKind.TOOL_UNLISTED in kinds or ChangeKind.TOOL_REMOVED in kinds:
            cause = "the server lists no tool of this name"
        return notices.contract_drift(self._name(call), kinds, cause, self._review_command)

    def unavailable(self, call: Call, cause: str) -> JsonObject:
        """Record a call for which no list could be had, and return its notice."""
        self._record("held_call", call.tool, _NO_LIST, call.meta)
        return notices.server_unavailable(self._name(call), cause)

    def compare_contracts_with(self, listed: Collection[str]) -> None:
        """Once, since a misspelt name would leave its tool unverified without a word."""
        contracts = self._settings.contracts
        if self._contracts_compared or not (contracts and listed):
            return
        self._contracts_compared = True
        for name in contracts.unlisted_tools(listed)[:MAX_UNUSED_NAMED]:
            advice = nearest(name, [each for each in listed if not is_sentence(each)])
            self._state.warn(
                f'"{name}" has a contract, but the server lists no such tool. {advice}'
            )
        for name in contracts.unfitting_packs(listed):
            self._state.warn(
                f"the pack {name} covers none of the tools that this server lists, so it verifies "
                "nothing. See fourgate packs."
            )

    def _fault(self, source: Literal["pins", "list"], fault: str | None) -> None:
        if fault and fault != self._faults.get(source):
            self._state.warn(f"the drift gate cannot check tools: {fault}")
        self._faults[source] = fault

    def _name(self, call: Call) -> str:
        return f"{self._settings.label}/{call.tool[:MAX_NAME_LENGTH]}"

    def _record(
        self,
        occasion: Literal["first_pin", "change", "held_call"],
        tool: Subject,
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
