import pytest

from fourgate.proxy._transports.http.message_headers import Mirrors


def headers(properties, arguments):
    mirrors = Mirrors()
    mirrors.learn([{"name": "t", "inputSchema": {"properties": properties}}])
    found = mirrors.headers("2026-07-28", "tools/call", {"name": "t", "arguments": arguments})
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
    assert headers({"a": {"x-mcp-header": "A"}}, {"a": value}).get("Mcp-Param-A") == header


def test_only_marks_reached_through_properties_count():
    properties = {
        "a": {"properties": {"b": {"x-mcp-header": "B"}, "absent": {"x-mcp-header": "X"}}},
        "c": {"items": {"x-mcp-header": "C"}},
    }
    assert headers(properties, {"a": {"b": "1"}, "c": ["2"]}) == {"Mcp-Param-B": "1"}


@pytest.mark.parametrize("name", ["", "A\r\nB", "a", 1])
def test_an_invalid_or_repeated_mark_is_refused(name):
    with pytest.raises(ValueError, match="x-mcp-header"):
        headers({"a": {"x-mcp-header": "A"}, "b": {"x-mcp-header": name}}, {})


@pytest.mark.parametrize(
    ("method", "key"), [("prompts/get", "name"), ("resources/read", "uri"), ("tasks/get", "taskId")]
)
def test_the_name_header_comes_from_the_methods_own_parameter(method, key):
    assert Mirrors().headers("v", method, {key: "x"})["Mcp-Name"] == "x"
