"""Values as chat services, trackers, wikis, calendars and databases store them, or damage them."""

import pytest

from fourgate.core import Comparison
from fourgate.core.readbacks import Agreement

SAME, UNCLEAR, DIFFERENT = Agreement.SAME, Agreement.UNCLEAR, Agreement.DIFFERENT


def text(words, **keys):
    return {"type": "text", "text": words, **keys}


def document(*nodes, kind="paragraph", **keys):
    return {"type": "doc", "content": [{"type": kind, "content": [*nodes], **keys}]}


def macro(body, attributes=""):
    return f'<ac:structured-macro ac:name="code"{attributes}>{body}</ac:structured-macro>'


CODE = "if x:\n    go()"
FENCED = f"```python\n{CODE}\n```"
IN_A_MACRO = f"<ac:plain-text-body><![CDATA[{CODE}]]></ac:plain-text-body>"
LANGUAGE = '<ac:parameter ac:name="language">python</ac:parameter>'
MAIL = "<html><head><!-- converted --><style><!-- p {top:0} --></style></head>%s</html>"
LINK = "[docs](https://example.com/a)"


@pytest.mark.parametrize(
    ("sent", "stored", "by_words"),
    [
        ("Done 💯 ⭐ 👩\u200d💻", "Done :100: :star: :female-technologist:", UNCLEAR),
        ("Done :tada:", "Done 🎉", UNCLEAR),
        ("hi @bob in #dev", "hi <@U01> in <#C02|dev>", UNCLEAR),
        ("in <#C02>", "in <#C02|dev>", UNCLEAR),
        ("hi @devs", "hi <!subteam^S03|@devs>", UNCLEAR),
        (r"a\_b", "<p>a_b</p>", SAME),
        ("a\n  b", "<p>a\nb</p>", SAME),
        ("a b", [{"type": "paragraph", "paragraph": {"rich_text": [text("a b")]}}], SAME),
        ("@here go", "<!here|here> go", SAME),
        ("```python\na < b\n```", "```a &lt; b\n```", SAME),
        ("# Plan\n**a** and `code`", "h1. Plan\n*a* and {{code}}", SAME),
        (LINK, "[docs|https://example.com/a]", SAME),
        ("see https://example.com", "see [https://example.com]", SAME),
        (FENCED, f"{{code:python}}\n{CODE}\n{{code}}", SAME),
        ("| a | b |\n|-|-|\n| 1 | 2 |", "||a||b||\n|1|2|", SAME),
        ("> a\n\n- b\n  - c", "bq. a\n\n* b\n** c", SAME),
        ("hi @bob", document(text("hi "), {"type": "mention", "attrs": {"text": "@B S"}}), UNCLEAR),
        ("~~a~~", document(text("a", marks=[{"type": "strike"}])), SAME),
        ("~~a~~", [{"plain_text": "a", "annotations": {"strikethrough": True}}], SAME),
        (document(text("a")), document(text("a"), attrs={"localId": "1"}), SAME),
        (FENCED, macro(LANGUAGE + IN_A_MACRO), UNCLEAR),
        (macro(IN_A_MACRO), macro(IN_A_MACRO, ' ac:macro-id="7"'), SAME),
        ("Hello", MAIL % "<div>Hello<o:p></o:p></div>", SAME),
        ("hi Bob 🙂", '<p>hi <at id="0">Bob</at> <emoji alt="🙂"></emoji></p>', SAME),
        ("wait... a -- b", "wait\u2026 a \u2013 b", UNCLEAR),
        ("a b \nc\n\n\n\nd", "\ufeffa\xa0b\nc\n\nd", SAME),
        ("[a](https://example.com)", '<a href="https://example.com/">a</a>', SAME),
        (LINK, '<a href="https://out.example/?q=https://example.com/a&amp;s=1">docs</a>', UNCLEAR),
        (FENCED, "<pre>if x:\n\tgo()</pre>", SAME),
    ],
)
def test_a_text_that_a_service_rewrote_is_no_difference(sent, stored, by_words):
    assert Comparison().compare(sent, stored) is UNCLEAR
    assert Comparison("words").compare(sent, stored) is by_words


@pytest.mark.parametrize(
    ("sent", "stored", "by_default", "by_words"),
    [
        ("call __init__", "call init", UNCLEAR, UNCLEAR),
        (r"match \d+\.\d+", r"match \d+.\d+", UNCLEAR, UNCLEAR),
        ("Dear {{name}}", "Dear name", UNCLEAR, UNCLEAR),
        ("- old\n+ new", "+ old\n- new", UNCLEAR, UNCLEAR),
        ("~~do not~~ ship", "<p>do not ship</p>", UNCLEAR, UNCLEAR),
        ("pay 5", "<p>pay <s>5</s></p>", UNCLEAR, UNCLEAR),
        ("10<sup>2</sup>", "102", UNCLEAR, UNCLEAR),
        ("---", "", UNCLEAR, UNCLEAR),
        (CODE, "if x:\ngo()", DIFFERENT, UNCLEAR),
        (FENCED, "<p></p><pre>if x:\ngo()</pre>", DIFFERENT, DIFFERENT),
        (FENCED, document(text("if x:\ngo()"), kind="codeBlock"), DIFFERENT, DIFFERENT),
        ("- [x] paid", "- [ ] paid", DIFFERENT, DIFFERENT),
        ("?a=1&copy=2", "?a=1©=2", DIFFERENT, DIFFERENT),
        ("R&D", "R&amp;amp;D", DIFFERENT, DIFFERENT),
        ("Done ✅", "Done ❌", DIFFERENT, DIFFERENT),
        ("in #dev", "in <#C02|random>", DIFFERENT, DIFFERENT),
        ("# Do not ship", "h1. Do ship", DIFFERENT, DIFFERENT),
        ("Do not ship", MAIL % "Do ship", DIFFERENT, DIFFERENT),
        (LINK, "[docs](https://out.example/?q=https://example.com/b)", DIFFERENT, DIFFERENT),
    ],
)
def test_damage_that_looks_like_markup_is_never_the_same(sent, stored, by_default, by_words):
    assert Comparison().compare(sent, stored) is by_default
    assert Comparison("words").compare(sent, stored) is by_words


TEN = "2027-01-05T10:00:00Z"
UUID = "3b241101-e2bb-4255-8caf-4136c566a962"


@pytest.mark.parametrize(
    ("match", "sent", "stored", "answer"),
    [
        ("equivalent", TEN, "20270105T100000Z", SAME),
        ("equivalent", TEN, "/Date(1799143200000+0100)/", SAME),
        ("equivalent", TEN, "2027/01/05 10:00:00,000 +0000 UTC", SAME),
        ("equivalent", TEN, "2027-01-05T11:00+01:00[Europe/Berlin]", SAME),
        ("equivalent", TEN, "20270106T100000Z", DIFFERENT),
        ("equivalent", "09:30", "09:30:00.000Z", UNCLEAR),
        ("equivalent", "09:30", "09:30:01", DIFFERENT),
        ("equivalent", 1000, "$1,000.00", UNCLEAR),
        ("equivalent", 0.1, 0.10000000149011612, UNCLEAR),
        ("equivalent", 1234567.89, 1234567.875, DIFFERENT),
        ("equivalent", "$5", 5, DIFFERENT),
        ("equivalent", "5", "v5", DIFFERENT),
        ("equivalent", "+4915", 4915, DIFFERENT),
        ("equivalent", True, "TRUE", UNCLEAR),
        ("equivalent", True, "FALSE", DIFFERENT),
        ("equivalent", UUID.upper(), UUID, UNCLEAR),
        ("equivalent", "Bob@Example.com", "bob@example.com", UNCLEAR),
        ("equivalent", "https://example.com", "https://example.com/", UNCLEAR),
        ("equivalent", {"a": 1, "b": None}, {"a": 1, "c": []}, UNCLEAR),
        ("equivalent", {"a": 1}, {"a": 1, "bcc": ["x"]}, DIFFERENT),
        ("equivalent", [{"to": "x"}], [{"to": "x", "id": 1}], UNCLEAR),
        ("equivalent", [{"to": "x", "role": "chair"}], [{"to": "x"}], DIFFERENT),
        ("equivalent", [{}], [{"to": "x"}], DIFFERENT),
        ("number", "50%", 0.5, UNCLEAR),
        ("number", "50%", 5, DIFFERENT),
        ("number", "5 kg", "5000 g", UNCLEAR),
        ("number", "$5", 5000, DIFFERENT),
        ("number", "5 kg", "5000 kg", DIFFERENT),
        ("number", "(5.00)", -5, UNCLEAR),
        ("number", "\N{EN DASH}5", -5, SAME),
        ("number", 1.1, 1.100000023841858, UNCLEAR),
        ("words", ["a", 1], ["b", 1], DIFFERENT),
        ("words", "a", {"type": "unknown", "id": 1}, UNCLEAR),
        ("instant", "2027-01-05T10:00:00.1234Z", "2027-01-05T10:00:00.1Z", DIFFERENT),
        ("set", ["a", "b"], "b;a", UNCLEAR),
        ("set", "a, b", ["a", "b"], UNCLEAR),
        ("set", ["a", "b"], '["a"]', DIFFERENT),
        ("set", [{"to": "x"}], [{"to": "x", "id": 1}], UNCLEAR),
        ("set", ["bug"], [{"name": "bug"}], UNCLEAR),
        ("contains", "b", document(text("a b c")), UNCLEAR),
        ("contains", "d", document(text("a b c")), DIFFERENT),
        ("excludes", "bug", ["Bug"], UNCLEAR),
    ],
)
def test_other_values(match, sent, stored, answer):
    comparison = Comparison(match)
    assert comparison.compare(sent, stored) is answer
    assert comparison.holds(sent, stored) is (answer is SAME)


@pytest.mark.parametrize(
    ("stored", "zone", "answer"),
    [("08", "Europe/Berlin", UNCLEAR), ("07", "Europe/Berlin", DIFFERENT), ("08", None, DIFFERENT)],
)
def test_a_stored_time_with_no_zone_may_be_in_utc(stored, zone, answer):
    comparison = Comparison("instant", zone=zone)
    assert comparison.compare("2027-01-05T09:00", f"2027-01-05T{stored}:00:00.0000000") is answer


@pytest.mark.parametrize(
    ("sent", "stored", "answer"),
    [
        ("C", "C++", UNCLEAR),
        ("C", "C# or Go", UNCLEAR),
        ("12", "at 12:30", UNCLEAR),
        ("/a/b", "/x/a/b", UNCLEAR),
        ("十", "二十", UNCLEAR),
        ("\u0e51", "\u0e51\u0e50", DIFFERENT),
        ("का", "काम", DIFFERENT),
        ("म", "काम", DIFFERENT),
        ("user", "user_id", DIFFERENT),
        ('é "🎉"', r'["\u00e9 \"\ud83c\udf89\""]', UNCLEAR),
        ("a\nb", r"{'note': 'a\nb'}", UNCLEAR),
        ("a\nb", r"a\nb", DIFFERENT),
        ("a b", "x a\nb y", UNCLEAR),
    ],
)
def test_what_a_text_contains_and_excludes(sent, stored, answer):
    assert Comparison("contains").compare(sent, stored) is answer
    assert Comparison("excludes").compare(sent, stored) is answer.opposite


@pytest.mark.parametrize(
    ("match", "sent", "stored", "answer"),
    [
        ("number", "2\N{SUPERSCRIPT TWO}", 22, UNCLEAR),
        ("equivalent", 1.234567, 1.2345670461654663, DIFFERENT),
        ("words", "- [x] done", "- [ ] done", DIFFERENT),
        ("excludes", [], [], SAME),
        ("words", "one\n  two\nthree", "<p>one\ntwo\nthree</p>", SAME),
        ("words", "<p>one\n  two\nthree</p>", "<p>one\ntwo\nthree</p>", UNCLEAR),
    ],
)
def test_values_at_the_edge_of_a_rule(match, sent, stored, answer):
    assert Comparison(match).compare(sent, stored) is answer


def test_an_item_that_may_be_there_rewritten_is_not_excluded():
    assert not Comparison("excludes").holds(["R&D"], ["R&amp;D"])


@pytest.mark.parametrize("match", ["contains", "excludes", "cells"])
def test_an_empty_list_is_no_evidence(match):
    assert Comparison(match).is_vacuous([])
