"""Writes to what cells hold."""

import csv
import math
import re
from io import StringIO
from typing import Any

from openpyxl.formula.tokenizer import TokenizerError
from openpyxl.formula.translate import Translator, TranslatorError

from fourgate.core import Failed, JsonObject, Outcome, Reason, Unknown
from fourgate.core.readbacks import Mismatch
from fourgate.verify._packs.excel.cells import (
    WHOLE_SHEET,
    Area,
    Day,
    Formula,
    Grid,
    Place,
    Reference,
    Typed,
    Unsaid,
    holds,
    is_number,
    moved,
    name_of,
    plain_formula,
    sent_value,
)
from fourgate.verify._packs.excel.edits import (
    Edit,
    Files,
    SheetEdit,
    first_fault,
    reported,
    unclear,
    verdict_on_cells,
)
from fourgate.verify._packs.excel.formats import merges_in, rules_on, verdict_on_styles
from fourgate.verify._packs.excel.workbook import Sheet, each
from fourgate.verify._packs.stores import Reply, verdict_on, verdict_on_no_match

DELIMITERS = {"comma": ",", "semicolon": ";", "tab": "\t", "pipe": "|"}
_RULES_CLEARED = {
    "formats": ["conditionalFormatting"],
    "rules": ["conditionalFormatting", "dataValidation"],
    "all": ["conditionalFormatting", "dataValidation"],
}


def _from_corner(at: Area, rows: list[list[Any]]) -> Grid:
    return {
        (at.top + down, at.left + right): value
        for down, row in enumerate(rows)
        for right, value in enumerate(row)
    }


class WriteRange(SheetEdit):
    """Writes a block of values, and makes links of some."""

    at: Reference
    rows: list[list[str | bool | int | float | None]]
    links: list[JsonObject] = []

    def compare(self, files: Files, plan: None, reply: Reply) -> Outcome:
        sheet, epoch = self.open(files), files.book.epoch
        wanted = _from_corner(self.at, [[sent_value(v, epoch) for v in row] for row in self.rows])
        return first_fault(verdict_on_cells("rows", sheet, wanted), self._verdict_on_links(sheet))

    def _verdict_on_links(self, sheet: Sheet) -> Outcome:
        def plain(target: str) -> str:
            return re.sub(r"['$]", "", target).upper() if target[:1] == "#" else target

        found = {}
        for link in each(sheet.outline, "hyperlinks/hyperlink") if self.links else ():
            outside, place = sheet.book.followed(sheet.name, link), link.get("location")
            target = (outside.target if outside else "") + (f"#{place}" if place else "")
            found[Area.of(link.get("ref"))] = [plain(target), link.get("tooltip") or None]
        wanted = {
            Area.of(link["cell"]): [plain(link["target"].strip()), link.get("tooltip") or None]
            for link in self.links
        }
        wrong = [place for place, link in wanted.items() if found.get(place) != link]
        return verdict_on([Mismatch("links", wanted[place], found.get(place)) for place in wrong])


class ClearRange(SheetEdit):
    """Takes the values, formats or rules off a range."""

    range: Reference
    clear: str = "contents"

    def compare(self, files: Files, plan: None, reply: Reply) -> Outcome:
        sheet, outcomes = self.open(files), []
        if self.clear in ("contents", "all"):
            outcomes.append(
                verdict_on_cells("range", sheet, dict.fromkeys(sheet.values(self.range)))
            )
        if self.clear in ("formats", "all"):
            plain = dict.fromkeys(sheet.styles(self.range), files.book.styles[0])
            outcomes.append(verdict_on_styles(sheet, plain))
        for kind in _RULES_CLEARED.get(self.clear, ()):
            if any(area.overlaps(self.range) for area, _ in rules_on(sheet, kind)):
                outcomes.append(Failed(Reason.RECORD_PRESENT))
        return first_fault(*outcomes)


def pasted(value: Any, origin: Place, destination: Place) -> Any:
    """A value as it is once copied: a formula's relative references move along with it."""
    if not isinstance(value, Formula) or value.text is None or re.search(r"[\[#]|_xl", value.text):
        return moved(value)
    try:
        formula = Translator(f"={value.text}", name_of(origin))
        return Formula(formula.translate_formula(name_of(destination))[1:])
    except (TokenizerError, TranslatorError):
        return Formula()


class CopyRange(SheetEdit):
    """Pastes a range's values, formats or both in another place."""

    range: Reference
    at: Reference
    to_sheet: str | None = None
    paste: str = "all"
    transpose: bool = False
    skip_blanks: bool = False

    def plan(self, files: Files) -> tuple[Grid, Grid]:
        source = self.open(files)
        values, styles = source.values(self.range), source.styles(self.range)
        merged = [area for area in merges_in(source) if area.overlaps(self.range)]
        wanted_values, wanted_styles = {}, {}
        for origin in values if self.skip_blanks else self.range.places():
            offsets = [origin[0] - self.range.top, origin[1] - self.range.left]
            down, right = reversed(offsets) if self.transpose else offsets
            place, value = (self.at.top + down, self.at.left + right), values.get(origin)
            if self.paste == "values" and isinstance(value, Formula):
                value = Unsaid.RESULT
            if self.paste != "formats":
                wanted_values[place] = (
                    moved(value) if self.transpose else pasted(value, origin, place)
                )
            if self.paste in ("all", "formats") and not any(m.covers(origin) for m in merged):
                wanted_styles[place] = styles.get(origin, files.book.styles[0])
        return wanted_values, wanted_styles

    def compare(self, files: Files, plan: tuple[Grid, Grid], reply: Reply) -> Outcome:
        target = files.book.sheet(self.to_sheet or self.sheet)
        return first_fault(
            verdict_on_cells("range", target, plan[0]), verdict_on_styles(target, plan[1])
        )


class ReplaceCells(Edit):
    """Replaces a text in every cell, and reads the result as if it were typed in."""

    query: str
    replacement: str
    sheet: str | None = None
    exact: bool = False
    case_sensitive: bool = False
    in_formulas: bool = True

    @property
    def adds_up(self) -> bool:
        return self.query.lower() in self.replacement.lower()

    def plan(self, files: Files) -> dict[str, Grid]:
        query = rf"\A{re.escape(self.query)}\Z" if self.exact else re.escape(self.query)
        pattern = re.compile(query, re.NOFLAG if self.case_sensitive else re.IGNORECASE)
        wanted: dict[str, Grid] = {}
        for name in files.book.sheets if self.sheet is None else [self.sheet]:
            for place, text in self._texts(files.book.sheet(name)).items():
                if (new := pattern.sub(lambda _: self.replacement, text)) != text:
                    wanted.setdefault(name, {})[place] = Typed(new)
        return wanted

    def _texts(self, sheet: Sheet) -> dict[Place, str]:
        """What is searched. Dates, truth values, errors and array formulas are left alone."""
        texts = {}
        for place, value in sheet.values().items():
            if isinstance(value, str):
                texts[place] = value
            elif is_number(value) and not isinstance(value, Day):
                texts[place] = str(int(value) if value == int(value) else value)
            elif isinstance(value, Formula) and value.text and self.in_formulas:
                texts[place] = f"={plain_formula(value.text)}"
        skipped = sheet.errors() | {array.corner for array in sheet.arrays}
        return {place: text for place, text in texts.items() if place not in skipped}

    def compare(self, files: Files, plan: dict[str, Grid], reply: Reply) -> Outcome:
        if not plan:
            return verdict_on_no_match(reported=bool(reported(reply, "replaced")))
        sheets = ((files.book.sheet(name), cells) for name, cells in plan.items())
        return first_fault(*(verdict_on_cells("replacement", *each) for each in sheets))


class GoalSeek(SheetEdit):
    """Stores the input that the server found for a formula's target."""

    changing_cell: Reference

    def compare(self, files: Files, plan: None, reply: Reply) -> Outcome:
        if reported(reply, "converged") is False:
            return Unknown(Reason.NOTHING_WRITTEN)
        if not is_number(value := reported(reply, "value")):
            raise unclear()
        return verdict_on_cells(
            "changing_cell", self.open(files), {self.changing_cell.corner: value}
        )


def _records(content: bytes, encoding: str, delimiter: str) -> list[list[str]]:
    text = content.decode("utf-8-sig" if encoding == "utf-8" else encoding)
    first_record = re.sub(r'"[^"]*"', "", text[:65_536]).partition("\n")[0]
    separator = DELIMITERS.get(delimiter) or max(DELIMITERS.values(), key=first_record.count)
    try:
        return [*csv.reader(StringIO(text, newline=""), delimiter=separator)]
    except csv.Error:
        raise unclear() from None


class ImportCsv(SheetEdit):
    """Fills a sheet from a CSV file."""

    csv_path: str
    at: Reference = Area(1, 1, 1, 1)
    delimiter: str = "auto"
    encoding: str = "utf-8"
    decimal: str = "."
    date_order: str = "ymd"
    as_text: bool = False

    def plan(self, files: Files) -> Grid:
        def stored(text: str) -> str | Typed:
            is_text = self.as_text or text.startswith("=")
            return text if is_text else Typed(text, self.decimal, self.date_order)

        records = _records(files.content(self.csv_path), self.encoding, self.delimiter)
        return _from_corner(self.at, [[stored(text) for text in record] for record in records])

    def compare(self, files: Files, plan: Grid, reply: Reply) -> Outcome:
        return verdict_on_cells("csv_path", self.open(files), plan)


class ExportCsv(SheetEdit):
    """Saves a range as a CSV file, and leaves the workbook as it is."""

    csv_path: str
    range: Reference | None = None
    formatted: bool = False
    delimiter: str = "comma"
    encoding: str = "utf-8"
    escape_formulas: bool = True

    @property
    def saved_path(self) -> str:
        return self.csv_path

    def compare(self, files: Files, plan: None, reply: Reply) -> Outcome:
        """Compares texts and plain numbers. How the others are spelled is the server's choice."""
        records = _records(files.content(self.csv_path), self.encoding, self.delimiter)
        values = self.open(files).values(self.range or WHOLE_SHEET)
        fields = _from_corner(Area.of(reported(reply, "range")), records)
        wrong = []
        for place, value in values.items():
            field = fields.get(place, "")
            if isinstance(value, str) and not self.formatted:
                is_escaped = self.escape_formulas and field[:1] == "'" and field[1:] == value
                is_right = is_escaped or holds(value, field, files.book.epoch)
            elif is_number(value) and not self.formatted and not isinstance(value, Day):
                is_right = bool(field) and math.isclose(float(field), value, rel_tol=1e-9)
            else:
                continue
            if not is_right:
                wrong.append(Mismatch("csv_path", {name_of(place): value}, {name_of(place): field}))
        return verdict_on(wrong) if records or not values else Failed(Reason.RECORD_MISSING)
