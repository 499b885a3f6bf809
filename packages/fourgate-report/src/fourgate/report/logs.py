"""Reading logs one line at a time.

The writer's models in core are strict and fill in the time. A reader must do neither: it meets
logs from earlier and later releases, and a verdict counts even if the rest of its line is odd.
"""

import io
import json
import math
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import Enum, auto
from itertools import count, takewhile
from pathlib import Path
from typing import TypeAlias, get_args

from fourgate.core import Json, Status
from fourgate.core.drift import Decision
from fourgate.core.files import lines_within, read_errors
from fourgate.core.records import Hint as HintKind

MAX_LINE = 64 * 1024
MAX_NAME = 200
MAX_GATE_MS = 10**9
STDERR_PREFIX = "[FOURGATE_OUTCOME] "
HINTS: tuple[str, ...] = get_args(HintKind)
UNNAMED = "(none)"


@dataclass(slots=True)
class Verdict:
    status: Status
    reason_code: str
    mode: str
    gate_ms: int | None
    call_id: str | None


@dataclass(slots=True)
class Ruling:
    decision: Decision
    posture: str
    occasion: str
    change_kinds: set[str]


@dataclass(slots=True)
class SilentEmpty:
    pass


@dataclass(slots=True)
class Hint:
    kind: str


@dataclass(slots=True)
class Entry:
    timestamp: float
    server: str
    tool: str | None
    says: Verdict | Ruling | SilentEmpty | Hint


class Unused(Enum):
    SKIPPED = auto()  # torn, too long or not a record
    OTHER = auto()  # a sound record of a kind that a summary does not use


Line: TypeAlias = Entry | Unused


def with_rotated(log: Path) -> list[Path]:
    """A log and the older parts of it that exist, LOG.1 and up. The newest comes first."""
    parts = (Path(f"{log}.{number}") for number in count(1))
    return [*filter(os.path.isfile, [log]), *takewhile(os.path.isfile, parts)]


def read_logs(paths: Iterable[Path]) -> Iterator[Line]:
    """What each line holds. Blank lines give nothing, and a file named twice is read once."""
    seen = set()
    for path in paths:
        with read_errors(path), path.open("rb") as file:
            stat = os.fstat(file.fileno())
            identity = (stat.st_dev, stat.st_ino) if stat.st_ino else path
            if identity not in seen:
                seen.add(identity)
                yield from _read(file)


def _read(file: io.BufferedReader) -> Iterator[Line]:
    encoding = json.detect_encoding(file.peek(4))
    with io.TextIOWrapper(file, encoding, errors="replace") as text:
        for line in lines_within(text, MAX_LINE):
            if line is None:
                yield Unused.SKIPPED
            # Logs that were joined into one file keep a BOM at each seam.
            elif stripped := line.lstrip("\ufeff").strip():
                yield parse_line(stripped)


def parse_line(line: str) -> Line:
    if not line.startswith("{"):
        # A shell or client that captures stderr may put its own words before the prefix.
        line = line.partition(STDERR_PREFIX)[2]
    try:
        record = json.loads(line)
    except (ValueError, RecursionError):
        return Unused.SKIPPED
    says = _meaning(record)
    if isinstance(says, Unused):
        return says
    timestamp, tool = record.get("timestamp"), record.get("tool")
    if not _within(timestamp, -math.inf, math.inf):
        return Unused.SKIPPED
    return Entry(
        timestamp, _name(record.get("server")), None if tool is None else _name(tool), says
    )


def _meaning(record: Json) -> Verdict | Ruling | SilentEmpty | Hint | Unused:
    match record:
        case {"status": "pass" | "fail" | "unknown" as status} if record.get("event") is None:
            gate_ms = record.get("gate_ms")
            return Verdict(
                status,
                _name(record.get("reason_code")),
                _name(record.get("mode")),
                round(gate_ms) if _within(gate_ms, -0.5, MAX_GATE_MS) else None,
                _name(record["call_id"]) if record.get("call_id") else None,
            )
        case {"event": "gate", "decision": "ALLOW" | "REVIEW" | "DENY" as decision}:
            kinds = record.get("change_kinds")
            return Ruling(
                Decision(decision),
                _name(record.get("posture")),
                _name(record.get("occasion")),
                set(map(_name, kinds)) if isinstance(kinds, list) else set(),
            )
        case {"event": "silent_empty"}:
            return SilentEmpty()
        case {"event": "hint", "hint": str(kind)} if kind in HINTS:
            return Hint(kind)
        case {"event": str(event)} if event != "gate":
            return Unused.OTHER
        case {"fr8_would_fire": _}:  # an --observe record, which has no `event`
            return Unused.OTHER
    return Unused.SKIPPED


def _within(value: Json, low: float, high: float) -> bool:
    return type(value) in (int, float) and low < value < high


def _name(value: Json) -> str:
    return value[:MAX_NAME] if value and isinstance(value, str) else UNNAMED
