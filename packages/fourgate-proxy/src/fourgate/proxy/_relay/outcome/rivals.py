"""Whether another write of this session, aimed at the same record, explains a FAIL.

A client may send "save note a" and "delete note a" without waiting. The save's check then finds no
note, although the server did all that it was asked. Resources cannot show that: the delete may have
another type of read-back, or no contract, and two writes to one file may be about different
records. So records are compared here by the values that name them, once a check has failed.
"""

import math
from collections import OrderedDict, deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, TypeAlias

from fourgate.core import Contract, Failed, Json, JsonObject, Outcome, Reason, Unknown
from fourgate.core.readbacks import Doubt, Readback, RecordReadback, Sources
from fourgate.proxy._relay.outcome.states import Call

MAX_WRITES = 256

# A record, by the values that name it. They are text, since an id may be 7 here and "7" there.
Name: TypeAlias = frozenset[str]


class _Item(NamedTuple):
    """The records that one item of a call is about."""

    written: Name  # the one that its check reads
    beside: set[Name]  # any others that its `before` and `also` read, such as a move's source


@dataclass(eq=False)
class _Write:
    """A write that has been sent. Its moments are places in the order of events."""

    contract: Contract | None
    arguments: Json
    arrived: int
    answered: float = math.inf
    response: JsonObject | None = None
    is_open: bool = True

    @cached_property
    def items(self) -> dict[int | None, _Item]:
        """By position in the batch. Empty if the contract does not say which records it writes."""
        with suppress(Doubt):
            if self.contract and self.contract.check.locators:
                sources = self.contract.items(self.arguments)
                return {each.position: self._item(self.contract, each) for each in sources}
        return {}

    @cached_property
    def values(self) -> set[str]:
        return {*_scalars(self.arguments)}

    def _item(self, contract: Contract, sources: Sources) -> _Item:
        def name(read: Readback) -> Name:
            selectors = [contract.extract[each] for each in read.locators]
            # A search through text may be slow, and this runs on the event loop.
            if any(each.parse or each.source == "before" for each in selectors):
                raise Doubt(Reason.REQUIRED_FIELD_MISSING)
            given = replace(sources, response=self.response or {})
            return frozenset(_scalars([each.select(given) for each in selectors]))

        written, *others = map(name, contract.reads)
        return _Item(written, {*filter(None, others)} - {written})


class Rivals:
    """The writes that ran beside a call which is still to be judged, and what they explain."""

    def __init__(self) -> None:
        self._latest: deque[_Write] = deque(maxlen=MAX_WRITES)
        self._of: dict[Call, _Write] = {}
        self._to_be_judged: OrderedDict[Call, float] = OrderedDict()  # with the moment it started

    def started(self, call: Call) -> None:
        if call.turn:
            self._to_be_judged[call] = call.turn.started

    def sent(self, call: Call) -> None:
        if call.writes:
            self._of[call] = _Write(call.contract, call.arguments, call.arrived)
            self._latest.append(self._of[call])

    def answered(self, call: Call, moment: int) -> None:
        if write := self._of.get(call):
            write.answered = moment
            if call.contract and call.contract.record_is_named_by_reply:
                write.response = call.response
                vars(write).pop("items", None)  # they may have been worked out without it

    def leave(self, call: Call) -> None:
        """Let go of each write that can explain nothing now, since its arguments may be large."""
        write = self._of.pop(call, None)
        if write:
            write.is_open = False
        if self._to_be_judged.pop(call, None) or write:
            since = next(iter(self._to_be_judged.values()), math.inf)
            kept = [each for each in self._latest if each.is_open or each.answered > since]
            self._latest = deque(kept, maxlen=MAX_WRITES)

    def discount(self, call: Call, outcome: Outcome) -> Outcome:
        """The outcome, or UNKNOWN if a rival explains each item that failed."""
        mine = self._of.get(call)
        if not (isinstance(outcome, Failed) and mine and call.turn) or call.judged_by_reply:
            return outcome
        started = call.turn.started
        rivals = [each for each in self._latest if each is not mine and each.answered > started]
        if not rivals or outcome.reason == Reason.ERROR_AS_SUCCESS:
            return outcome
        failed = [item for at, item in mine.items.items() if at in (outcome.items or [at])]
        if failed and all(
            any(_explains(r, mine, item, outcome) for r in rivals) for item in failed
        ):
            return Unknown(Reason.CALLS_OVERLAPPED, outcome.trace)
        return outcome


def _explains(rival: _Write, mine: _Write, item: _Item, failure: Failed) -> bool:
    records = {item.written, *item.beside} - {frozenset()}
    if not rival.items:
        # All that is known of it is its arguments. With none, it may well be about everything.
        return not rival.values or any(record <= rival.values for record in records)
    assert rival.contract
    theirs = rival.items.values()
    if rival.contract is not mine.contract:
        names = {name for each in theirs for name in (each.written, *each.beside) if name}
        if _removes(rival.contract.check):  # what belongs to a record goes with it
            return any(name <= record for name in names for record in records)
        return not records.isdisjoint(names)
    if any(each.written in item.beside or item.written in each.beside for each in theirs):
        return True  # a chain, such as two moves
    is_a_later_value = rival.arrived > mine.arrived and rival.arguments != mine.arguments
    same_record = any(each.written == item.written for each in theirs)
    differs = failure.reason == Reason.FIELD_MISMATCH
    return differs and same_record and is_a_later_value and _overwrites(rival.contract)


def _removes(check: Readback) -> bool:
    return isinstance(check, RecordReadback) and check.expect == "absent"


def _overwrites(contract: Contract) -> bool:
    """Whether a call replaces what is there. Two edits or two additions should both survive."""
    if contract.before or not isinstance(contract.check, RecordReadback):
        return False
    return all(each.match != "contains" for each in contract.check.expected_fields.values())


def _scalars(value: Json) -> Iterator[str]:
    pending = [value]
    while pending:
        if isinstance(each := pending.pop(), dict | list):
            pending += each.values() if isinstance(each, dict) else each
        elif isinstance(each, str | int | float):
            yield str(each)
