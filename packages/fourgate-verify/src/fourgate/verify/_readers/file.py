"""The `file` read-back: finding a file within its roots, and reading it as a document."""

import hashlib
import json
import os
import stat
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import ClassVar, Literal, Self

from pydantic import model_validator

from fourgate.core import Json, Outcome, Reason
from fourgate.core.files import MIB, LocalPath, Name, fault, loads_exactly
from fourgate.core.readbacks import (
    Attempt,
    DocumentReadback,
    Doubt,
    Gap,
    Index,
    LastingDoubt,
    Match,
    Resource,
    Values,
    fill_text,
    names_in,
)
from fourgate.verify._checks.threads import in_thread, in_thread_if_large
from fourgate.verify._readers.json_lines import LinesByValue, parse_lines

MAX_FILE = 64 * MIB
MAX_PATH = 32_767  # the most that any system takes; resolving a path is quadratic


class FileReadback(DocumentReadback):
    """Read a file below one of `roots`."""

    default_match: ClassVar[Match] = "exact"

    type: Literal["file"]
    path: Name
    roots: list[LocalPath]
    client_roots: bool = False
    format: Literal["text", "json", "jsonl", "digest", "folder"] = "text"

    @model_validator(mode="after")
    def _can_be_found(self) -> Self:
        if not (self.roots or self.client_roots):
            raise fault("roots", "name at least one folder that may be read.")
        if self.where and self.format not in ("json", "jsonl"):
            raise fault("where", 'needs "format": "json" or "jsonl".')
        return self

    def _is_blank(self, record: Json) -> bool:
        return not record  # an empty file or folder is there all the same

    @property
    def locators(self) -> list[str]:
        return [*names_in(self.path), *super().locators]

    @property
    def local_paths(self) -> list[str]:
        return self.roots

    def record_named(self, values: Values, client_roots: Sequence[str]) -> Resource:
        return self.resource_named(fill_text(self.path, values), client_roots)

    def resource_named(self, name: str, client_roots: Sequence[str]) -> Resource:
        """Each name is a path, and two spellings of one path are one resource."""
        return _locate(self, name, client_roots)[1].parts

    async def read(self, values: Values, attempt: Attempt) -> Outcome:
        path = fill_text(self.path, values)

        def load() -> Index | LinesByValue | Gap:
            document = _fetch(self, path, attempt.call.client_roots)
            return document if isinstance(document, Gap | LinesByValue) else Index(self, document)

        index = await attempt.once((id(self), path), partial(in_thread, load))
        if isinstance(index, Gap):
            return self.judge_missing()
        if isinstance(index, LinesByValue):
            index = await in_thread(partial(self._narrowed, index, values))
        found = index.find(values)
        return await in_thread_if_large(partial(index.judge, found, values), found, values)

    def _narrowed(self, lines: LinesByValue, values: Values) -> Index:
        try:
            return Index(self, lines.candidates(values))
        except ValueError as error:
            raise Doubt(Reason.READBACK_ERROR) from error


def _fetch(readback: FileReadback, path: str, client_roots: Sequence[str]) -> Json | Gap:
    """The document at `path`. It is absent only where a mistyped name could not explain that."""
    named, found = _locate(readback, path, client_roots)
    document = _read_document(found, readback)
    if isinstance(document, Gap):
        if named.is_symlink():  # it is still there, and what it led to has gone
            raise Doubt(Reason.READBACK_UNCONFIRMED)
        roots = (Path(root) for root in _roots(readback, client_roots))
        homes = (r.parent if r == found else r for r in roots if found.is_relative_to(r))
        if not any(map(Path.is_dir, homes)) or (readback.where and readback.expect == "absent"):
            raise Doubt(Reason.READBACK_UNREACHABLE)
    elif readback.expect == "absent" and not readback.where and _is_respelled(path, named):
        raise Doubt(Reason.READBACK_UNCONFIRMED)
    return document


def _is_respelled(path: str, named: Path) -> bool:
    """Whether the name found a file that has another letter case or Unicode form.

    That is what a file leaves behind when it is renamed in no more than that.
    """
    asked = Path(path).name
    with suppress(OSError):
        return bool(asked) and all(entry.name != asked for entry in named.parent.iterdir())
    return False


def _roots(readback: FileReadback, client_roots: Sequence[str]) -> list[str]:
    given = [root for root in client_roots if readback.client_roots and Path(root).is_dir()]
    return [os.path.realpath(root) for root in given or readback.roots]


def _locate(readback: FileReadback, path: str, client_roots: Sequence[str]) -> tuple[Path, Path]:
    """The path as it is named, and with its links resolved.

    A relative path starts from the first root that it stays within.
    """
    if len(path) > MAX_PATH:
        raise LastingDoubt(Reason.READBACK_SELECTOR_INVALID)
    try:
        roots = _roots(readback, client_roots)
        wanted = os.path.expanduser(path) if path == "~" or path[:2] == "~/" else path  # noqa: PTH111
        for root in roots:
            named = Path(_as_stored(os.path.normpath(Path(root, wanted))))
            found = Path(os.path.realpath(named))
            if any(found.is_relative_to(each) for each in roots):
                return named, found
    except ValueError as error:
        raise LastingDoubt(Reason.READBACK_SELECTOR_INVALID) from error
    raise LastingDoubt(Reason.READBACK_OUTSIDE_ROOTS)


def _as_stored(path: str) -> str:
    """Servers and file systems take a name in either Unicode normal form for the same file."""
    if path.isascii() or os.path.lexists(path):
        return path
    parent, name = os.path.split(path)
    if not name:
        return path
    folder = Path(_as_stored(parent))
    forms = [folder / name, *(folder / unicodedata.normalize(f, name) for f in ("NFC", "NFD"))]
    return str(next(filter(os.path.lexists, forms), forms[0]))


def _read_document(path: Path, readback: FileReadback) -> Json | Gap:
    try:
        return _read(path, readback)
    except (FileNotFoundError, NotADirectoryError):
        return Gap.ABSENT
    except PermissionError as error:
        raise LastingDoubt(Reason.READBACK_UNAUTHORIZED) from error
    except (OSError, ValueError) as error:
        raise Doubt(Reason.READBACK_ERROR) from error


def _read(path: Path, readback: FileReadback) -> Json:
    facts, form = path.stat(), readback.format
    if form == "folder" or (form == "digest" and stat.S_ISDIR(facts.st_mode)):
        names = sorted(entry.name for entry in path.iterdir())
        return (
            {"names": names} if form == "folder" else _digest("folder", json.dumps(names).encode())
        )
    if not stat.S_ISREG(facts.st_mode):  # a pipe or a device might never end
        raise LastingDoubt(Reason.READBACK_UNCONFIRMED)
    if facts.st_size > MAX_FILE:
        raise LastingDoubt(Reason.READBACK_TOO_LARGE)
    data = path.read_bytes()
    match form:
        case "digest":
            return _digest("file", data)
        case "json":
            return loads_exactly(data)
        case "jsonl":
            searched = {} if readback.records else readback.where
            return LinesByValue.of(data, searched) or parse_lines(data)
    return {"text": data.decode(errors="surrogateescape")}


def _digest(kind: str, data: bytes) -> Json:
    return {"digest": f"{kind}:{hashlib.sha256(data).hexdigest()}"}
