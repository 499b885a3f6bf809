"""The text that find-and-replace edits should leave, and whether a stored text shows them."""

import re
from collections.abc import Iterator
from enum import IntEnum
from os.path import commonprefix
from typing import NamedTuple, Self, TypeAlias

from fourgate.core._matching.indentation import reindent
from fourgate.core._results.outcomes import Doubt
from fourgate.core._results.reasons import Reason

_END = "\0"  # marks the two ends of a text, so that a window can tell them from the middle
_PLACE = 8  # the characters on each side of an edit that tell its place from a similar one
_INDENTED_BLANK = re.compile(r"^[ \t]+$", re.MULTILINE)

Edit: TypeAlias = tuple[str, str]  # an old text and a new one


class Overlap(IntEnum):
    """What else was writing a call's resource meanwhile."""

    NONE = 0
    OTHERS = 1
    TWINS = 2  # and one of them was making the same change


class _Step(NamedTuple):
    """One edit as it applies to a text, with the whole text before and after it."""

    before: str
    after: str
    old: str
    new: str


def gist(edit: Edit) -> Edit:
    """What an edit takes out and puts in, without the text that only says where."""
    old, new = map(_with_lf, edit)
    return _inserted(new, old), _inserted(old, new)


class EditedText(str):
    """`before` with the first match of each old text replaced in turn. CRLF is read as LF.

    Servers also accept an old text whose indentation is wrong. The new text is then expected with
    the same correction. If other calls overlap this one, their edits may rightly be there too.
    """

    before: str
    twinned: bool  # whether another call could have made this very change in place of its own
    _edits: list[Edit]
    _overlapped: bool
    _applied: bool  # whether it is known what every edit should leave
    _reindented: bool  # whether some old text was found only with other indentation

    def __new__(cls, before: str, edits: list[Edit], overlap: Overlap) -> Self:
        start, plain = _with_lf(before), [(_with_lf(old), _with_lf(new)) for old, new in edits]
        text, applied = start, []
        for step in _steps(start, plain):
            text = step.after
            applied.append((step.old, step.new))
        self = super().__new__(cls, text)
        self.before, self._edits, self._overlapped = start, edits, bool(overlap)
        self._applied, self._reindented = len(applied) == len(plain), applied != plain
        self.twinned = overlap is Overlap.TWINS and any(
            next(_steps(text, [edit]), None) for edit in plain
        )
        return self

    @property
    def is_exact(self) -> bool:
        """Whether this is the very text to expect, whichever server made the edits."""
        return not self._reindented

    def is_stored_in(self, stored: str) -> bool:
        """Raises Doubt where the text is evidence of neither."""
        stored = _with_lf(stored)
        if self._applied and self._equals(stored):
            if self._equals(self.before) and any(old != new for old, new in self._edits):
                raise Doubt(Reason.EDIT_UNCLEAR)  # the edits change only what is read as the same
            return True
        if self._applied and self._overlapped:
            return self._survived_in(stored)
        if not self._overlapped and (self.is_exact or self._was_ignored(stored)):
            return False
        raise Doubt(Reason.EDIT_UNCLEAR)

    def _equals(self, text: str) -> bool:
        if self.is_exact:
            return text == self
        return _INDENTED_BLANK.sub("", text) == _INDENTED_BLANK.sub("", self)

    def _was_ignored(self, stored: str) -> bool:
        """Whether the text is as it was, although the edits change more than indentation."""
        if self._applied:
            return stored == self.before and _flush(self) != _flush(self.before)
        return stored == self.before and any(_flush(old) != _flush(new) for old, new in self._edits)

    def _survived_in(self, stored: str) -> bool:
        edits = [(_with_lf(old), _with_lf(new)) for old, new in self._edits]
        changes = (step for step in _steps(self.before, edits) if step.before != step.after)
        found = [self._survival(step, stored) for step in changes]
        # A later edit of the same call may have rewritten what an earlier one put in.
        if found and found[-1] is False:
            return False
        if found and all(found):
            return True
        raise Doubt(Reason.CALLS_OVERLAPPED)

    def _survival(self, step: _Step, stored: str) -> bool | None:
        survived = _survived(step, stored)
        if survived is False and self._reindented:
            # It may be there, indented in the server's own way.
            return False if _survived(_Step(*map(_flush, step)), _flush(stored)) is False else None
        return survived


def _with_lf(text: str) -> str:
    return text.replace("\r\n", "\n")


def _flush(text: str) -> str:
    return "\n".join(line.strip() for line in text.split("\n"))


def _steps(text: str, edits: list[Edit]) -> Iterator[_Step]:
    """Each edit in turn, for as long as it is known what they should leave."""
    for old, new in edits:
        if old in text:
            step = _Step(text, text.replace(old, new, 1), old, new)
        elif reindented := _reindented(text, old, new):
            step = reindented
        else:
            return
        text = step.after
        yield step


def _reindented(text: str, old: str, new: str) -> _Step | None:
    """The edit at the first lines that differ from `old` only in the white space around them."""
    flush = f"\n{_flush(text)}\n"
    if (place := flush.find(f"\n{_flush(old)}\n")) < 0:
        return None
    lines, start = text.split("\n"), flush.count("\n", 0, place)
    end = start + old.count("\n") + 1
    corrected = reindent(new.split("\n"), old.split("\n"), lines[start:end])
    if corrected is None:
        return None
    after = "\n".join([*lines[:start], *corrected, *lines[end:]])
    return _Step(text, after, "\n".join(lines[start:end]), "\n".join(corrected))


def _survived(step: _Step, stored: str) -> bool | None:
    """Whether `stored`, which other edits have changed too, shows this one. None if unclear."""
    old, new = step.old, step.new
    before, after, stored = (f"{_END}{text}{_END}" for text in (step.before, step.after, stored))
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
