import json
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from fourgate.verify._cli import main, verifier_protocol
from support.api import Api
from support.programs import venv_bin
from support.readbacks import http


@pytest.fixture
def file(tmp_path):
    with Api() as api:
        api.records |= {
            "/issues/7": {"title": "a=b"},
            "/issues/8": {"title": "Ada"},
            "/issues/9": {},
        }
        (tmp_path / "readback.json").write_text(http(api.url).model_dump_json(exclude_unset=True))
        yield str(tmp_path / "readback.json")


def test_both_programs_run(file):
    script = venv_bin(Path(sys.prefix), "fourgate-verify")
    for program in ([script], [sys.executable, "-m", "fourgate.verify_http"]):
        output = subprocess.check_output([*program, file], input=b'{"id": 7, "title": "a=b"}')
        assert json.loads(output) == {"status": "pass"}


@pytest.mark.parametrize(
    ("number", "status", "code"), [(7, "pass", 0), (8, "fail", 1), (9, "unknown", 3)]
)
def test_the_exit_status_is_the_verdict(file, number, status, code):
    done = CliRunner().invoke(main, [file, f"id={number}", "title=a=b"])
    assert (json.loads(done.stdout)["status"], done.exit_code) == (status, code)


def test_the_protocol_gives_a_failure_as_paths_and_exits_0(file):
    done = CliRunner().invoke(verifier_protocol, [file], '{"id": 8, "title": "Bob"}')
    evidence = {"method": "GET", "status": 200, "attempts": 1}
    evidence |= {"checked_fields": ["title"], "mismatched_fields": ["title"]}
    reply = {"status": "fail", "reason_code": "field_mismatch", "evidence": evidence}
    assert (json.loads(done.output), done.exit_code) == (reply, 0)


def test_the_protocol_gives_doubt_on_stderr_and_exits_1(file):
    done = CliRunner().invoke(verifier_protocol, [file], '{"id": 9, "title": "Bob"}')
    assert (done.stdout, done.exit_code) == ("", 1)
    assert done.stderr.startswith("readback_shape_invalid: ")


@pytest.mark.parametrize("program", [main, verifier_protocol])
@pytest.mark.parametrize(
    "stdin", [b"", b"[]", b"\xff", b"[" * 100_000, b" " * 2_000_000], ids=range(5)
)
def test_bad_input_exits_2(file, program, stdin):
    done = CliRunner().invoke(program, [file], stdin)
    assert (done.stdout, done.exit_code) == ("", 2)
    assert done.stderr.startswith("stdin: ")


def test_bad_arguments_exit_2(file):
    for words, problem in ([file, "id"], "NAME=VALUE"), ([file + "x", "id=7"], "cannot be read"):
        done = CliRunner().invoke(main, words)
        assert done.exit_code == 2
        assert problem in done.stderr
