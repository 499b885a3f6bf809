"""What it means that a delete found nothing to remove, and whether an earlier call explains it.

Deleting a person may also delete their relations, and deleting a folder deletes its files. A later
delete of those is then no lie. It is known by naming everything that the earlier delete named,
by being listed in the record that was deleted, as a task lists its subtasks, or by coming after a
delete of another kind of record, as a project's tasks share no id with it.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice

from fourgate.core import Contract, Failed, Json, Outcome, Passed, Reason, Unknown
from fourgate.core.files import dumps_exactly
from fourgate.core.readbacks import Doubt, EarlierWrite, Readback, RecordReadback, Sources, Values
from fourgate.verify._checks.probes import Probe
from fourgate.verify._checks.reply_ids import address_of

MAX_LISTED = 10_000


def presence_shown_by(check: Outcome) -> Outcome:
    """A delete's own check, made before the call, as a read that passes if the record is there."""
    if isinstance(check, Passed):
        return Unknown(Reason.ABSENT_BEFORE, check.trace)
    return Passed() if isinstance(check, Failed) else check


def doubt_of_absence(contract: Contract, before: Sequence[Outcome]) -> Unknown | None:
    """Why an absence may not be the work of a delete whose contract has no `before`."""
    doubts = (read for read in before if isinstance(read, Unknown) and not contract.before)
    return next(doubts, None)


class RemovedKinds:
    """The kinds of record of which one has been seen to go. A kind is a read-back's address."""

    def __init__(self) -> None:
        self._kinds: frozenset[bytes] = frozenset()  # replaced whole, as other threads read it
        self._listed: dict[int, None] = {}  # hashes of what those records listed, the oldest first

    def note(self, check: Readback, probes: Sequence[Probe], before: Sequence[Outcome]) -> None:
        if getattr(check, "expect", None) == "absent" and any(
            isinstance(probe.outcome, Passed) for probe in probes
        ):
            self._kinds |= {address_of(check, "where")}
            listed = _listed_in([read.trace.body for read in before if isinstance(read, Passed)])
            hashes = [*self._listed, *map(hash, islice(listed, MAX_LISTED))]
            self._listed = dict.fromkeys(hashes[-MAX_LISTED:])

    def listed(self, check: Readback, values: Values) -> bool:
        """Whether a record that has gone listed the one that this delete names."""
        is_delete = getattr(check, "expect", None) == "absent"
        return is_delete and any(hash(_name(values.get(n))) in self._listed for n in check.locators)

    def besides(self, check: Readback) -> bool:
        return bool(self._kinds - {address_of(check, "where")})


class EarlierRemovals:
    """What the session's earlier writes may have removed, each as the values that named it."""

    def __init__(self, writes: Sequence[EarlierWrite], *, of_another_kind: bool) -> None:
        self._of_another_kind = of_another_kind
        self._by_one_name: dict[str | None, list[set[str]]] = {}
        for names in (names for write in writes for names in _removed_by(write)):
            self._by_one_name.setdefault(min(names, default=None), []).append(names)

    def explain(self, contract: Contract, item: Sources) -> bool:
        """Whether this item is a removal of something that may have gone with one of them."""
        values = contract.values(item)
        if next(_removals(contract, values), None) is None:
            return False
        named = {name for value in values.values() for each in _items(value) for name in _up(each)}
        candidates = (self._by_one_name.get(name, ()) for name in (None, *named))
        return self._of_another_kind or any(
            names <= named for listed in candidates for names in listed
        )


def _listed_in(records: list[Json]) -> Iterator[str]:
    """The ids in the records' lists: each plain item, and the `id` of each that is an object."""
    waiting = [(record, False) for record in records]
    while waiting:
        part, is_item = waiting.pop()
        if isinstance(part, list):
            waiting += ((item, True) for item in part[:MAX_LISTED])
        elif isinstance(part, dict):
            waiting += ((member, is_item and key == "id") for key, member in part.items())
        elif is_item and part is not None:
            yield _name(part)


def _removed_by(write: EarlierWrite) -> Iterator[set[str]]:
    failed = write.outcome.items if isinstance(write.outcome, Failed) else None
    if failed == ():
        return
    with suppress(Doubt):
        for item in write.contract.items(write.arguments):
            if item.position not in (failed or ()):
                yield from _removals(write.contract, write.contract.values(item))


def _removals(contract: Contract, values: Values) -> Iterator[set[str]]:
    """For each thing that the contract expects to be gone, the values that name it."""
    for check in (contract.check, *contract.also):
        if isinstance(check, RecordReadback) and values.keys() >= {*check.locators}:
            record = {_name(values[locator]) for locator in check.locators}
            if check.expect == "absent":
                yield record
            for expected in check.expectations(values):
                if expected.comparison.match == "excludes":
                    yield from (record | {_name(each)} for each in _items(expected.sent))


def _items(value: Json) -> list[Json]:
    return value if isinstance(value, list) else [value]


def _name(value: Json) -> str:
    return value.rstrip("/") if isinstance(value, str) else dumps_exactly(value)


def _up(value: Json) -> Iterator[str]:
    """The value's name and, if it reads as a path, each folder above it."""
    name = _name(value)
    yield name
    for _ in range(min(name.count("/"), 64)):
        yield (name := name.rpartition("/")[0])
