"""Reads a write back from its system of record: PASS, FAIL or UNKNOWN."""

from fourgate.core import Comparison, Failed, Outcome, Passed, Reason, Unknown, load_contracts
from fourgate.core.readbacks import (
    Agreement,
    Attempt,
    CallContext,
    Doubt,
    LastingDoubt,
    Readback,
    RecordReadback,
    Values,
    load_readback,
)
from fourgate.verify import host
from fourgate.verify._checks.resources import has_quick_resources, resources_of
from fourgate.verify._checks.verifier import Verifier, averify, verify
from fourgate.verify._packs.loading import (
    find_packs,
    load_pack,
    pack_file,
    packs_that_fit,
)

__all__ = [
    "Agreement",
    "Attempt",
    "CallContext",
    "Comparison",
    "Doubt",
    "Failed",
    "LastingDoubt",
    "Outcome",
    "Passed",
    "Readback",
    "Reason",
    "RecordReadback",
    "Unknown",
    "Values",
    "Verifier",
    "averify",
    "find_packs",
    "has_quick_resources",
    "host",
    "load_contracts",
    "load_pack",
    "load_readback",
    "pack_file",
    "packs_that_fit",
    "resources_of",
    "verify",
]
