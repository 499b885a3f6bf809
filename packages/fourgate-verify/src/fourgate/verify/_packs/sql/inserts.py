"""The forecast for an INSERT, with or without a rule for keys that are taken."""

from collections import Counter

from fourgate.verify._databases.base import Row
from fourgate.verify._packs.sql.changes import evaluable, forecast_update, name_in_statement, source
from fourgate.verify._packs.sql.database import (
    Column,
    ComputedKey,
    Database,
    Key,
    Table,
    TooManyRows,
)
from fourgate.verify._packs.sql.effects import (
    CountChanges,
    Effect,
    Forecast,
    Lookup,
    RowsArrive,
    RowsChange,
)
from fourgate.verify._packs.sql.proposals import (
    Proposal,
    propose,
    same_computed_key,
    same_key,
    with_excluded,
)
from fourgate.verify._packs.sql.sqlite_conflicts import meets_constraints, settle_insert
from fourgate.verify._packs.sql.statements import Conflict, Insert
from fourgate.verify._packs.sql.tokens import Dialect, Sql, unclear


def forecast_insert(db: Database, table: Table, insert: Insert) -> Forecast:
    try:
        proposal = propose(db, table, insert)
    except TooManyRows as many:
        if insert.conflicts or table.settles_conflicts:
            raise
        return Forecast([CountChanges(table.sql, db.count(table.sql), many.count)], may_divert=True)
    if _has_intricate_conflicts(db, table, insert, proposal):
        if settled := settle_insert(db, table, insert, proposal):
            return settled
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
        may_do_nothing=forecast.may_do_nothing or table.settles_conflicts,
    )


def _has_intricate_conflicts(
    db: Database, table: Table, insert: Insert, proposal: Proposal
) -> bool:
    """Whether several of SQLite's rules apply, or a row may update what an earlier one left."""
    if db.dialect != "sqlite":
        return False
    if len(insert.conflicts) > 1 or table.settles_conflicts:
        return True
    keys = [key for key in table.keys if proposal.has(key)]
    return bool(insert.on_conflict) and _first_of_each(keys, proposal) != proposal


def holds_rows_of(insert: Insert, db: Database, table: Table) -> bool:
    """Whether a table that did not exist before the call has the rows that the INSERT offers."""
    columns, rows, _ = propose(db, table, insert._replace(conflicts=[]))
    return bool(rows) and Lookup.of(table, columns, len(columns), rows).read(db) == Counter(rows)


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
    address = key or [
        column for column in proposal.columns if not (column.zoned or column.rewritten)
    ]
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
    computed = [
        same_computed_key(db, table, key, proposal)
        for key in table.computed_keys
        if not names_a_key or (not named and _may_be_named_by(conflict, key, db.dialect))
    ]
    # Whether a row may be skipped for a reason that the keys below do not show.
    may_skip_rows = (
        (names_a_key and not (named or computed))
        or (table.has_hidden_keys and not (names_a_key and named))
        or None in computed
        or any({*key.columns} & {*proposal.unforeseen} for key in named)
        or (conflict.action == "ignore" and not meets_constraints(table, proposal))
    )
    if names_a_key and len(computed) > 1:
        raise unclear()
    if conflict.action == "replace":
        last_of_each = _first_of_each(keys, proposal._replace(rows=proposal.rows[::-1]))
        return Forecast(_insertion(db, table, last_of_each), may_do_nothing=may_skip_rows)

    name = name_in_statement(table, insert.target)
    is_taken = " OR ".join(
        [*(same_key(name, key) for key in keys), *filter(None, computed), "1 = 0"]
    )
    holder = f"FROM {source(table, insert.target)} WHERE ({is_taken})"

    def select(shown: list[str], condition: str) -> list[Row]:
        query = f"SELECT {', '.join(shown)} FROM excluded WHERE EXISTS (SELECT 1 {condition})"
        return with_excluded(db, insert.prefix, proposal, query)

    taken = {number for (number,) in select(["fourgate_number"], holder)}
    free = proposal._replace(rows=[row for at, row in enumerate(proposal.rows) if at not in taken])
    if conflict.action == "update" and _first_of_each(keys, proposal) != proposal:
        raise unclear()  # a later row updates what an earlier one left
    inserted = _insertion(db, table, _first_of_each(keys, free))
    if conflict.action != "update" or not taken:
        return Forecast(inserted, may_do_nothing=may_skip_rows)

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
    may_do_nothing = may_skip_rows or (updated.may_do_nothing and not inserted)
    return Forecast([*inserted, *updated.effects], False, updated.may_divert, may_do_nothing)


def _is_named_by(conflict: Conflict, key: Key, table: Table) -> bool:
    if conflict.columns is not None:
        return {*key.columns} == {table.columns.get(name) for name in conflict.columns}
    return conflict.constraint in (None, key.name)


def _may_be_named_by(conflict: Conflict, key: ComputedKey, dialect: Dialect) -> bool:
    """Whether the key uses all the names that the clause gives, however each of them is spelled."""
    if conflict.columns is None:
        return False
    parts = Sql.of(" ".join(key.parts), dialect)
    given = (token for column in conflict.columns for token in Sql.of(column, dialect).walk())
    return all(parts.mentions({token.value}) for token in given if token.kind in ("word", "quoted"))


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
