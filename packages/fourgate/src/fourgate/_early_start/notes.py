"""A start note's file: a digest, then entries of the form KEY=VALUE, each after a zero byte."""

from __future__ import annotations

import hashlib
import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

VERSION = 2
MAX_NOTES = 256
MAX_NOTE_BYTES = 256 * 1024

# "words" is the length of the server's command, and "written" are the logs.
_KEYS = ("version", "words", "withheld", "files", "variables", "written")
Note = dict[str, list[str]]


def path_for(arguments: Sequence[str], state: str) -> str:
    # An upgrade replaces this file, and may have other ideas of what is valid.
    release = [VERSION, __file__, os.stat(__file__).st_mtime_ns]
    command = ascii([*release, os.getcwd(), *arguments]).encode()
    return os.path.join(state, "starts", f"{hashlib.sha256(command).hexdigest()[:32]}.note")


def read(path: str) -> Note | None:
    """The note, if all that it names is unchanged. Raises OSError, ValueError or KeyError."""
    with open(path, "rb") as file:
        digest, _, entries = file.read(MAX_NOTE_BYTES).partition(b"\0")
    note: Note = {key: [] for key in _KEYS}
    for entry in os.fsdecode(entries).split("\0"):
        key, _, value = entry.partition("=")
        note[key].append(value)
    return note if digest == _digest(entries, note) else None


def encode(note: Note) -> bytes:
    """Raises OSError if it names a pipe, such as `<(...)` gives, which cannot be read twice."""
    pairs = (f"{key}={value}" for key, values in note.items() for value in values)
    entries = os.fsencode("\0".join([f"version={VERSION}", *pairs]))
    return _digest(entries, note) + b"\0" + entries


def write(path: str, contents: bytes) -> None:
    from pathlib import Path

    from fourgate.core.files import write_atomically

    folder = Path(path).parent
    folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder.mkdir(mode=0o700, exist_ok=True)
    for old in sorted(folder.iterdir(), key=os.path.getmtime)[:-MAX_NOTES]:
        old.unlink()
    write_atomically(Path(path), contents)


def _digest(entries: bytes, note: Note) -> bytes:
    """Of the files and variables that a note names, and of the note, in case it gets damaged."""
    values = [os.environ.get(name) for name in note["variables"]]
    files = [_file_digest(path) for path in note["files"]]
    return hashlib.sha256(ascii([entries, values, files]).encode()).hexdigest().encode()


def _file_digest(path: str) -> str | None:
    if not os.path.exists(path):
        return None
    if not os.path.isfile(path):
        raise OSError(f"{path} is not a regular file")
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
