"""The geometry of the chart of verdicts over time.

Widths are percentages and heights are pixels, so the chart fits any screen with text of one size.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import date
from itertools import count

from fourgate.core import Status

HEIGHT = 180
MAX_COLUMNS = 64
MIN_COLUMNS = 7  # so that a single day is a bar, not a wall
MAX_GAP = 7  # a longer idle stretch is drawn as a break, so that a stray date squashes nothing
MIN_SEGMENT = 3  # one FAIL among a million calls must still show
STACK: tuple[Status, ...] = ("fail", "unknown", "pass")


@dataclass(frozen=True)
class Unit:
    name: str
    number: Callable[[date], int]  # consecutive periods have consecutive numbers
    label: Callable[[int], str]


UNITS = (
    Unit("day", date.toordinal, lambda n: date.fromordinal(n).isoformat()),
    Unit("week", lambda d: (d.toordinal() - 1) // 7, lambda n: str(date.fromordinal(n * 7 + 1))),
    Unit("month", lambda d: d.year * 12 + d.month - 1, lambda n: f"{n // 12}-{n % 12 + 1:02}"),
    Unit("year", lambda d: d.year, str),
)


@dataclass(frozen=True)
class Segment:
    status: Status
    y: float
    height: float


@dataclass(frozen=True)
class Bar:
    centre: float
    label: str
    counts: Counter[Status]
    segments: list[Segment]


@dataclass(frozen=True)
class Label:
    x: float
    anchor: str
    text: str


@dataclass(frozen=True)
class Chart:
    unit: str
    top: int
    bar_width: float
    bars: list[Bar]
    labels: list[Label]
    breaks: list[float]
    height: int = HEIGHT


def plot(by_day: Mapping[date, Counter[Status]]) -> Chart:
    """Stacked bars, in the finest unit of time that leaves them wide enough to see."""
    for unit in UNITS:
        periods: defaultdict[int, Counter[Status]] = defaultdict(Counter)
        for day, counts in by_day.items():
            periods[unit.number(day)].update(counts)
        columns = _columns(sorted(periods))
        if len(columns) <= MAX_COLUMNS:
            break
    step = 100 / max(len(columns), MIN_COLUMNS)
    left = (100 - step * (len(columns) - 1)) / 2
    top = _round_up(max(counts.total() for counts in periods.values()))
    places = [(left + step * i, number) for i, number in enumerate(columns)]
    bars = [
        Bar(x, unit.label(number), periods[number], _stack(periods[number], top))
        for x, number in places
        if number is not None
    ]
    breaks = [x for x, number in places if number is None]
    width = step * 0.76
    return Chart(unit.name, top, width, bars, _labels(bars, width / 2), breaks)


def _columns(numbers: list[int]) -> list[int | None]:
    """The periods to draw: those given, the short gaps between them, and None for a long gap."""
    columns: list[int | None] = []
    for number, following in zip(numbers, [*numbers[1:], numbers[-1] + 1], strict=True):
        columns += range(number, following) if following - number <= MAX_GAP else [number, None]
    return columns


def _round_up(value: int) -> int:
    """The next even, round number, so that the grid's middle line is a whole number too."""
    candidates = (step * 10**power for power in count() for step in (2, 3, 4, 6, 8, 10, 12, 16))
    return int(next(top for top in candidates if top >= value and top % 2 == 0))


def _stack(counts: Counter[Status], top: int) -> list[Segment]:
    segments, y = [], float(HEIGHT)
    for status in STACK:
        if counts[status]:
            height = max(HEIGHT * counts[status] / top, MIN_SEGMENT)
            y -= height
            segments.append(Segment(status, y, height))
    return segments


def _labels(bars: list[Bar], half_bar: float) -> list[Label]:
    """The ends and the middle, set so that they neither meet nor overhang on a narrow screen."""
    first, middle, last = bars[0], bars[len(bars) // 2], bars[-1]
    if first is last:
        return [Label(first.centre, "middle", first.label)]
    if last.centre - first.centre < 50:
        return [
            Label(first.centre + half_bar, "end", first.label),
            Label(last.centre - half_bar, "start", last.label),
        ]
    ends = [
        Label(first.centre - half_bar, "start", first.label),
        Label(last.centre + half_bar, "end", last.label),
    ]
    fits = min(middle.centre - ends[0].x, ends[1].x - middle.centre) > 45
    return [*ends, Label(middle.centre, "middle", middle.label)] if fits else ends
