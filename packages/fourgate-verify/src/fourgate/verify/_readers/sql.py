"""The `sql` read-back: one query, with bound parameters, on a connection that cannot write."""

import json
import re
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from datetime import date
from datetime import time as time_of_day
from decimal import Decimal
from functools import partial
from itertools import count, repeat
from pathlib import Path
from typing import Literal, Self, TypeAlias

from pydantic import model_validator

from fourgate.core import Json, JsonObject, Outcome, Reason
from fourgate.core.files import LocalPath, Name, Variable, fault
from fourgate.core.readbacks import (
    TEMPLATE_NAME,
    Attempt,
    LastingDoubt,
    RecordReadback,
    Resource,
    Values,
    fill_text,
    names_in,
)
from fourgate.verify._checks.threads import in_thread, in_thread_if_large
from fourgate.verify._databases.base import Reader
from fourgate.verify._databases.postgres import PostgresPool, require_driver
from fourgate.verify._databases.sqlite import reading_sqlite
from fourgate.verify._readers.credentials import secret

MAX_ROWS = 1000

_Opener: TypeAlias = Callable[[float], AbstractContextManager[Reader]]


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
        if self.postgres_env:
            require_driver("postgres_env")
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

    async def warm_up(self, attempt: Attempt) -> None:
        await self._opener(attempt)

    async def read(self, values: Values, attempt: Attempt) -> Outcome:
        rows = await in_thread(partial(self._rows, await self._opener(attempt), values))
        return await in_thread_if_large(partial(self.judge_among, rows, values), rows, values)

    async def _opener(self, attempt: Attempt) -> _Opener:
        if self.sqlite:
            return partial(reading_sqlite, Path(self.sqlite))
        address = secret(self.postgres_env or "", attempt.environ)
        return (await PostgresPool.of(address, attempt)).reading

    def _rows(self, opener: _Opener, values: Values) -> list[JsonObject]:
        if not values.keys() >= {*self.locators}:
            raise LastingDoubt(Reason.READBACK_SELECTOR_INVALID)
        given = (values[name] for name in self.locators)
        bound = [json.dumps(value) if isinstance(value, dict | list) else value for value in given]
        marks = repeat("?") if self.sqlite else (f"${number}" for number in count(1))
        query = TEMPLATE_NAME.sub(lambda _: next(marks), self.query)
        with opener(self.timeout_ms / 1000) as reader:
            columns, rows = reader.query(query, bound, MAX_ROWS)
        return [dict(zip(columns, map(_as_json, row), strict=True)) for row in rows]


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
