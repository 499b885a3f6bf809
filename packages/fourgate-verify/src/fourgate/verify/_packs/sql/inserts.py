"""The forecast for an INSERT, with or without a rule for keys that are taken."""

from collections import Counter
from typing import Any, NamedTuple

from fourgate.verify._databases.base import Row
from fourgate.verify._packs.sql.changes import (
    column_of,
    evaluable,
    forecast_update,
    source,
    value_of,
)
from fourgate.verify._packs.sql.database import (
    MAX_BOUND_VALUES,
    Column,
    Database,
    Key,
    Purity,
    Table,
    quoted,
)
from fourgate.verify._packs.sql.effects import (
    Effect,
    Forecast,
    Lookup,
    RowsArrive,
    RowsChange,
    in_parts,
)
from fourgate.verify._packs.sql.statements import Conflict, Insert
from fourgate.verify._packs.sql.tokens import Sql, unclear

_AFTER_THE_SELECT_LIST = (
    "from",
    "where",
    "union",
    "except",
    "intersect",
    "group",
    "order",
    "limit",
)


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


def forecast_insert(db: Database, table: Table, insert: Insert) -> Forecast:
    proposal = _propose(db, table, insert)
    if len(insert.conflicts) > 1:
        raise unclear()
    if insert.conflicts:
        forecast = _forecast_upsert(db, table, insert, insert.conflicts[0], proposal)
    else:
        forecast = Forecast(_insertion(db, table, proposal))
    # A LIMIT may pick other rows in the call, and the server may be in another time zone.
    may_divert = table.may_divert or insert.source.has_word("limit", "fetch")
    return forecast._replace(
        may_divert=forecast.may_divert or may_divert or any(c.zoned for c in _key(table, proposal)),
        may_do_nothing=forecast.may_do_nothing or table.may_skip_rows,
    )


def holds_rows_of(insert: Insert, db: Database, table: Table) -> bool:
    """Whether a table that did not exist before the call has the rows that the INSERT offers."""
    columns, rows, _ = _propose(db, table, insert._replace(conflicts=[]))
    return bool(rows) and Lookup.of(table, columns, len(columns), rows).read(db) == Counter(rows)


def _propose(db: Database, table: Table, insert: Insert) -> Proposal:
    named = (
        [*table.listed]
        if insert.columns is None
        else [column_of(table, name) for name in insert.columns]
    )
    evaluable(db, insert.prefix)
    lists = _value_lists(insert.source)
    if lists is None:
        foreseen, query = _from_query(db, named, insert.source)
    else:
        named = named[: len(lists[0])]  # PostgreSQL lets VALUES stop early
        foreseen, query = _from_values(db, named, lists)
    # What a row gets by default matters only where it may conflict with another or replace it.
    omitted = [c for c in table.listed if insert.conflicts and c not in named and c != table.rowid]
    defaults = {c: value_of(db, c, Sql.of("DEFAULT", db.dialect)) for c in omitted}
    filled = {c: str(value) for c, (value, purity) in defaults.items() if purity is Purity.PURE}
    shown = ["offered.*", *(db.as_stored(value, column) for column, value in filled.items())]
    rows = db.rows(f"{insert.prefix} SELECT {', '.join(shown)} FROM ({query}) AS offered")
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
        items = rest.take_until(*_AFTER_THE_SELECT_LIST).items()
        if len(items) != len(named):
            raise unclear()
        pure = {c: str(i) for c, i in zip(named, items, strict=True) if db.purity(i) is Purity.PURE}
        foreseen = [column for column in foreseen if column in pure]
        text = f"{opening} {', '.join(pure.get(column, 'NULL') for column in named)} {rest}"
    evaluable(db, rest)
    names = [f"c{number}" for number in range(len(named))]
    shown = ["1", *(db.as_stored(names[named.index(column)], column) for column in foreseen)]
    listing = f"WITH fourgate_rows ({', '.join(names)}) AS ({text})"
    return foreseen, f"{listing} SELECT {', '.join(shown)} FROM fourgate_rows"


def _insertion(db: Database, table: Table, proposal: Proposal) -> list[Effect]:
    """The effects of adding the rows, in place of any that have the same key."""
    if table.rowid not in proposal.columns:
        return _insertion_of_like_rows(db, table, proposal)
    at = proposal.columns.index(table.rowid)
    numbered = proposal._replace(rows=[row for row in proposal.rows if row[at] is not None])
    others = [column for column in proposal.columns if column != table.rowid]
    rest = proposal._replace(rows=[row for row in proposal.rows if row[at] is None])
    unnumbered = Proposal(others, rest.only(others), proposal.unforeseen)
    return [e for part in (numbered, unnumbered) for e in _insertion_of_like_rows(db, table, part)]


def _insertion_of_like_rows(db: Database, table: Table, proposal: Proposal) -> list[Effect]:
    if not proposal.rows:
        return []
    key = _key(table, proposal)
    address = key or [column for column in proposal.columns if not column.zoned]
    columns = [*dict.fromkeys([*address, *proposal.columns])]
    rows = Counter(proposal.only(columns))
    lookup = Lookup.of(table, columns, len(address), rows)
    if (
        not key
        and table.rowid not in proposal.unforeseen
        and (places := db.places_of_new_rows(table))
    ):
        return [RowsArrive(lookup, rows, places)]
    before = lookup.read(db)
    after = rows if key else before + rows
    return [] if after == before else [RowsChange(lookup, before, after)]


def _key(table: Table, proposal: Proposal) -> list[Column]:
    """The columns of a key that every row gives in full, if there is one."""
    given = ([*key.columns] for key in table.keys if proposal.has(key))
    return next((key for key in given if all(None not in row for row in proposal.only(key))), [])


def _forecast_upsert(
    db: Database, table: Table, insert: Insert, conflict: Conflict, proposal: Proposal
) -> Forecast:
    named = [key for key in table.keys if _is_named_by(conflict, key, table)]
    keys = [key for key in named if proposal.has(key)]
    names_a_key = bool(conflict.columns or conflict.constraint)
    is_blind = (
        (not named if names_a_key else table.has_odd_keys)
        or any({*key.columns} & {*proposal.unforeseen} for key in named)
        or (conflict.action == "ignore" and _may_break_a_rule(db, table, proposal))
    )
    if conflict.action == "replace":
        last_of_each = _first_of_each(keys, proposal._replace(rows=proposal.rows[::-1]))
        return Forecast(_insertion(db, table, last_of_each), may_do_nothing=is_blind)

    name = quoted(insert.target.alias) if insert.target.alias else table.sql
    is_taken = " OR ".join([*(_same_key(name, key) for key in keys), "1 = 0"])
    holder = f"FROM {source(table, insert.target)} WHERE ({is_taken})"

    def select(shown: list[str], condition: str) -> list[Row]:
        query = f"SELECT {', '.join(shown)} FROM excluded WHERE EXISTS (SELECT 1 {condition})"
        return _with_excluded(db, insert.prefix, proposal, query)

    taken = {number for (number,) in select(["fourgate_number"], holder)}
    free = proposal._replace(rows=[row for at, row in enumerate(proposal.rows) if at not in taken])
    if conflict.action == "update" and _first_of_each(keys, proposal) != proposal:
        raise unclear()  # a later row updates what an earlier one left
    inserted = _insertion(db, table, _first_of_each(keys, free))
    if conflict.action != "update" or not taken:
        return Forecast(inserted, may_do_nothing=is_blind)

    if conflict.where:
        evaluable(db, conflict.where)
        holder += f" AND ({conflict.where})"
    assignments = {
        column: None if value and _uses_unforeseen(value, table, proposal) else value
        for column, value in conflict.assignments.items()
    }
    # In a subquery a bare column is the stored row's, as it is in DO UPDATE.
    updated = forecast_update(
        db,
        table,
        name,
        assignments,
        lambda shown: select([f"(SELECT {each} {holder})" for each in shown], holder),
    )
    may_do_nothing = is_blind or (updated.may_do_nothing and not inserted)
    return Forecast([*inserted, *updated.effects], False, updated.may_divert, may_do_nothing)


def _is_named_by(conflict: Conflict, key: Key, table: Table) -> bool:
    if conflict.columns is not None:
        return {*key.columns} == {table.columns.get(name) for name in conflict.columns}
    return conflict.constraint in (None, key.name)


def _may_break_a_rule(db: Database, table: Table, proposal: Proposal) -> bool:
    """Whether SQLite's OR IGNORE may skip a row for a CHECK or NOT NULL constraint."""
    required = [c for c in proposal.columns if c.required and c != table.rowid]
    if any(None in row for row in proposal.only(required)):
        return True
    has_checks = Sql.of(table.definition, db.dialect).has_word("check")
    return has_checks and (
        bool(proposal.unforeseen) or not db.meets_checks(table, proposal.columns, proposal.rows)
    )


def _same_key(table: str, key: Key) -> str:
    collations = [f" COLLATE {quoted(name)}" for name in key.collations] or [""] * len(key.columns)
    return " AND ".join(
        f"{table}.{quoted(column.name)} = excluded.{quoted(column.name)}{collation}"
        for column, collation in zip(key.columns, collations, strict=True)
    )


def _first_of_each(keys: list[Key], proposal: Proposal) -> Proposal:
    """Without the rows that repeat a key of an earlier one."""
    for key in keys:
        firsts: dict[object, Row] = {}
        values = proposal.only([*key.columns])
        for number, (value, row) in enumerate(zip(values, proposal.rows, strict=True)):
            same = repr(value).lower() if "nocase" in key.collations else value
            firsts.setdefault(number if None in value else same, row)
        proposal = proposal._replace(rows=[*firsts.values()])
    return proposal


def _uses_unforeseen(value: Sql, table: Table, proposal: Proposal) -> bool:
    words = [token.value for token in value.walk()]
    used = (
        words[at + 2] for at in range(len(words) - 2) if words[at : at + 2] == ["excluded", "."]
    )
    return any(table.columns.get(name) not in proposal.columns for name in used)


def _with_excluded(db: Database, prefix: Sql, proposal: Proposal, query: str) -> list[Row]:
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
