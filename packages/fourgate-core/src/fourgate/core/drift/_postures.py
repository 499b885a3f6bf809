"""How cautious the gate is, and what it can decide."""

from enum import StrEnum


class Posture(StrEnum):
    """Which changes hold a call: none, the risky ones, or all but the benign ones."""

    MONITOR = "monitor"
    GUARD = "guard"
    STRICT = "strict"


class Decision(StrEnum):
    """What the log says of a change. REVIEW and DENY both hold the call."""

    ALLOW = "ALLOW"
    REVIEW = "REVIEW"
    DENY = "DENY"
