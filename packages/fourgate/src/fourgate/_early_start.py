"""Starting the guarded server before Fourgate's own imports, so that the two overlap.

The server may start only if the settings are valid, and only without the read credentials. Finding
that out takes the very imports that are slow. So a guard that has found it out leaves a note in the
state folder: a digest of the files and variables that it relied on, and the names that it withheld.
The next guard with that command line starts its server at once, if the digest still holds.
"""

import hashlib
import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from fourgate.system import start_server, state_dir

NOTE_VERSION = 1
MAX_NOTES = 256
MAX_NOTE_BYTES = 256 * 1024


class EarlyStart:
    """The note for one command line of `fourgate guard`, and the server if it allowed a start."""

    def __init__(self, arguments: Sequence[str]) -> None:
        self._arguments = arguments
        self._server: subprocess.Popen[bytes] | None = None
        self._withheld: set[str] = set()
        self._began_at = time.time()

    def start_if_known_to_be_valid(self) -> None:
        # With no note, or one that cannot be read, the server simply starts later.
        with suppress(OSError, ValueError, LookupError, TypeError, RuntimeError):
            with self._note_in(self._likely_state_dir).open("rb") as file:
                note = json.loads(file.read(MAX_NOTE_BYTES))
            still_holds = note["digest"] == _digest(note)
            if still_holds and all(map(_is_writable_file, note["written"])):
                self._withheld = set(note["withheld"])
                self._server = start_server(self._arguments[-note["words"] :], self._withheld)
                _pass_on_signals(self._server)

    def take_server(self, withheld: Collection[str]) -> subprocess.Popen[bytes] | None:
        """The server, if it is running just as it would be started now."""
        if self._withheld != set(withheld):
            self.stop_unused_server()
        server, self._server = self._server, None
        return server

    def stop_unused_server(self) -> None:
        """For when the note proves wrong. The server has been sent nothing."""
        if server := self._server:
            self._server = None
            with server:
                _signal_group(server, signal.SIGTERM)
                with suppress(subprocess.TimeoutExpired):
                    server.communicate(timeout=1)
                server.kill()

    def leave_note(
        self,
        launch: Sequence[str],
        withheld: Collection[str],
        files: Iterable[Path],
        variables: Iterable[str],
        written: Iterable[Path],
    ) -> None:
        """Remember that settings made from these files and variables are valid."""
        from fourgate.core.files import write_atomically

        paths = sorted({*map(str, files)})
        note = {"version": NOTE_VERSION, "words": len(launch), "withheld": sorted(withheld)}
        note |= {"files": paths, "variables": sorted(variables), "written": [*map(str, written)]}
        with suppress(OSError):
            note["digest"] = _digest(note)
            if any(_was_changed_since(Path(path), self._began_at) for path in paths):
                return  # the digest may be of other contents than those that were checked
            folder = self._note_in(state_dir()).parent
            folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            folder.mkdir(mode=0o700, exist_ok=True)
            for old in sorted(folder.iterdir(), key=os.path.getmtime)[:-MAX_NOTES]:
                old.unlink()
            write_atomically(self._note_in(state_dir()), json.dumps(note).encode())

    @property
    def _likely_state_dir(self) -> Path:
        """The options are not parsed yet. A wrong guess finds no note, and does no harm."""
        for word, following in zip(self._arguments, [*self._arguments[1:], ""], strict=True):
            option, is_joined, value = word.partition("=")
            if option == "--state":
                return Path(value if is_joined else following).expanduser()
            if word == "--":
                break
        return state_dir()

    def _note_in(self, state: Path) -> Path:
        # An upgrade replaces this file, and may have other ideas of what is valid.
        release = [NOTE_VERSION, __file__, Path(__file__).stat().st_mtime_ns]
        command = json.dumps([*release, str(Path.cwd()), *self._arguments]).encode()
        return state / "starts" / f"{hashlib.sha256(command).hexdigest()[:32]}.json"


def _pass_on_signals(server: subprocess.Popen[bytes]) -> None:
    """Until the relay takes over, a signal ends the guard, and must reach the server as well."""

    def pass_on(number: int, _: object) -> None:
        _signal_group(server, number)
        os._exit(128 + number)

    if sys.platform != "win32":
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, pass_on)


def _signal_group(server: subprocess.Popen[bytes], number: int) -> None:
    """The process may be only a launcher, with the real server in its group."""
    if sys.platform == "win32":
        server.terminate()
    elif server.returncode is None:
        with suppress(OSError):
            os.killpg(server.pid, number)


def _was_changed_since(path: Path, moment: float) -> bool:
    return path.exists() and moment <= path.stat().st_mtime <= time.time()


def _is_writable_file(path: str) -> bool:
    return Path(path).is_file() and os.access(path, os.W_OK)


def _digest(note: dict[str, Any]) -> str:
    """Of the files and variables that a note names, and of the note, in case it gets damaged.

    Raises OSError for a pipe, such as `<(...)` gives, since it cannot be read twice.
    """
    values = [os.environ.get(name) for name in note["variables"]]
    digest = hashlib.sha256(json.dumps([note | {"digest": ""}, values], sort_keys=True).encode())
    for path in map(Path, note["files"]):
        if path.exists() and not path.is_file():
            raise OSError(f"{path} is not a regular file")
        digest.update(_file_digest(path) if path.is_file() else b"none")
    return digest.hexdigest()


def _file_digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
