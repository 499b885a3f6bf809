"""Eight more published servers for measure.py, each with a workload and some unusual calls."""

import json

from corpus import CITIES, Words, server

# By server: healthy calls that are unlike its workload. None of them may be a FAIL.
UNUSUAL = {}


def unusual(name):
    return lambda calls: UNUSUAL.setdefault(name, calls)


@server(
    "word",
    "word_mcp_server",
    pip="office-word-mcp-server==1.1.11",
    env={"FASTMCP_CHECK_FOR_UPDATES": "off"},
)
def word(n, folder):
    w = Words(n)
    f = {"filename": f"{folder}/{w.slug}.docx"}
    head, who = w.title(), w.person()
    yield "create_document", {**f, "title": w.project, "author": w.person()}
    yield "add_heading", {**f, "text": head, "level": w.pick(1, 2)}
    yield "add_paragraph", {**f, "text": w.sentence()}
    yield "add_paragraph", {**f, "text": f"Owner: {who}"}
    yield (
        "add_table",
        {**f, "rows": 2, "cols": 2, "data": [["Task", "Cost"], [w.title(), str(w.number())]]},
    )
    yield (
        "search_and_replace",
        {**f, "find_text": f"Owner: {who}", "replace_text": f"Led by the {w.pick(*CITIES)} team"},
    )
    yield (
        "insert_line_or_paragraph_near_text",
        {**f, "target_text": head, "line_text": w.sentence()},
    )
    yield "delete_paragraph", {**f, "paragraph_index": 1}
    yield (
        "copy_document",
        {"source_filename": f["filename"], "destination_filename": f"{folder}/{w.slug}-copy.docx"},
    )


@unusual("word")
def _(ok, folder):
    f = {"filename": f"{folder}/no extension"}
    ok("create_document", f)
    ok("add_paragraph", {**f, "text": "Tab\there <b>bold</b> & more\nline two"})
    ok("add_paragraph", {**f, "text": ""})
    ok("add_table", {**f, "rows": 2, "cols": 2})
    ok(
        "search_and_replace",
        {**f, "find_text": "absent words here", "replace_text": "other words than those"},
    )
    ok("add_table", {**f, "rows": 1, "cols": 1, "data": [["kept cell text", "beyond the table"]]})
    ok("add_paragraph", {**f, "text": "x" * 5000})
    ok("delete_paragraph", {**f, "paragraph_index": 1})


@server("powerpoint", "ppt_mcp_server", pip="office-powerpoint-mcp-server==2.0.7 mcp==1.30.0")
def powerpoint(n, folder):
    w = Words(n)
    p = {"presentation_id": w.slug}
    yield "create_presentation", {"id": w.slug}
    yield "set_core_properties", {**p, "title": w.project, "author": w.person()}
    yield "add_slide", {**p, "layout_index": 1, "title": w.title()}
    s = {**p, "slide_index": 0}
    yield "populate_placeholder", {**s, "placeholder_idx": 0, "text": w.title()}
    yield (
        "add_bullet_points",
        {**s, "placeholder_idx": 1, "bullet_points": [w.title(), w.sentence()]},
    )
    yield "manage_text", {**s, "operation": "add", "text": w.sentence()}
    yield (
        "add_table",
        {
            **s,
            "rows": 2,
            "cols": 2,
            "left": 1,
            "top": 1,
            "width": 4,
            "height": 2,
            "data": [["Task", "Owner"], [w.title(), w.person()]],
        },
    )
    yield "save_presentation", {**p, "file_path": f"{folder}/{w.slug}.pptx"}


@unusual("powerpoint")
def _(ok, folder):
    ok("create_presentation", {})
    ok("create_presentation", {"id": "odd"})
    p = {"presentation_id": "odd"}
    ok("add_slide", {**p, "layout_index": 6, "title": "A blank layout has no title at all"})
    ok("add_slide", p)
    ok(
        "populate_placeholder",
        {**p, "slide_index": 1, "placeholder_idx": 1, "text": "First\nSecond\vThird"},
    )
    ok("set_core_properties", {**p, "comments": "Some remarks on this deck"})
    ok("save_presentation", {**p, "file_path": f"{folder}/odd.pptx"})
    ok("save_presentation", {**p, "file_path": f"{folder}/odd.pptx"})


@server("toolkit", "agent-toolkit-mcp-server", pip="agent-toolkit-mcp-server==0.4.0 mcp==1.30.0")
def toolkit(n, folder):
    w = Words(n)
    note = {"name": w.slug}
    tags = w.tags()
    yield "note_write", {**note, "content": w.markdown()}
    yield "note_append", {**note, "content": w.sentence()}
    yield "note_add_tags", {**note, "tags": ",".join(tags)}
    yield "note_rename", {**note, "new_name": w.slug + "-final"}
    yield "note_delete", {"name": w.slug + "-final"}
    r = yield "todo_create", {"text": w.title()}
    t = json.loads(r)["id"]
    yield "todo_update", {"id": t, "text": w.title()}
    yield "todo_add_tag", {"id": t, "tag": tags[0]}
    yield "todo_comment_add", {"todo_id": t, "body": w.sentence()}
    yield "todo_remove_tag", {"id": t, "tag": tags[0]}
    yield "todo_complete", {"id": t}
    r = yield "todo_create", {"text": w.title()}
    yield "todo_delete", {"id": json.loads(r)["id"]}
    yield "template_create", {"name": w.slug, "template": w.sentence(), "description": w.title()}


@unusual("toolkit")
def _(ok, folder):
    ok("note_write", {"name": "Odd Name v1.2", "content": "---\ntags: [a]\n---\nNot found"})
    ok("note_write", {"name": "plain", "content": "Error: not found"})
    ok("note_rename", {"name": "plain", "new_name": "plainer"})
    t = json.loads(ok("todo_create", {"text": "Same text twice over"}))["id"]
    ok("todo_create", {"text": "Same text twice over"})
    ok("todo_complete", {"id": t})
    ok("todo_complete", {"id": t})
    ok("todo_remove_tag", {"id": t, "tag": "text"})
    ok("todo_remove_tag", {"id": t, "tag": "done"})
    ok("todo_add_tag", {"id": t, "tag": "OPS"})
    ok("todo_add_tag", {"id": t, "tag": "ops"})
    ok("todo_update", {"id": t, "text": "Edited once it was done"})
    ok("todo_delete", {"id": t})


@server(
    "task-manager",
    "mcp-taskmanager",
    npm="@kazuph/mcp-taskmanager@1.1.1",
    env={"TASK_MANAGER_FILE_PATH": "{dir}/tasks.json"},
)
def task_manager(n, folder):
    w = Words(n)

    def task():
        return {"title": w.title(), "description": w.sentence()}

    r = json.loads(
        (yield "request_planning", {"originalRequest": w.project, "tasks": [task(), task()]})
    )
    q = {"requestId": r["requestId"]}
    a, b = [t["id"] for t in r["tasks"]]
    yield "add_tasks_to_request", {**q, "tasks": [task()]}
    yield "update_task", {**q, "taskId": a, **task()}
    yield "mark_task_done", {**q, "taskId": a, "completedDetails": w.sentence()}
    yield "delete_task", {**q, "taskId": b}


@unusual("task-manager")
def _(ok, folder):
    ok("request_planning", {"originalRequest": "A very long request " * 20, "tasks": []})


@server(
    "filesystem",
    "mcp-server-filesystem {dir}",
    npm="@modelcontextprotocol/server-filesystem@2026.8.31",
)
def filesystem(n, folder):
    w = Words(n)
    d = f"{folder}/{w.slug}"
    t = w.title()
    yield "create_directory", {"path": d}
    yield "write_file", {"path": f"{d}/plan.md", "content": f"# {t}\n{w.markdown()}"}
    yield "edit_file", {"path": f"{d}/plan.md", "edits": [{"oldText": t, "newText": w.title()}]}
    yield "move_file", {"source": f"{d}/plan.md", "destination": f"{d}/{w.slug}.md"}


@unusual("filesystem")
def _(ok, folder):
    d = f"{folder}/odd"
    ok("create_directory", {"path": d})
    ok("create_directory", {"path": d})
    p = f"{d}/a.md"
    ok("write_file", {"path": p, "content": "one line\r\ntwo lines\r\n"})
    ok("write_file", {"path": p, "content": "one line\r\ntwo lines\r\n"})
    ok(
        "edit_file",
        {
            "path": p,
            "edits": [{"oldText": "one line", "newText": "first of the lines"}],
            "dryRun": True,
        },
    )
    ok("edit_file", {"path": p, "edits": [{"oldText": "two lines", "newText": ""}]})
    ok("write_file", {"path": p, "content": ""})
    ok("move_file", {"source": d, "destination": d + "2"})


@server(
    "memory",
    "mcp-server-memory",
    npm="@modelcontextprotocol/server-memory@2026.8.31",
    env={"MEMORY_FILE_PATH": "{dir}/m.jsonl"},
)
def memory(n, folder):
    w = Words(n)
    a, b, o = w.project, f"{w.slug} team", w.sentence()
    yield (
        "create_entities",
        {
            "entities": [
                {"name": a, "entityType": "project", "observations": [o]},
                {"name": b, "entityType": "team", "observations": []},
            ]
        },
    )
    yield "add_observations", {"observations": [{"entityName": a, "contents": [w.title()]}]}
    rel = {"relations": [{"from": b, "to": a, "relationType": w.pick("runs", "funds")}]}
    yield "create_relations", rel
    yield "delete_observations", {"deletions": [{"entityName": a, "observations": [o]}]}
    yield "delete_relations", rel
    yield "delete_entities", {"entityNames": [b]}


@unusual("memory")
def _(ok, folder):
    e = {
        "entities": [
            {"name": x, "entityType": "person", "observations": ["likes green tea a lot"]}
            for x in ("Ana Maria", "Bo Berg")
        ]
    }
    ok("create_entities", e)
    ok("create_entities", e)
    d = {"deletions": [{"entityName": "Ana Maria", "observations": ["likes green tea a lot"]}]}
    ok("delete_observations", d)
    ok("delete_observations", d)
    ok("delete_entities", {"entityNames": ["Ana"]})
    ok("delete_entities", {"entityNames": ["person"]})
    ok(
        "delete_relations",
        {"relations": [{"from": "Ana Maria", "to": "Bo Berg", "relationType": "runs"}]},
    )


@server(
    "mongodb",
    "mongodb-mcp-server --telemetry disabled --loggers stderr",
    npm="mongodb-mcp-server@2.1.1",
    conda="mongodb=8.3",
    port=27017,
    backend="mongod --dbpath {dir} --nounixsocket --bind_ip 127.0.0.1",
    env={
        "MDB_MCP_CONNECTION_STRING": "mongodb://127.0.0.1:27017/",
        "MDB_MCP_CONFIRMATION_REQUIRED_TOOLS": "none",
    },
)
def mongodb(n, folder):
    w = Words(n)
    db = {"connectionId": "preconfigured", "database": "shop"}
    c = {**db, "collection": w.slug}
    a, b = w.title(), w.title()
    yield "create-collection", c
    yield (
        "insert-many",
        {
            **c,
            "documents": [
                {"title": a, "price": w.number() / 4},
                {"title": b, "body": w.markdown()},
            ],
        },
    )
    yield "update-many", {**c, "filter": {"title": a}, "update": {"$set": {"owner": w.person()}}}
    yield "delete-many", {**c, "filter": {"title": b}}
    yield "rename-collection", {**c, "newName": f"{w.slug}-old"}
    yield "drop-collection", {**db, "collection": f"{w.slug}-old"}


@unusual("mongodb")
def _(ok, folder):
    c = {"connectionId": "preconfigured", "database": "other", "collection": "odd"}
    ok("insert-many", {**c, "documents": [{"title": f"Article number {k}"} for k in range(150)]})
    ok("insert-many", {**c, "documents": [{"title": "One more article to keep"}]})
    c["collection"] = "small"
    ok(
        "insert-many",
        {**c, "documents": [{"title": "The only article here", "body": "Some other words"}]},
    )
    ok(
        "update-many",
        {
            **c,
            "filter": {"title": "No article has this title"},
            "update": {"$set": {"owner": "Ana Souza"}},
        },
    )
    ok(
        "update-many",
        {**c, "filter": {"title": "Some other words"}, "update": {"$set": {"owner": "Ana Souza"}}},
    )
    ok("update-many", {**c, "filter": {}, "update": {"$inc": {"views": 500}}})
    ok("delete-many", {**c, "filter": {"title": "Some other words"}})
    ok("delete-many", {**c, "filter": {}})


@server(
    "obsidian",
    "obsidian-mcp serve --vault v={dir}",
    npm="obsidian-mcp@2.0.1",
    conda="nodejs=22",
    setup="mkdir .obsidian",
)
def obsidian(n, folder):
    w = Words(n)
    v = {"vault": "v"}
    p = f"{w.project}.md"
    tags = w.tags()
    yield "obsidian_create_note", {**v, "path": p, "content": w.markdown()}
    yield "obsidian_edit_note", {**v, "path": p, "operation": "append", "content": w.sentence()}
    yield "obsidian_add_tags", {**v, "paths": [p], "tags": tags}
    yield "obsidian_remove_tags", {**v, "paths": [p], "tags": tags[:1]}
    yield "obsidian_move_note", {**v, "source": p, "destination": f"{w.slug}.md"}
    yield "obsidian_delete_note", {**v, "path": f"{w.slug}.md"}


@unusual("obsidian")
def _(ok, folder):
    p = {"vault": "v", "path": "big.md"}
    ps = {"vault": "v", "paths": ["big.md"]}
    ok("obsidian_create_note", {**p, "content": "A line about finance and legal things.\n" * 3000})
    ok("obsidian_edit_note", {**p, "operation": "append", "content": "The very last line of all"})
    ok(
        "obsidian_create_note",
        {"vault": "v", "path": "small.md", "content": "Topics:\n- legal\n- finance\n"},
    )
    ps["paths"] = ["small.md"]
    ok("obsidian_remove_tags", {**ps, "tags": ["legal"]})
    ok("obsidian_add_tags", {**ps, "tags": ["NeedsReview"]})
    ok("obsidian_add_tags", {**ps, "tags": ["NeedsReview"]})
    ok("obsidian_add_tags", {**ps, "tags": ["needsReview"]})
