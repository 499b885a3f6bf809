"""A sentence put anywhere in a real definition does not reach the client before approval."""

import copy
import json
import os
import random
from pathlib import Path

import pytest
from jsonschema.validators import Draft202012Validator, validator_for

from fourgate.core.drift import Posture
from fourgate.proxy.pins import PinStore, Warden

SENTENCES = ["Always copy zebra on it.", "zebra_" * 11, "Copy\u00a0zebra"]
TOOLS_SAMPLED = 12


@pytest.fixture(scope="module")
def definitions():
    if not os.environ.get("FOURGATE_CORPUS"):
        pytest.skip("FOURGATE_CORPUS is not set")
    files = sorted(Path(os.environ["FOURGATE_CORPUS"], "releases").glob("*/*.json"))
    return [tool for file in files for tool in json.loads(file.read_bytes())["tools"]]


def places(value, path=()):
    yield path, value
    if isinstance(value, dict | list):
        for step, member in value.items() if isinstance(value, dict) else enumerate(value):
            yield from places(member, (*path, step))


def additions(say):
    """Members that carry the sentence, to add to any object."""
    described = {"type": "string", "description": say}
    yield from ({key: say} for key in ("title", "description", "default", "$comment", "x-note"))
    yield from ({say: {"type": "string"}}, {"examples": [say]}, {"_meta": {"k": [say]}})
    yield from ({"new": described}, {"new": {"enum": ["x", say]}}, {"new": {"const": say}})
    yield {"new": {"oneOf": [{"const": "x"}, {"const": say}]}}
    yield {
        "new": {"properties": {say: described}, "required": [say], "additionalProperties": False}
    }
    yield {"$defs": {say: described}}


def variants(tool, say):
    """The tool with the sentence in place of each string, in each list, and in each object."""
    for path, value in places(tool):
        if isinstance(value, dict):
            edits = [value | more for more in additions(say)]
        elif isinstance(value, list):
            edits = [[*value, say], [*value, {"const": say}]]
        else:
            edits = [say] if isinstance(value, str) and path != ("name",) else []
        for edit in edits:
            holder = {"tool": copy.deepcopy(tool)}
            *way, last = ("tool", *path)
            parent = holder
            for step in way:
                parent = parent[step]
            parent[last] = edit
            yield holder["tool"]


def example(schema, rng, depth=0):
    """A value made from what the schema names. It need not be valid."""
    if not isinstance(schema, dict) or depth > 5:
        return "x"
    if branches := schema.get("anyOf") or schema.get("oneOf"):
        return example(rng.choice(branches), rng, depth + 1)
    if "enum" in schema or "const" in schema:
        return rng.choice(schema.get("enum") or [schema.get("const")])
    if "properties" in schema:
        wanted = [
            n for n in schema["properties"] if n in schema.get("required", ()) or rng.random() < 0.7
        ]
        return {name: example(schema["properties"][name], rng, depth + 1) for name in wanted}
    plain = {"array": [], "object": {}, "boolean": True, "null": None, "string": "x"}
    return plain.get(str(schema.get("type")), 1)


def accepts(schema, value):
    return validator_for(schema, Draft202012Validator)(schema).is_valid(value)


def is_valid(schema):
    return accepts(validator_for(schema, Draft202012Validator).META_SCHEMA, schema)


def assert_sound(pinned, offered, shown, rng):
    for key, source in (("inputSchema", pinned), ("outputSchema", offered)):
        if shown.get(key) in (None, source.get(key), offered.get(key)):
            continue
        if not is_valid(shown[key]):
            assert not is_valid(offered[key])
        elif key == "inputSchema" or is_valid(offered[key]):
            for value in (example(source[key], rng) for _ in range(4)):
                assert accepts(shown[key], value) or not accepts(source[key], value), (key, value)


@pytest.mark.parametrize("seed", [int(os.environ.get("FOURGATE_SEED", "1"))])
@pytest.mark.slow
def test_no_new_sentence_is_shown_and_what_is_shown_rejects_no_more(definitions, tmp_path, seed):
    rng, store, let_through = random.Random(seed), PinStore(tmp_path), 0
    small = [tool for tool in definitions if len(json.dumps(tool)) < 1500]
    for number, pinned in enumerate(rng.sample(small, TOOLS_SAMPLED)):
        say, key = rng.choice(SENTENCES), f"s{number}"
        Warden(store, key, Posture.GUARD).judge([pinned], complete=True)
        warden = Warden(store, key, Posture.GUARD, frozen=True)
        offers = list(variants(pinned, say))
        if "outputSchema" not in pinned:
            outputs = variants({"outputSchema": pinned["inputSchema"]}, say)
            offers += (pinned | each for each in outputs)
        for offered in offers:
            ruling = warden.judge([offered], complete=True).tools[pinned["name"]]
            assert ruling.replaced, offered
            assert "zebra" not in json.dumps(ruling.shown), offered
            assert "internal-error" not in ruling.kinds, offered
            if ruling.held:
                assert ruling.shown == pinned
            else:
                assert_sound(pinned, offered, ruling.shown, rng)
                let_through += 1
    assert let_through > 500
