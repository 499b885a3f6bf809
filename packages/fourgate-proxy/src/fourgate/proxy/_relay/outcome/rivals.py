"""Whether another write of this session, aimed at the same record, explains a FAIL.

A client may send "save note a" and "delete note a" without waiting. The save's check then finds no
note, although the server did all that it was asked. Resources cannot show that: the delete may have
another type of read-back, or no contract, and two writes to one file may be about different
records. So records are compared here by the values that name them, once a check has failed.
"""

import math
from collections import OrderedDict, defaultdict, deque
from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

from fourgate.core import Contract, Failed, Json, JsonObject, Outcome, Reason, Unknown
from fourgate.core.readbacks import Doubt, Readback, RecordReadback, Sources
from fourgate.proxy._relay.outcome.states import Call

# There is room for this many, plus the largest number of writes that were open at once. A flood is
# then kept whole, and in less memory than it took while it was open.
MAX_ENDED_WRITES = 4096

# A record, by the hashes of the values that name it.
Name: TypeAlias = frozenset[int]


class _Item(NamedTuple):
    """The records that one item of a call is about."""

    written: Name  # the one that its check reads
    beside: set[Name]  # any others that its `before` and `also` read, such as a move's source

    @property
    def records(self) -> set[Name]:
        return {self.written, *self.beside} - {frozenset()}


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
            names = (name for item in items.values() for name in item.records)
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


class _Catalogue:
    """Finds the writes that may be about a record, so that a flood of FAILs stays linear.

    A write is filed only once a check has failed, since that takes its aim.
    """

    def __init__(self) -> None:
        self._unfiled: set[_Write] = set()
        self._keys: dict[_Write, set[Hashable]] = {}
        self._under: defaultdict[Hashable, set[_Write]] = defaultdict(set)

    def add(self, write: _Write) -> None:
        self.discard(write)
        self._unfiled.add(write)

    def discard(self, write: _Write) -> None:
        self._unfiled.discard(write)
        for key in self._keys.pop(write, ()):
            self._under[key].remove(write)
            if not self._under[key]:
                del self._under[key]

    def near(self, item: _Item) -> Iterator[_Write]:
        """Each write that `_explains` could accept for it, and some more. One may come twice."""
        while self._unfiled:
            self._file(self._unfiled.pop())
        yield from self._under.get("nameless", ())
        for record in item.records:
            yield from self._under.get(self._rarest(record), ())
            for value in record:
                yield from self._under.get(("removes", value), ())

    def _file(self, write: _Write) -> None:
        aim = write.aim
        keys: set[Hashable] = {*aim.values}
        if not (aim.values and all(item.written for item in aim.items.values())):
            keys.add("nameless")  # no value says what it writes, so it is near every item
        if write.contract and _removes(write.contract.check):
            names = (name for item in aim.items.values() for name in item.records)
            keys.update(("removes", self._rarest(name)) for name in names)
        self._keys[write] = keys
        for key in keys:
            self._under[key].add(write)

    def _rarest(self, name: Name) -> int:
        return min(name, key=lambda value: len(self._under.get(value, ())))


class Rivals:
    """The writes that ran beside a call which is still to be judged, and what they explain."""

    def __init__(self, next_moment: Callable[[], int]) -> None:
        self._next_moment = next_moment
        self._open: dict[Call, _Write] = {}
        self._most_open = 0  # at one time, since no call was left to be judged
        self._catalogue = _Catalogue()
        self._ended: deque[_Write] = deque()
        self._forgotten_until = 0.0  # the latest answer among the writes that found no room there
        self._to_be_judged: OrderedDict[Call, float] = OrderedDict()  # with the moment it started

    def started(self, call: Call) -> None:
        if call.turn:
            self._to_be_judged[call] = call.turn.started

    def sent(self, call: Call) -> None:
        if call.writes:
            self._open[call] = _Write(call.contract, call.arguments)
            self._catalogue.add(self._open[call])
            self._most_open = max(self._most_open, len(self._open))

    def answered(self, call: Call) -> None:
        if write := self._open.get(call):
            write.answered = self._next_moment()
            if call.contract and call.contract.record_is_named_by_reply:
                write.take_reply(call.response)
                self._catalogue.add(write)

    def leave(self, call: Call) -> None:
        """Keep its write for as long as a call that ran beside it is still to be judged."""
        self._to_be_judged.pop(call, None)
        since = next(iter(self._to_be_judged.values()), math.inf)
        if write := self._open.pop(call, None):
            write.answered = min(write.answered, self._next_moment())
            if write.answered > since:
                write.keep_only_its_aim()
                self._ended.append(write)
            else:
                self._catalogue.discard(write)
        ended, room = self._ended, MAX_ENDED_WRITES + self._most_open
        while ended and (ended[0].answered < since or len(ended) > room):
            self._forgotten_until = max(self._forgotten_until, ended[0].answered)
            self._catalogue.discard(ended.popleft())
        if not self._to_be_judged:
            self._most_open = len(self._open)

    def discount(self, call: Call, outcome: Outcome) -> Outcome:
        """The outcome, or UNKNOWN if a rival explains each item that failed, or might have."""
        mine = self._open.get(call)
        if not (isinstance(outcome, Failed) and mine and call.turn) or call.judged_by_reply:
            return outcome
        if outcome.reason == Reason.ERROR_AS_SUCCESS or len(self._open) + len(self._ended) == 1:
            return outcome
        started = call.turn.started

        def is_explained(item: _Item) -> bool:
            rivals = (each for each in self._catalogue.near(item) if each.answered > started)
            return any(each is not mine and _explains(each, mine, item, outcome) for each in rivals)

        failed = [item for at, item in mine.aim.items.items() if at in (outcome.items or [at])]
        if failed and (self._forgotten_until > started or all(map(is_explained, failed))):
            return Unknown(Reason.CALLS_OVERLAPPED, outcome.trace)
        return outcome


def _explains(rival: _Write, mine: _Write, item: _Item, failure: Failed) -> bool:
    aim = rival.aim
    if not aim.values:
        return not aim.items  # with no arguments, it may well be about everything
    records = item.records
    if not aim.items:  # all that is known of it is its arguments
        return any(record <= aim.values for record in records)
    assert rival.contract
    theirs = aim.items.values()
    if rival.contract is not mine.contract:
        names = {name for each in theirs for name in each.records}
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
