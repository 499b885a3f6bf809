"""Reading PostgreSQL, on pooled connections, in transactions that are read-only and rolled back."""

import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from fourgate.core import Reason
from fourgate.core.files import fault
from fourgate.core.readbacks import Attempt, Doubt, LastingDoubt
from fourgate.verify._databases.base import Answer, within_bounds

if TYPE_CHECKING:
    from psycopg import Connection

MAX_IDLE = 4

# The settings are local to the transaction, so that they suit a pooler such as PgBouncer too.
_BEGIN = (
    "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL statement_timeout = {milliseconds};"
    " SET LOCAL standard_conforming_strings = on; SET LOCAL jit = off; SELECT"
)


class PostgresReader:
    """One read-only transaction: all its queries see the same state."""

    def __init__(self, connection: "Connection", deadline: float) -> None:
        self._connection, self._deadline = connection, deadline

    def query(self, sql: str, bound: Sequence[Any], max_rows: int) -> Answer:
        import psycopg

        if time.monotonic() > self._deadline:
            raise Doubt(Reason.READBACK_TIMEOUT)
        try:
            cursor = psycopg.RawCursor(self._connection)
            # The server refuses to stream a text that has a second statement, such as COMMIT.
            with closing(cursor.stream(sql.encode(), bound)) as stream:  # type: ignore[type-var]
                rows = within_bounds(stream, max_rows)
            return Answer([column.name for column in cursor.description or ()], rows)
        except UnicodeError as error:
            raise LastingDoubt(Reason.READBACK_SELECTOR_INVALID) from error
        except (psycopg.errors.QueryCanceled, psycopg.errors.LockNotAvailable) as error:
            raise Doubt(Reason.READBACK_TIMEOUT) from error
        except psycopg.errors.InsufficientPrivilege as error:
            raise LastingDoubt(Reason.READBACK_UNAUTHORIZED) from error
        except psycopg.Error as error:
            if self._connection.broken:
                raise Doubt(Reason.READBACK_UNREACHABLE) from error
            raise LastingDoubt(Reason.READBACK_QUERY_FAILED) from error


class PostgresPool:
    """The idle connections to one address. It connects only when it is first read."""

    def __init__(self, address: str) -> None:
        self._address = address
        self._idle: list[Connection] = []
        self._closed = False

    @classmethod
    async def of(cls, address: str, attempt: Attempt) -> "PostgresPool":
        """The verifier's pool for this address. The first call imports the driver, in a thread."""
        return await attempt.connection(("postgres", address), partial(cls._with_driver, address))

    @classmethod
    def _with_driver(cls, address: str) -> "PostgresPool":
        import_module("psycopg")
        return cls(address)

    @contextmanager
    def reading(self, seconds: float) -> Iterator[PostgresReader]:
        deadline = time.monotonic() + seconds
        connection = self._begin(seconds)
        try:
            yield PostgresReader(connection, deadline)
        finally:
            if _runs(connection, "ROLLBACK") and not self._closed and len(self._idle) < MAX_IDLE:
                self._idle.append(connection)
            else:
                connection.close()

    async def aclose(self) -> None:
        self._closed = True
        for connection in self._take_idle():
            connection.close()

    def _take_idle(self) -> Iterator["Connection"]:
        with suppress(IndexError):
            while True:
                yield self._idle.pop()

    def _begin(self, seconds: float) -> "Connection":
        begin = _BEGIN.format(milliseconds=max(1, round(seconds * 1000)))
        for connection in self._take_idle():
            if _runs(connection, begin):
                return connection
            connection.close()  # the server has dropped it, or was restarted
        connection = self._connect(seconds)
        if not _runs(connection, begin):
            connection.close()
            raise Doubt(Reason.READBACK_UNREACHABLE)
        return connection

    def _connect(self, seconds: float) -> "Connection":
        import psycopg

        try:
            return psycopg.connect(
                self._address,
                autocommit=True,
                prepare_threshold=None,
                connect_timeout=max(2, round(seconds)),
                client_encoding="utf8",
                fallback_application_name="fourgate",
            )
        except psycopg.Error as error:
            if "authentication failed" in str(error):
                raise LastingDoubt(Reason.READBACK_UNAUTHORIZED) from error
            raise Doubt(Reason.READBACK_UNREACHABLE) from error


def require_driver(key: str) -> None:
    """Raises a validator's fault at `key` if psycopg is not installed."""
    if find_spec("psycopg") is None:
        raise fault(key, 'needs psycopg. Install fourgate-verify with its "postgres" extra.')


def _runs(connection: "Connection", command: str) -> bool:
    import psycopg

    try:
        connection.execute(command.encode())
    except psycopg.Error:
        return False
    return True
