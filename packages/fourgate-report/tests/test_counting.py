import json
import math
import random
import tracemalloc
from fractions import Fraction

import pytest

from fourgate.core import FourgateError, Passed
from fourgate.core.records import GateRecord, ObserveRecord, OutcomeRecord, SilentEmptyRecord
from fourgate.report import Latency, summarize


def counts(passed=0, failed=0, unknown=0):
    return {"pass": passed, "fail": failed, "unknown": unknown}


def decisions(allow=0, review=0, deny=0):
    return {"ALLOW": allow, "REVIEW": review, "DENY": deny}


def counted(*paths):
    return summarize(paths).as_json()


def peak_bytes(path):
    tracemalloc.start()
    try:
        summarize([path])
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_stored_sample_gives_the_documented_json(sample):
    assert counted(sample) == {
        "summary_version": 1,
        "calls": 3,
        "skipped_lines": 0,
        "other_records": 0,
        "undated_records": 0,
        "first": "2026-01-01 00:00 UTC",
        "last": "2026-01-02 00:04 UTC",
        "servers": ["crm", "wiki"],
        "modes": ["enforce", "shadow"],
        "totals": counts(1, 1, 1),
        "by_mode": {"enforce": counts(1, 0, 1), "shadow": counts(0, 1, 0)},
        "by_tool": {"crm/add_contact": counts(1, 1, 0), "crm/add_note": counts(0, 0, 1)},
        "by_day": {"2026-01-01": counts(1, 1, 0), "2026-01-02": counts(0, 0, 1)},
        "reasons": [
            {"status": "pass", "reason_code": "postcondition_satisfied", "count": 1},
            {"status": "fail", "reason_code": "field_mismatch", "count": 1},
            {"status": "unknown", "reason_code": "readback_unauthorized", "count": 1},
        ],
        "latency": {"samples": 3, "p50_ms": 40, "p95_ms": 1480, "max_ms": 1480},
        "gate": {
            "totals": decisions(1, 1, 2),
            "first_pins": 1,
            "held_calls": 1,
            "postures": ["guard", "strict"],
            "change_kinds": {"type-changed": 2, "output-schema-changed": 1},
            "by_tool": {
                "crm": decisions(allow=1),
                "crm/add_note": decisions(deny=2),
                "wiki/search": decisions(review=1),
            },
        },
        "latest_failures": [
            {
                "timestamp": 1767311999.9,
                "server": "crm",
                "tool": "add_contact",
                "status": "fail",
                "reason_code": "field_mismatch",
                "call_id": None,
            }
        ],
        "coverage": {},
        "silent_empty": {"wiki/fetch": 1},
        "hints": {
            "uncontracted_write": {"wiki/edit_page": 2},
            "possible_duplicate": {},
            "already_written": {},
            "retry_answered": {},
            "error_like_success": {"wiki/edit_page": 1},
        },
    }


def test_each_record_that_core_writes_is_understood(log):
    names = {"server": "s", "tool": "t"}
    shape = dict.fromkeys(ObserveRecord.model_fields, 0) | names
    records = [
        OutcomeRecord.of(Passed(), mode="shadow", gate_ms=3, **names),
        GateRecord(occasion="held_call", decision="DENY", posture="guard", **names),
        SilentEmptyRecord(mode="shadow", **names),
        ObserveRecord(**shape),
    ]
    summary = summarize([log(*(record.line().decode() for record in records))])
    assert (summary.calls, summary.gate.held_calls, summary.silent_empty["s/t"]) == (1, 1, 1)
    assert (summary.other_records, summary.skipped_lines) == (1, 0)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r\n \t\r\n\r\n"])
def test_the_way_a_log_was_saved_changes_nothing(sample, tmp_path, encoding, ending):
    saved = tmp_path / "saved.log"
    saved.write_bytes(sample.read_text().replace("\n", ending).encode(encoding))
    assert counted(saved) == counted(sample)


def test_joined_logs_with_a_bom_each_lose_nothing(sample, tmp_path):
    joined = tmp_path / "joined.log"
    joined.write_bytes(sample.read_text().encode("utf-8-sig") * 2)
    assert (counted(joined)["calls"], counted(joined)["skipped_lines"]) == (6, 0)
    assert summarize([joined]).records == 22


@pytest.mark.parametrize("before", ["", "fourgate : ", "2026-01-01T00:00:00Z [crm] [info] "])
def test_captured_stderr_reads_like_a_log(sample, log, before):
    lines = [f"{before}[FOURGATE_OUTCOME] {line}" for line in sample.read_text().splitlines()]
    assert counted(log("server started", *lines)) == counted(sample) | {"skipped_lines": 1}


def test_order_and_division_of_the_lines_change_nothing(sample, tmp_path):
    lines, rng = sample.read_text().splitlines(keepends=True), random.Random(7)
    for _ in range(20):
        rng.shuffle(lines)
        cut = rng.randrange(len(lines))
        (tmp_path / "a").write_text("".join(lines[:cut]))
        (tmp_path / "b").write_text("".join(lines[cut:]))
        assert counted(tmp_path / "a", tmp_path / "b") == counted(sample)


def test_log_named_twice_counts_once(sample):
    assert counted(sample, sample.parent / ".." / "samples" / sample.name) == counted(sample)


@pytest.mark.parametrize(
    "line",
    [
        '{"status": "pass", "timestamp": 17',
        '["pass"]',
        "{}",
        '{"status": "pass"}',
        '{"status": "pass", "timestamp": ' + "9" * 5000 + "}",
        '{"a":' * 10_000,
        "\0" * 100,
        {"status": "maybe"},
        {"status": ["pass"]},
        {"timestamp": "2026-01-01"},
        {"timestamp": True},
        {"timestamp": math.nan},
        {"timestamp": math.inf},
        {"event": "gate", "decision": "PERHAPS"},
        {"padding": "x" * 65_536},
    ],
    ids=lambda line: str(line)[:30].encode("unicode_escape").decode(),
)
def test_bad_line_is_counted_and_its_neighbours_survive(log, line):
    summary = summarize([log({}, line, {})])
    assert (summary.totals, summary.skipped_lines) == ({"fail": 2}, 1)


def test_log_cut_at_any_byte_keeps_each_whole_line(log, tmp_path):
    for encoding in ("utf-8", "utf-16-le"):
        line = (log({}).read_text().replace('"t"', '"é😀"') + "\n").encode(encoding)
        newline = len("\n".encode(encoding))
        for cut in range(1, len(line) - newline):
            (tmp_path / "cut").write_bytes(line + line[:cut])
            summary = summarize([tmp_path / "cut"])
            assert (summary.by_tool, summary.skipped_lines) == ({"s/é😀": {"fail": 1}}, 1)


def test_line_of_exactly_the_limit_is_read(log):
    line = log({}).read_text().ljust(64 * 1024)
    summary = summarize([log(line, line + " ", line)])
    assert (summary.calls, summary.skipped_lines) == (2, 1)


def test_huge_line_is_never_held_whole(log):
    path = log({}, "x" * 20_000_000, {})
    assert (counted(path)["calls"], counted(path)["skipped_lines"]) == (2, 1)
    assert peak_bytes(path) < 1_000_000


def test_memory_grows_by_a_few_bytes_a_record(log):
    assert peak_bytes(log(*({"gate_ms": n} for n in range(20_000)))) < 20_000 * 16


@pytest.mark.parametrize("later", [{"event": "new"}, {"event": "hint", "hint": "new"}])
def test_record_from_a_later_release_is_neither_torn_nor_a_verdict(log, later):
    summary = summarize([log({"new_key": 1}, later)])
    assert (summary.calls, summary.other_records, summary.skipped_lines) == (1, 1, 0)


@pytest.mark.parametrize("timestamp", [-1, 1e300, 10**400, 1767225600000])
def test_impossible_time_hides_no_failure_and_stays_off_the_calendar(log, timestamp):
    result = counted(log({"timestamp": timestamp}))
    assert (result["totals"], result["undated_records"]) == (counts(failed=1), 1)
    assert (result["first"], result["by_day"]) == (None, {})


@pytest.mark.parametrize("gate_ms", [None, "12", True, -3, math.nan, 10**400, [1]])
def test_verdict_without_a_sound_duration_counts_but_gives_no_latency(log, gate_ms):
    summary = summarize([log({"gate_ms": gate_ms})])
    assert (summary.calls, summary.latency) == (1, None)


def test_percentiles_are_nearest_rank():
    rng = random.Random(1)
    for size in [*range(1, 130), 1000]:
        samples = [rng.randrange(rng.choice([1, 5, 10**9])) for _ in range(size)]
        ranked = [sorted(samples)[math.ceil(Fraction(p, 100) * size) - 1] for p in (50, 95, 100)]
        assert Latency.of(samples) == Latency(size, *ranked)


def test_names_are_cut_and_odd_ones_still_count(log):
    result = counted(log({"tool": "x" * 999}, {"server": {}, "tool": 7}, {"tool": "\ud800"}))
    assert set(result["by_tool"]) == {"s/" + "x" * 200, "(none)/(none)", "s/\ud800"}
    assert json.loads(json.dumps(result).encode()) == result


def test_endless_names_share_one_row_and_the_totals_hold(log):
    result = counted(log(*({"tool": f"t{n}"} for n in range(5100)), {"tool": "t0"}))
    assert len(result["by_tool"]) == 5001
    assert result["by_tool"]["(others)"] == counts(failed=100)
    assert result["by_tool"]["s/t0"] == counts(failed=2)


def test_log_of_gate_records_alone_is_usable(sample, log):
    result = counted(log(*(line for line in sample.read_text().splitlines() if '"gate"' in line)))
    assert (result["calls"], result["gate"]["totals"]) == (0, decisions(1, 1, 2))


def test_log_without_a_record_is_an_error(log):
    with pytest.raises(FourgateError, match=r"log\.jsonl: no usable record \(lines skipped: 1"):
        summarize([log("hello")])
