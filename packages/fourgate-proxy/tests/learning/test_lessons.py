"""What learning costs, what it keeps, and what ends it."""

import json
import time
from pathlib import Path

import pytest

from fourgate.core import ConfigError, FourgateError
from fourgate.proxy.learning import LearnedStore
from support.notes import PASS, Watched, said, tool

NEW = {"name": "fresh", "text": "A text that was never sent before"}


def reads_of(notes, write):
    notes.calls.clear()
    write()
    return len(notes.calls) - 1


def test_three_writes_teach_a_check_that_costs_two_reads(notes, guard):
    guard.teach(2)
    assert guard.lesson().stage == "learning"
    guard.write("save_note", name="third", text="The third text that is sent")
    assert guard.lesson().summary() == (
        "read back with get_note(name); expects the record to appear; compares text"
    )
    assert reads_of(notes, lambda: guard.write("save_note", **NEW)) == 2


def test_a_search_is_bounded_and_given_up_until_a_definition_changes(notes, guard):
    notes.tools[2:] = [tool(f"get_{n}", "name") for n in range(40)]
    for each in notes.tools[2:]:
        setattr(notes, each["name"], lambda name: "Nothing of interest")
    costs = [reads_of(notes, lambda: guard.write("save_note", **NEW)) for _ in range(12)]
    assert costs == [20] * 10 + [0, 0]
    assert guard.lesson().stage == "given up"
    notes.tools.append(tool("get_note", "name"))
    guard.teach()
    assert guard.lesson().stage == "learned"


def test_only_tools_that_only_look_are_called(notes, guard):
    notes.tools += [tool("open_note", "name") | {"annotations": {"readOnlyHint": True}}]
    notes.tools += [tool("get_or_create_note", "name"), tool("frobnicate", "name")]
    guard.teach()
    assert set(notes.calls) == {"save_note", "get_note"}


def test_guards_that_live_for_one_call_each_learn_together(notes, tmp_path):
    for n in range(3):
        Watched(notes, tmp_path).write("save_note", name=f"n{n}x", text=f"The text of number {n}")
    assert Watched(notes, tmp_path).write("save_note", **NEW) == PASS


def test_the_file_has_no_value_of_any_call(notes, guard):
    notes.tools[0] = tool("save_note", "name text", fields={"type": "object"})
    save = notes.save_note
    notes.save_note = lambda name, text, fields, status: save(name, f"{text} {fields}")
    for n in range(4):
        secret = f"secret{n}"
        guard.write("save_note", name=secret, text=f"A {secret}", fields={secret: 7}, status=secret)
    assert guard.lesson().stage == "learned"
    assert "secret" not in guard.store.path.read_text()


@pytest.mark.parametrize("changed", [0, 2])
def test_a_changed_definition_suspends_the_check_and_ends_its_approval(notes, guard, changed):
    guard.teach()
    guard.store.approve("save_note", guard.lesson())
    notes.tools[changed] = notes.tools[changed] | {"title": "Another"}
    assert guard.write("save_note", **NEW) is None
    assert guard.lesson().stage == "suspended"
    notes.notes.clear()
    guard.teach(2)
    assert guard.lesson().stage == "learned"


def test_only_the_check_that_was_shown_is_approved(guard):
    guard.teach()
    shown = guard.lesson()
    guard.store.reset("save_note")
    with pytest.raises(FourgateError, match="Review it again"):
        guard.store.approve("save_note", shown)


@pytest.mark.parametrize(("decide", "name"), [("drop", "save_note"), ("strike", "get_note")])
def test_a_drop_or_a_strike_ends_the_reads_until_it_is_undone(notes, guard, decide, name):
    guard.teach()
    getattr(LearnedStore("notes", guard.store.path.parent), decide)(name)
    assert reads_of(notes, lambda: guard.write("save_note", **NEW)) == 0
    guard.store.reset(name)
    assert reads_of(notes, lambda: guard.write("save_note", **NEW)) > 0


def test_a_server_that_says_to_slow_down_is_left_alone_for_a_while(notes, guard, monkeypatch):
    guard.teach()
    read, now = notes.get_note, time.monotonic
    notes.get_note = lambda name: said("429 Too Many Requests", isError=True)
    assert guard.write("save_note", **NEW) == "unknown readback_rate_limited"
    notes.get_note = read
    assert reads_of(notes, lambda: guard.write("delete_note", name="fresh")) == 0
    monkeypatch.setattr(time, "monotonic", lambda: now() + 61)
    assert guard.write("save_note", **NEW) == PASS


def test_a_frozen_guard_applies_an_exported_check_and_learns_nothing(notes, guard, tmp_path):
    guard.teach()
    guard.write("delete_note", name="note0")
    exported = guard.store.export(tmp_path / "team")
    assert [*json.loads(exported.read_text())["tools"]] == ["save_note"]
    frozen, saved = Watched(notes, exported.parent, frozen=True), exported.read_bytes()
    assert frozen.write("save_note", **NEW, mode="append") == PASS
    assert reads_of(notes, lambda: frozen.write("delete_note", name="fresh")) == 0
    assert exported.read_bytes() == saved


def test_a_search_that_cannot_be_saved_stops(notes, tmp_path):
    (tmp_path / "file").touch()
    guard = Watched(notes, tmp_path / "file")
    guard.teach(1)
    assert "cannot be written" in guard.warnings[0]
    assert reads_of(notes, lambda: guard.write("save_note", **NEW)) == 0


@pytest.mark.parametrize("text", ["{", '{"version": 2, "server": "notes"}'])
def test_a_file_that_cannot_be_read_is_named_and_kept(guard, text):
    guard.store.path.write_text(text)
    with pytest.raises(ConfigError, match=r"notes\.learned\.json"):
        guard.teach(1)
    assert guard.store.path.read_text() == text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_of_version_1_still_gives_verdicts(guard, encoding):
    text = Path(__file__).with_name("version-1.learned.json").read_text()
    guard.store.path.write_text(text, encoding, newline="\r\n")
    assert guard.lesson().stage == "approved"
    assert guard.lose("save_note", **NEW) == "fail record_missing"
