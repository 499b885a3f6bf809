"""What the verifier lends a read-back for one attempt: connections, and documents to share."""

from collections.abc import Awaitable, Callable, Hashable, Mapping
from typing import Any, TypeVar

import anyio
import anyio.to_thread

from fourgate.core.readbacks import CallContext, Connection, Doubt

T = TypeVar("T")
C = TypeVar("C", bound=Connection)


class Connections:
    """The connections that one verifier keeps open, each under the key that its read-back chose."""

    def __init__(self) -> None:
        self._open: dict[Hashable, Any] = {}
        self._opening: dict[Hashable, anyio.Lock] = {}

    async def get(self, key: Hashable, connect: Callable[[], C]) -> C:
        if key not in self._open:
            async with self._opening.setdefault(key, anyio.Lock()):
                if key not in self._open:
                    self._open[key] = await anyio.to_thread.run_sync(connect)
        connection: C = self._open[key]
        return connection

    async def aclose(self) -> None:
        while self._open:
            await self._open.popitem()[1].aclose()


class ReadAttempt:
    """The verifier's `Attempt`. A document that many items of a batch look into is fetched once."""

    def __init__(
        self, connections: Connections, environ: Mapping[str, str], call: CallContext
    ) -> None:
        self.environ, self.call = environ, call
        self._connections = connections
        self._fetched: dict[Hashable, Any] = {}
        self._fetching: dict[Hashable, anyio.Lock] = {}

    async def connection(self, key: Hashable, connect: Callable[[], C]) -> C:
        return await self._connections.get(key, connect)

    async def once(self, key: Hashable, fetch: Callable[[], Awaitable[T]]) -> T:
        async with self._fetching.setdefault(key, anyio.Lock(fast_acquire=True)):
            if key not in self._fetched:
                try:
                    self._fetched[key] = await fetch()
                except Doubt as doubt:
                    self._fetched[key] = doubt
        fetched: T | Doubt = self._fetched[key]
        if isinstance(fetched, Doubt):
            raise fetched
        return fetched
