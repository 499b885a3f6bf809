"""From a wired guard's FAIL to the record, and on to its mending."""

import json
import os
import random
import sqlite3
import stat
import time
from contextlib import closing
from pathlib import Path

import pytest
from redis import Redis

from fourgate.core.readbacks import Mismatch, Trace
from fourgate.core.redaction import Redactor
from fourgate.proxy.monitoring import CallEvidence, EvidenceStore, _evidence, _excerpts
from fourgate.system import state_dir
from support.api import Reply
from support.configs import fourgate, start, wired_rig
from support.programs import conda_bin, pypi_bin
from support.rig import contract, tool, verdict_in
from support.stores import backend, free_port

TOKEN = {"READ_TOKEN": "planted-read-token"}

pytestmark = pytest.mark.usefixtures("own_home")


@pytest.fixture
def guard(rig, api):
    contracts = rig.protect(create=contract(api.url, token_env="READ_TOKEN"))
    return start(rig, wired_rig(rig, "--mode", "enforce", *contracts, env=TOKEN))


def kept(*words):
    return json.loads(fourgate("failures", "--json", *words))["calls"]


def folders_that_hold(text):
    files = (path for path in state_dir().rglob("*") if path.is_file())
    return {path.parent.name for path in files if text.encode() in path.read_bytes()}


def test_the_notices_id_leads_to_the_record_and_a_recheck_shows_it_mended(guard, api):
    api.records["/records/42"] = {"title": "basic-tier"}
    call_id = verdict_in(guard.call(id="42", title="gold-tier"))["call_id"]
    guard.close()
    shown = fourgate("failures", call_id[:6], "--recheck")
    assert f"{api.url}/records/42" in shown and "FAIL, field_mismatch" in shown
    assert 'expected "gold-tier"' in shown and 'found    "basic-tier"' in shown
    api.records["/records/42"] = {"title": "gold-tier"}
    assert "PASS, mended" in fourgate("failures", "--recheck")
    assert api.requests[-1].headers["Authorization"] == "Bearer planted-read-token"
    assert folders_that_hold("-tier") == {"evidence"}
    assert folders_that_hold("planted-read-token") == {"backups"}
    assert "logs" in folders_that_hold(call_id)
    assert "no recent call has the id" in fourgate("failures", "../nothing", status=2)


def test_a_pass_keeps_nothing_and_an_unknown_keeps_what_was_sent_without_its_secrets(guard, api):
    api.records["/records/1"] = {"title": "fine"}
    guard.call(title="fine")
    api.answer = lambda request: Reply(401, {"refused": request.headers["Authorization"]})
    guard.call(title="log in with planted-password", password="planted-password")
    guard.close()
    [call] = kept("--recheck")
    assert (call["status"], call["evidence"]["http_status"]) == ("unknown", 401)
    assert call["evidence"]["writes"][0]["sent"]["title"] == "log in with [REDACTED]"
    assert call["recheck"] is None  # what is left of the title would never match
    assert folders_that_hold("planted") == {"backups"} and not folders_that_hold("fine")


def test_a_secret_that_the_check_does_not_use_leaves_it_repeatable(guard, api):
    guard.call(title="A", password="planted-password")
    guard.close()
    api.records["/records/1"] = {"title": "A"}
    assert kept("--recheck")[0]["recheck"]["status"] == "pass"
    assert folders_that_hold("planted") == {"backups"}


def test_long_values_are_cut_around_their_difference_and_stay_text(guard, api):
    sent = "word " * 100_000 + "\x1b[2Jsent " + "word " * 100_000
    api.records["/records/1"] = {"title": sent.replace("sent", "lost")}
    guard.call(title=sent)
    guard.close()
    shown = fourgate("failures")
    assert "[2Jsent" in shown and "[2Jlost" in shown and "\x1b" not in shown
    [file] = (state_dir() / "evidence").iterdir()
    assert file.stat().st_size < 10_000
    if os.name == "posix":
        assert [stat.S_IMODE(p.stat().st_mode) for p in (file, file.parent)] == [0o600, 0o700]


def test_an_error_in_a_success_keeps_the_reply(guard, rig):
    error = {"content": [{"type": "text", "text": "Error: the disk is full"}]}
    guard.call(title="A", result=error)
    guard.close()
    assert 'reply       "Error: the disk is full"' in fourgate("failures")


def test_a_call_that_the_server_refused_is_not_rechecked(guard, api):
    guard.call(title="A", result={"isError": True, "content": [{"type": "text", "text": "No."}]})
    guard.close()
    reads = len(api.requests)
    shown = fourgate("failures", "--recheck")
    assert "the server refused this call" in shown and "FAIL" not in shown
    assert rechecked() is None and len(api.requests) == reads


def test_a_guard_in_no_config_can_be_traced_too_but_only_with_evidence(rig, api):
    contracts = rig.protect(create=contract(api.url))
    for flags in ([], ["--evidence"]):
        assert not (state_dir() / "evidence").exists()
        guard = rig.start(*contracts, *flags)
        guard.call(title="A")
        guard.close()
    api.records["/records/1"] = {"title": "A"}
    fourgate("status", status=1)
    assert "PASS, mended" in fourgate("failures", "--recheck")


def test_evidence_that_cannot_be_read_is_named(guard):
    guard.call(title="A")
    guard.close()
    [file] = (state_dir() / "evidence").iterdir()
    file.write_text("{")
    assert f"{file.name}: not valid JSON" in fourgate("failures")


def test_a_store_that_cannot_be_written_costs_only_the_evidence(guard):
    (state_dir() / "evidence").write_text("in the way")
    assert verdict_in(guard.call(title="A"))["kind"] == "outcome_failed"
    assert guard.close() == 0 and "evidence or a notification was lost" in guard.stderr
    assert "none kept" in fourgate("failures")


def evidence(number, status="fail", age=0):
    where = {"server": "s", "tool": "t", "reason_code": "r", "timestamp": time.time() - age}
    return CallEvidence(call_id=f"{status}{number}", status=status, **where)


def test_evidence_is_gone_after_seven_days_and_unknowns_cannot_push_out_a_fail(monkeypatch):
    monkeypatch.setattr(_evidence, "MAX_CALLS", 3)
    store = EvidenceStore(state_dir())
    store.keep(evidence(0, age=8 * 24 * 3600))
    store.keep(evidence(1, age=6 * 24 * 3600))
    for number in range(10):
        store.keep(evidence(number, "unknown"))
    assert [each.status for each in store.calls()] == ["fail", *["unknown"] * 3]
    assert len([*store.folder.iterdir()]) == 4


@pytest.mark.parametrize("seed", range(30))
def test_no_cut_leaves_a_part_of_a_credential(seed):
    rng, secret = random.Random(seed), "Zq8" * 20
    edges = [0, _excerpts.MAX_VALUE, _excerpts.MAX_VALUE + _excerpts.MARGIN, 9000]
    text = "." * max(0, rng.choice(edges) - rng.randrange(60)) + secret
    text += "." * rng.choice([0, 470, 500, 4590, 20_000])
    trace = Trace(mismatches=(Mismatch("f", text + "a", [text + "b", text][rng.randrange(2)]),))
    redactor = Redactor(["T"], {"T": secret})
    shown = [_excerpts.kept(text, redactor), _excerpts.differences(trace, redactor)]
    assert not {"Z", "q"} & {*repr(shown)}


def rechecked():
    [call] = kept("--recheck")
    return call["recheck"] and call["recheck"]["status"]


def lose(rig, pack, server_arguments, name, /, **arguments):
    """Has the rig's server, behind a pack, claim a write that it does not make."""
    rig.serve([tool(name)])
    rig.server += map(str, server_arguments)
    guard = start(rig, wired_rig(rig, "--pack", pack, "--mode", "enforce"))
    assert verdict_in(guard.call(name, **arguments))["kind"] == "outcome_failed"
    guard.close()


def test_a_lost_edit_is_checked_again_against_the_file_as_it_was(rig):
    note = Path("note.txt").absolute()
    note.write_text("one\ntwo\n")
    edits = [{"oldText": "two", "newText": "three"}]
    lose(rig, "filesystem", [note.parent], "edit_file", path=str(note), edits=edits)
    assert str(note) in fourgate("failures") and rechecked() == "fail"
    note.write_text("one\nthree\n")
    assert rechecked() == "pass"


def test_checking_a_lost_statement_again_does_not_run_it(rig):
    statement = "UPDATE plans SET name = 'gold' WHERE id = 1"
    with closing(sqlite3.connect("crm.db", isolation_level=None)) as database:
        database.execute("CREATE TABLE plans (id INTEGER PRIMARY KEY, name)")
        database.execute("INSERT INTO plans VALUES (1, 'basic')")
        lose(
            rig, "sqlite", ["--db-path", Path("crm.db").absolute()], "write_query", query=statement
        )
        assert f'query = "{statement}"' in fourgate("failures") and rechecked() != "pass"
        assert database.execute("SELECT name FROM plans").fetchall() == [("basic",)]
        database.execute(statement)
        assert kept("--recheck")[0]["recheck"]["reason_code"] == "no_change_expected"


@pytest.mark.real
def test_a_write_that_redis_refused_is_traced_and_checked_again_with_no_password_kept(rig):
    port, server = (
        free_port(),
        pypi_bin(["redis-mcp-server==0.5.1", "mcp==1.30.0"], "redis-mcp-server"),
    )
    redis = [conda_bin("redis-server=8.8.0", "redis-server"), "--bind", "127.0.0.1", "--port", port]
    with backend([*redis, "--save", ""], port, rig.folder), Redis("127.0.0.1", port) as admin:
        admin.execute_command("ACL SETUSER agent on >planted-password ~* +@all -set")
        admin.set("plan:42", "basic")
        rig.server = [str(server), "--url", f"redis://agent:planted-password@127.0.0.1:{port}/0"]
        guard = start(rig, wired_rig(rig, env={"MCP_DOCS_SEARCH_URL": ""}))
        guard.call("set", key="plan:42", value="gold")
        guard.close()
        shown = fourgate("failures", "--recheck")
        assert "redis plan:42" in shown and 'value = "gold"' in shown and "no permissions" in shown
        assert 'found    "basic"' in shown and "not seen to be mended" in shown
        admin.set("plan:42", "gold")
        assert rechecked() == "pass"
    assert folders_that_hold("planted") == {"backups"}
