"""The writes that are under way or in doubt, by a keyed digest, so that they outlive a guard."""

import hmac
import json
import os
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from fourgate.core import Json
from fourgate.core.files import write_atomically
from fourgate.proxy._relay.actions import DOUBT_SECONDS, WriteStatus
from fourgate.proxy._runtime.shared.presence import (
    Presence,
    file_lock,
    make_private,
    older_than,
    remove,
)

VERSION = 1
KEY_BYTES = 32


class RecentWrites:
    """One small file for each such write of one server. Use it from one thread.

    If the folder cannot be used, nothing is remembered here, and the relay's own memory remains.
    """

    def __init__(self, state: Path, presence: Presence, server: str | Sequence[str]) -> None:
        self._state, self._presence, self._server = state, presence, server
        self._folder = state / "retries"

    def recall(self, tool: str, arguments: Json) -> WriteStatus | None:
        """The doubt about this write. If there is none, it is noted as under way."""
        with suppress(OSError):
            path = self._path(tool, arguments)
            if status := self._doubt_in(path):
                return status
            self._write(path, WriteStatus.UNDER_WAY)
        return None

    def remember(self, tool: str, arguments: Json, status: WriteStatus | None) -> None:
        with suppress(OSError):
            if status is None:
                remove(self._path(tool, arguments))
            else:
                self._write(self._path(tool, arguments), status)

    def _doubt_in(self, path: Path) -> WriteStatus | None:
        try:
            entry = json.loads(path.read_bytes())
            status, age = WriteStatus(entry["status"]), time.time() - entry["timestamp"]
        except (FileNotFoundError, ValueError, KeyError, TypeError, OverflowError, RecursionError):
            return None
        if not abs(age) <= DOUBT_SECONDS:  # the clock may have been set back
            return None
        if status is WriteStatus.UNDER_WAY:
            return None if self._presence.is_alive(entry.get("guard")) else WriteStatus.IN_DOUBT
        return status

    def _write(self, path: Path, status: WriteStatus) -> None:
        self._presence.announce()
        entry = {"version": VERSION, "status": status, "timestamp": time.time()}
        # Not synced: it has to outlive the guard, and a sync would slow every write down.
        path.write_text(json.dumps(entry | {"guard": self._presence.name}), encoding="ascii")

    def _path(self, tool: str, arguments: Json) -> Path:
        call = json.dumps([self._server, tool, arguments], sort_keys=True).encode()
        return self._folder / f"{hmac.digest(self._key, call, 'sha256').hex()[:32]}.json"

    @cached_property
    def _key(self) -> bytes:
        """Without the key, nobody can use a digest to confirm a guess at the arguments."""
        make_private(self._folder)
        for path in older_than(self._folder, DOUBT_SECONDS):
            remove(path)
        path = self._state / "retries.key"
        with suppress(FileNotFoundError):
            return path.read_bytes()
        with file_lock(self._state / "retries.key.lock", seconds=1):
            if not path.exists():
                write_atomically(path, os.urandom(KEY_BYTES))
        return path.read_bytes()
