"""Whether a key was written during a call, and whether by more than that call.

WATCH stops nobody from writing. It only makes our own next transaction, which is empty, fail.
"""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any
from weakref import WeakSet

from redis import Redis, RedisError, ResponseError

MAX_CONNECTIONS = 32


class Watcher:
    """The connections that watch keys: one for each call that is under way.

    They are not the pool's, so that one closes by itself if its call is never checked.
    """

    def __init__(self, client: Any) -> None:
        self._client = client
        self._is_allowed = isinstance(client, Redis)  # and not a cluster
        self._open: WeakSet[Any] = WeakSet()
        self._idle: list[Any] = []

    def begin(self, names: Sequence[str]) -> Any:
        """A connection that watches these keys, or None if there is none to be had."""
        try:
            if connection := self._is_allowed and self._connection():
                _command(connection, "WATCH", *names)
                return connection
        except RedisError as error:
            self._is_allowed &= not isinstance(error, ResponseError)
        return None

    def end(self, connection: Any) -> bool | None:
        """Whether any client has written one of its keys. None if Redis will not say."""
        with suppress(RedisError):
            _command(connection, "MULTI")
            was_written = _command(connection, "EXEC") is None
            self._idle.append(connection)
            return was_written
        return None

    def count_changes(self) -> tuple[int, int] | None:
        """When Redis last saved, and how many changes it has made to any keys since."""
        with suppress(ResponseError, KeyError):
            if isinstance(self._client, Redis):
                said: Any = self._client.info("persistence")
                return said["rdb_last_save_time"], said["rdb_changes_since_last_save"]
        return None

    def close(self) -> None:
        for connection in [*self._open]:
            connection.disconnect()

    def _connection(self) -> Any:
        with suppress(IndexError):
            return self._idle.pop()
        if len(self._open) >= MAX_CONNECTIONS:
            return None
        pool = self._client.connection_pool
        self._open.add(connection := pool.connection_class(**pool.connection_kwargs))
        return connection


class KeyWatch:
    """It begins before a call. Each finding is made once, so that later writes do not blur it."""

    def __init__(self, watcher: Watcher, names: Sequence[str]) -> None:
        self._watcher = watcher
        self._changes_before = watcher.count_changes()
        self._connection = watcher.begin(names)

    @cached_property
    def was_written(self) -> bool | None:
        connection, self._connection = self._connection, None
        return self._watcher.end(connection) if connection else None

    @cached_property
    def changes(self) -> int | None:
        """How many changes Redis has made to any keys. None if that cannot be told."""
        before, now = self._changes_before, self._watcher.count_changes()
        if before is None or now is None or before[0] != now[0] or now[1] < before[1]:
            return None
        return now[1] - before[1]


def _command(connection: Any, *words: str) -> Any:
    connection.send_command(*words)
    return connection.read_response()
