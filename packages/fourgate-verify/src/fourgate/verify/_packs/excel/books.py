"""Writes to a workbook as a whole: its file, its sheets, its names and its settings."""

from base64 import b64decode

from fourgate.core import Failed, JsonObject, Outcome, Passed, Reason
from fourgate.core.readbacks import Mismatch
from fourgate.verify._packs.excel.cells import LAST_COLUMN, Area, Grid, is_same_formula, moved
from fourgate.verify._packs.excel.edits import Edit, Files, SheetEdit, unclear, verdict_on_cells
from fourgate.verify._packs.excel.formats import settings_differences
from fourgate.verify._packs.excel.rearranging import ROWS_FOLLOWED
from fourgate.verify._packs.excel.workbook import Missing, Sheet, Workbook, attribute, each, is_on
from fourgate.verify._packs.stores import Reply, differences, verdict_on, verdict_on_removal

_TOP_ROWS = Area(1, 1, ROWS_FOLLOWED, LAST_COLUMN)


def _top_of(sheet: Sheet) -> Grid:
    return {place: moved(value) for place, value in sheet.values(_TOP_ROWS).items()}


class CreateWorkbook(Edit):
    """Makes an empty workbook, perhaps in the place of another."""

    sheets: list[str] | None = None

    def compare(self, files: Files, plan: None, reply: Reply) -> Outcome:
        names = [*files.book.sheets]
        if wrong := differences({"sheets": self.sheets or ["Sheet1"]}, {"sheets": names}):
            return verdict_on(wrong)
        is_empty = not any(_top_of(files.book.sheet(name)) for name in names)
        return Passed() if is_empty else Failed(Reason.STATE_UNCHANGED)


class ImportWorkbook(Edit):
    """Stores a workbook that comes with the call."""

    content_base64: str

    def compare(self, files: Files, plan: None, reply: Reply) -> Outcome:
        content = b64decode(self.content_base64)
        if content == files.content(self.path):
            return Passed()
        # The server takes out macros and unsafe links, so only the sheets can be compared.
        sent = Workbook(content)
        if wrong := differences(
            {"content_base64": [*sent.sheets]}, {"content_base64": [*files.book.sheets]}
        ):
            return verdict_on(wrong)
        for name in sent.sheets:
            outcome = verdict_on_cells(
                "content_base64", files.book.sheet(name), _top_of(sent.sheet(name))
            )
            if not isinstance(outcome, Passed):
                return outcome
        return Passed()


class SheetListEdit(Edit):
    """A write whose evidence is the list of sheets before and after it."""

    def plan(self, files: Files) -> list[str]:
        return [*files.book.sheets]


class CreateSheet(SheetListEdit):
    """Adds an empty sheet."""

    new_name: str
    position: int | None = None

    def compare(self, files: Files, plan: list[str], reply: Reply) -> Outcome:
        names = self.plan(files)
        if self.new_name not in names:
            return Failed(Reason.RECORD_MISSING)
        if self.new_name in plan:
            return Failed(Reason.STATE_UNCHANGED)
        wanted = self.position and min(self.position, len(plan) + 1)
        return verdict_on(
            differences({"position": wanted}, {"position": names.index(self.new_name) + 1})
        )


class RenameSheet(SheetListEdit):
    """Renames a sheet."""

    sheet: str
    new_name: str

    def compare(self, files: Files, plan: list[str], reply: Reply) -> Outcome:
        names = self.plan(files)
        if self.sheet not in plan:
            return Failed(Reason.NOTHING_TO_CHANGE)
        if self.new_name not in names:
            return Failed(Reason.RECORD_MISSING)
        is_left = self.sheet in names and self.sheet != self.new_name
        return Failed(Reason.RECORD_PRESENT) if is_left else Passed()


class DeleteSheet(SheetListEdit):
    """Deletes a sheet."""

    sheet: str

    def compare(self, files: Files, plan: list[str], reply: Reply) -> Outcome:
        return verdict_on_removal(
            was_there=self.sheet in plan, is_there=self.sheet in self.plan(files)
        )


class CopySheet(SheetEdit):
    """Copies a sheet to a new one."""

    new_name: str

    def plan(self, files: Files) -> Grid:
        if self.new_name in files.book.sheets:
            raise unclear()
        return _top_of(self.open(files))

    def compare(self, files: Files, plan: Grid, reply: Reply) -> Outcome:
        return verdict_on_cells("sheet", files.book.sheet(self.new_name), plan)


class NameEdit(Edit):
    """A write to a defined name, of the workbook or of one sheet."""

    name: str
    sheet: str | None = None

    def plan(self, files: Files) -> str | None:
        """What the name refers to in its scope, if it is defined."""
        if self.sheet and self.sheet not in files.book.sheets:
            raise Missing
        scope = str([*files.book.sheets].index(self.sheet)) if self.sheet else None
        names = each(files.book.root, "definedNames/definedName")
        key = (self.name, scope)
        return next((n.text for n in names if (n.get("name"), n.get("localSheetId")) == key), None)


class DeleteName(NameEdit):
    """Deletes a defined name."""

    def compare(self, files: Files, plan: str | None, reply: Reply) -> Outcome:
        return verdict_on_removal(was_there=bool(plan), is_there=bool(self.plan(files)))


class SetName(NameEdit):
    """Defines a name, perhaps anew."""

    refers_to: str

    def compare(self, files: Files, plan: str | None, reply: Reply) -> Outcome:
        if (found := self.plan(files)) is None:
            return Failed(Reason.RECORD_MISSING)
        is_same = is_same_formula(self.refers_to.removeprefix("="), found)
        return verdict_on([] if is_same else [Mismatch("refers_to", self.refers_to, found)])


class SetSettings(Edit):
    """Sets any of a workbook's properties and calculation options."""

    settings: JsonObject

    def compare(self, files: Files, plan: None, reply: Reply) -> Outcome:
        book = files.book

        def text(kind: str, tag: str) -> str:
            parts = map(book.part, book.related("", f"{kind}-properties"))
            return next((found.text or "" for part in parts for found in each(part, tag)), "")

        mode = attribute(book.root, "calcPr", "calcMode", "auto")
        is_locked = is_on(attribute(book.root, "workbookProtection", "lockStructure"))
        found = {
            "doc_properties.title": text("core", "title"),
            "doc_properties.subject": text("core", "subject"),
            "doc_properties.author": text("core", "creator"),
            "doc_properties.keywords": text("core", "keywords"),
            "doc_properties.company": text("extended", "Company"),
            "calculation.mode": "auto_except_tables" if mode == "autoNoTable" else mode,
            "calculation.iterative": is_on(attribute(book.root, "calcPr", "iterate")),
            "calculation.max_iterations": int(attribute(book.root, "calcPr", "iterateCount", 100)),
            "calculation.max_change": float(attribute(book.root, "calcPr", "iterateDelta", 0.001)),
            "structure_protection.enabled": is_locked,
        }
        return verdict_on(settings_differences("settings", self.settings, found))
