import json
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fourgate.core import FourgateError
from fourgate.core.drift import Posture
from fourgate.proxy.pins import PinStore, Warden
from fourgate.system import state_dir
from support.drift_cases import TEXT, tool

A, B = tool(name="a"), tool(name="b")
REWORDED = A | {"description": "Does another thing."}
SAMPLE = Path(__file__).with_name("version-1")


def test_pin_file_holds_only_pins_with_hidden_characters_escaped(store, start):
    odd = {"name": "z", "description": "é日\u202e\ufe0f\x7f\U000e0041\ud800"}
    start(A)
    start(odd)
    store.approve("s", store.show("s"), "review", forget=True)
    assert store.path("s").read_bytes().decode() == (
        '{\n  "server": "s",\n  "tools": {\n    "z": {\n'
        '      "description": "é日\\u202e\\ufe0f\\u007f\\udb40\\udc41\\ud800",\n'
        '      "name": "z"\n    }\n  },\n  "version": 1\n}\n'
    )


def test_git_sees_only_the_pin_file(store, start):
    start(A).judge([REWORDED], complete=True)
    git = ["git", "-C", str(store.directory)]
    subprocess.run([*git, "init", "-q"], check=True)
    status = subprocess.check_output([*git, "status", "--porcelain", "-uall"], text=True)
    assert status == "?? s.pins.json\n"


def test_version_1_files_still_open(store, start):
    shutil.copytree(SAMPLE, store.directory)
    (store.directory / "review").rename(store.directory / ".review")
    overview = store.overview("s")
    assert (overview.tools, overview.posture) == (["a"], "guard")
    assert [proposal.offered for proposal in store.reviewed("s")] == [[REWORDED]]
    assert [entry.event for entry in store.ledger("s")][-2:] == ["repinned", "seen"]
    assert store.revert("s", ["a"])[0].kinds == ("removed-param",)
    assert not start(frozen=True).judge_instructions("Be brief.").held


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_pin_file_saved_by_an_editor_opens_and_keeps_its_remarks(store, start, encoding):
    start(A)
    document = json.loads(store.path("s").read_bytes()) | {"description": "Ours", "$schema": "x"}
    store.path("s").write_text(json.dumps(document, indent=4), encoding, newline="\r\n")
    assert start().judge([tool({"x": TEXT}, name="a")], complete=True).fault is None
    assert json.loads(store.path("s").read_bytes()) | {"tools": {"a": A}} == document


@pytest.mark.parametrize("posture", Posture)
@pytest.mark.parametrize(
    ("content", "advice"),
    [
        ("", "restore it"),
        ("<<<<<<< HEAD", "line 1"),
        ("[]", "should be a JSON object"),
        ('{"version": 1, "server": "s", "tool": {}}', 'Did you mean "tools"'),
        ('{"version": 1, "server": "s", "tools": {"a": {"name": "b"}}}', "tools.a.name"),
        ('{"version": 1, "server": "other"}', "other.pins.json"),
        ('{"version": 3, "novel": true}', "Upgrade Fourgate"),
    ],
)
def test_unusable_pin_file_holds_all_and_is_kept(store, start, on_disk, content, advice, posture):
    start(A)
    store.path("s").write_text(content)
    before, warden = on_disk(), start(posture=posture)
    judgement = warden.judge([A], complete=True)
    assert str(store.path("s")) in judgement.fault
    assert advice in judgement.fault
    for ruling in (judgement.tools["a"], warden.judge_instructions("Hi")):
        assert (ruling.kinds, ruling.held) == (("internal-error",), posture != "monitor")
    with pytest.raises(FourgateError):
        store.record_passing_scan("s", A)
    assert on_disk() == before


def test_guard_recovers_once_damaged_notes_are_deleted(store, start, monkeypatch):
    warden = start(A)
    notes = store.directory / ".review" / "s.json"
    notes.write_text("{")
    assert "Delete the file" in warden.judge([A], complete=True).fault
    notes.unlink()
    later = time.monotonic() + 5
    monkeypatch.setattr(time, "monotonic", lambda: later)
    assert warden.stale()
    rulings = warden.judge([A, B], complete=True).tools
    assert (rulings["a"].held, rulings["b"].held, warden.stale()) == (False, True, False)


def test_folder_that_cannot_be_made_is_a_fault(store, start):
    store.directory.write_text("a file")
    judgement = start().judge([A], complete=True)
    assert str(store.directory) in judgement.fault
    assert judgement.tools["a"].held


@pytest.mark.skipif(sys.platform == "win32", reason="links need a privilege")
def test_linked_pin_file_stays_a_link_and_a_broken_link_is_a_fault(store, start, tmp_path):
    start(A)
    target = store.path("s").rename(tmp_path / "elsewhere.json")
    store.path("s").symlink_to(target)
    start().judge_instructions("Hi")
    assert "Hi" in target.read_text()
    target.unlink()
    assert start().judge([REWORDED], complete=True).fault


@pytest.mark.parametrize("survived", [0, 1])
def test_crash_in_mid_write_leaves_the_old_pins(store, start, survived):
    start(A)
    before, wider = store.path("s").read_bytes(), tool({"x": TEXT}, name="a")
    crash = (
        f"syncs = [None] * {survived}; os.fsync = lambda _: syncs.pop() if syncs else os._exit(9)"
    )
    assert guard(store, f"{crash}\nwarden.judge([{wider}], complete=True)").wait() == 9
    assert store.path("s").read_bytes() == before
    assert start().judge([wider], complete=True).tools["a"].kinds == ("added-optional-param",)
    assert {path.name for path in store.directory.iterdir()} == {".review", "s.pins.json"}


def test_ledger_line_cut_short_costs_only_that_line(store, start):
    warden = start(A)
    with (store.directory / ".review" / "s.ledger.jsonl").open("a") as ledger:
        ledger.write('{"version": 1, "ti')
    warden.judge([REWORDED], complete=True)
    first, fault, last = store.ledger("s")
    assert (first.event, last.event) == ("pinned", "seen")
    assert "s.ledger.jsonl:2" in str(fault)


@pytest.mark.parametrize("line_end", ["\r\n", "\r", "\n\n"])
def test_ledger_that_an_editor_saved_again_reads_the_same(store, start, line_end):
    start(A).judge([REWORDED], complete=True)
    path, entries = store.directory / ".review" / "s.ledger.jsonl", list(store.ledger("s"))
    path.write_bytes(path.read_text().replace("\n", line_end).encode("utf-8-sig"))
    assert list(store.ledger("s")) == entries


def test_ledger_of_any_length_opens_and_a_line_past_the_limit_costs_only_itself(store, start):
    start(A)
    path = store.directory / ".review" / "s.ledger.jsonl"
    padded = path.read_bytes().replace(b"{", b"{" + b" " * 2**20)
    path.write_bytes(padded * 3 + bytes(5 * 2**20) + b"\n" + padded * 3)
    lines = list(store.ledger("s"))
    assert "s.ledger.jsonl:4: larger than the limit of 4 MiB" in str(lines.pop(3))
    assert [entry.event for entry in lines] == ["pinned"] * 6


def guard(store, script, **options):
    prelude = (
        "import json, os, pathlib, sys\n"
        "from fourgate.core.drift import Posture\n"
        "from fourgate.proxy.pins import PinStore, Warden\n"
        "warden = Warden(PinStore(pathlib.Path(sys.argv[1])), 's', Posture.GUARD)\n"
    )
    return subprocess.Popen([sys.executable, "-c", prelude + script, store.directory], **options)


def test_guards_that_pin_at_once_lose_nothing_and_agree(store):
    script = """
print(flush=True)
me, allowed = input(), []
for n in range(20):
    page = [{"name": f"{me}{n}"}, {"name": f"shared{n}", "description": me}]
    judgement = warden.judge(page, complete=False)
    assert judgement.fault is None, judgement.fault
    allowed += [tool for tool in page if not judgement.tools[tool["name"]].held]
print(json.dumps(allowed))
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    guards = {name: guard(store, script, **pipes) for name in "xyz"}
    for process in guards.values():
        process.stdout.readline()
    for name, process in guards.items():
        print(name, file=process.stdin, flush=True)
    allowed = [t for process in guards.values() for t in json.loads(process.communicate()[0])]
    assert len(allowed) == 80
    assert store.overview("s").definitions == {t["name"]: t for t in allowed}
    assert sum(entry.event == "pinned" for entry in store.ledger("s")) == 80


def test_every_label_has_a_safe_file_of_its_own(store):
    labels = ["git", "Git", "GIT", "con", "NUL", "com1", "../up", "a/b", "a\\b", "a:b", "a-b", "."]
    labels += ["git.", "git ", "é", "e\u0301", "\ud800", "\0", "x" * 500, "x" * 501, "-x"]
    for label in labels:
        assert Warden(store, label, Posture.GUARD).judge([A], complete=True).first_pinned == ("a",)
    assert sorted(store.keys()[0]) == sorted(labels)
    stems = {store.path(label).name.removesuffix(".pins.json") for label in labels}
    assert all(set(stem) <= set("abcdefghijklmnopqrstuvwxyz0123456789+-") for stem in stems)
    assert not stems & {"con", "nul", "com1"}


texts = st.text(st.characters(codec="utf-8") | st.just("\ud800"), max_size=8)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=8,
)


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(name=texts, value=values, instructions=texts)
def test_whatever_is_approved_reads_back_as_unchanged(tmp_path_factory, name, value, instructions):
    store, tools = PinStore(tmp_path_factory.mktemp("pins")), [{"name": name, "_meta": value}]
    for _ in range(2):
        warden = Warden(store, "s", Posture.STRICT)
        rulings = [warden.judge(tools, complete=True).tools[name]]
        rulings.append(warden.judge_instructions(instructions))
        store.approve("s", store.show("s"), "review")
    assert [ruling.kinds for ruling in rulings] == [(), ()]


def test_review_command_names_the_folder_so_that_any_shell_finds_it(tmp_path, monkeypatch):
    monkeypatch.setenv("FOURGATE_STATE_DIR", str(tmp_path / "it's $x"))
    command = Warden(PinStore(), "s", Posture.GUARD).review_command
    assert shlex.split(command) == ["fourgate", "review", "--pins", str(state_dir() / "pins")]
    assert not any(tmp_path.iterdir())
