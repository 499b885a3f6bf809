"""PostgreSQL's catalog, functions and casts. Values are compared as the text that it prints."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import pairwise
from typing import Any, Literal, NamedTuple

from fourgate.verify._databases.base import MAX_TEXT, Reader, Row
from fourgate.verify._databases.postgres import PostgresPool
from fourgate.verify._packs.sql import postgres_catalog as catalog
from fourgate.verify._packs.sql.database import (
    CLOCK_LITERALS,
    Column,
    ComputedKey,
    Database,
    Key,
    Link,
    Purity,
    Table,
    quoted,
)
from fourgate.verify._packs.sql.definitions import Entry
from fourgate.verify._packs.sql.tokens import Name, Sql, Token, folded, unclear

_CLOCK_WORDS = {"current_timestamp", "current_date", "current_time", "localtimestamp", "localtime"}
_CLOCK_FUNCTIONS = {"now", "transaction_timestamp", "statement_timestamp", "clock_timestamp", "age"}
# The catalog calls these stable, but they differ by connection, take an id or run a query.
_SESSION_WORDS = {"user", "current_user", "session_user", "current_role", "current_schema"}
_SESSION_FUNCTIONS = re.compile(r"(pg|txid|inet|has|current)_.*|.*_to_xml.*|ts_rewrite")

_VERSION = Column("xmin", "xid")


class Code(NamedTuple):
    """What a name may run: a function, or the definition of a view or a type."""

    when: Literal["named", "called", "after a dot", "cast to"]
    definition: str | None  # None if it cannot be trusted


_ACTIONS = {"a": "NO ACTION", "r": "RESTRICT", "c": "CASCADE", "n": "SET NULL", "d": "SET DEFAULT"}


class Postgres(Database):
    """A PostgreSQL database, as one transaction sees it."""

    dialect = "postgres"

    def __init__(self, reader: Reader) -> None:
        super().__init__(reader)
        self._code: dict[str, list[Code]] = {}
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

    def links(self, name: Name) -> list[Link]:
        listed = self.rows(catalog.LINKS, [_sql(name)])
        return [
            Link(Name(schema, parent), column, _ACTIONS[on_delete], _ACTIONS[on_update])
            for schema, parent, column, on_delete, on_update in listed
        ]

    def table(self, name: Name) -> Table | None:
        found = self.rows(catalog.TABLE, [_sql(name)])
        if not found:
            return None
        [(oid, sql, kind, has_children, has_triggers, has_namesake)] = found
        is_stored, is_inherited = kind in ("r", "p"), kind == "r" and has_children
        may_run_code = has_children or not is_stored  # a partition can be a foreign table
        if may_run_code and self.purity(Sql.of(quoted(name.name), "postgres")) is Purity.UNKNOWN:
            raise unclear()
        columns: dict[str, Column] = {}
        for *fields, rewritten, is_custom in self.rows(catalog.COLUMNS, [oid]):
            column = Column(*fields)
            cast = f"NULL::{column.type}"
            opaque = is_custom and self.purity(Sql.of(cast, "postgres")) is Purity.UNKNOWN
            columns[column.name] = column._replace(opaque=opaque, rewritten=rewritten)
        keys, computed_keys, indexes = [], [], self.rows(catalog.KEYS, [oid])
        for index, parts, condition, is_on_columns, is_by_equality in indexes:
            if is_by_equality and is_on_columns and not condition:
                keys.append(Key(index, tuple(columns[part] for part in parts)))
            elif is_by_equality:
                code = tuple(quoted(part) if part in columns else part for part in parts)
                computed_keys.append(ComputedKey(index, code, condition))
        return Table(
            sql,
            columns,
            tuple(columns.values()),
            keys=() if is_inherited else tuple(keys),
            computed_keys=() if is_inherited else tuple(computed_keys),
            has_hidden_keys=not all(index[-1] for index in indexes)
            or is_inherited
            or not is_stored,
            is_stored=is_stored,
            has_triggers=has_triggers or is_inherited,
            may_be_another=has_namesake or self._is_standby,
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
        if column.opaque:  # unlike a cast, format() never calls a user's function
            text = f"format('%L', {expression})"
        else:
            text = f"CAST(({expression}) AS {column.type})::text"
        # A longer value is refused anyway, so the rest of it need not reach this process.
        return f'"left"({text}, {MAX_TEXT + 1})'

    def converted(self, rows: list[Row], columns: Sequence[Column]) -> list[Row]:
        return rows

    def bind(self, value: object, column: Column, bound: list[Any]) -> str:
        bound.append(value)
        return f"CAST(${len(bound)}::text AS {column.type})"

    def is_one_of(self, column: Column, values: Sequence[object], bound: list[Any]) -> str:
        bound.append([*values])
        name, listed = (
            quoted(column.name),
            f"pg_catalog.unnest(${len(bound)}::text[]) AS listed (value)",
        )
        if column.indexed and not column.opaque:
            return f"{name} IN (SELECT CAST(value AS {column.type}) FROM {listed})"
        # Some types, such as json, have no equality.
        return f"{self.as_stored(name, column)} IN (SELECT value FROM {listed})"

    def returns_a_set(self, expression: Sql) -> bool:
        return bool(self.rows(catalog.SET_FUNCTIONS, [[*_called([*expression.walk()])]]))

    def _purity_of(self, tokens: list[Token]) -> Purity:
        """The least purity of the tokens, and of every view and type that they lead to."""
        purity, pending, seen = Purity.PURE, [tokens], set[str | None]()
        while pending and purity is not Purity.UNKNOWN:
            tokens = pending.pop()
            definitions = self._definitions_behind(tokens) - seen
            purity = (
                Purity.UNKNOWN if None in definitions else max(purity, self._own_purity(tokens))
            )
            pending += [[*Sql.of(text, "postgres").walk()] for text in definitions if text]
            seen |= definitions
        return purity

    def _own_purity(self, tokens: list[Token]) -> Purity:
        words = {token.value for token in tokens if token.kind == "word"}
        calls = _called(tokens)
        signs = "".join(token.value for token in tokens if token.kind == "sign")
        if (
            words & _SESSION_WORDS
            or any(map(_SESSION_FUNCTIONS.fullmatch, calls - _CLOCK_WORDS))
            or any(operator in signs for operator in self._impure_operators)
        ):
            return Purity.UNKNOWN
        literals = {folded(token.value) for token in tokens if token.kind == "string"}
        reads_clock = words & _CLOCK_WORDS or calls & _CLOCK_FUNCTIONS or literals & CLOCK_LITERALS
        return Purity.CLOCK if reads_clock else Purity.PURE

    def _definitions_behind(self, tokens: list[Token]) -> set[str | None]:
        """The definitions of what the tokens name, with None for any that cannot be trusted."""
        names = {token.value for token in tokens if token.kind in ("word", "quoted")}
        if new := [*(names - self._code.keys())]:
            found = self.rows(catalog.CODE, [new])
            self._code |= {name: [] for name in new}
            for name, *code in found:
                self._code[name].append(Code(*code))
        uses = {
            "named": names,
            "called": _called(tokens),
            "after a dot": _after(tokens, "."),
            "cast to": _after(tokens, ":", "as", ".")
            | {name.value for name, after in pairwise(tokens) if after.kind == "string"},
        }
        return {c.definition for name in names for c in self._code[name] if name in uses[c.when]}

    @cached_property
    def _impure_operators(self) -> list[str]:
        return [operator for (operator,) in self.rows(catalog.IMPURE_OPERATORS)]


def _called(tokens: list[Token]) -> set[str]:
    return {name.value for name, after in pairwise(tokens) if after.value == "("}


def _after(tokens: list[Token], *signs: str) -> set[str]:
    return {name.value for sign, name in pairwise(tokens) if sign.value in signs}


def _sql(name: Name) -> str:
    return ".".join(quoted(part) for part in name if part is not None)
