"""The operator's commands as a user runs them, and scan contracts for the scripted server."""

import json
import os
import subprocess
import sys

from support.rig import FOURGATE, ROOT, contract

SDK_SERVER = [sys.executable, str(ROOT / "fixtures/servers/sdk_tracker.py")]

# How editors and shells save a file. PowerShell 5 writes UTF-16 with CRLF.
SAVES = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": lambda text: ("\ufeff" + text).encode("utf-16-be"),
}


def fourgate(*words, cwd=None, **env):
    """A variable given as None is unset."""
    environ = {name: value for name, value in (os.environ | env).items() if value is not None}
    command = [*FOURGATE, *map(str, words)]
    done = subprocess.run(
        command, cwd=cwd, env=environ, capture_output=True, encoding="utf-8", check=False
    )
    assert "Traceback" not in done.stderr, done.stderr
    return done


def case(url, arguments=None, tool="create", **readback):
    written = contract(url, **readback)
    return {
        "tool": tool,
        "arguments": {"title": "A"} | (arguments or {}),
        "readback": written.pop("readback"),
        "outcome_contract": written,
    }


def scan_file(folder, command, cases, **server):
    usual = {"transport": "stdio", "command": command, "test_account": "t"}
    document = {
        "scan_version": 1,
        "server": usual | {"call_timeout_ms": 10_000} | server,
        "write_tools": sorted({each["tool"] for each in cases}),
        "cases": cases,
    }
    path = folder / "scan.json"
    path.write_text(json.dumps(document, indent=2))
    return path


def scan(path, *flags, **env):
    return fourgate("scan", path, "--confirm-test-account", "t", *flags, **env)


def verdicts(done):
    return [f"{row['status']} {row['reason_code']}" for row in json.loads(done.stdout)["cases"]]


def python(code):
    return [sys.executable, "-c", code]


def snapshot(*folders):
    return {p: p.is_file() and p.read_bytes() for folder in folders for p in folder.rglob("*")}
