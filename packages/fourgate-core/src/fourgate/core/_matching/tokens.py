"""Where a word ends, and whether a text holds another as whole tokens."""

import re
import unicodedata

from fourgate.core._matching.agreement import DIFFERENT, SAME, UNCLEAR, Agreement

# Thai, Lao, Myanmar, Khmer, kana and Han are written without spaces, so a word may end anywhere.
_UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u30ff\u3400-\u9fff\uf900-\ufaff"
    "\uff66-\uff9f\U00020000-\U0003ffff"
)
_LETTER = rf"[^\W{_UNSPACED}]"
# A word, a number with its decimal mark, or any other single character.
TOKEN = rf"(?:[^\W_{_UNSPACED}]|(?<=\d)[.,](?=\d))+|\S"
# Searching from each of many near misses would otherwise take quadratic time.
_MOST_CHARACTERS_COMPARED = 20_000_000


def find_tokens(wanted: str, text: str) -> Agreement:
    """Whether `wanted` is in `text`, and is not only a part of a longer word or number there."""
    best, start = DIFFERENT, -1
    for _ in range(_MOST_CHARACTERS_COMPARED // (len(wanted) + 100) + 2):
        if (start := text.find(wanted, start + 1)) < 0:
            return best
        end = start + len(wanted)
        before, after = text[max(0, start - 2) : start], text[end : end + 2]
        best = max(best, min(_starts(wanted, before), _ends(wanted, after)))
        if best is SAME:
            return best
    return UNCLEAR


def _starts(wanted: str, before: str) -> Agreement:
    if wanted[:1].isdecimal() and before.endswith(("-", "\N{MINUS SIGN}", ".")):
        return UNCLEAR  # "5" may be the end of "-5" or of ".5"
    return _stops(wanted[:1], before[::-1], wanted)


def _ends(wanted: str, after: str) -> Agreement:
    if after and unicodedata.category(after[0]) in ("Mn", "Mc"):
        return DIFFERENT  # an accent or a vowel sign belongs to the last letter
    return _stops(wanted[-1:], after, wanted)


def _stops(edge: str, beyond: str, wanted: str) -> Agreement:
    """Whether a token stops at the character `edge`, given the two characters beyond it."""
    if not re.match(_LETTER, edge):
        return SAME
    if re.match(_LETTER, beyond):
        return DIFFERENT
    # These signs join as often as they part: "bob@example.com" in "bob@example.com.au".
    joiners = ".-@'" + "," * edge.isdecimal() + "".join(sign for sign in ":/" if sign in wanted)
    return UNCLEAR if re.match(_LETTER, beyond[1:]) and beyond[0] in joiners else SAME
