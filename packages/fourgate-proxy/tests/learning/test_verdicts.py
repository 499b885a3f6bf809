"""What a learned check says of healthy, lost and unusual writes."""

import html
import json
import random
from itertools import count

import pytest

from support.notes import PASS, TEXT, said, tool

MISSING, UNCHANGED = "fail record_missing", "fail state_unchanged"
UNFAMILIAR, NOT_SHOWN = "unknown call_unfamiliar", "unknown write_not_shown"
NEW = {"name": "fresh", "text": "A text that was never sent before"}
SPELLINGS = {
    "JSON": json.dumps,
    "JSON in JSON": lambda text: json.dumps({"body": json.dumps(text, ensure_ascii=False)}),
    "Python": lambda text: repr([text]),
    "HTML": lambda text: f"<p>{html.escape(text)}</p>",
    "numbered lines": lambda text: "\n".join(f"{n}| {x}" for n, x in enumerate(text.split("\n"))),
}


def only_a_listing(notes, **parameters):
    notes.tools[2] = tool("list_notes", **parameters)


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_write_passes_and_a_lost_one_fails_however_the_read_spells_it(notes, guard, spelling):
    notes.get_note = lambda name: SPELLINGS[spelling](notes.notes.get(name, ""))
    guard.teach()
    text = 'Zoë\'s "plan" is in C:\\new & <here>\n\n  and costs 5 €'
    assert guard.write("save_note", name="fresh", text=text) == PASS
    assert guard.lose("save_note", **NEW) == UNCHANGED


def test_a_value_that_was_there_already_proves_nothing(guard):
    guard.teach(mode="append")
    again = {"name": "note0", "text": "The text of note number 0", "mode": "append"}
    assert guard.lose("save_note", **again) == "unknown already_so"
    assert guard.write("save_note", **again | {"text": " " + again["text"]}) == PASS


def test_a_part_of_a_longer_word_or_number_is_not_the_value(notes, guard):
    guard.teach()
    notes.save_note = lambda name, text: notes.notes.update({name: f"{text}0"})
    assert guard.write("save_note", name="fresh", text="Give it to user:1") == NOT_SHOWN


@pytest.mark.parametrize(
    ("store", "expected"),
    [(lambda text: text[:12], NOT_SHOWN), (str.upper, "unknown value_rewritten")],
)
def test_a_write_that_comes_back_changed_neither_passes_nor_fails(notes, guard, store, expected):
    guard.teach()
    notes.save_note = lambda name, text: notes.notes.update({name: store(text)})
    assert [guard.write("save_note", **NEW) for _ in range(2)] == [expected] * 2


def test_a_new_argument_that_does_not_come_back_keeps_a_call_from_passing(guard):
    guard.teach()
    assert guard.write("save_note", **NEW, colour="dark green") == NOT_SHOWN


@pytest.mark.parametrize(
    "unusual",
    [
        {"mode": "draft"},
        {"colour": "red"},
        {"name": "With a/slash"},
        {"text": "=SUM(A1:A9) and more"},
        {"text": "long " * 1000},
    ],
    ids=lambda unusual: str(unusual)[:25],
)
def test_a_fail_is_withheld_from_a_kind_of_call_that_learning_never_saw(guard, unusual):
    guard.teach()
    assert guard.lose("save_note", **NEW | unusual) == UNFAMILIAR
    assert guard.lose("save_note", **NEW) == MISSING


def test_a_call_that_passes_teaches_its_choice(guard):
    guard.teach()
    assert guard.lose("save_note", **NEW, mode="append") == UNFAMILIAR
    assert guard.write("save_note", name="other", text=NEW["text"], mode="append") == PASS
    assert guard.lose("save_note", **NEW, mode="append") == MISSING


@pytest.mark.parametrize(
    "page",
    [
        lambda items: items[:10],
        lambda items: {"items": items[:7], "total": len(items)},
        lambda items: {"items": items[:7], "nextCursor": "abc" if items[7:] else None},
        lambda items: "\n".join(f"- {item['name']}: {item['text']}" for item in items[:10]),
        lambda items: json.dumps(items)[:400] + (" [truncated]" if items[6:] else ""),
    ],
)
def test_a_write_beyond_the_first_page_is_no_fail(notes, guard, page):
    only_a_listing(notes)
    everything = notes.list_notes
    notes.list_notes = lambda: page(everything())
    guard.teach()
    assert guard.lose("save_note", **NEW) == UNCHANGED
    verdicts = {
        guard.write("save_note", name=f"more{n}", text=f"A further text, number {n}")
        for n in range(15)
    }
    assert "unknown" in {each.split()[0] for each in verdicts} <= {"pass", "unknown"}


def test_a_small_page_is_widened(notes, guard):
    only_a_listing(notes, limit={"type": "integer", "default": 1})
    everything = notes.list_notes
    notes.list_notes = lambda limit: everything()[:limit]
    guard.teach()
    assert guard.write("save_note", **NEW) == PASS


def test_a_clock_in_the_answer_hides_no_lost_write(notes, guard):
    only_a_listing(notes)
    everything, clock = notes.list_notes, count(1000)
    notes.list_notes = lambda: {"items": everything(), "took": next(clock)}
    guard.teach()
    assert guard.lose("save_note", **NEW) == UNCHANGED


def test_a_write_that_shows_late_passes_and_is_waited_for_from_then_on(notes, guard, pauses):
    guard.teach()
    read, stale = notes.get_note, [said("Not found", isError=True)] * 2
    notes.get_note = lambda name: stale.pop() if stale else read(name)
    assert guard.write("save_note", **NEW) == PASS
    assert guard.lesson().check.delayed
    assert guard.lose("save_note", **NEW | {"name": "lost"}) == MISSING
    assert sum(pauses) > 3


def test_a_fail_is_withheld_beside_another_write(guard):
    guard.teach()
    guard.overlapped = True
    assert guard.lose("save_note", **NEW) == "unknown calls_overlapped"
    assert guard.write("save_note", **NEW) == PASS


@pytest.mark.parametrize(
    "reply", ["Skipped: it is a twin.", "0 rows affected", {"matchedCount": 0}]
)
def test_a_reply_that_owns_to_doing_nothing_is_no_fail(notes, guard, reply):
    guard.teach()
    notes.save_note = lambda **_: reply
    assert guard.write("save_note", **NEW) == "unknown nothing_written"


def test_a_read_that_fails_is_no_evidence(notes, guard):
    guard.teach()
    notes.get_note = lambda name: said("The database is down", isError=True)
    assert guard.lose("save_note", **NEW) == "unknown readback_tool_failed"


def test_a_stored_text_that_says_not_found_is_a_record(notes, guard):
    notes.get_note = lambda name: notes.notes.get(name, f"Note {name} does not exist")
    guard.teach()
    assert guard.write("save_note", name="fresh", text="Error: the file was not found") == PASS


def test_a_servers_own_way_to_say_not_found_is_learned(notes, guard):
    absent = said("Diese Notiz gibt es leider nicht", isError=True)
    notes.get_note = lambda name: notes.notes.get(name, absent)
    guard.teach()
    assert guard.lose("save_note", **NEW) == MISSING


@pytest.mark.parametrize("listing", [False, True])
def test_a_delete_passes_when_the_record_goes_and_fails_when_it_stays(notes, guard, listing):
    if listing:
        only_a_listing(notes)
    notes.notes = dict.fromkeys(["one", "two", "six", "ten", "kept", "kept too"], "other")
    for name in ("one", "two", "six"):
        guard.write("delete_note", name=name)
    assert guard.lose("delete_note", name="ten") == "fail record_present"
    assert guard.write("delete_note", name="ten") == PASS
    # Neither of these is a note's name, although the listing has both words.
    for name in ("too", "other", "ten"):
        assert guard.write("delete_note", name=name).startswith("unknown")


@pytest.mark.parametrize(
    "reply", ["Created NOTE-{}.", "Saved with id {}", '{{"note": {{"id": {}}}}}']
)
def test_a_record_is_read_by_the_id_in_the_reply(notes, guard, reply):
    notes.tools = [tool("add_note", "text"), tool("get_note", "id")]
    ids, stored = iter([41, 42, 43, 44, 44, 44, 99]), {}

    def add_note(text):
        if (number := next(ids)) != 99:
            stored.setdefault(str(number), text)
        return reply.format(number)

    notes.add_note = add_note
    notes.get_note = lambda id: stored.get(id.removeprefix("NOTE-"), "No such note")
    texts = [f"The text of note number {n}" for n in (0, 1, 2, 3, 3, 4, 5)]
    verdicts = [guard.write("add_note", text=text) for text in texts]
    assert verdicts[3:] == [PASS, "unknown record_id_reused", MISSING, MISSING]


def test_a_read_that_repeats_what_it_is_asked_is_not_learned(notes, guard):
    notes.tools = [tool("save_note", "name text"), tool("get_status", "id")]
    notes.save_note = lambda name, text: {"id": f"{name}/{text}"}
    notes.get_status = lambda id: {"asked": id}
    guard.teach(5)
    assert guard.lesson().stage == "learning"


def test_a_read_by_the_reply_is_not_learned_for_showing_what_was_there_anyway(notes, guard):
    notes.tools = [tool("pin_note", "name"), tool("list_notes"), tool("get_entry", "id")]
    names = ["one", "two", "six", "ten"]
    notes.notes = dict.fromkeys(names, "")
    notes.pin_note = lambda name: {"id": 100 + names.index(name)}
    notes.get_entry = lambda id: {"name": names[int(id) - 100]} if id.isdecimal() else "No such id"
    assert [guard.write("pin_note", name=name) for name in names] == [None] * 4


def test_an_edit_of_a_record_that_the_listing_leaves_out_is_no_fail(notes, guard):
    notes.tools = [tool("edit", "id text", id={"type": "integer"}), tool("list_notes")]
    texts = dict.fromkeys(range(1, 7), "5 of them")
    notes.edit = lambda id, text: texts.update({id: text})
    notes.list_notes = lambda: [{"id": n, "text": text} for n, text in texts.items() if n != 5]
    verdicts = [
        guard.write("edit", id=n, text=f"The new text of a note, {n}x") for n in range(1, 6)
    ]
    assert verdicts[3:] == [PASS, NOT_SHOWN]
    assert guard.lose("edit", id=1, text="A text that was never sent") == UNCHANGED


def test_a_number_that_counts_down_is_no_fail(notes, guard):
    notes.tools = [tool("expire", "name seconds", seconds={"type": "integer"}), notes.tools[2]]
    left, step = [0], [0]
    notes.expire = lambda name, seconds: left.__setitem__(0, seconds)
    notes.get_note = lambda name: left.__setitem__(0, left[0] - step[0]) or {"ttl": left[0]}
    for seconds in (600, 700, 800):
        guard.write("expire", name="note", seconds=seconds)
    step[0] = 1
    assert guard.write("expire", name="note", seconds=900) == NOT_SHOWN


def test_each_operation_of_a_tool_is_learned_apart(notes, guard):
    actions = {"enum": ["add", "remove"]}
    notes.tools = [tool("tags", "tag", action=actions), tool("list_tags")]
    tags = set()
    notes.tags = lambda tag, action: (tags.add if action == "add" else tags.discard)(tag)
    notes.list_tags = lambda: sorted(tags)
    for tag in ("red", "green", "blue"):
        guard.write("tags", action="add", tag=tag)
        guard.write("tags", action="remove", tag=tag)
    assert guard.lose("tags", action="add", tag="pink") == UNCHANGED
    assert guard.write("tags", action="add", tag="pink") == PASS
    assert guard.lose("tags", action="remove", tag="pink") == "fail record_present"


def test_a_read_with_nested_parameters_and_a_range_is_filled_in(notes, guard):
    whole = {"type": "integer"}
    part = tool("", "name start end", start=whole | {"minimum": 1}, end=whole)["inputSchema"]
    notes.tools[2] = tool("get_lines", "parts", parts={"type": "array", "items": part})
    asked = []
    notes.get_lines = lambda parts: asked.append(parts) or notes.get_note(parts[0]["name"])
    guard.teach()
    assert guard.write("save_note", **NEW) == PASS
    assert asked[-1] == [{"name": "fresh", "start": 1, "end": 1000}]


@pytest.mark.parametrize("seed", range(20))
def test_no_verdict_on_random_calls_is_wrong(notes, guard, seed):
    chance = random.Random(seed)
    if seed % 2:
        only_a_listing(notes, folder=TEXT)
    words = ["plan", "Plan", "plan b", "1", "10", "", "é", "a\\n", "not found", "x" * 50, '"q"']
    for _ in range(60):
        arguments = {"name": chance.choice(["a1", "a10", "plan", "plan b", "x/y"])}
        name = chance.choice(["save_note", "save_note", "delete_note"])
        if name == "save_note":
            arguments["text"] = " ".join(chance.sample(words, chance.randint(1, 3)))
            arguments["mode"] = chance.choice(["replace", "append"])
        is_lost = chance.random() < 0.2
        found = (guard.lose if is_lost else guard.write)(name, **arguments) or ""
        assert not found.startswith("pass" if is_lost else "fail"), (name, arguments, notes.notes)
