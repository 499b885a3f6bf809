"""What changed between two definitions of a tool, and what each posture makes of it."""

from fourgate.core.drift.hidden import reveal
from fourgate.core.drift.kinds import Change, ChangeKind, Risk
from fourgate.core.drift.listings import Listing, by_name, load_listing
from fourgate.core.drift.markers import Marker, find_markers
from fourgate.core.drift.policy import decide, repins
from fourgate.core.drift.postures import Decision, Posture
from fourgate.core.drift.tools import diff_instructions, diff_tool, first_sight
from fourgate.core.drift.witnesses import witness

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
