"""Published keepers of records and documents for measure.py, laid out as in more_servers.py."""

import json

from board_servers import ODD_TEXTS
from corpus import CITIES, Words, server
from more_servers import unusual


@server("jsoncrm", "jsoncrm mcp", pip="jsoncrm==1.0.1 mcp==1.30.0")
def jsoncrm(n, folder):
    w = Words(n)
    if not (leads := folder / "leads.json").exists():
        leads.write_text("[]")

    def item(**fields):
        return {"database_file": str(leads), "item_json": fields, "apply": True}

    for id_ in (w.slug, f"{w.slug}-b"):
        yield "add", item(id=id_, name=w.person(), company=w.project, notes=w.sentence())
    yield "update", item(id=w.slug, notes=w.sentence())
    yield "delete", item(id=f"{w.slug}-b")


@unusual("jsoncrm")
def _(ok, folder):
    leads = {"database_file": str(folder / "leads.json"), "apply": True}
    for n, text in enumerate(ODD_TEXTS * 2):
        lead = {"id": f"odd-{n}", "name": text, "company": "Acme Ltd", "notes": text}
        ok("add", {**leads, "item_json": lead})
        ok("update", {**leads, "item_json": {"id": lead["id"], "notes": f"{text}, once more"}})
    ok("update", {**leads, "item_json": {"id": "odd-1", "notes": None}})
    ok("delete", {**leads, "item_json": {"id": "odd-1"}})
    ok("delete", {**leads, "item_json": {"id": "odd-2"}, "apply": False, "dry_run": True})


@server("clinotes", "clinotes-mcp", pip="clinotes==0.1.1 mcp==1.30.0", setup="clinotes init")
def clinotes(n, folder):
    w = Words(n)
    yield "note_decision", {"title": w.title(), "why": w.sentence(), "alternatives": [w.title()]}
    yield "note_learned", {"title": w.title(), "body": w.markdown()}


@unusual("clinotes")
def _(ok, folder):
    for text in ODD_TEXTS * 2:
        ok("note_decision", {"title": text, "why": text, "alternatives": []})
        ok("note_learned", {"title": text, "body": f"---\n{text}\n---"})


@server("spreadsheet", "mcp-server-spreadsheet", pip="mcp-server-spreadsheet==0.3.3")
def spreadsheet(n, folder):
    w = Words(n)
    book, name = {"file": f"{folder}/{w.slug}.xlsx"}, f"{w.pick(*CITIES)} costs"
    yield "create_workbook_file", book
    rows = [["Task", "Owner", "Cost"], [w.title(), w.person(), w.number()]]
    yield "write_range", {**book, "start_cell": "A1", "data": rows}
    yield "append_rows", {**book, "data": [[w.title(), w.person(), w.number()]]}
    yield "insert_rows", {**book, "row": 2, "data": [[w.title(), w.person(), w.number()]]}
    yield "write_cell", {**book, "cell": w.pick("A2", "B3", "D1"), "value": w.sentence()}
    yield "delete_rows", {**book, "row": 2}
    yield "add_sheet", {**book, "name": f"Draft {n}"}
    yield "rename_sheet", {**book, "old_name": f"Draft {n}", "new_name": name}
    yield "delete_sheet", {**book, "name": name}


@unusual("spreadsheet")
def _(ok, folder):
    for extension in ("xlsx", "csv", "ods"):
        book = {"file": f"{folder}/odd.{extension}"}
        ok("create_workbook_file", book)
        for value in (*ODD_TEXTS, "=A2*2", "007", "7", 7.0, "1e3", "1000", True, "TRUE", None):
            ok("write_cell", {**book, "cell": "B3", "value": value})
        ok("append_rows", {**book, "data": [[f"Row {n}", n, "2027-03-01"] for n in range(120)]})
        ok("append_rows", {**book, "data": [["After many rows", "Ana Souza", 12]]})
        ok("write_cell", {**book, "cell": "AZ900", "value": "Far from the others"})
    book = {"file": f"{folder}/odd.xlsx"}
    for name in ("Twice over", "twice over", "A name of more than thirty-one letters"):
        ok("add_sheet", {**book, "name": name})
    ok("append_rows", {**book, "sheet": "Twice over", "data": [["On another sheet", "Tom", 3]]})


@server("thinking", "mcp-sequential-thinking", pip="mcp-sequential-thinking==0.7.0")
def thinking(n, folder):
    w = Words(n)
    reply = yield "create_session", {"title": w.project}
    log = {"session_id": json.loads(reply)["session_id"]}
    for step in "ab":
        note = {"content": w.sentence(), "kind": w.pick("note", "decision", "risk")}
        reply = yield "add_step", {**log, **note, "request_id": f"{w.slug}-{step}"}
    version = {"expected_version": json.loads(reply)["version"], "request_id": f"{w.slug}-c"}
    yield "delete_session", log | version


@unusual("thinking")
def _(ok, folder):
    for text in ODD_TEXTS:
        log = {"session_id": json.loads(ok("create_session", {"title": text}))["session_id"]}
    for n, text in enumerate([*ODD_TEXTS * 3, *(f"Step {n}. " * 300 for n in range(8))]):
        kind = ("note", "decision", "risk")[n % 3]
        step = {**log, "content": f"{text} ({n})", "kind": kind, "request_id": f"odd-{n}"}
        ok("add_step", step)
    ok("add_step", step)
    ok("add_step", step | {"content": "A short one after the long ones", "request_id": "odd-z"})


@server("docx", "docx-mcp", pip="docx-mcp-server==0.7.4 mcp==1.30.0")
def docx(n, folder):
    w = Words(n)
    text = f"# {w.title()}\n\n{w.title()}\n\n| Task | Owner |\n|---|---|\n| {w.title()} | Ana |\n"
    yield "create_from_markdown", {"output_path": f"{folder}/{w.slug}.docx", "markdown": text}
    yield "modify_cell", {"table_idx": 0, "row": 1, "col": 1, "text": w.sentence()}
    yield "add_table_row", {"table_idx": 0, "cells": [w.title(), w.person()]}
    yield "set_properties", {"title": w.project, "creator": w.person()}
    yield "set_custom_property", {"name": f"Owner of {w.slug}", "value": w.title()}
    yield "create_style", {"name": w.project, "style_type": "paragraph"}
    yield "delete_style", {"name": w.project}


@unusual("docx")
def _(ok, folder):
    for text in ODD_TEXTS:
        ok("modify_cell", {"table_idx": 0, "row": 1, "col": 1, "text": text})
        ok("add_table_row", {"table_idx": 0, "cells": [text, "Ana Souza"]})
        ok("set_properties", {"title": text, "creator": ""})
        ok("set_custom_property", {"name": "The same name", "value": text})
    ok("add_table_row", {"table_idx": 0, "cells": ["Kept", "Kept too", "Beyond the last column"]})
    ok("modify_cell", {"table_idx": 0, "row": 0, "col": 0, "text": "Untracked", "tracked": False})
    ok("create_style", {"name": "Odd & Ends", "style_type": "character"})
    ok("delete_style", {"name": "odd & ends"})
    ok("create_from_markdown", {"output_path": f"{folder}/plain.docx", "markdown": "No heading"})
