"""The `excel` read-back: which file a call's path means to the server."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, Self
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile
from zlib import error as ZlibError

from fourgate.core import Reason
from fourgate.core.readbacks import Doubt, LastingDoubt, Resource, Values
from fourgate.verify._packs.launch import absolute_path, flag_values, starts_here
from fourgate.verify._packs.stores import StoreReadback

_SUFFIXES = {".xlsx", ".xlsm", ".xltx", ".xltm", ".csv", ".tsv"}
_MAX_PATH = 4096


class Folders:
    """Where the server may open files. A relative path starts in the first; none means anywhere."""

    def __init__(self, roots: Sequence[str]) -> None:
        self._roots = [Path(os.path.realpath(root)) for root in roots]

    def locate(self, name: str) -> Path:
        """The file that the server takes `name` for. Raises Doubt if the server would refuse it."""
        if "\0" in name or len(name) > _MAX_PATH:
            raise LastingDoubt(Reason.READBACK_SELECTOR_INVALID)
        path = Path(*self._roots[:1], os.path.expanduser(name))  # noqa: PTH111
        # Even to look at a path on a network share signs in to its host.
        is_share = path.drive.startswith("\\\\")
        if not path.is_absolute() or (
            is_share and path.drive not in [r.drive for r in self._roots]
        ):
            raise LastingDoubt(Reason.READBACK_OUTSIDE_ROOTS)
        path = Path(os.path.realpath(path))
        is_allowed = not self._roots or any(map(path.is_relative_to, self._roots))
        if not is_allowed or path.suffix.lower() not in _SUFFIXES:
            raise LastingDoubt(Reason.READBACK_OUTSIDE_ROOTS)
        if self._roots and not any(r.is_dir() for r in self._roots if path.is_relative_to(r)):
            raise Doubt(Reason.READBACK_UNREACHABLE)
        return path

    @contextmanager
    def reading(self) -> Iterator[Self]:
        try:
            yield self
        except OSError:
            raise Doubt(Reason.READBACK_UNREACHABLE) from None
        except (BadZipFile, ZlibError, ParseError, LookupError, ValueError, TypeError):
            # Whatever is in a file may be malformed, and the message would quote it.
            raise Doubt(Reason.READBACK_SHAPE_INVALID) from None

    async def aclose(self) -> None:
        """No file stays open between two reads."""


class ExcelReadback(StoreReadback):
    """Check a call to excel-mcp-server in the workbook's file."""

    driver = "openpyxl"
    writes_module = "fourgate.verify._packs.excel.writes"

    type: Literal["excel"]
    servers_folders: str = ""  # its EXCEL_FILES_PATH
    own_folder: str = ""  # the server's folder as it is seen from here, if that differs

    @property
    def local_paths(self) -> list[str]:
        if self.own_folder:
            return [absolute_path(self.own_folder, ())]
        listed = [*flag_values("--allow-dir", self.launch), *self.servers_folders.split(os.pathsep)]
        return [absolute_path(folder, self.launch) for folder in listed if folder.strip()]

    def record_named(self, values: Values, client_roots: Sequence[str]) -> Resource:
        return self.resource_named(super().record_named(values, client_roots)[1], client_roots)

    def resource_named(self, name: str, client_roots: Sequence[str]) -> Resource:
        """Each call saves the whole file, so any two calls on one file are in each other's way."""
        return self.open({}).locate(name).parts

    def open(self, environ: Mapping[str, str]) -> Folders:
        is_here = any(starts_here(name, self.launch) for name in ("excel-mcp-server", "excel_mcp"))
        if not (is_here or self.own_folder):
            raise LastingDoubt(Reason.STORE_UNCERTAIN)
        return Folders(self.local_paths)
