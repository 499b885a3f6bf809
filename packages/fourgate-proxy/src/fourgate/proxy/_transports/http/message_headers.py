"""The headers that repeat parts of a message, in the stateless era."""

import base64
import json
import re
from collections.abc import Callable, Iterator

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
_MARK = "x-mcp-header"
_HEADER_TYPES = ("string", "integer", "boolean")
_HOLDS_NAMED_SCHEMAS = (
    "properties",
    "patternProperties",
    "dependentSchemas",
    "$defs",
    "definitions",
)
_HOLDS_SCHEMAS = re.compile(
    r"(all|any|one)Of|not|if|then|else|items|prefixItems|contains|propertyNames|contentSchema"
    r"|(additional|unevaluated)(Properties|Items)"
)

ArgumentPath = tuple[str, ...]


class MessageHeaders:
    """Gives each message its headers. The tool lists say which arguments belong in one."""

    def __init__(self, warn: Callable[[str], None]) -> None:
        self._warn = warn
        self._arguments: dict[str, dict[str, ArgumentPath]] = {}  # by tool, then by header
        self._faults: dict[str, str] = {}  # by tool

    def screen(self, page: JsonObject) -> bool:
        """Learn from a page of tools, and remove the invalid ones. Says whether there were any."""
        if not isinstance(tools := page.get("tools"), list):
            return False
        page["tools"] = [tool for tool in tools if not isinstance(tool, dict) or self._learn(tool)]
        return len(page["tools"]) < len(tools)

    def knows(self, tool: Json) -> bool:
        return str(tool) in self._arguments or str(tool) in self._faults

    def of(self, version: Json, method: str, params: JsonObject) -> dict[str, str]:
        """Raises ValueError for a call to a tool that asks for headers which cannot be sent."""
        values = {"MCP-Protocol-Version": version, "Mcp-Method": method}
        if method in _NAMED_BY:
            values["Mcp-Name"] = params.get(_NAMED_BY[method])
        if method == "tools/call":
            tool = str(params.get("name"))
            if fault := self._faults.get(tool):
                raise ValueError(f"the tool's definition has {fault}")
            for name, path in self._arguments.get(tool, {}).items():
                parent = object_at(params, "arguments")
                for key in path[:-1]:
                    parent = object_at(parent, key)
                values[f"Mcp-Param-{name}"] = parent.get(path[-1])
        return {n: _encoded(v) for n, v in values.items() if isinstance(v, str | int | float)}

    def _learn(self, tool: JsonObject) -> bool:
        """Says whether the tool is valid."""
        name = str(tool.get("name"))
        try:
            self._arguments[name] = _header_arguments(object_at(tool, "inputSchema"))
        except ValueError as error:
            if name not in self._faults:
                self._warn(f"the tool {name[:128]} is left out, because it has {error}")
            self._faults[name] = str(error)
            return False
        self._faults.pop(name, None)
        return True


def _header_arguments(input_schema: JsonObject) -> dict[str, ArgumentPath]:
    """Each header's name and its argument. Raises ValueError where the protocol forbids one."""
    arguments: dict[str, ArgumentPath] = {}
    taken = set()
    for schema, path in _subschemas(input_schema):
        if _MARK not in schema:
            continue
        name, types = schema[_MARK], schema.get("type")
        if not (isinstance(name, str) and HEADER_NAME.fullmatch(name)) or name.lower() in taken:
            raise ValueError(f"an invalid or repeated {_MARK}")
        if not path:
            raise ValueError(f"an {_MARK} on something other than a plain property")
        # A null needs no header, so it may stand beside the type.
        types = [each for each in (types if isinstance(types, list) else [types]) if each != "null"]
        if not types or any(each not in _HEADER_TYPES for each in types):
            raise ValueError(f"an {_MARK} on a parameter that is no string, integer or boolean")
        taken.add(name.lower())
        arguments[name] = path
    return arguments


def _subschemas(root: JsonObject) -> Iterator[tuple[JsonObject, ArgumentPath | None]]:
    """Each schema in `root`, with its path if it is reached through `properties` alone."""
    unvisited: list[tuple[Json, ArgumentPath | None]] = [(root, ())]
    while unvisited:
        schema, path = unvisited.pop()
        if not isinstance(schema, dict):
            continue
        yield schema, path
        for keyword, value in schema.items():
            if keyword == "properties" and path is not None and isinstance(value, dict):
                unvisited += [(child, (*path, key)) for key, child in value.items()]
            elif keyword in _HOLDS_NAMED_SCHEMAS and isinstance(value, dict):
                unvisited += [(child, None) for child in value.values()]
            elif _HOLDS_SCHEMAS.fullmatch(keyword):
                children = value if isinstance(value, list) else [value]
                unvisited += [(child, None) for child in children]


def _encoded(value: str | float) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    text = value if isinstance(value, str) else json.dumps(value)
    looks_encoded = text.startswith("=?base64?") and text.endswith("?=")
    if text.isascii() and text.isprintable() and text == text.strip() and not looks_encoded:
        return text
    return f"=?base64?{base64.b64encode(text.encode(errors='replace')).decode()}?="
