"""What the packs with code share: each reads its store before a call, and judges it afterwards.

A pack has one `Write` class for each tool, and one `StoreReadback` that opens the store.
"""

import json
import sys
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any, ClassVar, Generic, Literal, Protocol, Self, TypeVar

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    ValidatorFunctionWrapHandler,
    field_validator,
    model_validator,
)

from fourgate.core import Failed, Json, JsonObject, Outcome, Passed, Reason, Unknown
from fourgate.core.files import Name, Variable, fault
from fourgate.core.readbacks import (
    Attempt,
    Connection,
    LastingDoubt,
    Mismatch,
    Readback,
    Resource,
    Trace,
    Values,
)
from fourgate.core.tools import blocks_of, text_of
from fourgate.verify._checks.threads import in_thread
from fourgate.verify._readers.credentials import secret

Reader = TypeVar("Reader")
State = TypeVar("State")

MAX_MISMATCHES = 20


class Reply:
    """The result of a call that reported success."""

    def __init__(self, result: JsonObject) -> None:
        self.text = "\n".join(text_of(block) or "" for block in blocks_of(result))
        self.fields: JsonObject = result.get("structuredContent") or {}


class Write(BaseModel, Generic[Reader, State]):
    """One call of one tool. Its fields are the tool's arguments, read as leniently as servers do.

    Its methods run in a thread, and raise Doubt where the store gives no evidence.
    """

    model_config = ConfigDict(frozen=True, defer_build=True)

    @field_validator("*", mode="wrap")
    @classmethod
    def _may_be_json_in_a_text(cls, value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
        """Some clients send a list or an object that way, and the Python SDK accepts it."""
        try:
            return validate(value)
        except ValidationError:
            if not isinstance(value, str):
                raise
            return validate(json.loads(value))

    @property
    def adds_up(self) -> bool:
        """Whether two such calls leave something else than one does, as two increments do."""
        return False

    def record(self) -> Resource:
        """What the call writes, within the store."""
        return ()

    @abstractmethod
    def before(self, reader: Reader) -> State:
        """What `judge` needs to know of the store as it is before the call."""

    @abstractmethod
    def judge(self, reader: Reader, before: State, reply: Reply) -> Outcome:
        """The verdict, from the store as it is now."""


class Store(Connection, Protocol):
    """The open connections to one store."""

    def reading(self) -> AbstractContextManager[Any]:
        """What a `Write` reads with. Inside it, the driver's errors are raised as Doubt."""


class StoreReadback(Readback):
    """Reads one tool's write from the store of the server that `launch` starts.

    The contract extracts `arguments`, `reply` and, from its `before` read, `earlier`.
    """

    driver: ClassVar[str]  # the library that reads the store
    writes_module: ClassVar[str]  # imports the driver, and has WRITES: each tool's `Write`

    tool: Name
    stage: Literal["before", "after"] = "after"
    launch: list[str] = Field([], repr=False, exclude=True)  # it may hold a password

    @model_validator(mode="after")
    def _has_its_driver(self) -> Self:
        if find_spec(self.driver) is None:
            advice = f'Install fourgate-verify with its "{self.type}" extra.'
            raise fault("type", f'"{self.type}" needs the {self.driver} library. {advice}')
        return self

    @abstractmethod
    def open(self, environ: Mapping[str, str]) -> Store:
        """The server's store. Raises Doubt if it is not certain which one that is."""

    @property
    def locators(self) -> list[str]:
        return ["arguments"]

    @property
    def fields(self) -> set[str]:
        return {"arguments"} if self.stage == "before" else {"arguments", "earlier", "reply"}

    def record_named(self, values: Values, client_roots: Sequence[str]) -> Resource:
        return (self.type, *self._write(values).record())

    async def warm_up(self, attempt: Attempt) -> None:
        if self.writes_module not in sys.modules:
            await in_thread(partial(import_module, self.writes_module))

    async def read(self, values: Values, attempt: Attempt) -> Outcome:
        key = (self.type, *self.credentials, *self.launch)
        store = await attempt.connection(key, partial(self.open, attempt.environ))
        return await in_thread(partial(self._read, store, values, bool(attempt.call.overlap)))

    def _read(self, store: Store, values: Values, overlapped: bool) -> Outcome:
        write = self._write(values)
        with store.reading() as reader:
            if self.stage == "before":
                return Passed(trace=Trace(body=write.before(reader)))
            outcome = write.judge(reader, values["earlier"], Reply(values["reply"]))
        # Another call may have undone this one, or have made the same change in its place.
        if overlapped and (isinstance(outcome, Failed) or write.adds_up):
            raise LastingDoubt(Reason.CALLS_OVERLAPPED, outcome.trace)
        if isinstance(outcome, Unknown):
            raise LastingDoubt(outcome.reason, outcome.trace)
        return outcome

    def _write(self, values: Values) -> Write[Any, Any]:
        writes: Mapping[str, type[Write[Any, Any]]] = import_module(self.writes_module).WRITES
        try:
            return writes[self.tool].model_validate(values["arguments"])
        except (KeyError, ValidationError):
            raise LastingDoubt(Reason.REQUIRED_FIELD_MISSING) from None


class DatabaseReadback(StoreReadback):
    """One that signs in: with the URL in the variable `url_env`, or else as the server does."""

    url_env: Variable | Literal[""] = ""

    @property
    def credentials(self) -> list[str]:
        return [self.url_env] if self.url_env else []

    def own_url(self, environ: Mapping[str, str]) -> str | None:
        return secret(self.url_env, environ) if self.url_env else None


def verdict_on(mismatches: Sequence[Mismatch]) -> Outcome:
    """PASS if there are none. Their paths go into the log, so they name arguments, never data."""
    if not mismatches:
        return Passed()
    paths = tuple(sorted({mismatch.path for mismatch in mismatches}))
    trace = Trace(mismatches=tuple(mismatches[:MAX_MISMATCHES]))
    return Failed(Reason.FIELD_MISMATCH, mismatched_fields=paths, trace=trace)


def differences(wanted: Mapping[str, Json], found: Mapping[str, Json]) -> list[Mismatch]:
    """Where `found` is not as `wanted`. None in `wanted` is an argument that was not sent."""
    return [
        Mismatch(path, value, found.get(path))
        for path, value in wanted.items()
        if value is not None and found.get(path) != value
    ]


def verdict_on_removal(*, was_there: bool, is_there: bool, reported: bool = True) -> Outcome:
    """The verdict on a delete. `reported` is whether the reply says that it removed something."""
    if was_there:
        return Failed(Reason.RECORD_PRESENT) if is_there else Passed()
    return verdict_on_no_match(reported=reported)


def verdict_on_no_match(*, reported: bool) -> Outcome:
    """The verdict on a call that had nothing to work on: a FAIL only if its reply hides that."""
    return Failed(Reason.NOTHING_TO_CHANGE) if reported else Unknown(Reason.NOTHING_WRITTEN)
