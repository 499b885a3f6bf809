"""Cells: where they are, what they can hold, and whether one holds what it should."""

import math
import re
from collections.abc import Iterator, Mapping
from datetime import datetime
from decimal import Decimal
from enum import Enum
from itertools import product
from typing import Annotated, Any, NamedTuple, Self, TypeAlias

from openpyxl.utils import get_column_letter, range_boundaries
from openpyxl.utils.datetime import from_ISO8601, to_excel
from pydantic import PlainValidator

from fourgate.core import Json, Reason
from fourgate.core.readbacks import LastingDoubt, Mismatch

Place: TypeAlias = tuple[int, int]  # a row and a column, each from 1
Grid: TypeAlias = dict[Place, Any]  # an empty cell is left out, or is None

MAX_CELLS = 200_000
LAST_ROW, LAST_COLUMN = 1_048_576, 16_384

_MOMENT = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?)?")
_DAY_AND_MONTH = re.compile(r"(\d\d?)[/.-](\d\d?)[/.-](\d{4})")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,3})?")


class Area(NamedTuple):
    """A rectangle of cells."""

    top: int
    left: int
    bottom: int
    right: int

    @classmethod
    def of(cls, reference: object) -> Self:
        """From `B2` or `A1:C10`; whole rows or columns reach to the sheet's edge."""
        left, top, right, bottom = range_boundaries(str(reference).strip())
        rows = sorted([top or 1, bottom or LAST_ROW])
        columns = sorted([left or 1, right or LAST_COLUMN])
        return cls(rows[0], columns[0], rows[1], columns[1])

    @property
    def corner(self) -> Place:
        return self.top, self.left

    @property
    def rows(self) -> range:
        return range(self.top, self.bottom + 1)

    @property
    def columns(self) -> range:
        return range(self.left, self.right + 1)

    def places(self) -> Iterator[Place]:
        if len(self.rows) * len(self.columns) > MAX_CELLS:
            raise LastingDoubt(Reason.READBACK_TOO_LARGE)
        return product(self.rows, self.columns)

    def covers(self, place: Place) -> bool:
        return self.top <= place[0] <= self.bottom and self.left <= place[1] <= self.right

    def overlaps(self, other: "Area") -> bool:
        corner = max(self.top, other.top), max(self.left, other.left)
        return self.covers(corner) and other.covers(corner)


Reference: TypeAlias = Annotated[Area, PlainValidator(Area.of)]
WHOLE_SHEET = Area(1, 1, LAST_ROW, LAST_COLUMN)


def name_of(place: Place) -> str:
    return f"{get_column_letter(place[1])}{place[0]}"


class Formula(NamedTuple):
    """A formula without its `=`. With no text, any formula, such as one whose references moved."""

    text: str | None = None


class Typed(NamedTuple):
    """A text that is stored as if it were typed in, so that it may become a number or a date."""

    text: str
    decimal: str = "."
    date_order: str = "ymd"


class Unsaid(Enum):
    """A cell whose value follows from a calculation, which is not repeated here."""

    SPILLED = "part of the result of a formula in another cell"
    RESULT = "the result of a formula"


def sent_value(value: Json, epoch: datetime) -> Any:
    """What a cell should hold for a value in a call. A date is a count of days, as in the file."""
    if isinstance(value, str) and value.startswith("="):
        return Formula(value[1:])
    if isinstance(value, str) and " " not in value and _MOMENT.fullmatch(value):
        return day_of(value, epoch)
    return value


class Day(float):
    """A moment as Excel counts it. It is kept to a millisecond."""


def day_of(iso_text: str, epoch: datetime) -> Day:
    return Day(to_excel(from_ISO8601(iso_text), epoch))  # type: ignore[no-untyped-call]


def moved(value: Any) -> Any:
    """What a cell's value should be in another place."""
    if isinstance(value, Formula):
        return Formula()
    return Unsaid.RESULT if value is Unsaid.SPILLED else value


def holds(wanted: Any, found: Any, epoch: datetime) -> bool:
    """Raises Doubt for a formula that the file spells in its own way."""
    if wanted is Unsaid.RESULT:
        return True
    if wanted is None or wanted == "":
        return found in (None, "", Unsaid.SPILLED)
    if isinstance(wanted, Formula):
        return isinstance(found, Formula) and is_same_formula(wanted.text, found.text)
    if isinstance(wanted, Typed):
        return any(holds(each, found, epoch) for each in _readings(wanted, epoch))
    if isinstance(wanted, str):  # XML reads every line break as a line feed
        return isinstance(found, str) and _line_feeds(wanted) == _line_feeds(found)
    if not (is_number(wanted) and is_number(found)):
        return wanted is found
    if isinstance(wanted, Day) or isinstance(found, Day):
        return math.isclose(wanted, found, rel_tol=0, abs_tol=2e-8)
    if isinstance(wanted, int):
        return Decimal(wanted) == Decimal(repr(found))
    return math.isclose(wanted, found, rel_tol=1e-14)  # Excel keeps 15 digits of a fraction


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _line_feeds(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _readings(typed: Typed, epoch: datetime) -> Iterator[Any]:
    """Each value that a spreadsheet may fairly take the text for."""
    yield typed.text
    text = typed.text.strip()
    if text.upper() in ("TRUE", "FALSE"):
        yield text.upper() == "TRUE"
    thousands = "," if typed.decimal == "." else "."
    digits = text.removesuffix("%").replace(thousands, "").replace(typed.decimal, ".")
    if _NUMBER.fullmatch(digits):
        number = int(digits) if digits.lstrip("+-").isdecimal() else float(digits)
        yield number / 100 if text.endswith("%") else number
    if typed.date_order != "ymd" and (date := _DAY_AND_MONTH.fullmatch(text)):
        day, month = (date[1], date[2]) if typed.date_order == "dmy" else (date[2], date[1])
        text = f"{date[3]}-{month:0>2}-{day:0>2}"
    if _MOMENT.fullmatch(text) or typed.text.startswith("="):
        yield sent_value(text if text[0] == "=" else text.replace(" ", "T"), epoch)


def plain_formula(text: str) -> str:
    """As a person writes it. A file has prefixes for newer functions, and a function for `A1#`."""
    text = re.sub(r"(?i)_xl(fn|ws|pm|eta|op)\.", "", text)
    return re.sub(r"ANCHORARRAY\(([^()]*)\)", r"\1#", text)


def is_same_formula(wanted: str | None, found: str | None) -> bool:
    if wanted is None or found is None:
        return True

    def spelled(text: str) -> list[str]:
        parts = plain_formula(text).split('"')  # every second one is inside a text
        return [p if at % 2 else "".join(p.split()).upper() for at, p in enumerate(parts)]

    if spelled(wanted) == spelled(found):
        return True
    if re.search(r"[#@\[]", "".join(spelled(wanted)[::2])):  # short forms, which a file writes out
        raise LastingDoubt(Reason.VALUE_REWRITTEN)
    return False


def mismatches(
    argument: str, wanted: Mapping[Place, Any], found: Grid, epoch: datetime
) -> list[Mismatch]:
    """Each cell that differs. Raises Doubt if none does, and one cannot be told."""
    wrong, doubt = [], None
    for place, value in wanted.items():
        try:
            if not holds(value, found.get(place), epoch):
                name = name_of(place)
                wrong.append(
                    Mismatch(argument, {name: _shown(value)}, {name: _shown(found.get(place))})
                )
        except LastingDoubt as raised:
            doubt = raised
    if doubt and not wrong:
        raise doubt
    return wrong


def _shown(value: Any) -> Json:
    if isinstance(value, Formula):
        return f"={value.text or '...'}"
    if isinstance(value, Typed):
        return value.text
    return value.value if isinstance(value, Unsaid) else value
