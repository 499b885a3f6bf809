"""A light reading of a tool's schema: what it declares."""

from dataclasses import dataclass

from fourgate.core import Json, JsonObject
from fourgate.core.readbacks import split_path
from fourgate.core.tools import branches


@dataclass(frozen=True, slots=True)
class Undeclared:
    step: str
    declared: list[str]
    # Whether the schema says outright, or by its silence, that other members may come.
    may_exist: bool


def undeclared(root: JsonObject, path: str) -> Undeclared | None:
    """The first step of a selector's path that the schema does not declare."""
    schemas: list[Json] = [root]
    for step in split_path(path):
        here = list(branches(root, schemas))
        members = [_member(schema, "properties", dict) for schema in here]
        schemas = [each[step] for each in members if step in each]
        if step in ("*", "#") or step.removeprefix("-").isdecimal():
            schemas += [each.get("items", {}) for each in here if "array" in _types(each)]
        if not schemas:
            names = [name for each in members for name in each]
            described = any("properties" in s or _types(s) - {"object", "null"} for s in here)
            return Undeclared(step, names, not described or any(map(_is_open, here)))
    return None


def required(root: JsonObject) -> list[Json]:
    return [name for schema in branches(root, [root]) for name in _member(schema, "required", list)]


def _is_open(schema: JsonObject) -> bool:
    elsewhere = not str(schema.get("$ref", "#")).startswith("#")
    takes_more = schema.get("additionalProperties", False) is not False
    return elsewhere or takes_more or "patternProperties" in schema


def _types(schema: JsonObject) -> set[str]:
    stated = schema.get("type", [])
    return set(map(str, stated if isinstance(stated, list) else [stated]))


def _member(schema: JsonObject, key: str, kind: type) -> Json:
    """The keyword's value, or an empty one if it is absent or of the wrong kind."""
    return schema[key] if isinstance(schema.get(key), kind) else kind()
