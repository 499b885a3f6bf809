"""What the relay asks the engine to do, since the relay itself does no I/O.

An action with a `then` has a result. The engine passes both to `Relay.resume`.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING, Any, TypeAlias

from fourgate.core import Contract, Json, JsonObject, Outcome
from fourgate.core.readbacks import CallContext, Resource
from fourgate.core.records import Record
from fourgate.proxy._jsonrpc.mcp import Era
from fourgate.proxy.pins import Warden

if TYPE_CHECKING:
    from fourgate.proxy.learning import Finding, Watch

# How long a call may keep others from a resource without a sign of progress.
STUCK_SECONDS = 10.0
# How long a write stays in doubt.
DOUBT_SECONDS = 600.0


@dataclass(slots=True)
class ToClient:
    """Send a frame, once the records and notes that were asked for before it are written."""

    frame: bytes


@dataclass(slots=True)
class ToServer:
    """Send a frame at once."""

    frame: bytes


@dataclass(frozen=True, slots=True)
class CheckedCall:
    """The call behind an outcome record. It holds values, so it never goes into the log."""

    call_id: str
    tool: str
    arguments: Json
    response: JsonObject | None
    contract: Contract | None
    context: CallContext
    resources: frozenset[Resource]
    outcome: Outcome


@dataclass(slots=True)
class Log:
    """Write a record."""

    record: Record
    meta: JsonObject | None = None  # the `_meta` of the call that it is about
    call: CheckedCall | None = None


@dataclass(slots=True)
class Warn:
    """Show the operator a line on stderr."""

    text: str


@dataclass(slots=True)
class Wake:
    """Resume after a while."""

    seconds: float
    then: Callable[[], None]


@dataclass(slots=True)
class UsePins:
    """Run `work`, which may read, lock and write the pins. Such actions run one at a time."""

    work: Callable[[Warden], Any]
    then: Callable[[Any], None]


@dataclass(slots=True)
class Locate:
    """Work out which resources a call writes. Results come in the order of these actions."""

    contract: Contract
    arguments: Json
    client_roots: Sequence[str]
    response: JsonObject | None
    then: Callable[[set[Resource]], None]


@dataclass(slots=True)
class LockResources:
    """Wait for a turn among the user's guards. `then` is told whether a stuck one was passed."""

    owner: Hashable
    resources: set[Resource]
    then: Callable[[bool], None]


@dataclass(slots=True)
class UnlockResources:
    """End that turn, or stop waiting for it."""

    owner: Hashable


class WriteStatus(StrEnum):
    """What the state folder says of a write, for the benefit of a later guard."""

    UNDER_WAY = "under_way"  # in doubt too, if its guard has died
    IN_DOUBT = "in_doubt"
    WARNED = "warned"  # in doubt, and a retry has had its one notice


@dataclass(slots=True)
class RecallWrite:
    """Ask whether this write is in doubt. If it is not, it is noted as under way."""

    tool: str
    arguments: Json
    then: Callable[[WriteStatus | None], None]


@dataclass(slots=True)
class RememberWrite:
    """Note a write's status or, with None, forget the write."""

    tool: str
    arguments: Json
    status: WriteStatus | None


@dataclass(slots=True)
class ReadBefore:
    """Read the state before a call."""

    contract: Contract
    arguments: Json
    context: CallContext
    era: Era
    then: Callable[[Sequence[Outcome]], None]


@dataclass(slots=True)
class Verify:
    """Read a write back. With no `response`, look for its record from the arguments alone."""

    contract: Contract
    arguments: Json
    response: JsonObject | None
    context: CallContext
    era: Era
    then: Callable[[Outcome], None]
    once: bool = False  # do not wait for a record that may be late


@dataclass(slots=True)
class StartWatch:
    """Let the learner read before a write that has no contract. It may have nothing to read."""

    tool: str
    arguments: JsonObject
    definitions: Mapping[str, JsonObject]
    alone: bool  # no other write is under way
    era: Era
    then: Callable[["Watch | None"], None]


@dataclass(slots=True)
class EndWatch:
    """Let the learner read after that write. There is a finding only if it has a check."""

    watch: "Watch"
    result: JsonObject
    overlapped: Callable[[], bool]
    then: Callable[["Finding | None"], None]


ActionWithResult: TypeAlias = (
    Wake | UsePins | LockResources | RecallWrite | ReadBefore | Verify | StartWatch | EndWatch
)
Action: TypeAlias = (
    ToClient | ToServer | Log | Warn | UnlockResources | RememberWrite | Locate | ActionWithResult
)
