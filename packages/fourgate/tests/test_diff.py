"""fourgate diff, on files as people save them."""

import json

import pytest
from click.testing import CliRunner

from fourgate.cli import main
from support.drift_cases import CASES, TEXT, tool


@pytest.fixture
def diff(tmp_path):
    def run(old, new, *options, **settings):
        for name, content in (("old.json", old), ("new.json", new)):
            data = content if isinstance(content, bytes) else json.dumps(content).encode()
            (tmp_path / name).write_bytes(data)
        paths = [str(tmp_path / "old.json"), str(tmp_path / "new.json")]
        return CliRunner().invoke(
            main, ["diff", *paths, *options], catch_exceptions=False, **settings
        )

    return run


def lists(kind):
    return [{"tools": [each] if each else []} for each in CASES[kind]]


@pytest.mark.parametrize(
    ("kind", "posture", "status"),
    [
        ("tool-removed", "guard", 1),
        ("tool-added", "guard", 1),
        ("type-changed", "monitor", 0),
        ("output-schema-changed", "guard", 1),
        ("default-changed", "guard", 0),
        ("default-changed", "strict", 1),
        ("added-optional-param", "strict", 0),
    ],
)
def test_it_exits_1_on_a_hold(diff, kind, posture, status):
    result = diff(*lists(kind), "--posture", posture)
    assert result.exit_code == status
    assert kind in result.stdout


def test_json_has_every_tool_with_its_decision_and_witnesses(diff):
    old, new = ([each, tool(name="same")] for each in CASES["enum-values-removed"])
    change = {"kind": "enum-values-removed", "path": "arguments.a", "witness": {"a": "y"}}
    assert json.loads(diff(old, new, "--json").stdout) == {
        "tools": {
            "t": {"decision": "DENY", "changes": [change]},
            "same": {"decision": "ALLOW", "changes": []},
        }
    }


def test_the_terminal_gets_wording_and_witnesses(diff):
    old, new = tool(), tool({"a": TEXT}, {"required": ["a"]}, description="One.\nTwo.")
    assert diff([old], [new]).stdout.splitlines() == [
        "DENY t",
        "  description-changed (dangerous) description",
        "    [-Does a thing.-]{+One. Two.+}",
        "  added-required-param (breaking) arguments.a",
        "    + (string)",
        "    accepted before, rejected now: {}",
        "",
        "Tools: 1. Changed: 1. Held at guard: 1.",
    ]


def test_hidden_characters_are_spelled_out_wherever_they_stand(diff):
    hidden = "\x1b[8m\u202e\ufe01\u3164\ud800\r"
    old = tool(name=hidden)
    new = tool({hidden: {"description": hidden}}, name=hidden, description=f"a{hidden}")
    output = diff([old], [new], color=True).stdout
    assert output.isascii() and "\x1b[8m" not in output
    assert "\\x1b[8m\\u202e\\ufe01\\u3164\\ud800\\r" in output
    assert "\x1b[31m" in output


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_whole_response_in_any_encoding_is_the_same_list(diff, encoding):
    tools = [tool(description="Caf\xe9")]
    response = {"jsonrpc": "2.0", "id": 1, "result": {"tools": tools}}
    saved = json.dumps(response, indent=2, ensure_ascii=False).replace("\n", "\r\n")
    result = diff({"tools": tools}, saved.encode(encoding))
    assert (result.exit_code, result.stdout) == (0, "Tools: 1. Changed: 0. Held at guard: 0.\n")


def test_a_list_may_be_larger_than_a_config_file(diff):
    large = [tool(description="word " * 1_000_000)]
    assert diff(large, large).exit_code == 0


def test_a_duplicate_name_is_held_and_each_definition_is_shown(diff):
    result = diff([tool()], [tool(), tool(description="The other one.")])
    assert result.exit_code == 1
    assert "duplicate-tool" in result.stdout and "The other one." in result.stdout


def test_instructions_are_compared_when_both_files_state_them(diff):
    stated = {"tools": [], "instructions": "Be brief."}
    assert diff({"tools": []}, stated).exit_code == 0
    result = diff({"tools": [], "instructions": None}, stated, "--json")
    assert result.exit_code == 1
    assert json.loads(result.stdout)["instructions"]["decision"] == "DENY"


@pytest.mark.parametrize(
    ("content", "fault"),
    [
        (b"", "not valid JSON at line 1"),
        pytest.param(b"[" * 100_000, "nested too deeply", id="deep"),
        ({"jsonrpc": "2.0", "error": {"code": 1}}, "holds no list of tools"),
        ({"tools": {"t": {}}}, "holds no list of tools"),
        ({"tools": [tool(), {"title": "x"}]}, 'tools.1: should be an object with a "name"'),
        ({"tools": [], "nextCursor": "2"}, "one page of a longer list"),
    ],
)
def test_bad_input_exits_2_and_names_the_fault(diff, content, fault):
    result = diff([], content)
    assert (result.exit_code, result.stdout) == (2, "")
    assert "new.json: " in result.stderr and fault in result.stderr
