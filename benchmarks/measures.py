"""Each measure yields rows: what was measured, the figures, the target and whether it is met."""

import http.client
import json
import os
import subprocess
import sys
import time
import timeit
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from statistics import median
from urllib.parse import urlsplit

import psutil

from benchmarks.sessions import BRIDGE, MCPINDEX, OLD, OURS, ROOT
from fourgate.core.drift import Posture
from fourgate.proxy.pins import PinStore, Warden
from support.desk import Desk, call, reply
from support.programs import npm_bin
from support.rig import read_lines, tool

MB = 10**6
MEMORY = "@modelcontextprotocol/server-memory@2026.8.31", "mcp-server-memory"


def interleaved(actions, rounds):
    """The median of each action, taking turns so that all meet the same machine."""
    samples = [{name: action() for name, action in actions.items()} for _ in range(rounds)]
    return {name: median(each[name] for each in samples) for name in actions}


def shown(figures, unit):
    scale = {"µs": 1e6, "ms": 1e3, "s": 1}[unit]
    return "; ".join(f"{name} {float(f'{v * scale:.3g}'):g} {unit}" for name, v in figures.items())


@contextmanager
def sessions(field, *names):
    with ExitStack() as stack:
        yield {name: stack.enter_context(field.session(field.command(name))) for name in names}


def each_calling(running, *arguments, **keywords):
    return {name: lambda s=s: s.call(*arguments, **keywords) for name, s in running.items()}


def added(figures):
    return {name: value - figures["direct"] for name, value in figures.items() if name != "direct"}


def peak_memory(pid):
    [line] = (x for x in Path(f"/proc/{pid}/status").read_text().splitlines() if "VmHWM" in x)
    return int(line.split()[1]) * 1024


def small_call(field):
    with sessions(field, "direct", OURS, OLD, MCPINDEX) as running:
        time.sleep(1)
        extra = added(interleaved(each_calling(running, "read"), 5000))
    old, other = extra[OURS] / extra[OLD], extra[OURS] / extra[MCPINDEX]
    figures = f"{shown(extra, 'µs')} ({old:.2f} and {other:.2f})"
    yield (
        "time added to a small unprotected call",
        figures,
        "0.5 and 0.33",
        old <= 0.5 and other <= 0.33,
    )


def verified_call(field):
    with sessions(field, OURS, OLD) as running:
        single = interleaved(each_calling(running, "create", title="A"), 60)
        burst = interleaved(each_calling(running, "create_slowly", 50, title="A"), 3)
    for name in running:
        statuses = [r["status"] for r in read_lines(field.log(name)) if "status" in r]
        assert statuses[-210:] == ["pass"] * 210, name
    ratio = single[OLD] / single[OURS]
    yield "a verified call", f"{shown(single, 'ms')} ({ratio:.0f} times)", "60 times", ratio >= 60
    title = "a burst of 50, on an API that takes 100 ms"
    yield title, shown(burst, "ms"), "150 ms", burst[OURS] <= 0.150


def start(field):
    server = ["node", str(npm_bin(*MEMORY).resolve())]
    field.env["MEMORY_FILE_PATH"] = str(field.folder / "memory.jsonl")
    with_pack = ["--pack", "memory", "--mode", "enforce", "--log", field.log(OURS)]
    commands = {
        "direct": server,
        OURS: [field.program(OURS), "guard", *with_pack, "--", *server],
        OLD: field.command(OLD, server),
    }

    def spawn(command):
        began = time.perf_counter()
        with field.session(command):
            return time.perf_counter() - began

    figures = interleaved({name: partial(spawn, c) for name, c in commands.items()}, 121)
    direct, old = (figures[OURS] / figures[name] for name in ("direct", OLD))
    yield (
        "spawn to first tool list, for server-memory with its pack",
        f"{shown(figures, 'ms')} ({direct:.2f} and {old:.2f})",
        "1.3 of direct, and 1.0 of 0.3.0",
        direct <= 1.3 and old <= 1,
    )


def large_result(field):
    size = 32 * MB
    with sessions(field, "direct", OURS, OLD) as running:
        running[OURS].call("create", title="A")
        idle = psutil.Process(running[OURS].process.pid).memory_info().rss
        figures = interleaved(each_calling(running, "read", size=size), 7)
        frames = (peak_memory(running[OURS].process.pid) - idle) / size
    yield (
        "a 32 MB result",
        shown(figures, "ms"),
        "no slower than 0.3.0",
        figures[OURS] <= figures[OLD],
    )
    yield "its peak memory above idle", f"{frames:.1f} times the frame", "4 times", frames <= 4


def endurance(field):
    with sessions(field, OURS) as running:
        session, samples = running[OURS], []
        guard = psutil.Process(session.process.pid)
        for _ in range(10):
            for _ in range(200):
                session.call("read", 90)
                session.call("create", 10, title="A")
            samples.append((guard.memory_info().rss / MB, guard.num_fds(), guard.num_threads()))
    (warm, *held), (last, *still_held) = samples[0], samples[-1]
    figures = f"{warm:.1f} MB after 20,000 and {last:.1f} MB at the end; "
    figures += f"descriptors and threads {held}, then {still_held}"
    met = last < 60 and last - warm < 1 and still_held <= held
    yield "200,000 calls, one in ten verified", figures, "flat, under 60 MB", met


def summary(field):
    def summarise(records):
        log = field.folder / "big.jsonl"
        with log.open("w") as file:
            for n in range(records):
                record = {
                    "timestamp": 1.79e9 + 10 * n,
                    "server": "s",
                    "tool": f"t{n % 40}",
                    "mode": "shadow",
                }
                record |= {
                    "status": "pass",
                    "reason_code": "postcondition_satisfied",
                    "gate_ms": n % 2000,
                }
                print(json.dumps(record | {"checked_fields": ["id", "title"]}), file=file)
        command = [field.program(OURS), "summary", log, "--out", field.folder / "page.html"]
        began = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, env=field.env) as process:
            peak = 0
            while os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is None:
                peak = max(peak, psutil.Process(process.pid).memory_info().rss)
                time.sleep(0.01)
        assert process.returncode == 0
        return time.perf_counter() - began, peak / MB

    (small, _), (large, memory) = summarise(100_000), summarise(1_000_000)
    figures = f"{large:.1f} s, {large / small:.1f} times that of 100,000; {memory:.0f} MB"
    yield (
        "`summary` of 1,000,000 records",
        figures,
        "11 times, 150 MB",
        large <= 11 * small and memory < 150,
    )


def gate(field):
    def catalogue(count):
        properties = {
            f"p{n}": {"type": "string", "description": f"Part {n} of it."} for n in range(4)
        }
        schema = {"type": "object", "properties": properties, "required": ["p0"]}
        return [tool("read"), *(tool(f"t{n}", inputSchema=schema) for n in range(count - 1))]

    def once(work):
        return lambda: timeit.timeit(work, number=1)

    def warden():
        return Warden(PinStore(field.folder / "gate"), "s", Posture.GUARD)

    text, running = json.dumps(catalogue(1000)), warden()
    tools = json.loads(text)
    running.judge(json.loads(text), complete=True)
    actions = {
        "judged": once(lambda: running.judge(tools, complete=True)),
        "with reading the pins": once(lambda: warden().judge(tools, complete=True)),
        "json.loads": once(lambda: json.loads(text)),
    }
    figures = interleaved(actions, 21)
    again, first = (figures[name] / figures["json.loads"] for name in list(actions)[:2])
    row = f"{shown(figures, 'ms')} ({again:.1f} and {first:.1f} times)"
    yield "an unchanged list of 1,000 tools", row, "10 times json.loads", max(again, first) <= 10

    desks = {
        f"{n} tools": Desk(field.folder / f"desk{n}").listed(tools=catalogue(n)) for n in (10, 1000)
    }
    asked, answered = (json.dumps(m).encode() + b"\n" for m in (call(1, "read"), reply(1, {})))
    calls = {
        name: once(lambda r=desk.relay: (r.from_client(asked), r.from_server(answered)))
        for name, desk in desks.items()
    }
    opened = []
    sys.addaudithook(lambda event, _: event == "open" and opened.append(event))
    figures = interleaved(calls, 5000)
    met = figures["1000 tools"] <= 1.2 * figures["10 tools"] and not opened
    row = f"{shown(figures, 'µs')}; {len(opened)} files opened"
    yield "the relay's logic for an allowed call", row, "no growth, no disk", met


def remote(field):
    serving = [sys.executable, ROOT / "benchmarks/http_server.py"]
    with (
        subprocess.Popen(serving, stdout=subprocess.PIPE, text=True) as server,
        ExitStack() as stack,
    ):
        stack.callback(server.terminate)
        url = server.stdout.readline().strip()
        commands = {
            OURS: [*field.guard(OURS), "--url", url],
            BRIDGE: [field.program(BRIDGE), "--transport", "streamablehttp", url],
        }
        running = {name: stack.enter_context(field.session(c)) for name, c in commands.items()}
        connection = http.client.HTTPConnection(urlsplit(url).netloc)
        stack.callback(connection.close)
        headers = {
            "Content-Type": "application/json",
            "Accept": "application/json, text/event-stream",
        }

        def direct():
            began = time.perf_counter()
            connection.request(
                "POST", "/mcp", json.dumps(call(1, "read", {"n": 1})).encode(), headers
            )
            assert b'"result"' in connection.getresponse().read()
            return time.perf_counter() - began

        extra = added(interleaved({"direct": direct, **each_calling(running, "read")}, 500))
    yield (
        "time added to a remote call",
        shown(extra, "ms"),
        "no more than mcp-proxy",
        extra[OURS] <= extra[BRIDGE],
    )


MEASURES = [small_call, verified_call, start, large_result, endurance, summary, gate, remote]
