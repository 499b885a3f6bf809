"""Counting what the logs hold, keeping four bytes of each record."""

from array import array
from bisect import bisect_left, insort
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Any, Self, get_args

from fourgate.core import FourgateError, JsonObject, Status
from fourgate.core.drift import Decision
from fourgate.core.tools import Coverage
from fourgate.report.logs import HINTS, Entry, Hint, Ruling, SilentEmpty, Unused, Verdict, read_logs
from fourgate.report.recent import LoggedCall

STATUSES: tuple[Status, ...] = get_args(Status)

# A server chooses its tools' names, so without a cap it could fill the reader's memory.
MAX_NAMES = 5000
LATEST_FAILURES = 20
OTHERS = "(others)"
END_OF_TIME = datetime(2200, 1, 1, tzinfo=UTC).timestamp()


def _table() -> defaultdict[Any, Counter[Any]]:
    return defaultdict(Counter)


@dataclass(frozen=True, slots=True)
class Latency:
    samples: int
    p50_ms: int
    p95_ms: int
    max_ms: int

    @classmethod
    def of(cls, samples: Sequence[int]) -> Self:
        """Exact nearest-rank percentiles of at least one sample."""
        slowest = max(samples)

        def percentile(p: int) -> int:
            # Searching the values needs no memory, where a sort needs ten times the samples'.
            rank = (len(samples) * p + 99) // 100
            return bisect_left(range(slowest), rank, key=lambda ms: sum(map(ms.__ge__, samples)))

        return cls(len(samples), percentile(50), percentile(95), slowest)


@dataclass
class GateActivity:
    totals: Counter[Decision] = field(default_factory=Counter)
    held_calls: int = 0
    first_pins: Counter[str] = field(default_factory=Counter)  # by tool, those that were allowed
    postures: set[str] = field(default_factory=set)
    kinds: Counter[str] = field(default_factory=Counter)
    by_tool: defaultdict[str, Counter[Decision]] = field(default_factory=_table)

    def add(self, ruling: Ruling, tool: str) -> None:
        self.totals[ruling.decision] += 1
        self.held_calls += ruling.occasion == "held_call"
        self.postures.add(_capped(ruling.posture, self.postures))
        self.by_tool[_capped(tool, self.by_tool)][ruling.decision] += 1
        if ruling.occasion == "first_pin" and ruling.decision == Decision.ALLOW:
            self.first_pins[_capped(tool, self.by_tool)] += 1
        for kind in sorted(ruling.change_kinds):
            self.kinds[_capped(kind, self.kinds)] += 1

    @property
    def after_first_pins(self) -> dict[str, Counter[Decision]]:
        """`by_tool` without the first pins, which are no news."""
        rows = self.by_tool.items()
        rest = {tool: row - Counter({Decision.ALLOW: self.first_pins[tool]}) for tool, row in rows}
        return {tool: row for tool, row in rest.items() if row}

    def as_json(self) -> JsonObject:
        return {
            "totals": _counts(self.totals, Decision),
            "first_pins": self.first_pins.total(),
            "held_calls": self.held_calls,
            "postures": sorted(self.postures),
            "change_kinds": dict(self.kinds),
            "by_tool": {tool: _counts(row, Decision) for tool, row in self.by_tool.items()},
        }


@dataclass
class Summary:
    """The counts of a set of logs. Tools are named `server/tool`, and times are in UTC."""

    logs: tuple[Path, ...]
    records: int = 0
    skipped_lines: int = 0
    other_records: int = 0
    undated_records: int = 0
    first: datetime | None = None
    last: datetime | None = None
    servers: set[str] = field(default_factory=set)
    totals: Counter[Status] = field(default_factory=Counter)
    by_mode: defaultdict[str, Counter[Status]] = field(default_factory=_table)
    by_tool: defaultdict[str, Counter[Status]] = field(default_factory=_table)
    by_day: defaultdict[date, Counter[Status]] = field(default_factory=_table)
    reasons: defaultdict[Status, Counter[str]] = field(default_factory=_table)
    latency: Latency | None = None
    gate: GateActivity = field(default_factory=GateActivity)
    silent_empty: Counter[str] = field(default_factory=Counter)
    hints: defaultdict[str, Counter[str]] = field(default_factory=_table)
    latest_failures: list[LoggedCall] = field(default_factory=list)  # the newest first
    # By server. Logs do not hold it, so whoever knows the servers' tools fills it in.
    coverage: dict[str, Coverage] = field(default_factory=dict)

    @property
    def calls(self) -> int:
        """How many protected calls have a verdict."""
        return self.totals.total()

    @property
    def period(self) -> tuple[str, str] | None:
        """The minutes of the first and the last record, as text."""
        if not (self.first and self.last):
            return None
        return f"{self.first:%Y-%m-%d %H:%M} UTC", f"{self.last:%Y-%m-%d %H:%M} UTC"

    def as_json(self) -> JsonObject:
        """The document that specs/output.md describes."""
        first, last = self.period or (None, None)
        return {
            "summary_version": 1,
            "calls": self.calls,
            "skipped_lines": self.skipped_lines,
            "other_records": self.other_records,
            "undated_records": self.undated_records,
            "first": first,
            "last": last,
            "servers": sorted(self.servers),
            "modes": sorted(self.by_mode),
            "totals": _counts(self.totals),
            "by_mode": {mode: _counts(row) for mode, row in self.by_mode.items()},
            "by_tool": {tool: _counts(row) for tool, row in self.by_tool.items()},
            "by_day": {day.isoformat(): _counts(row) for day, row in self.by_day.items()},
            "reasons": [
                {"status": status, "reason_code": code, "count": count}
                for status in STATUSES
                for code, count in commonest(self.reasons[status])
            ],
            "latency": asdict(self.latency) if self.latency else None,
            "gate": self.gate.as_json(),
            "latest_failures": [call._asdict() for call in self.latest_failures],
            "coverage": {server: each._asdict() for server, each in self.coverage.items()},
            "silent_empty": dict(self.silent_empty),
            "hints": {kind: dict(self.hints[kind]) for kind in HINTS},
        }

    def _add(self, entry: Entry) -> None:
        self.records += 1
        self.servers.add(_capped(entry.server, self.servers))
        day = self._date(entry.timestamp)
        tool = entry.server if entry.tool is None else f"{entry.server}/{entry.tool}"
        match entry.says:
            case Verdict(status, code, mode) as verdict:
                if status == "fail":
                    self._add_failure(LoggedCall.of(entry, verdict))
                self.totals[status] += 1
                self.by_mode[_capped(mode, self.by_mode)][status] += 1
                self.by_tool[_capped(tool, self.by_tool)][status] += 1
                self.reasons[status][_capped(code, self.reasons[status])] += 1
                if day:
                    self.by_day[day][status] += 1
            case Ruling() as ruling:
                self.gate.add(ruling, tool)
            case SilentEmpty():
                self.silent_empty[_capped(tool, self.silent_empty)] += 1
            case Hint(kind):
                self.hints[kind][_capped(tool, self.hints[kind])] += 1

    def _add_failure(self, call: LoggedCall) -> None:
        insort(self.latest_failures, call, key=lambda each: -each.timestamp)
        del self.latest_failures[LATEST_FAILURES:]

    def _date(self, timestamp: float) -> date | None:
        # A wrong clock must not hide a FAIL: the record counts everywhere but on the calendar.
        if not 0 <= timestamp < END_OF_TIME:
            self.undated_records += 1
            return None
        moment = datetime.fromtimestamp(timestamp, UTC)
        self.first = min(self.first or moment, moment)
        self.last = max(self.last or moment, moment)
        return moment.date()


def summarize(paths: Iterable[Path | str]) -> Summary:
    """Count the records in `paths`. Raises FourgateError if one is unreadable or none is usable."""
    summary = Summary(tuple(map(Path, paths)))
    gate_ms = array("I")
    for line in read_logs(summary.logs):
        if isinstance(line, Entry):
            summary._add(line)
            if isinstance(line.says, Verdict) and line.says.gate_ms is not None:
                gate_ms.append(line.says.gate_ms)
        elif line is Unused.OTHER:
            summary.other_records += 1
        else:
            summary.skipped_lines += 1
    if not summary.records:
        raise FourgateError(
            f"{', '.join(map(str, summary.logs))}: no usable record (lines skipped: "
            f"{summary.skipped_lines}, records of other kinds: {summary.other_records}). "
            "Give a log that `fourgate guard` wrote, or its captured stderr."
        )
    summary.latency = Latency.of(gate_ms) if gate_ms else None
    return summary


def commonest(counts: Mapping[str, int]) -> list[tuple[str, int]]:
    """Names by falling count. Ties go by name, so that the order of the logs does not show."""
    return sorted(counts.items(), key=lambda item: (-item[1], item[0]))


def _capped(name: str, names: Collection[str]) -> str:
    return name if name in names or len(names) < MAX_NAMES else OTHERS


def _counts(
    counter: Counter[Status] | Counter[Decision], keys: Iterable[str] = STATUSES
) -> dict[str, int]:
    return {str(key): 0 for key in keys} | {str(key): count for key, count in counter.items()}
