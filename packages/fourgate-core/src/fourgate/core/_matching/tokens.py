"""Where a word ends, and whether a text holds another as whole tokens."""

import re
import unicodedata

from fourgate.core._matching.agreement import DIFFERENT, SAME, UNCLEAR, Agreement

# Thai, Lao, Myanmar, Khmer, kana and Han are written without spaces, so a word may end anywhere.
_UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u30ff\u3400-\u9fff\uf900-\ufaff"
    "\uff66-\uff9f\U00020000-\U0003ffff"
)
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
    if wanted.startswith(("/", "@", ".", "-")) and _is_letter(before[-1:]):
        return UNCLEAR  # "/a/b" may be the end of "/x/a/b"
    return _stops(wanted[:1], before[::-1], wanted)


def _ends(wanted: str, after: str) -> Agreement:
    if _is_mark(after[:1]):
        return DIFFERENT  # an accent or a vowel sign belongs to the last letter
    if wanted[-1:].isalpha() and re.match(r"\+\+|#(?!\w)", after):
        return UNCLEAR  # C is neither C++ nor C#
    return _stops(wanted[-1:], after, wanted)


def _stops(edge: str, beyond: str, wanted: str) -> Agreement:
    """Whether a token stops at the character `edge`, given the two characters beyond it."""
    if edge.isdecimal() and beyond[:1].isdecimal():
        return DIFFERENT
    if edge.isnumeric() and beyond[:1].isnumeric():
        return UNCLEAR  # Han numerals, which are also parts of words
    if not _is_letter(edge):
        return SAME
    if _is_letter(beyond[:1]):
        return DIFFERENT
    if re.fullmatch(r"\d[:/]\d", edge + beyond):
        return UNCLEAR  # a part of a time, a date or a fraction
    # These signs join as often as they part: "bob@example.com" in "bob@example.com.au".
    joiners = ".-@'" + "," * edge.isdecimal() + "".join(sign for sign in ":/" if sign in wanted)
    return UNCLEAR if _is_letter(beyond[1:]) and beyond[0] in joiners else SAME


def _is_letter(character: str) -> bool:
    """Whether it is part of a word, in a script that has spaces between its words."""
    is_in_a_word = character.isalnum() or character == "_" or _is_mark(character)
    return is_in_a_word and not re.match(f"[{_UNSPACED}]", character)


def _is_mark(character: str) -> bool:
    is_invisible = character in ("", "\N{VARIATION SELECTOR-16}")
    return not is_invisible and unicodedata.category(character) in ("Mn", "Mc")
