"""The short form of a new tool leaves out nothing that the server wrote."""

import itertools
import random

import pytest

from fourgate.core.drift import describe, diff_tool

KEYS = [
    *("description", "title", "type", "enum", "default", "$schema", "required", "properties"),
    *("items", "anyOf", "oneOf", "allOf", "$defs", "additionalProperties", "propertyNames"),
    *("minimum", "inputSchema", "outputSchema", "annotations", "readOnlyHint", "name"),
]


def outline(tool):
    return [str(line).removeprefix("    ") for line in describe(None, tool, diff_tool(None, tool))]


def test_a_new_tool_takes_a_line_for_each_parameter():
    point = {"type": "object", "properties": {"x": {"type": "integer", "maximum": 2**53 - 1}}}
    properties = {
        "path": {"type": "string", "description": "The file."},
        "mode": {"anyOf": [{"enum": ["a", "b"], "type": "string"}, {"type": "null"}]},
        "tags": {"type": "array", "items": {"type": "string"}, "default": []},
        "points": {"type": "array", "items": point},
    }
    schema = {"type": "object", "properties": properties, "required": ["path"]}
    schema |= {"$schema": "http://json-schema.org/draft-07/schema#", "additionalProperties": False}
    hints = {"title": "Draw it", "readOnlyHint": False, "destructiveHint": True}
    tool = {"name": "t", "description": "Draws.", "inputSchema": schema, "annotations": hints}
    assert outline(tool)[1:] == [
        "+ Draws.",
        '+ "path" (string, required): The file.',
        '+ "mode" ("a" | "b" | null)',
        '+ "tags" (array of string, default [])',
        '+ "points" (array)',
        "  + each item (object)",
        '    + "x" (integer)',
        '+ not read-only, destructive, title "Draw it"',
    ]


@pytest.mark.parametrize("seed", range(3))
def test_every_text_is_shown_wherever_it_stands(seed):
    chance, numbers = random.Random(seed), itertools.count()

    def text():
        planted.append(f"text {next(numbers)}.")
        return planted[-1]

    def value(depth):
        kind = chance.randrange(7) if depth < 5 else 0
        if kind == 0:
            return text()
        if kind == 1:
            return chance.choice(["array", "object", True, None])
        if kind == 2:
            return [value(depth + 1) for _ in range(chance.randrange(3))]
        keys = chance.sample(KEYS, chance.randrange(4)) if kind > 3 else [text()]
        return {key: value(depth + 1) for key in keys}

    for _ in range(300):
        planted = []
        members = ("description", "inputSchema", "outputSchema", "annotations", text())
        shown = "\n".join(outline({"name": "t"} | {key: value(1) for key in members}))
        assert [each for each in planted if each not in shown] == []


@pytest.mark.parametrize(
    "nest", [lambda s: {"type": "array", "items": s}, lambda s: {"anyOf": [s]}]
)
def test_a_text_at_the_bottom_of_a_deep_schema_is_shown(nest):
    schema = {"description": "Deep down."}
    for _ in range(240):
        schema = nest(schema)
    assert "Deep down." in "".join(outline({"name": "t", "inputSchema": schema}))
