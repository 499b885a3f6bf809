import json
import os
import re
from pathlib import Path

import pytest
from click.testing import CliRunner

from fourgate.cli import main
from support.programs import pypi_bin, run

FAIL = (
    '{"timestamp": 1767225600, "server": "crm", "tool": "add", "mode": "enforce", '
    '"status": "fail", "reason_code": "record_missing", "gate_ms": 7}\n'
)
HELD = (
    '{"timestamp": 1767225660, "server": "crm", "tool": "add", "event": "gate", '
    '"occasion": "held_call", "decision": "DENY", "posture": "guard"}\n'
)
HINT = '{"timestamp": 1767225660, "server": "crm", "event": "hint", "hint": "uncontracted_write"}\n'


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FOURGATE_STATE_DIR", str(tmp_path / "state"))
    Path("a.jsonl").write_text(FAIL)


@pytest.fixture
def old_log():
    if "FOURGATE_CORPUS" not in os.environ:
        pytest.skip("FOURGATE_CORPUS does not name a folder with a 0.3.0 log")
    return str(Path(os.environ["FOURGATE_CORPUS"], "v0.3", "outcomes.jsonl"))


def summary(*arguments):
    return CliRunner().invoke(main, ["summary", *arguments], catch_exceptions=False)


def test_prints_the_counts_writes_the_page_and_exits_0_despite_a_failure():
    Path("b.jsonl").write_text(HELD + HINT + '{"torn')
    result = summary("a.jsonl", "b.jsonl")
    assert result.exit_code == 0
    assert result.stdout.splitlines() == [
        "fourgate summary: 1 protected calls  PASS 0  FAIL 1  UNKNOWN 0",
        "period: 2026-01-01 00:00 UTC to 2026-01-01 00:01 UTC",
        "added latency: p50 7 ms, p95 7 ms (1 calls)",
        "gate: ALLOW 0  REVIEW 0  DENY 1  calls held 1",
        "hint, writes without a contract: 1",
        "skipped lines: 1",
        "page: fourgate-summary.html",
    ]
    assert "crm/add" in Path("fourgate-summary.html").read_text("utf-8")


def test_json_is_all_of_stdout_and_the_page_is_still_written():
    result = summary("a.jsonl", "--json", "--out", "new/page.html")
    assert json.loads(result.stdout)["by_tool"] == {"crm/add": {"pass": 0, "fail": 1, "unknown": 0}}
    assert Path("new/page.html").is_file()


def test_without_a_log_it_reads_the_state_folder():
    Path("state/logs").mkdir(parents=True)
    for name, text in {"a.jsonl": FAIL, "b.jsonl": FAIL, "c.jsonl": "", "d.txt": FAIL}.items():
        Path("state/logs", name).write_text(text)
    assert json.loads(summary("--json").stdout)["calls"] == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "logs: no *.jsonl log here"),
        (["a.jsonl", "absent.jsonl"], "absent.jsonl: cannot be read"),
        (["."], ".: cannot be read"),
        (["empty.log"], "empty.log: no usable record"),
        (["a.jsonl", "--out", "."], ".: not a regular file"),
        (["a.jsonl", "--out", "empty.log/page.html"], "page.html: cannot be written"),
        (["a.jsonl", "empty.log", "--out", "empty.log"], "would replace its input"),
        (["a.jsonl", "--out", "a.jsonl"], "that is a log's name"),
    ],
)
def test_bad_input_exits_2_with_the_cause_and_changes_nothing(arguments, message):
    Path("empty.log").touch()
    result = summary(*arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr
    assert {p.name: p.read_text() for p in Path().iterdir()} == {"a.jsonl": FAIL, "empty.log": ""}


def test_log_from_0_3_0_is_read_whole(old_log):
    result = json.loads(summary(old_log, "--json").stdout)
    assert (result["totals"], result["skipped_lines"]) == ({"pass": 6, "fail": 11, "unknown": 8}, 0)
    assert result["latency"] == {"samples": 25, "p50_ms": 754, "p95_ms": 913, "max_ms": 1719}


@pytest.mark.real
def test_each_key_of_0_3_0s_json_has_the_same_value(old_log):
    theirs = json.loads(run(pypi_bin("fourgate==0.3.0", "fourgate"), "summary", old_log, "--json"))
    ours = json.loads(summary(old_log, "--json").stdout)
    assert len(theirs) == 11
    assert {key: ours[key] for key in theirs} == theirs


def test_help_lists_every_command_under_the_name_that_runs_it():
    listed = re.findall(r"(?m)^  ([a-z]+)  ", CliRunner().invoke(main, ["--help"]).output)
    assert sorted(listed) == main.list_commands(None)
