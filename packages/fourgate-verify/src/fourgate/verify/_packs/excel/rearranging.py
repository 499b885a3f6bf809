"""Writes that move values, or make them from others: sorts, transforms, and whole lines."""

import csv
import re
import unicodedata
from collections import Counter
from itertools import accumulate, pairwise
from typing import Any, ClassVar

from openpyxl.utils import column_index_from_string
from pydantic import BaseModel

from fourgate.core import JsonObject, Outcome, Passed
from fourgate.core.readbacks import Mismatch
from fourgate.verify._packs.excel.cells import (
    LAST_COLUMN,
    Area,
    Formula,
    Grid,
    Reference,
    Typed,
    Unsaid,
    is_number,
    mismatches,
    moved,
)
from fourgate.verify._packs.excel.contents import DELIMITERS, pasted
from fourgate.verify._packs.excel.edits import Files, SheetEdit, unclear, verdict_on_cells
from fourgate.verify._packs.stores import Reply, verdict_on

# Inserting a line moves everything after it. So many rows are compared.
ROWS_FOLLOWED = 500


def _rows_of(values: Grid, area: Area) -> list[tuple[Any, ...]]:
    cells = [moved(values.get(place)) for place in area.places()]
    width = len(area.columns)
    return [tuple(cells[at : at + width]) for at in range(0, len(cells), width)]


def _column(name: str, area: Area, header: tuple[Any, ...]) -> int:
    """The position in the area of the column with this heading, or else this letter."""
    headings = [str(each).strip().casefold() for each in header]
    if name.strip().casefold() in headings:
        return headings.index(name.strip().casefold())
    return area.columns.index(column_index_from_string(name.strip().upper()))


def _rank(value: Any) -> tuple[int, Any]:
    """Excel's order: numbers, then texts whatever their case, then truth values."""
    if isinstance(value, str):
        return 1, value.casefold()
    return (0 if is_number(value) else 2), value


def _unaccented(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    return "".join(c for c in unicodedata.normalize("NFD", value) if not unicodedata.combining(c))


class SortRange(SheetEdit):
    """Reorders a range's rows."""

    range: Reference
    sort_by: list[JsonObject]
    has_header: bool = True

    def plan(self, files: Files) -> list[tuple[Any, ...]]:
        return _rows_of(self.open(files).values(self.range), self.range)

    def compare(self, files: Files, plan: list[tuple[Any, ...]], reply: Reply) -> Outcome:
        rows, start = self.plan(files), int(self.has_header)
        if any(Unsaid.RESULT in row for row in plan):
            raise unclear()
        if rows[:start] != plan[:start] or Counter(rows) != Counter(plan):
            return verdict_on([Mismatch("range", "the same rows", "other rows")])
        header = rows[0] if self.has_header else ()
        keys = [(_column(k["column"], self.range, header), k.get("order")) for k in self.sort_by]
        for upper, lower in pairwise(rows[start:]):
            if not _is_in_order(upper, lower, keys):
                return verdict_on([Mismatch("sort_by", [lower, upper], [upper, lower])])
        return Passed()


def _is_in_order(
    upper: tuple[Any, ...], lower: tuple[Any, ...], keys: list[tuple[int, Any]]
) -> bool:
    for column, order in keys:
        first, second = upper[column], lower[column]
        if first is None or second is None:  # empty cells go last in either order
            if first is second:
                continue
            return second is None
        if _rank(first) == _rank(second):
            continue
        low, high = map(_unaccented, (second, first) if order == "descending" else (first, second))
        if _rank(low) <= _rank(high):
            return True
        # Hyphens and other signs have an order of Excel's own.
        if any(isinstance(t, str) and re.search("[^A-Za-z0-9 ]", t) for t in (low, high)):
            raise unclear()
        return False
    return True


class Transform(BaseModel):
    """The options of `transform_range`, and what each operation makes of an area."""

    operation: str
    columns: list[str] | None = None
    has_header: bool = True
    delimiters: list[str] | None = None
    fixed_widths_chars: list[int] | None = None
    text_qualifier: str = '"'
    merge_delimiters: bool = False
    direction: str = "down"
    series: str = "copy"
    step: float = 1
    stop: str | float | None = None
    unit: str = "day"

    def without_duplicates(self, values: Grid, area: Area) -> Grid:
        rows, start = _rows_of(values, area), int(self.has_header)
        header = rows[0] if self.has_header else ()
        chosen = [_column(name, area, header) for name in self.columns or []]
        kept: dict[Any, tuple[Any, ...]] = {}
        for row in rows[start:]:
            key = [row[column] for column in chosen] or row
            if any(isinstance(value, Formula | Unsaid) for value in key):
                raise unclear()
            kept.setdefault(tuple(map(_rank, key)), row)
        cells = [value for row in [*rows[:start], *kept.values()] for value in row]
        return dict.fromkeys(area.places()) | dict(zip(area.places(), cells, strict=False))

    def split(self, values: Grid, area: Area) -> Grid:
        return {
            (row, column + offset): Typed(field)
            for (row, column), text in values.items()
            if isinstance(text, str)
            for offset, field in enumerate(self._fields(text))
        }

    def _fields(self, text: str) -> list[str]:
        if self.fixed_widths_chars:
            cuts = [0, *accumulate(self.fixed_widths_chars), None]
            return [text[start:end] for start, end in pairwise(cuts) if text[start:end]]
        signs = [{**DELIMITERS, "space": " "}.get(each, each) for each in self.delimiters or []]
        if self.text_qualifier and self.text_qualifier in text:
            if len(signs) != 1 or self.merge_delimiters or "\n" in text or "\r" in text:
                raise unclear()
            return next(csv.reader([text], delimiter=signs[0], quotechar=self.text_qualifier))
        return re.split(f"[{re.escape(''.join(signs))}]{'+' * self.merge_delimiters}", text)

    def filled(self, values: Grid, area: Area) -> Grid:
        if self.stop is not None or (self.series == "date" and self.unit != "day"):
            raise unclear()
        wanted = {}
        for place in area.places():
            seed = (area.top, place[1]) if self.direction == "down" else (place[0], area.left)
            steps = sum(place) - sum(seed)
            if self.series == "copy":
                wanted[place] = pasted(values.get(seed), seed, place)
            elif self.series == "growth":
                wanted[place] = values[seed] * self.step**steps
            else:
                wanted[place] = values[seed] + self.step * steps
        return wanted


class TransformRange(SheetEdit):
    """Removes duplicates, splits texts into columns, or fills a range."""

    range: Reference
    transform: Transform

    def plan(self, files: Files) -> Grid:
        operations = {
            "remove_duplicates": self.transform.without_duplicates,
            "text_to_columns": self.transform.split,
            "fill": self.transform.filled,
        }
        return operations[self.transform.operation](self.open(files).values(self.range), self.range)

    def compare(self, files: Files, plan: Grid, reply: Reply) -> Outcome:
        return verdict_on_cells("transform", self.open(files), plan)


class LineShift(SheetEdit):
    """Moves all rows or columns from one on, to make room or to close a gap."""

    direction: ClassVar[int]

    axis: str
    start: int
    count: int = 1

    @property
    def adds_up(self) -> bool:
        return True

    @property
    def shift(self) -> int:
        return self.direction * self.count

    def _from_line(self, line: int) -> Area:
        if self.axis == "rows":
            return Area(line, 1, line + ROWS_FOLLOWED, LAST_COLUMN)
        return Area(1, line, ROWS_FOLLOWED, LAST_COLUMN)

    def plan(self, files: Files) -> Grid:
        values = self.open(files).values(self._from_line(self.start + max(-self.shift, 0)))
        down, right = (self.shift, 0) if self.axis == "rows" else (0, self.shift)
        return {(row + down, column + right): moved(v) for (row, column), v in values.items()}

    def compare(self, files: Files, plan: Grid, reply: Reply) -> Outcome:
        """The new lines themselves are not compared: a table fills in headings and formulas."""
        found = self.open(files).values(self._from_line(self.start + max(self.shift, 0)))
        return verdict_on(mismatches("start", dict.fromkeys(found) | plan, found, files.book.epoch))


class InsertLines(LineShift):
    """Inserts empty rows or columns."""

    direction = 1


class DeleteLines(LineShift):
    """Deletes rows or columns."""

    direction = -1
