"""The state that a tool such as `complete_task` sets, which is in its name and in no argument."""

import re
from collections.abc import Collection, Iterator

from fourgate.core import Json

# For each state, the verbs that set it and the words in which an answer may show it.
_STATES = {
    "done": (
        "complete|completed|done|finish|close|resolve",
        "completed?|done|finished|closed|resolved|cancell?ed|(?<=\\[)x(?=])",
    ),
    "started": ("start|begin", "started|in[ _-]?progress|doing|running"),
    "cancelled": ("cancel", "cancell?ed|completed?|done|closed"),
    "deleted": ("delete|trash|forget", "deleted|trashed|forgotten"),
    "archived": ("archive", "archived"),
    "pinned": ("pin", "pinned"),
    "starred": ("star|flag|favou?rite", "starred|flagged|favou?rited?"),
    "published": ("publish", "published"),
    "read": ("read|seen", "read|seen"),
}
_UNDOING = {"reopen": "done", "incomplete": "done", "restore": "deleted"}
_OFF = r"""\\?["'*]*\s*[:=][\s*]*(?:false|no|0|null|none)\b"""
_NAMING_KEY = re.compile("(?:id|number|name|title|key)$", re.IGNORECASE)


def state_set_by(words: list[str]) -> tuple[str, bool] | None:
    """The state that a tool of these words sets, and whether it sets it on or off."""
    for word in words:
        if word in _UNDOING:
            return _UNDOING[word], False
        for state, (verbs, _) in _STATES.items():
            if found := re.fullmatch(f"(un)?(?:{verbs})", word):
                return state, not found[1]
    return None


def count_state(text: str, state: str, *, is_on: bool) -> int:
    """How often a text says that the state is on, or says outright that it is off."""
    said = rf"(?:{_STATES[state][1]})(?:_?(?:at|on))?"
    pattern = rf"(?i)(?<![a-z])(not |un)?(?:is_?)?{said}(?:({_OFF})|(?![a-z]))"
    return sum(any(negations) != is_on for negations in re.findall(pattern, text))


def records_named(document: Json, names: Collection[str]) -> Iterator[Json]:
    """The outermost objects that have one of these ids or names."""
    waiting = [document]
    while waiting:
        part = waiting.pop()
        if isinstance(part, list):
            waiting += part
        elif isinstance(part, dict):
            if any(_NAMING_KEY.search(key) and str(part[key]) in names for key in part):
                yield part
            else:
                waiting += part.values()
