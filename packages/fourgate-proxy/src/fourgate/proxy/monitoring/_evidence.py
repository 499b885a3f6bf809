"""The evidence store: the one place where the values of a call are kept."""

import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Literal

from fourgate.core import ConfigError, Json, JsonObject, Reason
from fourgate.core.files import Spec, dumps_exactly, load_document, write_atomically

KEPT_SECONDS = 7 * 24 * 3600
# For FAIL and for UNKNOWN apart, so that an outage cannot push the real failures out.
MAX_CALLS = 200

REFUSALS = (Reason.NOT_SUCCESS_RESULT, Reason.REMOTE_REFUSED)


class Write(Spec):
    """What a call, or one item of its batch, was to write."""

    position: int | None = None  # in the batch, from 0
    address: str | None = None
    sent: JsonObject = {}


class Difference(Spec):
    """A field of the record that does not hold what it should."""

    field: str
    expected: Json = None
    found: Json = None


class Replay(Spec):
    """All that it takes to make the same check again."""

    contract: JsonObject | None = None  # None if only the guard's own settings give it
    arguments: Json = None
    response: JsonObject
    before: list[Json] | None = None  # each item's record before the call, if it could be kept
    client_roots: list[str] = []


class CallEvidence(Spec):
    """The values behind one FAIL or UNKNOWN, redacted and cut to size."""

    version: Literal[1] = 1
    call_id: str
    timestamp: float
    server: str
    tool: str
    status: Literal["fail", "unknown"]
    reason_code: str
    writes: list[Write] = []
    differences: list[Difference] = []
    http_status: int | None = None
    found: Json = None  # what the read gave, if no difference says it better
    reply: Json = None  # the tool's own words, if the verdict is about them
    replay: Replay | None = None

    @property
    def was_refused(self) -> bool:
        """Whether the server openly turned the call down, so that no write is owed."""
        return self.reason_code in REFUSALS


class EvidenceStore:
    """A private folder with one file for each call."""

    def __init__(self, state: Path) -> None:
        self.folder = state / "evidence"

    def keep(self, evidence: CallEvidence) -> None:
        """Raises OSError."""
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        path = self.folder / f"{evidence.call_id}.{evidence.status}.json"
        document = {"version": 1} | evidence.model_dump(exclude_defaults=True)
        write_atomically(path, dumps_exactly(document).encode())
        self.prune()

    def calls(self, on_damage: Callable[[str], None] = lambda _: None) -> list[CallEvidence]:
        """All that is kept, the oldest first. A damaged file is passed over, and its fault told."""
        self.prune()
        kept = []
        for path in self.folder.glob("*.json"):
            try:
                evidence = load_document(path, CallEvidence)
            except ConfigError as error:
                if path.exists():  # or else a guard has just pruned it
                    on_damage(str(error))
                continue
            if _is_recent(evidence.timestamp):
                kept.append(evidence)
            else:
                with suppress(OSError):
                    path.unlink()
        return sorted(kept, key=lambda evidence: evidence.timestamp)

    def prune(self) -> None:
        """Remove what is too old or too much, and the drafts that a killed guard left."""
        for pattern in ("*.fail.json", "*.unknown.json", ".*.tmp"):
            files = sorted((_age(path), path) for path in self.folder.glob(pattern))
            for number, (age, path) in enumerate(files):
                if number >= MAX_CALLS or age > KEPT_SECONDS:
                    with suppress(OSError):
                        path.unlink()


def _is_recent(timestamp: float) -> bool:
    return time.time() - timestamp <= KEPT_SECONDS


def _age(path: Path) -> float:
    with suppress(OSError):  # another guard may be pruning too
        return time.time() - path.stat().st_mtime
    return 0
