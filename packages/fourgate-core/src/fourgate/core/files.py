"""Reading, checking and writing the files that people keep, and printing what is in them safely."""

from fourgate.core._files.atomic import write_atomically
from fourgate.core._files.decimals import SpelledFloat, dumps_exactly, exact_float, loads_exactly
from fourgate.core._files.json_files import parse_json, read_json
from fourgate.core._files.models import (
    LocalPath,
    Name,
    Printable,
    Spec,
    Variable,
    fault,
    load_document,
    nearest,
    validate_document,
)
from fourgate.core._files.reading import MIB, lines_within, read_errors, read_file, too_large
from fourgate.core._files.text import one_line, visible
from fourgate.core._readbacks.urls import check_url, is_loopback

__all__ = [
    "MIB",
    "LocalPath",
    "Name",
    "Printable",
    "Spec",
    "SpelledFloat",
    "Variable",
    "check_url",
    "dumps_exactly",
    "exact_float",
    "fault",
    "is_loopback",
    "lines_within",
    "load_document",
    "loads_exactly",
    "nearest",
    "one_line",
    "parse_json",
    "read_errors",
    "read_file",
    "read_json",
    "too_large",
    "validate_document",
    "visible",
    "write_atomically",
]
