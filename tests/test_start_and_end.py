"""How a real guard starts its server and lets it end: as the client would with no guard."""

import json
import os
import signal
import sys

import psutil
import pytest

from support.rig import contract, eventually, is_gone

pytestmark = pytest.mark.skipif(os.name != "posix", reason="it uses signals and process groups")

PRELUDE = """
import json, os, signal, subprocess, sys, time
def say(**params):
    print(json.dumps({"jsonrpc": "2.0", "method": "x", "params": params}), flush=True)
def sleeper(**options):
    code = "import time; time.sleep(300)"
    return subprocess.Popen([sys.executable, "-c", code], **options).pid
def wait_for(path):
    while not os.path.exists(path): time.sleep(0.01)
"""


def python(code):
    return [sys.executable, "-c", PRELUDE + code]


def start(rig, code, *flags, **options):
    return rig.start(*flags, server=python(code), greet=False, **options)


def guard_with(rig, patch, code):
    """A guard whose modules are first changed by `patch`."""
    command = rig.command(server=python(code))
    rig.command = lambda *_, **__: [
        *(sys.executable, "-c", f"{patch}\nfrom fourgate.__main__ import run; run()"),
        *command[3:],
    ]
    return rig.start(greet=False)


@pytest.mark.parametrize("name", ["SIGTERM", "SIGINT", "SIGHUP"])
def test_each_signal_is_passed_on_and_a_server_that_survives_it_is_left_to_finish(rig, name):
    guard = start(
        rig,
        f"signal.signal(signal.{name}, lambda number, _: say(signal=number))\n"
        "say(); sys.stdin.read(); say(input='ended'); "
        f"wait_for({str(rig.folder / 'saved')!r}); sys.exit(7)",
    )
    guard.receive()
    for _ in range(2):
        guard.process.send_signal(getattr(signal, name))
        assert guard.receive()["params"] == {"signal": getattr(signal, name)}
    guard.process.stdin.close()
    assert guard.receive()["params"] == {"input": "ended"}
    (rig.folder / "saved").touch()
    assert guard.process.wait(60) == 7


def test_a_server_that_closes_its_output_may_still_save(rig):
    saved = rig.folder / "saved"
    guard = start(rig, f"sys.stdin.read(); os.close(1); wait_for({str(saved)!r}); os._exit(7)")
    guard.process.stdin.close()
    assert guard.line() == b""
    saved.touch()
    assert guard.process.wait(60) == 7


def test_a_server_behind_a_launcher_that_dies_of_the_signal_finishes_saving(rig):
    go, saved = rig.folder / "go", rig.folder / "saved"
    inner = (
        "signal.signal(signal.SIGTERM, signal.SIG_IGN); say()\n"
        f"wait_for({str(go)!r}); open({str(saved)!r}, 'w')"
    )
    guard = start(rig, f"subprocess.run({python(inner)!r})")
    guard.receive()
    guard.process.terminate()
    assert guard.process.wait(60) == 128 + signal.SIGTERM
    go.touch()
    assert eventually(saved.exists)


@pytest.mark.parametrize("ending", ["input", "signal"])
def test_a_stubborn_server_and_its_group_are_stopped_once_the_client_has_had_its_time(rig, ending):
    patch = "import fourgate.proxy._runtime.stdio as stdio; stdio.CLIENT_PATIENCE = 0.1"
    code = "signal.signal(signal.SIGTERM, signal.SIG_IGN); say(pids=[os.getpid(), sleeper()])\n"
    guard = guard_with(rig, patch, code + "time.sleep(300)")
    pids = guard.receive()["params"]["pids"]
    guard.process.terminate() if ending == "signal" else guard.process.stdin.close()
    assert guard.process.wait(60) == 128 + signal.SIGKILL
    assert eventually(lambda: all(map(is_gone, pids)))


@pytest.mark.parametrize("ending", ["exit", "input", "signal", "kill"])
def test_the_servers_group_ends_with_it_but_a_detached_job_lives_on(rig, ending):
    guard = start(
        rig,
        "quiet = dict(stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)\n"
        "say(child=sleeper(**quiet), job=sleeper(start_new_session=True, **quiet))\n"
        "sys.stdin.readline(); sys.exit(4)",
    )
    pids = guard.receive()["params"]
    {
        "exit": lambda: guard.notify("notifications/x"),
        "input": guard.process.stdin.close,
        "signal": guard.process.terminate,
        "kill": guard.process.kill,
    }[ending]()
    status = guard.process.wait(60)
    assert status == 4 or ending in ("signal", "kill")
    assert eventually(lambda: is_gone(pids["child"]))
    assert not is_gone(pids["job"])
    psutil.Process(pids["job"]).kill()


def test_the_end_of_input_does_not_wait_for_a_check_that_needs_nothing_of_the_server(rig, api):
    ended = rig.folder / "ended"
    api.answer = lambda _: eventually(ended.exists) and None
    flags = rig.protect(create=contract(api.url) | {"settle_ms": 100_000})
    code = f"subprocess.run({rig.server!r}); open({str(ended)!r}, 'w')"
    guard = rig.start(*flags, server=python(code))
    guard.call(title="A")
    guard.process.stdin.close()
    assert eventually(ended.exists)
    assert rig.outcomes() == []


class Starts:
    """Starts guards that report, from within Fourgate's slow imports, if the server has begun."""

    PATCH = """
import sys, psutil
def hook(event, args):
    if event == "import" and args[0] == "pydantic":
        print("early" if psutil.Process().children() else "late", file=sys.stderr)
sys.addaudithook(hook)
from fourgate.__main__ import run; run()
"""

    def __init__(self, rig, *flags):
        self._rig = rig
        command = rig.command(*flags, server=python("say(env=sorted(os.environ))"))
        rig.command = lambda *_, **__: [sys.executable, "-c", self.PATCH, *command[3:]]

    def run(self, **env):
        """When the server started, the guard's exit status, and which tokens the server saw."""
        guard = self._rig.start(greet=False, env={"A_TOKEN": "x", "B_TOKEN": "y"} | env)
        line = guard.line()
        names = json.loads(line)["params"]["env"] if line else []
        status = guard.close()
        return guard.stderr.split()[0], status, [n for n in names if n in ("A_TOKEN", "B_TOKEN")]


def test_a_server_starts_before_the_imports_only_with_settings_known_to_be_valid(rig, api):
    starts = Starts(rig, *rig.protect(create=contract(api.url, token_env="A_TOKEN")))
    assert [starts.run() for _ in range(2)] == [("late", 0, ["B_TOKEN"]), ("early", 0, ["B_TOKEN"])]
    rig.protect(create=contract(api.url, token_env="B_TOKEN"))
    assert [starts.run() for _ in range(2)] == [("late", 0, ["A_TOKEN"]), ("early", 0, ["A_TOKEN"])]
    rig.protect(create=contract(api.url, timeout=5))
    assert [starts.run() for _ in range(2)] == [("late", 2, [])] * 2


def test_a_change_to_a_file_that_the_contracts_name_is_noticed_before_the_start(rig, api):
    def reads_with(variable):
        readback = contract(api.url, token_env=variable)["readback"]
        (rig.folder / "readback.json").write_text(json.dumps(readback))

    command = ["{python}", "-m", "fourgate.verify_http", "readback.json"]
    keys = {"verifier": {"command": command, "cwd": ".", "timeout_ms": 2000}}
    keys |= {"extract": contract(api.url)["extract"], "allowed_failure_reasons": ["record_missing"]}
    reads_with("A_TOKEN")
    starts = Starts(rig, *rig.protect(create=keys))
    starts.run()
    reads_with("B_TOKEN")
    assert starts.run() == ("late", 0, ["A_TOKEN"])


def test_a_change_to_a_variable_that_a_pack_reads_is_noticed_before_the_start(rig):
    starts, path = Starts(rig, "--pack", "memory"), str(rig.folder / "memory.jsonl")
    assert [starts.run(MEMORY_FILE_PATH=path)[:2] for _ in range(2)] == [("late", 0), ("early", 0)]
    assert starts.run(MEMORY_FILE_PATH="relative.jsonl") == ("late", 2, [])


@pytest.mark.parametrize("damage", [b"", b"[]", b'{"files": 1}'])
def test_a_damaged_note_only_makes_the_start_late(rig, damage):
    starts = Starts(rig)
    starts.run()
    [note] = os.scandir(os.environ["FOURGATE_STATE_DIR"] + "/starts")
    with open(note, "wb") as file:  # noqa: PTH123
        file.write(damage)
    assert [starts.run()[:2] for _ in range(2)] == [("late", 0), ("early", 0)]
