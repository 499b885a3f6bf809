"""Seeded damage to JSON values and to bytes. FOURGATE_FUZZ=100 runs 100 times as many seeds."""

import os
import random

import pytest

ODD = [
    *(None, True, False, 0, 1, -1, 1.5, 10**400, -(10**400), float("inf"), float("nan")),
    *("", " ", "1", "-", "٣", "²", "\0", "\ud800", "\r\n", "a" * 300, "a/../b", "%", "[", "("),
    *("*", "#", ".", "a.*.0", "{", "{a}", "{0}", "{a.b}", "{a!r}", "file:///\0", "9" * 5000),
]
_BYTES = [
    b"",
    b"\xff",
    b"\0",
    b"\r",
    b"\xef\xbb\xbf",
    b"//",
    b"/*",
    *(bytes([c]) for c in b'{}[]",:\\= #'),
]


@pytest.fixture(params=range(3 * int(os.environ.get("FOURGATE_FUZZ", "1"))))
def chance(request):
    return random.Random(request.param)


def junk(chance, words=("a",), depth=2):
    """Any JSON value. `words` are keys and texts that mean something to the code under test."""
    roll = chance.random()
    if depth and roll < 0.15:
        return [junk(chance, words, depth - 1) for _ in range(chance.randrange(3))]
    if depth and roll < 0.3:
        keys = chance.choices(words, k=chance.randrange(3))
        return {key: junk(chance, words, depth - 1) for key in keys}
    return chance.choice(words if roll < 0.5 else ODD)


def words_in(value):
    if isinstance(value, dict):
        return sorted({*value, *words_in([*value.values()])})
    if isinstance(value, list):
        return sorted({word for member in value for word in words_in(member)})
    return [value] if isinstance(value, str) else []


def mutated(chance, value, words):
    """A copy in which one place is replaced, removed, renamed or added."""
    roll = chance.random()
    if not isinstance(value, dict | list) or not value or roll < 0.05:
        return junk(chance, words)
    copy = value.copy()
    place = chance.choice([*copy]) if isinstance(copy, dict) else chance.randrange(len(copy))
    if roll < 0.12:
        del copy[place]
    elif roll < 0.25 and isinstance(copy, dict):
        key = junk(chance, words, 0)
        copy[str(key)] = copy.pop(place) if roll < 0.16 else junk(chance, words)
    else:
        copy[place] = mutated(chance, copy[place], words)
    return copy


def damaged(chance, data):
    start = chance.randrange(len(data) + 1)
    return data[:start] + chance.choice(_BYTES) + data[start + chance.choice([0, 1, 1, 9]) :]
