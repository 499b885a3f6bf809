"""How SQLite's constraints settle a write that may break them.

Its rules for that are many, so they are not imitated. The table's definition is repeated in memory,
with only the rows that hold the keys in question. The values that the forecast has worked out are
then written to that scratch table.
"""

import sqlite3
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress

from fourgate.verify._databases.base import MAX_TEXT, Row
from fourgate.verify._packs.sql.changes import (
    column_of,
    evaluable,
    matching,
    name_in_statement,
    value_of,
)
from fourgate.verify._packs.sql.database import Column, Database, Key, Purity, Table, quoted
from fourgate.verify._packs.sql.effects import Forecast, Lookup, RowsChange
from fourgate.verify._packs.sql.proposals import Proposal, same_key, with_excluded
from fourgate.verify._packs.sql.sqlite import exact_rows
from fourgate.verify._packs.sql.statements import Change, Insert
from fourgate.verify._packs.sql.tokens import Sql


def meets_constraints(table: Table, proposal: Proposal) -> bool:
    """Whether the rows are known to meet the table's CHECK and NOT NULL constraints."""
    required = [c for c in proposal.columns if c.required and c != table.rowid]
    if any(None in row for row in proposal.only(required)):
        return False
    if not Sql.of(table.definition, "sqlite").has_word("check"):
        return True
    with _scratch(table) as scratch:
        scratch.executemany(f"REPLACE INTO {table.sql} {_values(proposal.columns)}", proposal.rows)
        return not proposal.unforeseen
    return False


def settle_insert(
    db: Database, table: Table, insert: Insert, proposal: Proposal
) -> Forecast | None:
    """The forecast for an INSERT, or None if one of its values or clauses cannot be foreseen."""
    # The scratch table would choose other values than the real one for these, such as a rowid.
    unknown = {name for name, column in table.columns.items() if column not in proposal.columns}
    used = [sql for c in insert.conflicts for sql in [*c.assignments.values(), c.where] if sql]
    if (
        proposal.unforeseen
        or any(unknown & conflict.assignments.keys() for conflict in insert.conflicts)
        or any(
            sql.mentions({*unknown, "select"}) or db.purity(sql) is not Purity.PURE for sql in used
        )
    ):
        return None
    alias = f"AS {quoted(insert.target.alias)}" if insert.target.alias else ""
    command = f"INSERT {_or(insert.on_error)} INTO {table.sql} {alias} {_values(proposal.columns)}"
    stored = _holders_of_keys(db, table, proposal)
    return _settle(
        db, table, proposal.columns, stored, f"{command} {insert.on_conflict}", proposal.rows
    )


def settle_update(db: Database, table: Table, change: Change) -> Forecast | None:
    """As `settle_insert`, for an UPDATE."""
    every, name = _every_column(table), name_in_statement(table, change.target)
    assigned = [column_of(table, column) for column in change.assignments]
    values = [
        value_of(db, *pair) for pair in zip(assigned, change.assignments.values(), strict=True)
    ]
    clauses = evaluable(db, change.prefix, change.joined, change.where, change.tail)
    if not table.keys or max(clauses, *(purity for _, purity in values)) is not Purity.PURE:
        return None
    current = [f"{name}.{quoted(column.name)}" for column in every]
    rows = db.all_rows(matching(table, change, [*current, *(f"({value})" for value, _ in values)]))
    if not rows:
        return None
    old = Proposal(every, [row[: len(every)] for row in rows], [])
    new = db.converted([row[len(every) :] for row in rows], assigned)
    updated = [
        tuple((dict(zip(every, was, strict=True)) | dict(zip(assigned, now, strict=True))).values())
        for was, now in zip(old.rows, new, strict=True)
    ]
    stored = [*old.rows, *_holders_of_keys(db, table, Proposal(every, updated, []))]
    key = [*table.keys[0].columns]
    command = f"UPDATE {_or(change.on_error)} {table.sql} SET {_row(assigned)} WHERE {_row(key)}"
    bound = [now + address for now, address in zip(new, old.only(key), strict=True)]
    return _settle(db, table, [*dict.fromkeys([*key, *assigned])], stored, command, bound)


def _settle(
    db: Database,
    table: Table,
    columns: list[Column],
    stored: list[Row],
    command: str,
    bound: list[Row],
) -> Forecast | None:
    """How these columns change when the command is run, once for each of `bound`, on `stored`."""
    key = next((key.columns for key in table.keys if {*key.columns} <= {*columns}), columns)
    columns = [*dict.fromkeys([*key, *columns])]
    query = f"SELECT {_names(columns)} FROM {table.sql}"
    with _scratch(table) as scratch:
        scratch.executemany(
            f"INSERT INTO {table.sql} {_values(_every_column(table))}", dict.fromkeys(stored)
        )
        was = Counter(exact_rows(scratch.execute(query)))
        scratch.executemany(command, bound)
        now = Counter(exact_rows(scratch.execute(query)))
        removed, added = was - now, now - was
        if not (removed or added):
            return Forecast([])
        lookup = Lookup.of(table, columns, len(key), [*removed, *added])
        before = lookup.read(db)
        effect = RowsChange(lookup, before, before - removed + added)
        return Forecast(
            [effect],
            may_divert=True,
            may_do_nothing=bool(table.computed_keys) or table.has_hidden_keys,
        )
    return None


@contextmanager
def _scratch(table: Table) -> Iterator[sqlite3.Connection]:
    """A database in memory that holds the table, empty. An error of SQLite's ends the block."""
    with closing(sqlite3.connect(":memory:")) as scratch, suppress(sqlite3.Error, UnicodeError):
        scratch.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MAX_TEXT)
        with suppress(sqlite3.Error):  # the block's first statement then fails
            scratch.execute(table.definition)
            for key in table.keys:
                if key.name and not key.name.startswith("sqlite_"):  # not in the definition
                    scratch.execute(_index_definition(table, key))
        yield scratch


def _index_definition(table: Table, key: Key) -> str:
    pairs = zip(key.columns, key.collations, strict=True)
    parts = ", ".join(f"{quoted(c.name)} COLLATE {quoted(collation)}" for c, collation in pairs)
    return f"CREATE UNIQUE INDEX {quoted(key.name)} ON {table.sql.removeprefix('main.')} ({parts})"


def _holders_of_keys(db: Database, table: Table, offered: Proposal) -> list[Row]:
    """Every stored row that has one of the offered rows' keys."""
    shown = ", ".join(f"stored.{quoted(column.name)}" for column in _every_column(table))
    query = f"SELECT {shown} FROM excluded JOIN {table.sql} AS stored ON"
    return [
        row
        for key in filter(offered.has, table.keys)
        for row in with_excluded(db, "", offered, f"{query} {same_key('stored', key)}")
    ]


def _every_column(table: Table) -> list[Column]:
    return [*dict.fromkeys(table.columns.values())]


def _or(on_error: str | None) -> str:
    return (
        f"OR {on_error}" if on_error in ("ignore", "replace", "abort", "fail", "rollback") else ""
    )


def _names(columns: Sequence[Column]) -> str:
    return ", ".join(quoted(column.name) for column in columns)


def _values(columns: Sequence[Column]) -> str:
    return f"({_names(columns)}) VALUES ({', '.join('?' * len(columns))})"


def _row(columns: Sequence[Column]) -> str:
    return f"({_names(columns)}) = ({', '.join('?' * len(columns))})"
