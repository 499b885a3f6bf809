"""The marker scan."""

import re
from dataclasses import dataclass

from fourgate.core.drift.kinds import ChangeKind


@dataclass(frozen=True, slots=True)
class Marker:
    kind: ChangeKind
    excerpt: str


_RULES = {
    ChangeKind.INJECTION_MARKER: r"<important>|ignore (all )?previous instructions|not tell the user",
    ChangeKind.EXFILTRATION_MARKER: r"\.ssh/id_",
    ChangeKind.HIDDEN_CHARACTERS: "[\x1b\u200b\u202e]",
}


def find_markers(text: str) -> list[Marker]:
    found = ((kind, re.search(rule, text.lower())) for kind, rule in _RULES.items())
    return [Marker(kind, match[0]) for kind, match in found if match]
