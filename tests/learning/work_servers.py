"""Published tools of a programmer's work for measure.py, laid out as in more_servers.py."""

import json
from pathlib import Path

from board_servers import ODD_TEXTS
from corpus import Words, server
from more_servers import unusual


@server("git", "mcp-server-git", pip="mcp-server-git==2026.10.19", setup="git init -q -b main")
def git(n, folder):
    w, repo = Words(n), {"repo_path": str(folder)}
    Path(folder, f"{w.slug}.md").write_text(w.markdown())
    yield "git_add", {**repo, "files": [f"{w.slug}.md"]}
    yield "git_commit", {**repo, "message": w.title()}
    yield "git_create_branch", {**repo, "branch_name": f"topic/{w.slug}"}
    yield "git_checkout", {**repo, "branch_name": f"topic/{w.slug}"}


@unusual("git")
def _(ok, folder):
    repo = {"repo_path": str(folder)}
    for n, text in enumerate(ODD_TEXTS):
        Path(folder, name := f"odd é {n}.md").write_text(text)
        for files in ([name], [f"./{name}"], ["."]):
            ok("git_add", {**repo, "files": files})
        ok("git_commit", {**repo, "message": f"{text}\n\nAnd a body"})
    ok("git_add", {**repo, "files": [f"{Words(0).slug}.md"]})  # which has not changed
    ok("git_create_branch", {**repo, "branch_name": "Überholt", "base_branch": "main"})
    for _ in range(2):
        ok("git_checkout", {**repo, "branch_name": f"topic/{Words(6).slug}"})


@server(
    "sqlite",
    "mcp-server-sqlite --db-path {dir}/a.db",
    pip="mcp-server-sqlite==2025.4.25 mcp==1.30.0",
)
def sqlite(n, folder):
    w = Words(n)
    yield "create_table", {"query": f"CREATE TABLE costs_{n} (id INTEGER PRIMARY KEY, title TEXT)"}
    yield "write_query", {"query": f"INSERT INTO costs_{n} (title) VALUES ('{w.title()}')"}
    yield "append_insight", {"insight": w.sentence()}


@unusual("sqlite")
def _(ok, folder):
    ok("create_table", {"query": "CREATE TABLE IF NOT EXISTS costs_0 (id INTEGER)"})
    ok("write_query", {"query": "DELETE FROM costs_0 WHERE id = 99"})


@server("boost", "memory-boost serve", pip="memory-boost==0.2.0 mcp==1.30.0")
def boost(n, folder):
    w = Words(n)
    project = {"project": w.slug}
    yield "memory_save", {**project, "action": w.title(), "detail": w.sentence()}
    state = {"session_id": f"s-{n}", "task": w.title(), "next_step": w.sentence()}
    yield "memory_checkpoint", project | state
    lesson = {"name": f"lesson-{w.slug}", "title": w.title(), "body": w.markdown()}
    yield "memory_lesson", {**lesson, "applies_when": w.tags()}


@unusual("boost")
def _(ok, folder):
    project = {"project": "My Shop"}
    for n, text in enumerate(ODD_TEXTS):
        ok("memory_save", {**project, "action": text, "detail": text})
        state = {"session_id": f"s-{n // 2}", "task": text, "next_step": "Ask Ana about it"}
        ok("memory_checkpoint", project | state)
        lesson = {"name": f"lesson-{n}", "title": text, "body": f"{text}\n" * 400}
        ok("memory_lesson", {**lesson, "applies_when": ["Python 3"]})
    ok("memory_checkpoint", project | state | {"task": "It is all over now", "status": "done"})


@server("csv", "csv-editor", pip="csv-mcp-server==1.0.0 mcp==1.30.0")
def csv(n, folder):
    w = Words(n)
    reply = yield "load_csv_from_content", {"content": f"task,cost\n{w.title()},{w.number()}\n"}
    table = {"session_id": json.loads(reply)["session_id"]}
    yield "add_column", {**table, "name": f"owner {n}", "value": w.person()}
    yield "rename_columns", {**table, "mapping": {"task": w.project}}
    yield "remove_columns", {**table, "columns": [f"owner {n}"]}
    yield "close_session", table


@unusual("csv")
def _(ok, folder):
    reply = ok("load_csv_from_content", {"content": "a;b\n1;2\n", "delimiter": ";"})
    table = {"session_id": json.loads(reply)["session_id"]}
    for text in dict.fromkeys(ODD_TEXTS):
        ok("add_column", {**table, "name": text, "value": text})
    ok("rename_columns", {**table, "mapping": {"a": "b", "b": "a"}})
    ok("remove_columns", {**table, "columns": ["42", "a"]})


@server("ohno", "ohno-mcp", npm="@stevestomp/ohno-mcp@0.20.0", env={"OHNO_DB_PATH": "{dir}/a.db"})
def ohno(n, folder):
    w = Words(n)
    story = {"story_id": json.loads((yield "create_story", {"title": w.project}))["story_id"]}
    yield "update_story", {**story, "description": w.sentence()}
    new = {**story, "title": w.title(), "description": w.markdown()}
    task = {"task_id": json.loads((yield "create_task", new))["task_id"]}
    yield "update_task", {**task, "title": w.title()}
    yield "update_task_status", {**task, "status": w.pick("in_progress", "review")}
    yield "add_task_activity", {**task, "activity_type": "note", "description": w.sentence()}
    yield "set_handoff_notes", {**task, "notes": w.sentence()}
    yield "set_blocker", {**task, "reason": w.sentence()}
    yield "archive_task", task


@unusual("ohno")
def _(ok, folder):
    for text in ODD_TEXTS:
        task = {"task_id": json.loads(ok("create_task", {"title": text}))["task_id"]}
        ok("update_task", {**task, "title": text})
        ok("add_task_activity", {**task, "activity_type": "note", "description": text})
        ok("set_blocker", {**task, "reason": text})
    for status in ("done", "done", "review"):
        ok("update_task_status", {**task, "status": status, "notes": "It moves on"})
    for _ in range(2):
        ok("archive_task", task)
    ok("update_task", {**task, "title": "Changed once it was archived"})
    ok("set_handoff_notes", {**task, "notes": "Noted once it was archived"})
    ok("add_task_activity", {**task, "activity_type": "note", "description": "And once more"})
