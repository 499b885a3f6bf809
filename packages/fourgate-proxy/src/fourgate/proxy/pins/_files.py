"""A pin set on disk: read without a lock, changed under one, and replaced whole."""

import json
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from fourgate.core import (
    MIB,
    ConfigError,
    FourgateError,
    JsonObject,
    Spec,
    parse_json,
    read_json,
    validate_document,
    write_atomically,
)
from fourgate.proxy.pins._formats import (
    MAX_BYTES,
    VERSION,
    LedgerEntry,
    PinFile,
    ReviewFile,
    members,
    readable,
)
from fourgate.proxy.pins._names import file_stem
from fourgate.proxy.pins._pinset import PinSet

T = TypeVar("T")
S = TypeVar("S", bound=Spec)

SUFFIX = ".pins.json"
# A running guard relays nothing while it waits.
LOCK_SECONDS = 3

Stamp = tuple[int, ...]


class PinFiles:
    def __init__(self, directory: Path, key: str) -> None:
        stem = file_stem(key)
        self._key = key
        self._path = directory / f"{stem}{SUFFIX}"
        self._review = directory / ".review" / f"{stem}.json"
        self._ledger = self._review.with_suffix(".ledger.jsonl")
        self._stamps: tuple[Stamp, Stamp] | None = None
        self._known: PinSet | None = None
        self._remarks: JsonObject = {}
        self._patience = LOCK_SECONDS
        # How often the pin file was found to be other than it was last read or written.
        self.generation = 0

    def changed(self) -> bool:
        """Whether the pin file is other than it was last read or written."""
        return self._stamps is not None and _stamp(self._path) != self._stamps[0]

    def read(self) -> PinSet:
        """A draft of the set as it is on disk, which is parsed only when it has changed."""
        stamps = _stamp(self._path), _stamp(self._review)
        if self._known is None or stamps != self._stamps:
            self.generation += self._stamps is not None and stamps[0] != self._stamps[0]
            self._stamps, self._known = stamps, None
            self._known = self._load(*stamps)
        return self._known.draft()

    def edit(self, change: Callable[[PinSet], T]) -> T:
        """Apply `change` to a draft. If it alters anything, apply it afresh under the lock."""
        draft = self.read()
        result = change(draft)
        if draft == self._known:
            return result
        from filelock import FileLock, Timeout

        lock = self._review.with_suffix(".lock")
        try:
            lock.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(lock, timeout=self._patience):
                self._patience = LOCK_SECONDS
                draft = self.read()
                result = change(draft)
                if draft != self._known:
                    self._write(draft)
                return result
        except Timeout as error:
            self._patience = 0  # its holder may be suspended, and stay so
            raise FourgateError(f"{lock}: another process holds this lock. Try again.") from error
        except OSError as error:
            raise FourgateError(
                f"{error.filename or self._path}: cannot be written: {error.strerror}. Name a "
                "writable folder with --pins, or run the guard with --frozen."
            ) from error

    def ledger(self) -> tuple[list[LedgerEntry], list[str]]:
        """The entries, and the fault of each line that is not one, such as a line cut short."""
        try:
            lines = self._ledger.read_bytes().splitlines() if _stamp(self._ledger) else []
        except OSError as error:
            raise ConfigError(f"{self._ledger}: cannot be read: {error.strerror}.") from error
        entries, faults = [], []
        for number, line in enumerate(lines, 1):
            place = f"{self._ledger}:{number}"
            try:
                if line.strip():
                    entries.append(validate_document(parse_json(line, place), LedgerEntry, place))
            except ConfigError as error:
                faults.append(str(error))
        return entries, faults

    def _load(self, has_pins: Stamp, has_review: Stamp) -> PinSet:
        known, self._remarks = PinSet(), {}
        if has_pins:
            file = load_pins(self._path)
            given = members(file)
            known.listed = file.tools is not None
            known.pins.update((file.tools or {}).items())
            if "instructions" in given:
                known.pins[None] = file.instructions
            self._remarks = {key: given[key] for key in ("$schema", "description") if key in given}
        if has_review:
            mend = "Delete the file. It holds no pins, and the guard will find the changes again."
            review = _load(self._review, ReviewFile, mend)
            known.notes = {note.tool: note for note in review.notes}
            known.posture, known.reviewing = review.posture, review.reviewing
            known.first_page_at = review.first_page_at
        return known

    def _write(self, draft: PinSet) -> None:
        ignore = self._review.with_name(".gitignore")
        if not ignore.exists():
            ignore.write_bytes(b"*\n")
        # Opened first, so that a ledger which cannot be written stops the change.
        with self._ledger.open("a+b") as ledger:
            # Notes first: a reader that finds a page pinned must also find first use still open.
            stamp = self._stamps[0] if self._stamps else ()
            review_stamp = _replace(self._review, self._review_document(draft))
            if draft.pins_changed:
                stamp = _replace(self._path, self._pin_document(draft))
            self._stamps, self._known = (stamp, review_stamp), draft.draft()
            ledger.seek(max(ledger.tell() - 1, 0))
            if ledger.read(1) not in (b"", b"\n"):
                ledger.write(b"\n")
            ledger.writelines(f"{json.dumps(members(e))}\n".encode() for e in draft.entries)

    def _pin_document(self, draft: PinSet) -> JsonObject:
        document = {"version": VERSION, "server": self._key, **self._remarks}
        tools = dict(draft.pins)
        if None in tools:
            document["instructions"] = tools.pop(None)
        if draft.listed or tools:
            document["tools"] = tools
        return document

    @staticmethod
    def _review_document(draft: PinSet) -> JsonObject:
        return {
            "version": VERSION,
            "posture": draft.posture,
            "first_page_at": draft.first_page_at,
            "reviewing": draft.reviewing,
            "notes": [members(note) for note in draft.notes.values()],
        }


def load_pins(path: Path) -> PinFile:
    mend = (
        "Mend the file or restore it from version control. Or delete it, to trust whatever the "
        "server lists next."
    )
    file = _load(path, PinFile, mend)
    if path.name != (name := f"{file_stem(file.server)}{SUFFIX}"):
        raise ConfigError(f"{path}: server: this key belongs in {name}. Change it, or rename.")
    return file


def _load(path: Path, model: type[S], mend: str) -> S:
    try:
        data = read_json(path, limit=MAX_BYTES)
        version = data.get("version") if isinstance(data, dict) else None
        if not (isinstance(version, int) and version > VERSION):
            return validate_document(data, model, str(path))
    except ConfigError as error:
        raise ConfigError(f"{error} {mend}") from error
    raise ConfigError(f"{path}: version {version} is from a newer release. Upgrade Fourgate.")


def _stamp(path: Path) -> Stamp:
    """Differs whenever the file does. Empty only when the file is known not to exist."""
    try:
        status = path.stat()
    except FileNotFoundError:
        # A link that leads nowhere is damage, and must not reopen first use.
        return (0,) if path.is_symlink() else ()
    except OSError as error:
        return (error.errno or 0,)
    return status.st_ino, status.st_mtime_ns, status.st_size, status.st_mode


def _replace(path: Path, document: JsonObject) -> Stamp:
    data = readable(document).encode()
    if len(data) > MAX_BYTES:
        raise FourgateError(f"{path}: would be larger than the limit of {MAX_BYTES // MIB} MiB.")
    stamp: Stamp = ()

    def stamp_the_draft(draft: Path) -> None:
        nonlocal stamp
        # The file system's own clock is too coarse to tell two quick writes apart.
        os.utime(draft, ns=(time.time_ns(),) * 2)
        stamp = _stamp(draft)

    # Pins hold no secret, and a team commits and shares them.
    write_atomically(path, data, mode=0o666, only_writer=True, before_replacing=stamp_the_draft)
    return stamp
