"""Starting the guarded server before Fourgate's own imports, so that the two overlap.

The server may start only if the settings are valid, and only without the read credentials. Finding
that out takes the very imports that are slow. So a guard that has found it out leaves a note in the
state folder: a digest of the files and variables that it relied on, and the names that it withheld.
The next guard with that command line starts its server at once, if the digest still holds.

The server waits for whatever this package imports. `json`, `pathlib`, `subprocess` and `typing`
together take longer than Python's own start, so it does without them until the server runs.
"""

from __future__ import annotations

import os
import sys
import time

from fourgate._early_start import notes, servers

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection, Iterable, Sequence
    from pathlib import Path


class EarlyStart:
    """The note for one command line of `fourgate guard`, and the server if it allowed a start."""

    def __init__(self, arguments: Sequence[str]) -> None:
        self._arguments = arguments
        self._server: servers.Server | None = None
        self._withheld: set[str] = set()
        self._began_at = time.time()

    def start_if_known_to_be_valid(self) -> None:
        try:
            note = notes.read(notes.path_for(self._arguments, self._likely_state_dir))
            if note and all(map(_is_writable_file, note["written"])):
                launch = self._arguments[-int(note["words"][0]) :]
                self._withheld = set(note["withheld"])
                self._server = servers.start(launch, self._withheld)
        except (OSError, ValueError, LookupError, RuntimeError):
            pass  # with no note, or one that cannot be read, the server simply starts later

    def take_server(self, withheld: Collection[str]) -> servers.Server | None:
        """The server, if it is running just as it would be started now."""
        if self._withheld != set(withheld):
            self.stop_unused_server()
        server, self._server = self._server, None
        return server

    def stop_unused_server(self) -> None:
        """For when the note proves wrong. The server has been sent nothing."""
        if server := self._server:
            self._server = None
            servers.stop(server)

    def leave_note(
        self,
        launch: Sequence[str],
        withheld: Collection[str],
        files: Iterable[Path],
        variables: Iterable[str],
        written: Iterable[Path],
    ) -> None:
        """Remember that settings made from these files and variables are valid."""
        from fourgate.system import state_dir

        note = {
            "words": [str(len(launch))],
            "withheld": sorted(withheld),
            "files": sorted({*map(str, files)}),
            "variables": sorted(variables),
            "written": [*map(str, written)],
        }
        try:
            contents = notes.encode(note)
            # Otherwise the digest may be of other contents than those that were checked.
            if not any(_was_changed_since(path, self._began_at) for path in note["files"]):
                notes.write(notes.path_for(self._arguments, str(state_dir())), contents)
        except OSError:
            pass  # the next start is as slow as this one

    @property
    def _likely_state_dir(self) -> str:
        """The options are not parsed yet. A wrong guess finds no note, and does no harm."""
        for word, following in zip(self._arguments, [*self._arguments[1:], ""], strict=True):
            option, is_joined, value = word.partition("=")
            if option == "--state":
                return os.path.expanduser(value if is_joined else following)
            if word == "--":
                break
        if chosen := os.environ.get("FOURGATE_STATE_DIR"):
            return os.path.expanduser(chosen)
        if sys.platform == "linux":
            if not os.path.isabs(home := os.environ.get("XDG_STATE_HOME", "")):
                home = os.path.expanduser("~/.local/state")
            return os.path.join(home, "fourgate")
        from fourgate.system import state_dir

        return str(state_dir())


def _was_changed_since(path: str, moment: float) -> bool:
    return os.path.exists(path) and moment <= os.path.getmtime(path) <= time.time()


def _is_writable_file(path: str) -> bool:
    return os.path.isfile(path) and os.access(path, os.W_OK)
