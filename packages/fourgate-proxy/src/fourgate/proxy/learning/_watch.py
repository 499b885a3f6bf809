"""A write between its first reads and its last."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar, NamedTuple

from fourgate.core import JsonObject, Outcome
from fourgate.proxy.learning._answers import Answer
from fourgate.proxy.learning._server import Server
from fourgate.proxy.learning._writes import Write


class Finding(NamedTuple):
    """A learned check's verdict, and whether a person has approved that check."""

    outcome: Outcome
    approved: bool


class Watch(ABC):
    """The reads around one write."""

    is_check: ClassVar[bool]  # whether the write is owed a verdict, or is only learned from

    def __init__(self, server: Server, write: Write) -> None:
        self._server, self._write = server, write

    @abstractmethod
    async def begin(self) -> None:
        """Read before the write is sent."""

    @abstractmethod
    async def finish(self, result: JsonObject, overlapped: Callable[[], bool]) -> Finding | None:
        """Read after a success. `overlapped` says whether another write has run since `begin`."""

    def refused(self, response: JsonObject) -> None:
        """The write ended in an error, which may ask for fewer requests."""
        self._server.heed(Answer(response))
