"""Whether an earlier call of the session explains why a delete found nothing to remove.

Deleting a person may also delete their relations, and deleting a folder deletes its files. A later
delete of those is then no lie. It is known by naming everything that the earlier delete named,
or by coming after a delete of another kind of record, as a project's tasks share no id with it.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from fourgate.core import Contract, Failed, Json, Passed
from fourgate.core.files import dumps_exactly
from fourgate.core.readbacks import Doubt, EarlierWrite, Readback, RecordReadback, Sources, Values
from fourgate.verify._checks.probes import Probe
from fourgate.verify._checks.reply_ids import address_of


class RemovedKinds:
    """The kinds of record of which one has been seen to go. A kind is a read-back's address."""

    def __init__(self) -> None:
        self._kinds: frozenset[bytes] = frozenset()  # replaced whole, as other threads read it

    def note(self, check: Readback, probes: Sequence[Probe]) -> None:
        if getattr(check, "expect", None) == "absent" and any(
            isinstance(probe.outcome, Passed) for probe in probes
        ):
            self._kinds |= {address_of(check, "where")}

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
