"""Writes to what lies on a sheet: notes, tables, charts, images, slicers and sparklines."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

from fourgate.core import Failed, JsonObject, Outcome, Passed, Reason
from fourgate.core.readbacks import Mismatch
from fourgate.verify._packs.excel.cells import Area, Place, Reference, holds, name_of
from fourgate.verify._packs.excel.edits import Files, SheetEdit, reported, unclear
from fourgate.verify._packs.excel.formats import rules_on, settings_differences
from fourgate.verify._packs.excel.workbook import Sheet, attribute, each, is_on, text_in
from fourgate.verify._packs.stores import Reply, differences, verdict_on, verdict_on_removal


class NoteEdit(SheetEdit):
    """A write to a cell's note."""

    cell: Reference

    def plan(self, files: Files) -> JsonObject | None:
        """The cell's note."""
        for notes in self.open(files).parts("comments"):
            authors = [author.text or "" for author in each(notes, "authors/author")]
            for note in each(notes, "commentList/comment"):
                if Area.of(note.get("ref")) == self.cell:
                    author = authors[int(note.get("authorId", 0))]
                    return {"text": text_in(note.find("{*}text")), "author": author}
        return None


class DeleteNote(NoteEdit):
    """Deletes a cell's note."""

    def compare(self, files: Files, plan: JsonObject | None, reply: Reply) -> Outcome:
        return verdict_on_removal(was_there=bool(plan), is_there=bool(self.plan(files)))


class SetNote(NoteEdit):
    """Gives a cell a note, perhaps in the place of another."""

    text: str
    author: str | None = None

    def compare(self, files: Files, plan: JsonObject | None, reply: Reply) -> Outcome:
        if (note := self.plan(files)) is None:
            return Failed(Reason.RECORD_MISSING)
        if not holds(self.text, note["text"], files.book.epoch):
            return verdict_on([Mismatch("text", self.text, note["text"])])
        return verdict_on(differences({"author": self.author or None}, note))


class SetTable(SheetEdit):
    """Makes a table, or changes its range and options."""

    name: str | None = None
    range: Reference | None = None
    options: JsonObject = {}

    def plan(self, files: Files) -> dict[str, Element]:
        tables = self.open(files).parts("table")
        return {table.attrib["displayName"].casefold(): table for table in tables}

    def compare(self, files: Files, plan: dict[str, Element], reply: Reply) -> Outcome:
        name = (self.name or reported(reply, "name") or "").casefold()
        if (table := self.plan(files).get(name)) is None or (not self.name and name in plan):
            return Failed(Reason.RECORD_MISSING)
        found = {
            "style": attribute(table, "tableStyleInfo", "name"),
            "header_row": table.get("headerRowCount") != "0",
            "totals_row": table.get("totalsRowCount", "0") != "0",
            "striped_rows": is_on(attribute(table, "tableStyleInfo", "showRowStripes")),
            "striped_columns": is_on(attribute(table, "tableStyleInfo", "showColumnStripes")),
            "first_column": is_on(attribute(table, "tableStyleInfo", "showFirstColumn")),
            "last_column": is_on(attribute(table, "tableStyleInfo", "showLastColumn")),
            "filter_button": table.find("{*}autoFilter") is not None,
        }
        wrong, area = (
            settings_differences("options", self.options, found),
            Area.of(table.get("ref")),
        )
        if self.range and not self._spans(area, self.range, has_totals=found["totals_row"]):
            wrong.append(Mismatch("range", [*self.range], [*area]))
        return verdict_on(wrong)

    def _spans(self, area: Area, wanted: Area, *, has_totals: bool) -> bool:
        """A header row or a totals row that comes or goes moves an edge by one."""
        slack = int(has_totals or bool({"header_row", "totals_row"} & {*self.options}))
        edges = abs(area.top - wanted.top), abs(area.bottom - wanted.bottom)
        return area.columns == wanted.columns and max(edges) <= slack


class SparklineEdit(SheetEdit):
    """A write to the sparklines in a range."""

    range: Reference

    def plan(self, files: Files) -> set[Place]:
        corners = (area.corner for area, _ in rules_on(self.open(files), "sparkline"))
        return {*filter(self.range.covers, corners)}


class AddSparklines(SparklineEdit):
    """Puts a sparkline in each cell of a range."""

    def compare(self, files: Files, plan: set[Place], reply: Reply) -> Outcome:
        is_full = self.plan(files) == {*self.range.places()}
        return Passed() if is_full else Failed(Reason.RECORD_MISSING)


class DeleteSparklines(SparklineEdit):
    """Deletes the sparklines in a range."""

    def compare(self, files: Files, plan: set[Place], reply: Reply) -> Outcome:
        return verdict_on_removal(was_there=bool(plan), is_there=bool(self.plan(files)))


class ObjectEdit(SheetEdit):
    """A write to something that has a name on its sheet."""

    name: str | None = None

    def objects(self, sheet: Sheet) -> Iterator[tuple[str, str | None]]:
        """Each chart, image and slicer, with the cell that its top left corner is in."""
        for drawing in sheet.parts("drawing"):
            for anchor in drawing:
                row, column = (anchor.findtext(f".//{{*}}from/{{*}}{k}") for k in ("row", "col"))
                corner = name_of((int(row) + 1, int(column) + 1)) if row and column else None
                yield attribute(anchor, "//cNvPr", "name", ""), corner

    def plan(self, files: Files) -> dict[str, str | None]:
        if self.sheet not in files.book.sheets:  # a chart may come with a sheet of its own
            return {}
        return {name.casefold(): corner for name, corner in self.objects(self.open(files))}


class AddObject(ObjectEdit):
    """Places a chart, an image or a slicer. If the call gives it no name, the reply does."""

    at: Reference | None = None
    replace: str | None = None

    def compare(self, files: Files, plan: dict[str, str | None], reply: Reply) -> Outcome:
        found, replaced = self.plan(files), (self.replace or "").casefold()
        name = (self.name or self.replace or reported(reply, "name") or "").casefold()
        if not name and not self.at:
            return Passed() if found and not plan else Failed(Reason.RECORD_MISSING)
        if name not in found or (name in plan and name != replaced):
            return Failed(Reason.RECORD_MISSING)
        if replaced in found and replaced != name:
            return Failed(Reason.RECORD_PRESENT)
        wanted = name_of(self.at.corner) if self.at and found[name] else None
        return verdict_on(differences({"at": wanted}, {"at": found[name]}))


class DeleteObject(ObjectEdit):
    """Deletes a chart, an image or a slicer."""

    name: str

    def compare(self, files: Files, plan: dict[str, str | None], reply: Reply) -> Outcome:
        name = self.name.casefold()
        if name not in plan and plan:  # the server makes up names for objects that have none
            raise unclear()
        return verdict_on_removal(was_there=name in plan, is_there=name in self.plan(files))


class PivotTableEdit(ObjectEdit):
    """A write to a pivot table, which has a part of its own in the file."""

    def objects(self, sheet: Sheet) -> Iterator[tuple[str, str | None]]:
        """A table with page filters begins below them, so only the others have a known corner."""
        for table in sheet.parts("pivotTable"):
            corner = name_of(Area.of(attribute(table, "location", "ref")).corner)
            yield table.attrib["name"], None if [*each(table, "pageFields")] else corner


class AddPivotTable(PivotTableEdit, AddObject):
    """Places a pivot table."""


class DeletePivotTable(PivotTableEdit, DeleteObject):
    """Deletes a pivot table."""
