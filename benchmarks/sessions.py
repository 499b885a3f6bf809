"""The contenders, each installed in an environment of its own, and a bare client to drive them."""

import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from uv import find_uv_bin

from support.programs import run, venv_bin

ROOT = Path(__file__).resolve().parents[1]
SERVER = [sys.executable, "-S", str(ROOT / "benchmarks/server.py")]
OURS, OLD, MCPINDEX, BRIDGE = (
    "Fourgate",
    "fourgate 0.3.0",
    "mcpindex-gate 0.22.2",
    "mcp-proxy 0.13.0",
)
AS_WIRED = ["--evidence", "--notify", "desktop"]
PACKAGES = {
    OURS: (str(ROOT), "fourgate"),
    OLD: ("fourgate==0.3.0", "fourgate"),
    MCPINDEX: ("mcpindex-gate==0.22.2", "mcpindex-proxy"),
    BRIDGE: ("mcp-proxy==0.13.0", "mcp-proxy"),
}


def python_3_13():
    """mcpindex-gate needs it, so all contenders get it. pyenv's shims hide all but one version."""
    pyenv = Path(run("pyenv", "root").strip()) if shutil.which("pyenv") else ROOT
    return next(pyenv.glob("versions/3.13*/bin/python"), "3.13")


class Field:
    """What the measurements share: installed contenders, contracts, and a folder for state."""

    def __init__(self, folder, api_url):
        self.folder, self._programs = folder, {}
        tools = {
            "create": self._contract(api_url, "quick"),
            "create_slowly": self._contract(api_url, "slow"),
        }
        self.contracts = folder / "runtime.json"
        self.contracts.write_text(json.dumps({"contract_version": 1, "tools": tools}))
        self.env = os.environ | {
            "FOURGATE_STATE_DIR": str(folder),
            "MCPINDEX_STATE_DIR": str(folder / "mcpindex"),
            "MCPINDEX_PINS_DIR": str(folder / "mcpindex"),
            "MCPINDEX_WEEKLY_SUMMARY": "0",
            "MCPINDEX_RECEIPT_INGEST_ENABLED": "0",
            "MCPINDEX_DRIFT_TELEMETRY": "off",
            "PYTHONPATH": "",
        }

    def _contract(self, api_url, speed):
        """In the format of 0.3.0, so that both guards get the same file."""
        readback = {"type": "http", "url_template": f"{api_url}/{speed}/{{id}}", "timeout_ms": 1500}
        readback["expected_fields"] = {"title": "title"}
        (self.folder / f"{speed}.json").write_text(json.dumps(readback))
        command = ["{python}", "-m", "fourgate.verify_http", f"{speed}.json"]
        return {
            "extract": {
                "id": {"source": "result", "path": "result.structuredContent.id"},
                "title": {"source": "arguments", "path": "title"},
            },
            "verifier": {"command": command, "cwd": ".", "timeout_ms": 2000},
            "allowed_failure_reasons": ["field_mismatch"],
        }

    def program(self, name):
        if name not in self._programs:
            requirement, binary = PACKAGES[name]
            home, uv = self.folder / f"env-{len(self._programs)}", find_uv_bin()
            run(uv, "venv", "--no-project", "--python", python_3_13(), home)
            options = ["--no-sources", "--compile-bytecode", "--python", home]
            run(uv, "pip", "install", *options, *["--no-cache"] * (name == OURS), requirement)
            self._programs[name] = str(venv_bin(home, binary))
        return self._programs[name]

    def log(self, name):
        return self.folder / f"{name}.jsonl"

    def command(self, name, server=SERVER):
        if name == "direct":
            return server
        if name == MCPINDEX:
            pins = ["--pin-store", self.folder / "mcpindex.json", "--server-id", "bench"]
            upstream = [
                "--upstream-command",
                server[0],
                *(f"--upstream-arg={w}" for w in server[1:]),
            ]
            return [self.program(name), "--mcpindex-stdio", *pins, *upstream]
        return [*self.guard(name), "--", *server]

    def guard(self, name):
        flags = ["--contracts", self.contracts, "--mode", "enforce", "--log", self.log(name)]
        flags += AS_WIRED if name == OURS else []
        return [self.program(name), "guard", *flags]

    @contextmanager
    def session(self, command):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(
            command, env=self.env, cwd=self.folder, bufsize=2**20, **pipes
        ) as process:
            yield Session(process)


class Session:
    def __init__(self, process):
        self.process, self._ids = process, count(1)
        client = {"name": "bench", "version": "1"}
        self.time("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client)
        process.stdin.write(b'{"jsonrpc":"2.0","method":"notifications/initialized"}\n')
        self.time("tools/list")

    def time(self, method, /, at_once=1, **params):
        """Seconds from sending some requests to having all their replies."""
        requests = [
            {"jsonrpc": "2.0", "id": next(self._ids), "method": method, "params": params}
            for _ in range(at_once)
        ]
        data = b"".join(json.dumps(request).encode() + b"\n" for request in requests)
        start = time.perf_counter()
        self.process.stdin.write(data)
        self.process.stdin.flush()
        lines = [self.process.stdout.readline() for _ in requests]
        seconds = time.perf_counter() - start
        # A refusal is quick too, so make sure that this was none.
        assert not any(json.loads(line)["result"].get("isError") for line in lines)
        return seconds

    def call(self, tool, at_once=1, **arguments):
        return self.time("tools/call", at_once, name=tool, arguments=arguments)
