"""How a real guard starts its server and lets it end: as the client would with no guard."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import psutil
import pytest

from fourgate._early_start import EarlyStart, servers
from support.api import Reply
from support.rig import contract, eventually, is_gone, tool

pytestmark = pytest.mark.skipif(os.name != "posix", reason="it uses signals and process groups")

PRELUDE = """
import json, os, select, signal, subprocess, sys, time
def say(**params):  # not by print, which raises in a signal handler that interrupts a print
    os.write(1, json.dumps({"jsonrpc": "2.0", "method": "x", "params": params}).encode() + b"\\n")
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


def patched(patch, command):
    """The command of a guard whose modules are first changed by `patch`."""
    program = f"{patch}\nfrom fourgate.__main__ import run; run()"
    return [sys.executable, "-c", program, *command[3:]]


def guard_with(rig, patch, code):
    command = rig.command(server=python(code))
    rig.command = lambda *_, **__: patched(patch, command)
    return rig.start(greet=False)


@pytest.mark.parametrize("name", ["SIGTERM", "SIGINT", "SIGHUP"])
def test_each_signal_is_passed_on_and_a_server_that_survives_it_is_left_to_finish(rig, name):
    guard = start(
        rig,
        f"signal.signal(signal.{name}, lambda number, _: say(signal=number))\n"
        "say()\n"
        # A signal that came just before a blocking read would not be handled until it returned.
        "while not select.select([0], [], [], 0.01)[0]: pass\n"
        "sys.stdin.read(); say(input='ended'); "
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
    ended, release = rig.folder / "ended", threading.Event()
    api.answer = lambda _: release.wait(60) and Reply(200, {"title": "A"})
    flags = rig.protect(create=contract(api.url) | {"settle_ms": 100_000})
    code = f"subprocess.run({rig.server!r}); open({str(ended)!r}, 'w')"
    guard = rig.start(*flags, server=python(code))
    guard.call(title="A")
    guard.process.stdin.close()
    assert eventually(ended.exists)
    assert rig.outcomes() == []
    release.set()
    assert (guard.close(), rig.outcomes()) == (0, [("pass", "postcondition_satisfied")])


def test_calls_that_still_wait_at_the_end_of_input_reach_a_slow_server(rig, api):
    rig.serve([tool(annotations={"idempotentHint": True})])
    flags = rig.protect(create=contract(api.url) | {"resources": ["all"]})
    command = rig.command(*flags, "--mode", "enforce")
    patch = "import fourgate.proxy._runtime.stdio as stdio; stdio.READ_PATIENCE = 0"
    rig.command = lambda *_, **__: patched(patch, command)
    guard = rig.start()
    guard.start_call(title="A", delay=1.5)
    guard.start_call(title="B")
    assert (guard.close(), len(rig.seen("tools/call"))) == (0, 2)


def test_after_a_bug_in_the_relay_the_server_may_still_save(rig):
    saved = rig.folder / "saved"
    patch = "from fourgate.proxy._relay.relay import Relay; Relay._actions = None"
    code = "signal.signal(signal.SIGTERM, lambda *_: os._exit(9)); say(); sys.stdin.read()\n"
    guard = guard_with(rig, patch, code + f"open({str(saved)!r}, 'w')")
    assert (guard.process.wait(60), saved.exists()) == (1, True)
    assert guard.stderr.count("internal error") == 1
    assert "Traceback" not in guard.stderr


class Starts:
    """Starts guards that report, from within Fourgate's slow imports, if the server has begun."""

    PATCH = """
import os, sys, psutil
def hook(event, args):
    if event == "import" and args[0] == "pydantic":
        os.write(2, b"early\\n" if psutil.Process().children() else b"late\\n")
sys.addaudithook(hook)
"""

    def __init__(self, rig, *flags, leave_out=None):
        self._rig = rig
        command = rig.command(*flags, server=python("say(env=sorted(os.environ))"))
        rig.command = lambda *_, **__: patched(self.PATCH, [w for w in command if w != leave_out])

    def run(self, **env):
        """When the server started, the guard's exit status, and which tokens the server saw."""
        guard = self._rig.start(greet=False, env={"A_TOKEN": "x", "B_TOKEN": "y"} | env)
        line = guard.line()
        names = json.loads(line)["params"]["env"] if line else []
        status = guard.close()
        return guard.stderr.split()[0], status, [n for n in names if n in ("A_TOKEN", "B_TOKEN")]


@pytest.mark.slow
def test_a_server_starts_before_the_imports_only_with_settings_known_to_be_valid(rig, api):
    starts = Starts(rig, *rig.protect(create=contract(api.url, token_env="A_TOKEN")))
    assert [starts.run() for _ in range(2)] == [("late", 0, ["B_TOKEN"]), ("early", 0, ["B_TOKEN"])]
    rig.protect(create=contract(api.url, token_env="B_TOKEN"))
    assert [starts.run() for _ in range(2)] == [("late", 0, ["A_TOKEN"]), ("early", 0, ["A_TOKEN"])]
    rig.protect(create=contract(api.url, timeout=5))
    assert [starts.run() for _ in range(2)] == [("late", 2, [])] * 2


@pytest.mark.slow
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


@pytest.mark.slow
def test_a_change_to_a_variable_that_a_pack_reads_is_noticed_before_the_start(rig):
    starts, path = Starts(rig, "--pack", "memory"), str(rig.folder / "memory.jsonl")
    assert [starts.run(MEMORY_FILE_PATH=path)[:2] for _ in range(2)] == [("late", 0), ("early", 0)]
    assert starts.run(MEMORY_FILE_PATH="relative.jsonl") == ("late", 2, [])


@pytest.mark.parametrize("damage", [b"", b"\0", b"x\0words=", b"NOTE\0withheld=A_TOKEN"])
@pytest.mark.slow
def test_a_damaged_note_only_makes_the_start_late(rig, damage):
    starts = Starts(rig)
    starts.run()
    [note] = os.scandir(os.environ["FOURGATE_STATE_DIR"] + "/starts")
    Path(note).write_bytes(damage.replace(b"NOTE", Path(note).read_bytes()))
    assert [starts.run()[:2] for _ in range(2)] == [("late", 0), ("early", 0)]


def test_a_command_with_no_double_dash_and_a_joined_state_option_start_early_too(rig):
    starts = Starts(rig, f"--state={rig.folder / 'state'}", leave_out="--")
    assert [starts.run()[:2] for _ in range(2)] == [("late", 0), ("early", 0)]


@pytest.mark.parametrize("state_home", ["", "relative", "HOME/elsewhere"])
def test_a_note_is_found_in_the_default_state_folder(rig, state_home):
    starts, home = Starts(rig), str(rig.folder)
    env = {"FOURGATE_STATE_DIR": "", "HOME": home}
    env["XDG_STATE_HOME"] = state_home.replace("HOME", home)
    assert [starts.run(**env)[:2] for _ in range(2)] == [("late", 0), ("early", 0)]


def test_no_slow_module_is_imported_before_the_early_start():
    code = (
        "import sys; old = {*sys.modules}; import fourgate.__main__; print(*{*sys.modules} - old)"
    )
    imported = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "fourgate._early_start" in imported
    assert {"collections", "enum", "pathlib", "re", "subprocess", "typing"}.isdisjoint(imported)


WITHOUT_SETSID = """
import os
spawn = os.posix_spawnp
def spawn_without_setsid(*args, setsid=False, **options):
    if setsid:
        raise NotImplementedError
    return spawn(*args, **options)
os.posix_spawnp = spawn_without_setsid
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
@pytest.mark.parametrize("patch", ["", WITHOUT_SETSID], ids=["usual", "without setsid"])
def test_a_server_that_starts_early_is_started_like_one_that_starts_late(rig, patch):
    facts = [
        "$(grep SigIgn /proc/$$/status | tail -c 8)",  # glibc keeps some higher signals to itself
        "$(($$ - $(cut -d' ' -f6 /proc/$$/stat)))",  # 0 for the leader of a session
        "$(ls /dev/fd)",
    ]
    command = rig.command(server=["sh", "-c", f"echo facts {' '.join(facts)} >&2; exit 7"])
    command = patched(patch + Starts.PATCH, command)
    with open(os.devnull) as of_the_client:  # noqa: PTH123
        options = {"capture_output": True, "text": True, "pass_fds": [of_the_client.fileno()]}
        runs = [subprocess.run(command, input="", check=False, **options) for _ in range(2)]
    assert [run.returncode for run in runs] == [7, 7]
    late, early = (set(run.stderr.splitlines()) for run in runs)
    assert (late - early, early - late) == ({"late"}, {"early"})
    assert any(line.startswith("facts") for line in early)


def test_a_signal_at_the_very_moment_of_an_early_start_reaches_the_server(rig):
    note = rig.folder / "pid"
    patch = f"""
import os, signal
from fourgate._early_start import servers
launch = servers._launch
def launch_and_be_signalled(*how):
    server = launch(*how)
    with open({str(note)!r}, "w") as file:
        file.write(str(server.pid))
    signal.raise_signal(signal.SIGTERM)
    return server
servers._launch = launch_and_be_signalled
"""
    first = guard_with(rig, patch, "say(); time.sleep(300)")
    first.receive()
    first.dispose()
    assert rig.start(greet=False).process.wait(60) == 128 + signal.SIGTERM
    assert eventually(lambda: is_gone(int(note.read_text())))


def test_closed_stdio_is_like_a_client_that_has_left(rig):
    command = ["sh", "-c", '"$@" <&- >&-', "sh", *rig.command(server=["sh", "-c", "cat; exit 7"])]
    for _ in ("late", "early"):
        done = subprocess.run(command, stderr=subprocess.PIPE, text=True, check=False)
        assert (done.returncode, "Traceback" in done.stderr) == (7, False)


def test_a_server_that_started_early_is_killed_if_it_is_not_wanted_and_will_not_end():
    code = "signal.signal(signal.SIGTERM, signal.SIG_IGN); say(); time.sleep(300)"
    server = servers.Spawned(python(code), [])
    assert server.stdout.readline()
    servers.stop(server)
    assert server.returncode == -signal.SIGKILL


def test_contracts_from_a_pipe_never_allow_an_early_start(rig, api):
    pipe = rig.folder / "pipe.json"
    os.mkfifo(pipe)
    starts = Starts(rig, "--contracts", pipe)
    for withheld, other in [("A_TOKEN", "B_TOKEN"), ("B_TOKEN", "A_TOKEN")]:
        _, file = rig.protect(create=contract(api.url, token_env=withheld))
        threading.Thread(target=pipe.write_bytes, args=[file.read_bytes()], daemon=True).start()
        assert starts.run() == ("late", 0, [other])
        assert not list(Path(os.environ["FOURGATE_STATE_DIR"]).glob("starts/*"))


def test_a_file_that_changes_while_it_is_checked_leaves_no_note(rig):
    file, early_start = rig.folder / "contracts.json", EarlyStart(["guard", "server"])
    file.touch()
    os.utime(file, (time.time(), time.time()))
    early_start.leave_note(["server"], [], [file], [], [])
    assert not list(Path(os.environ["FOURGATE_STATE_DIR"]).glob("starts/*"))


def test_a_signal_during_the_guards_imports_reaches_a_server_that_started_early(rig):
    note = rig.folder / "pid"
    patch = f"""
import os, sys, time, psutil
def hook(event, args):
    if event == "import" and args[0] == "pydantic" and (early := psutil.Process().children()):
        with open({str(note)!r}, "w") as file:
            file.write(str(early[0].pid))
        time.sleep(300)
sys.addaudithook(hook)
"""
    first = guard_with(rig, patch, "say(); time.sleep(300)")
    first.receive()
    first.dispose()
    second = rig.start(greet=False)
    server = int(eventually(lambda: note.exists() and note.read_text()))
    second.process.terminate()
    assert second.process.wait(60) == 128 + signal.SIGTERM
    assert eventually(lambda: is_gone(server))
