import random

import pytest

from fourgate.core import Doubt
from fourgate.core.edits import EditedText


def shown(before, edits, stored, overlapped=False):
    try:
        return EditedText(before, edits, overlapped=overlapped).is_stored_in(stored)
    except Doubt as doubt:
        return str(doubt.reason)


@pytest.mark.parametrize(
    ("before", "edits", "stored", "verdict"),
    [
        ("a b a", [("a", "c")], "c b a", True),
        ("a b a", [("a", "c")], "a b c", False),
        ("a b", [("a", "c"), ("c b", "d")], "d", True),
        ("a\r\nb\r\n", [("a\nb", "c")], "c\n", True),
        ("a", [("a", "$& \\1")], "$& \\1", True),
        ("has c, a", [("a", "c")], "has c, a", False),
        ("a\nb", [("a", "c")], "c", False),
        ("a", [("x", "y")], "a", False),
        ("a", [("x", "y")], "y", "edit_unclear"),
        ("  if a:\n    b\n", [("if a:\n  b", "if c:\n  d")], "  if c:\n    d\n", True),
        ("  if a:\n    b\n", [("if a:\n  b", "if c:\n  d")], "  if a:\n    b\n", False),
        ("a\n\tb", [("a\n b", "a\n  b")], "a\n\tb", "edit_unclear"),
    ],
)
def test_an_edit_on_its_own(before, edits, stored, verdict):
    assert shown(before, edits, stored) == verdict


STYLES = {
    "a line each": (lambda n: f"line {n}\n", lambda n: (f"line {n}\n", f"edited {n}\n")),
    "one new text": (lambda n: f"<{n}>\n", lambda n: (f"<{n}>", "DONE")),
    "a suffix": (lambda n: f"task {n}.\n", lambda n: (f"task {n}.", f"task {n}. done")),
    "one line": (lambda n: f"w{n}; ", lambda n: (f"w{n};", f"x{n};")),
    "removal": (lambda n: f"line {n}\n", lambda n: (f"line {n}\n", "")),
    "one marker": (lambda n: "END" * (n == 0), lambda n: ("END", f"entry {n}\nEND")),
}


@pytest.mark.parametrize("style", STYLES)
def test_of_overlapping_edits_exactly_those_that_survived_are_found(style):
    part, edit = STYLES[style]
    before, chance = "".join(map(part, range(12))), random.Random(5)
    for _ in range(200):
        survivors, stored = chance.sample(range(12), chance.randrange(13)), before
        for n in survivors:
            stored = stored.replace(*edit(n), 1)
        found = {n: shown(before, [edit(n)], stored, overlapped=True) for n in range(12)}
        assert found == {n: n in survivors for n in range(12)}


def test_an_edit_under_a_whole_new_text_did_not_survive():
    assert shown("one\ntwo\n", [("one", "1")], "other\n", overlapped=True) is False
