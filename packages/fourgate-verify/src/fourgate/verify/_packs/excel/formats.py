"""Writes to how a sheet looks: styles, merges, rules and layout."""

import json
import re
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar
from xml.etree.ElementTree import Element

from openpyxl.utils import column_index_from_string

from fourgate.core import Failed, JsonObject, Outcome, Passed, Reason, look_up
from fourgate.core.readbacks import Gap, Mismatch
from fourgate.verify._packs.excel.cells import Area, Place, Reference, name_of
from fourgate.verify._packs.excel.edits import Files, SheetEdit
from fourgate.verify._packs.excel.workbook import Sheet, attribute, each, is_on
from fourgate.verify._packs.stores import Reply, differences, verdict_on, verdict_on_removal


def _rgb(color: str | None) -> str | None:
    return color and color.strip()[-6:].upper()


def settings_differences(argument: str, sent: JsonObject, found: JsonObject) -> list[Mismatch]:
    """Where an object of options is not as the file has it. `found` has a path for each."""
    wanted = _options(sent, found)
    return [m._replace(path=f"{argument}.{m.path}") for m in differences(wanted, found)]


def _options(sent: JsonObject, like: JsonObject) -> JsonObject:
    """What was sent for each path of `like`. To the server, "12" is 12 where a number belongs."""
    options = {path: v for path in like if not isinstance(v := look_up(sent, path), Gap)}
    for path, value in options.items():
        if isinstance(value, str) and isinstance(like[path], int | float):
            options[path] = json.loads(value.lower())
    return options


def verdict_on_styles(sheet: Sheet, wanted: Mapping[Place, JsonObject]) -> Outcome:
    if not wanted:
        return Passed()
    rows, columns = zip(*wanted, strict=True)
    found = sheet.styles(Area(min(rows), min(columns), max(rows), max(columns)))
    # The file keeps no style for the cells that a merge hides.
    merged = merges_in(sheet)
    return verdict_on(
        [
            Mismatch(f"style.{key}", {name_of(place): value}, {name_of(place): held})
            for place, style in wanted.items()
            for key, value, held in differences(style, found.get(place, sheet.book.styles[0]))
            if not any(area.covers(place) and place != area.corner for area in merged)
        ]
    )


def merges_in(sheet: Sheet) -> list[Area]:
    return [Area.of(merge.get("ref")) for merge in each(sheet.outline, "mergeCells/mergeCell")]


class FormatRange(SheetEdit):
    """Sets parts of the style of each cell in a range."""

    range: Reference
    style: JsonObject

    def compare(self, files: Files, plan: None, reply: Reply) -> Outcome:
        style = _options(self.style, files.book.styles[0])
        style |= {key: _rgb(value) for key, value in style.items() if key.endswith("_color")}
        if style.get("border_style") in (None, "none"):
            style["border_color"] = None
        return verdict_on_styles(self.open(files), dict.fromkeys(self.range.places(), style))


class MergeCells(SheetEdit):
    """Merges a range, or splits it again."""

    range: Reference
    action: str = "merge"

    def plan(self, files: Files) -> bool:
        return self.range in merges_in(self.open(files))

    def compare(self, files: Files, plan: bool, reply: Reply) -> Outcome:
        if self.action == "merge":
            return Passed() if self.plan(files) else Failed(Reason.RECORD_MISSING)
        return verdict_on_removal(was_there=plan, is_there=self.plan(files))


def rules_on(sheet: Sheet, kind: str) -> Iterator[tuple[Area, Element]]:
    """Each conditional format, data validation or sparkline, with each area that it is for."""
    for element in each(sheet.outline, f"//{kind}"):
        areas = element.get("sqref") or element.findtext("{*}sqref") or ""
        for area in areas.split():
            for rule in [*each(element, "cfRule")] or [element]:
                yield Area.of(area), rule


class AddRule(SheetEdit):
    """A rule may be on a range many times, so the evidence is that there is one more like it."""

    kind: ClassVar[str]

    range: Reference
    rule: JsonObject

    @property
    def adds_up(self) -> bool:
        return True

    @abstractmethod
    def wanted(self) -> JsonObject:
        """The attributes that the rule's element must have."""

    def plan(self, files: Files) -> int:
        rules = (rule for area, rule in rules_on(self.open(files), self.kind) if area == self.range)
        return sum(
            not differences(self.wanted(), {"operator": "between", **r.attrib}) for r in rules
        )

    def compare(self, files: Files, plan: int, reply: Reply) -> Outcome:
        return Passed() if self.plan(files) > plan else Failed(Reason.RECORD_MISSING)


_CONDITIONS = {
    "cell_value": "cellIs",
    "formula": "expression",
    "top": "top10",
    "bottom": "top10",
    "below_average": "aboveAverage",
    "duplicate": "duplicateValues",
    "unique": "uniqueValues",
    "date": "timePeriod",
    "blanks": "containsBlanks",
    "no_blanks": "notContainsBlanks",
    "errors": "containsErrors",
    "no_errors": "notContainsErrors",
}


def _camel_case(name: str) -> str:
    return re.sub(r"_(\w)", lambda letter: letter[1].upper(), name)


class AddConditionalFormat(AddRule):
    """Adds a conditional format."""

    kind = "conditionalFormatting"

    def wanted(self) -> JsonObject:
        name = self.rule["type"]
        return {
            "type": _CONDITIONS.get(name) or _camel_case(name),
            "operator": self.rule.get("operator"),
            "text": self.rule.get("text"),
        }


class AddDataValidation(AddRule):
    """Adds a data validation."""

    kind = "dataValidation"

    def wanted(self) -> JsonObject:
        compares = self.rule["type"] not in ("list", "custom")
        return {
            "type": _camel_case(self.rule["type"]),
            "operator": self.rule.get("operator") if compares else None,
        }


class SetLayout(SheetEdit):
    """Sets any of a sheet's sizes, panes, view options and the like."""

    layout: JsonObject

    def compare(self, files: Files, plan: None, reply: Reply) -> Outcome:
        sheet, layout = self.open(files), dict(self.layout)
        layout["tab_color"] = _rgb(layout.get("tab_color"))
        if layout.get("freeze_panes"):
            layout["freeze_panes"] = name_of(Area.of(layout["freeze_panes"]).corner)
        wrong = settings_differences("layout", layout, self._settings(sheet))
        for option, wanted, found in self._lines(sheet):
            if wanted != found:
                wrong.append(Mismatch(f"layout.{option}", wanted, found))
        return verdict_on(wrong)

    def _settings(self, sheet: Sheet) -> JsonObject:
        def setting(path: str, name: str, default: str | None = None) -> Any:
            return attribute(sheet.outline, path, name, default)

        view, pane = "sheetViews/sheetView", "sheetViews/sheetView/pane"
        frozen = [int(float(setting(pane, axis, "0"))) + 1 for axis in ("ySplit", "xSplit")]
        is_visible = sheet.book.sheets[self.sheet].get("state", "visible") == "visible"
        return {
            "freeze_panes": name_of((frozen[0], frozen[1])),
            "tab_color": _rgb(setting("sheetPr/tabColor", "rgb")),
            "visibility": "visible" if is_visible else "hidden",
            "position": [*sheet.book.sheets].index(self.sheet) + 1,
            "protection.enabled": is_on(setting("sheetProtection", "sheet")),
            "print_setup.orientation": setting("pageSetup", "orientation"),
            "print_setup.scale": int(setting("pageSetup", "scale", "100")),
            "view.zoom": int(setting(view, "zoomScale", "100")),
            "view.gridlines": is_on(setting(view, "showGridLines", "1")),
            "view.headings": is_on(setting(view, "showRowColHeaders", "1")),
            "view.show_formulas": is_on(setting(view, "showFormulas")),
            "view.right_to_left": is_on(setting(view, "rightToLeft")),
        }

    def _lines(self, sheet: Sheet) -> Iterator[tuple[str, Any, Any]]:
        """For each size or hiding that the call sets: the option, and what is wanted and found."""
        sent = {key: value for key, value in self.layout.items() if value}
        fitted = {letter.strip().upper() for letter in sent.get("autofit_columns", [])}
        for letter, width in sent.get("column_widths_chars", {}).items():
            if (letter := letter.strip().upper()) not in fitted:
                column = _line(sheet, "columns", column_index_from_string(letter))
                yield "column_widths_chars", _size(width), _size(column.get("width"))
        for number, height in sent.get("row_heights_pt", {}).items():
            yield (
                "row_heights_pt",
                _size(height),
                _size(_line(sheet, "rows", int(number)).get("ht")),
            )
        for axis in ("rows", "columns"):
            changes = [c for c in sent.get(axis, []) if c["action"] in ("hide", "show")]
            spans = [(_span(c["span"], axis), c["action"] == "hide") for c in changes]
            for end in {end for span, _ in spans for end in (span[0], span[-1])}:
                is_hidden = [hides for span, hides in spans if end in span][-1]
                yield axis, is_hidden, is_on(_line(sheet, axis, end).get("hidden"))


def _size(value: Any) -> float | None:
    return None if value is None else round(float(value), 6)


def _span(text: str, axis: str) -> range:
    area = Area.of(text if ":" in text else f"{text}:{text}")
    return area.rows if axis == "rows" else area.columns


def _line(sheet: Sheet, axis: str, number: int) -> dict[str, str]:
    """The attributes of a row or a column."""
    if axis == "rows":
        return next((row.attrib for row in sheet.rows(number, number).values()), {})
    columns = (column.attrib for column in each(sheet.outline, "cols/col"))
    return next((c for c in columns if int(c["min"]) <= number <= int(c["max"])), {})
