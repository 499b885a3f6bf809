"""The outcome guard, through a real process."""

import json
import os
import signal
import subprocess
import sys
import threading
from collections import Counter
from pathlib import Path

import psutil
import pytest

from support.api import Reply
from support.readbacks import SAMPLES
from support.rig import FOURGATE, contract, eventually, is_gone, read_lines, tool, verdict_in

PASS = ("pass", "postcondition_satisfied")
MISSING = ("fail", "record_missing")


@pytest.fixture
def enforce(rig, api):
    return [*rig.protect(create=contract(api.url)), "--mode", "enforce"]


@pytest.mark.parametrize("stateless", [False, True])
def test_a_fail_reaches_the_model_as_an_error(rig, enforce, stateless):
    guard = rig.start(*enforce, stateless=stateless)
    result = guard.call(title="A", id="7")
    verdict = verdict_in(result)
    assert (verdict["kind"], verdict["tool"]) == ("outcome_failed", "s/create")
    assert verdict["evidence"]["reason_code"] == "record_missing"
    assert "did not find the record" in verdict["message"]
    assert result["isError"] is True
    assert "structuredContent" not in result
    assert [block["text"] for block in result["content"][1:]] == ["Created.", '{"id": "7"}']
    assert result.get("resultType") == ("complete" if stateless else None)
    assert rig.outcomes() == [MISSING]


def test_a_mismatch_names_the_field_and_warns_against_a_duplicate(rig, api, enforce):
    api.records["/records/1"] = {"title": "stored-value"}
    verdict = verdict_in(rig.start(*enforce).call(title="sent-value"))
    assert verdict["evidence"]["mismatched_fields"] == ["title"]
    assert "the record exists" in verdict["message"]
    assert "-value" not in json.dumps(verdict) + rig.log.read_text()


def test_shadow_replies_while_the_check_is_still_running(rig, api):
    release = threading.Event()
    api.answer = lambda request: Reply(404) if release.wait(30) else None
    guard = rig.start(*rig.protect(create=contract(api.url)))
    assert guard.call(title="A")["structuredContent"] == {"id": "1"}
    assert rig.outcomes() == []
    release.set()
    assert guard.close() == 0
    assert rig.outcomes() == [MISSING]


def test_a_check_delays_only_its_own_reply(rig, api, enforce):
    release = threading.Event()
    api.answer = lambda r: (
        Reply(200, {"title": "A"}) if "slow" not in r.path or release.wait(30) else None
    )
    guard = rig.start(*enforce)
    slow = guard.start_call(title="A", id="slow")
    guard.call(title="A", id="quick")
    guard.ask("ping")
    assert guard.others == []
    release.set()
    assert verdict_in(guard.reply_to(slow)["result"]) is None
    assert rig.outcomes() == [PASS, PASS]


@pytest.mark.timers(overtime=0)
def test_a_hung_api_lets_the_reply_through_as_unknown(rig, api):
    api.answer = lambda request: Reply(delay=60)
    guard = rig.start(*rig.protect(create=contract(api.url, timeout_ms=200)), "--mode", "enforce")
    assert verdict_in(guard.call(title="A")) is None
    assert rig.outcomes() == [("unknown", "readback_timeout")]


@pytest.mark.parametrize("mode", ["shadow", "enforce"])
@pytest.mark.slow
def test_5000_failing_writes_give_5000_verdicts_and_records(rig, api, mode):
    guard = rig.start(*rig.protect(create=contract(api.url)), "--mode", mode)
    sent = {guard.start_call(title="A", id=str(n)) for n in range(5000)}
    guard.process.stdin.close()
    replies = [guard.receive() for _ in sent]
    assert guard.close() == 0
    assert {reply["id"] for reply in replies} == sent
    assert sum(bool(verdict_in(r["result"])) for r in replies) == (5000 if mode == "enforce" else 0)
    assert Counter(rig.outcomes()) == {MISSING: 5000}
    assert len(rig.seen("tools/call")) == 5000


@pytest.mark.parametrize(
    ("orders", "reason"),
    [
        ({"error": {"code": -32000, "message": "no"}}, "not_success_result"),
        ({"result": {"content": [], "isError": True}}, "not_success_result"),
        ({"result": {"content": []}}, "success_without_record_id"),
    ],
)
def test_a_reply_with_nothing_to_check_still_leaves_its_record(rig, enforce, orders, reason):
    guard = rig.start(*enforce)
    reply = guard.reply_to(guard.start_call(title="A", **orders))
    assert reply.items() >= orders.items()
    assert rig.outcomes() == [("unknown", reason)]


def test_cancelled_write_still_gets_an_outcome(rig, enforce):
    guard = rig.start(*enforce)
    call = guard.start_call(title="A", silent=True)
    eventually(lambda: rig.seen("tools/call"))
    guard.notify("notifications/cancelled", requestId=call)
    assert eventually(rig.outcomes) == [("unknown", "call_cancelled")]
    guard.close()
    assert len(rig.outcomes()) == 1


def test_a_crash_leaves_the_record_and_the_servers_status(rig, enforce):
    guard = rig.start(*enforce)
    guard.start_call(title="A", exit=9)
    assert guard.process.wait(60) == 9
    assert rig.outcomes() == [("unknown", "no_response")]


def test_a_reply_under_check_is_delivered_after_the_server_dies(rig, api, enforce):
    release = threading.Event()
    api.answer = lambda request: Reply(404) if release.wait(30) else None
    guard = rig.start(*enforce)
    children = psutil.Process(guard.process.pid).children()
    [server] = (child.pid for child in children if str(rig.script) in child.cmdline())
    call = guard.start_call(title="A")
    eventually(lambda: api.requests)
    guard.send("ping", {"exit": 3})
    eventually(lambda: is_gone(server))
    release.set()
    assert verdict_in(guard.reply_to(call)["result"])
    assert guard.process.wait(60) == 3


@pytest.mark.parametrize("name", ["SIGTERM", "SIGINT", "SIGHUP"])
def test_a_signal_leaves_a_record_for_each_open_call(rig, api, enforce, name):
    api.answer = lambda request: Reply(delay=60)
    guard = rig.start(*enforce)
    guard.start_call(title="A", silent=True)
    answered = guard.start_call(title="B")
    eventually(lambda: api.requests)
    guard.process.send_signal(getattr(signal, name))
    assert verdict_in(guard.reply_to(answered)["result"]) is None
    guard.process.wait(60)
    assert rig.outcomes() == [("unknown", "guard_stopped")] * 2
    assert "fourgate/proxy" not in guard.stderr  # the server may print a traceback of its own


def test_the_server_gets_the_environment_less_every_read_credential(rig, api):
    basic = {"token_env": "READ_TOKEN", "auth": {"scheme": "basic", "username_env": "READ_USER"}}
    other = contract(api.url) | {"allowed_failure_reasons": ["x"]}
    other["readback"] = {"type": "command", "command": ["true"], "secret_env": ["OTHER"]}
    flags = rig.protect(create=contract(api.url, **basic), other=other)
    server = [sys.executable, "-c", "import os, sys; print(sorted(os.environ), file=sys.stderr)"]
    names = ["READ_TOKEN", "READ_USER", "OTHER", "WRITE_TOKEN"]
    guard = rig.start(*flags, server=server, greet=False, env=dict.fromkeys(names, "hunter2"))
    assert guard.process.wait(60) == 0
    assert [name for name in names if f"'{name}'" in guard.stderr] == ["WRITE_TOKEN"]
    assert "hunter2" not in guard.stderr


def test_files_written_for_0_3_work_and_need_no_process(rig, api):
    readback = contract(api.url, timeout_ms=1500)["readback"]
    (rig.folder / "readback.json").write_text(json.dumps(readback))
    command = ["{python}", "-m", "fourgate.verify_http", "readback.json"]
    flags = rig.protect(
        create={
            "extract": contract(api.url)["extract"],
            "verifier": {"command": command, "cwd": ".", "timeout_ms": 2000},
            "allowed_failure_reasons": ["record_missing", "field_mismatch"],
        }
    )
    guard = rig.start(*flags, "--mode", "enforce")
    assert all(verdict_in(guard.call(title="A")) for _ in range(3))
    assert api.connections == 1


@pytest.mark.parametrize("fault", ["contract", "log"])
def test_bad_settings_exit_2_before_the_server_starts(rig, api, fault):
    flags = (
        rig.protect(create=contract(api.url, timeout=5))
        if fault == "contract"
        else ["--log", rig.folder]
    )
    guard = rig.start(*flags, greet=False)
    assert guard.process.wait(60) == 2
    assert {"contract": 'Did you mean "timeout_ms"?', "log": "cannot be written"}[
        fault
    ] in guard.stderr
    assert not rig.script.with_suffix(".seen").exists()


def test_a_server_that_cannot_start_exits_1(rig):
    guard = rig.start(server=["no-such-program-here"], greet=False)
    assert guard.process.wait(60) == 1
    assert "cannot start no-such-program-here" in guard.stderr


@pytest.mark.parametrize("server", [["python s.py --token planted"], ["TOKEN=planted", "python"]])
def test_a_command_that_needs_a_shell_is_explained_and_not_repeated(rig, server):
    guard = rig.start(server=server, greet=False)
    assert guard.process.wait(60) == 1
    assert "separate words" in guard.stderr
    assert "planted" not in guard.stderr


def test_an_option_that_would_go_to_the_server_by_mistake_is_refused(rig):
    command = [*FOURGATE, "guard", *rig.server, "--mode", "enforce"]
    done = subprocess.run(command, input="", capture_output=True, text=True, check=False)
    assert done.returncode == 2
    assert "is --mode for Fourgate or for the server?" in done.stderr


def test_every_contracts_file_counts_and_a_misspelt_tool_is_named(rig, api, enforce):
    more = rig.folder / "more.json"
    more.write_text(json.dumps({"contract_version": 1, "tools": {"craete": contract(api.url)}}))
    guard = rig.start(*enforce, "--contracts", more)
    assert verdict_in(guard.call(title="A"))
    guard.close()
    assert 'lists no such tool. Did you mean "create"?' in guard.stderr


@pytest.mark.parametrize("name", ["scan.json", "readback.json"])
def test_a_file_of_another_kind_is_named_as_that(rig, name):
    guard = rig.start("--contracts", SAMPLES / name, greet=False)
    assert guard.process.wait(60) == 2
    assert "Give runtime.json instead" in guard.stderr


def test_many_guards_append_whole_lines_to_one_log(rig, api):
    flags = rig.protect(create=contract(api.url))
    guards = [rig.start(*flags) for _ in range(4)]
    for n in range(400):
        guards[n % 4].start_call(title="A")
    assert [guard.close() for guard in guards] == [0] * 4
    assert rig.outcomes() == [MISSING] * 400


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_breaks_no_traffic_and_loses_no_record(rig, enforce):
    guard = rig.start(*enforce, "--log", "/dev/full")
    assert verdict_in(guard.call(title="A"))
    assert guard.close() == 0
    assert guard.stderr.count('[FOURGATE_OUTCOME] {"call_id"') == 1


def test_a_record_does_not_join_a_torn_line(rig, enforce):
    rig.log.write_text('{"status": "pa')
    rig.start(*enforce).call(title="A")
    torn, *whole = rig.log.read_text().splitlines()
    assert torn == '{"status": "pa'
    assert json.loads(whole[-1])["status"] == "fail"


def test_a_session_can_be_read_from_a_file_and_written_to_one(rig, enforce):
    call = {
        "id": 1,
        "method": "tools/call",
        "params": {"name": "create", "arguments": {"title": "A"}},
    }
    requests, replies = rig.folder / "in", rig.folder / "out"
    requests.write_text(json.dumps(call))  # with no last newline
    with requests.open("rb") as stdin, replies.open("wb") as stdout:
        subprocess.run(rig.command(*enforce), stdin=stdin, stdout=stdout, check=True)
    assert [bool(verdict_in(reply["result"])) for reply in read_lines(replies)] == [True]


def test_with_no_flags_and_no_input_it_exits_cleanly(rig):
    with open(os.devnull, "rb") as nothing:  # noqa: PTH123
        done = subprocess.run(
            [*FOURGATE, "guard", "--", *rig.server], stdin=nothing, capture_output=True, check=False
        )
    assert (done.returncode, done.stdout) == (0, b"")


@pytest.mark.parametrize("mode", ["shadow", "enforce"])
def test_an_empty_success_is_logged_and_in_enforce_shown(rig, mode):
    baseline, observed = rig.folder / "baseline.json", rig.folder / "observed.jsonl"
    baseline.write_text(json.dumps({"tools": {"create": {"required_fields": ["content"]}}}))
    rig.serve([tool(), tool("other")])
    guard = rig.start("--baseline", baseline, "--observe", observed, "--mode", mode)
    empty = {"content": [{"type": "text", "text": " "}]}
    result = guard.call(result=empty)
    assert result == empty if mode == "shadow" else verdict_in(result)["kind"] == "silent_empty"
    assert guard.call("other", result=empty) == empty
    assert verdict_in(guard.call(result={"content": [{"type": "text", "text": "[]"}]})) is None
    assert [record["tool"] for record in rig.records("silent_empty")] == ["create"]
    assert [line["fr8_would_fire"] for line in read_lines(observed)] == [True, True, False]


@pytest.mark.parametrize("stateless", [False, True])
def test_a_read_tool_of_the_same_server_gives_a_verdict_marked_as_weaker(rig, stateless):
    extract = {name: {"source": "arguments", "path": name} for name in ("title", "read_gives")}
    readback = {
        "type": "mcp",
        "tool": "get",
        "arguments": {"result": "{read_gives}"},
        "attempts": 1,
    }
    readback |= {"missing_text": "not found", "expected_fields": {"title": "title"}}
    flags = rig.protect(create={"extract": extract, "readback": readback})
    rig.serve([tool(), tool("get")])
    guard = rig.start(*flags, "--mode", "enforce", stateless=stateless)
    for text, is_error in [('{"title": "A"}', False), ("Not Found", True), ("Timed out", True)]:
        guard.call(
            title="A", read_gives={"content": [{"type": "text", "text": text}], "isError": is_error}
        )
    assert rig.outcomes() == [PASS, MISSING, ("unknown", "readback_tool_failed")]
    assert {record["evidence"] for record in rig.records()} == {"same_server"}
    assert guard.others == []
    assert all(("_meta" in call["params"]) == stateless for call in rig.seen("tools/call"))

    rig.serve([tool(), tool("get", description="Now it also deletes.")])
    rig.start(*flags, "--mode", "enforce").call(title="A", read_gives={})
    assert rig.outcomes()[-1] == ("unknown", "readback_tool_failed")
    assert rig.seen("tools/call")[-1]["params"]["name"] == "create"


def test_a_write_tool_without_a_contract_leaves_one_hint_and_no_verdict(rig):
    rig.serve(
        [
            tool(),
            tool("get_log", description="Gets the log."),
            tool("sync", annotations={"readOnlyHint": False}),
        ]
    )
    guard = rig.start("--mode", "enforce")
    for name in ("create", "create", "get_log", "sync"):
        assert verdict_in(guard.call(name)) is None
    assert [(record["tool"], record["hint"]) for record in rig.records("hint")] == [
        ("create", "uncontracted_write"),
        ("sync", "uncontracted_write"),
    ]
    assert rig.outcomes() == []


@pytest.mark.parametrize("contracted", [False, True])
def test_a_write_whose_success_is_only_an_error_fails_on_its_reply(rig, api, enforce, contracted):
    rig.serve([tool(), tool("get_log", description="Gets the log.")])
    guard = rig.start(*enforce if contracted else ["--mode", "enforce"])
    error = {"content": [{"type": "text", "text": '{"status":401,"object":"error"}'}]}
    reply = json.dumps({"jsonrpc": "2.0", "id": 7, "result": error})
    # The scripted server is told its reply in a form that is not among the call's own words.
    emit = [reply.replace("error", "\\u0065rror").replace("401", "4\\u00301")]
    for name in ("get_log", "create"):
        guard.send("tools/call", {"name": name, "arguments": {"silent": True, "emit": emit}}, id=7)
        notice = verdict_in(guard.reply_to(7)["result"])
    [record] = rig.records()
    assert (record["reason_code"], record["evidence"]) == ("error_as_success", "reply")
    assert (record["tool"], record["call_id"]) == ("create", notice["call_id"])
    assert api.requests == []


def test_a_delete_of_what_was_never_there_is_no_pass(rig, api):
    readback = {"type": "http", "url_template": api.url + "/{title}", "expect": "absent"}
    extract = {"title": {"source": "arguments", "path": "title"}}
    guard = rig.start(*rig.protect(create={"extract": extract, "readback": readback}))
    guard.call(title="mistyped")
    assert guard.close() == 0
    assert rig.outcomes() == [("unknown", "absent_before")]
