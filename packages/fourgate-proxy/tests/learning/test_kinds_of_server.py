"""Verdicts on the ways of trackers, calendars and stores, which a plain notes server lacks."""

import json
from collections import defaultdict

import pytest

from support.notes import PASS, TEXT, tool

UNCHANGED, UNFAMILIAR = "fail state_unchanged", "unknown call_unfamiliar"
INCOMPLETE = "unknown readback_incomplete"
OTHER = "A text that was never sent before"


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("complete_task", {"done": False}, {"done": True}),
        ("close_task", {"status": "open"}, {"status": "Closed"}),
        ("mark_done", {"completedAt": None}, {"completedAt": "2031-01-01"}),
        ("mark_done", {"status": "Not completed"}, {"status": "Completed"}),
        ("finish_task", {"line": "[ ] Call"}, {"line": "[x] Call"}),
        ("start_task", {"status": "pending"}, {"status": "in-progress"}),
        ("delete_task", {"status": "active"}, {"status": "deleted"}),
        ("unpin_task", {"is_pinned": 1}, {"is_pinned": 0}),
    ],
    ids=str,
)
@pytest.mark.parametrize("listing", [False, True])
def test_a_write_that_only_sets_a_state_is_learned(notes, guard, name, before, after, listing):
    read = tool("list_tasks") if listing else tool("get_task", "id")
    notes.tools = [tool(name, "id"), read]
    tasks = {f"t-{n}": {"id": f"t-{n}"} | before for n in range(6)}
    setattr(notes, name, lambda id: tasks[id].update(after))
    notes.get_task, notes.list_tasks = lambda id: tasks[id], lambda: list(tasks.values())
    assert [guard.write(name, id=f"t-{n}") for n in range(4)] == [None, None, None, PASS]
    assert guard.write(name, id="t-3") == "unknown already_so"
    assert guard.lose(name, id="t-4") == UNCHANGED


def test_to_unset_a_state_that_a_record_never_had_is_no_fail(notes, guard):
    notes.tools = [tool("unpin", "name"), tool("get_note", "name")]
    pins = {name: {"pinned": True} for name in ("one", "two", "six")}
    notes.unpin = lambda name: pins.get(name, {}).update(pinned=False)
    notes.get_note = lambda name: {"name": name} | pins.get(name, {})
    assert [guard.write("unpin", name=name) for name in [*pins, "ten"]][3] == "unknown already_so"


def test_a_delete_is_learned_from_a_read_that_gives_a_null_value(notes, guard):
    notes.get_note = lambda name: {"key": name, "value": notes.notes.get(name)}
    guard.teach(5)
    assert [guard.write("delete_note", name=f"note{n}") for n in range(4)][3] == PASS
    assert guard.lose("delete_note", name="note4") == "fail record_present"


def test_a_default_that_the_read_omits_is_no_fail(notes, guard):
    notes.save_note = lambda name, text, mode: notes.notes.update(
        {name: text if mode == "replace" else f"{text} ({mode})"}
    )
    guard.teach(mode="replace")
    assert guard.write("save_note", name="fresh", text=OTHER, mode="draft") == PASS
    again = {"name": "note0", "text": notes.notes["note0"], "mode": "replace"}
    assert guard.write("save_note", **again) == UNFAMILIAR


def test_an_event_beyond_the_dates_that_a_calendar_lists_is_no_fail(notes, guard):
    notes.tools = [tool("book", "text day"), tool("list_events")]
    events = []
    notes.book = lambda **event: events.append(event)
    notes.list_events = lambda: [each for each in events if each["day"].startswith("2031-05")]
    for day in (11, 15, 19):
        guard.write("book", text=f"A meeting on day {day}", day=f"2031-05-{day}")
    assert guard.write("book", text=OTHER, day="2031-06-01") == INCOMPLETE
    assert guard.lose("book", text=OTHER, day="2031-05-12") == UNCHANGED


@pytest.mark.parametrize(
    ("stored", "sent"),
    [
        ("2031-05-01T10:00:00Z", "2031-05-01T12:00:00+02:00"),
        ("cafe creme of the day", "Café crème of the day"),
        ("Ana de Souza", "@me"),
    ],
)
def test_another_spelling_of_what_is_stored_already_is_no_fail(notes, guard, stored, sent):
    for n in range(3):
        guard.write("save_note", name=f"note{n}", text=stored)
    notes.save_note = lambda name, text: "Done."
    assert guard.write("save_note", name="note0", text=sent).startswith("unknown")


def test_a_limit_that_only_a_description_states_is_heeded(notes, guard):
    notes.tools[2] = tool("list_notes", limit={"description": "How many (default: 4)"})
    everything = notes.list_notes
    notes.list_notes = lambda: everything()[:4]
    guard.teach(4)
    assert guard.write("save_note", name="fresh", text=OTHER) == INCOMPLETE


@pytest.mark.parametrize(
    ("name", "options"),
    [("create_note", {}), ("put", {"nx": True}), ("put", {"overwrite": False})],
    ids=str,
)
def test_a_write_that_spares_a_record_of_the_same_name_is_no_fail(notes, guard, name, options):
    notes.tools[0] = tool(name, "name text")
    setattr(notes, name, lambda name, text, **_: notes.notes.setdefault(name, text) and "Done.")
    for n in range(3):
        guard.write(name, name=f"note{n}", text=f"The text of note number {n}", **options)
    assert guard.write(name, name="note0", text=OTHER, **options) == UNFAMILIAR
    assert guard.lose(name, name="fresh", text=OTHER, **options) == "fail record_missing"


@pytest.mark.parametrize("name", ["my note ", "my " + "n" * 80])
def test_a_name_that_the_server_trims_is_no_fail(notes, guard, name):
    notes.save_note = lambda name, text: notes.notes.update({name.strip()[:64]: text})
    for n in range(3):
        guard.write("save_note", name=f"my note{n}", text=OTHER)
    assert guard.write("save_note", name=name, text=OTHER) == UNFAMILIAR


@pytest.mark.parametrize("reply", [False, {"stored": False}, "Ignored a duplicate."], ids=str)
def test_a_reply_that_says_no_is_no_fail(notes, guard, reply):
    guard.teach()
    notes.save_note = lambda **_: reply
    assert guard.write("save_note", name="fresh", text=OTHER) == "unknown nothing_written"


@pytest.mark.parametrize(("sign", "escape"), [("&", "\\u0026"), ("/", "\\/")])
def test_a_sign_that_only_some_languages_escape_in_json_is_found(notes, guard, sign, escape):
    notes.get_note = lambda name: json.dumps([notes.notes.get(name)]).replace(sign, escape)
    guard.teach()
    assert guard.write("save_note", name="fresh", text="R&D and/or sales") == PASS


def test_a_read_by_id_is_preferred_to_a_listing_that_began_empty(notes, guard):
    notes.tools = [tool("add_note", "text"), tool("get_note", "id"), tool("list_notes")]
    texts = {}
    notes.add_note = lambda text: texts.update({f"n-{len(texts)}": text}) or {"id": max(texts)}
    notes.get_note = lambda id: texts.get(id, "No such note")
    notes.list_notes = lambda: texts or "No notes found"
    for n in range(3):
        guard.write("add_note", text=f"The text of note number {n}")
    assert guard.lesson("add_note").check.read.tool == "get_note"


def test_a_text_that_any_earlier_call_left_in_a_thread_gives_no_pass(notes, guard):
    notes.tools = [tool("comment", text=TEXT), tool("get_thread", "id")]
    thread = []
    notes.get_thread = lambda id: thread
    notes.comment = lambda text: thread.append(text) or {"id": "th-1"}
    texts = [f"The text of comment number {n}" for n in range(4)]
    assert [guard.write("comment", text=text) for text in texts][3] == PASS
    notes.comment = lambda text: {"id": "th-1"}
    assert guard.write("comment", text=texts[0]) == "unknown record_id_reused"


@pytest.mark.parametrize(
    ("description", "key"), [("Shows a person's last 6 notes.", "notes"), ("", "recent_notes")]
)
def test_a_note_beyond_the_few_that_a_read_shows_is_no_fail(notes, guard, description, key):
    read = tool("get_person", "name") | {"description": description}
    notes.tools, kept = [tool("add_note", "name text"), read], defaultdict(list)
    notes.add_note = lambda name, text: kept[name].append(text)
    notes.get_person = lambda name: {key: kept[name][:6]}
    names = ["bob", *["ana"] * 7]
    found = [guard.write("add_note", name=x, text=f"Note number {n}") for n, x in enumerate(names)]
    assert found[6:] == [PASS, INCOMPLETE]
    assert guard.lose("add_note", name="bob", text=OTHER) == UNCHANGED


def test_an_id_that_stands_only_for_something_else_is_no_undeleted_record(notes, guard):
    notes.tools = [tool("delete_task", id={"type": "integer"}), tool("list_tasks")]
    tasks = {n: {"task_id": n, "projectId": 9} for n in range(1, 8)}
    notes.delete_task = lambda id: tasks.pop(id, None) and None
    notes.list_tasks = lambda: list(tasks.values())
    assert [guard.write("delete_task", id=n) for n in range(1, 5)][3] == PASS
    assert guard.write("delete_task", id=9) == "unknown write_not_shown"
    assert guard.lose("delete_task", id=5) == "fail record_present"


def test_a_listed_event_that_is_not_moved_fails_whatever_its_new_date(notes, guard):
    notes.tools = [tool("move_event", "id day"), tool("list_events")]
    days = {f"e-{n}": "2031-05-01" for n in range(4)}
    notes.move_event = lambda id, day: days.update({id: day})
    notes.list_events = lambda: [{"id": id_, "day": day} for id_, day in days.items()]
    for n in range(3):
        guard.write("move_event", id=f"e-{n}", day=f"2031-05-1{n}")
    assert guard.lose("move_event", id="e-3", day="2032-01-01") == UNCHANGED
    assert guard.outcome.trace.mismatches == (
        ("day", "2032-01-01", {"id": "e-3", "day": "2031-05-01"}),
    )


def test_a_failed_delete_keeps_the_records_that_are_still_there(notes, guard):
    notes.tools = [tool("delete_note", "name"), tool("list_notes")]
    notes.notes = {f"note{n}": "A text" for n in range(7)}
    for n in range(4):
        guard.write("delete_note", name=f"note{n}")
    assert guard.outcome.checked_fields == ("name",)
    notes.list_notes = lambda: [{"name": name, "text": "A text"} for name in [*notes.notes] * 2]
    assert guard.lose("delete_note", name="note4") == "fail record_present"
    trace = guard.outcome.trace
    assert (trace.body, trace.mismatches) == ([{"name": "note4", "text": "A text"}] * 2, ())


def test_a_value_that_has_always_been_in_view_must_be_there_for_a_pass(notes, guard):
    notes.get_note = lambda name: {"text": notes.notes.get(name, ""), "colour": "green"}
    guard.teach(colour="green")
    assert guard.write("save_note", name="a1", text=OTHER, colour="green") == PASS
    assert (
        guard.write("save_note", name="a2", text=OTHER, colour="red") == "unknown write_not_shown"
    )


def test_an_earlier_id_with_another_short_name_is_a_lost_record(notes, guard):
    notes.tools, labels = [tool("create_label", "title"), tool("get_label", "id")], {}

    def create_label(title):
        if title != "lost-one":
            labels[f"L-{len(labels) + 1}"] = title
        return {"id": [*labels][-1]}

    notes.create_label = create_label
    notes.get_label = lambda id: {"title": labels[id]} if id in labels else "Not found"
    titles = ["finance", "travel", "urgent", "legal", "lost-one"]
    found = [guard.write("create_label", title=title) for title in titles]
    assert found[3:] == [PASS, "fail record_missing"]


@pytest.mark.parametrize(
    ("reads", "key", "healthy", "lost"),
    [
        (["get_dashboard"], "items", INCOMPLETE, INCOMPLETE),
        (["get_home"], "upcoming_items", INCOMPLETE, UNCHANGED),
        (["get_dashboard", "list_items"], "items", PASS, UNCHANGED),
    ],
)
def test_what_a_summary_leaves_out_is_no_fail(notes, guard, reads, key, healthy, lost):
    notes.tools, items = [tool("book", "text day"), *map(tool, reads)], []
    notes.book, notes.list_items = lambda **item: items.append(item), lambda: items
    notes.get_dashboard = notes.get_home = lambda: {
        key: [each for each in items if each["day"] < "2031-06"]
    }
    for day in (11, 15, 19):
        guard.write("book", text=f"A meeting on day {day}", day=f"2031-05-{day}")
    assert guard.write("book", text=OTHER, day="2031-06-01") == healthy
    assert guard.lose("book", text="A meeting that is lost", day="2031-05-12") == lost


def test_a_write_is_read_back_by_the_revision_that_it_made(notes, guard):
    notes.tools, texts = [tool("record", "text"), tool("show", "revision")], []
    notes.record = lambda text: texts.append(text) or f"Recorded with hash 9f{len(texts)}"
    notes.show = lambda revision: texts[int(revision[2:]) - 1] if " " not in revision else ""
    assert [guard.write("record", text=f"The text number {n}") for n in range(4)][3] == PASS
