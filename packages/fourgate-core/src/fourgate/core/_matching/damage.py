"""Damage that two texts can have between them although their words are the same."""

import re
from collections.abc import Sequence

from fourgate.core._matching.markup import Reading, has_blocks, without_entities

# Signs that read as markup, but were more likely meant as they stand.
_LITERAL_SIGNS = (
    r"[0-9A-Za-z)]\\?\*[\\*]*+[0-9A-Za-z(]",  # Markdown shows 2*3*4 as 234
    r"_\\?_[a-z]+\\?_\\?_",  # __init__
    r"\{\{\w",  # a template's blank, which wiki markup shows as code
    r"(?m)^\+ \d|^- .*\n\+ ",  # a sum or a diff, where the signs are no bullets
)
# Markup without which the same words say something else: struck out, raised and lowered text.
_MARKS_WITH_A_MEANING = (
    r"<(?:s|del|strike)[\s>]|line-through|(?<!~)~~?[^\s~][^~\n]*+~",
    r"<su[pb][\s>]",
)
_CHECKBOX = re.compile(r"(?m)^[ \t]*+[-*+] \[([ xX])\]")


def _count(pattern: str, text: str) -> int:
    return len(re.findall(pattern, text))


def lost_literal_signs(sent: str, stored: str) -> bool:
    # Beside `\d` or `\Users`, a backslash before a sign is no escape of Markdown's either.
    backslashes = [r"\\"] if re.search(r"\\[A-Za-z]", sent) else []
    is_emptied = bool(sent.strip()) and not stored.strip()
    return is_emptied or any(
        _count(signs, sent) > _count(signs, stored) for signs in (*_LITERAL_SIGNS, *backslashes)
    )


def marks_differ(sent: str, stored: str) -> bool:
    sent, stored = without_entities(sent), without_entities(stored.replace("\\~", "~"))
    return any(
        bool(re.search(mark, sent)) != bool(re.search(mark, stored))
        for mark in _MARKS_WITH_A_MEANING
    )


def ticks_differ(sent: str, stored: str) -> bool:
    first, second = (_CHECKBOX.findall(text.lower()) for text in (sent, stored))
    return len(first) == len(second) and first != second


def code_is_reindented(firsts: list[Reading], seconds: list[Reading]) -> bool:
    """Whether both have the same lines of code, and those stand at other depths."""
    sent, stored = (max((each.code for each in side), key=len) for side in (firsts, seconds))
    is_same_code = [*map(str.lstrip, sent)] == [*map(str.lstrip, stored)]
    return is_same_code and _depths(sent) != _depths(stored)


def _depths(lines: Sequence[str]) -> list[int]:
    """How deeply each line is nested, whatever the width of a step."""
    widths = [len(line) - len(line.lstrip()) for line in lines]
    depth = {width: rank for rank, width in enumerate(sorted({*widths}))}
    return [depth[width] for width in widths]


def is_cut_off(sent: str, stored: str) -> bool:
    """The usual damage to a long text, which is plain to see without the cost of parsing it."""
    rest = re.sub(r"<[^<>]*>|&#?\w+;", "", sent[len(stored) :])
    return sent.startswith(stored) and any(map(str.isalpha, rest))


def lost_indentation(sent: str, stored: str) -> bool:
    if has_blocks(stored) and not has_blocks(sent):
        return False
    before, after = ({*without_entities(text).strip().splitlines()} for text in (sent, stored))
    return bool({line.lstrip() for line in before - after if line.strip()} & after)
