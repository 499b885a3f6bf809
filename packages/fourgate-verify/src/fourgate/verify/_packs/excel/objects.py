"""Writes to what lies on a sheet: notes, tables, charts, images, slicers and sparklines."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

from fourgate.core import Failed, JsonObject, Mismatch, Outcome, Passed, Reason
from fourgate.verify._packs.excel.cells import Area, Reference, holds, name_of
from fourgate.verify._packs.excel.edits import Files, SheetEdit, reported, unclear
from fourgate.verify._packs.excel.formats import rules_on, settings_differences
from fourgate.verify._packs.excel.workbook import Sheet, attribute, each, is_on, text_in
from fourgate.verify._packs.stores import Reply, differences, verdict_on, verdict_on_removal


class DeleteNote(SheetEdit):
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

    def compare(self, files: Files, plan: JsonObject | None, reply: Reply) -> Outcome:
        return verdict_on_removal(was_there=bool(plan), is_there=bool(self.plan(files)))


class SetNote(DeleteNote):
    text: str
    author: str | None = None

    def compare(self, files: Files, plan: JsonObject | None, reply: Reply) -> Outcome:
        if (note := self.plan(files)) is None:
            return Failed(Reason.RECORD_MISSING)
        if not holds(self.text, note["text"], files.book.epoch):
            return verdict_on([Mismatch("text", self.text, note["text"])])
        return verdict_on(differences({"author": self.author or None}, note))


class SetTable(SheetEdit):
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
        # A header row or a totals row that comes or goes moves an edge by one.
        slack = (
            (1, 0, 1, 0)
            if {"header_row", "totals_row"} & {*self.options} or found["totals_row"]
            else (0,) * 4
        )
        if self.range and any(
            abs(a - b) > s for a, b, s in zip(area, self.range, slack, strict=True)
        ):
            wrong.append(Mismatch("range", [*self.range], [*area]))
        return verdict_on(wrong)


class AddSparklines(SheetEdit):
    range: Reference

    def plan(self, files: Files) -> set[tuple[int, int]]:
        corners = (area.corner for area, _ in rules_on(self.open(files), "sparkline"))
        return {*filter(self.range.covers, corners)}

    def compare(self, files: Files, plan: set[tuple[int, int]], reply: Reply) -> Outcome:
        is_full = self.plan(files) == {*self.range.places()}
        return Passed() if is_full else Failed(Reason.RECORD_MISSING)


class DeleteSparklines(AddSparklines):
    def compare(self, files: Files, plan: set[tuple[int, int]], reply: Reply) -> Outcome:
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
    name: str

    def compare(self, files: Files, plan: dict[str, str | None], reply: Reply) -> Outcome:
        name = self.name.casefold()
        if name not in plan and plan:  # the server makes up names for objects that have none
            raise unclear()
        return verdict_on_removal(was_there=name in plan, is_there=name in self.plan(files))


class PivotTableEdit(ObjectEdit):
    def objects(self, sheet: Sheet) -> Iterator[tuple[str, str | None]]:
        """A table with page filters begins below them, so only the others have a known corner."""
        for table in sheet.parts("pivotTable"):
            corner = name_of(Area.of(attribute(table, "location", "ref")).corner)
            yield table.attrib["name"], None if [*each(table, "pageFields")] else corner


class AddPivotTable(PivotTableEdit, AddObject):
    pass


class DeletePivotTable(PivotTableEdit, DeleteObject):
    pass
