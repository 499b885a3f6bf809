"""PostgreSQL's catalog, functions and casts. Values are compared as the text that it prints."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import pairwise
from typing import Any

from fourgate.verify._databases.base import Reader, Row
from fourgate.verify._databases.postgres import PostgresPool
from fourgate.verify._packs.sql import postgres_catalog as catalog
from fourgate.verify._packs.sql.database import Column, Database, Key, Purity, Table, quoted
from fourgate.verify._packs.sql.definitions import Entry
from fourgate.verify._packs.sql.tokens import Name, Sql, Token, folded, unclear

_CLOCK_WORDS = {"current_timestamp", "current_date", "current_time", "localtimestamp", "localtime"}
_CLOCK_FUNCTIONS = {"now", "transaction_timestamp", "statement_timestamp", "age"}
_CLOCK_LITERALS = {"'now'", "'today'", "'tomorrow'", "'yesterday'"}
# The catalog calls these stable, but they differ by connection, take an id or run a query.
_SESSION_WORDS = {"user", "current_user", "session_user", "current_role", "current_schema"}
_SESSION_FUNCTIONS = re.compile(r"(pg|txid|inet|has|current)_.*|.*_to_xml.*|ts_rewrite")

_VERSION = Column("xmin", "xid")


class Postgres(Database):
    """A PostgreSQL database, as one transaction sees it."""

    dialect = "postgres"

    def __init__(self, reader: Reader) -> None:
        super().__init__(reader)
        self._when_called: dict[str, Purity] = {}
        self._when_named: dict[str, Purity] = {}
        [(self._snapshot, self._is_standby, *_)] = self.rows(catalog.START)

    @classmethod
    @contextmanager
    def open(cls, pool: PostgresPool, seconds: float) -> Iterator["Postgres"]:
        with pool.reading(seconds) as reader:
            yield cls(reader)

    def last_commit(self) -> object:
        return object() if self._is_standby else self._snapshot  # a standby may be behind

    def let_next_commit_show(self) -> None:
        """Every commit changes the snapshot."""

    def table(self, name: Name) -> Table | None:
        written = ".".join(quoted(part) for part in name if part is not None)
        found = self.rows(catalog.TABLE, [written])
        if not found:
            return None
        [(oid, sql, kind, is_inherited, has_triggers, has_namesake, cascades)] = found
        is_stored = kind in ("r", "p")
        if not is_stored and self.purity(Sql.of(sql, "postgres")) is Purity.UNKNOWN:
            raise unclear()
        columns: dict[str, Column] = {}
        for *fields, is_custom in self.rows(catalog.COLUMNS, [oid]):
            column = Column(*fields)
            opaque = is_custom and self.purity(Sql.of(column.type, "postgres")) is Purity.UNKNOWN
            columns[column.name] = column._replace(opaque=opaque)
        keys = [
            Key(index, tuple(columns[each] for each in names)) if is_plain else None
            for index, names, is_plain in self.rows(catalog.KEYS, [oid])
        ]
        return Table(
            sql,
            columns,
            tuple(columns.values()),
            keys=() if is_inherited else tuple(filter(None, keys)),
            has_odd_keys=None in keys or is_inherited or not is_stored,
            is_stored=is_stored,
            has_triggers=has_triggers or is_inherited,
            may_be_another=has_namesake or self._is_standby,
            cascades=cascades,
            version=_VERSION if is_stored else None,
        )

    def entries(self, like: Entry, *, on_path: bool = False) -> list[tuple[object, str]]:
        wanted = {"schema": like.schema, "parent": like.parent, "name": like.name}
        given = {field: value for field, value in wanted.items() if value is not None}
        conditions = [f"{field} = ${number}::name" for number, field in enumerate(given, 1)]
        if like.schema == "pg_temp":  # each connection has its own
            raise unclear()
        if on_path and like.schema is None:
            conditions.append("(schema IS NULL OR schema::name = ANY (current_schemas(true)))")
        query = (
            f"SELECT id::text, version::text FROM ({catalog.ENTRIES[like.kind]})"
            f" AS entries (schema, parent, name, id, version) WHERE {' AND '.join(conditions)}"
        )
        return [(identity, version) for identity, version in self.rows(query, [*given.values()])]

    def places_of_new_rows(self, table: Table) -> list[str]:
        if not table.is_stored:
            return []
        next_transaction = int(self._snapshot.split(":")[1]) % 2**32
        is_new = f"age(xmin) BETWEEN 0 AND age('{next_transaction}'::xid)"
        [(last_page,)] = self.rows(catalog.LAST_PAGE, [table.sql])
        likely = [f"ctid >= '({last_page:d},0)'"]
        for key in table.keys:
            if [column.type for column in key.columns] in (["integer"], ["bigint"]):
                counter = quoted(key.columns[0].name)
                [(last,)] = self.rows(f"SELECT coalesce(max({counter}), 0) FROM {table.sql}")
                likely.insert(0, f"{counter} > {last:d}")
        anywhere = f"pg_current_snapshot()::text <> '{self._snapshot}'"  # spares a futile scan
        return [f"{place} AND {is_new}" for place in [*likely, anywhere]]

    def as_stored(self, expression: str, column: Column) -> str:
        cast = expression if column.opaque else f"CAST(({expression}) AS {column.type})"
        return f"({cast})::text"

    def converted(self, rows: list[Row], columns: Sequence[Column]) -> list[Row]:
        return rows

    def bind(self, value: object, column: Column, bound: list[Any]) -> str:
        bound.append(value)
        return f"CAST(${len(bound)}::text AS {column.type})"

    def is_one_of(self, column: Column, values: Sequence[object], bound: list[Any]) -> str:
        bound.append([*values])
        name, listed = quoted(column.name), f"unnest(${len(bound)}::text[]) AS listed (value)"
        if column.indexed and not column.opaque:
            return f"{name} IN (SELECT CAST(value AS {column.type}) FROM {listed})"
        return f"{name}::text IN (SELECT value FROM {listed})"  # json, for one, has no equality

    def _purity_of(self, tokens: list[Token]) -> Purity:
        names = {token.value for token in tokens if token.kind in ("word", "quoted")}
        words = {token.value for token in tokens if token.kind == "word"}
        calls = {name.value for name, after in pairwise(tokens) if after.value == "("} & names
        signs = "".join(token.value for token in tokens if token.kind == "sign")
        if (
            words & _SESSION_WORDS
            or any(map(_SESSION_FUNCTIONS.fullmatch, calls - _CLOCK_WORDS))
            or any(operator in signs for operator in self._impure_operators)
        ):
            return Purity.UNKNOWN
        self._look_up(names - self._when_named.keys())
        literals = {folded(token.value) for token in tokens if token.kind == "string"}
        reads_clock = words & _CLOCK_WORDS or calls & _CLOCK_FUNCTIONS or literals & _CLOCK_LITERALS
        found = [*map(self._when_called.get, calls), *map(self._when_named.get, names)]
        return max([Purity.CLOCK if reads_clock else Purity.PURE, *filter(None, found)])

    def _look_up(self, names: set[str]) -> None:
        """Learn which of the names stand for a function, or for a view or domain that runs one."""
        self._when_named |= dict.fromkeys(names, Purity.PURE)
        for name, needs_call, definition in self.rows(catalog.CODE, [[*names]]) if names else ():
            purity = self.purity(Sql.of(definition, "postgres")) if definition else Purity.UNKNOWN
            known = self._when_called if needs_call else self._when_named
            known[name] = max(purity, known.get(name, Purity.PURE))

    @cached_property
    def _impure_operators(self) -> list[str]:
        return [operator for (operator,) in self.rows(catalog.IMPURE_OPERATORS)]
