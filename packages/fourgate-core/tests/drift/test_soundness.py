"""Random schemas and edits, with the `jsonschema` validator as the judge."""

import copy
import json
import random

import pytest
from jsonschema.validators import validator_for

from fourgate.core.drift import ChangeKind, Risk, diff_tool, witness

NAMES = ["a", "b", "xa"]
SCALARS = [None, True, False, -1, 0, 1, 1.0, 1.5, 2, 3, 4, "", "a", "b", "ab", "abc"]
TYPES = ["string", "integer", "number", "boolean", "null", "array", "object"]
DIALECTS = [
    "https://json-schema.org/draft/2020-12/schema",
    "http://json-schema.org/draft-07/schema#",
]


def keyword(rng, depth, may_refer):
    """A reference is allowed only below a property or an item, so that validation ends."""

    def beside():
        return schema(rng, depth - 1, may_refer)

    def below():
        return schema(rng, depth - 1, True)

    def names():
        return rng.sample(NAMES, rng.randint(1, 2))

    def pick(words):
        return rng.choice(words.split())

    options = [
        lambda: {"type": rng.choice(TYPES)},
        lambda: {"type": rng.sample(TYPES, rng.randint(2, 4))},
        lambda: {"enum": rng.sample([*SCALARS, [], {}, {"a": 1}], rng.randint(1, 4))},
        lambda: {"const": rng.choice(SCALARS)},
        lambda: {pick("minimum maximum exclusiveMinimum exclusiveMaximum"): rng.randint(0, 6) / 2},
        lambda: {pick("min max") + pick("Length Items Properties Contains"): rng.randint(0, 2)},
        lambda: {"multipleOf": rng.choice([0.5, 1, 2, 4])},
        lambda: {"pattern": pick("^a b$")},
        lambda: {"required": names()},
        lambda: {"uniqueItems": rng.random() < 0.7},
        lambda: {pick("dependentRequired dependencies"): {rng.choice(NAMES): names()}},
        lambda: {"additionalProperties": rng.random() < 0.3},
    ]
    if may_refer:
        options += 2 * [lambda: {"$ref": f"#/$defs/{pick('p q')}"}]
    if depth > 0:
        options += 3 * [
            lambda: {"properties": {name: below() for name in names()}},
            lambda: {pick("anyOf oneOf allOf"): [beside() for _ in range(rng.randint(1, 3))]},
        ]
        options += [
            lambda: {pick("items contains unevaluatedItems"): below()},
            lambda: {pick("additionalProperties unevaluatedProperties propertyNames"): below()},
            lambda: {"prefixItems": [below() for _ in range(rng.randint(1, 2))]},
            lambda: {"patternProperties": {pick("^x a"): below()}},
            lambda: {pick("dependentSchemas dependencies"): {rng.choice(NAMES): beside()}},
            lambda: {"not": beside()},
            lambda: {"if": beside(), pick("then else"): beside()},
        ]
    return rng.choice(options)()


def schema(rng, depth, may_refer):
    if rng.random() < 0.05:
        return rng.random() < 0.5
    parts = [keyword(rng, depth, may_refer) for _ in range(rng.randint(1, 3))]
    return {key: value for part in parts for key, value in part.items()}


def subschemas(node):
    if not isinstance(node, dict):
        return
    yield node
    for key, value in node.items():
        if key in ("properties", "patternProperties", "dependentSchemas", "dependencies", "$defs"):
            members = value.values()
        else:
            members = value if isinstance(value, list) else [value]
        for member in members if key not in ("const", "enum", "dependentRequired") else ():
            yield from subschemas(member)


def edited(rng, root):
    root = copy.deepcopy(root)
    if rng.random() < 0.1:
        root["$schema"] = rng.choice(DIALECTS)
    for _ in range(rng.randint(1, 2)):
        parts = [root["properties"]["v"], *root["$defs"].values()]
        node = rng.choice([each for part in parts for each in subschemas(part)] or [{}])
        key = rng.choice([*node, None])
        if key is None:
            node.update(keyword(rng, 1, False))
        elif key in ("anyOf", "oneOf") and rng.random() < 0.6:
            branches = [*node.pop(key), schema(rng, 1, False)]
            node[rng.choice(["anyOf", "oneOf"])] = rng.sample(branches, len(branches))
        elif rng.random() < 0.5:
            del node[key]
        else:
            tries = (keyword(rng, 1, False) for _ in range(40))
            node.update(next((each for each in tries if key in each), {}))
    return root


def value(rng, depth=2):
    roll = rng.random()
    if depth == 0 or roll < 0.35:
        return rng.choice(SCALARS)
    if roll < 0.6:
        return [value(rng, depth - 1) for _ in range(rng.randint(0, 3))]
    return {name: value(rng, depth - 1) for name in rng.sample([*NAMES, "z"], rng.randint(0, 3))}


def trial(seed):
    """How many witnesses one random edit got, and whether it was let through."""
    rng = random.Random(seed)
    before = {
        "$schema": rng.choice([*DIALECTS, DIALECTS[0]]),
        "properties": {"v": schema(rng, 2, True)},
        "$defs": {"p": schema(rng, 1, False), "q": schema(rng, 2, False)},
    }
    after = edited(rng, before)
    old, new = ({"name": "t", "inputSchema": each} for each in (before, after))
    was, now = (validator_for(each)(each) for each in (before, after))
    changes = diff_tool(old, new)
    kinds = {change.kind for change in changes}
    assert ChangeKind.INTERNAL_ERROR not in kinds, seed
    witnesses = [each for change in changes[:3] if (each := witness(old, new, change)) is not None]
    for arguments in witnesses:
        assert was.is_valid(arguments) and not now.is_valid(arguments), seed
    if any(kind.risk is not Risk.BENIGN for kind in kinds - {ChangeKind.SCHEMA_NOTE_CHANGED}):
        return len(witnesses), False
    declared = {c.steps[-1] for c in changes if c.kind is ChangeKind.ADDED_OPTIONAL_PARAM}
    for each in [*SCALARS, *(value(rng) for _ in range(80))]:
        if not any(f'"{name}":' in json.dumps(each) for name in declared):
            assert now.is_valid({"v": each}) or not was.is_valid({"v": each}), (seed, each)
    return 0, True


@pytest.mark.parametrize("batch", range(4))
def test_nothing_benign_rejects_old_arguments_and_no_witness_is_false(batch):
    witnesses, passed = zip(*(trial(250 * batch + seed) for seed in range(250)), strict=True)
    assert sum(witnesses) > 20
    assert sum(passed) > 100
