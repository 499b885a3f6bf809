"""Starting the guarded server before Fourgate's own imports, so that the two overlap.

The server may start only if the settings are valid, and only without the read credentials. Finding
that out takes the very imports that are slow. So a guard that has found it out leaves a note in the
state folder: a digest of the files and variables that it relied on, and the names that it withheld.
The next guard with that command line starts its server at once, if the digest still holds.
"""

import hashlib
import json
import os
import subprocess
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from fourgate.system import start_server, state_dir, use_state_dir

NOTE_VERSION = 1
MAX_NOTES = 256


class EarlyStart:
    """The note for one command line of `fourgate guard`, and the server if it allowed a start."""

    def __init__(self, arguments: Sequence[str]) -> None:
        self._arguments = arguments
        self._server: subprocess.Popen[bytes] | None = None
        self._withheld: set[str] = set()

    def start_if_known_to_be_valid(self) -> None:
        # With no note, or one that cannot be read, the server simply starts later.
        with suppress(OSError, ValueError, LookupError, TypeError, RuntimeError):
            if "--state" in (own := self._arguments[: self._arguments.index("--")]):
                use_state_dir(Path(own[own.index("--state") + 1]))
            note = json.loads(self._note.read_bytes())
            still_holds = note["digest"] == _digest(note["files"], note["variables"])
            if still_holds and all(map(_is_writable_file, note["written"])):
                self._withheld = set(note["withheld"])
                self._server = start_server(self._arguments[-note["words"] :], self._withheld)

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
            with server, suppress(subprocess.TimeoutExpired):
                server.terminate()
                server.communicate(timeout=1)

    def leave_note(
        self,
        launch: Sequence[str],
        withheld: Collection[str],
        files: Iterable[Path],
        variables: Iterable[str],
        written: Iterable[Path],
    ) -> None:
        """Remember that settings made from these files and variables are valid."""
        from fourgate.core import write_atomically

        paths, names = sorted({*map(str, files)}), sorted(variables)
        with suppress(OSError):
            note = {"version": NOTE_VERSION, "digest": _digest(paths, names), "words": len(launch)}
            note |= {"files": paths, "variables": names, "written": [*map(str, written)]}
            note |= {"withheld": sorted(withheld)}
            folder = self._note.parent
            folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            folder.mkdir(mode=0o700, exist_ok=True)
            for old in sorted(folder.iterdir(), key=os.path.getmtime)[:-MAX_NOTES]:
                old.unlink()
            write_atomically(self._note, json.dumps(note).encode())

    @property
    def _note(self) -> Path:
        # An upgrade replaces this file, and may have other ideas of what is valid.
        release = [NOTE_VERSION, __file__, Path(__file__).stat().st_mtime_ns]
        command = json.dumps([*release, str(Path.cwd()), *self._arguments]).encode()
        return state_dir() / "starts" / f"{hashlib.sha256(command).hexdigest()[:32]}.json"


def _is_writable_file(path: str) -> bool:
    return Path(path).is_file() and os.access(path, os.W_OK)


def _digest(files: Sequence[str], variables: Sequence[str]) -> str:
    digest = hashlib.sha256(json.dumps([os.environ.get(name) for name in variables]).encode())
    for path in map(Path, files):
        digest.update(hashlib.sha256(path.read_bytes()).digest() if path.is_file() else b"none")
    return digest.hexdigest()
