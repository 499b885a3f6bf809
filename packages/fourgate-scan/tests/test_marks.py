"""The arguments that a draft makes up."""

import random

import pytest
from jsonschema import Draft202012Validator, FormatChecker

from fourgate.core import ConfigError
from fourgate.scan.draft.marks import Write

TEXT = {"type": "string"}


def record(**properties):
    return {"type": "object", "properties": properties, "required": [*properties]}


def any_schema(chance, depth=0):
    low = chance.randint(-3000, 3000)
    shortest, step = chance.randint(0, 40), chance.randint(1, 5)
    leaves = [
        TEXT | {"minLength": shortest, "maxLength": shortest + chance.randint(0, 40)},
        TEXT | {"format": chance.choice(["date", "date-time", "email", "uri", "uuid"])},
        TEXT | {"pattern": chance.choice(["^[a-z]+$", "^[A-Z0-9]+$", r"^\d+$"])},
        {"type": "integer", "minimum": low, "maximum": low + chance.randint(0, 9)},
        {"type": "integer", "exclusiveMinimum": low, "multipleOf": step},
        {"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1},
        {"type": ["null", "integer"], "maximum": low},
        {"enum": ["a", "b"]},
        {"type": "boolean"},
    ]
    if depth == 3 or chance.random() < 0.5:
        return chance.choice(leaves)
    inner = any_schema(chance, depth + 1)
    return chance.choice(
        [
            {"type": "array", "items": inner, "minItems": chance.randint(0, 3), "maxItems": 3},
            record(title=inner, size=any_schema(chance, depth + 1)),
            {"anyOf": [{"type": "null"}, inner]},
            {"allOf": [inner]},
        ]
    )


def test_made_up_arguments_fit_their_schema():
    for seed in range(150):
        chance = random.Random(seed)
        schema = record(thing={"$ref": "#/$defs/it"}) | {"$defs": {"it": any_schema(chance)}}
        arguments = Write(schema, {}, chance).arguments
        Draft202012Validator(schema, format_checker=FormatChecker()).validate(arguments)


def test_a_unicode_pattern_and_a_reference_with_a_dot_are_understood():
    letters = {"acme.Label": TEXT | {"pattern": r"^\p{L}+$"}}
    schema = record(label={"$ref": "#/$defs/acme.Label"}) | {"$defs": letters}
    assert Write(schema, {}, random.Random(1)).arguments["label"].isalpha()


def test_of_the_optional_arguments_only_free_text_is_filled():
    optional = dict.fromkeys(["description", "assignee", "webhook_url", "user_name"], TEXT)
    optional |= {"notify": {"type": "boolean"}, "amount": {"type": "integer"}}
    assert [*Write({"properties": optional}, {}, random.Random(1)).arguments] == ["description"]


def test_a_nested_value_can_be_given_while_its_neighbours_are_marked():
    schema = {"properties": {"fields": record(project=TEXT, summary=TEXT)}}
    write = Write(schema, {"fields.project": "OPS"}, random.Random(1))
    assert write.arguments["fields"]["project"] == "OPS"
    assert [each.path for each in write.sent if each.marked] == ["fields.summary"]


@pytest.mark.parametrize(
    ("schema", "named"),
    [
        (record(projectId=TEXT), "projectId"),
        (record(to={"type": "array", "items": TEXT}), '"to'),
        (record(code=TEXT | {"pattern": "^X-1$"}), "code"),
        (record(child={"$ref": "#"}), "child"),
        (record(rows={"type": "array", "minItems": 10**9}), "rows"),
        (record(title={"type": 5}), "schema cannot be used"),
    ],
)
def test_what_cannot_be_made_up_is_asked_for(schema, named):
    with pytest.raises(ConfigError, match=named):
        Write(schema, {}, random.Random(1))


def test_a_reference_in_the_schema_is_never_fetched(api):
    with pytest.raises(ConfigError, match="schema cannot be used"):
        Write(record(title={"$ref": f"{api.url}/title"}), {}, random.Random(1))
    assert not api.requests
