"""The `sqlite` and `postgres` read-backs, which judge a call by the SQL that it was given."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import ClassVar, Literal, Self, TypeAlias

from pydantic import Field, model_validator

from fourgate.core import Json, Outcome, Passed, Reason
from fourgate.core.files import LocalPath, Name, Variable
from fourgate.core.readbacks import Attempt, Doubt, LastingDoubt, Readback, Resource, Trace, Values
from fourgate.verify._checks.threads import in_thread
from fourgate.verify._databases.postgres import PostgresPool, require_driver
from fourgate.verify._packs.launch import runs_elsewhere, variable_value
from fourgate.verify._packs.sql.database import Database
from fourgate.verify._packs.sql.postgres import Postgres
from fourgate.verify._packs.sql.script import only_reads
from fourgate.verify._packs.sql.session import Plan, Session
from fourgate.verify._packs.sql.sqlite import Sqlite
from fourgate.verify._packs.sql.tokens import Dialect
from fourgate.verify._readers.credentials import secret

Opener: TypeAlias = Callable[[], AbstractContextManager[Database]]


class StatementReadback(Readback):
    """Checks free SQL. The contract extracts `arguments` and, from its `before` read, `plan`."""

    dialect: ClassVar[Dialect]
    may_lag = False

    stage: Literal["before", "after"] = "after"
    # The SQL is in the first of these arguments that the call has.
    sql_arguments: list[Name] = ["sql", "query"]

    @property
    def fields(self) -> set[str]:
        return {"arguments"} if self.stage == "before" else {"arguments", "plan"}

    def applies_to(self, arguments: Json) -> bool:
        text = self._sql_in(arguments)
        return text is None or not only_reads(text, self.dialect)

    def record_named(self, values: Values, client_roots: Sequence[str]) -> Resource:
        """The whole database, because a statement can read and write any of its tables."""
        return (self.type,)

    async def read(self, values: Values, attempt: Attempt) -> Outcome:
        address, opener = await self._database(attempt)
        session = await attempt.connection(("sql session", address), Session)
        if self.stage == "before":
            return await in_thread(partial(self._plan, opener, session, values["arguments"]))
        overlapped = bool(attempt.call.overlap)
        return await in_thread(partial(self._judge, opener, session, values["plan"], overlapped))

    @abstractmethod
    async def _database(self, attempt: Attempt) -> tuple[str, Opener]:
        """The database's address, and how to open it for one read."""

    def _sql_in(self, arguments: Json) -> str | None:
        given = map(arguments.get, self.sql_arguments) if isinstance(arguments, dict) else ()
        return next((text for text in given if isinstance(text, str)), None)

    def _plan(self, opener: Opener, session: Session, arguments: Json) -> Outcome:
        if (text := self._sql_in(arguments)) is None:
            raise LastingDoubt(Reason.REQUIRED_FIELD_MISSING)
        plan = session.plan(text, self.dialect)
        try:
            with opener() as db:
                outcome = session.forecast(db, plan)
        except Doubt:
            session.remember_unclear(plan)
            raise
        return Passed(trace=Trace(body=plan)) if isinstance(outcome, Passed) else outcome

    def _judge(self, opener: Opener, session: Session, plan: object, overlapped: bool) -> Outcome:
        if not isinstance(plan, Plan):
            raise LastingDoubt(Reason.STATE_BEFORE_UNKNOWN)
        with opener() as db:
            return session.judge(db, plan, overlapped=overlapped)


class SqliteReadback(StatementReadback):
    """Checks the SQL that a tool runs on a SQLite file."""

    dialect = "sqlite"

    type: Literal["sqlite"]
    path: LocalPath

    def record_named(self, values: Values, client_roots: Sequence[str]) -> Resource:
        return (self.type, self.path)

    async def _database(self, attempt: Attempt) -> tuple[str, Opener]:
        return self.path, partial(Sqlite.open, Path(self.path), self.timeout_ms / 1000)


class PostgresReadback(StatementReadback):
    """Checks the SQL that a tool runs on PostgreSQL.

    It connects to the address in `url_env`, or else to that of the server which `launch` starts.
    """

    dialect = "postgres"

    type: Literal["postgres"]
    url_env: Variable | Literal[""] = ""
    server_url_env: Variable = "DATABASE_URI"
    launch: list[str] = Field([], repr=False, exclude=True)  # it may hold a password

    @model_validator(mode="after")
    def _has_its_driver(self) -> Self:
        require_driver("type")
        return self

    @property
    def credentials(self) -> list[str]:
        return [self.url_env] if self.url_env else []

    async def warm_up(self, attempt: Attempt) -> None:
        await self._database(attempt)

    async def _database(self, attempt: Attempt) -> tuple[str, Opener]:
        address = self._address(attempt.environ)
        pool = await PostgresPool.of(address, attempt)
        return address, partial(Postgres.open, pool, self.timeout_ms / 1000)

    def _address(self, environ: Mapping[str, str]) -> str:
        if self.url_env:
            return secret(self.url_env, environ)
        if runs_elsewhere(self.launch):  # a host name may mean another machine there
            raise LastingDoubt(Reason.STORE_UNCERTAIN)
        given = (word for word in self.launch if word.startswith(("postgres://", "postgresql://")))
        address = variable_value(self.server_url_env, self.launch, environ) or next(given, None)
        if address is None:
            raise LastingDoubt(Reason.CREDENTIAL_MISSING)
        return address
