"""Each match's three answers, on examples."""

import pytest

from fourgate.core import Comparison
from fourgate.core.files import dumps_exactly, loads_exactly
from fourgate.core.readbacks import Agreement

SAME, UNCLEAR, DIFFERENT = Agreement.SAME, Agreement.UNCLEAR, Agreement.DIFFERENT
NINE = "2027-01-05T09:00:00"


def atlassian(*nodes):
    return {"type": "doc", "version": 1, "content": [{"type": "paragraph", "content": [*nodes]}]}


def text(words, **keys):
    return {"type": "text", "text": words, **keys}


@pytest.mark.parametrize(
    ("sent", "stored", "answer"),
    [
        ("R&D", "R&amp;D", UNCLEAR),
        ("Ship **now**", "<p>Ship <strong>now</strong></p>\n", UNCLEAR),
        ("Ship **now**", atlassian(text("Ship now")), UNCLEAR),
        ("Hi @bob 🙂", "Hi <@U024BE7LH> :slightly_smiling_face:", UNCLEAR),
        ("19.90", "19.9", UNCLEAR),
        ("10.00", 10, UNCLEAR),
        ('{"a":1,"b":2}', '{"b": 2, "a": 1}', UNCLEAR),
        ({"a": 1}, '{"a": 1}', UNCLEAR),
        (NINE, "2027-01-05T03:30:00Z", UNCLEAR),
        (f"{NINE}.123456Z", f"{NINE}.123Z", UNCLEAR),
        ("2027-01-05", "2027-01-05T23:59:59Z", UNCLEAR),
        ("", None, UNCLEAR),
        ({"a": ["x & y"]}, {"a": ["x &amp; y"]}, UNCLEAR),
        (["x & y", "z"], ["x &amp; y", "other"], DIFFERENT),
        ("R&D is late", "R&amp;D late", DIFFERENT),
        ("a  b", "a b", DIFFERENT),
        ("if a < b:\n    go()", "if a < b:\ngo()", DIFFERENT),
        ("if a < b:\n    go()", "if a &lt; b:\ngo()", DIFFERENT),
        ("- a\n  - b", "- a\n- b", DIFFERENT),
        ("007", 7, DIFFERENT),
        ("007", "7", DIFFERENT),
        ("-5", "5", DIFFERENT),
        ("Done 🙂", "Done", DIFFERENT),
        ("a List<String> here", "a List here", DIFFERENT),
        (NINE, "2027-01-06T09:00:00Z", DIFFERENT),
        (NINE, "2027-01-05T09:07:00Z", DIFFERENT),
        (f"{NINE}Z", "2027-01-05T10:00:00Z", DIFFERENT),
        (True, 1, DIFFERENT),
        ("a", None, DIFFERENT),
    ],
)
def test_by_default_a_rewriting_is_unclear_and_damage_is_different(sent, stored, answer):
    assert Comparison().compare(sent, stored) is answer
    assert Comparison("exact").compare(sent, stored) is DIFFERENT


LINK = {"type": "link", "attrs": {"href": "https://example.com/1"}}


@pytest.mark.parametrize(
    ("sent", "stored", "answer"),
    [
        ("**a** and ~~b~~", "*a* and ~b~", SAME),
        ("# Plan\n\n1. a\n1. b", "<h1>Plan</h1><ol><li>a</li><li>b</li></ol>", SAME),
        ("- a\n- b", "• a\n• b", SAME),
        ("| a | b |\n|-|-|\n| 1 | 2 |", "<table><tr><th>a<th>b<tr><td>1<td>2</table>", SAME),
        ("```\nif a < b: *c*\n```", "<pre><code>if a &lt; b: *c*</code></pre>", SAME),
        ("use <b>, not <i>", "use &lt;b&gt;, not &lt;i&gt;", SAME),
        ("mail a@example.com", "mail <mailto:a@example.com|a@example.com>", SAME),
        ("in #general", "in <#C024|general>", SAME),
        ("[docs](https://example.com/1)", "<https://example.com/1|docs>", SAME),
        ("[docs](https://example.com/1)", atlassian(text("docs", marks=[LINK])), SAME),
        ("Ship **now**", [{"plain_text": "Ship "}, {"plain_text": "now"}], SAME),
        ("Ship **now**", ["Ship ", "now"], SAME),
        ("Ship **now**", '{"ops": [{"insert": "Ship "}, {"insert": "now\\n"}]}', SAME),
        ("a\nb", {"blocks": [{"type": "unstyled", "text": t} for t in "ab"]}, SAME),
        ("", None, SAME),
        ("[docs](https://example.com/1)", "docs", UNCLEAR),
        ("- a\n- b", "a\nb", UNCLEAR),
        ("|a|\n|-|\n|b|c|", "|a|\n|-|\n|b|d|", UNCLEAR),
        ("> 5", "5", UNCLEAR),
        ("2*3*4", "234", UNCLEAR),
        ("a", {"unknown": {"shape": "a"}}, UNCLEAR),
        ("[docs](https://example.com/1)", "<https://example.com/2|docs>", DIFFERENT),
        ("the <b> tag", "the tag", DIFFERENT),
        ("a <script>b</script>", "a", DIFFERENT),
        ("a <!-- b -->", "a", DIFFERENT),
        ("a\n\n[b]: c", "a", DIFFERENT),
        ("not able", "notable", DIFFERENT),
        ("1.5", "1. 5", DIFFERENT),
        ("a b", "b a", DIFFERENT),
        ("a", None, DIFFERENT),
    ],
)
def test_words(sent, stored, answer):
    assert Comparison("words").compare(sent, stored) is answer


@pytest.mark.parametrize(
    ("sent", "stored", "tolerance", "answer"),
    [
        ("1e3", "1,000.00", 0, SAME),
        ("1.234,50", 1234.5, 0, SAME),
        ("+007", 7, 0, SAME),
        ("\uff11\uff12", 12, 0, SAME),
        (["1.0", 2], [1, "2.0"], 0, SAME),
        (1.0, 1.1, 0.1, SAME),
        (1.0, 1.11, 0.1, DIFFERENT),
        ("$5", 5, 0, UNCLEAR),
        ("1,000", 1, 0, UNCLEAR),
        ("(5.00) owed to us", -5, 0, UNCLEAR),
        ("1e999999999999", "1e-999999999999", 1, DIFFERENT),
        ("\N{MINUS SIGN}5", 5, 0, DIFFERENT),
        (0, None, 0, DIFFERENT),
        (1, True, 0, DIFFERENT),
    ],
)
def test_number(sent, stored, tolerance, answer):
    assert Comparison("number", tolerance=tolerance).compare(sent, stored) is answer


@pytest.mark.parametrize("match", ["exact", "equivalent", "number", "json", "set", "contains"])
@pytest.mark.parametrize(
    ("sent", "stored", "answer"),
    [
        ("1.000000000000000001", "1.0000000000000000010", SAME),
        ("1.000000000000000001", "1", DIFFERENT),
        ("1.000000000000000001", "1.000000000000000002", DIFFERENT),
        ("9007199254740993", "9007199254740992.0", DIFFERENT),
        ("9007199254740993.0", "9007199254740993", SAME),
        ("1e-400", "0", DIFFERENT),
        ("1e400", "2e400", DIFFERENT),
        ("0.1", "0.10000000000000001", UNCLEAR),  # one float, as C prints it
    ],
)
def test_numbers_are_compared_by_the_digits_that_came(match, sent, stored, answer):
    assert Comparison(match).compare(loads_exactly(sent), loads_exactly(stored)) is answer


def test_a_number_is_written_out_as_it_came():
    written = '{"a": [1.000000000000000001, 0.5, "x", null]}'
    assert dumps_exactly(loads_exactly(written)) == written


@pytest.mark.parametrize(
    ("sent", "stored", "zone", "answer"),
    [
        ("2027-07-05T09:00", "2027-07-05T07:00Z", "Europe/Berlin", SAME),
        ("2027-01-05T08:00Z", NINE, "Europe/Berlin", SAME),
        ("2027-01-05", "2027-01-04T15:00Z", "Asia/Tokyo", SAME),
        (f"{NINE}Z", 1799139600, None, SAME),
        (f"{NINE}.25Z", 1799139600250, None, SAME),
        ("2027-10-31T02:30", "2027-10-31T00:30Z", "Europe/Berlin", UNCLEAR),  # it comes twice
        (NINE, "2027-01-05T08:00Z", None, UNCLEAR),
        (NINE, "2027-01-05T08:00Z", "W. Europe Standard Time", UNCLEAR),
        (NINE, "2027-01-05T08:00Z", "../Berlin", UNCLEAR),
        (NINE, "5 January, 9 am", None, UNCLEAR),
        (NINE, f"{NINE}Z", "Europe/Berlin", DIFFERENT),
        (NINE, None, None, DIFFERENT),
    ],
)
def test_instant(sent, stored, zone, answer):
    assert Comparison("instant", zone=zone).compare(sent, stored) is answer


@pytest.mark.parametrize(
    ("sent", "stored", "answer"),
    [
        ("user:1", "user:1, user:2", SAME),
        ("ship it", "We ship it.", SAME),
        ("42", "/issues/42", SAME),
        ("发货", "今天发货吧", SAME),
        ("订单1", "见订单1号", SAME),
        ("a & b", "> a &amp; b", UNCLEAR),
        ("5", "-5", UNCLEAR),
        ("1", "1.5", UNCLEAR),
        ("can", "can't", UNCLEAR),
        ("a@example.com", "a@example.com.au", UNCLEAR),
        ("user:1", "user:1:name", UNCLEAR),
        ("user:1", "user:10", DIFFERENT),
        ("user:1", "superuser:1", DIFFERENT),
        ("订单1", "见订单10号", DIFFERENT),
        ("a", ["a &amp; b"], DIFFERENT),
        ("a & b", ["a &amp; b"], UNCLEAR),
    ],
)
def test_contains_takes_whole_tokens_and_excludes_is_its_opposite(sent, stored, answer):
    assert Comparison("contains").compare(sent, stored) is answer
    assert Comparison("excludes").compare(sent, stored) is answer.opposite
