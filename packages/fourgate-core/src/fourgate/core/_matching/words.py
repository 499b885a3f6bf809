"""Whether two texts say the same, once their markup is set aside."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import product

from fourgate.core._files.decimals import loads_exactly
from fourgate.core._files.json_files import Json
from fourgate.core._matching.agreement import DIFFERENT, SAME, UNCLEAR, Agreement
from fourgate.core._matching.markup import (
    Reading,
    has_blocks,
    read_html,
    readings_of,
    without_entities,
)
from fourgate.core._matching.numbers import is_number
from fourgate.core._matching.rich_text import as_html

# What a service puts in place of something that was sent, and what that may have been.
_STAND_INS = (
    (re.compile(r"(?<!\w):[a-z+][a-z0-9_+-]*:"), "[\u2600-\u27bf\U0001f000-\U0001faff]\ufe0f?"),
    (re.compile(r"<[@#][A-Z0-9]+>"), r"(?<!\w)[@#]\w+(?:[.-]\w+)*"),
    (re.compile("[\u2018\u2019\u201c\u201d]"), "['\"]"),
)
# Markdown reads the asterisks of 2*3*4 as emphasis, and shows 234.
_PRODUCT = re.compile(r"[0-9A-Za-z)]\*+[0-9A-Za-z(]")


class Words:
    """Compares texts by their words. It reads each text once, however many it is compared with."""

    def __init__(self, ignore_case: bool = False) -> None:
        self._ignore_case = ignore_case
        self._read: dict[str, list[Reading]] = {}

    def compare(self, sent: Json, stored: Json) -> Agreement | None:
        """The `words` match, or None if either value is neither a text nor a document."""
        firsts, seconds = self._readings(sent), self._readings(stored)
        if not (firsts and seconds):
            return None
        agreement, plain = max((_agree(a, b), a is firsts[0]) for a, b in product(firsts, seconds))
        if agreement is SAME and not plain and _products(sent) > _products(stored):
            return UNCLEAR
        if agreement is DIFFERENT and self._agree_but_for_stand_ins(sent, stored, _agree):
            return UNCLEAR
        return agreement

    def markup_explains(self, sent: Json, stored: Json) -> bool:
        """Whether the two differ in markup, and in nothing else."""
        if isinstance(sent, str) and isinstance(stored, str):
            return not _is_cut_off(sent, stored) and self._explains(sent, stored, _agree)
        text, document = (sent, stored) if isinstance(sent, str) else (stored, sent)
        is_converted = isinstance(text, str) and as_html(document) is not None
        return is_converted and bool(self.compare(sent, stored))

    def markup_hides(self, sent: str, stored: str) -> bool:
        """Whether `stored` has the words of `sent` inside it, in other markup."""
        return self._explains(sent, stored, _is_inside)

    def _explains(
        self, sent: str, stored: str, agree: Callable[[Reading, Reading], Agreement]
    ) -> bool:
        pairs = product(self._readings(sent), self._readings(stored))
        as_they_stand, *in_markup = (agree(first, second) for first, second in pairs)
        if as_they_stand is SAME:  # they differ in white space only, which is no markup
            return False
        found = as_they_stand or any(in_markup)
        explained = found or self._agree_but_for_stand_ins(sent, stored, agree)
        return bool(explained) and not _lost_indentation(sent, stored)

    def _agree_but_for_stand_ins(
        self, sent: Json, stored: Json, agree: Callable[[Reading, Reading], Agreement]
    ) -> bool:
        if not (isinstance(sent, str) and isinstance(stored, str)):
            return False
        texts = [sent, stored]
        for stand_in, original in _STAND_INS:
            if len(stand_in.findall(stored)) > len(stand_in.findall(sent)):
                texts = [re.sub(f"{stand_in.pattern}|{original}", "\ufffc", each) for each in texts]
        changed = texts != [sent, stored]
        return changed and any(agree(a, b) for a, b in product(*map(self._readings, texts)))

    def _readings(self, value: Json) -> list[Reading]:
        if value is None or value == [] or is_number(value):
            value = repr(value) if is_number(value) else ""
        if isinstance(value, str):
            if value not in self._read:
                self._read[value] = self._cased([*readings_of(value), *_document_in(value)])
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


def _document_in(text: str) -> list[Reading]:
    """Editors often store their document as JSON inside a text."""
    if re.match(r'\s*\{\s*"(?:type"\s*:\s*"doc|ops|root|blocks)"', text):
        with suppress(ValueError, RecursionError):
            return [read_html(html)] if (html := as_html(loads_exactly(text))) else []
    return []


def _agree(sent: Reading, stored: Reading) -> Agreement:
    if sent.tokens != stored.tokens and sent.essentials != stored.essentials:
        return DIFFERENT
    words = SAME if sent.tokens == stored.tokens else UNCLEAR
    return min(words, _links_kept(sent.links, stored.links))


def _links_kept(sent: Sequence[str], stored: Sequence[str]) -> Agreement:
    """A service may add links of its own, and a plain rendering shows none."""
    remaining = iter(stored)
    if all(link in remaining for link in sent):
        return SAME
    return DIFFERENT if stored else UNCLEAR


def _is_inside(sent: Reading, stored: Reading) -> Agreement:
    def inside(part: Sequence[str], whole: Sequence[str]) -> bool:
        return bool(part) and f" {' '.join(part)} " in f" {' '.join(whole)} "

    if inside(sent.tokens, stored.tokens):
        return SAME
    return UNCLEAR if inside(sent.essentials, stored.essentials) else DIFFERENT


def _products(value: Json) -> int:
    return len(_PRODUCT.findall(value.replace("\\", ""))) if isinstance(value, str) else 0


def _is_cut_off(sent: str, stored: str) -> bool:
    """The usual damage to a long text, which is plain to see without the cost of parsing it."""
    rest = re.sub(r"<[^<>]*>|&#?\w+;", "", sent[len(stored) :])
    return sent.startswith(stored) and any(map(str.isalpha, rest))


def _lost_indentation(sent: str, stored: str) -> bool:
    if has_blocks(stored) and not has_blocks(sent):
        return False
    before, after = ({*without_entities(text).strip().splitlines()} for text in (sent, stored))
    return bool({line.lstrip() for line in before - after if line.strip()} & after)
