import pytest
from jsonschema import Draft202012Validator

from fourgate.core.drift import Examples
from fourgate.scan.schemas import undeclared

TEXT = {"type": "string"}
SCHEMA = {
    "type": "object",
    "properties": {
        "title": TEXT,
        "owner": {"anyOf": [{"$ref": "#/$defs/User"}, {"type": "null"}]},
        "team": {"type": "array", "items": {"$ref": "#/$defs/User"}},
        "extra": {"type": "object"},
        "count": {"type": "integer", "exclusiveMinimum": 2},
        "state": {"enum": ["open", "closed"]},
    },
    "allOf": [{"properties": {"due": TEXT}}, {"$ref": "#/$defs/Loop"}],
    "$defs": {
        "User": {
            "type": "object",
            "properties": {"name": TEXT, "boss": {"$ref": "#/$defs/User"}},
            "required": ["name"],
        },
        "Loop": {},
    },
}


@pytest.mark.parametrize(
    "path", ["", "title", "due", "owner.boss.boss.name", "team.*.name", "team.0.name"]
)
def test_a_path_is_followed_through_refs_combiners_and_lists(path):
    assert undeclared(SCHEMA, path) is None


@pytest.mark.parametrize(
    ("path", "step", "may_exist"),
    [
        ("titel", "titel", False),
        ("title.text", "text", False),
        ("owner.nmae", "nmae", False),
        ("team.name", "name", False),
        ("extra.anything", "anything", True),
    ],
)
def test_the_first_undeclared_step_is_named(path, step, may_exist):
    gap = undeclared(SCHEMA, path)
    assert (gap.step, gap.may_exist) == (step, may_exist)


@pytest.mark.parametrize(
    "schema", [{"$ref": "#"}, {"properties": 1, "anyOf": 2, "type": [{}]}, {"$ref": "other.json"}]
)
def test_a_circular_or_senseless_schema_declares_nothing(schema):
    assert undeclared(schema, "a").declared == []
    assert Examples(schema).plainest([]) == {}


def test_a_reference_may_have_dots_and_escapes():
    definitions = {"acme.Issue/v1": {"properties": {"title": TEXT}}}
    assert undeclared({"$ref": "#/$defs/acme.Issue~1v1", "$defs": definitions}, "title") is None


def test_a_sample_fits_its_schema():
    arguments = Examples(SCHEMA).plainest([*SCHEMA["properties"]])
    Draft202012Validator(SCHEMA).validate(arguments)
    assert arguments.keys() >= SCHEMA["properties"].keys() - {"extra"}
