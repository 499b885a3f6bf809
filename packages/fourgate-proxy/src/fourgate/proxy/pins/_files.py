"""A pin set on disk: read without a lock, changed under one, and replaced whole."""

import hashlib
import json
import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, TypeVar

from fourgate.core import ConfigError, FourgateError, JsonObject
from fourgate.core.files import MIB, Spec, read_file, read_json, validate_document, write_atomically
from fourgate.proxy.pins._formats import (
    MAX_BYTES,
    VERSION,
    Event,
    LedgerEntry,
    PinFile,
    ReviewFile,
    members,
    readable,
)
from fourgate.proxy.pins._ledger import outside_edits, read_ledger
from fourgate.proxy.pins._names import file_stem
from fourgate.proxy.pins._pinset import PinSet
from fourgate.proxy.pins._proposals import Pin

T = TypeVar("T")
S = TypeVar("S", bound=Spec)

SUFFIX = ".pins.json"
REVIEW_FOLDER = ".review"
# A list of tools, and the calls behind it, wait this long at most.
LOCK_SECONDS = 3

Stamp = tuple[int, ...]


class Unwritable(ConfigError):
    """A pin set cannot be changed, though it may still be read."""


class PinFiles:
    """The files of one pin set, with what they held when they were last read."""

    def __init__(self, directory: Path, key: str) -> None:
        stem = file_stem(key)
        self._key = key
        self._path = directory / f"{stem}{SUFFIX}"
        self._review = directory / REVIEW_FOLDER / f"{stem}.json"
        self._ledger = self._review.with_suffix(".ledger.jsonl")
        # The later pages of an unfinished first list, so that each page is written only once.
        self._pages = self._review.with_suffix(".pages.jsonl")
        self._stamps: tuple[Stamp, ...] = ()
        self._known: PinSet | None = None
        self._remarks: JsonObject = {}
        # Ledger entries for what was changed outside Fourgate, until they are written.
        self._edits: list[LedgerEntry] = []
        self._patience = LOCK_SECONDS
        # How often the pin file was found to be other than it was last read or written.
        self.generation = 0

    def changed(self) -> bool:
        """Whether the pin file is other than it was last read or written."""
        return bool(self._stamps) and _stamp(self._path) != self._stamps[0]

    def read(self) -> PinSet:
        """A draft of the set as it is on disk, which is parsed only when it has changed."""
        stamps = _stamp(self._path), _stamp(self._review), _stamp(self._pages)
        if self._known is None or stamps != self._stamps:
            self.generation += bool(self._stamps) and stamps[0] != self._stamps[0]
            self._stamps, self._known = stamps, None
            self._known = self._load(*stamps)
        return self._known.draft()

    def edit(self, change: Callable[[PinSet], T]) -> T:
        """Apply `change` to a draft. If it alters anything, apply it afresh under the lock."""
        draft = self.read()
        result = change(draft)
        if not self._needs_writing(draft):
            return result
        from filelock import FileLock, Timeout

        lock = self._review.with_suffix(".lock")
        self.prepare()
        try:
            with FileLock(lock, timeout=self._patience):
                self._patience = LOCK_SECONDS
                draft = self.read()
                result = change(draft)
                if self._needs_writing(draft):
                    self._write(draft)
                return result
        except Timeout as error:
            self._patience = 0  # its holder may be suspended, and stay so
            raise Unwritable(f"{lock}: another process holds this lock. Try again.") from error
        except OSError as error:
            raise _unwritable(error.filename or self._path, error.strerror) from error

    def prepare(self) -> None:
        """Make the folders. Raises Unwritable unless files can be put in them."""
        folder = self._review.parent
        try:
            folder.mkdir(parents=True, exist_ok=True)
            if not (ignore := folder / ".gitignore").exists():
                ignore.write_bytes(b"*\n")
        except OSError as error:
            raise _unwritable(folder.parent, error.strerror) from error
        if not (os.access(folder, os.W_OK) and os.access(folder.parent, os.W_OK)):
            raise _unwritable(folder.parent, "it is read-only")

    def ledger(self) -> Iterator[LedgerEntry | ConfigError]:
        """Each entry or damaged line's fault, and then any edit that no guard has met yet."""
        yield from read_ledger(self._ledger)
        try:
            self.read()
        except ConfigError as error:
            yield error
        else:
            yield from self._edits

    def _needs_writing(self, draft: PinSet) -> bool:
        return draft.pins_changed or draft.notes_changed or bool(draft.entries or self._edits)

    def _load(self, has_pins: Stamp, has_review: Stamp, has_pages: Stamp) -> PinSet:
        known, digest = PinSet(), None
        self._remarks, self._edits = {}, []
        if has_review:
            mend = "Delete the file. It holds no pins, and the guard will find the changes again."
            review = _load(self._review, ReviewFile, mend)
            known.notes = {note.tool: note for note in review.notes}
            known.posture, known.reviewing = review.posture, review.reviewing
            known.first_page_at, digest = review.first_page_at, review.pins_digest
        if not has_pins:
            return known
        file = load_pins(self._path)
        given = members(file)
        self._remarks = {key: given[key] for key in ("$schema", "description") if key in given}
        known.listed = file.tools is not None
        known.optional, known.keep_wording = frozenset(file.optional), frozenset(file.keep_wording)
        known.pins = {name: Pin(t, file.shown.get(name)) for name, t in (file.tools or {}).items()}
        if "instructions" in given:
            known.pins[None] = Pin(file.instructions)
        for line in read_file(self._pages, MAX_BYTES).splitlines() if has_pages else ():
            with suppress(ValueError):  # a line that a crash cut short
                definition = json.loads(line)
                known.pins.setdefault(definition["name"], Pin(definition))
        if digest != _digest(self._path.read_bytes()):
            ledger = read_ledger(self._ledger)
            self._edits = list(outside_edits(ledger, known.pins, self._path.stat().st_mtime))
            for edit in (each for each in self._edits if each.event is Event.EDITED):
                # Whoever edited the file did not mean this machine's earlier pins to pass too.
                known.set_previous(edit.tool, [])
        return known

    def _write(self, draft: PinSet) -> None:
        pins_stamp, review_stamp, _ = self._stamps
        pins = _encoded(self._path, self._pin_document(draft)) if draft.pins_changed else None
        # Opened first, so that a ledger which cannot be written stops the change.
        with self._ledger.open("a+b") as ledger:
            # Notes first: a reader that finds a page pinned must also find first use still open.
            if pins or draft.notes_changed or self._edits:
                on_disk = self._path.read_bytes() if pins_stamp and not pins else b""
                review = self._review_document(draft, _digest(pins or on_disk))
                review_stamp = _replace(self._review, _encoded(self._review, review))
            if pins:
                pins_stamp = _replace(self._path, pins)
                self._pages.unlink(missing_ok=True)
            elif first_pins := [e.tool for e in draft.entries if e.event is Event.PINNED]:
                with self._pages.open("a+b") as pages:
                    _append(pages, (draft.pins[tool].definition for tool in first_pins))
            self._stamps = pins_stamp, review_stamp, _stamp(self._pages)
            self._known, edits, self._edits = draft.draft(), self._edits, []
            _append(ledger, map(members, [*edits, *draft.entries]))

    def _pin_document(self, draft: PinSet) -> JsonObject:
        tools = {name: pin for name, pin in draft.pins.items() if name is not None}
        since_version_2 = {
            "shown": {name: pin.shown for name, pin in tools.items() if pin.shown},
            "optional": sorted(draft.optional),
            "keep_wording": sorted(draft.keep_wording, key=lambda tool: tool or ""),
        }
        used = {key: value for key, value in since_version_2.items() if value}
        # The lowest version that will do, since a team may share the file across releases.
        document = {"version": VERSION if used else 1, "server": self._key, **self._remarks, **used}
        if None in draft.pins:
            document["instructions"] = draft.pins[None].definition
        if draft.listed or tools:
            document["tools"] = {name: pin.definition for name, pin in tools.items()}
        return document

    @staticmethod
    def _review_document(draft: PinSet, pins_digest: str) -> JsonObject:
        return {
            "version": VERSION,
            "pins_digest": pins_digest,
            "posture": draft.posture,
            "first_page_at": draft.first_page_at,
            "reviewing": draft.reviewing,
            "notes": [members(note) for note in draft.notes.values()],
        }


def _unwritable(path: Path | str, cause: str | None) -> Unwritable:
    return Unwritable(
        f"{path}: pins cannot be written here: {cause}. "
        "Name a writable folder with --pins, or set FOURGATE_STATE_DIR to one."
    )


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _append(file: BinaryIO, values: Iterable[JsonObject]) -> None:
    """Add a line for each value, after ending any line that a crash cut short."""
    file.seek(max(file.tell() - 1, 0))
    if file.read(1) not in (b"", b"\n"):
        file.write(b"\n")
    file.writelines(f"{json.dumps(value)}\n".encode() for value in values)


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
    except (FileNotFoundError, NotADirectoryError):
        # A link that leads nowhere is damage, and must not reopen first use.
        return (0,) if path.is_symlink() else ()
    except OSError as error:
        return (error.errno or 0,)
    return status.st_ino, status.st_mtime_ns, status.st_size, status.st_mode


def _encoded(path: Path, document: JsonObject) -> bytes:
    data = readable(document).encode()
    if len(data) > MAX_BYTES:
        raise FourgateError(f"{path}: would be larger than the limit of {MAX_BYTES // MIB} MiB.")
    return data


def _replace(path: Path, data: bytes) -> Stamp:
    stamp: Stamp = ()

    def stamp_the_draft(draft: Path) -> None:
        nonlocal stamp
        # The file system's own clock is too coarse to tell two quick writes apart.
        os.utime(draft, ns=(time.time_ns(),) * 2)
        stamp = _stamp(draft)

    # Pins hold no secret, and a team commits and shares them.
    write_atomically(path, data, mode=0o666, only_writer=True, before_replacing=stamp_the_draft)
    return stamp
