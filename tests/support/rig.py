"""A real `fourgate guard` process in front of the scripted server, driven line by line."""

import json
import os
import queue
import subprocess
import sys
import threading
import time
from itertools import count
from pathlib import Path

import psutil

from support.quick_start import FOURGATE

ROOT = Path(__file__).parents[2]
SCRIPTED = ROOT / "fixtures" / "servers" / "scripted.py"
PATIENCE = 60
STATELESS = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": {},
}


def tool(name="create", **fields):
    schema = {"type": "object", "properties": {"title": {"type": "string"}}}
    return {"name": name, "description": "Makes a record.", "inputSchema": schema, **fields}


def contract(url, **readback):
    """For the scripted server's `create`, read back from `url`/records/ID."""
    return {
        "extract": {
            "record_id": {"source": "result", "path": "result.structuredContent.id"},
            "title": {"source": "arguments", "path": "title"},
        },
        "readback": {
            "type": "http",
            "url_template": url + "/records/{record_id}",
            "expected_fields": {"title": "title"},
            "missing_statuses": [404],
            "attempts": 1,
            **readback,
        },
    }


def verdict_in(result):
    """The notice in a result's first block, or None."""
    text = result["content"][0].get("text", "") if result.get("content") else ""
    return json.loads(text.removeprefix("[FOURGATE] ")) if text.startswith("[FOURGATE] ") else None


def read_lines(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()] if path.exists() else []


def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return value


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


class Rig:
    """One server's files: its script, what it received, and the guard's log and pins."""

    def __init__(self, folder):
        self.folder = folder
        self.script, self.log, self.pins = (folder / n for n in ("s.json", "log.jsonl", "pins"))
        self.server = [sys.executable, str(SCRIPTED), str(self.script)]
        self.guards = []
        self.serve([tool()])

    def serve(self, tools, **script):
        draft = self.script.with_suffix(".new")
        draft.write_text(json.dumps({"tools": tools, **script}))
        draft.replace(self.script)

    def protect(self, **tools):
        """The flags for a guard with these contracts."""
        path = self.folder / "runtime.json"
        path.write_text(json.dumps({"contract_version": 1, "tools": tools}))
        return ["--contracts", path]

    def command(self, *flags, server=None):
        own = ["--server", "s", "--log", self.log, "--pins", self.pins]
        return [*FOURGATE, "guard", *map(str, [*own, *flags]), "--", *(server or self.server)]

    def start(self, *flags, server=None, greet=True, stateless=False, env=None, patch=None):
        return self.launch(self.command(*flags, server=server), greet, stateless, env, patch)

    def launch(self, command, greet, stateless, env, patch):
        """`patch` is code that runs in the guard's process first, to change its modules."""
        if patch:
            program = f"{patch}\nfrom fourgate.__main__ import run; run()"
            command = [sys.executable, "-c", program, *command[len(FOURGATE) :]]
        guard = Guard(command, self.folder, stateless, env)
        self.guards.append(guard)
        if greet:
            guard.greeting = guard.greet()
        return guard

    def review(self, *words):
        command = [*FOURGATE, "pins", *words, "--server", "s", "--pins", str(self.pins)]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    @property
    def seen_bytes(self):
        path = self.script.with_suffix(".seen")
        return path.read_bytes() if path.exists() else b""

    def seen(self, method):
        lines = [json.loads(line.decode(errors="replace")) for line in self.seen_bytes.splitlines()]
        messages = [m for line in lines for m in (line if isinstance(line, list) else [line])]
        return [message for message in messages if message.get("method") == method]

    def records(self, event=None):
        return [record for record in read_lines(self.log) if record.get("event") == event]

    def outcomes(self):
        return [(record["status"], record["reason_code"]) for record in self.records()]

    def __enter__(self):
        return self

    def __exit__(self, *exc_info):
        for guard in self.guards:
            guard.dispose()


class Guard:
    def __init__(self, command, folder, stateless, env):
        self.stateless = stateless
        self.others = []  # what came while waiting for a reply
        self._ids = count(1000)
        self._lines = queue.SimpleQueue()
        self._stderr = folder / f"stderr-{id(self)}.txt"
        with self._stderr.open("wb") as stderr:
            self.process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=stderr,
                env=os.environ | (env or {}),
            )
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self):
        with self.process.stdout:
            for line in self.process.stdout:
                self._lines.put(line)
        self._lines.put(b"")

    @property
    def stderr(self):
        return self._stderr.read_text(errors="replace")

    def write(self, data):
        self.process.stdin.write(data)
        self.process.stdin.flush()

    def line(self):
        return self._lines.get(timeout=PATIENCE)

    def receive(self):
        line = self.line()
        assert line, f"the guard's output ended: {self.stderr}"
        return json.loads(line.decode(errors="replace"))

    def send(self, method, params=None, **envelope):
        """Send a request, and return its id."""
        params = {**(params or {}), **({"_meta": STATELESS} if self.stateless else {})}
        message = {"jsonrpc": "2.0", "id": next(self._ids), "method": method, "params": params}
        self.write(json.dumps(message | envelope).encode() + b"\n")
        return (message | envelope)["id"]

    def notify(self, method, **params):
        message = {"jsonrpc": "2.0", "method": method, "params": params}
        self.write(json.dumps(message).encode() + b"\n")

    def reply_to(self, request_id):
        while (message := self.receive()).get("id") != request_id or "method" in message:
            self.others.append(message)
        return message

    def ask(self, method, **params):
        return self.reply_to(self.send(method, params))["result"]

    def greet(self):
        if self.stateless:
            return self.ask("server/discover")
        client = {"name": "test", "version": "1"}
        result = self.ask(
            "initialize", protocolVersion="2025-11-25", capabilities={}, clientInfo=client
        )
        self.notify("notifications/initialized")
        return result

    def start_call(self, name="create", /, **arguments):
        return self.send("tools/call", {"name": name, "arguments": arguments})

    def call(self, name="create", /, **arguments):
        return self.reply_to(self.start_call(name, **arguments))["result"]

    def tools(self):
        tools, params = [], {}
        while True:
            page = self.ask("tools/list", **params)
            tools += page["tools"]
            if "nextCursor" not in page:
                return tools
            params = {"cursor": page["nextCursor"]}

    def make_server_say(self, *messages):
        self.ask("ping", emit=[json.dumps(message) for message in messages])

    def close(self):
        """End the input, and return the exit status."""
        self.process.stdin.close()
        return self.process.wait(PATIENCE)

    def dispose(self):
        self.process.terminate()
        self.process.wait(PATIENCE)
        self._reader.join(PATIENCE)
        try:
            self.process.stdin.close()
        except BrokenPipeError:
            return
