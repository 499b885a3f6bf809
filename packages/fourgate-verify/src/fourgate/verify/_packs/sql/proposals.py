"""The rows that an INSERT offers, worked out from its VALUES or its SELECT."""

from typing import Any, NamedTuple

from fourgate.verify._databases.base import Row
from fourgate.verify._packs.sql.changes import column_of, evaluable, value_of
from fourgate.verify._packs.sql.database import (
    MAX_BOUND_VALUES,
    Column,
    ComputedKey,
    Database,
    Key,
    Purity,
    Table,
    quoted,
)
from fourgate.verify._packs.sql.effects import in_parts
from fourgate.verify._packs.sql.statements import Insert
from fourgate.verify._packs.sql.tokens import Sql, unclear

_COMPOUNDS = ("union", "except", "intersect")
_AFTER_THE_SELECT_LIST = ("from", "where", "group by", "order by", "limit", *_COMPOUNDS)


class Proposal(NamedTuple):
    """The rows that an INSERT offers, in those columns whose values can be foreseen."""

    columns: list[Column]
    rows: list[Row]
    unforeseen: list[Column]  # the other columns that the statement gives a value

    def only(self, columns: list[Column]) -> list[Row]:
        positions = [self.columns.index(column) for column in columns]
        return [tuple([row[at] for at in positions]) for row in self.rows]

    def has(self, key: Key) -> bool:
        return all(column in self.columns for column in key.columns)


def propose(db: Database, table: Table, insert: Insert) -> Proposal:
    """Raises TooManyRows, or Doubt if even the number of rows cannot be foreseen."""
    named = (
        [*table.listed]
        if insert.columns is None
        else [column_of(table, name) for name in insert.columns]
    )
    if len({*named}) < len(named):  # SQLite allows it
        raise unclear()
    evaluable(db, insert.prefix)
    lists = _value_lists(insert.source)
    # PostgreSQL lets a row stop before the table's last column.
    if lists is None:
        named = named[: _width(insert.source)]
        foreseen, query = _from_query(db, named, insert.source)
    else:
        named = named[: len(lists[0])]
        foreseen, query = _from_values(db, named, lists)
    # What a row gets by default matters only where it may conflict with another or replace it.
    may_conflict = insert.conflicts or table.settles_conflicts
    omitted = [c for c in table.listed if may_conflict and c not in named and c != table.rowid]
    defaults = {c: value_of(db, c, Sql.of("DEFAULT", db.dialect)) for c in omitted}
    filled = {c: str(value) for c, (value, purity) in defaults.items() if purity is Purity.PURE}
    shown = ["offered.*", *(db.as_stored(value, column) for column, value in filled.items())]
    fetch = db.all_rows if lists is None else db.rows
    rows = fetch(f"{insert.prefix} SELECT {', '.join(shown)} FROM ({query}) AS offered")
    columns = [*foreseen, *filled]
    stored = db.converted([row[1:] for row in rows], columns)
    return Proposal(columns, stored, [column for column in named if column not in foreseen])


def _value_lists(source: Sql) -> list[list[Sql]] | None:
    """The expressions of each row, if the source is nothing but VALUES."""
    rest = source.copy()
    if not rest:
        return [[]]
    rows = rest.items() if rest.take("values") else []
    return [row.take_group().items() for row in rows] if {*map(len, rows)} == {1} else None


def _width(query: Sql) -> int | None:
    """How many columns the query gives, if its select list shows that."""
    rest = query.copy()
    items = rest.take_until(*_AFTER_THE_SELECT_LIST).items() if rest.take("select") else []
    return None if not items or any(str(item).endswith("*") for item in items) else len(items)


def _from_values(
    db: Database, named: list[Column], lists: list[list[Sql]]
) -> tuple[list[Column], str]:
    """The columns that can be foreseen, and a query for them that begins with a constant."""
    if any(len(row) != len(named) for row in lists):
        raise unclear()
    cells = {c: [value_of(db, c, row[at]) for row in lists] for at, c in enumerate(named)}
    foreseen = [c for c in cells if all(purity is Purity.PURE for _, purity in cells[c])]
    rows = (
        ", ".join(["1", *(db.as_stored(str(cells[c][number][0]), c) for c in foreseen)])
        for number in range(len(lists))
    )
    return foreseen, f"VALUES ({'), ('.join(rows)})"


def _from_query(db: Database, named: list[Column], query: Sql) -> tuple[list[Column], str]:
    """As `_from_values`. An item of the select list that is not pure is replaced by NULL."""
    foreseen, text, rest = [c for c in named if not c.opaque], str(query), query.copy()
    if db.purity(query) is not Purity.PURE and (opening := rest.take("select distinct", "select")):
        if rest.take("on"):
            evaluable(db, distinct := rest.take_group())
            opening += f" on ({distinct})"
        items = rest.take_until(*_AFTER_THE_SELECT_LIST).items()
        if len(items) != len(named):
            raise unclear()
        pure = {c: str(i) for c, i in zip(named, items, strict=True) if db.purity(i) is Purity.PURE}
        if any(db.returns_a_set(i) for c, i in zip(named, items, strict=True) if c not in pure):
            raise unclear()  # NULL in its place would give another number of rows
        foreseen = [column for column in foreseen if column in pure]
        text = f"{opening} {', '.join(pure.get(column, 'NULL') for column in named)} {rest}"
    evaluable(db, rest)
    names = [f"c{number}" for number in range(len(named))]
    shown = ["1", *(db.as_stored(names[named.index(column)], column) for column in foreseen)]
    listing = f"WITH fourgate_rows ({', '.join(names)}) AS ({text})"
    return foreseen, f"{listing} SELECT {', '.join(shown)} FROM fourgate_rows"


def same_key(table: str, key: Key) -> str:
    """A condition that a row of the table has the key of the row in `excluded`."""
    collations = [f" COLLATE {quoted(name)}" for name in key.collations] or [""] * len(key.columns)
    return " AND ".join(
        f"{table}.{quoted(column.name)} = excluded.{quoted(column.name)}{collation}"
        for column, collation in zip(key.columns, collations, strict=True)
    )


def same_computed_key(
    db: Database, table: Table, key: ComputedKey, proposal: Proposal
) -> str | None:
    """As `same_key`, or None if the key's value cannot be foreseen for the offered rows."""
    code = Sql.of(" ".join([*key.parts, key.condition or ""]), db.dialect)
    unknown = {name for name, column in table.columns.items() if column not in proposal.columns}
    # A name after a dot would be the stored row's column, and not the offered one's.
    if code.mentions({*unknown, "."}) or db.purity(code) is not Purity.PURE:
        return None
    condition = key.condition or "1 = 1"
    names = [quoted(column.name) for column in proposal.columns]
    row = ", ".join(f"excluded.{name} AS {name}" for name in names)
    offered = f"FROM (SELECT {row}) AS offered WHERE {condition}"
    return " AND ".join(
        [f"({condition})", *(f"({part}) = (SELECT {part} {offered})" for part in key.parts)]
    )


def with_excluded(db: Database, prefix: Sql | str, proposal: Proposal, query: str) -> list[Row]:
    """Run a query in which the offered rows, numbered, are the table `excluded`."""
    names = ", ".join(["fourgate_number", *(quoted(column.name) for column in proposal.columns)])
    numbered = [(number, *row) for number, row in enumerate(proposal.rows)]
    found = []
    for part in in_parts(numbered, MAX_BOUND_VALUES // (1 + len(proposal.columns))):
        bound: list[Any] = []
        lists = [
            ", ".join(
                [
                    str(number),
                    *(db.bind(*pair, bound) for pair in zip(row, proposal.columns, strict=True)),
                ]
            )
            for number, *row in part
        ]
        excluded = f"WITH excluded ({names}) AS (VALUES ({'), ('.join(lists)}))"
        found += db.rows(f"{prefix} SELECT * FROM ({excluded} {query}) AS found", bound)
    return found
