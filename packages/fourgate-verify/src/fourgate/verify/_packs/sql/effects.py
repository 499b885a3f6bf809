"""What a statement should leave behind, in a form that can be looked for after the call."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, NamedTuple, Protocol, Self

from fourgate.verify._databases.base import Row
from fourgate.verify._packs.sql.database import MAX_BOUND_VALUES, Column, Database, Table, quoted
from fourgate.verify._packs.sql.definitions import Entry
from fourgate.verify._packs.sql.tokens import Name


class Found(Enum):
    """What a read after the call shows of one effect."""

    MADE = auto()
    NOT_MADE = auto()  # all is as it was
    NEITHER = auto()  # a trigger or another writer has had a hand in it

    @classmethod
    def of(cls, *, made: bool, as_before: bool) -> "Found":
        return cls.MADE if made else cls.NOT_MADE if as_before else cls.NEITHER


class Effect(Protocol):
    """One change that a statement should make."""

    def look(self, db: Database) -> Found: ...


class Lookup(NamedTuple):
    """Some columns of the rows whose first `width` columns have one of the listed values."""

    table: str
    columns: tuple[Column, ...]
    width: int
    addresses: frozenset[Row]

    @classmethod
    def of(cls, table: Table, columns: Sequence[Column], width: int, rows: Iterable[Row]) -> Self:
        return cls(table.sql, tuple(columns), width, frozenset(row[:width] for row in rows))

    def read(self, db: Database, place: str = "1 = 1") -> Counter[Row]:
        shown = [db.as_stored(quoted(column.name), column) for column in self.columns]
        found: Counter[Row] = Counter()
        for addresses in in_parts([*self.addresses], MAX_BOUND_VALUES // max(1, self.width)):
            bound: list[Any] = []
            conditions = [
                _holds_one_of(db, column, {address[at] for address in addresses}, bound)
                for at, column in enumerate(self.columns[: self.width])
            ]
            where = " AND ".join([place, *conditions])
            rows = db.rows(
                f"SELECT {', '.join([*shown, '1'])} FROM {self.table} WHERE {where}", bound
            )
            # Each column is searched apart from the others, which finds more rows than are wanted.
            wanted = {*addresses}
            found.update(row[:-1] for row in rows if row[: self.width] in wanted)
        return found

    def shows_change(self, now: Counter[Row], before: Counter[Row], after: Counter[Row]) -> bool:
        """Whether the rows are as in `after`. A value that a trigger assigns need only be new."""
        loose = [at for at, c in enumerate(self.columns) if c.rewritten and at >= self.width]
        if now in (after, before) or not loose:
            return now == after
        exact = [at for at in range(len(self.columns)) if at not in loose]
        return _only(now, exact) == _only(after, exact) and not any(
            _only(now, shown) & (_only(before, shown) - _only(after, shown))
            for shown in ([*range(self.width), at] for at in loose)
        )

    def may_share_rows_with(self, other: "Lookup") -> bool:
        alike = self.columns[: self.width] == other.columns[: other.width]
        return self.table == other.table and (not alike or bool(self.addresses & other.addresses))


@dataclass(frozen=True)
class RowsChange:
    """The rows that a lookup finds go from `before` to `after`."""

    lookup: Lookup
    before: Counter[Row]
    after: Counter[Row]

    def look(self, db: Database) -> Found:
        now = self.lookup.read(db)
        made = self.lookup.shows_change(now, self.before, self.after)
        return Found.of(made=made, as_before=now == self.before)


@dataclass(frozen=True)
class RowsAreRewritten:
    """So many of the rows that a lookup finds change, to values that cannot be foreseen."""

    lookup: Lookup
    before: Counter[Row]
    count: int

    def look(self, db: Database) -> Found:
        now = self.lookup.read(db)
        changed = (self.before - now).total(), (now - self.before).total()
        return Found.of(made=changed == (self.count, self.count), as_before=changed == (0, 0))


@dataclass(frozen=True)
class RowsArrive:
    """Rows whose key the database chooses appear among those that are new."""

    lookup: Lookup
    rows: Counter[Row]
    places: list[str] = field(compare=False)

    def look(self, db: Database) -> Found:
        for place in self.places:
            new = self.lookup.read(db, place)
            if self.lookup.shows_change(new, Counter(), self.rows):
                return Found.MADE
        return Found.of(made=False, as_before=not new)


@dataclass(frozen=True)
class CountChanges:
    """A table gains or loses so many rows, which are too many to compare."""

    table: str
    before: int
    gain: int

    def look(self, db: Database) -> Found:
        gain = db.count(self.table) - self.before
        return Found.of(made=gain == self.gain, as_before=not gain)


@dataclass(frozen=True)
class TableEmpties:
    """A table that has rows ends with none."""

    table: str
    sample: list[Row]
    old_rows: str = "1 = 1"  # a condition that leaves out the rows which the same call inserts

    def look(self, db: Database) -> Found:
        now = self.sample_of(db, f"{self.table} WHERE {self.old_rows}")
        return Found.of(made=not now, as_before=now == self.sample)

    @staticmethod
    def sample_of(db: Database, rows: str) -> list[Row]:
        return db.rows(f"SELECT * FROM {rows} LIMIT 1")


@dataclass(frozen=True)
class NewTableHolds:
    """A table that the same call creates ends with the right rows."""

    name: Name
    is_right: Callable[[Database, Table], bool] = field(compare=False)

    def look(self, db: Database) -> Found:
        table = db.table(self.name)
        return Found.of(made=bool(table and self.is_right(db, table)), as_before=table is None)


@dataclass(frozen=True)
class CatalogChange:
    """An entry of the catalog is added, rewritten or removed."""

    entry: Entry
    before: frozenset[tuple[object, str]]

    def look(self, db: Database) -> Found:
        now = {*db.entries(self.entry)}
        if self.entry.removed:
            made = bool(dict(self.before).keys() - dict(now).keys())
        else:
            wording = self.entry.wording if db.dialect == "sqlite" else ""
            made = any(wording in version for _, version in now - self.before)
        return Found.of(made=made, as_before=now == self.before)


class Forecast(NamedTuple):
    """What one statement should do, and how to read it if none of that is found."""

    effects: list[Effect]
    # Its WHERE clause matches no row.
    matches_nothing: bool = False
    # It may rightly write other rows than these, so they prove a loss only if nothing was written.
    may_divert: bool = False
    # It may rightly write nothing, so no loss can be proved.
    may_do_nothing: bool = False
    # It does more than these effects, so finding them is no PASS.
    is_partial: bool = False

    @property
    def lookups(self) -> list[Lookup]:
        of_rows = (RowsChange, RowsAreRewritten, RowsArrive)
        return [effect.lookup for effect in self.effects if isinstance(effect, of_rows)]


def in_parts(rows: list[Row], size: int) -> Iterable[list[Row]]:
    return (rows[start : start + size] for start in range(0, len(rows), size))


def _only(rows: Counter[Row], positions: list[int]) -> Counter[Row]:
    return Counter(tuple([row[at] for at in positions]) for row in rows.elements())


def _holds_one_of(db: Database, column: Column, values: set[object], bound: list[Any]) -> str:
    choices = [db.is_one_of(column, [*values - {None}], bound)] if values - {None} else []
    if None in values:
        choices.append(f"{quoted(column.name)} IS NULL")
    return f"({' OR '.join(choices)})"
