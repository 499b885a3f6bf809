"""The writes that are under way or in doubt, by a keyed digest, so that they outlive a guard."""

import hmac
import json
import os
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from fourgate.core import ConfigError, Json
from fourgate.core.files import read_json, write_atomically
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
# Notes have one length, so that a single write replaces one. Emptying the file first would lose
# the doubt if the guard were killed in between, and makes some file systems flush it.
NOTE_BYTES = 128
MAX_NOTE_BYTES = 4096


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
            try:
                self._write(path, WriteStatus.UNDER_WAY, os.O_EXCL)
            except OSError:  # there is a note already or, as on a full disk, there may be
                if status := self._doubt_in(Path(path)):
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
            entry = read_json(path, limit=MAX_NOTE_BYTES)
            status, age = WriteStatus(entry["status"]), time.time() - entry["timestamp"]
        except (ConfigError, ValueError, KeyError, TypeError, OverflowError):
            return None
        if not abs(age) <= DOUBT_SECONDS:  # the clock may have been set back
            return None
        if status is WriteStatus.UNDER_WAY:
            return None if self._presence.is_alive(entry.get("guard")) else WriteStatus.IN_DOUBT
        return status

    def _write(self, path: str, status: WriteStatus, flags: int = 0) -> None:
        """Every write waits for this, so it has no file object, no `Path` and no sync."""
        self._presence.announce()
        entry = {"version": VERSION, "status": status, "timestamp": time.time()}
        note = json.dumps(entry | {"guard": self._presence.name}).encode().ljust(NOTE_BYTES)
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | flags, 0o600)
        try:
            os.write(descriptor, note)
            if not flags & os.O_EXCL:
                os.ftruncate(descriptor, len(note))
        finally:
            os.close(descriptor)

    def _path(self, tool: str, arguments: Json) -> str:
        call = json.dumps([self._server, tool, arguments], sort_keys=True).encode()
        return f"{self._folder}/{hmac.digest(self._key, call, 'sha256').hex()[:32]}.json"

    @cached_property
    def _key(self) -> bytes:
        """Without the key, nobody can use a digest to confirm a guess at the arguments."""
        make_private(self._folder)
        for path in older_than(self._folder, DOUBT_SECONDS):
            remove(path)
        path = self._state / "retries.key"
        if not path.exists():
            with file_lock(self._state / "retries.key.lock", seconds=1):
                if not path.exists():
                    write_atomically(path, os.urandom(KEY_BYTES))
        with path.open("rb") as file:
            return file.read(KEY_BYTES)
