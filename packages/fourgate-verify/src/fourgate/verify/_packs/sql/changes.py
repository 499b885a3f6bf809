"""The forecast for an UPDATE or a DELETE, from a SELECT with the statement's own clauses."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeAlias

from fourgate.verify._databases.base import Row
from fourgate.verify._packs.sql.database import (
    CLOCK_LITERALS,
    Column,
    Database,
    Purity,
    Table,
    TooManyRows,
    quoted,
)
from fourgate.verify._packs.sql.effects import (
    CountChanges,
    Forecast,
    Lookup,
    RowsAreRewritten,
    RowsChange,
    TableEmpties,
)
from fourgate.verify._packs.sql.statements import Assignments, Change, Target
from fourgate.verify._packs.sql.tokens import Sql, unclear

# Evaluates expressions for each row that a statement matches.
Select: TypeAlias = Callable[[list[str]], list[Row]]


def forecast_change(db: Database, table: Table, change: Change) -> Forecast:
    clauses = (change.prefix, change.joined, change.where, change.tail)
    purity = evaluable(db, *clauses)
    if not (change.assignments or any(clauses) or change.target.only):
        return forecast_emptying(db, table)

    forecast_from = partial(_forecast, db, table, change)
    try:
        forecast = forecast_from(lambda shown: db.all_rows(matching(table, change, shown)))
    except TooManyRows as many:
        forecast = forecast_from(lambda shown: db.sample(matching(table, change, shown)))
        if change.assignments:
            forecast = forecast._replace(is_partial=True)
        else:
            forecast.effects.append(CountChanges(table.sql, db.count(table.sql), -many.count))
    may_divert = table.may_divert or any(clause.has_word("limit") for clause in clauses)
    may_skip_rows = change.skips_locked_rows or may_be_settled(table, change)
    # Matching nothing is a finding only if the WHERE clause is sure to match nothing in the call.
    is_sure = bool(change.where) and purity is Purity.PURE
    return forecast._replace(
        matches_nothing=forecast.matches_nothing and is_sure,
        may_divert=forecast.may_divert or may_divert,
        may_do_nothing=forecast.may_do_nothing or may_skip_rows,
    )


def may_be_settled(table: Table, change: Change) -> bool:
    """Whether SQLite may skip or alter a row of the UPDATE that breaks a constraint."""
    if change.on_error == "ignore":
        return True
    assigned = {column_of(table, name) for name in change.assignments}
    constrained = {column for key in table.keys for column in key.columns}
    return bool(table.settles_conflicts and assigned) and (
        table.has_hidden_keys or any(c.required or c in constrained for c in assigned)
    )


def matching(table: Table, change: Change, expressions: list[str]) -> str:
    """A query that evaluates the expressions for each row that the statement matches."""
    tables = ", ".join(map(str, filter(None, [source(table, change.target), change.joined])))
    query = f"SELECT {', '.join(expressions)} FROM {tables} WHERE {change.where or '1 = 1'}"
    return f"{change.prefix} {query} {change.tail}"


def _forecast(db: Database, table: Table, change: Change, select: Select) -> Forecast:
    name = name_in_statement(table, change.target)
    if change.assignments:
        return forecast_update(db, table, name, change.assignments, select)
    return _forecast_delete(db, table, name, select)


def forecast_emptying(db: Database, table: Table) -> Forecast:
    sample = TableEmpties.sample_of(db, table.sql)
    return Forecast(
        [TableEmpties(table.sql, sample)] if sample else [], may_divert=table.may_divert
    )


def _forecast_delete(db: Database, table: Table, name: str, select: Select) -> Forecast:
    columns, is_key = _address(table, ())
    old = select(_current(db, name, columns))
    if not old:
        return Forecast([], matches_nothing=True)
    lookup = Lookup.of(table, columns, len(columns), old)
    before = Counter({*old}) if is_key else lookup.read(db)
    return Forecast([RowsChange(lookup, before, before - Counter(old))])


def forecast_update(
    db: Database, table: Table, name: str, assignments: Assignments, select: Select
) -> Forecast:
    """What the assignments do to the rows that `select` matches, in a table known as `name`."""
    given = {column_of(table, column): value for column, value in assignments.items()}
    values = {column: value_of(db, column, value) for column, value in given.items()}
    evaluated = {c: value for c, (value, purity) in values.items() if purity is not Purity.UNKNOWN}
    unforeseen = [column for column, (_, purity) in values.items() if purity is not Purity.PURE]
    address, is_key = _address(table, unforeseen)
    columns = [*dict.fromkeys([*address, *(c for c in evaluated if c not in unforeseen)])]
    timed = [column for column in evaluated if column in unforeseen]

    current = _current(db, name, [*columns, *timed])
    rows = select([*current, *(db.as_stored(str(v), c) for c, v in evaluated.items())])
    if not rows:
        return Forecast([], matches_nothing=True)
    old = [row[: len(current)] for row in rows]
    assigned = db.converted([row[len(current) :] for row in rows], [*evaluated])
    new = _assign([*columns, *timed], old, [*evaluated], assigned)
    # A join can match one row several times.
    pairs = [*dict(zip(old, new, strict=True)).items()] if is_key else [*zip(old, new, strict=True)]
    removed, added = (Counter(pair[side][: len(columns)] for pair in pairs) for side in (0, 1))
    may_divert = len(evaluated) < len(values)  # an unknown function may write the table too

    if removed != added:
        lookup = Lookup.of(table, columns, len(address), [*removed, *added])
        before = lookup.read(db)
        return Forecast([RowsChange(lookup, before, before - removed + added)], False, may_divert)
    # No value that can be foreseen changes, so something else must show that the rows were written.
    witnesses = [table.version] if table.version else unforeseen
    if not witnesses:
        return Forecast([])
    lookup = Lookup.of(table, [*columns, *witnesses], len(address), removed)
    must_change = bool(table.version and unforeseen) or any(was != now for was, now in pairs)
    effect = RowsAreRewritten(lookup, lookup.read(db), len(pairs))
    return Forecast([effect], may_divert=may_divert, may_do_nothing=not must_change)


def source(table: Table, target: Target) -> str:
    """The target, as it stands in a FROM clause."""
    alias = f" AS {quoted(target.alias)}" if target.alias else ""
    return f"{'ONLY ' if target.only else ''}{table.sql}{alias}"


def name_in_statement(table: Table, target: Target) -> str:
    return quoted(target.alias) if target.alias else table.sql


def column_of(table: Table, name: str) -> Column:
    if name not in table.columns:
        raise unclear()
    return table.columns[name]


def value_of(db: Database, column: Column, value: Sql | None) -> tuple[Sql | None, Purity]:
    """The expression that a column is given, with DEFAULT spelled out, and how pure it is."""
    if value is None or column.opaque:
        return None, Purity.UNKNOWN
    if db.written_earlier and value.has_word("select") and value.mentions(db.written_earlier):
        return None, Purity.UNKNOWN
    if value.starts_with("default"):
        value = Sql.of(column.default, db.dialect)
    if column.type.startswith(("date", "time")) and str(value).lower() in CLOCK_LITERALS:
        return value, Purity.CLOCK
    return value, db.purity(value)


def evaluable(db: Database, *clauses: Sql) -> Purity:
    """How pure the clauses are. Raises Doubt if they may not be evaluated."""
    purity = max(db.purity(clause) if clause else Purity.PURE for clause in clauses)
    if purity is Purity.UNKNOWN:
        raise unclear()
    return purity


def _address(table: Table, unforeseen: Sequence[Column]) -> tuple[list[Column], bool]:
    """The columns to find rows by, and whether they are a key. With no key, rows are counted."""
    for key in table.keys:
        if all((c.required or c == table.rowid) and c not in unforeseen for c in key.columns):
            return [*key.columns], True
    return [c for c in table.listed if c not in unforeseen and not c.generated], False


def _current(db: Database, table: str, columns: Sequence[Column]) -> list[str]:
    return [db.as_stored(f"{table}.{quoted(column.name)}", column) for column in columns]


def _assign(
    columns: list[Column], rows: list[Row], assigned: list[Column], values: list[Row]
) -> list[Row]:
    """Each row, with the new values in the columns that are assigned."""
    at = [len(columns) + assigned.index(c) if c in assigned else n for n, c in enumerate(columns)]
    joined = (row + new for row, new in zip(rows, values, strict=True))
    return [tuple([both[position] for position in at]) for both in joined]
