import errno
import os
import re
from collections import Counter
from datetime import date, timedelta

import pytest

from fourgate.core import FourgateError, Reason
from fourgate.report import summarize, write_private, write_summary_page
from fourgate.report.chart import plot
from support import browser
from support.api import Api

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files")


@pytest.fixture
def page(tmp_path):
    def write(log):
        write_summary_page(summarize([log]), tmp_path / "page.html")
        return tmp_path / "page.html"

    return write


def read(page):
    return browser.Document(page.read_text(encoding="utf-8"))


def hostile(name):
    """A record of each kind, with `name` wherever a record has text."""
    names = dict.fromkeys(["server", "tool", "mode", "reason_code", "posture"], name)
    return [
        names,
        names | {"event": "gate", "decision": "DENY", "change_kinds": [name]},
        names | {"event": "silent_empty"},
        names | {"event": "hint", "hint": "uncontracted_write"},
        names | {"event": "hint", "hint": "error_like_success"},
    ]


def days(*offsets):
    return {date(2026, 1, 1) + timedelta(n): Counter({"pass": 3, "fail": 1}) for n in offsets}


def test_page_shows_verdicts_gate_activity_and_hints(page, sample):
    text = read(page(sample)).text
    for expected in [
        "1 of 3 protected calls reported a success that the read-back contradicts",
        "The agent was not told of 1 failure",
        "crm/add_contact 1 1 0",
        "2026-01-02 0 0 1",
        "Median 40 ms 95th percentile 1,480 ms",
        "1 definition was pinned at first use.",
        "Calls held 1 ALLOW 0 REVIEW 1 DENY 2",
        "Postures: guard, strict",
        "crm/add_note 0 0 2",
        "output-schema-changed",
        "hints, not verdicts",
        "wiki/edit_page 2",
        "wiki/edit_page 1",
        "wiki/fetch 1",
    ]:
        assert expected in text


def test_page_runs_nothing_and_fetches_nothing(page, sample):
    html = page(sample).read_text(encoding="utf-8")
    document = browser.Document(html)
    assert "default-src 'none'" in html
    assert "script" not in document.tags
    assert not {"src", "href"} & document.attributes
    assert not re.search(r"url\(|@import|https?:", html)


@pytest.mark.parametrize("other", [{"status": "unknown"}, {"status": "fail"}])
def test_page_says_all_is_confirmed_only_when_it_is(page, log, other):
    assert "Every protected call" in read(page(log({"status": "pass"}))).text
    assert "Every protected call" not in read(page(log({"status": "pass"}, other))).text


def test_hints_alone_give_a_page_with_no_verdict(page, log):
    text = read(page(log({"event": "hint", "hint": "error_like_success"}))).text
    assert "These logs hold no verdict" in text
    assert "Successes that looked like errors" in text
    assert "FAIL" not in text


def test_each_reason_has_its_meaning_and_advice(page, log):
    reasons = [reason for reason in Reason if reason != "postcondition_satisfied"]
    records = ({"status": "unknown" if r.is_doubt else "fail", "reason_code": r} for r in reasons)
    text = read(page(log(*records))).text
    for reason in reasons:
        assert f"{reason} {reason.meaning} To do: {reason.advice}" in text


@pytest.mark.parametrize(
    ("status", "code", "words"),
    [
        ("fail", "label_dropped", "The contract's verifier found"),
        ("fail", "readback_timeout", "The contract's verifier found"),
        ("fail", "postcondition_satisfied", "The contract's verifier found"),
        ("unknown", "gate_timeout_or_error", "Fourgate 0.3.0's check"),
        ("unknown", "contract_invalid", "Fourgate 0.3.0 found"),
        ("unknown", "from_the_future", "The check reached no verdict"),
    ],
)
def test_custom_old_and_later_codes_are_explained(page, log, status, code, words):
    assert f"{code} {words}" in read(page(log({"status": status, "reason_code": code}))).text


def test_hidden_characters_in_names_are_spelled_out(page, log):
    written = page(log(*hostile("a\u202e\x1b\n\ud800{{7*7}}")))
    assert not re.search("[\u202e\x1b]", written.read_text(encoding="utf-8"))
    assert r"a\u202e\x1b\n\ud800{{7*7}}" in read(written).text


@pytest.mark.real
def test_markup_in_a_name_stays_text_in_chromium(page, log):
    plain = browser.load(page(log(*hostile("plain"))))
    with Api() as api:
        name = f'"></code></title></svg><script>document.write(1)</script><img src={api.url}/x>'
        shown = browser.load(page(log(*hostile(name))))
        assert api.requests == []
    assert "svg" in plain.tags
    assert (shown.tags, shown.attributes) == (plain.tags, plain.attributes)
    assert shown.text == plain.text.replace("plain", name)


def test_long_table_keeps_the_worst_rows_and_counts_the_rest(page, log):
    healthy = ({"tool": f"t{n}", "status": "pass"} for n in range(600))
    text = read(page(log(*healthy, {"tool": "zz"}))).text
    assert "s/zz 0 1 0" in text
    assert "101 more rows" in text


@pytest.mark.parametrize(
    ("span", "unit"), [(1, "day"), (64, "day"), (400, "week"), (1500, "month"), (9000, "year")]
)
def test_bars_stay_wide_enough_and_lose_no_call(span, unit):
    chart = plot(days(*range(span)))
    assert chart.unit == unit
    assert 1 < chart.bar_width < 15
    assert sum(bar.counts.total() for bar in chart.bars) == 4 * span
    assert all(0 < bar.centre < 100 and bar.counts.total() <= chart.top for bar in chart.bars)


def test_idle_days_keep_their_place_but_a_stray_date_is_a_break():
    chart = plot(days(-20_454, 0, 2))
    labels = ["1970-01-01", "2026-01-01", "2026-01-02", "2026-01-03"]
    assert ([bar.label for bar in chart.bars], len(chart.breaks)) == (labels, 1)


def test_one_failure_in_a_million_is_visible():
    [bar] = plot({date(2026, 1, 1): Counter({"pass": 999_999, "fail": 1})}).bars
    assert [segment.status for segment in bar.segments if segment.height >= 3] == ["fail", "pass"]


@posix
def test_page_is_private_even_where_a_public_one_stood(tmp_path, page, sample):
    (tmp_path / "page.html").touch(0o644)
    assert page(sample).stat().st_mode & 0o777 == 0o600


@posix
@pytest.mark.parametrize("alias", ["symlink_to", "hardlink_to", None])
def test_page_never_replaces_its_log(log, tmp_path, alias):
    source = out = log({}).rename(tmp_path / "stderr.txt")
    if alias:
        out = tmp_path / "page.html"
        getattr(out, alias)(source)
    before = source.read_bytes()
    with pytest.raises(FourgateError, match="would replace its input"):
        write_summary_page(summarize([source]), out)
    assert out.read_bytes() == before


@posix
def test_pipe_is_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(FourgateError, match="not a regular file"):
        write_private(tmp_path / "pipe", "page")
    assert (tmp_path / "pipe").is_fifo()


def test_full_disk_leaves_the_old_page_and_no_litter(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    path = tmp_path / "new" / "page.html"
    write_private(path, "old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(FourgateError, match=r"page\.html: cannot be written: No space"):
        write_private(path, "new")
    assert [file.read_text() for file in path.parent.iterdir()] == ["old"]
