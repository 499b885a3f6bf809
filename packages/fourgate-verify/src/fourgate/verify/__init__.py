"""Reads a write back from its system of record: PASS, FAIL or UNKNOWN."""

from fourgate.core import Failed, Outcome, Passed, Unknown, load_contracts, load_readback
from fourgate.verify import host
from fourgate.verify.verifier import Verifier, averify, verify

__all__ = [
    "Failed",
    "Outcome",
    "Passed",
    "Unknown",
    "Verifier",
    "averify",
    "host",
    "load_contracts",
    "load_readback",
    "verify",
]
