"""What changed between two definitions of a tool, and what each posture makes of it."""

from fourgate.core.drift.postures import Decision, Posture

__all__ = ["Decision", "Posture"]
