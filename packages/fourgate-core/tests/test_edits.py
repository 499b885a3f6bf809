import random

import pytest

from fourgate.core import Doubt
from fourgate.core._matching.edits import EditedText, Overlap
from support.readbacks import argument, contract, http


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


@pytest.mark.parametrize(
    ("how", "edit", "stored", "status"),
    [
        ({}, ("b", "c"), "a c\n", "pass"),
        ({"match": "exact"}, ("b", "c"), "a c\n", "fail"),
        ({"match": "exact", "ignore_case": True}, ("b", "c"), "A C", "pass"),
        ({"match": "contains"}, ("b", "c"), "> a c", "pass"),
        ({}, ("b", "c"), None, "fail"),
        # The text is as it was, and the match would forgive that.
        ({}, ("b", "b\n"), "a b", "fail"),
        ({}, ("x", "y"), "a b", "fail"),
        ({"ignore_case": True}, ("b", "B"), "a b", "fail"),
        ({"match": "contains"}, (" b", ""), "a b", "fail"),
    ],
)
def test_a_match_forgives_a_spelling_but_never_a_lost_edit(how, edit, stored, status):
    readback = http("https://api.example.com", expected_fields={"text": {"field": "x", **how}})
    sent = EditedText("a b", [edit], Overlap.NONE)
    assert readback.judge({"text": stored}, {"x": sent}).status == status


def test_an_edit_that_a_twin_could_have_made_is_no_pass():
    readback = http("https://api.example.com", expected_fields={"text": "x"})

    def judged(before, stored):
        sent = EditedText(before, [("TODO", "DONE")], Overlap.TWINS)
        return readback.judge({"text": stored}, {"x": sent}).status

    with pytest.raises(Doubt) as doubt:
        judged("TODO\nTODO\n", "DONE\nTODO\n")
    assert doubt.value.reason == "calls_overlapped"
    assert judged("TODO\nTODO\n", "TODO\nTODO\n") == "fail"
    # Made twice, it would leave the same text as made once.
    assert judged("TODO\n", "DONE\n") == "pass"


def test_a_calls_changes_leave_out_the_text_that_only_says_where():
    edited = {"source": "before", "path": "text", "replace": {"old": "*.old", "new": "*.new"}}
    readback = {"type": "file", "roots": ["."], "path": "a", "expected_fields": {"text": "x"}}
    tool = contract(extract={"x": edited, "y": argument("y")}, before={}, readback=readback)
    edits = [{"old": "a: TODO!", "new": "a: DONE!"}, {"old": " H\r\n", "new": " H\r\n row\n"}]
    assert tool.changes(edits) == {("TODO", "DONE"), ("", " row\n")}
    assert tool.changes([{"old": 1}]) == set()
