"""What a type of read-back is built from, and what the verifier needs in order to run one."""

from fourgate.core._contracts.selectors import Selector, Sources
from fourgate.core._contracts.templates import TEMPLATE_NAME, fill, fill_text, names_in
from fourgate.core._contracts.unchanged import Unchanged
from fourgate.core._matching.agreement import Agreement
from fourgate.core._matching.comparison import Match
from fourgate.core._matching.edits import Overlap
from fourgate.core._matching.paths import Gap, join_path, split_path
from fourgate.core._readbacks.answers import is_marked_deleted, is_partial, says_it_is_cut
from fourgate.core._readbacks.base import (
    Attempt,
    CallContext,
    Connection,
    EarlierWrite,
    Readback,
    Resource,
    Values,
)
from fourgate.core._readbacks.command import MAX_DELAY_MS, VerifierCommand
from fourgate.core._readbacks.document import DocumentReadback, Index
from fourgate.core._readbacks.record import RecordReadback
from fourgate.core._readbacks.types import AnyReadback, ReadbackFile, load_readback
from fourgate.core._readbacks.urls import PLACEHOLDER, fill_url
from fourgate.core._results.outcomes import Doubt, LastingDoubt, Mismatch, Trace

__all__ = [
    "MAX_DELAY_MS",
    "PLACEHOLDER",
    "TEMPLATE_NAME",
    "Agreement",
    "AnyReadback",
    "Attempt",
    "CallContext",
    "Connection",
    "DocumentReadback",
    "Doubt",
    "EarlierWrite",
    "Gap",
    "Index",
    "LastingDoubt",
    "Match",
    "Mismatch",
    "Overlap",
    "Readback",
    "ReadbackFile",
    "RecordReadback",
    "Resource",
    "Selector",
    "Sources",
    "Trace",
    "Unchanged",
    "Values",
    "VerifierCommand",
    "fill",
    "fill_text",
    "fill_url",
    "is_marked_deleted",
    "is_partial",
    "join_path",
    "load_readback",
    "names_in",
    "says_it_is_cut",
    "split_path",
]
