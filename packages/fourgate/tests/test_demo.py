import pytest

from support.commands import fourgate
from support.rig import read_lines


def demo(out):
    return fourgate("demo", "--out", out)


@pytest.mark.slow
def test_the_demo_shows_each_verdict_and_posture_and_writes_the_page(tmp_path):
    (tmp_path / "demo-outcomes.jsonl").write_text('{"status": "left from an earlier run"}\n')
    done = demo(tmp_path)
    assert (done.returncode, done.stderr) == (0, "")
    records = read_lines(tmp_path / "demo-outcomes.jsonl")
    verdicts = [r["status"] for r in records if "status" in r]
    assert verdicts == ["fail", "pass", "fail", "unknown"]
    assert "read back with list_issues(); compares title" in done.stdout
    assert "a timeout and a retry make one issue" in done.stdout
    assert {r["posture"] for r in records if "posture" in r} == {"monitor", "guard", "strict"}
    assert "record_missing" in (tmp_path / "fourgate-demo-summary.html").read_text()


def test_a_folder_that_cannot_be_written_exits_2(tmp_path):
    (tmp_path / "file").touch()
    done = demo(tmp_path / "file")
    assert done.returncode == 2
    assert "cannot be written" in done.stderr
