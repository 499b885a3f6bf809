"""The recent verdicts of all guards, from their logs and evidence, and which a person has seen."""

import json
import time
from collections import defaultdict
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from typing import Literal, NamedTuple

from fourgate.cli.overview.guards import Guard
from fourgate.core import ConfigError, FourgateError, Reason
from fourgate.core.files import Spec, load_document, write_atomically
from fourgate.proxy.monitoring import CallEvidence, EvidenceStore
from fourgate.report import LoggedCall, read_recent
from fourgate.system import state_dir

RECENT_SECONDS = 7 * 24 * 3600
MAX_SEEN = 20_000

# After these the agent knew that the call had not succeeded, so nothing is amiss with the check.
_HARMLESS = (Reason.NOT_SUCCESS_RESULT, Reason.CALL_CANCELLED)


class Seen(Spec):
    """The FAILs that `fourgate failures` has shown to a person, the latest last."""

    version: Literal[1]
    calls: list[str]


class StandingDoubt(NamedTuple):
    """A tool whose latest checks were all UNKNOWN."""

    latest: LoggedCall
    calls: int


def stored_logs() -> list[Path]:
    return sorted((state_dir() / "logs").glob("*.jsonl"))


class History:
    """What the guards have recorded lately. Each list has the newest call first."""

    def __init__(self, guards: list[Guard]) -> None:
        self.faults: list[str] = []
        self.damaged_evidence: list[str] = []
        self.evidence: dict[str, CallEvidence] = {
            each.call_id: each
            for state in {state_dir(), *(guard.state for guard in guards)}
            for each in EvidenceStore(state).calls(self.damaged_evidence.append)
        }
        calls = {
            e.call_id: LoggedCall(e.timestamp, e.server, e.tool, e.status, e.reason_code, e.call_id)
            for e in self.evidence.values()
        }
        # Evidence has no PASS and old FAILs stand alone, so only a log's end shows what followed.
        self._latest: defaultdict[str, list[LoggedCall]] = defaultdict(list)
        for log in {*stored_logs(), *filter(None, (guard.log for guard in guards))}:
            try:
                recent = read_recent(log)
            except FourgateError as error:
                self.faults.append(str(error))
                continue
            calls |= {_key(call): call for call in recent.failures + recent.verdicts}
            for call in filter(is_recent, recent.verdicts):
                self._latest[call.server].append(call)
        self.calls = sorted(calls.values(), key=lambda call: -call.timestamp)
        self.failures = [call for call in self.calls if call.status == "fail"]
        self._seen = dict.fromkeys(_read_seen())

    def latest(self, server: str) -> list[LoggedCall]:
        """The server's last verdicts of the past week, with no gaps."""
        return self._latest[server]

    def standing_doubts(self, server: str) -> list[StandingDoubt]:
        by_tool = defaultdict(list)
        for call in self.latest(server):
            if call.reason_code not in _HARMLESS:
                by_tool[call.tool].append(call)
        runs = ([*takewhile(lambda c: c.status == "unknown", each)] for each in by_tool.values())
        return [StandingDoubt(run[0], len(run)) for run in runs if run]

    def is_unseen(self, call: LoggedCall) -> bool:
        return call.status == "fail" and _key(call) not in self._seen

    def mark_seen(self, calls: list[LoggedCall]) -> None:
        if new := [_key(call) for call in reversed(calls) if self.is_unseen(call)]:
            document = {"version": 1, "calls": [*_read_seen(), *new][-MAX_SEEN:]}
            try:
                state_dir().mkdir(mode=0o700, parents=True, exist_ok=True)
                write_atomically(_seen_file(), json.dumps(document).encode())
            except OSError as error:
                self.faults.append(f"{_seen_file()}: cannot be written: {error.strerror}.")


def is_recent(call: LoggedCall) -> bool:
    return time.time() - call.timestamp <= RECENT_SECONDS


def _key(call: LoggedCall) -> str:
    return call.call_id or f"{call.server}@{call.timestamp}"


def _seen_file() -> Path:
    return state_dir() / "seen.json"


def _read_seen() -> list[str]:
    with suppress(ConfigError):  # at worst, a FAIL is shown as new once more
        return load_document(_seen_file(), Seen).calls
    return []
