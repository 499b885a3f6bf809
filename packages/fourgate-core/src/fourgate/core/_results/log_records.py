"""The lines of a log. They hold structure only: names, kinds, codes and times."""

import json
import time
from typing import Literal, Self, TypeAlias

from pydantic import BaseModel, ConfigDict, Field

from fourgate.core._results.outcomes import Failed, Outcome, Status, Unknown
from fourgate.core.drift import Decision, Posture

Mode: TypeAlias = Literal["shadow", "enforce"]
# What a verdict rests on, where that is weaker than an independent read of the system of record.
EvidenceKind: TypeAlias = Literal["same_server", "reply", "learned"]
Hint: TypeAlias = Literal[
    "uncontracted_write",
    "possible_duplicate",
    "already_written",
    "retry_answered",
    "error_like_success",  # only in logs of release 0.4.0
]


class Record(BaseModel):
    """Readers ignore keys that they do not know, so that a release can add some."""

    model_config = ConfigDict(frozen=True, defer_build=True, allow_inf_nan=False)

    timestamp: float = Field(default_factory=time.time)
    server: str

    def line(self) -> bytes:
        return json.dumps(self.model_dump(exclude_none=True), sort_keys=True).encode() + b"\n"


class OutcomeRecord(Record):
    """The one verdict on a protected call."""

    tool: str
    mode: Mode
    status: Status
    reason_code: str
    checked_fields: list[str] = []
    mismatched_fields: list[str] | None = None
    unclear_fields: list[str] | None = None
    gate_ms: int | None = None
    evidence: EvidenceKind | None = None
    call_id: str | None = None

    @classmethod
    def of(
        cls,
        outcome: Outcome,
        *,
        server: str,
        tool: str,
        mode: Mode,
        gate_ms: int,
        evidence: EvidenceKind | None = None,
        call_id: str | None = None,
    ) -> Self:
        differing = outcome.mismatched_fields if isinstance(outcome, Failed) else ()
        unclear = outcome.unclear_fields if isinstance(outcome, Unknown) else ()
        return cls(
            server=server,
            tool=tool,
            mode=mode,
            status=outcome.status,
            reason_code=str(outcome.reason),
            checked_fields=list(outcome.checked_fields),
            mismatched_fields=list(differing) or None,
            unclear_fields=list(unclear) or None,
            gate_ms=gate_ms,
            evidence=evidence,
            call_id=call_id,
        )


class GateRecord(Record):
    """A first pin, a change found or a call held. Without `tool`, it is about the server."""

    event: Literal["gate"] = "gate"
    occasion: Literal["first_pin", "change", "held_call"]
    tool: str | None = None
    decision: Decision
    posture: Posture
    change_kinds: list[str] = []


class SilentEmptyRecord(Record):
    """A success with nothing in it, from a tool whose baseline has content."""

    event: Literal["silent_empty"] = "silent_empty"
    tool: str
    mode: Mode


class HintRecord(Record):
    """Something about a tool or a call that is worth a look. It is never a verdict."""

    event: Literal["hint"] = "hint"
    hint: Hint
    tool: str


class ObserveRecord(Record):
    """The shape of one tool response, for --observe."""

    tool: str
    is_error: bool
    is_protocol_error: bool
    content_block_count: int
    content_text_nonempty: bool
    structured_content_present: bool
    payload_bytes: int
    fr8_would_fire: bool
