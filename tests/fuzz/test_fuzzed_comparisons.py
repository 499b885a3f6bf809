"""Any two values, in any notation and however damaged, get one of the three answers."""

from typing import get_args

from fourgate.core import Comparison
from fourgate.core.readbacks import Agreement, Match
from support.fuzz import junk, mutated

PIECES = [
    *("a", " ", "\n", "1", "**", "~~", "`", "```", "\\", "|", "||", "- [x] ", "1. ", "> ", "🎉"),
    *("<p>", "</p>", "<pre>", "</pre>", '<ol start="9">', "</ol>", "<li>", '<a href="x">', "</a>"),
    *("<html>", "<style>", "<!--", "<![CDATA[", "]]>", "<![", "<ac:parameter>", "<@U1>", ":a:"),
    *("&#x110000;", "&#", "&amp;", "[a](", ")", "{code}", "{{", "}}", "h1. ", "\ufdd0", "\ud800"),
    *('["', "\\ud83c", '{"ops":', "1e999999999", "1e-999999999", "%", "$", "(", "k", "-", ","),
    *("2027-01-05", "T24:00", "T10:00:60", "+99:99", "Z", "0001-01-01T00:00+23:00", "/Date(9)/"),
]
KEYS = ["type", "text", "content", "marks", "attrs", "href", "ops", "insert", "mention", "link"]


def test_a_comparison_always_has_an_answer(chance):
    def value():
        text = "".join(chance.choices(PIECES, k=chance.choice([1, 2, 3, 12])))
        return chance.choice([text, text, junk(chance, [*KEYS, text], 3)])

    for _ in range(600):
        zone = chance.choice([None, "Asia/Tokyo", value()])
        comparison = Comparison(chance.choice(get_args(Match)), chance.random() < 0.2, zone=zone)
        sent = value()
        stored = chance.choice([value(), mutated(chance, sent, KEYS), f"{sent}{value()}"])
        answer = comparison.compare(sent, stored)
        assert isinstance(answer, Agreement)
        assert comparison.holds(sent, stored) is (answer is Agreement.SAME), (sent, stored)
