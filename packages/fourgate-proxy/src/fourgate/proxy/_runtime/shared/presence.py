"""Which guards are alive: each holds a file lock, which the system frees however it ends."""

import os
import re
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from filelock import BaseFileLock

# A guard locks its file just after making it, so only an old one can be taken for abandoned.
SWEEP_AFTER_SECONDS = 600


class Presence:
    """This guard's name among the others. Use it from one thread. Its methods raise OSError."""

    def __init__(self, state: Path) -> None:
        self.name = os.urandom(8).hex()
        self._folder = state / "guards"
        self._lock: BaseFileLock | None = None

    def announce(self) -> None:
        """Call this before the name is written anywhere."""
        if self._lock is None:
            make_private(self._folder)
            lock = file_lock(self._folder / f"{self.name}.lock")
            lock.acquire()
            self._lock = lock
            for path in older_than(self._folder, SWEEP_AFTER_SECONDS):
                self.is_alive(path.stem)

    def is_alive(self, name: object) -> bool:
        if name == self.name:
            return True
        if not (isinstance(name, str) and re.fullmatch("[0-9a-f]{16}", name)):
            return False
        path = self._folder / f"{name}.lock"
        try:
            with file_lock(path):
                pass
        except TimeoutError:
            return True
        remove(path)
        return False

    def close(self) -> None:
        if self._lock:
            self._lock.release()
            remove(self._lock.lock_file)


def file_lock(path: Path, seconds: float = 0) -> "BaseFileLock":
    """A lock that raises TimeoutError if it cannot be had within `seconds`."""
    from filelock import FileLock  # a guard that only reads never needs it

    return FileLock(path, timeout=seconds, mode=0o600, thread_local=False)


def make_private(folder: Path) -> None:
    folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder.mkdir(mode=0o700, exist_ok=True)


def older_than(folder: Path, seconds: float) -> list[Path]:
    found = []
    for path in folder.iterdir():
        with suppress(FileNotFoundError):
            if path.stat().st_mtime < time.time() - seconds:
                found.append(path)
    return found


def remove(path: Path | str) -> None:
    """Remove a file, unless another guard has just done so or, on Windows, has it open."""
    with suppress(FileNotFoundError, PermissionError):
        os.unlink(path)  # noqa: PTH108
