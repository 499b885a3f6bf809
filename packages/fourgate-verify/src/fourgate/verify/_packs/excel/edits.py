"""What every write to a workbook has in common: the server saves the file anew."""

import json
from abc import abstractmethod
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from fourgate.core import Failed, Outcome, Passed, Reason, Unknown
from fourgate.core.readbacks import Doubt, LastingDoubt, Resource
from fourgate.verify._packs.excel.cells import Area, Grid, mismatches
from fourgate.verify._packs.excel.readback import Folders
from fourgate.verify._packs.excel.workbook import Missing, Sheet, Workbook, read_file
from fourgate.verify._packs.stores import Reply, Write, verdict_on


class Earlier(NamedTuple):
    """How the file stood before a call, and what the call should do, or why that is not known."""

    stamp: tuple[int, ...] | None
    plan: Any = None
    obstacle: Outcome | None = None


class Files:
    """The files that one call names, each read when it is first needed."""

    def __init__(self, folders: Folders, path: str) -> None:
        self.folders, self._path = folders, path
        self._book: Workbook | None = None

    @property
    def book(self) -> Workbook:
        self._book = self._book or Workbook(self.content(self._path))
        return self._book

    def content(self, path: str) -> bytes:
        return read_file(self.folders.locate(path))


class Edit(Write[Folders, Earlier]):
    """A write to a workbook. A subclass plans from the file before, and compares the file after."""

    path: str

    @property
    def saved_path(self) -> str:
        return self.path

    def plan(self, files: Files) -> Any:
        return None

    @abstractmethod
    def compare(self, files: Files, plan: Any, reply: Reply) -> Outcome: ...

    def record(self) -> Resource:
        return (self.saved_path,)

    def before(self, reader: Folders) -> Earlier:
        stamp = _stamp(reader.locate(self.saved_path))
        try:
            with reader.reading():
                return Earlier(stamp, self.plan(Files(reader, self.path)))
        except Missing:
            return Earlier(stamp, obstacle=Failed(Reason.NOTHING_TO_CHANGE))
        except Doubt as doubt:
            return Earlier(stamp, obstacle=Unknown(doubt.reason))

    def judge(self, reader: Folders, before: Earlier, reply: Reply) -> Outcome:
        is_saved = _stamp(reader.locate(self.saved_path)) != before.stamp
        try:
            with reader.reading():
                files = Files(reader, self.path)
                outcome = before.obstacle or self.compare(files, before.plan, reply)
        except Missing:
            return Failed(Reason.RECORD_MISSING)
        except Doubt:
            if is_saved:
                raise
            return Failed(Reason.STATE_UNCHANGED)
        if is_saved or isinstance(outcome, Failed) or outcome.reason is Reason.NOTHING_WRITTEN:
            return outcome
        # All that is compared was so already, and the rest of the call cannot have happened.
        is_as_wanted = isinstance(outcome, Passed)
        return Unknown(Reason.EFFECT_UNCLEAR) if is_as_wanted else Failed(Reason.STATE_UNCHANGED)


class SheetEdit(Edit):
    """A write to one sheet."""

    sheet: str

    def open(self, files: Files) -> Sheet:
        return files.book.sheet(self.sheet)


def _stamp(path: Path) -> tuple[int, ...] | None:
    """Differs after each save, even of the same content: the server puts a new file in place."""
    with suppress(FileNotFoundError, NotADirectoryError):
        status = path.stat()
        return status.st_ino, status.st_mtime_ns, status.st_size
    return None


def reported(reply: Reply, key: str) -> Any:
    """A member of the object that the server answers with."""
    with suppress(ValueError, AttributeError):
        return (reply.fields or json.loads(reply.text)).get(key)
    return None


def verdict_on_cells(argument: str, sheet: Sheet, wanted: Grid) -> Outcome:
    """Whether the sheet holds these values. A mismatch is put down to `argument`."""
    if not wanted:
        return Passed()
    rows, columns = zip(*wanted, strict=True)
    found = sheet.values(Area(min(rows), min(columns), max(rows), max(columns)))
    return verdict_on(mismatches(argument, wanted, found, sheet.book.epoch))


def first_fault(*outcomes: Outcome) -> Outcome:
    return next((each for each in outcomes if not isinstance(each, Passed)), Passed())


def unclear() -> LastingDoubt:
    return LastingDoubt(Reason.EFFECT_UNCLEAR)
