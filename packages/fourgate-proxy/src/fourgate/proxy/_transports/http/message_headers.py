"""The headers that repeat parts of a message, in the stateless era."""

import base64
import json
import re
from collections.abc import Iterator

from fourgate.core import Json, JsonObject
from fourgate.proxy._jsonrpc.message import object_at

HEADER_NAME = re.compile(r"[-!#$%&'*+.^_`|~0-9A-Za-z]+")

_NAMED_BY = {
    "tools/call": "name",
    "prompts/get": "name",
    "resources/read": "uri",
    "tasks/get": "taskId",
    "tasks/update": "taskId",
    "tasks/cancel": "taskId",
}


class Mirrors:
    """Knows from the tool lists which arguments each tool wants in a header."""

    def __init__(self) -> None:
        self._marks: dict[str, list[tuple[Json, tuple[str, ...]]]] = {}

    def learn(self, tools: Json) -> None:
        for tool in tools if isinstance(tools, list) else ():
            if isinstance(tool, dict):
                self._marks[str(tool.get("name"))] = list(_marks(object_at(tool, "inputSchema")))

    def knows(self, tool: Json) -> bool:
        return str(tool) in self._marks

    def headers(self, version: Json, method: str, params: JsonObject) -> dict[str, str]:
        """Raises ValueError if the tool asks for headers that cannot be sent."""
        values = {"MCP-Protocol-Version": version, "Mcp-Method": method}
        if method in _NAMED_BY:
            values["Mcp-Name"] = params.get(_NAMED_BY[method])
        marks = self._marks.get(str(params.get("name")), []) if method == "tools/call" else []
        taken = set()
        for name, path in marks:
            if not (isinstance(name, str) and HEADER_NAME.fullmatch(name)) or name.lower() in taken:
                raise ValueError("the tool's definition has an invalid or repeated x-mcp-header")
            taken.add(name.lower())
            parent = object_at(params, "arguments")
            for key in path[:-1]:
                parent = object_at(parent, key)
            values[f"Mcp-Param-{name}"] = parent.get(path[-1])
        return {n: _encoded(v) for n, v in values.items() if isinstance(v, str | int | float)}


def _marks(root: JsonObject) -> Iterator[tuple[Json, tuple[str, ...]]]:
    """Each x-mcp-header that is reached through `properties` alone, with its path."""
    unvisited: list[tuple[JsonObject, tuple[str, ...]]] = [(root, ())]
    while unvisited:
        schema, path = unvisited.pop()
        if path and "x-mcp-header" in schema:
            yield schema["x-mcp-header"], path
        children = object_at(schema, "properties").items()
        unvisited += [(child, (*path, key)) for key, child in children if isinstance(child, dict)]


def _encoded(value: str | float) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    text = value if isinstance(value, str) else json.dumps(value)
    looks_encoded = text.startswith("=?base64?") and text.endswith("?=")
    if text.isascii() and text.isprintable() and text == text.strip() and not looks_encoded:
        return text
    return f"=?base64?{base64.b64encode(text.encode(errors='replace')).decode()}?="
