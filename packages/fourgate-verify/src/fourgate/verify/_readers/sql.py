"""The `sql` read-back: one query, with bound parameters, on a connection that cannot write."""

import json
import re
import sqlite3
import time
from collections.abc import Mapping, Sequence
from contextlib import closing
from datetime import date
from datetime import time as time_of_day
from decimal import Decimal
from functools import partial
from importlib.util import find_spec
from itertools import count, repeat
from pathlib import Path
from typing import Literal, Self

from pydantic import model_validator

from fourgate.core import (
    TEMPLATE_NAME,
    Attempt,
    Doubt,
    Json,
    JsonObject,
    LastingDoubt,
    LocalPath,
    Name,
    Outcome,
    Reason,
    RecordReadback,
    Resource,
    Values,
    Variable,
    fault,
    fill_text,
    names_in,
)
from fourgate.verify._checks.threads import in_thread, in_thread_if_large
from fourgate.verify._readers.credentials import secret

MAX_ROWS = 1000
_READING = {
    sqlite3.SQLITE_SELECT,
    sqlite3.SQLITE_READ,
    sqlite3.SQLITE_FUNCTION,
    sqlite3.SQLITE_RECURSIVE,
}


class SqlReadback(RecordReadback):
    """Run one read-only query. Each row is a record."""

    type: Literal["sql"]
    query: Name
    sqlite: LocalPath | None = None
    postgres_env: Variable | None = None

    @model_validator(mode="after")
    def _names_one_database(self) -> Self:
        if (self.sqlite is None) == (self.postgres_env is None):
            raise fault("", 'needs either "sqlite" or "postgres_env", and not both.')
        if self.postgres_env and find_spec("psycopg") is None:
            raise fault("postgres_env", 'needs the "postgres" extra. Install Fourgate with it.')
        if any([*names_in(quoted)] for quoted in re.findall("'[^']*'", self.query)):
            raise fault("query", "a {name} is a bound parameter. Take it out of the quotes.")
        return self

    @property
    def locators(self) -> list[str]:
        return [*names_in(self.query)]

    @property
    def credentials(self) -> list[str]:
        return [self.postgres_env] if self.postgres_env else []

    @property
    def local_paths(self) -> list[str]:
        return [self.sqlite] if self.sqlite else []

    def record_named(self, values: Values, client_roots: Sequence[str]) -> Resource:
        bound = [fill_text(f"{{{name}}}", values) for name in self.locators]
        return (self.sqlite or self.postgres_env or "", json.dumps([self.query, *bound]))

    async def read(self, values: Values, attempt: Attempt) -> Outcome:
        rows = await in_thread(partial(read_rows, self, values, attempt.environ))
        return await in_thread_if_large(partial(self.judge_among, rows, values), rows, values)


def read_rows(
    readback: SqlReadback, values: Values, environ: Mapping[str, str]
) -> list[JsonObject]:
    if not values.keys() >= {*readback.locators}:
        raise LastingDoubt(Reason.READBACK_SELECTOR_INVALID)
    given = (values[name] for name in readback.locators)
    bound = [json.dumps(value) if isinstance(value, dict | list) else value for value in given]
    marks = repeat("?") if readback.sqlite else (f"${number}" for number in count(1))
    query = TEMPLATE_NAME.sub(lambda _: next(marks), readback.query)
    seconds = readback.timeout_ms / 1000
    try:
        if readback.sqlite:
            columns, rows = _sqlite(Path(readback.sqlite), query, bound, seconds)
        else:
            address = secret(readback.postgres_env or "", environ)
            columns, rows = _postgres(address, query, bound, seconds)
    except (OverflowError, UnicodeError) as error:
        raise LastingDoubt(Reason.READBACK_SELECTOR_INVALID) from error
    if len(rows) > MAX_ROWS:
        raise LastingDoubt(Reason.READBACK_TOO_LARGE)
    return [dict(zip(columns, map(_as_json, row), strict=True)) for row in rows]


def _sqlite(
    path: Path, query: str, bound: list[Json], seconds: float
) -> tuple[list[str], Sequence[Sequence[Json]]]:
    deadline = time.monotonic() + seconds
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True, timeout=seconds)) as db:
            # mode=ro alone would still let ATTACH and VACUUM INTO make files.
            db.set_authorizer(
                lambda action, *_: sqlite3.SQLITE_OK if action in _READING else sqlite3.SQLITE_DENY
            )
            db.set_progress_handler(lambda: time.monotonic() > deadline, 10_000)
            cursor = db.execute(query, bound)
            if cursor.description is None:
                raise LastingDoubt(Reason.READBACK_QUERY_FAILED)
            return [column[0] for column in cursor.description], cursor.fetchmany(MAX_ROWS + 1)
    except sqlite3.Error as error:
        match getattr(error, "sqlite_errorcode", 0) & 0xFF:
            case sqlite3.SQLITE_CANTOPEN:
                raise Doubt(Reason.READBACK_UNREACHABLE) from error
            case sqlite3.SQLITE_BUSY | sqlite3.SQLITE_INTERRUPT:
                raise Doubt(Reason.READBACK_TIMEOUT) from error
        raise LastingDoubt(Reason.READBACK_QUERY_FAILED) from error


def _postgres(
    address: str, query: str, bound: list[Json], seconds: float
) -> tuple[list[str], Sequence[Sequence[Json]]]:
    import psycopg

    try:
        connection = psycopg.connect(
            address, connect_timeout=max(2, round(seconds)), cursor_factory=psycopg.RawCursor
        )
    except psycopg.Error as error:
        if "authentication failed" in str(error):
            raise LastingDoubt(Reason.READBACK_UNAUTHORIZED) from error
        raise Doubt(Reason.READBACK_UNREACHABLE) from error
    # Closed without a commit, so whatever a read-only transaction still permits is rolled back.
    with closing(connection):
        connection.read_only = True
        try:
            limit = str(round(seconds * 1000))
            connection.execute("SELECT set_config('statement_timeout', $1, true)", [limit])
            # Prepared, because then the server refuses a second statement, such as COMMIT.
            cursor = connection.execute(query.encode(), bound, prepare=True)
            rows = cursor.fetchmany(MAX_ROWS + 1)
            return [column.name for column in cursor.description or ()], rows
        except psycopg.errors.QueryCanceled as error:
            raise Doubt(Reason.READBACK_TIMEOUT) from error
        except psycopg.errors.InsufficientPrivilege as error:
            raise LastingDoubt(Reason.READBACK_UNAUTHORIZED) from error
        except psycopg.Error as error:
            raise LastingDoubt(Reason.READBACK_QUERY_FAILED) from error


def _as_json(value: object) -> Json:
    match value:
        case None | bool() | int() | float() | str() | dict():
            return value
        case list():
            return [_as_json(item) for item in value]
        case bytes():
            return value.hex()
        case date() | time_of_day():
            return value.isoformat()
        case Decimal():
            return format(value, "f")
    return str(value)
