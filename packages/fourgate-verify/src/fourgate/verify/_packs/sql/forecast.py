"""The forecast for each statement of a call, all made from the state before the call."""

from collections.abc import Sequence
from functools import cache, partial

from fourgate.verify._packs.sql.changes import forecast_change, forecast_emptying
from fourgate.verify._packs.sql.database import Database, Purity, Table
from fourgate.verify._packs.sql.definitions import Definition
from fourgate.verify._packs.sql.effects import CatalogChange, Effect, Forecast, NewTableHolds
from fourgate.verify._packs.sql.inserts import forecast_insert, holds_rows_of
from fourgate.verify._packs.sql.statements import Change, Insert, Other, Write
from fourgate.verify._packs.sql.tokens import Name, unclear


def forecast_all(db: Database, writes: Sequence[Write]) -> list[Forecast]:
    """One forecast for each statement. Raises Doubt if one of them cannot be made."""
    forecasts, table = [], cache(partial(_table, db))
    written: set[str] = set()
    created: set[str] = set()
    for write in writes:
        if isinstance(write, Other):
            raise unclear()
        name = write.target if isinstance(write, Definition) else write.target.name
        if isinstance(write, Definition):
            forecast = _forecast_definition(db, write)
            if forecast.effects and write.creates_table:
                created.add(name.name)
        elif isinstance(write, Change):
            forecast = forecast_change(db, table(name), write)
        elif name.name in created:
            forecast = Forecast([NewTableHolds(name, partial(holds_rows_of, write))])
        else:
            forecast = forecast_insert(db, table(name), write)
        if name.name in written or (written and _reads_other_tables(write)):
            # It may start from what an earlier statement leaves, which the forecast has not seen.
            if not forecast.effects:
                raise unclear()
            forecast = forecast._replace(may_divert=True)
        if forecast.effects:
            written.add(name.name)
        forecasts.append(forecast)
    return forecasts


def _reads_other_tables(write: Write) -> bool:
    if isinstance(write, Change):
        return bool(write.joined) or write.where.has_word("select")
    return isinstance(write, Insert) and write.source.has_word("select", "table")


def _table(db: Database, name: Name) -> Table:
    table = db.table(name)
    if table is None:  # the server will say so, or else it sees a table that we do not
        raise unclear()
    return table


def _forecast_definition(db: Database, definition: Definition) -> Forecast:
    effects: list[Effect] = []
    for entry in definition.entries:
        before = frozenset(db.entries(entry))
        is_there = bool(before and db.entries(entry, on_path=True))
        is_so_already = not is_there if entry.removed else is_there and entry.optional
        if not is_so_already:
            effects.append(CatalogChange(entry, before))
        elif definition.creates_table:
            return Forecast([])
    for name in definition.emptied:
        effects += forecast_emptying(db, _table(db, name)).effects
    if (query := definition.filled_by) and db.purity(query) is Purity.PURE:
        count = db.rows(f"SELECT count(*) FROM ({query}) AS counted")
        effects.append(NewTableHolds(definition.target, partial(_has_count, count)))
    # The rarer forms of these statements are many, and one may have been misread.
    may_divert = not definition.creates_table
    return Forecast(effects, may_divert=may_divert, may_do_nothing=definition.may_do_nothing)


def _has_count(count: object, db: Database, table: Table) -> bool:
    return db.rows(f"SELECT count(*) FROM {table.sql}") == count
