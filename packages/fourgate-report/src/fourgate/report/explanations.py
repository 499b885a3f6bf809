"""Words for each code that a log can hold, whichever release wrote it."""

from typing import NamedTuple

from fourgate.core import Reason, Status
from fourgate.core.drift import ChangeKind


class Explanation(NamedTuple):
    meaning: str
    advice: str


def _status_of(reason: Reason) -> Status:
    if reason.is_doubt:
        return "unknown"
    return "pass" if reason is Reason.POSTCONDITION_SATISFIED else "fail"


_KNOWN: dict[tuple[Status, str], Explanation] = {
    ("unknown", "contract_invalid"): Explanation(
        "Fourgate 0.3.0 found a defect in the contract during the call.",
        "Start the guard again: it now names the defect before the server starts.",
    ),
    ("unknown", "gate_timeout_or_error"): Explanation(
        "Fourgate 0.3.0's check failed, or ran past its time limit.",
        "Look for the record: the write may have happened.",
    ),
    **{(_status_of(r), r.value): Explanation(r.meaning, r.advice) for r in Reason},
}

_CUSTOM = {
    "pass": Explanation("The check found the write.", "Nothing."),
    "fail": Explanation(
        "The contract's verifier found that the write did not happen as reported.",
        "The code is that verifier's own: see what it checks, and look at the record.",
    ),
    "unknown": Explanation(
        "The check reached no verdict, for a reason that this release does not know.",
        "Look for the record, and summarize the log with the release that wrote it.",
    ),
}

_KINDS = {kind.value: kind.meaning.replace("`", "") for kind in ChangeKind}


def explain_reason(status: Status, code: str) -> Explanation:
    # A verifier may fail a write with any word, even one that Fourgate uses for another verdict.
    return _KNOWN.get((status, code), _CUSTOM[status])


def explain_kind(kind: str) -> str:
    return _KINDS.get(kind, "A kind of change that this release does not know.")
