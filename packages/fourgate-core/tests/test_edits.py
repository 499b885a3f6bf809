import random

import pytest

from fourgate.core._matching.edits import EditedText, Overlap
from fourgate.core.readbacks import Doubt


def shown(before, edits, stored, overlapped=False):
    try:
        return EditedText(before, edits, Overlap(overlapped)).is_stored_in(stored)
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
        # The server forgave the indentation, and then flattened the new lines.
        (
            "x\n\tif a:\n\t\tb\n",
            [("if a:\n  b", "if c:\n  d")],
            "x\n\tif c:\n\td\n",
            "edit_unclear",
        ),
        ("x\n\tif a:\n\t\tb\n", [("if a:\n  b", "if c:\n  d")], "x\n\tif c:\n\t\td\n", True),
        ("\ta\n\tb", [("a\nb", "c\nd")], "\tc\n\td", True),
        ("\ta\n\tb", [("a\nb", "c\nd")], "\tc\nd", "edit_unclear"),
        ("\ta\n\tb", [("a\nb", " c\nd")], "\tc\n\td", "edit_unclear"),
        # The same lines stand elsewhere too, and only there are they nested as sent.
        ("c\n d\na\n\tb", [("a\n b", "c\n d")], "c\n d\nc\nd", "edit_unclear"),
        ("a\n\tb\nc\n d", [("a\n b", "c\n d")], "c\nd\nc\n d", "edit_unclear"),
        ("y\nc\n d\nx\na\n\tb", [("a\n b", "c\n d")], "y\nc\n d\nx\nc\n\td", True),
        ("c\nd\na\n\tb", [("a\n b", "c\n d")], "c\nd\na\n\tb", False),
        ("  a\n  b", [("a\nb", "c d")], "c\nd", "edit_unclear"),
        ("a", [("x", "y")], "y", "edit_unclear"),
        ("  if a:\n    b\n", [("if a:\n  b", "if c:\n  d")], "  if c:\n    d\n", True),
        ("  if a:\n    b\n", [("if a:\n  b", "if c:\n  d")], "  if a:\n    b\n", False),
        ("a\n\tb", [("a\n b", "a\n  b")], "a\n\tb", "edit_unclear"),
        ("a\r\n", [("a\r\n", "a\n")], "a\r\n", "edit_unclear"),
        ("a\r\nb", [("a\r\n", "a\n"), ("b", "c")], "a\nc", True),
        ("a", [("a", "a")], "a", True),
        ("a b", [("a", "c"), ("x", "y")], "c b", "edit_unclear"),
        (" a\n b", [("b", "c")], "a\nc", False),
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


UNSURE = "calls_overlapped"


@pytest.mark.parametrize(
    ("before", "edits", "stored", "verdict"),
    [
        ("one\ntwo\n", [("one", "1")], "other\n", False),
        ("a\nb\nc", [("a", "x"), ("b", "y")], "x\ny\nz", True),
        ("a\nb\nc", [("a", "x"), ("b", "y")], "x\nb\nz", False),
        ("a\nb\nc", [("a", "x"), ("x", "y")], "y\nb\nz", UNSURE),
        ("a\nb", [("a", "a")], "a\nz", UNSURE),
        ("a\nb", [("a", "x"), ("b", "b")], "x\nb\nz", True),
        ("a\nb", [("a", "x")], "x", True),
        # The other call's text only begins or ends like this one's.
        ("v = 1\n", [("v = 1", "v = 2")], "v = 25\n", UNSURE),
        ("end", [("end", "x\nend")], "max\nend", UNSURE),
        # The other call put the old text somewhere else.
        ("f()\n# the end\n", [("f()", "g()")], "g()\n# the end\nf()\n", UNSURE),
        # The other call changed both neighbours of a line that stands twice.
        ("a\nx\nb\nx\n", [("x\n", "")], "A\nx\nB\nx\n", UNSURE),
        ("a\nx\nb\nx\n", [("x\n", "")], "A\nB\nx\n", True),
        # The first match is the one that is edited.
        ("a\nx\nb\nx\nc", [("x", "y")], "a\nx\nb\ny\nc", False),
        # Its lines are there, and so are its words, but not together.
        ("a\n", [("a", "a\nb c")], "A\nb\nc\n", False),
        # The other call may have made the text that this one changed back.
        ("a", [("b", "a")], "a", "edit_unclear"),
    ],
)
def test_an_edit_beside_another_calls(before, edits, stored, verdict):
    assert shown(before, edits, stored, overlapped=True) == verdict


@pytest.mark.parametrize("quoted_at", ["", "  ", "    ", "\t", " " * 12])
def test_an_edit_quoted_at_another_depth_passes_only_with_every_line_in_its_block(quoted_at):
    def block(indent, lines):
        return "\n".join(f"{indent}{'    ' * depth}{words}" for depth, words in lines)

    chance, old = random.Random(quoted_at), [(0, "start(job)"), (0, "finish(job)")]
    around = "for job in jobs:\n    if job:\n{}\nend\n".format
    for _ in range(100):
        new = [(chance.randrange(3), f"step{n}()") for n in range(chance.randint(1, 4))]
        before, edits = (
            around(block(" " * 8, old)),
            [(block(quoted_at, old), block(quoted_at, new))],
        )
        assert shown(before, edits, around(block(" " * 8, new))) is True
        lines = block(" " * 8, new).split("\n")
        moved = chance.randrange(len(lines))
        lines[moved] = chance.choice([lines[moved][4:], f"    {lines[moved]}"])
        assert shown(before, edits, around("\n".join(lines))) == "edit_unclear"


def test_forgiving_one_edits_indentation_does_not_forgive_the_rest_of_the_text():
    before, edits = "  a\n  b\nif x:\n  y\n", [("a\nb", "c\nd")]
    assert shown(before, edits, "  c\n  d\nif x:\n  y\n") is True
    assert shown(before, edits, "  c\n  d\nif x:\ny\n") == "edit_unclear"
