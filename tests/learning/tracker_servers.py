"""Four published trackers of tasks and contacts for measure.py, laid out as in more_servers.py."""

import json
from datetime import date, timedelta

from corpus import Words, server
from more_servers import unusual


def in_days(count):
    return str(date.today() + timedelta(days=count))


@server(
    "todo-txt",
    "todo-txt-mcp {dir}/todo.txt",
    pip="todo-txt-mcp==1.0.2 mcp==1.30.0",
    setup="touch todo.txt",
)
def todo_txt(n, folder):
    w = Words(n)

    def todo(reply):
        return {"todo_id": json.loads(reply)["todo"]["id"]}

    first = todo((yield "add_todo", {"text": w.title(), "priority": w.pick("A", "B")}))
    yield "update_todo", {**first, "text": w.title()}
    yield "complete_todo", todo((yield "add_todo", {"text": w.title(), "projects": w.tags()}))
    yield "delete_todo", todo((yield "add_todo", {"text": w.title()}))


@unusual("todo-txt")
def _(ok, folder):
    def add(text, **more):
        return {"todo_id": json.loads(ok("add_todo", {"text": text, **more}))["todo"]["id"]}

    add("Call the bank +finance @phone due:2027-05-01")
    add("First line of two\nand the second line")
    add("x marks the spot on the map")
    add("(A) Starts like a priority does")
    add("Error: file not found")
    add("The same text twice over")
    ok("delete_todo", add("The same text twice over"))
    ok("update_todo", {**add("Gets a priority later"), "priority": "C"})
    ok("update_todo", {**add("Is done by an update"), "completed": True})
    ok("update_todo", {**add("Gets a project later"), "text": "Has one now +garden"})
    ok("update_todo", {**add("Stays just as it is"), "text": "Stays just as it is"})
    ok("complete_todo", add("Is urgent and done", priority="A", contexts=["home"]))


@server("ops", "finamatik-ops-mcp", pip="finamatik-ops-mcp==0.1.1 mcp==1.30.0")
def ops(n, folder):
    w = Words(n)
    contact = {"contact_id": f"C-{1001 + n}"}
    yield "add_note", {**contact, "text": w.sentence()}
    task = {"title": w.title(), "due_date": in_days(3 + n), "assignee": w.pick("sana", "ali")}
    reply = yield "create_task", contact | task
    yield "complete_task", {"task_id": json.loads(reply)["id"]}
    deal = {"deal_id": f"D-{2001 + n}"}
    yield "update_deal_stage", {**deal, "stage": w.pick("negotiation", "proposal")}
    order = {"sku": w.pick("FILTER-STD", "PIPE-PVC-20"), "qty": w.pick(2, 3), "dry_run": False}
    yield "create_order", contact | order


@unusual("ops")
def _(ok, folder):
    contact = {"contact_id": "C-1035"}
    for number in range(9):  # its read shows the last five
        ok("add_note", {**contact, "text": f"Called again, for the {number + 2}th time this week"})
        ok("create_order", {**contact, "sku": "PIPE-PVC-20", "qty": 2, "dry_run": False})
    ok("add_note", {"contact_id": " c-1036", "text": "  The id is in lower case  "})
    ok("create_order", {**contact, "sku": "FILTER-STD", "qty": 2})
    ok("create_order", {**contact, "sku": "FILTER-STD", "qty": 2, "dry_run": True})
    ok("create_order", {"contact_id": "C-1037", "sku": "filter-std", "qty": 1, "dry_run": False})
    task = {**contact, "title": "Renew the lease", "due_date": in_days(900), "assignee": "hamza"}
    done = {"task_id": json.loads(ok("create_task", task))["id"]}
    ok("complete_task", done)
    ok("complete_task", done)
    ok("create_task", task | {"due_date": in_days(5).replace("-", "")})
    for stage in ("won", "won", "lost"):
        ok("update_deal_stage", {"deal_id": "D-2024", "stage": stage})


@server("cadence", "cadence mcp", pip="cadence-todo==0.2.41 mcp==1.30.0")
def cadence(n, folder):
    w = Words(n)
    reply = yield "add_task", {"title": w.title(), "priority": "low"}
    task = {"id": json.loads(reply)["task"]["id"]}
    yield "schedule_task", {**task, "due": str(w.day)}
    yield "reprioritise_task", {**task, "priority": w.pick("med", "high"), "reason": w.title()}
    yield "decompose_task", {**task, "into": [w.title(), w.title()]}
    reply = yield "add_task", {"title": w.title(), "due": str(w.day)}
    yield "complete_task", {"id": json.loads(reply)["task"]["id"]}


@unusual("cadence")
def _(ok, folder):
    def add(title, **more):
        return {"id": json.loads(ok("add_task", {"title": title, **more}))["task"]["id"]}

    task = add("  Padded, and not found anywhere  ", due="2020-01-01", priority="high")
    ok("reprioritise_task", {**task, "priority": "high"})
    ok("schedule_task", {**task, "due": "2020-01-01", "reason": "It stays where it was"})
    ok("complete_task", task)
    ok("complete_task", task)
    ok("schedule_task", {**task, "due": "2027-08-01"})
    ok("reprioritise_task", {**task, "priority": "med", "reason": "Changed once it was done"})
    ok("decompose_task", {**task, "into": ["A part of a task that is done", "And another part"]})
    add("The same title twice")
    ok("decompose_task", {**add("The same title twice"), "into": ["The same title twice"]})
    ok("undo", {})
    add("Takes the id that the undo set free")


@server("assistant", "mcp-personal-assistant", pip="mcp-personal-assistant==0.2.2 mcp==1.30.0")
def assistant(n, folder):
    w = Words(n)
    yield "update_status", {"name": w.person(), "notes": w.sentence()}
    reply = yield "create_project", {"name": w.project, "description": w.markdown()}
    project = {"project_id": json.loads(reply)["id"]}
    yield "update_project", {**project, "notes": w.sentence(), "status": "in_progress"}
    yield "add_project_task", {**project, "title": w.title(), "priority": w.pick("low", "high")}
    reply = yield "create_todo", {"title": w.title(), "tags": w.tags()}
    yield "complete_todo", {"todo_id": json.loads(reply)["id"]}
    times = {"start_time": f"{in_days(1 + n)}T09:00:00", "end_time": f"{in_days(1 + n)}T10:00:00"}
    yield "create_calendar_event", {"title": w.title(), "attendees": [w.person()], **times}


@unusual("assistant")
def _(ok, folder):
    ok("update_status", {"city": "Osaka", "laptop_os": "Debian Linux"})
    ok("update_status", {"name": "Ana Souza", "notes": ""})
    ok("update_status", {"name": "Ana Souza", "notes": ""})
    reply = ok("create_project", {"name": "Over before it began", "status": "cancelled"})
    project = {"project_id": json.loads(reply)["id"]}
    ok("update_project", {**project, "progress": 100, "status": "completed"})
    ok("update_project", {**project, "notes": "Error: it does not exist"})
    for _ in range(2):
        ok("add_project_task", {**project, "title": "The same task twice", "priority": "low"})
    ok("add_project_task", {**project, "title": "Has a date", "due_date": "2027-06-01T08:00:00"})
    todo = {"todo_id": json.loads(ok("create_todo", {"title": "Is done twice"}))["id"]}
    ok("complete_todo", todo)
    ok("complete_todo", todo)
    for day in (in_days(-400), in_days(400)):
        times = {"start_time": f"{day}T09:00:00", "end_time": f"{day}T10:00:00"}
        ok("create_calendar_event", {"title": f"Far from today, on {day}", **times})
