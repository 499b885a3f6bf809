"""Remembering how an entry was spelled before it was wired, without keeping its secrets."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from os.path import commonprefix
from typing import TypeAlias

# A stretch of the wired text, piece by piece: [wired, original] where the two differ, and only
# the length of what they share, since that is where arguments and variables stand.
Edits: TypeAlias = list[int | list[str]]

# Stands for a remote entry's URL, which may hold a key. The wired entry has it anyway.
URL = "<url>"

_TOKEN = re.compile(r""""(?:[^"\\\n]|\\.)*+"|'[^'\n]*+'|[\w-]+|(?s:.)""")


def edits_between(wired: str, original: str, url: str = URL) -> Edits:
    one, other = _TOKEN.findall(wired), _TOKEN.findall(original)
    for _ in ("start", "end"):
        shared = len(commonprefix([one, other]))  # noqa: RUF071
        one, other = one[shared:][::-1], other[shared:][::-1]
    edits: Edits = []
    for kind, start, end, other_start, other_end in SequenceMatcher(a=one, b=other).get_opcodes():
        texts = ["".join(one[start:end]), "".join(other[other_start:other_end])]
        edits.append(len(texts[0]) if kind == "equal" else [t.replace(url, URL) for t in texts])
    return edits


def undone(wired: str, edits: Edits, url: str = URL) -> Iterator[str]:
    """The text with the edits taken back, for each place where they fit."""
    pattern = "".join(
        f"(.{{{edit}}})" if isinstance(edit, int) else f"({re.escape(edit[0].replace(URL, url))})"
        for edit in edits
    )
    for found in re.finditer(pattern, wired, re.DOTALL) if edits else ():
        pieces = (
            text if isinstance(edit, int) else edit[-1].replace(URL, url)
            for edit, text in zip(edits, found.groups(), strict=True)
        )
        yield wired[: found.start()] + "".join(pieces) + wired[found.end() :]
