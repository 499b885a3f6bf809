"""What the relay asks the engine to do, since the relay itself does no I/O.

An action with a `then` has a result. The engine passes both to `Relay.resume`.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from enum import StrEnum
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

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


class ToClient(NamedTuple):
    """Send a frame, once the records and notes that were asked for before it are written."""

    frame: bytes


class ToServer(NamedTuple):
    """Send a frame at once."""

    frame: bytes


class CheckedCall(NamedTuple):
    """The call behind an outcome record. It holds values, so it never goes into the log."""

    call_id: str
    tool: str
    arguments: Json
    response: JsonObject | None
    contract: Contract | None
    context: CallContext
    resources: frozenset[Resource]
    outcome: Outcome


class Log(NamedTuple):
    """Write a record."""

    record: Record
    meta: JsonObject | None = None  # the `_meta` of the call that it is about
    call: CheckedCall | None = None


class Warn(NamedTuple):
    """Show the operator a line on stderr."""

    text: str


class Wake(NamedTuple):
    """Resume after a while."""

    seconds: float
    then: Callable[[], None]


class UsePins(NamedTuple):
    """Run `work`, which may read, lock and write the pins. Such actions run one at a time."""

    work: Callable[[Warden], Any]
    then: Callable[[Any], None]


class Locate(NamedTuple):
    """Work out which resources a call writes. Results come in the order of these actions."""

    contract: Contract
    arguments: Json
    client_roots: Sequence[str]
    response: JsonObject | None
    then: Callable[[set[Resource]], None]


class LockResources(NamedTuple):
    """Wait for a turn among the user's guards. `then` is told whether a stuck one was passed."""

    owner: Hashable
    resources: set[Resource]
    then: Callable[[bool], None]


class UnlockResources(NamedTuple):
    """End that turn, or stop waiting for it."""

    owner: Hashable


class WriteStatus(StrEnum):
    """What the state folder says of a write, for the benefit of a later guard."""

    UNDER_WAY = "under_way"  # in doubt too, if its guard has died
    IN_DOUBT = "in_doubt"
    WARNED = "warned"  # in doubt, and a retry has had its one notice


class RecallWrite(NamedTuple):
    """Ask whether this write is in doubt. If it is not, it is noted as under way."""

    tool: str
    arguments: Json
    then: Callable[[WriteStatus | None], None]


class RememberWrite(NamedTuple):
    """Note a write's status or, with None, forget the write."""

    tool: str
    arguments: Json
    status: WriteStatus | None


class ReadBefore(NamedTuple):
    """Read the state before a call."""

    contract: Contract
    arguments: Json
    context: CallContext
    era: Era
    then: Callable[[Sequence[Outcome]], None]


class Verify(NamedTuple):
    """Read a write back. With no `response`, look for its record from the arguments alone."""

    contract: Contract
    arguments: Json
    response: JsonObject | None
    context: CallContext
    era: Era
    then: Callable[[Outcome], None]
    once: bool = False  # do not wait for a record that may be late


class StartWatch(NamedTuple):
    """Let the learner read before a write that has no contract. It may have nothing to read."""

    tool: str
    arguments: JsonObject
    definitions: Mapping[str, JsonObject]
    alone: bool  # no other write is under way
    era: Era
    then: Callable[["Watch | None"], None]


class EndWatch(NamedTuple):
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
