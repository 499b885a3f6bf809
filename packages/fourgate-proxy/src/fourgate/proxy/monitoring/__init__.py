"""What a guard does for its operator besides logging: it keeps evidence, and it notifies.

A guard with neither --evidence nor --notify never imports this package.
"""

from fourgate.proxy.monitoring._evidence import CallEvidence, Difference, EvidenceStore
from fourgate.proxy.monitoring._notifier import delivery_fault
from fourgate.proxy.monitoring._recheck import Recheck, recheck

__all__ = [
    "CallEvidence",
    "Difference",
    "EvidenceStore",
    "Recheck",
    "delivery_fault",
    "recheck",
]
