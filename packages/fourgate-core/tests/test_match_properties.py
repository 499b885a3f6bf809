"""For each match: a harmless rewriting never differs, and damage is never the same."""

import html
import json
import random
import unicodedata
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from email.utils import format_datetime
from zoneinfo import ZoneInfo

import pytest

from fourgate.core import Comparison
from fourgate.core.files import loads_exactly
from fourgate.core.readbacks import Agreement

ROUNDS = 150
# Each script's words, and what stands between two of them.
SCRIPTS = {
    "English": (["ship", "not", "today", "café", "R&D", "it's", "user_id", "<ok>"], " "),
    "Chinese": (["今天", "不", "发货", "客户", "已经", "退款", "。"], ""),
    "Thai": (["วันนี้", "ไม่", "ส่ง", "ลูกค้า", "แล้ว"], ""),
}
SIGNS = ["-", "+", "%", "$", "<", ">", "=", "!", "≥", "&"]
in_each_script = pytest.mark.parametrize("script", SCRIPTS)


def sentence(chance, script):
    """Its pieces: words, and one number that has a sign."""
    pieces = chance.choices(SCRIPTS[script][0], k=chance.randint(3, 7))
    pieces.insert(
        chance.randrange(1, len(pieces)), f"{chance.choice(SIGNS)}{chance.randint(10, 999)}"
    )
    return pieces


def damaged(chance, script, pieces):
    """With one word, digit or sign dropped or changed."""
    at = chance.randrange(len(pieces))
    piece = pieces[at]
    choices = ["", *(word for word in SCRIPTS[script][0] if word != piece)]
    if piece[-1].isdigit():
        other_sign = chance.choice([sign for sign in SIGNS if sign != piece[0]])
        other_digit = (int(piece[-1]) + 1) % 10
        choices = [piece[1:], other_sign + piece[1:], piece[:-1], f"{piece[:-1]}{other_digit}"]
    return [*pieces[:at], chance.choice(choices), *pieces[at + 1 :]]


def escaped(words):
    return html.escape(words, quote=False)


def as_document(head, tail):
    runs = [
        {"type": "text", "text": head, "marks": [{"type": "strong"}]},
        {"type": "text", "text": tail},
    ]
    return {"type": "doc", "content": [{"type": "paragraph", "content": runs}]}


# Each takes the first piece, which it shows in bold if it can, and the rest.
NOTATIONS = {
    "plain": lambda head, tail: head + tail,
    "Markdown": lambda head, tail: f"**{head}**{tail}",
    "HTML": lambda head, tail: f"<p><b>{html.escape(head)}</b>{html.escape(tail)}</p>\n",
    "chat": lambda head, tail: f"*{escaped(head)}*{escaped(tail)}",
    "entities": lambda head, tail: (
        escaped(head + tail).encode("ascii", "xmlcharrefreplace").decode()
    ),
    "decomposed": lambda head, tail: unicodedata.normalize("NFD", f" {head}{tail}\r\n"),
    "document": as_document,
}


def written(notation, script, pieces):
    head, *tail = filter(None, pieces)
    return NOTATIONS[notation](head, "".join(SCRIPTS[script][1] + piece for piece in tail))


@in_each_script
@pytest.mark.parametrize("match", ["equivalent", "words", "set", "contains"])
def test_texts_in_any_notation(script, match):
    chance, comparison = random.Random(script), Comparison(match)
    for _ in range(ROUNDS):
        pieces, notation = sentence(chance, script), chance.choice([*NOTATIONS])
        sent = written(chance.choice(["plain", "Markdown"]), script, pieces)
        kept, lost = (
            written(notation, script, p) for p in (pieces, damaged(chance, script, pieces))
        )
        if match == "set":
            sent, kept, lost = [sent, "other"], ["other", kept], ["other", lost]
        if match == "contains" and notation != "document":
            kept, lost = f"Note\n\n{kept}\n\nSent", f"Note\n\n{lost}\n\nSent"
        assert comparison.compare(sent, kept) is not Agreement.DIFFERENT, (sent, kept)
        assert comparison.compare(sent, lost) is not Agreement.SAME, (sent, lost)


@in_each_script
def test_excludes_never_passes_what_is_still_there_nor_fails_what_has_gone(script):
    chance, comparison = random.Random(script), Comparison("excludes")
    for _ in range(ROUNDS):
        pieces, notation = sentence(chance, script), chance.choice([*NOTATIONS][:-1])
        sent, other = (
            written("plain", script, p) for p in (pieces, damaged(chance, script, pieces))
        )
        still_there = written(notation, script, pieces)
        assert comparison.compare([sent], [other, still_there]) is not Agreement.SAME
        assert comparison.compare([sent], [other]) is not Agreement.DIFFERENT


@in_each_script
@pytest.mark.parametrize("match", ["equivalent", "exact", "json"])
def test_json_however_it_is_spelled(script, match):
    chance, comparison = random.Random(script), Comparison(match)

    def spelled(pieces):
        value = dict(chance.sample([("text", "".join(pieces)), ("n", [1.5, None])], 2))
        text = json.dumps(
            value, ensure_ascii=chance.random() < 0.5, indent=chance.choice([None, 2])
        )
        return value if match == "exact" else chance.choice([value, text])

    least = Agreement.UNCLEAR if match == "equivalent" else Agreement.SAME
    for _ in range(ROUNDS):
        pieces = sentence(chance, script)
        assert comparison.compare(spelled(pieces), spelled(pieces)) >= least
        lost = spelled(damaged(chance, script, pieces))
        assert comparison.compare(spelled(pieces), lost) is not Agreement.SAME


WIDE, THAI = (
    str.maketrans("0123456789", "".join(chr(zero + n) for n in range(10)))
    for zero in (0xFF10, 0xE50)
)
PLAIN_SPELLINGS = [str, lambda n: f"{n:f}00", lambda n: loads_exactly(str(n)), lambda n: f"{n:e}"]
OTHER_SPELLINGS = [
    lambda n: f"{n:+,f}",
    lambda n: str(n).translate(WIDE),
    lambda n: str(n).translate(THAI),
]


@pytest.mark.parametrize("match", ["equivalent", "number", "json"])
def test_amounts_however_they_are_spelled(match):
    chance, comparison = random.Random(match), Comparison(match)
    spellings = PLAIN_SPELLINGS + OTHER_SPELLINGS * (match == "number")
    least = Agreement.UNCLEAR if match == "equivalent" else Agreement.SAME
    for _ in range(4 * ROUNDS):
        whole, part = ("".join(chance.choices("123456789", k=chance.randint(2, 14))) for _ in "ab")
        digits = f"{whole}.{part}"
        wrong = chance.choice([f"-{digits}", digits[:-1], digits[1:], f"{digits[:-1]}0"])
        sent, kept, lost = (chance.choice(spellings)(Decimal(n)) for n in (digits, digits, wrong))
        assert comparison.compare(sent, kept) >= least, (sent, kept)
        assert comparison.compare(sent, lost) is not Agreement.SAME, (sent, lost)


@pytest.mark.parametrize("match", ["equivalent", "instant"])
@pytest.mark.parametrize("zone", ["Europe/Berlin", "Asia/Kathmandu", "America/St_Johns"])
def test_moments_however_they_are_spelled(match, zone):
    chance, comparison = random.Random(zone), Comparison(match, zone=zone)
    spellings = [
        lambda time: time.isoformat().replace("+00:00", ".000Z"),
        lambda time: time.astimezone(ZoneInfo(zone)).isoformat(" "),
        lambda time: time.astimezone(ZoneInfo(zone)).replace(tzinfo=None).isoformat(),
        lambda time: format_datetime(time, usegmt=True),
    ]
    for _ in range(ROUNDS):
        time = datetime(2027, 1, 1, tzinfo=UTC) + timedelta(seconds=chance.randrange(10**8))
        wrong = time + timedelta(seconds=chance.choice([1, -10, 60, 3600, -86_400]))
        sent, kept, lost = (chance.choice(spellings)(each) for each in (time, time, wrong))
        assert comparison.compare(sent, kept) is not Agreement.DIFFERENT, (sent, kept)
        assert comparison.compare(sent, lost) is not Agreement.SAME, (sent, lost)
