"""What changed between two definitions of a tool, and what each posture makes of it."""

from fourgate.core.drift._kinds import Change, ChangeKind, Risk
from fourgate.core.drift._markers.hidden import reveal
from fourgate.core.drift._markers.scan import Marker, find_markers
from fourgate.core.drift._policy import decide, repins
from fourgate.core.drift._postures import Decision, Posture
from fourgate.core.drift._tool_diff import diff_instructions, diff_tool, first_sight
from fourgate.core.drift._tool_lists import Listing, by_name, load_listing
from fourgate.core.drift._witness.search import witness

__all__ = [
    "Change",
    "ChangeKind",
    "Decision",
    "Listing",
    "Marker",
    "Posture",
    "Risk",
    "by_name",
    "decide",
    "diff_instructions",
    "diff_tool",
    "find_markers",
    "first_sight",
    "load_listing",
    "repins",
    "reveal",
    "witness",
]
