"""Stated limits, from both sides, in a process whose memory is capped."""

import json
import subprocess
import sys

import pytest

from support.api import Reply
from support.rig import FOURGATE, contract, verdict_in

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_AS"),
]

MIB = 1024 * 1024
ECHO = ["sh", "-c", "exec cat"]


def capped(command, mib=768, **options):
    shell = ["sh", "-c", f'ulimit -v {mib * 1024}; MALLOC_ARENA_MAX=1 exec "$@"', "sh"]
    words = [*shell, *map(str, command)]
    done = subprocess.run(words, capture_output=True, timeout=200, check=False, **options)
    assert b"Traceback" not in done.stderr
    assert b"internal error" not in done.stderr
    return done


def notification(params):
    return b'{"method":"notifications/x","params":' + params + b"}"


FRAMES = {
    "levels": (800, lambda n: notification(b"[" * (n - 1) + b"]" * (n - 1)), b"too deeply"),
    "digits": (4300, lambda n: notification(b"1" * n), b"too many digits"),
    "batch": (10_000, lambda n: b"[%s]" % b",".join([notification(b"1")] * n), b"over 10,000"),
}


@pytest.mark.parametrize("name", FRAMES)
def test_a_frame_at_a_limit_passes_and_one_past_it_harms_no_other(rig, name):
    limit, frame, fault = FRAMES[name]
    done = capped(rig.command(server=ECHO), input=frame(limit + 1) + b"\n" + frame(limit) + b"\n")
    assert done.stdout.splitlines()[-1] == frame(limit)
    assert frame(limit + 1) not in done.stdout
    assert fault in done.stderr


def test_a_frame_that_memory_cannot_hold_is_refused(rig):
    heavy = b'{"id":1,"method":"ping","params":[' + b"[[]]," * 4 * MIB + b"1]}\n"
    done = capped(rig.command(server=ECHO), 384, input=heavy + notification(b"1") + b"\n")
    refusal, echoed = done.stdout.splitlines()
    assert "more memory" in json.loads(refusal)["error"]["message"]
    assert echoed == notification(b"1")


def test_a_line_that_never_ends_is_not_kept(rig):
    server = ["sh", "-c", "head -c 1000000000 /dev/zero"]
    assert b"over 64 MiB" in capped(rig.command(server=server), input=b"").stderr


def test_a_list_whose_large_pages_never_end_holds_the_call(rig):
    code = (
        "import json, sys\n"
        "for n, request in enumerate(map(json.loads, sys.stdin), 1):\n"
        "    page = {'tools': [{'name': 'x' * 2**20}], 'nextCursor': str(n)}\n"
        "    print(json.dumps({'id': request['id'], 'result': page}), flush=True)"
    )
    call = b'{"id":1,"method":"tools/call","params":{"name":"t"}}\n'
    done = capped(rig.command(server=[sys.executable, "-c", code]), input=call)
    assert "over 64 MiB" in verdict_in(json.loads(done.stdout)["result"])["message"]


@pytest.mark.parametrize("kind", ["http", "command", "file"])
@pytest.mark.parametrize("excess", [0, 1])
def test_an_answer_is_read_up_to_its_limit(rig, api, kind, excess):
    limit, past = {
        "http": (MIB, "readback_too_large"),
        "command": (MIB, "verifier_malformed"),
        "file": (64 * MIB, "readback_too_large"),
    }[kind]
    answer, checked = rig.folder / "answer", contract(api.url)
    answer.write_bytes(b'{"status": "pass", "title": "A"}'.ljust(limit + excess))
    api.answer = lambda request: Reply(200, answer.read_bytes())
    if kind == "command":
        checked["readback"] = {"type": kind, "command": ["cat", str(answer)], "timeout_ms": 2000}
        checked["allowed_failure_reasons"] = ["lost"]
    elif kind == "file":
        checked["readback"] = {"type": kind, "path": "answer", "roots": ["."], "expect": "exists"}
        checked["settle_ms"] = 60_000
    call = b'{"id":1,"method":"tools/call","params":{"name":"create","arguments":{"title":"A"}}}\n'
    capped(rig.command(*rig.protect(create=checked)), input=call)
    assert rig.outcomes() == [("unknown", past) if excess else ("pass", "postcondition_satisfied")]


@pytest.mark.parametrize("excess", [0, 1])
def test_a_contracts_file_is_read_up_to_its_limit(rig, api, excess):
    flag, path = rig.protect(create=contract(api.url))
    path.write_bytes(path.read_bytes().ljust(4 * MIB + excess))
    done = capped(rig.command(flag, path), input=b"")
    assert (done.returncode, b"limit of 4 MiB" in done.stderr) == (2 * excess, bool(excess))


def test_a_config_of_countless_small_values_is_refused(tmp_path):
    config = tmp_path / "mcp.json"
    config.write_bytes(b'{"history":[' + b"1," * 15 * MIB + b"1]}")
    done = capped([*FOURGATE, "wire", "--config", config, "--dry-run"], 1024)
    assert (done.returncode, b"limit of 2,000,000" in done.stderr) == (2, True)
