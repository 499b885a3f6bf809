"""Reading parts of a workbook's file.

Loading a whole workbook takes seconds for each hundred thousand cells, so only the rows that a call
is about are parsed. openpyxl supplies the notation of cells, dates and number formats.
"""

import posixpath
import re
from bisect import bisect_left
from collections.abc import Iterator
from datetime import datetime
from functools import cached_property
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element, fromstring
from zipfile import ZipFile

from openpyxl.styles.numbers import BUILTIN_FORMATS, is_date_format
from openpyxl.utils.cell import coordinate_to_tuple
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH

from fourgate.core import JsonObject, Reason
from fourgate.core.files import MIB
from fourgate.core.readbacks import LastingDoubt
from fourgate.verify._packs.excel.cells import (
    LAST_ROW,
    MAX_CELLS,
    WHOLE_SHEET,
    Area,
    Day,
    Formula,
    Grid,
    Place,
    Unsaid,
    day_of,
)

MAX_FILE = 128 * MIB
MAX_PART = 256 * MIB  # unpacked
MAX_PARSED = 24 * MIB

_MILLISECONDS_A_DAY = 86_400_000
_ROWS_BEGIN = re.compile(rb"<(?:\w+:)?sheetData\s*>")
_ROW = re.compile(rb"""<(?:\w+:)?row(?=[\s/>])(?:[^<>]*?\sr=["'](\d+))?""")
_ARRAY = re.compile(rb'''t="array"[^<>]{0,200}?ref="([A-Z\d:]+)"|ref="([A-Z\d:]+)" t="array"''')


class Missing(Exception):
    """The file or the sheet that a call names is not there."""


def read_file(path: Path) -> bytes:
    """All of it at once: on Windows, a file that is open cannot be replaced by the server."""
    if not path.is_file():
        raise Missing
    if path.stat().st_size > MAX_FILE:
        raise LastingDoubt(Reason.READBACK_TOO_LARGE)
    return path.read_bytes()


def _parsed(xml: bytes) -> Element:
    if len(xml) > MAX_PARSED:
        raise LastingDoubt(Reason.READBACK_TOO_LARGE)
    return fromstring(xml)


def attribute(root: Element | None, path: str, name: str, default: Any = None) -> Any:
    """An attribute of the first element at `path`, whatever the namespaces."""
    found = next(each(root, path), None)
    return default if found is None else found.get(name, default)


def each(root: Element | None, path: str) -> Iterator[Element]:
    """The elements at a path such as `a/b`, or `//b` for any depth, whatever the namespaces."""
    steps = re.sub(r"(\w+)", r"{*}\1", path)
    return iter(()) if root is None else root.iterfind(f".{steps}" if path[:1] == "/" else steps)


def is_on(flag: str | None) -> bool:
    return flag in ("1", "true")


def text_in(element: Element | None) -> str:
    """A text, plain or in runs, without its phonetic guides."""
    if element is None:
        return ""
    pieces = [*element.iterfind("{*}t"), *element.iterfind("{*}r/{*}t")]
    return "".join(piece.text or "" for piece in pieces)


class Relation(NamedTuple):
    """What a part of the file refers to."""

    kind: str
    target: str  # a part's name, or an outside address


class Workbook:
    """A workbook as its file was at one moment."""

    def __init__(self, content: bytes) -> None:
        self._archive = ZipFile(BytesIO(content))
        self._name = self.related("", "officeDocument")[0]
        self.root = self.part(self._name)
        is_1904 = is_on(attribute(self.root, "workbookPr", "date1904"))
        self.epoch: datetime = MAC_EPOCH if is_1904 else WINDOWS_EPOCH
        self.sheets = {sheet.get("name", ""): sheet for sheet in each(self.root, "sheets/sheet")}

    def unpacked(self, name: str) -> bytes:
        if self._archive.getinfo(name).file_size > MAX_PART:
            raise LastingDoubt(Reason.READBACK_TOO_LARGE)
        return self._archive.read(name)

    def part(self, name: str) -> Element:
        return _parsed(self.unpacked(name))

    def relations(self, name: str) -> dict[str, Relation]:
        """What a part refers to, by id."""
        folder, file = posixpath.split(name)
        listing = posixpath.join(folder, "_rels", f"{file}.rels")
        found = {}
        for entry in self.part(listing) if listing in self._archive.namelist() else ():
            target = entry.attrib["Target"]
            if entry.get("TargetMode") != "External":
                target = posixpath.normpath(posixpath.join("/", folder, target)).lstrip("/")
            found[entry.attrib["Id"]] = Relation(entry.attrib["Type"].rpartition("/")[2], target)
        return found

    def related(self, name: str, kind: str) -> list[str]:
        return [each.target for each in self.relations(name).values() if each.kind == kind]

    def followed(self, name: str, element: Element) -> Relation | None:
        """What an element of a part refers to with its `r:id`."""
        ids = (value for key, value in element.items() if key.endswith("}id"))
        return self.relations(name).get(next(ids, ""))

    def sheet(self, name: str) -> "Sheet":
        if name not in self.sheets or not (link := self.followed(self._name, self.sheets[name])):
            raise Missing
        return Sheet(self, link.target)

    @cached_property
    def strings(self) -> list[Element]:
        return [s for name in self.related(self._name, "sharedStrings") for s in self.part(name)]

    @cached_property
    def _style_sheet(self) -> Element:
        return self.part(self.related(self._name, "styles")[0])

    @cached_property
    def _number_formats(self) -> list[str]:
        """The number format of each style."""
        own = each(self._style_sheet, "numFmts/numFmt")
        codes = {
            **BUILTIN_FORMATS,
            **{int(f.attrib["numFmtId"]): f.attrib["formatCode"] for f in own},
        }
        styles = each(self._style_sheet, "cellXfs/xf")
        return [codes.get(int(style.get("numFmtId", 0)), "General") for style in styles]

    @cached_property
    def date_styles(self) -> set[int]:
        """The styles that show a number as a date or a time."""
        return {at for at, code in enumerate(self._number_formats) if is_date_format(code)}

    @cached_property
    def styles(self) -> list[JsonObject]:
        """Each style that a cell can have, under the names that `format_range` uses."""
        root = self._style_sheet
        fonts, fills, borders = ([*each(root, f"{k}s/{k}")] for k in ("font", "fill", "border"))
        return [
            {
                **_font(fonts[int(style.get("fontId", 0))]),
                **_border(borders[int(style.get("borderId", 0))]),
                "fill_color": _color(fills[int(style.get("fillId", 0))], "patternFill/fgColor"),
                "number_format": code,
                "horizontal_alignment": attribute(style, "alignment", "horizontal", "general"),
                "vertical_alignment": attribute(style, "alignment", "vertical", "bottom"),
                "wrap_text": is_on(attribute(style, "alignment", "wrapText")),
                "locked": is_on(attribute(style, "protection", "locked", "1")),
                "formula_hidden": is_on(attribute(style, "protection", "hidden")),
            }
            for style, code in zip(each(root, "cellXfs/xf"), self._number_formats, strict=True)
        ]


def _color(root: Element, path: str) -> str:
    """As RRGGBB, or empty for none and for a theme's."""
    rgb: str = attribute(root, path, "rgb", "")
    return rgb[-6:].upper()


def _font(font: Element) -> JsonObject:
    def has(tag: str) -> bool:
        return any(mark.get("val") not in ("0", "false", "none") for mark in each(font, tag))

    return {
        "bold": has("b"),
        "italic": has("i"),
        "underline": has("u"),
        "strikethrough": has("strike"),
        "font_name": attribute(font, "name", "val"),
        "font_size": float(attribute(font, "sz", "val", 0)),
        "font_color": _color(font, "color"),
    }


def _border(border: Element) -> JsonObject:
    """Its style and color, if all four sides agree."""
    sides = ("left", "right", "top", "bottom")
    styles = {attribute(border, side, "style", "none") for side in sides}
    colors = {_color(border, f"{side}/color") for side in sides}
    return {
        "border_style": styles.pop() if len(styles) == 1 else "mixed",
        "border_color": colors.pop() if len(colors) == 1 else "mixed",
    }


class Sheet:
    """One sheet. `outline` is all of its XML except the rows."""

    def __init__(self, book: Workbook, name: str) -> None:
        self.book, self.name = book, name
        self._xml = xml = book.unpacked(name)
        begin = _ROWS_BEGIN.search(xml)
        self._begin = begin.end() if begin else 0
        self._end = xml.rindex(b"</", 0, xml.rindex(b"sheetData")) if begin else 0
        self._cells: dict[Area, dict[Place, Element]] = {}

    @cached_property
    def outline(self) -> Element:
        return _parsed(self._xml[: self._begin] + self._xml[self._end :])

    def parts(self, kind: str) -> list[Element]:
        return [self.book.part(name) for name in self.book.related(self.name, kind)]

    @cached_property
    def _row_starts(self) -> tuple[list[int], list[int]]:
        """Each row's number, and where it begins; after those, where the last one ends."""
        numbers: list[int] = []
        offsets, number = [], 0
        for row in _ROW.finditer(self._xml, self._begin, self._end):
            number = int(row[1]) if row[1] else number + 1
            if len(numbers) == LAST_ROW:
                raise LastingDoubt(Reason.READBACK_TOO_LARGE)
            numbers.append(number)
            offsets.append(row.start())
        return numbers, [*offsets, self._end]

    def rows(self, top: int, bottom: int) -> dict[int, Element]:
        numbers, offsets = self._row_starts
        first, end = bisect_left(numbers, top), bisect_left(numbers, bottom + 1)
        excerpt = self._xml[offsets[first] : offsets[end]]
        root = _parsed(self._xml[: self._begin] + excerpt + self._xml[self._end :])
        return dict(zip(numbers[first:end], each(root, "sheetData/row"), strict=True))

    def _elements(self, area: Area) -> dict[Place, Element]:
        if area not in self._cells:
            self._cells[area] = found = {}
            for number, row in self.rows(area.top, area.bottom).items():
                column = 0
                for cell in row.iterfind("{*}c"):
                    name = cell.get("r")
                    column = coordinate_to_tuple(name)[1] if name else column + 1
                    if area.left <= column <= area.right:
                        found[number, column] = cell
        return self._cells[area]

    @cached_property
    def arrays(self) -> list[Area]:
        """The areas that array formulas fill, each from its corner."""
        found = _ARRAY.finditer(self._xml) if b'"array"' in self._xml else ()
        return [Area.of((array[1] or array[2]).decode()) for array in found]

    def errors(self) -> set[Place]:
        """The cells that hold an error such as #N/A, which `values` gives as a text."""
        return {p for p, cell in self._elements(WHOLE_SHEET).items() if cell.get("t") == "e"}

    def values(self, area: Area = WHOLE_SHEET) -> Grid:
        found = {place: self._value(cell) for place, cell in self._elements(area).items()}
        spills = [spill for spill in self.arrays if spill.overlaps(area)]
        if sum(len(spill.rows) * len(spill.columns) for spill in spills) > MAX_CELLS:
            raise LastingDoubt(Reason.READBACK_TOO_LARGE)
        for spill in spills:
            filled = (p for p in spill.places() if p != spill.corner and area.covers(p))
            found |= dict.fromkeys(filled, Unsaid.SPILLED)
        return {place: value for place, value in found.items() if value not in (None, "")}

    def styles(self, area: Area) -> dict[Place, JsonObject]:
        """The style of each cell that the file lists. Any other has the workbook's first."""
        styles = self.book.styles
        return {place: styles[int(c.get("s", 0))] for place, c in self._elements(area).items()}

    def _value(self, cell: Element) -> Any:
        members = {child.tag.rpartition("}")[2]: child for child in cell}
        if "f" in members:
            return Formula(members["f"].text)
        kind, text = cell.get("t", "n"), members["v"].text if "v" in members else None
        if kind == "inlineStr":
            return text_in(members.get("is"))
        if not text or kind in ("str", "e"):
            return text
        if kind == "s":
            return text_in(self.book.strings[int(text)])
        if kind == "d":
            return day_of(text, self.book.epoch)
        if kind == "b":
            return is_on(text)
        # The server saves every cell anew: a date to the millisecond, and a fraction to 16 digits.
        if int(cell.get("s", 0)) in self.book.date_styles:
            return Day(round(float(text) * _MILLISECONDS_A_DAY) / _MILLISECONDS_A_DAY)
        return int(text) if text.lstrip("-").isdecimal() else float(f"{float(text):.16g}")
