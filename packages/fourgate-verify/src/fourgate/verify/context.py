"""What a check needs to know of a call besides its arguments and its response."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from fourgate.core import Json, JsonObject, Outcome, Overlap

CallTool: TypeAlias = Callable[[str, Json], Awaitable[JsonObject]]


@dataclass(frozen=True, slots=True)
class CallContext:
    before: Sequence[Outcome] = ()  # from `Verifier.read_before`
    overlap: Overlap = Overlap.NONE
    client_roots: Sequence[str] = ()  # the folders that the client gave the server
    call_tool: CallTool | None = None  # gives the whole JSON-RPC response of a read tool


ALONE = CallContext()
