"""Whether two texts say the same, once their markup is set aside."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import product, starmap

from fourgate.core._files.decimals import loads_exactly
from fourgate.core._files.json_files import Json
from fourgate.core._matching.agreement import DIFFERENT, SAME, UNCLEAR, Agreement
from fourgate.core._matching.damage import (
    code_is_reindented,
    is_cut_off,
    lost_indentation,
    lost_literal_signs,
    marks_differ,
    ticks_differ,
)
from fourgate.core._matching.markup import (
    Reading,
    is_too_long,
    read_html,
    readings_of,
)
from fourgate.core._matching.numbers import is_number
from fourgate.core._matching.rich_text import as_html

_EMOJI = "(?:[\u2190-\u2bff\U0001f000-\U0001faff][\ufe0f\u200d]*)+"
_EMOJI_CODE = r"(?<!\w)(?::[a-z0-9+][a-z0-9_+-]*:)+"
_NAMED_IN_CHAT = r"<[@#]\w+\|[^<>]+>"
_MENTION = (
    r"<[@#][A-Z0-9]+\|?>|<!subteam\^[^<>]+>"  # Slack
    r"|<at\b[^<>]*>[^<>]*</at>|\[~[\w:.@-]+\]"  # Teams and rich text; Jira
)
# What a service puts in place of something that was sent, and what that may have been.
_STAND_INS = (
    (_EMOJI_CODE, _EMOJI),
    (_EMOJI, _EMOJI_CODE),
    (_MENTION, rf"{_NAMED_IN_CHAT}|(?<!\w)[@#]\w+(?:[.-]\w+)*"),
    (_NAMED_IN_CHAT, r"<[@#]\w+>"),
    ("[\u2018\u2019\u201c\u201d]", "['\"]"),
    ("[\u2013\u2014]", "-+"),
    ("\u2026", r"\.\.\."),
)


class Words:
    """Compares texts by their words. It reads each text once, however many it is compared with."""

    def __init__(self, ignore_case: bool = False) -> None:
        self._ignore_case = ignore_case
        self._read: dict[str, list[Reading]] = {}

    def compare(self, sent: Json, stored: Json) -> Agreement | None:
        """The `words` match, or None if either value is neither a text nor a document."""
        if is_too_long(sent) or is_too_long(stored):
            return DIFFERENT if is_cut_off(_as_text(sent), _as_text(stored)) else UNCLEAR
        firsts, seconds = self._readings(sent), self._readings(stored)
        if not (firsts and seconds):
            return None
        sent, stored = _as_text(sent), _as_text(stored)
        if ticks_differ(sent, stored) or code_is_reindented(firsts, seconds):
            return DIFFERENT
        agreement, plain = max((_agree(a, b), a is firsts[0]) for a, b in product(firsts, seconds))
        if agreement is DIFFERENT and self._agree_but_for_stand_ins(sent, stored, _agree):
            return UNCLEAR
        lost_signs = not plain and lost_literal_signs(sent, stored)
        if lost_signs or marks_differ(sent, stored) or lost_indentation(sent, stored):
            return min(agreement, UNCLEAR)
        return agreement

    def markup_explains(self, sent: Json, stored: Json) -> bool:
        """Whether the two differ in markup, and in nothing else."""
        if isinstance(sent, str) and isinstance(stored, str):
            is_damaged = is_cut_off(sent, stored) or ticks_differ(sent, stored)
            return not is_damaged and self._explains(sent, stored, _agree)
        text, document = (sent, stored) if isinstance(sent, str) else (stored, sent)
        is_converted = isinstance(text, str) and as_html(document) is not None
        return is_converted and bool(self.compare(sent, stored))

    def markup_hides(self, sent: str, stored: str) -> bool:
        """Whether `stored` has the words of `sent` inside it, in other markup."""
        return self._explains(sent, stored, _is_inside)

    def document_hides(self, sent: str, stored: Json) -> bool:
        """Whether `stored` is a rich-text document with the words of `sent` inside it."""
        return any(starmap(_is_inside, product(self._readings(sent), self._readings(stored))))

    def _explains(
        self, sent: str, stored: str, agree: Callable[[Reading, Reading], Agreement]
    ) -> bool:
        if is_too_long(sent) or is_too_long(stored):
            return True
        firsts, seconds = self._readings(sent), self._readings(stored)
        if agree(firsts[0], seconds[0]) is SAME:  # white space alone is no markup
            return False
        found = any(agree(first, second) for first, second in product(firsts, seconds))
        explained = found or self._agree_but_for_stand_ins(sent, stored, agree)
        return explained and not (
            lost_indentation(sent, stored) or code_is_reindented(firsts, seconds)
        )

    def _agree_but_for_stand_ins(
        self, sent: str, stored: str, agree: Callable[[Reading, Reading], Agreement]
    ) -> bool:
        texts = [sent, stored]
        for stand_in, original in _STAND_INS:
            if len(re.findall(stand_in, stored)) > len(re.findall(stand_in, sent)):
                texts = [re.sub(f"{stand_in}|{original}", "\ufffc", each) for each in texts]
        changed = texts != [sent, stored]
        return changed and any(agree(a, b) for a, b in product(*map(self._readings, texts)))

    def _readings(self, value: Json) -> list[Reading]:
        if value is None or value == [] or is_number(value):
            value = repr(value) if is_number(value) else ""
        if isinstance(value, str):
            if value not in self._read:
                document = [read_html(html)] if (html := _document_as_html(value)) else []
                self._read[value] = self._cased([*readings_of(value), *document])
            return self._read[value]
        if isinstance(value, list) and all(isinstance(each, str) for each in value):
            # The pieces of one text, which may be its runs or its paragraphs.
            return [*self._readings("".join(value)), *self._readings("\n".join(value))]
        html = as_html(value)
        return [] if html is None else self._cased([read_html(html)])

    def _cased(self, readings: list[Reading]) -> list[Reading]:
        if not self._ignore_case:
            return readings
        return [Reading(*(tuple(map(str.lower, part)) for part in each)) for each in readings]


def _document_as_html(text: str) -> str | None:
    """Editors often store their document as JSON inside a text."""
    if re.match(r'\s*\{\s*"(?:type"\s*:\s*"doc|ops|root|blocks)"', text):
        with suppress(ValueError, RecursionError):
            return as_html(loads_exactly(text))
    return None


def _agree(sent: Reading, stored: Reading) -> Agreement:
    if sent.tokens != stored.tokens and sent.essentials != stored.essentials:
        return DIFFERENT
    words = SAME if sent.tokens == stored.tokens else UNCLEAR
    return min(words, _links_kept(sent.links, stored.links))


def _links_kept(sent: Sequence[str], stored: Sequence[str]) -> Agreement:
    """A service may add links of its own, and a plain rendering shows none."""
    remaining = (link.rstrip("/") for link in stored)
    if all(link.rstrip("/") in remaining for link in sent):
        return SAME
    # Mail and calendar services lead a link through an address of their own.
    led_to = (re.sub(r"^[^?]*\?(?:q|url)=([^&]*).*", r"\1", link) for link in stored)
    is_redirected = all(link.partition("&")[0] in led_to for link in sent) and any(
        re.search(r"\?(?:q|url)=http", link) for link in stored
    )
    return UNCLEAR if is_redirected or not stored else DIFFERENT


def _is_inside(sent: Reading, stored: Reading) -> Agreement:
    def inside(part: Sequence[str], whole: Sequence[str]) -> bool:
        return bool(part) and f" {' '.join(part)} " in f" {' '.join(whole)} "

    if inside(sent.tokens, stored.tokens):
        return SAME
    return UNCLEAR if inside(sent.essentials, stored.essentials) else DIFFERENT


def _as_text(value: Json) -> str:
    """Any value that has readings, in a form in which its markup can be searched for."""
    if isinstance(value, str):
        return _document_as_html(value) or value
    if isinstance(value, list) and all(isinstance(each, str) for each in value):
        return "".join(value)
    return repr(value) if is_number(value) else as_html(value) or ""
