"""The text that find-and-replace edits should leave, and whether a stored text shows them."""

from collections.abc import Iterator
from enum import IntEnum
from itertools import pairwise
from os.path import commonprefix
from typing import Self, TypeAlias

from fourgate.core._results.outcomes import Doubt
from fourgate.core._results.reasons import Reason

_END = "\0"  # marks the two ends of a text, so that a window can tell them from the middle
_PLACE = 8  # the characters on each side of an edit that tell its place from a similar one


Edit: TypeAlias = tuple[str, str]  # an old text and a new one


class Overlap(IntEnum):
    """What else was writing a call's resource meanwhile."""

    NONE = 0
    OTHERS = 1
    TWINS = 2  # and one of them was making the same change


def gist(edit: Edit) -> Edit:
    """What an edit takes out and puts in, without the text that only says where."""
    old, new = (_plain(text, loose=False) for text in edit)
    return _inserted(new, old), _inserted(old, new)


class EditedText(str):
    """`before` with the first match of each old text replaced in turn. CRLF is read as LF.

    If other calls `overlap` this one, their edits may rightly be in the stored text too.
    """

    before: str
    applied: bool  # whether every old text was found
    _edits: list[Edit]
    _as_sent: list[str]  # the new texts, with their indentation
    _overlapped: bool
    _loose: bool
    twinned: bool  # whether another call could have made this very change in place of its own
    _blurred: bool  # whether the edits change only what is read as the same

    def __new__(cls, before: str, edits: list[Edit], overlap: Overlap) -> Self:
        # Servers forgive indentation that does not match, each in its own way.
        for loose in (False, True):
            start = _plain(before, loose)
            plain = [(_plain(old, loose), _plain(new, loose)) for old, new in edits]
            text, done = start, 0
            for _, text, *_ in _steps(start, plain):  # noqa: B007 - the last text is the result
                done += 1
            if done == len(plain):
                break
        self = super().__new__(cls, text)
        self.before, self._edits, self._overlapped = start, plain, bool(overlap)
        self._as_sent = [_plain(new, loose=False) for _, new in edits]
        self._loose, self.applied = loose, done == len(plain)
        self._blurred = text == start and (loose or any(old != new for old, new in edits))
        self.twinned = overlap is Overlap.TWINS and any(old in text for old, _ in plain)
        return self

    @property
    def is_exact(self) -> bool:
        """Whether this is the very text to expect, with its indentation."""
        return self.applied and not self._loose

    def is_stored_in(self, stored: str) -> bool:
        """Raises Doubt where the text is evidence of neither."""
        plain = _plain(stored, self._loose)
        shown = self._is_shown_in(plain)
        if shown and self._loose:
            kept = [_depth(line) for line in stored.split("\n")]
            if not all(_nests_alike(new, plain, kept) for new in self._as_sent):
                raise Doubt(Reason.EDIT_UNCLEAR)
        return shown

    def _is_shown_in(self, stored: str) -> bool:
        if self.applied and stored == self:
            if self._blurred:
                raise Doubt(Reason.EDIT_UNCLEAR)
            return True
        if self.applied and self._overlapped:
            return self._survived_in(stored)
        if not self._overlapped and (stored == self.before or not self._loose):
            return False
        raise Doubt(Reason.EDIT_UNCLEAR)

    def _survived_in(self, stored: str) -> bool:
        steps = _steps(self.before, self._edits)
        found = [_survived(*step, stored) for step in steps if step[0] != step[1]]
        # A later edit of the same call may have rewritten what an earlier one put in.
        if found and found[-1] is False:
            return False
        if found and all(found):
            return True
        raise Doubt(Reason.CALLS_OVERLAPPED)


def _plain(text: str, loose: bool) -> str:
    text = text.replace("\r\n", "\n")
    return "\n".join(line.strip() for line in text.split("\n")) if loose else text


def _nests_alike(new: str, stored: str, kept: list[int]) -> bool:
    """Whether the lines of `new` step in and out as they were sent, wherever `stored` has them.

    `stored` comes without its indentation, and `kept` is the depth of each of its lines.
    """
    sent = [(n, _depth(line)) for n, line in enumerate(new.split("\n")) if line.strip()]
    start = 0
    for gap in stored.split(_plain(new, loose=True) or _END)[:-1]:
        start += gap.count("\n")
        depths = [(depth, kept[start + n]) for n, depth in sent]
        if any((c > a, c < a) != (d > b, d < b) for (a, b), (c, d) in pairwise(depths)):
            return False
        start += new.count("\n")
    return True


def _depth(line: str) -> int:
    return len(line) - len(line.lstrip())


def _steps(text: str, edits: list[Edit]) -> Iterator[tuple[str, str, str, str]]:
    """The text before and after each edit, and the edit, as far as the old texts are found."""
    for old, new in edits:
        if old not in text:
            return
        before, text = text, text.replace(old, new, 1)
        yield before, text, old, new


def _survived(before: str, after: str, old: str, new: str, stored: str) -> bool | None:
    before, after, stored = (f"{_END}{text}{_END}" for text in (before, after, stored))
    start = max(before.find(old), 1)
    if _telltale(before, start, len(old), after, margin=0) in stored:
        # With the new text in its place too, another edit may have put the old one elsewhere.
        return None if _telltale(after, start, len(new), before, _PLACE) in stored else False
    # Without a margin, "v = 2" would be found in another edit's "v = 25".
    if _telltale(after, start, len(new), before, margin=1) in stored:
        return True
    # Another edit changed what lies next to this one, or all of it.
    lines = [set(text.strip(_END).split("\n")) for text in (before, after, stored)]
    added = lines[1] - lines[0]
    if not (inserted := _inserted(old, new)):
        removed = _inserted(new, old)
        return stored.count(removed) <= after.count(removed) or None
    if added and added <= lines[2]:
        return True
    return None if inserted in stored else False


def _telltale(text: str, start: int, length: int, other: str, margin: int) -> str:
    """A span of `text`, with `margin` around it, or enough more that `other` does not hold it."""
    while (window := text[max(0, start - margin) : start + length + margin]) in other:
        if window == text:
            break
        margin = 2 * margin or 1
    return window


def _inserted(old: str, new: str) -> str:
    head = len(commonprefix([old, new]))  # noqa: RUF071 - these are texts, not paths
    tail = len(commonprefix([old[head:][::-1], new[head:][::-1]]))  # noqa: RUF071
    return new[head : len(new) - tail]
