"""What only Windows does. `nox -s wine` runs these on Linux."""

import ctypes
import json
import os
import sys
from types import SimpleNamespace

import pytest

from fourgate.core.files import write_atomically
from fourgate.verify import verify
from support.commands import fourgate
from support.readbacks import readback, verdict
from support.rig import SCRIPTED, eventually, is_gone

pytestmark = pytest.mark.skipif(sys.platform != "win32", reason="needs Windows, or nox -s wine")

ARGUMENTS = [
    *("-y", "a b", "", "https://a.invalid/?b=1&c=2", "(a)|b>c<d", "^a^^", "!OS!", "a;b,c=d", "é世"),
    *('a"b', '"&echo injected', '{"a": "b & c"}', "C:\\a b\\", 'a\\"b'),
    *("100%", "%OS%", "a%20b%20c", "%1", "%*", "%%", "*", "~", "$OS"),
]


def as_sent(arguments):
    """Wine 8 expands the result of a batch file's %* once more, which Windows does not."""
    version = getattr(ctypes.cdll.ntdll, "wine_get_version", None)
    if version:
        version.restype = ctypes.c_char_p
        if version().startswith(b"8."):
            return [argument.replace("%", "%%") for argument in arguments]
    return arguments


@pytest.fixture
def shim(tmp_path, monkeypatch):
    """Makes a batch file on PATH that runs Python code with its arguments, as npx.cmd does."""
    (folder := tmp_path / "Program Files (x86)").mkdir()
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")

    def make(name, code):
        (folder / "main.py").write_text(f"import json, os, runpy, sys, time\n{code}")
        (folder / name).write_text(f'@echo off\n"{sys.executable}" "%~dp0main.py" %*\n')

    return make


def test_a_cmd_server_gets_its_arguments_as_given(rig, shim):
    got = rig.folder / "arguments.json"
    code = f"open({str(got)!r}, 'w').write(json.dumps(sys.argv[1:]))\n"
    code += f"sys.argv[1:] = [{str(rig.script)!r}]\n"
    shim("serve.cmd", code + f"runpy.run_path({str(SCRIPTED)!r}, run_name='__main__')")
    for _ in ("the first start", "an early start"):
        guard = rig.start(server=["serve", *as_sent(ARGUMENTS)])
        assert not guard.call(title="A").get("isError")
        assert guard.close() == 0
        assert json.loads(got.read_text()) == ARGUMENTS
        got.unlink()


def test_a_bat_verifier_gets_its_arguments_as_given(shim):
    code = f"sys.stdin.read(); assert sys.argv[1:] == {ARGUMENTS[3:]!a}\n"
    shim("check.bat", code + "print(json.dumps({'status': 'pass'}))")
    command = ["check", *as_sent(ARGUMENTS[3:])]
    outcome = verify(readback(type="command", command=command), {})
    assert verdict(outcome) == "pass postcondition_satisfied"


def test_a_line_break_for_a_batch_file_is_refused(shim):
    shim("serve.cmd", "")
    done = fourgate("guard", "--", "serve", "a\nb")
    assert done.returncode == 1 and "cannot hold a line break" in done.stderr


def test_the_program_behind_a_cmd_server_is_stopped_with_it(rig, shim):
    pid = rig.folder / "pid"
    code = f"open({str(pid)!r}, 'w').write(str(os.getpid()))\n"
    code += f"sys.argv[1:] = [{str(rig.script)!r}]\n"
    shim(
        "serve.cmd",
        code + f"runpy.run_path({str(SCRIPTED)!r}, run_name='__main__')\ntime.sleep(600)",
    )
    assert fourgate("pins", "add", "--server", "s", "--", "serve").returncode == 0
    eventually(lambda: is_gone(int(pid.read_text())))


def test_a_file_is_replaced_once_its_reader_has_closed_it(tmp_path, monkeypatch):
    (path := tmp_path / "pins.json").write_bytes(b"old")
    with path.open("rb") as reader:
        closes_meanwhile = SimpleNamespace(sleep=lambda _: reader.close())
        monkeypatch.setattr("fourgate.core._files.atomic.time", closes_meanwhile)
        write_atomically(path, b"new")
    assert path.read_bytes() == b"new"
