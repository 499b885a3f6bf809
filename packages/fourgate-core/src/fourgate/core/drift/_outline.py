"""A new tool or schema in short form, for the person who is asked to trust it.

Only what is known to be JSON Schema's or MCP's own vocabulary is shortened or left out. Anything
else is printed as JSON, so that no text of the server's can go unseen.
"""

from collections.abc import Iterator
from typing import Any

from fourgate.core._files.json_files import Json, JsonObject
from fourgate.core.drift._lines import Line, Span, printable, quoted

# Below this many levels, a schema is printed as JSON.
MAX_DEPTH = 12
# A part of a schema whose JSON is longer than this gets a line of its own.
MAX_INLINE = 120

_TYPES = ("string", "number", "integer", "boolean", "object", "array", "null")
# What schema libraries put on nearly everything.
_BOILERPLATE = [
    ("$schema", "http://json-schema.org/draft-07/schema#"),
    ("$schema", "https://json-schema.org/draft/2020-12/schema"),
    ("additionalProperties", False),
    ("propertyNames", {"type": "string"}),
    ("minimum", 1 - 2**53),
    ("maximum", 2**53 - 1),
]
_HINTS = {
    "readOnlyHint": "read-only",
    "destructiveHint": "destructive",
    "idempotentHint": "idempotent",
    "openWorldHint": "open-world",
}


def outline_tool(tool: JsonObject) -> Iterator[Line]:
    """Its description, a line for each parameter, and then the rest."""
    rest = {key: value for key, value in tool.items() if key != "name"}
    for text in filter(None, _take(rest, "description", str).split("\n")):
        yield Line(2, (Span(f"+ {printable(text)}", "added"),))
    if schema := _take(rest, "inputSchema", dict):
        lines = list(outline_schema(schema, "arguments", depth=1))
        is_plain = str(lines[0]).strip() == "+ arguments (object)"
        yield from lines[1:] if is_plain else outline_schema(schema, "arguments")
    if schema := _take(rest, "outputSchema", dict):
        yield from outline_schema(schema, "result")
    annotations = dict(_take(rest, "annotations", dict))
    hints = [
        word if annotations.pop(key) else f"not {word}"
        for key, word in _HINTS.items()
        if isinstance(annotations.get(key), bool)
    ]
    if remarks := [*hints, *_as_json(annotations), *_as_json(rest)]:
        yield Line(2, (Span("+ ", "added"), Span(", ".join(remarks))))


def outline_schema(
    schema: Json, label: str = "", *, depth: int = 2, required: bool = False
) -> Iterator[Line]:
    """A line such as `+ "path" (string, required): The file.`, and below it one for each part."""
    words, parts = "", []
    if isinstance(schema, dict) and depth < MAX_DEPTH:
        schema = dict(schema)
        words, parts = _take(schema, "description", str), list(_take_parts(schema))
    facts = _facts(schema) if depth < MAX_DEPTH else [quoted(schema)]
    yield Line(
        depth,
        (
            Span(f"+ {label} " if label else "+ ", "added"),
            Span(f"({', '.join([*facts, *['required'] * required])})"),
            Span(f": {printable(words)}" if words else "", "added"),
        ),
    )
    for name, part, is_required in parts:
        yield from outline_schema(part, name, depth=depth + 1, required=is_required)


def _take_parts(schema: JsonObject) -> Iterator[tuple[str, Json, bool]]:
    """Take out each part that gets its own line: its label, its schema, and if it is required."""
    properties, required = _take(schema, "properties", dict), _take(schema, "required", list)
    names = {name for name in required if isinstance(name, str) and name in properties}
    if others := [name for name in required if not (isinstance(name, str) and name in names)]:
        schema["required"] = others
    yield from ((quoted(name), part, name in names) for name, part in properties.items())
    if not _is_short(schema.get("items")):
        yield "each item", schema.pop("items"), False
    for keyword in ("anyOf", "oneOf", "allOf"):
        if not _is_short(schema.get(keyword)):
            yield from ((keyword, part, False) for part in _take(schema, keyword, list))
    for keyword in ("$defs", "definitions"):
        for name, part in _take(schema, keyword, dict).items():
            yield f"{keyword} {quoted(name)}", part, False


def _facts(schema: Json) -> list[str]:
    """What a schema accepts, and then each other keyword."""
    if not isinstance(schema, dict):
        return [quoted(schema)]
    rest = {key: value for key, value in schema.items() if (key, value) not in _BOILERPLATE}
    accepts = rest.pop("type") if rest.get("type") in _TYPES else ""
    if rest.get("enum") and isinstance(rest["enum"], list):
        accepts = " | ".join(map(quoted, rest.pop("enum")))
    elif accepts == "array" and "items" in rest:
        accepts = f"array of {_inline(rest.pop('items'))}"
    elif not accepts:
        accepts = " | ".join(map(_inline, _take(rest, "anyOf", list)))
    return [*filter(None, [accepts]), *_as_json(rest)] or ["any"]


def _inline(schema: Json) -> str:
    facts = _facts(schema)
    return facts[0] if len(facts) == 1 else f"({', '.join(facts)})"


def _is_short(part: Json) -> bool:
    return len(text := quoted(part)) <= MAX_INLINE and '"properties"' not in text


def _as_json(members: JsonObject) -> list[str]:
    return [f"{printable(key)} {quoted(value)}" for key, value in members.items()]


def _take(members: JsonObject, key: str, kind: type) -> Any:
    """Remove and return a member of the expected kind. One of another kind stays, to be printed."""
    return members.pop(key) if isinstance(members.get(key), kind) else kind()
