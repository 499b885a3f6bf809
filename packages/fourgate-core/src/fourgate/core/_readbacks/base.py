"""What a type of read-back must provide, and what it is given to work with."""

from abc import abstractmethod
from collections.abc import Awaitable, Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import (
    TYPE_CHECKING,
    Annotated,
    ClassVar,
    Literal,
    NamedTuple,
    Protocol,
    TypeAlias,
    TypeVar,
)

from pydantic import Field

from fourgate.core._files.json_files import Json, JsonObject
from fourgate.core._files.models import Spec
from fourgate.core._matching.edits import Overlap
from fourgate.core._results.outcomes import Outcome

if TYPE_CHECKING:
    from fourgate.core._contracts.contract import Contract

T = TypeVar("T")
C = TypeVar("C", bound="Connection")

# The values that a contract extracted from one call, by name.
Values: TypeAlias = Mapping[str, Json]
# Something that a call writes, as the steps of a path. It includes all paths that begin with it.
Resource: TypeAlias = tuple[str, ...]
# Calls a read tool of the guarded server, and gives the whole JSON-RPC response.
CallTool: TypeAlias = Callable[[str, Json], Awaitable[JsonObject]]


class EarlierWrite(NamedTuple):
    """A contracted call of this session that has been answered and judged."""

    tool: str
    arguments: Json
    outcome: Outcome
    contract: "Contract"


@dataclass(frozen=True, slots=True)
class CallContext:
    """What a check needs to know of a call besides its arguments and its response."""

    before: Sequence[Outcome] = ()  # from `Verifier.read_before`
    overlap: Overlap = Overlap.NONE
    client_roots: Sequence[str] = ()  # the folders that the client gave the server
    call_tool: CallTool | None = None
    # The session's most recent writes to this call's resources, the oldest first.
    earlier_writes: Sequence[EarlierWrite] = ()


class Connection(Protocol):
    """Anything that is slow to open and worth keeping between checks, such as a pool."""

    async def aclose(self) -> None: ...


class Attempt(Protocol):
    """One try at reading a call's writes back. The items of a batch share it."""

    environ: Mapping[str, str]
    call: CallContext

    async def connection(self, key: Hashable, connect: Callable[[], C]) -> C:
        """The connection for `key`, kept until the verifier closes. `connect` runs in a thread."""

    async def once(self, key: Hashable, fetch: Callable[[], Awaitable[T]]) -> T:
        """What `fetch` gives. It runs once in this attempt, however many items ask for `key`."""


class Readback(Spec):
    """One way to read a write back: its keys in a contract, and the code that does the reading.

    A subclass narrows `type` to its own name, and is registered under that name in the entry point
    group `fourgate.readbacks`.
    """

    # Set by a type that asks the guarded server itself, which is weaker than a separate path.
    evidence: ClassVar[Literal["same_server"] | None] = None

    # False for a store that shows every write at once: it is read once, so a FAIL needs no wait.
    may_lag: ClassVar[bool] = True

    # True for a system that gives each call a new id, even a call that repeats an earlier one.
    ids_are_always_new: ClassVar[bool] = False

    # False for a type whose `record_named` and `resource_named` never wait, as for a disk.
    naming_may_wait: ClassVar[bool] = True

    type: str
    timeout_ms: Annotated[int, Field(ge=1, le=10000)] = 5000

    @abstractmethod
    async def read(self, values: Values, attempt: Attempt) -> Outcome:
        """Look once, without blocking the event loop. Raises Doubt if there is no evidence."""

    def applies_to(self, arguments: Json) -> bool:
        """Whether the call writes at all. If not, it has no contract. Runs on the event loop."""
        return True

    async def warm_up(self, attempt: Attempt) -> None:
        """Do slow preparation, such as imports, ahead of the first read. Contact nothing."""

    @property
    def locators(self) -> list[str]:
        """The names of the extracted values that say which record to read."""
        return []

    @property
    def fields(self) -> set[str]:
        """The names of all the extracted values that this read-back uses."""
        return {*self.locators}

    @property
    def credentials(self) -> list[str]:
        """The environment variables that hold the read credential."""
        return []

    @property
    def tool_call(self) -> tuple[str, Json] | None:
        """The tool of the guarded server that this read-back calls, and its arguments."""
        return None

    @property
    def local_paths(self) -> list[str]:
        """The files and folders that must be readable, for doctor to check."""
        return []

    @property
    def key_needed_to_see_absence(self) -> str | None:
        """The key that the contract lacks, if without it a missing record cannot be a FAIL."""
        return None

    def record_named(self, values: Values, client_roots: Sequence[str]) -> Resource | None:
        """The record that these values lead to, if this type can tell. Raises Doubt.

        It holds no credential, because it may be shown to the operator as the record's address.
        """
        return None

    def resource_named(self, name: str, client_roots: Sequence[str]) -> Resource:
        """The resource that an entry of a contract's `resources` stands for. Raises Doubt."""
        return tuple(name.rstrip("/").split("/"))
