"""Slow work and violent ends, through a real guard."""

import sys

import pytest
from filelock import FileLock

from support.rig import contract, eventually, is_gone, verdict_in

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs signals")

STUBBORN = """
import json, os, signal, subprocess, sys, time
signal.signal(signal.SIGTERM, signal.SIG_IGN)
sleep = [sys.executable, '-c', 'import time; time.sleep(100)']
child = subprocess.Popen(sleep)
sys.stdin.readline()
print(json.dumps({'method': 'pids', 'params': [os.getpid(), child.pid]}), flush=True)
time.sleep(100)
"""


@posix
def test_a_killed_guard_leaves_no_server_behind(rig):
    guard = rig.start(server=[sys.executable, "-c", STUBBORN], greet=False)
    guard.notify("notifications/x")  # once this arrives, the guard has finished starting
    pids = guard.receive()["params"]
    guard.process.kill()
    assert eventually(lambda: all(map(is_gone, pids)))


@posix
def test_a_verifier_that_the_guards_signal_also_ends_is_not_blamed(rig, api):
    checked = contract(api.url) | {"allowed_failure_reasons": ["lost"]}
    checked["readback"] = {"type": "command", "command": ["sh", "-c", "kill $PPID $$"]}
    guard = rig.start(*rig.protect(create=checked))
    guard.call(title="A")
    assert eventually(rig.outcomes) == [("unknown", "guard_stopped")]


@posix
def test_a_killed_guard_leaves_no_verifier_behind(rig, api):
    note = rig.folder / "pid"
    command = ["sh", "-c", f"cat >/dev/null; echo $$ >'{note}'; exec sleep 100"]
    checked = contract(api.url) | {"allowed_failure_reasons": ["lost"]}
    checked["readback"] = {"type": "command", "command": command, "timeout_ms": 2000}
    guard = rig.start(*rig.protect(create=checked))
    guard.call(title="A")
    pid = int(eventually(lambda: note.exists() and note.read_text()))
    guard.process.kill()
    assert eventually(lambda: is_gone(pid))


def overtakes(guard, call):
    """Whether pings that follow the server's reply to `call` are answered during its check."""
    for _ in range(20):
        guard.ask("ping")
    return all(message["id"] != call for message in guard.others)


ENDLESS_TO_SEARCH = {"content": [{"type": "text", "text": "a" * 200 + "!"}]}


@pytest.fixture
def backtracking(rig, api):
    """A guard whose contract searches each result with a pattern that backtracks."""
    checked = contract(api.url)
    checked["extract"]["record_id"] = {
        "source": "result",
        "path": "result.content.*.text",
        "parse": "regex",
        "pattern": r"^((?:a|aa)+)\1?$",
    }
    guard = rig.start(*rig.protect(create=checked), "--mode", "enforce")
    guard.call(title="A")
    return guard


def test_a_regular_expression_cannot_stall_the_relay_on_a_servers_text(rig, backtracking):
    call = backtracking.start_call(title="A", result=ENDLESS_TO_SEARCH)
    eventually(lambda: len(rig.seen("tools/call")) == 2)
    assert overtakes(backtracking, call)
    backtracking.process.kill()


@pytest.mark.timers(selector=0.1)
def test_a_regular_expression_that_runs_out_of_time_lets_the_reply_pass(rig, backtracking):
    assert backtracking.call(title="A", result=ENDLESS_TO_SEARCH) == ENDLESS_TO_SEARCH
    assert rig.outcomes()[-1] == ("unknown", "selector_timeout")


# However quick the machine, the comparison of a huge list is not over by the deadline.
OUTLASTING = """
import time
from fourgate.core._matching.comparison import _Comparer
same_set = _Comparer._same_set
def outlasting(self, sent, stored):
    agreement = same_set(self, sent, stored)
    if len(sent) > 1:
        time.sleep(300)
    return agreement
_Comparer._same_set = outlasting
"""


@pytest.mark.timers(overtime=0)
@pytest.mark.slow
def test_a_comparison_of_huge_lists_ends_at_the_deadline(rig, api):
    api.records["/records/1"] = {"title": ["1"]}
    fields = {"title": {"field": "title", "match": "set"}}
    checked = contract(api.url, expected_fields=fields, timeout_ms=1000)
    guard = rig.start(*rig.protect(create=checked), "--mode", "enforce", patch=OUTLASTING)
    assert verdict_in(guard.call(title=["1"])) is None
    assert verdict_in(guard.call(title=["1"] * 3_000_000)) is None
    assert rig.outcomes()[-1] == ("unknown", "readback_timeout")


@pytest.mark.timers(file_lock=2)
def test_a_lock_that_is_never_released_is_waited_for_once(rig):
    guard = rig.start()
    [lock] = rig.pins.glob(".review/*.lock")
    with FileLock(lock):
        held = [verdict_in(guard.call(title="A")) for _ in range(200)]
    assert {notice["kind"] for notice in held} == {"contract_drift"}
    assert verdict_in(guard.call(title="A")) is None


def test_a_bug_that_follows_a_check_stops_the_guard_and_says_so(rig, api):
    plant = "from fourgate.proxy._relay import notices\nnotices.outcome_failed = None"
    flags = [*rig.protect(create=contract(api.url)), "--mode", "enforce"]
    guard = rig.start(*flags, patch=plant)
    guard.start_call(title="A")
    guard.process.wait(60)
    assert "stopping after an internal error: TypeError" in guard.stderr
    assert rig.outcomes() == [("fail", "record_missing")]


def stall(method):
    """A patch after which a method of `_runtime` never returns."""
    module, owner, name = method.rsplit(".", 2)
    return (
        f"import time, fourgate.proxy._runtime.{module} as stalled\n"
        f"stalled.{owner}.{name} = lambda *_: time.sleep(300)"
    )


@pytest.mark.parametrize(
    "method",
    ["log.LogWriter.write", "checks.Checks.locate", "shared.tickets.Tickets.first_ahead_of"],
)
@pytest.mark.timers(disk=0.2, records=0.2)
def test_a_stalled_disk_stops_neither_the_writes_nor_the_end(rig, method):
    (rig.folder / "record.json").write_text('{"title": "A"}')
    in_file = {
        "type": "file",
        "path": "record.json",
        "roots": [str(rig.folder)],
        "format": "json",
    }
    readback = in_file | {"expected_fields": {"title": "title"}}
    flags = rig.protect(create=contract("") | {"readback": readback, "resources": ["record.json"]})
    guard = rig.start(*flags, "--mode", "enforce", patch=stall(method))
    assert [verdict_in(guard.call(title="A")) for _ in range(3)] == [None] * 3
    assert (guard.close(), len(rig.seen("tools/call"))) == (0, 3)


@pytest.mark.timers(disk=0.2, records=0.2)
def test_records_go_to_stderr_once_too_many_wait_for_a_stalled_disk(rig, api):
    api.records["/records/1"] = {"title": "A"}
    few = "import fourgate.proxy._runtime.outbox as outbox; outbox.MAX_STALLED_WRITES = 2"
    flags = [*rig.protect(create=contract(api.url)), "--mode", "enforce"]
    guard = rig.start(*flags, patch=f"{stall('log.LogWriter.write')}\n{few}")
    for _ in range(5):
        guard.call(title="A")
    guard.close()
    assert guard.stderr.count('"status": "pass"') >= 3
