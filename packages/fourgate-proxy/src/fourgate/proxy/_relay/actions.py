"""What the relay asks its shell to do. The relay itself does no I/O."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from fourgate.core import Contract, Json, JsonObject, Outcome, Record
from fourgate.proxy._jsonrpc.mcp import Era
from fourgate.verify import CallContext


@dataclass(slots=True)
class ToClient:
    frame: bytes


@dataclass(slots=True)
class ToServer:
    frame: bytes


@dataclass(slots=True)
class Log:
    record: Record
    meta: JsonObject | None = None  # the `_meta` of the call that it is about


@dataclass(slots=True)
class Warn:
    """A line for the operator, on stderr."""

    text: str


@dataclass(slots=True)
class Wake:
    """After `seconds`, pass `then` to `Relay.resume`."""

    seconds: float
    then: Callable[[], None]


@dataclass(slots=True)
class ReadBefore:
    """Read the state before a call, and pass `then` with it to `Relay.resume`."""

    contract: Contract
    arguments: Json
    context: CallContext
    era: Era
    then: Callable[[Sequence[Outcome]], None]


@dataclass(slots=True)
class Verify:
    """Read a write back, and pass `then` with the outcome to `Relay.resume`."""

    contract: Contract
    arguments: Json
    response: JsonObject
    context: CallContext
    era: Era
    then: Callable[[Outcome], None]


Action: TypeAlias = ToClient | ToServer | Log | Warn | Wake | ReadBefore | Verify
