"""The forecast for each statement of a call, all made from the state before the call."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial

from fourgate.core.readbacks import Doubt
from fourgate.verify._packs.sql.changes import forecast_change, forecast_emptying, may_be_settled
from fourgate.verify._packs.sql.database import Database, Purity, Table
from fourgate.verify._packs.sql.definitions import Definition
from fourgate.verify._packs.sql.effects import (
    CatalogChange,
    Effect,
    Forecast,
    NewTableHolds,
    TableEmpties,
)
from fourgate.verify._packs.sql.inserts import forecast_insert, holds_rows_of
from fourgate.verify._packs.sql.sqlite_conflicts import settle_update
from fourgate.verify._packs.sql.statements import Change, Insert, Other, Write
from fourgate.verify._packs.sql.tokens import Name, unclear


def forecast_all(db: Database, writes: Sequence[Write]) -> list[Forecast]:
    """One forecast for each statement. Raises Doubt if the first effect cannot be foreseen."""
    forecasts: list[Forecast] = []
    try:
        _forecast_in_turn(db, writes, forecasts)
    except Doubt:
        if not any(forecast.effects for forecast in forecasts):
            raise
    # The effects before a statement that is unclear can still show that the whole call was lost.
    unknown = Forecast([], may_divert=True, is_partial=True)
    return forecasts + [unknown] * (len(writes) - len(forecasts))


def _forecast_in_turn(db: Database, writes: Sequence[Write], forecasts: list[Forecast]) -> None:
    """Add to `forecasts`, until a statement cannot be foreseen."""
    table = cache(partial(_table, db))
    written = db.written_earlier = set()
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
            forecast = _forecast_change(db, table(name), write)
        elif name.name in created:
            forecast = Forecast([NewTableHolds(name, partial(holds_rows_of, write))])
        else:
            forecast = forecast_insert(db, table(name), write)
            _allow_new_rows(db, table(name), forecasts)
        if name.name in written or (written and _reads_other_tables(write)):
            # It may start from what an earlier statement leaves, which the forecast has not seen.
            if not forecast.effects:
                raise unclear()
            forecast = forecast._replace(may_divert=True)
        if forecast.effects:
            written.add(name.name)
        forecasts.append(forecast)


def _forecast_change(db: Database, table: Table, change: Change) -> Forecast:
    settled = settle_update(db, table, change) if may_be_settled(table, change) else None
    return settled or forecast_change(db, table, change)


def _allow_new_rows(db: Database, table: Table, earlier: list[Forecast]) -> None:
    """A table that the call empties and then fills again need only lose its old rows."""
    for effects in (forecast.effects for forecast in earlier):
        for at, effect in enumerate(effects):
            if isinstance(effect, TableEmpties) and effect.table == table.sql:
                for new_rows in db.places_of_new_rows(table)[-1:]:
                    effects[at] = replace(effect, old_rows=f"NOT ({new_rows})")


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
    may_do_nothing = definition.may_do_nothing
    for entry in definition.entries:
        before = frozenset(db.entries(entry))
        may_do_nothing |= entry.kind == "statistics" and bool(before)  # they may be up to date
        is_there = bool(entry.removed or entry.optional) and bool(
            db.entries(entry.namesake, on_path=True)
        )
        is_so_already = not is_there if entry.removed else is_there and entry.optional
        if not is_so_already:
            effects.append(CatalogChange(entry, before))
        elif definition.creates_table:
            return Forecast([])
    for name in definition.emptied:
        effects += forecast_emptying(db, _table(db, name)).effects
    if (query := definition.filled_by) and db.purity(query) is Purity.PURE:
        count = db.count(f"({query})")
        effects.append(NewTableHolds(definition.target, partial(_has_count, count)))
    # The rarer forms of these statements are many, and one may have been misread.
    may_divert = not definition.creates_table
    return Forecast(effects, may_divert=may_divert, may_do_nothing=may_do_nothing)


def _has_count(count: int, db: Database, table: Table) -> bool:
    return db.count(table.sql) == count
