"""Which records a person should hear of, and in what words. They never hold a value."""

import re
from typing import Literal, NamedTuple

from fourgate.core import Reason
from fourgate.core.drift import ChangeKind, Decision
from fourgate.core.records import GateRecord, OutcomeRecord, Record

_CREDENTIAL_FAULTS = (Reason.CREDENTIAL_MISSING, Reason.READBACK_UNAUTHORIZED)


class Message(NamedTuple):
    """One notification."""

    cause: Literal["fail", "hold", "new-tool", "credential"]
    title: str
    body: str


def message_for(record: Record) -> Message | None:
    server = record.server
    match record:
        case OutcomeRecord(status="fail"):
            found = f"{_plain(record.tool)} reported a success that is not true"
            command = f"fourgate failures {record.call_id or ''}".strip()
            body = f"{found} ({_plain(record.reason_code)}). See: {command}"
            return Message("fail", f"Fourgate: a write failed on {server}", body)
        case OutcomeRecord() if record.reason_code in _CREDENTIAL_FAULTS:
            body = f"The read credential is missing or refused ({record.reason_code})."
            title = f"Fourgate: writes on {server} cannot be checked"
            return Message("credential", title, f"{body} See: fourgate status")
        # With no kinds, the server was only unavailable, and there is nothing to review.
        case GateRecord() if record.decision != Decision.ALLOW and record.change_kinds:
            subject = _plain(record.tool) if record.tool else "The text that the server starts with"
            if ChangeKind.TOOL_ADDED in record.change_kinds:
                body = f"{subject} is hidden until you approve it: fourgate review"
                return Message("new-tool", f"Fourgate: {server} has a new tool", body)
            kinds = ", ".join(record.change_kinds)
            body = f"{subject} is held ({kinds}). See: fourgate review"
            return Message("hold", f"Fourgate: a change on {server} is held", body)
    return None


def _plain(name: str) -> str:
    """A name from a server, with nothing that could become markup, a link or a mention."""
    return re.sub(r"[^\w-]+", "_", name[:64]).lstrip("-")
