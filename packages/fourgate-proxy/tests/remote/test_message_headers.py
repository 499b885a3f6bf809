import pytest

from fourgate.proxy._transports.http.message_headers import MessageHeaders


def marked(name, kind="string"):
    return {"type": kind, "x-mcp-header": name}


def headers(properties, arguments):
    known = MessageHeaders(pytest.fail)
    assert not known.screen({"tools": [{"name": "t", "inputSchema": {"properties": properties}}]})
    found = known.of("2026-07-28", "tools/call", {"name": "t", "arguments": arguments})
    return {name: value for name, value in found.items() if name.startswith("Mcp-Param-")}


@pytest.mark.parametrize(
    ("value", "header"),
    [
        ("a b", "a b"),
        ("", ""),
        (True, "true"),
        (-7, "-7"),
        (42.0, "42"),
        ("é", "=?base64?w6k=?="),
        (" a", "=?base64?IGE=?="),
        ("a\r\nB: c", "=?base64?YQ0KQjogYw==?="),
        ("=?base64?a?=", "=?base64?PT9iYXNlNjQ/YT89?="),
        (None, None),
        (["a"], None),
    ],
)
def test_a_value_is_encoded_when_a_header_could_not_hold_it(value, header):
    assert headers({"a": marked("A")}, {"a": value}).get("Mcp-Param-A") == header


def test_a_nested_or_nullable_argument_has_its_header():
    properties = {
        "a": {"properties": {"b": marked("B", ["integer", "null"]), "absent": marked("X")}},
        "x-mcp-header": {"default": marked("only data")},
    }
    assert headers(properties, {"a": {"b": 1}}) == {"Mcp-Param-B": "1"}


@pytest.mark.parametrize(
    "schema",
    [
        *(marked(name) for name in ["", "A\r\nB", "a", 1]),
        *(marked("B", kind) for kind in ["number", "object", "array", "null", None, [{}]]),
        {"items": marked("B")},
        {"anyOf": [{"properties": {"c": marked("B")}}]},
        {"$defs": {"c": marked("B")}},
    ],
)
def test_a_tool_with_a_forbidden_mark_is_left_out_and_never_called(schema):
    warnings = []
    known, plain = MessageHeaders(warnings.append), {"name": "plain"}
    invalid = {"name": "t", "inputSchema": {"properties": {"a": marked("A"), "b": schema}}}
    page = {"tools": [invalid, plain]}
    assert known.screen(page) and page == {"tools": [plain]}
    assert "the tool t is left out" in warnings[0]
    with pytest.raises(ValueError, match="x-mcp-header"):
        known.of("v", "tools/call", {"name": "t"})
    assert not known.screen({"tools": [{"name": "t"}]})
    assert known.of("v", "tools/call", {"name": "t"})["Mcp-Name"] == "t"


@pytest.mark.parametrize(
    ("method", "key"), [("prompts/get", "name"), ("resources/read", "uri"), ("tasks/get", "taskId")]
)
def test_the_name_header_comes_from_the_methods_own_parameter(method, key):
    assert MessageHeaders(pytest.fail).of("v", method, {key: "x"})["Mcp-Name"] == "x"
