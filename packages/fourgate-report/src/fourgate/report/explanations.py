"""Words for each code that a log can hold, whichever release wrote it."""

from typing import NamedTuple

from fourgate.core import Reason, Status
from fourgate.core.drift import ChangeKind


class Explanation(NamedTuple):
    meaning: str
    advice: str


_KNOWN = {
    "contract_invalid": Explanation(
        "Fourgate 0.3.0 found a defect in the contract during the call.",
        "Start the guard again: it now names the defect before the server starts.",
    ),
    "gate_timeout_or_error": Explanation(
        "Fourgate 0.3.0's check failed, or ran past its time limit.",
        "Look for the record: the write may have happened.",
    ),
    **{reason.value: Explanation(reason.meaning, reason.advice) for reason in Reason},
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
    # A verifier may fail a write with any word, even one of Fourgate's words for a doubt.
    borrowed = status == "fail" and not any(code == r and not r.is_doubt for r in Reason)
    return _CUSTOM[status] if borrowed else _KNOWN.get(code, _CUSTOM[status])


def explain_kind(kind: str) -> str:
    return _KINDS.get(kind, "A kind of change that this release does not know.")
