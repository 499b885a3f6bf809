"""The end of a log: its latest verdicts and failures, found without parsing all the rest."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import NamedTuple, Self

from fourgate.core import Status
from fourgate.core.files import read_errors
from fourgate.report.logs import MAX_LINE, UNNAMED, Entry, Verdict, parse_line, with_rotated

MAX_VERDICTS = 500
MAX_FAILURES = 100
BLOCK_BYTES = 256 * 1024


class LoggedCall(NamedTuple):
    """The verdict on one call, as a log has it."""

    timestamp: float
    server: str
    tool: str
    status: Status
    reason_code: str
    call_id: str | None  # older logs have none

    @classmethod
    def of(cls, entry: Entry, verdict: Verdict) -> Self:
        where = entry.timestamp, entry.server, entry.tool or UNNAMED
        return cls(*where, verdict.status, verdict.reason_code, verdict.call_id)


@dataclass
class Recent:
    """The last verdicts of a log, and its last FAILs however far back they are. Newest first."""

    verdicts: list[LoggedCall] = field(default_factory=list)
    failures: list[LoggedCall] = field(default_factory=list)


def read_recent(log: Path) -> Recent:
    """Also reads the log's rotated parts. Raises FourgateError if one cannot be read."""
    recent = Recent()
    for block in _blocks_backwards(log):
        verdicts = _calls_in(block, b'"status"')
        failures = (call for call in _calls_in(block, b'"fail"') if call.status == "fail")
        recent.verdicts += islice(verdicts, MAX_VERDICTS - len(recent.verdicts))
        recent.failures += islice(failures, MAX_FAILURES - len(recent.failures))
        if (len(recent.verdicts), len(recent.failures)) == (MAX_VERDICTS, MAX_FAILURES):
            break
    return recent


def _calls_in(block: bytes, sign: bytes) -> Iterator[LoggedCall]:
    """The verdicts on the lines that hold `sign`, from the last to the first."""
    end = len(block)
    while (at := block.rfind(sign, 0, end)) >= 0:
        end = block.rfind(b"\n", 0, at) + 1
        line = block[end : block.find(b"\n", at)]
        match parse_line(line[:MAX_LINE].decode("utf-8-sig", "replace").strip()):
            case Entry(says=Verdict() as verdict) as entry:
                yield LoggedCall.of(entry, verdict)


def _blocks_backwards(log: Path) -> Iterator[bytes]:
    """Runs of whole lines, each with its newline, from the log's end to its start."""
    for path in with_rotated(log):
        # A guard may rotate the log meanwhile.
        with read_errors(path), suppress(FileNotFoundError), path.open("rb") as file:
            cut_off = b"\n"
            for start in reversed(range(0, os.fstat(file.fileno()).st_size, BLOCK_BYTES)):
                file.seek(start)
                block = file.read(BLOCK_BYTES) + cut_off
                whole = block.find(b"\n") + 1 if start else 0
                cut_off = block[:whole][-MAX_LINE:]
                yield block[whole:]
