"""Bytes, limits and processes, through a real guard."""

import json
import os
import subprocess
import sys

import pytest

from support.rig import contract, eventually, verdict_in

MIB = 1024 * 1024


def python(code):
    return [sys.executable, "-c", code]


def test_untouched_messages_pass_byte_for_byte(rig, api):
    api.records["/records/1"] = {"title": "é"}
    guard = rig.start(*rig.protect(create=contract(api.url)), "--mode", "enforce")
    reply = (
        b'{ "result":{"structuredContent":{"id":1},"n":1.50,"big":123456789012345678901234567890,'
        b'"s":"\\ud800 \xc3\xa9 \xff"},\t"id":5 ,"jsonrpc":"2.0"}\r'
    )
    arguments = {"title": "é", "silent": True, "emit": [reply.decode("latin-1")]}
    call = {"id": 5, "method": "tools/call", "params": {"name": "create", "arguments": arguments}}
    request = (
        b" " + json.dumps(call, ensure_ascii=False, separators=(" , ", " :")).encode() + b"\r\n"
    )
    guard.write(request)
    assert guard.line() == reply + b"\n"
    assert request in rig.seen_bytes
    assert rig.outcomes() == [("pass", "postcondition_satisfied")]


def test_a_line_that_is_not_json_goes_to_stderr_as_plain_text(rig):
    guard = rig.start()
    guard.ask("ping", emit=["Listening \x1b[2J on stdio", "", "42"])
    guard.close()
    assert guard.others == []
    assert "Listening \\x1b[2J on stdio" in guard.stderr


def test_a_frame_of_64_mib_passes_both_ways(rig):
    echo = python("import sys; sys.stdout.buffer.write(sys.stdin.buffer.readline())")
    guard = rig.start(server=echo, greet=False)
    head, tail = b'{"method":"notifications/x","params":"', b'"}\n'
    frame = head + b"x" * (64 * MIB - len(head) - len(tail)) + tail
    guard.write(frame)
    intact = guard.line() == frame
    assert intact


@pytest.mark.parametrize(
    ("body", "fault"),
    [
        ("'\"' + 'x' * 65 * 2**20 + '\"'", "over 64 MiB"),
        ("'[' * 10**6 + ']' * 10**6", "too deeply"),
    ],
)
def test_a_reply_past_a_limit_becomes_an_error_and_a_record(rig, api, body, fault):
    server = python(
        "import json, sys\n"
        "for request in (m for m in map(json.loads, sys.stdin) if 'id' in m):\n"
        f"    body = {body} if request['method'] == 'tools/call' else '{{}}'\n"
        """    print('{"result":%s,"id":%s}' % (body, json.dumps(request['id'])), flush=True)"""
    )
    flags = rig.protect(create=contract(api.url))
    guard = rig.start(*flags, "--posture", "monitor", server=server)
    assert fault in guard.reply_to(guard.start_call(title="A"))["error"]["message"]
    assert rig.outcomes() == [("unknown", "response_unreadable")]
    assert guard.ask("ping") == {}


def test_a_request_past_the_limit_is_refused_and_never_sent(rig):
    guard = rig.start()
    assert (
        "over 64 MiB" in guard.reply_to(guard.start_call(title="x" * 65 * MIB))["error"]["message"]
    )
    assert verdict_in(guard.call(title="A")) is None
    assert len(rig.seen("tools/call")) == 1


def test_a_slow_reader_holds_the_server_back_and_loses_nothing(rig):
    progress = rig.folder / "progress"
    flood = python(
        "import sys\n"
        "for n in range(200):\n"
        """    print('{"method":"notifications/x","params":"%s"}' % ('x' * 2**20), flush=True)\n"""
        f"    open({str(progress)!r}, 'ab').write(b'.')"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(rig.command(server=flood), **pipes) as guard:
        eventually(lambda: progress.exists() and progress.stat().st_size >= 3)
        # Reading half a frame byte by byte gives an unchecked flood time to show.
        for _ in range(2**19):
            os.read(guard.stdout.fileno(), 1)
        assert progress.stat().st_size < 10
        assert sum(1 for _ in guard.stdout) == 200
    assert guard.returncode == 0


@pytest.mark.timers(closing=1)
def test_a_stderr_that_nobody_reads_does_not_stop_the_traffic(rig):
    noisy = python("print(('noise ' * 30 + '\\n') * 5000, end=''); print('{\"method\":\"done\"}')")
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(rig.command(server=noisy), **pipes) as guard:
        assert guard.stdout.readline().rstrip() == b'{"method":"done"}'
        assert guard.wait(60) == 0


def test_replies_still_due_are_delivered_after_the_end_of_input(rig):
    guard = rig.start()
    call = guard.start_call(title="A", delay=2.5)
    assert guard.close() == 0
    assert guard.reply_to(call)["result"]["content"]
