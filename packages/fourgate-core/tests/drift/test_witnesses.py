"""Witnesses belong to their change, and are safe to build from any schema."""

import socket
import subprocess
import sys

import pytest

from fourgate.core.drift import diff_tool, witness
from support.drift_cases import NUMBER, TEXT, param, tool

BACKTRACKING = "^(a|aa|a?)+(a+)+\\1b$"


def witnesses(old, new):
    return {change.kind.value: witness(old, new, change) for change in diff_tool(old, new)}


def test_a_witness_has_the_other_required_arguments_in_their_formats():
    others = {
        "day": {**TEXT, "format": "date"},
        "code": {**TEXT, "pattern": "^X-\\d$", "examples": ["X-1"]},
        "tags": {"type": "array", "items": TEXT, "minItems": 2, "uniqueItems": True},
    }
    old, new = (
        tool({**others, "n": {**NUMBER, "maximum": most}}, {"required": list(others)})
        for most in (100, 50)
    )
    expected = {"code": "X-1", "day": "2000-01-01", "tags": ["a", "b"], "n": 100}
    assert witnesses(old, new) == {"constraint-narrowed": expected}


def test_one_change_does_not_borrow_the_witness_of_another():
    old, new = tool({"a": TEXT}), tool({"b": TEXT}, {"required": ["b"]})
    assert witnesses(old, new) == {"removed-param": None, "added-required-param": {}}


def test_a_remote_reference_is_never_fetched():
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"http://127.0.0.1:{server.getsockname()[1]}/schema.json"
        assert witnesses(*param(TEXT, {**TEXT, "$ref": address})) == {
            "deep-schema-undiffable": None
        }
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.parametrize(
    "hostile",
    [
        {"pattern": BACKTRACKING},
        {"pattern": BACKTRACKING, "$schema": "https://json-schema.org/draft/2020-12/schema"},
        {"pattern": "(((a{999}){999}){999}){999}"},
        {"pattern": "("},
    ],
)
def test_a_hostile_pattern_ends_the_search(hostile):
    long = {**TEXT, "minLength": 5000}
    old, new = param({**long, **hostile}, {**long, **hostile, "maxLength": 5001})
    assert witnesses(old, new) == {"constraint-narrowed": None}


def test_a_hostile_pattern_for_names_ends_the_search():
    name = "a" * 5000
    schema = {"patternProperties": {BACKTRACKING: {}}, "additionalProperties": False}
    old = tool(schema={**schema, "required": [name]})
    new = tool(schema={**schema, "required": [name, "b"]})
    assert witnesses(old, new) == {"added-required-param": None}


def test_the_validator_is_not_imported_until_a_witness_is_wanted():
    code = "import sys, fourgate.core.drift; sys.exit('jsonschema' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
