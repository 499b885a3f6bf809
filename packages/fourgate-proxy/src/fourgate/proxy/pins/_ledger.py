"""The ledger of a pin set: what was seen, what was pinned, and on whose word."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from fourgate.core import ConfigError
from fourgate.core.files import parse_json, validate_document
from fourgate.proxy.pins._formats import Event, LedgerEntry
from fourgate.proxy.pins._pinset import ledger_entry
from fourgate.proxy.pins._proposals import NO_PIN, Pin, Proposal, Subject

# The events after which a subject's pin has the entry's fingerprint.
_PINNING = {
    *(Event.PINNED, Event.REPINNED, Event.APPROVED, Event.REVERTED),
    *(Event.EDITED, Event.IMPORTED),
}


def read_ledger(path: Path) -> tuple[list[LedgerEntry], list[str]]:
    """The entries, and the fault of each line that is not one, such as a line cut short."""
    try:
        lines = path.read_bytes().splitlines()
    except (FileNotFoundError, NotADirectoryError):
        lines = []
    except OSError as error:
        raise ConfigError(f"{path}: cannot be read: {error.strerror}.") from error
    entries, faults = [], []
    for number, line in enumerate(lines, 1):
        place = f"{path}:{number}"
        try:
            if line.strip():
                entries.append(validate_document(parse_json(line, place), LedgerEntry, place))
        except ConfigError as error:
            faults.append(str(error))
    return entries, faults


def outside_edits(
    ledger: list[LedgerEntry], pins: Mapping[Subject, Pin], at: float
) -> Iterator[LedgerEntry]:
    """An entry for each pin that is not as the ledger left it. `at` is the pin file's time."""
    recorded = {entry.tool: entry.fingerprint for entry in ledger if entry.event in _PINNING}
    event = Event.EDITED if recorded else Event.IMPORTED
    for tool in {**recorded, **pins}:
        found = Proposal(tool, None, [pins.get(tool, NO_PIN).definition], [])
        if (entry := ledger_entry(event, found, at=at)).fingerprint != recorded.get(tool):
            yield entry
