"""Whether another write of this session, aimed at the same record, explains a FAIL.

A client may send "save note a" and "delete note a" without waiting. The save's check then finds no
note, although the server did all that it was asked. Resources cannot show that: the delete may have
another type of read-back, or no contract, and two writes to one file may be about different
records. So records are compared here by the values that name them, once a check has failed.
"""

import math
from collections import OrderedDict, deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain
from typing import NamedTuple, TypeAlias

from fourgate.core import Contract, Failed, Json, JsonObject, Outcome, Reason, Unknown
from fourgate.core.readbacks import Doubt, Readback, RecordReadback, Sources
from fourgate.proxy._relay.outcome.states import Call

MAX_ENDED_WRITES = 4096

# A record, by the hashes of the values that name it.
Name: TypeAlias = frozenset[int]


class _Item(NamedTuple):
    """The records that one item of a call is about."""

    written: Name  # the one that its check reads
    beside: set[Name]  # any others that its `before` and `also` read, such as a move's source


class _Aim(NamedTuple):
    """What a write is about, in hashes, which take little room."""

    # By position in the batch. Empty if the contract does not say which records it writes.
    items: dict[int | None, _Item]
    values: set[int]  # all those in its arguments and in the names of its records
    arguments: int


@dataclass(eq=False, slots=True)
class _Write:
    """A write that has been sent. Its moments are places in the order of events."""

    contract: Contract | None
    arguments: Json
    answered: float = math.inf
    response: JsonObject | None = None
    _aim: _Aim | None = None

    @property
    def aim(self) -> _Aim:
        """Worked out on first use, since most writes never meet a FAIL."""
        if self._aim is None:
            items, values = self._items(), {*_hashes(self.arguments)}
            names = (name for item in items.values() for name in (item.written, *item.beside))
            self._aim = _Aim(items, values.union(*names), hash(repr(self.arguments)))
        return self._aim

    def take_reply(self, response: JsonObject | None) -> None:
        self.response, self._aim = response, None

    def keep_only_its_aim(self) -> None:
        """Its arguments and its reply may be large."""
        self._aim, self.arguments, self.response = self.aim, None, None

    def _items(self) -> dict[int | None, _Item]:
        with suppress(Doubt):
            if self.contract and self.contract.check.locators:
                sources = self.contract.items(self.arguments)
                return {each.position: self._item(self.contract, each) for each in sources}
        return {}

    def _item(self, contract: Contract, sources: Sources) -> _Item:
        def name(read: Readback) -> Name:
            selectors = [contract.extract[each] for each in read.locators]
            # A search through text may be slow, and this runs on the event loop.
            if any(each.parse or each.source == "before" for each in selectors):
                raise Doubt(Reason.REQUIRED_FIELD_MISSING)
            given = replace(sources, response=self.response or {})
            return frozenset(_hashes([each.select(given) for each in selectors]))

        written, *others = map(name, contract.reads)
        return _Item(written, {*filter(None, others)} - {written})


class Rivals:
    """The writes that ran beside a call which is still to be judged, and what they explain."""

    def __init__(self, next_moment: Callable[[], int]) -> None:
        self._next_moment = next_moment
        self._open: dict[Call, _Write] = {}
        self._ended: deque[_Write] = deque()
        self._forgotten_until = 0.0  # the latest answer among the writes that found no room there
        self._to_be_judged: OrderedDict[Call, float] = OrderedDict()  # with the moment it started

    def started(self, call: Call) -> None:
        if call.turn:
            self._to_be_judged[call] = call.turn.started

    def sent(self, call: Call) -> None:
        if call.writes:
            self._open[call] = _Write(call.contract, call.arguments)

    def answered(self, call: Call) -> None:
        if write := self._open.get(call):
            write.answered = self._next_moment()
            if call.contract and call.contract.record_is_named_by_reply:
                write.take_reply(call.response)

    def leave(self, call: Call) -> None:
        """Keep its write for as long as a call that ran beside it is still to be judged."""
        self._to_be_judged.pop(call, None)
        since = next(iter(self._to_be_judged.values()), math.inf)
        if write := self._open.pop(call, None):
            write.answered = min(write.answered, self._next_moment())
            if write.answered > since:
                write.keep_only_its_aim()
                self._ended.append(write)
        ended = self._ended
        while ended and (ended[0].answered < since or len(ended) > MAX_ENDED_WRITES):
            self._forgotten_until = max(self._forgotten_until, ended.popleft().answered)

    def discount(self, call: Call, outcome: Outcome) -> Outcome:
        """The outcome, or UNKNOWN if a rival explains each item that failed, or might have."""
        mine = self._open.get(call)
        if not (isinstance(outcome, Failed) and mine and call.turn) or call.judged_by_reply:
            return outcome
        started = call.turn.started
        others = chain(self._open.values(), self._ended)
        rivals = [each for each in others if each.answered > started and each is not mine]
        if not rivals or outcome.reason == Reason.ERROR_AS_SUCCESS:
            return outcome
        failed = [item for at, item in mine.aim.items.items() if at in (outcome.items or [at])]
        explained = (any(_explains(r, mine, item, outcome) for r in rivals) for item in failed)
        if failed and (self._forgotten_until > started or all(explained)):
            return Unknown(Reason.CALLS_OVERLAPPED, outcome.trace)
        return outcome


def _explains(rival: _Write, mine: _Write, item: _Item, failure: Failed) -> bool:
    aim = rival.aim
    if not aim.values:
        return not aim.items  # with no arguments, it may well be about everything
    if item.written and not item.beside and aim.values.isdisjoint(item.written):
        return False  # most rivals end here, which keeps a flood of FAILs cheap
    records = {item.written, *item.beside} - {frozenset()}
    if not aim.items:  # all that is known of it is its arguments
        return any(record <= aim.values for record in records)
    assert rival.contract
    theirs = aim.items.values()
    if rival.contract is not mine.contract:
        names = {name for each in theirs for name in (each.written, *each.beside) if name}
        if _removes(rival.contract.check):  # what belongs to a record goes with it
            return any(name <= record for name in names for record in records)
        return not records.isdisjoint(names)
    if any(each.written in item.beside or item.written in each.beside for each in theirs):
        return True  # a chain, such as two moves
    # A server may run two calls that it has at once in either order, so either value may stay.
    is_another_value = aim.arguments != mine.aim.arguments
    same_record = any(each.written == item.written for each in theirs)
    differs = failure.reason == Reason.FIELD_MISMATCH
    return differs and same_record and is_another_value and _overwrites(rival.contract)


def _removes(check: Readback) -> bool:
    return isinstance(check, RecordReadback) and check.expect == "absent"


def _overwrites(contract: Contract) -> bool:
    """Whether a call replaces what is there. Two edits or two additions should both survive."""
    if contract.before or not isinstance(contract.check, RecordReadback):
        return False
    return all(each.match != "contains" for each in contract.check.expected_fields.values())


def _hashes(value: Json) -> Iterator[int]:
    """One for each text and number in it. All count as text: an id may be 7 here and "7" there."""
    pending = [value]
    while pending:
        if isinstance(each := pending.pop(), dict | list):
            pending += each.values() if isinstance(each, dict) else each
        elif isinstance(each, str | int | float):
            yield hash(str(each))
