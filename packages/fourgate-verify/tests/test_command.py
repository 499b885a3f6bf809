import asyncio
import json
import time

import anyio
import psutil
import pytest

from fourgate.verify import Verifier, averify, verify
from support.readbacks import argument, contract, readback, response, verdict

PASS = "pass postcondition_satisfied"
SAY_PASS = """print('{"status": "pass"}', flush=True)"""


def command(code, **keys):
    words = ["{python}", "-ISc", f"import json, os, sys, time\n{code}"]
    return {"type": "command", "command": words, **keys}


def run(code, values=None, **keys):
    return verdict(verify(readback(**command(code, **keys)), values or {"id": 7}))


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ('{"status": "pass"}', PASS),
        ('{"status": "fail", "reason_code": "lost", "evidence": {"a": "Ada"}}', "fail lost"),
        ('{"status": "fail", "reason_code": "Ada is lost"}', "unknown verifier_malformed"),
        ('{"status": "fail"}', "unknown verifier_malformed"),
        ('{"status": "unknown"}', "unknown verifier_unsure"),
        ('{"status": "unknown", "reason_code": "no Ada"}', "unknown verifier_unsure"),
        ('{"status": "unknown", "reason_code": "record_missing"}', "unknown verifier_unsure"),
        ('{"status": "unknown", "reason_code": "readback_timeout"}', "unknown readback_timeout"),
        ('{"status": "PASS"}', "unknown verifier_malformed"),
        ('{"status": "pass"} {"status": "fail"}', "unknown verifier_malformed"),
        ('{"status": "fail", "status": "pass"}', "unknown verifier_malformed"),
        ('["pass"]', "unknown verifier_malformed"),
        ("", "unknown verifier_malformed"),
    ],
)
def test_verdict_on_each_reply(reply, expected):
    tool = contract(
        extract={"reply": argument("reply")},
        readback=command("print(json.load(sys.stdin)['reply'])"),
        allowed_failure_reasons=["lost"],
    )
    outcome = anyio.run(Verifier().check, tool, {"reply": reply}, response())
    assert verdict(outcome) == expected
    assert "Ada" not in repr(outcome)


def test_a_verifier_gets_the_values_its_folder_and_the_environment(tmp_path, monkeypatch):
    monkeypatch.setenv("READ_TOKEN", "t0k")
    values = {"text": "caf\u00e9 \ud800 $(x)", "list": [1, None]}
    code = "json.dump([json.load(sys.stdin), os.environ['READ_TOKEN']], open('seen', 'w'))"
    assert run(f"{code}; {SAY_PASS}", values, cwd=str(tmp_path)) == PASS
    assert json.loads((tmp_path / "seen").read_text()) == [values, "t0k"]


def test_a_crash_voids_the_reply_and_stderr_is_dropped(capfd):
    assert run(f"{SAY_PASS}; sys.exit('t0k')") == "unknown verifier_error"
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("program", ["./no-such-verifier", "", "a\0b"])
def test_a_verifier_that_cannot_start(program):
    outcome = verify(readback(type="command", command=[program]), {})
    assert verdict(outcome) == "unknown verifier_error"


def test_a_verifier_need_not_read_its_input():
    assert run(SAY_PASS, {"text": "x" * 1_000_000}) == PASS


def test_a_flood_is_cut_off():
    assert run("while True: print(' ' * 65536)") == "unknown verifier_malformed"


@pytest.mark.timers(overtime=0)
def test_a_reply_does_not_count_until_the_verifier_exits():
    code = f"{SAY_PASS}; os.close(1); time.sleep(3600)"
    assert run(code, {"text": "x" * 1_000_000}, timeout_ms=300) == "unknown verifier_timeout"


def fork(options=""):
    return (
        "import subprocess\n"
        "sleeper = [sys.executable, '-ISc', 'import time; time.sleep(60)']\n"
        f"child = subprocess.Popen(sleeper, {options})\n"
        "with open('pids', 'w') as file: print(os.getpid(), child.pid, file=file)\n"
    )


def assert_all_gone(folder):
    def alive(pid):
        try:
            return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    verifier, child = map(int, (folder / "pids").read_text().split())
    patience = time.monotonic() + 20
    while alive(verifier) or alive(child):
        assert time.monotonic() < patience
        time.sleep(0.02)


def has_forked(folder):
    return any(file.stat().st_size for file in folder.iterdir())


def loop_whose_clock_starts(condition):
    loop, start = asyncio.new_event_loop(), None

    def now():
        nonlocal start
        if start is None and condition():
            start = time.monotonic()
        return 0 if start is None else time.monotonic() - start

    loop.time = now
    return loop


def timing_out(code):
    return pytest.param(code, "unknown verifier_timeout", marks=pytest.mark.timers(overtime=0))


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        (fork("stdout=subprocess.DEVNULL") + SAY_PASS, PASS),
        timing_out(fork() + SAY_PASS),
        timing_out(fork("start_new_session=True") + "time.sleep(60)"),
    ],
    ids=["left behind", "holds stdout", "left the group"],
)
def test_no_child_outlives_the_check(tmp_path, code, expected):
    check = readback(**command(code, cwd=str(tmp_path), timeout_ms=500))
    options = {"loop_factory": lambda: loop_whose_clock_starts(lambda: has_forked(tmp_path))}
    assert verdict(anyio.run(averify, check, {"id": 7}, backend_options=options)) == expected
    assert_all_gone(tmp_path)


def test_cancelling_a_check_stops_its_verifier(tmp_path):
    check = readback(**command(fork() + "time.sleep(60)", cwd=str(tmp_path)))

    async def start_and_cancel():
        async with anyio.create_task_group() as group:
            group.start_soon(Verifier().read_back, check, {})
            while not has_forked(tmp_path):
                await anyio.sleep(0.01)
            group.cancel_scope.cancel()

    anyio.run(start_and_cancel)
    assert_all_gone(tmp_path)
