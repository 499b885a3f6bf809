"""The ledger of a pin set: what was seen, what was pinned, and on whose word."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from fourgate.core import ConfigError
from fourgate.core.files import (
    MIB,
    lines_within,
    parse_json,
    read_errors,
    too_large,
    validate_document,
)
from fourgate.proxy.pins._formats import Event, LedgerEntry
from fourgate.proxy.pins._pinset import ledger_entry
from fourgate.proxy.pins._proposals import NO_PIN, Pin, Proposal, Subject

MAX_LINE = 4 * MIB

# The events after which a subject's pin has the entry's fingerprint.
_PINNING = {
    *(Event.PINNED, Event.REPINNED, Event.APPROVED, Event.REVERTED),
    *(Event.EDITED, Event.IMPORTED),
}


def read_ledger(path: Path) -> Iterator[LedgerEntry | ConfigError]:
    """Each entry, or the fault of a line that is not one, such as a line cut short.

    A ledger only grows, so it has no limit of size, and is never held whole.
    """
    with (
        read_errors(path),
        suppress(FileNotFoundError, NotADirectoryError),
        path.open(encoding="utf-8", errors="replace") as file,
    ):
        for number, line in enumerate(lines_within(file, MAX_LINE), 1):
            place = f"{path}:{number}"
            if line is None:
                yield too_large(place, MAX_LINE)
            elif line.strip():
                try:
                    yield validate_document(parse_json(line.encode(), place), LedgerEntry, place)
                except ConfigError as error:
                    yield error


def outside_edits(
    ledger: Iterable[LedgerEntry | ConfigError], pins: Mapping[Subject, Pin], at: float
) -> Iterator[LedgerEntry]:
    """An entry for each pin that is not as the ledger left it. `at` is the pin file's time."""
    entries = (each for each in ledger if isinstance(each, LedgerEntry))
    recorded = {entry.tool: entry.fingerprint for entry in entries if entry.event in _PINNING}
    event = Event.EDITED if recorded else Event.IMPORTED
    for tool in {**recorded, **pins}:
        found = Proposal(tool, None, [pins.get(tool, NO_PIN).definition], [])
        if (entry := ledger_entry(event, found, at=at)).fingerprint != recorded.get(tool):
            yield entry
