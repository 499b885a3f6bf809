"""The JSON editor, on seeded random documents in random layouts."""

import json
import random
import re
from contextlib import suppress

import pytest

from fourgate.cli.wiring import jsonc
from fourgate.cli.wiring.documents import patch

SCALARS = ["a", "b", "", "//x", "/*", 'q"\\', "zoë,]", "C:\\new", 7, -2.5e3, None]
SEEDS = range(10)


def value(rng, depth=0):
    kind = rng.random() if depth else 0
    if depth > 2 or kind > 0.6:
        return rng.choice(SCALARS)
    if kind > 0.3:
        return [value(rng, depth + 1) for _ in range(rng.randrange(4))]
    return {key: value(rng, depth + 1) for key in rng.sample("abcd", rng.randrange(5))}


def written(rng, data):
    def gap():
        return rng.choice(["", "", " ", "\n  ", "\r\n\t", ' // #, "]\n', "/* #} */", "\n// #\n  "])

    if not isinstance(data, dict | list):
        return json.dumps(data, ensure_ascii=rng.random() < 0.5)
    if isinstance(data, dict):
        ends, items = "{}", [f'"{key}": {written(rng, each)}' for key, each in data.items()]
    else:
        ends, items = "[]", [written(rng, each) for each in data]
    body = ",".join(gap() + item + gap() for item in items)
    return ends[0] + body + ("," if items and rng.random() < 0.3 else "") + gap() + ends[1]


def patched(text, old, new):
    editor = jsonc.Editor(text)
    patch(editor, (), old, new)
    return editor.text


@pytest.mark.parametrize("seed", SEEDS)
def test_any_object_in_any_layout_becomes_any_other(seed):
    rng = random.Random(seed)
    for _ in range(200):
        old, new = value(rng), value(rng)
        text = written(rng, old)
        assert jsonc.parse(text).value == old
        assert patched(text, old, old) == text
        assert jsonc.parse(patched(text, old, new)).value == new
        # Strict JSON stays strict, for the clients that take nothing else.
        strict = json.dumps(old, indent=rng.choice([None, 2]))
        assert json.loads(patched(strict, old, new)) == new


@pytest.mark.parametrize("seed", SEEDS)
def test_adding_and_removing_again_gives_the_same_text(seed):
    rng = random.Random(seed)
    for _ in range(200):
        old = value(rng)
        new = {k: ["x", "y", *v] if isinstance(v, list) else v for k, v in old.items()} | {"e": 1}
        text = written(rng, old)
        longer = patched(text, old, new)
        assert longer.count("#") == text.count("#")
        restored = patched(longer, new, old)
        assert re.sub(r"\s", "", restored) == re.sub(r"\s", "", text)
        for strict in (json.dumps(old), json.dumps(old, indent=2)):
            assert patched(patched(strict, old, new), new, old) == strict


@pytest.mark.parametrize("seed", SEEDS)
def test_damaged_text_is_refused_or_read_as_the_standard_library_reads_it(seed):
    rng = random.Random(seed)
    for _ in range(300):
        text = json.dumps(value(rng))
        at = rng.randrange(len(text))
        text = text[:at] + rng.choice(["", *'{}[]:"1 ']) + text[at + 1 :]
        with suppress(json.JSONDecodeError):
            found = jsonc.parse(text).value
            assert found == json.loads(re.sub(r", *([]}])(?![\"])", r"\1", text))


def test_a_comment_that_ends_in_a_lone_carriage_return_does_not_swallow_the_bracket():
    text = patched('{"a": [// note\r1]}', {"a": [1]}, {"a": []})
    assert jsonc.parse(text).value == {"a": []}
