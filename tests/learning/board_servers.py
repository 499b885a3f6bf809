"""Published boards and issue trackers for measure.py, laid out as in more_servers.py."""

import json

from corpus import Words, find, server
from more_servers import unusual
from tracker_servers import in_days

# Texts that servers are apt to trim, split, escape or take for something else.
ODD_TEXTS = [
    "  Padded on both sides  ",
    "Error: the file was not found",
    "The same text twice over",
    "The same text twice over",
    "Has #tags, [brackets] and *stars*: see <b>this</b> & `that`",
    "A long one, " + "which goes on and on, " * 12 + "and ends here",
    "請求書を確認する",
    "42",
]


@server("tasker", "tasker mcp", pip="mcp-tasker==1.8.1 mcp==1.30.0", setup="tasker init")
def tasker(n, folder):
    w = Words(n)

    def ref(reply):
        return find(r"\bs\d+(?:t\d+)?", reply)

    root = ref((yield "create_task", {"title": w.title(), "description": w.sentence()}))
    task = {"task_ref": ref((yield "create_task", {"title": w.title(), "parent": root}))}
    yield "edit_task", {**task, "title": w.title(), "description": w.sentence()}
    yield "start_task", task
    yield "finish_task", task
    yield "cancel_task", {"task_ref": ref((yield "create_task", {"title": w.title()}))}


@unusual("tasker")
def _(ok, folder):
    for text in ODD_TEXTS:
        task = {"task_ref": find(r"\bs\d+", ok("create_task", {"title": text}))}
        ok("edit_task", {**task, "description": f"{text}\n\n## Notes\n\n{text}"})
    ok("edit_task", {**task, "title": "starts in lower case", "slug": "Another Slug"})
    ok("edit_task", {**task, "title": "starts in lower case"})
    ok("create_task", {"title": "A part of it", "parent": task["task_ref"]})
    for _ in range(2):
        ok("finish_task", {**task, "force": True})
    ok("edit_task", {**task, "title": "Changed once it was done"})
    ok("create_task", {"title": "A part of what is done", "parent": task["task_ref"]})


@server("runloq", "runloq-mcp", pip="runloq==0.1.1 mcp==1.30.0", setup="runloq init")
def runloq(n, folder):
    w = Words(n)
    new = {"title": w.title(), "description": w.markdown(), "priority": w.pick("P1", "P2")}
    issue = {"id": json.loads((yield "create_issue", new))["id"]}
    yield "update_issue", {**issue, "title": w.title(), "status": "in_progress"}
    yield "comment_issue", {**issue, "message": w.sentence()}
    yield "close_issue", {**issue, "resolution": w.sentence()}


@unusual("runloq")
def _(ok, folder):
    def add(title, **more):
        return {"id": json.loads(ok("create_issue", {"title": title, **more}))["id"]}

    issue = add("Gets many comments", type="epic")
    for text in ODD_TEXTS:
        ok("update_issue", {**add(text), "title": text, "status": "in_progress"})
        ok("comment_issue", {**issue, "message": text})
    for days in (-400, 400):
        ok("close_issue", add("Far from today", scheduled_at=in_days(days), recurrence="weekly"))
    ok("update_issue", {**add("Is blocked"), "blocked_by": issue["id"]})
    ok("close_issue", {**issue, "status": "cancelled", "resolution": "Nobody needs it now"})
    ok("close_issue", {**issue, "resolution": "Closed for the second time"})
    ok("update_issue", {"id": issue["id"], "title": "Changed once it was closed"})


@server("tackit", "tackit mcp", pip="tackit==0.9.2 mcp==1.30.0", setup="tackit init")
def tackit(n, folder):
    w = Words(n)
    opening, delta = w.title(), {"delta": w.title()}
    new = {"name": w.title(), "kind": "meta", "description": opening}
    task = {"id": json.loads((yield "add", new))["result"]["task"]["id"]}
    yield "edit", {**task, **delta, "name": w.title()}
    yield "edit_append", {**task, **delta, "content": f"\n{w.sentence()}"}
    change = {"old_string": opening, "new_string": w.title()}
    yield "edit_replace_substring", task | delta | change
    yield "label_add", {**task, "label": w.slug}
    yield "label_rm", {**task, "label": w.slug}
    yield "close", task
    yield "reopen", task
    yield "wont_do", {**task, "reason": w.sentence()}


@unusual("tackit")
def _(ok, folder):
    for text in ODD_TEXTS:
        reply = ok("add", {"name": text, "kind": "meta", "description": "Some words"})
        task = {"id": json.loads(reply)["result"]["task"]["id"]}
        ok("label_add", {**task, "label": text})
        ok("edit_append", {**task, "content": text, "delta": "It says more now"})
        ok("label_rm", {**task, "label": text})
    for tool in ("label_add", "label_add", "label_rm", "label_rm"):
        ok(tool, {**task, "label": "Some words"})
    change = {"old_string": "Some words", "new_string": "", "delta": "It says less now"}
    ok("edit_replace_substring", task | change)
    for tool in ("reopen", "close", "close"):
        ok(tool, task)
    ok("edit", {**task, "name": "Changed once it was closed", "delta": "A better name"})


@server("kanbanger", "kanbanger-mcp", pip="kanbanger==3.0.0 mcp==1.30.0", setup="kanbanger init")
def kanbanger(n, folder):
    w = Words(n)
    task, other = {"title": w.title()}, {"title": w.title(), "column": "BACKLOG"}
    yield "add_task", {**task, "column": "TODO", "description": w.sentence()}
    yield "move_task", {**task, "from_column": "TODO", "to_column": "DOING"}
    yield "propose_done", task
    yield "approve_done", task
    yield "add_task", other
    yield "delete_task", other


@unusual("kanbanger")
def _(ok, folder):
    for text in ODD_TEXTS:
        ok("add_task", {"title": text, "column": "TODO", "description": "One line, and no more"})
    for text in ODD_TEXTS[1:5]:
        ok("delete_task", {"title": text, "column": "TODO"})
    for title in ("Has a dash - and more after it", "[x] Looks as if it were done"):
        ok("add_task", {"title": title, "column": "BACKLOG"})
    for column in ("TODO", "BACKLOG", "DOING"):
        ok("add_task", {"title": "Stands in three columns", "column": column})
    ok("delete_task", {"title": "Stands in three columns", "column": "BACKLOG"})
    ok("move_task", {"title": "42", "from_column": "TODO", "to_column": "BACKLOG"})


@server("bugledger", "bugledger-mcp", pip="bugledger-mcp==0.1.2 mcp==1.30.0")
def bugledger(n, folder):
    w = Words(n)
    place = {"feature_area": w.pick("auth", "billing", "export"), "project": w.slug}

    def bug():
        return {"symptom": w.title(), "root_cause": f"{w.sentence()} {w.title()}", **place}

    first = {"id": json.loads((yield "record_bug", bug()))["id"]}
    yield "update_bug", {**first, "symptom": w.title()}
    yield "resolve_bug", {**first, "project": w.slug}
    yield "delete_bug", {"id": json.loads((yield "record_bug", bug()))["id"]}


@unusual("bugledger")
def _(ok, folder):
    cause = {"root_cause": "The cache was never cleared after a change of the settings"}
    for text in ODD_TEXTS * 2:
        new = {"symptom": text, "feature_area": "Sign In", "project": "My Shop", **cause}
        bug = {"id": json.loads(ok("record_bug", new))["id"]}
    ok("update_bug", {**bug, "feature_area": "uploads"})
    for _ in range(2):
        ok("resolve_bug", {**bug, "project": "my-shop"})
    ok("update_bug", {**bug, "symptom": "Changed once it was resolved"})
    ok("delete_bug", bug)


@server("ai-todo", "ai-todo serve --root {dir}", pip="ai-todo==3.0.2 mcp==1.30.0")
def ai_todo(n, folder):
    w = Words(n)

    def task(reply):
        return {"task_id": find(r"(?<=#)\d[\d.]*", reply)}

    first = task((yield "add_task", {"description": w.title(), "tags": w.tags()}))
    yield "modify_task", {**first, "description": w.title()}
    yield "add_subtask", {"parent_id": first["task_id"], "description": w.title()}
    yield "add_note", {**first, "note_text": w.sentence()}
    yield "update_note", {**first, "new_note_text": w.sentence()}
    yield "complete_task", task((yield "add_task", {"description": w.title()}))
    yield "delete_task", task((yield "add_task", {"description": w.title()}))


@unusual("ai-todo")
def _(ok, folder):
    for text in ODD_TEXTS:
        task = {"task_id": find(r"(?<=#)\d+", ok("add_task", {"description": text}))}
        ok("add_note", {**task, "note_text": f"{text}\nand a second line"})
        ok("modify_task", {**task, "description": text})
    for tool in ("complete_task", "complete_task"):
        ok(tool, task)
    ok("add_subtask", {"parent_id": task["task_id"], "description": "A part of what is done"})
    ok("add_note", {**task, "note_text": "Noted once it was done"})
    ok("modify_task", {**task, "description": "Changed once it was done"})
    ok("delete_task", task)
    ok("add_note", {**task, "note_text": "Noted once it was deleted"})


@server("dex", "dex mcp", npm="@zeeg/dex@0.16.0")
def dex(n, folder):
    w = Words(n)
    new = {"name": w.title(), "description": w.markdown(), "priority": w.pick(1, 2, 3)}
    task = {"id": json.loads((yield "create_task", new))["id"]}
    yield "update_task", {**task, "name": w.title(), "description": w.sentence()}


@unusual("dex")
def _(ok, folder):
    def add(name, **more):
        reply = ok("create_task", {"name": name, "description": "Some words on it", **more})
        return {"id": json.loads(reply)["id"]}

    for text in ODD_TEXTS:
        ok("update_task", {**add(text), "name": text})
    task = add("Is done, and so is not listed", priority=90)
    ok("update_task", {**task, "completed": True, "result": "It all went well"})
    ok("update_task", {**task, "name": "Changed once it was done", "description": "Other words"})
    add("A part of what is done", parent_id=task["id"])
    ok("update_task", {**add("Is deleted by an update"), "delete": True})


@server(
    "simple-backlog",
    "simple-backlog serve-mcp",
    pip="simple-backlog==1.3.0 mcp==1.30.0",
    setup="simple-backlog init",
)
def simple_backlog(n, folder):
    w = Words(n)

    def new():
        return {"type": "spec", "fields": {"title": w.title()}, "body": w.markdown()}

    first = json.loads((yield "create_task", new()))["data"]["id"]
    yield "update_task", {"id": first, "fields": {"title": w.title()}, "body": w.markdown()}
    second = json.loads((yield "create_task", new()))["data"]["id"]
    link = {"from_id": first, "to_id": second, "kind": "relates"}
    yield "manage_link", link | {"action": "link"}
    yield "remove_task", {"id": second, "mode": "archive"}


@unusual("simple-backlog")
def _(ok, folder):
    for text in ODD_TEXTS:
        new = {"type": "spec", "fields": {"title": text}, "body": f"---\n{text}\n---\n"}
        task = {"id": json.loads(ok("create_task", new))["data"]["id"]}
        ok("update_task", {**task, "fields": {"title": text}, "body": text})
    ok("update_task", {**task, "body": ""})
    ok("remove_task", {**task, "mode": "delete", "confirm": True})
