import json
import random

import pytest

from fourgate.core.tools import Coverage
from fourgate.report import read_recent, recent, summarize, write_summary_page
from support import browser


def ids(calls):
    return [call.call_id for call in calls]


@pytest.mark.parametrize("seed", range(20))
def test_reading_from_the_end_finds_what_reading_from_the_start_finds(log, monkeypatch, seed):
    rng = random.Random(seed)
    monkeypatch.setattr(recent, "BLOCK_BYTES", rng.choice([7, 150, 1000]))
    monkeypatch.setattr(recent, "MAX_VERDICTS", rng.choice([3, 500]))
    monkeypatch.setattr(recent, "MAX_FAILURES", rng.choice([2, 100]))
    statuses = rng.choices(["pass", "fail", "unknown"], k=30)
    verdicts = [{"status": s, "call_id": str(n), "tool": "fail"} for n, s in enumerate(statuses)]
    noise = ["", '{"status": "fail", "torn', json.dumps({"event": "hint", "tool": "fail"})]
    path = log(*(line for each in verdicts for line in [rng.choice(noise), each]))
    found, newest = read_recent(path), verdicts[::-1]
    assert ids(found.verdicts) == [each["call_id"] for each in newest][: recent.MAX_VERDICTS]
    failed = [each["call_id"] for each in newest if each["status"] == "fail"]
    assert ids(found.failures) == failed[: recent.MAX_FAILURES]


def test_a_fail_is_found_behind_any_number_of_passes_and_in_a_rotated_part(log):
    for number, name in [(2, "oldest"), (1, "older")]:
        part = log({"call_id": name})
        part.rename(part.with_suffix(f".jsonl.{number}"))
    path = log(*[{"status": "pass"}] * 3000)
    assert ids(read_recent(path).failures) == ["older", "oldest"]


def test_a_log_that_does_not_exist_yet_is_empty(tmp_path):
    assert read_recent(tmp_path / "none.jsonl") == recent.Recent()


def test_the_page_shows_coverage_and_the_latest_failures_as_text(log, tmp_path):
    summary = summarize([log(*({"timestamp": n, "call_id": f"<b>{n}"} for n in range(30, 0, -1)))])
    summary.coverage["s"] = Coverage(["a"], ["b", "c"], [], ["<script>"])
    write_summary_page(summary, tmp_path / "page.html")
    page = browser.Document((tmp_path / "page.html").read_text("utf-8"))
    assert ids(summary.latest_failures) == [f"<b>{n}" for n in range(30, 10, -1)]
    assert "record_missing <b>30" in page.text and "<b>10" not in page.text
    assert "Unverified: <script>. 2 1 0 1" in page.text and "script" not in page.tags
