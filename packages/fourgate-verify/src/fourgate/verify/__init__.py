"""Reads a write back from its system of record: PASS, FAIL or UNKNOWN.

The connection pool is in `verify.web`, apart, because httpx is slow to import.
"""

from fourgate.core import Failed, Outcome, Passed, Unknown, load_contracts, load_readback
from fourgate.verify import host
from fourgate.verify.context import CallContext
from fourgate.verify.packs import BUILT_IN_PACKS, find_packs, load_pack
from fourgate.verify.resources import Resource, resources_of
from fourgate.verify.verifier import Verifier, averify, verify

__all__ = [
    "BUILT_IN_PACKS",
    "CallContext",
    "Failed",
    "Outcome",
    "Passed",
    "Resource",
    "Unknown",
    "Verifier",
    "averify",
    "find_packs",
    "host",
    "load_contracts",
    "load_pack",
    "load_readback",
    "resources_of",
    "verify",
]
