"""Reading a SQLite file while other programs write it.

No connection is kept between reads. Opening one takes microseconds, and one that stayed open would
keep a lock on a database in WAL mode, and go on reading a file that has since been replaced.
"""

import sqlite3
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from fourgate.core import Reason
from fourgate.core.readbacks import Doubt, LastingDoubt
from fourgate.verify._databases.base import MAX_TEXT, Answer, within_bounds

# Unless the database is in WAL mode, a writer cannot commit while a query runs.
LONGEST_WAIT_FOR_WRITERS = 0.5

_READING = {sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_RECURSIVE}
_PREPARED_BY_VIRTUAL_TABLES = ("sqlite_master", "_node", "_rowid", "_parent")
_READING_PRAGMAS = {
    *("table_info", "table_xinfo", "index_list", "index_xinfo", "foreign_key_list"),
    *("data_version", "page_size"),  # full-text tables ask for these
}


class SqliteReader:
    """A read-only connection. Each query is its own transaction, so no lock outlasts it."""

    def __init__(
        self, connection: sqlite3.Connection, deadline: float, refused_functions: Collection[str]
    ) -> None:
        self._connection, self._deadline = connection, deadline
        self._refused_functions = refused_functions
        self._writers_wait = connection.execute("PRAGMA journal_mode").fetchall() != [("wal",)]
        connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MAX_TEXT)
        # Opening the file read-only would still let ATTACH and VACUUM INTO make files.
        connection.set_authorizer(self._authorize)

    def allow_invalid_text(self) -> None:
        """Give each byte that is not UTF-8 as a lone surrogate, in place of failing the query."""
        self._connection.text_factory = partial(bytes.decode, errors="surrogateescape")

    def query(self, sql: str, bound: Sequence[Any], max_rows: int) -> Answer:
        end = self._deadline
        if time.monotonic() > end:  # a short query ends before the progress handler is first called
            raise Doubt(Reason.READBACK_TIMEOUT)
        if self._writers_wait:
            end = min(end, time.monotonic() + LONGEST_WAIT_FOR_WRITERS)
        self._connection.set_progress_handler(lambda: time.monotonic() > end, 10_000)
        with _errors_as_doubts(), closing(self._connection.execute(sql, bound)) as cursor:
            if cursor.description is None:
                raise LastingDoubt(Reason.READBACK_QUERY_FAILED)
            columns = [column[0] for column in cursor.description]
            return Answer(columns, within_bounds(cursor, max_rows))

    def _authorize(self, action: int, first: str | None, second: str | None, *_: str | None) -> int:
        match action:
            case sqlite3.SQLITE_FUNCTION:
                allowed = second not in self._refused_functions
            case sqlite3.SQLITE_PRAGMA:
                allowed = first in _READING_PRAGMAS
            case sqlite3.SQLITE_INSERT | sqlite3.SQLITE_UPDATE | sqlite3.SQLITE_DELETE:
                # Opening a virtual table prepares such statements, and runs none of them.
                allowed = (first or "").endswith(_PREPARED_BY_VIRTUAL_TABLES)
            case _:
                allowed = action in _READING
        return sqlite3.SQLITE_OK if allowed else sqlite3.SQLITE_DENY


@contextmanager
def reading_sqlite(
    path: Path | None, seconds: float, refused_functions: Collection[str] = ()
) -> Iterator[SqliteReader]:
    """A reader of the file or, with no path, of an empty database."""
    deadline = time.monotonic() + seconds
    address = f"{path.as_uri()}?mode=ro" if path else ":memory:"
    with _errors_as_doubts(), closing(sqlite3.connect(address, uri=True, timeout=seconds)) as db:
        yield SqliteReader(db, deadline, refused_functions)


@contextmanager
def _errors_as_doubts() -> Iterator[None]:
    try:
        yield
    except (OverflowError, UnicodeError) as error:
        raise LastingDoubt(Reason.READBACK_SELECTOR_INVALID) from error
    except sqlite3.Error as error:
        match getattr(error, "sqlite_errorcode", 0) & 0xFF:
            case sqlite3.SQLITE_CANTOPEN:
                raise Doubt(Reason.READBACK_UNREACHABLE) from error
            case sqlite3.SQLITE_BUSY:
                raise Doubt(Reason.READBACK_TIMEOUT) from error
            case sqlite3.SQLITE_TOOBIG:
                raise LastingDoubt(Reason.READBACK_TOO_LARGE) from error
            case sqlite3.SQLITE_INTERRUPT:  # trying again would only keep writers waiting again
                raise LastingDoubt(Reason.READBACK_TIMEOUT) from error
        raise LastingDoubt(Reason.READBACK_QUERY_FAILED) from error
