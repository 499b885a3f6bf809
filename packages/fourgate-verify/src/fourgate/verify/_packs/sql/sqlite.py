"""SQLite's catalog, functions and type affinity."""

import re
import sqlite3
import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

from fourgate.verify._databases.base import Reader, Row
from fourgate.verify._databases.sqlite import reading_sqlite
from fourgate.verify._packs.sql.database import (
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
from fourgate.verify._packs.sql.script import parse_script
from fourgate.verify._packs.sql.statements import Change
from fourgate.verify._packs.sql.tokens import Name, Sql, Token, folded, unclear

# Two writes that are closer than this may leave a file with the same modification time.
FILE_CLOCK_TICK = 0.02

# Our connection has only SQLite's built-in functions, and all but these are pure.
_IMPURE = {
    *("random", "randomblob", "changes", "total_changes", "last_insert_rowid"),
    *("load_extension", "fts3_tokenizer", "optimize", "sqlite_log"),
}
_CLOCK_WORDS = {"current_timestamp", "current_date", "current_time"}
_TIME_FUNCTIONS = {"date", "time", "datetime", "julianday", "unixepoch", "strftime", "timediff"}
_ROWID_NAMES = ("rowid", "_rowid_", "oid")
_AFFINITIES = {
    "int": "INTEGER",
    "char|clob|text": "TEXT",
    "blob|^$": "BLOB",
    "real|floa|doub": "REAL",
}


_UNDECODED_BYTE = re.compile("[\udc80-\udcff]")


class _Real(float):
    """A REAL. It differs from the INTEGER of the same value, which SQLite also stores otherwise."""

    __hash__ = float.__hash__

    def __eq__(self, other: object) -> bool:
        return isinstance(other, float) and float.__eq__(self, other)


def exact_rows(rows: Iterable[Row]) -> list[Row]:
    """The rows, such that two are equal only if their values have the same types."""
    return [
        tuple([_Real(value) if type(value) is float else value for value in row]) for row in rows
    ]


class Sqlite(Database):
    """A SQLite file."""

    dialect = "sqlite"

    def __init__(self, reader: Reader, path: Path) -> None:
        super().__init__(reader)
        self._path = path

    @classmethod
    @contextmanager
    def open(cls, path: Path, seconds: float) -> Iterator["Sqlite"]:
        # A server may make the file only with its first write. Until then it has no tables.
        is_unmade = not path.exists() and path.parent.is_dir()
        with reading_sqlite(None if is_unmade else path, seconds, _IMPURE) as reader:
            reader.allow_invalid_text()
            yield cls(reader, path)

    def rows(self, sql: str, bound: Sequence[Any] = ()) -> list[Row]:
        return exact_rows(super().rows(sql, bound))

    def last_commit(self) -> list[tuple[int, int]]:
        # The files are not opened: closing one would release this process's locks on it.
        marks = []
        for file in (self._path.resolve(), Path(f"{self._path.resolve()}-wal")):
            with suppress(OSError):
                if (status := file.stat()).st_size:
                    marks.append((status.st_mtime_ns, status.st_size))
        return marks

    def let_next_commit_show(self) -> None:
        ages = [time.time() - modified / 1e9 for modified, _ in self.last_commit()]
        if ages and 0 <= min(ages) < FILE_CLOCK_TICK:
            time.sleep(FILE_CLOCK_TICK - min(ages))

    def links(self, name: Name) -> list[Link]:
        listed = self.rows(f"PRAGMA foreign_key_list({quoted(name.name)})")
        return [
            Link(Name(None, folded(parent)), folded(column), on_delete, on_update)
            for _, _, parent, column, _, on_update, on_delete, _ in listed
        ]

    def table(self, name: Name) -> Table | None:
        found = self._defined(name.schema, "name", name.name, "type IN ('table', 'view')")
        if not found:
            return None
        [(kind, stored_name, text)] = found
        definition, sql = Sql.of(text, "sqlite"), quoted(stored_name)
        is_stored = definition.starts_with("create table")
        body = definition.take_until("without rowid", "strict")
        triggers = self._defined(None, "tbl_name", name.name, "type = 'trigger'")
        rewritten = {column for *_, code in triggers for column in _assigned_by(code, name.name)}
        columns, primary = self._columns(sql, rewritten, strict=definition.has_word("strict"))
        listed = tuple(columns.values())
        indexes = self.rows(f"PRAGMA index_list({sql})")
        unique = [self._key(index, columns, partial) for _, index, on, _, partial in indexes if on]
        rowid = None
        if kind == "table" and not definition.has_word("rowid"):
            # A primary key that needs no index of its own is another name for the rowid.
            is_alias = len(primary) == 1 and all(origin != "pk" for *_, origin, _ in indexes)
            free = [each for each in _ROWID_NAMES if each not in columns]
            if not (is_alias or free):
                raise unclear()
            rowid = primary[0] if is_alias else Column(free[0], "INTEGER")
            columns |= dict.fromkeys(free, rowid)
            unique.insert(0, Key("", (rowid,), ("binary",)))
        return Table(
            f"main.{sql}",
            columns,
            listed,
            keys=tuple(key for key in unique if isinstance(key, Key)),
            computed_keys=tuple(key for key in unique if isinstance(key, ComputedKey)),
            has_hidden_keys=None in unique,
            is_stored=is_stored,
            has_triggers=bool(triggers),
            definition=text if is_stored else "",
            settles_conflicts=body.has_word("conflict") and body.has_word("ignore", "replace"),
            rowid=rowid,
        )

    def entries(self, like: Entry, *, on_path: bool = False) -> list[tuple[object, str]]:
        if like.kind == "statistics":
            is_kept = self._defined(None, "name", "sqlite_stat1", "type = 'table'")
            return (
                [("", repr(self.rows("SELECT * FROM sqlite_stat1 ORDER BY 1, 2")))]
                if is_kept
                else []
            )
        if like.kind == "column":
            tables = self._defined(like.schema, "name", like.parent, "type = 'table'")
            return [
                (like.name, text)
                for _, table, text in tables
                for _, column, *_ in self.rows(f"PRAGMA table_xinfo({quoted(table)})")
                if folded(column) == like.name
            ]
        if like.kind not in ("relation", "table", "view", "index", "trigger"):
            raise unclear()
        kind = "type <> 'trigger'" if like.kind == "relation" else f"type = '{like.kind}'"
        found = self._defined(like.schema, "name", like.name, kind)
        return [(text, text) for *_, text in found]

    def places_of_new_rows(self, table: Table) -> list[str]:
        if table.rowid is None:
            return []
        rowid = quoted(table.rowid.name)
        last = self.rows(f"SELECT {rowid} FROM {table.sql} ORDER BY 1 DESC LIMIT 1")
        if not last:
            return ["1"]
        # Once the largest rowid is taken, SQLite picks unused ones at random.
        return [f"{rowid} > {last[0][0]:d}"] if last[0][0] < 2**63 - 2**32 else []

    def as_stored(self, expression: str, column: Column) -> str:
        return f"+({expression})"  # the plus keeps one row's CAST from converting the other rows

    def converted(self, rows: list[Row], columns: Sequence[Column]) -> list[Row]:
        if not (rows and columns):
            return rows
        # No SQL function applies a column's affinity, so the values pass through a scratch table.
        with closing(sqlite3.connect(":memory:")) as scratch:
            types = (f"c{number} {column.type}" for number, column in enumerate(columns))
            scratch.execute(f"CREATE TABLE t ({', '.join(types)})")
            marks = ", ".join("?" * len(columns))
            valid = ([None if _is_invalid_text(value) else value for value in row] for row in rows)
            scratch.executemany(f"INSERT INTO t VALUES ({marks})", valid)
            stored = scratch.execute("SELECT * FROM t").fetchall()
        # Invalid text cannot be bound, and no affinity would change it.
        return exact_rows(
            tuple([sent if kept is None else kept for sent, kept in zip(*pair, strict=True)])
            for pair in zip(rows, stored, strict=True)
        )

    def bind(self, value: object, column: Column, bound: list[Any]) -> str:
        if _is_invalid_text(value):
            bound.append(str(value).encode(errors="surrogateescape"))
            return "CAST(? AS TEXT)"
        bound.append(value)
        return "?"

    def is_one_of(self, column: Column, values: Sequence[object], bound: list[Any]) -> str:
        marks = [self.bind(value, column, bound) for value in values]
        return f"{quoted(column.name)} IN ({', '.join(marks)})"

    def _purity_of(self, tokens: list[Token]) -> Purity:
        calls = [(name.value, after) for name, after in pairwise(tokens) if after.kind == "group"]
        if any(name in _IMPURE for name, _ in calls):
            return Purity.UNKNOWN
        reads_clock = any(token.value in _CLOCK_WORDS for token in tokens) or any(
            name in _TIME_FUNCTIONS and _is_given_now(name, given.inner) for name, given in calls
        )
        return Purity.CLOCK if reads_clock else Purity.PURE

    def _defined(self, schema: str | None, field: str, name: str | None, kind: str) -> list[Row]:
        if schema not in (None, "main"):  # only the server's connection has any other
            raise unclear()
        query = f"SELECT type, name, sql FROM sqlite_master WHERE {kind}"
        return self.rows(f"{query} AND {field} = ? COLLATE NOCASE", [name])

    def _columns(
        self, table: str, rewritten: Collection[str], *, strict: bool
    ) -> tuple[dict[str, Column], list[Column]]:
        """The columns that can be written, by name, and those of the primary key."""
        columns, primary = {}, []
        described = self.rows(f"PRAGMA table_xinfo({table})")
        for _, name, declared, required, default, in_primary, hidden in described:
            if not hidden:
                affinity = "BLOB" if strict and folded(declared) == "any" else _affinity(declared)
                column = Column(name, affinity, _default(default or "NULL"), bool(required))
                columns[folded(name)] = column._replace(rewritten=folded(name) in rewritten)
                primary += [columns[folded(name)]] * bool(in_primary)
        return columns, primary

    def _key(
        self, index: str, columns: dict[str, Column], partial: bool
    ) -> Key | ComputedKey | None:
        described = self.rows(f"PRAGMA index_xinfo({quoted(index)})")
        parts = [(name, collation) for _, _, name, _, collation, is_key in described if is_key]
        if partial or any(name is None or folded(name) not in columns for name, _ in parts):
            [(*_, definition)] = self._defined(None, "name", index, "type = 'index'")
            return _computed_key(index, definition) if definition else None
        collations = tuple(folded(collation) for _, collation in parts)
        return Key(index, tuple(columns[folded(name)] for name, _ in parts), collations)


def _computed_key(index: str, definition: str) -> ComputedKey:
    sql = Sql.of(definition, "sqlite")
    sql.take_until("(")
    parts = tuple(str(part.take_until("asc", "desc")) for part in sql.take_group().items())
    return ComputedKey(index, parts, str(sql.take_clause("where")))


def _default(text: str) -> str:
    """A column's default as an expression. SQLite takes a bare word there for a text."""
    is_keyword = folded(text) in {"null", "true", "false", *_CLOCK_WORDS}
    return f"'{text}'" if text.isidentifier() and not is_keyword else text


def _is_invalid_text(value: object) -> bool:
    return isinstance(value, str) and not value.isascii() and bool(_UNDECODED_BYTE.search(value))


def _assigned_by(trigger: str, table: str) -> Iterator[str]:
    """The columns of the table that the trigger's body updates."""
    sql = Sql.of(trigger, "sqlite")
    sql.take_until("begin")
    for statement in parse_script(str(sql.take_clause("begin")), "sqlite"):
        if isinstance(statement, Change) and statement.target.name.name == table:
            yield from statement.assignments


def _affinity(declared: str) -> str:
    fitting = (name for words, name in _AFFINITIES.items() if re.search(words, folded(declared)))
    return next(fitting, "NUMERIC")


def _is_given_now(function: str, arguments: Sequence[Token]) -> bool:
    """Whether a date or time function is given 'now', or no time at all, which means the same."""
    names_now = any(folded(token.value).strip("'") == "now" for token in arguments)
    return names_now or len(arguments) <= (function == "strftime")
