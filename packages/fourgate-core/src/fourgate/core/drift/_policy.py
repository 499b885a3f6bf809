"""The one table that joins risks and postures."""

from collections.abc import Iterable

from fourgate.core.drift._kinds import Change, Risk
from fourgate.core.drift._postures import Decision, Posture

ALLOW, REVIEW, DENY = Decision.ALLOW, Decision.REVIEW, Decision.DENY
MONITOR, GUARD, STRICT = Posture.MONITOR, Posture.GUARD, Posture.STRICT

POLICY = {
    Risk.BREAKING: {MONITOR: ALLOW, GUARD: DENY, STRICT: DENY},
    Risk.DANGEROUS: {MONITOR: ALLOW, GUARD: DENY, STRICT: DENY},
    Risk.INCONCLUSIVE: {MONITOR: ALLOW, GUARD: REVIEW, STRICT: REVIEW},
    Risk.UNPROVEN: {MONITOR: ALLOW, GUARD: ALLOW, STRICT: REVIEW},
    Risk.BENIGN: {MONITOR: ALLOW, GUARD: ALLOW, STRICT: ALLOW},
}


def decide(changes: Iterable[Change], posture: Posture) -> Decision:
    """The most cautious decision that any one change calls for."""
    decisions = (POLICY[change.kind.risk][posture] for change in changes)
    return max(decisions, key=(ALLOW, REVIEW, DENY).index, default=ALLOW)


def repins(changes: Iterable[Change]) -> bool:
    """Whether the new definition replaces the pin without review."""
    return {change.kind.risk for change in changes} == {Risk.BENIGN}


def worst_risk(changes: Iterable[Change]) -> Risk:
    risks = (change.kind.risk for change in changes)
    return max(risks, key=lambda risk: risk.rank, default=Risk.BENIGN)
