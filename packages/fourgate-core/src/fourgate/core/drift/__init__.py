"""What changed between two definitions of a tool, and what each posture makes of it."""

from fourgate.core.drift._dates import undated
from fourgate.core.drift._description import describe, describe_values, with_witnesses
from fourgate.core.drift._kinds import Change, ChangeKind, Risk
from fourgate.core.drift._lines import Line, Span, printable, quoted
from fourgate.core.drift._markers.hidden import reveal
from fourgate.core.drift._markers.scan import Marker, find_markers
from fourgate.core.drift._policy import decide, repins, worst_risk
from fourgate.core.drift._postures import Decision, Posture
from fourgate.core.drift._tool_diff import diff_instructions, diff_tool, first_sight
from fourgate.core.drift._tool_lists import Listing, by_name, load_listing
from fourgate.core.drift._withholding import (
    Sentence,
    is_sentence,
    new_sentences,
    with_wording_of,
    withhold,
)
from fourgate.core.drift._witness.examples import Examples
from fourgate.core.drift._witness.search import witness

__all__ = [
    "Change",
    "ChangeKind",
    "Decision",
    "Examples",
    "Line",
    "Listing",
    "Marker",
    "Posture",
    "Risk",
    "Sentence",
    "Span",
    "by_name",
    "decide",
    "describe",
    "describe_values",
    "diff_instructions",
    "diff_tool",
    "find_markers",
    "first_sight",
    "is_sentence",
    "load_listing",
    "new_sentences",
    "printable",
    "quoted",
    "repins",
    "reveal",
    "undated",
    "with_witnesses",
    "with_wording_of",
    "withhold",
    "witness",
    "worst_risk",
]
