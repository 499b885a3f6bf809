"""Verdicts on a server whose honest listing leaves out or rewrites records, and does not say so."""

import json
from datetime import date, timedelta
from itertools import cycle

import pytest

from support.notes import PASS, Notes, Watched, tool


def where(keep):
    return lambda items: [each for each in items if keep(each)]


def rewritten(**changes):
    return lambda items: [x | {key: new(x[key]) for key, new in changes.items()} for x in items]


# What these do can be told from the call and the answer alone.
TELLING = {
    "everything": list,
    "the first 5": lambda items: items[:5],
    "the first 10": lambda items: items[:10],
    "the last 4": lambda items: items[-4:],
    "the 5 cheapest": lambda items: sorted(items, key=lambda x: x["cost"])[:5],
    "one month": where(lambda x: x["day"].startswith("2031-05")),
    "one week": where(lambda x: "2031-05-10" <= x["day"] < "2031-05-17"),
    "nothing past": where(lambda x: x["day"] >= "2031-05-01"),
    "open ones": where(lambda x: x["status"] == "open"),
    "nothing free": where(lambda x: x["cost"] > 0),
    "previews": rewritten(text=lambda text: text[:30]),
    "capitals": rewritten(text=str.upper),
    "rounded": rewritten(cost=round),
}
# These leave no trace in the answer.
SILENT = {
    "the first 7": lambda items: items[:7],
    "the first 6 by text": lambda items: sorted(items, key=lambda x: x["text"])[:6],
    "what fits a budget": lambda items: [
        x for n, x in enumerate(items) if len(json.dumps(items[: n + 1])) < 900
    ],
    "small costs": where(lambda x: x["cost"] < 5000),
    "no bots": where(lambda x: x["owner"] != "robot"),
    "no drafts": where(lambda x: not x["text"].startswith("Draft")),
    "one for each owner": lambda items: [*{x["owner"]: x for x in reversed(items)}.values()],
}
FORMS = {
    "JSON": lambda items: {"items": items},
    "by id": lambda items: {x["id"]: x for x in items},
    "prose": lambda items: "\n".join("- " + ", ".join(map(str, x.values())) for x in items),
}
UNUSUAL = [
    {"owner": "owner0"},
    {"day": "2032-01-01"},
    {"day": "2020-01-01"},
    {"day": "2031-05-17"},
    {"status": "done"},
    {"cost": 0},
    {"cost": 99000.25},
    {"owner": "robot"},
    {"text": "Draft of a text that is much longer than any preview"},
]


class Planner(Notes):
    """It stores every item, and lists those that `view` lets through."""

    def __init__(self, view, form="JSON", *, gives_ids=False, has_export=False):
        super().__init__()
        self.tools = [tool("add_item", "text day status owner", cost={"type": "number"})]
        self.tools += [tool("list_items"), *[tool("get_texts")] * has_export]
        self.items, self.loses, self._gives_ids = [], False, gives_ids
        self.list_items = lambda: FORMS[form](view(self.items))
        self.get_texts = lambda: [each["text"] for each in self.items]

    def add_item(self, **item):
        if not self.loses:
            self.items.append({"id": f"i-{len(self.items)}"} | item)
        return f"Added {self.items[-1]['id']}." if self._gives_ids else "Added."


def add(guard, **unusual):
    n = len(guard.server.calls)
    count = len(guard.server.items)
    day = str(date(2031, 5, 10) + timedelta(days=count % 3))
    item = {"text": f"The item of call {n:03}", "day": day, "status": "open"}
    return guard.write("add_item", **item | {"owner": f"owner{count}", "cost": 100 + n} | unusual)


def taught(server, folder):
    guard = Watched(server, folder)
    for _ in range(3):
        add(guard)
    assert guard.lesson("add_item").check.read.tool == "list_items"
    return guard


def assert_only_the_lost_write_fails(guard):
    guard.server.loses = True
    assert add(guard).startswith("fail")
    guard.server.loses = False
    # These calls also take the listing past every cap.
    for unusual in [*UNUSUAL, *[{}] * 3]:
        assert not add(guard, **unusual).startswith("fail"), unusual


@pytest.mark.parametrize("gives_ids", [False, True])
@pytest.mark.parametrize(("view", "form"), [*zip(TELLING, cycle(FORMS))])
def test_a_listing_with_a_usual_blind_spot_gives_no_false_fail(tmp_path, view, form, gives_ids):
    server = Planner(TELLING[view], form, gives_ids=gives_ids)
    assert_only_the_lost_write_fails(taught(server, tmp_path))


@pytest.mark.parametrize(("view", "form"), [*zip(SILENT, cycle(FORMS))])
def test_another_read_speaks_for_what_is_left_out(tmp_path, view, form):
    server = Planner(SILENT[view], form, has_export=True)
    assert_only_the_lost_write_fails(taught(server, tmp_path))


@pytest.mark.parametrize("form", FORMS)
def test_a_lost_write_fails_although_the_reply_gives_it_a_new_id(tmp_path, form):
    guard = taught(server := Planner(list, form, gives_ids=True), tmp_path)
    server.add_item = lambda **_: "Added i-77."
    assert add(guard) == "fail state_unchanged"


def test_an_old_id_fails_whatever_the_date_and_though_its_record_has_gone(tmp_path):
    server = Planner(TELLING["open ones"], gives_ids=True)
    guard = taught(server, tmp_path)
    assert add(guard) == PASS
    server.items[-1]["status"], server.loses = "done", True
    assert add(guard, day="2040-01-01") == "fail state_unchanged"


def test_other_reads_are_asked_only_before_a_fail_and_only_a_few(tmp_path):
    guard = taught(server := Planner(list), tmp_path)
    for n in range(30):
        server.tools.append(tool(f"get_report{n}"))
        setattr(server, f"get_report{n}", lambda: "Nothing to report")
    server.calls.clear()
    assert add(guard, text="A text that is stored") == PASS
    assert server.calls == ["list_items", "add_item", "list_items"]
    server.loses = True
    assert add(guard, text="A text that is lost") == "fail state_unchanged"
    assert sum(name.startswith("get_report") for name in server.calls) == 5


def test_a_read_that_repeats_its_question_does_not_speak_for_a_write(tmp_path):
    guard = taught(server := Planner(list), tmp_path)
    server.tools.append(tool("get_similar", "text"))
    server.get_similar, server.loses = lambda text: f"Items like {text}: 0", True
    assert add(guard) == "fail state_unchanged"
    assert "get_similar" in server.calls


def test_to_delete_one_of_two_twins_that_are_listed_once_is_no_fail(notes, guard):
    notes.tools, cards = [tool("add_card", "title"), tool("delete_card", "title")], []
    notes.tools.append(tool("list_cards"))
    notes.add_card = lambda title: cards.extend([title])
    notes.list_cards = lambda: sorted({*cards})
    notes.delete_card = lambda title: cards.pop(cards.index(title)) and "Done."
    for title in ("one", "two", "six", "kept", "twin", "twin"):
        guard.write("add_card", title=title)
    found = [guard.write("delete_card", title=x) for x in ("one", "two", "six", "twin", "twin")]
    assert found[3:] == ["unknown write_not_shown", PASS]
    assert guard.lose("delete_card", title="kept") == "fail record_present"


def test_a_short_value_of_another_record_does_not_speak_for_a_write(notes, guard):
    notes.tools.append(tool("list_notes"))
    for n in range(3):
        guard.write("save_note", name=f"note{n}", text=f"label{n}")
    notes.calls.clear()
    assert guard.lose("save_note", name="note0", text="label2") == "fail state_unchanged"
    assert "list_notes" in notes.calls


def test_a_whole_read_is_preferred_to_a_sample(notes, guard):
    notes.tools[2:] = [tool("describe_notes"), tool("list_notes")]
    notes.describe_notes = lambda: {"about": "A few notes", "notes": notes.list_notes()[:4]}
    guard.teach()
    assert guard.lesson().check.read.tool == "list_notes"


def test_the_id_of_the_call_itself_need_not_be_in_view(notes, guard):
    save = notes.save_note
    notes.save_note = lambda request_id, **note: save(**note)
    for n in range(3):
        guard.write("save_note", name="note", text=f"The text number {n}", request_id=f"r-{n}")
    lost = guard.lose("save_note", name="note", text="A text that is lost", request_id="r-9")
    assert lost == "fail state_unchanged"
