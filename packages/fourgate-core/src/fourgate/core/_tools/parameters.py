"""What a tool's input schema declares about one of its parameters."""

import re
from collections.abc import Iterator
from functools import cached_property
from urllib.parse import unquote

from fourgate.core._files.json_files import Json, JsonObject


class Parameter:
    """One place in an input schema, with its references and alternatives taken together."""

    def __init__(self, root: JsonObject, schemas: list[Json]) -> None:
        self._root, self._schemas = root, list(branches(root, schemas))

    @classmethod
    def root(cls, tool: JsonObject) -> "Parameter":
        schema = tool.get("inputSchema")
        return cls(schema, [schema]) if isinstance(schema, dict) else cls({}, [])

    @cached_property
    def members(self) -> dict[str, "Parameter"]:
        groups = self._stated("properties", dict)
        return {
            name: Parameter(self._root, [each.get(name) for each in groups])
            for group in groups
            for name in group
        }

    def member(self, name: str) -> "Parameter":
        return self.members.get(name) or Parameter(self._root, [])

    @cached_property
    def items(self) -> "Parameter":
        return Parameter(self._root, self._stated("items", dict))

    @cached_property
    def required(self) -> set[str]:
        return {str(name) for names in self._stated("required", list) for name in names}

    @cached_property
    def types(self) -> set[str]:
        listed = [str(name) for names in self._stated("type", list) for name in names]
        return {*listed, *self._stated("type", str)} - {"null"}

    @cached_property
    def choices(self) -> list[Json]:
        listed = [choice for choices in self._stated("enum", list) for choice in choices]
        return listed + self._stated("const", str)

    @property
    def description(self) -> str:
        return " ".join(self._stated("description", str))

    def number(self, keyword: str) -> int | None:
        """A numeric keyword, such as `default` or `maximum`."""
        return next(iter(self._stated(keyword, int)), None)

    def _stated(self, keyword: str, kind: type) -> list[Json]:
        return [each[keyword] for each in self._schemas if type(each.get(keyword)) is kind]


def branches(root: JsonObject, schemas: list[Json]) -> Iterator[JsonObject]:
    """The schemas, and all that they include by a local $ref or a combiner, each one once."""
    stack, seen = schemas[::-1], set()
    while stack:
        schema = stack.pop()
        if isinstance(schema, dict) and id(schema) not in seen:
            seen.add(id(schema))
            yield schema
            if isinstance(ref := schema.get("$ref"), str) and ref.startswith("#"):
                stack.append(at_pointer(root, ref[1:]))
            for key in ("allOf", "anyOf", "oneOf"):
                stack += schema[key][::-1] if isinstance(schema.get(key), list) else []


def at_pointer(document: Json, pointer: str) -> Json:
    """What the part of a `$ref` after its "#" leads to, or None."""
    for step in unquote(pointer).split("/")[1:]:
        if isinstance(document, list) and re.fullmatch(r"[0-9]{1,9}", step):
            document = document[int(step)] if int(step) < len(document) else None
        elif isinstance(document, dict):
            document = document.get(step.replace("~1", "/").replace("~0", "~"))
        else:
            return None
    return document
