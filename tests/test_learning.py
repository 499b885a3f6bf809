"""`--learn` as a user meets it: in a guard, in `wrap()`, in doctor and in its own commands."""

import json
import sys
from urllib.parse import unquote

import anyio
import pytest
from click.testing import CliRunner

from fourgate.cli.commands import review
from fourgate.proxy.learning import LearnedStore
from support.api import Reply
from support.clients import wrapped
from support.commands import fourgate
from support.manual import runs, sh
from support.notes import Notes
from support.programs import npm_bin
from support.remote import BRIDGE, Served
from support.rig import FOURGATE, ROOT, Guard, eventually, verdict_in

NEW = {"name": "fresh", "text": "A text that was never sent before"}
LESSONS = [{"name": f"note{n}", "text": f"The text of note number {n}"} for n in range(3)]
PASS, MISSING = ("pass", "postcondition_satisfied"), ("fail", "record_missing")


@pytest.fixture
def notes(rig, api):
    """The rig's server becomes this one."""
    notes = Notes()

    def answer(request):
        call = json.loads(unquote(request.path.partition("?")[2]))
        if "name" not in call:
            return Reply(200, {"tools": notes.tools})
        return Reply(200, notes.call(call["name"], call["arguments"]))

    api.answer = answer
    rig.server = [sys.executable, str(ROOT / "fixtures/servers/puppet.py"), api.url]
    return notes


def teach(guard):
    for arguments in LESSONS:
        guard.call("save_note", **arguments)
    return guard


def test_nothing_is_read_unless_learning_is_asked_for(rig, notes):
    assert teach(rig.start()).close() == 0
    assert notes.calls == ["save_note"] * 3


def test_a_learned_fail_changes_a_reply_only_once_a_person_has_approved(rig, notes, monkeypatch):
    guard = teach(rig.start("--learn", "--mode", "enforce"))
    assert verdict_in(guard.call("save_note", name="good", text="Yet another text to keep")) is None
    notes.swallows = True
    assert verdict_in(guard.call("save_note", **NEW)) is None

    monkeypatch.setattr(review, "has_terminal", lambda: True)
    done = CliRunner().invoke(review.command, ["--pins", str(rig.pins)], input="y\n")
    assert "read back with get_note(name)" in done.output
    assert verdict_in(guard.call("save_note", **NEW))["kind"] == "outcome_failed"
    assert rig.outcomes() == [PASS, MISSING, MISSING]
    assert {record["evidence"] for record in rig.records()} == {"learned"}
    assert "never sent" not in rig.log.read_text()


def test_the_evidence_of_a_learned_fail_has_what_the_read_found(rig, notes):
    guard = teach(rig.start("--learn", "--evidence", "--mode", "enforce"))
    notes.swallows = True
    guard.call("save_note", name="note1", text=NEW["text"])
    assert guard.close() == 0
    shown = fourgate("failures").stdout
    [found] = (line for line in shown.splitlines() if line.strip().startswith("found"))
    assert "The text of note number 1" in found
    assert f'expected "{NEW["text"]}"' in shown


def test_writes_keep_their_order_and_each_gets_one_record(rig, notes):
    guard = teach(rig.start("--learn"))
    texts = [f"Part {n} of a long story. " for n in range(30)]
    ids = [guard.start_call("save_note", name="log", text=text, mode="append") for text in texts]
    assert {guard.receive()["id"] for _ in ids} == set(ids)
    assert guard.close() == 0
    assert notes.notes["log"] == "".join(texts)
    assert len(rig.outcomes()) == 30
    assert "fail" not in dict(rig.outcomes())


def test_a_delete_straight_after_a_reply_spoils_no_verdict(rig, notes):
    guard = teach(rig.start("--learn"))
    for _ in range(5):
        guard.call("save_note", **NEW)
        guard.call("delete_note", name=NEW["name"])
    assert guard.close() == 0
    assert rig.outcomes() == [PASS] * 7


@pytest.mark.real
def test_a_write_that_a_parallel_one_undoes_does_not_pass(rig):
    program = npm_bin("@modelcontextprotocol/server-memory@2026.8.31", "mcp-server-memory")
    file = rig.folder / "memory.jsonl"
    env = {"MEMORY_FILE_PATH": str(file)}
    guard = rig.start("--learn", server=[str(program)], env=env)

    def create(n):
        entity = {"name": f"The entity {n}x", "entityType": "thing", "observations": []}
        params = {"name": "create_entities", "arguments": {"entities": [entity]}}
        call = {"jsonrpc": "2.0", "id": n, "method": "tools/call", "params": params}
        return json.dumps(call).encode() + b"\n"

    for n in range(3):
        guard.write(create(n))
        guard.reply_to(n)
    # In one piece, so that all ten have come before the first is answered.
    guard.write(b"".join(map(create, range(3, 13))))
    for _ in range(10):
        guard.receive()
    assert guard.close() == 0
    statuses = [status for status, _ in rig.outcomes()]
    assert len(statuses) == 10
    assert statuses.count("pass") == len(file.read_text().splitlines()) - 3


def test_a_damaged_file_stops_no_call(rig, notes):
    rig.pins.mkdir()
    LearnedStore("s", rig.pins).path.write_text("{")
    guard = teach(rig.start("--learn"))
    assert len(notes.notes) == 3
    eventually(lambda: guard.stderr.count("s.learned.json: not valid JSON") == 1)


def test_a_remote_server_is_learned(rig, notes, tmp_path):
    with Served(sys.executable, BRIDGE, "--log", tmp_path / "bridge", "--", *rig.server) as bridge:
        own = ["--learn", "--log", rig.log, "--pins", rig.pins, "--url", bridge.url]
        rig.guards.append(guard := Guard([*FOURGATE, "guard", *own], rig.folder, False, None))
        guard.greet()
        teach(guard).call("save_note", **NEW)
        assert guard.close() == 0
    assert rig.outcomes() == [PASS]


def test_a_wrapped_session_learns(rig, notes):
    async def session():
        async with wrapped(rig, "session", {"learn": True, "mode": "enforce"}) as client:
            for arguments in LESSONS:
                await client.call_tool("save_note", arguments)
            notes.swallows = True
            await client.call_tool("save_note", NEW)

    anyio.run(session)
    assert rig.outcomes() == [MISSING]


def test_doctor_shows_the_reads_and_calls_none(rig, notes):
    done = fourgate("doctor", "--learn", "--", *rig.server)
    assert "may call get_note" in done.stdout
    assert "may call delete_note" not in done.stdout
    assert not notes.calls


@runs("docs/learning.md", show="learned list", strike="learned strike", export="learned export")
def test_the_commands_of_the_manual(rig, notes, monkeypatch, show, strike, export):
    monkeypatch.chdir(rig.folder)
    launch = [*FOURGATE, "guard", "--learn", "--server", "notes", "--", *rig.server]
    rig.guards.append(guard := Guard(launch, rig.folder, False, None))
    guard.greet()
    assert teach(guard).close() == 0
    show.assert_prints(sh(show.code()))
    sh(export.code())
    assert LearnedStore("notes", rig.folder / "pins").read().checked_tools == {"save_note"}
    sh(strike.code())
    assert "may call: no tool" in sh(show.code())
    assert 'Did you mean "get_note"' in fourgate("learned", "reset", "get_notes").stderr
    assert "agent's shell" in fourgate("learned", "drop", "save_note", CLAUDECODE="1").stderr
