"""A light reading of a tool's schema: what it declares, and a plain value that fits."""

from dataclasses import dataclass

from fourgate.core import Json, JsonObject, branches

MAX_SAMPLE_DEPTH = 4
_PLAINEST: JsonObject = {"boolean": True, "array": [], "null": None}


@dataclass(frozen=True, slots=True)
class Undeclared:
    step: str
    declared: list[str]
    # Whether the schema says outright, or by its silence, that other members may come.
    may_exist: bool


def undeclared(root: JsonObject, path: str) -> Undeclared | None:
    """The first step of a selector's path that the schema does not declare."""
    schemas: list[Json] = [root]
    for step in [] if path in ("", ".") else path.split("."):
        here = list(branches(root, schemas))
        members = [_member(schema, "properties", dict) for schema in here]
        schemas = [each[step] for each in members if step in each]
        if step in ("*", "#") or step.isdecimal():
            schemas += [each.get("items", {}) for each in here if "array" in _types(each)]
        if not schemas:
            names = [name for each in members for name in each]
            described = any("properties" in s or _types(s) - {"object", "null"} for s in here)
            return Undeclared(step, names, not described or any(map(_is_open, here)))
    return None


def required(root: JsonObject) -> list[Json]:
    return [name for schema in branches(root, [root]) for name in _member(schema, "required", list)]


def sample(root: JsonObject, schema: Json, number: int, depth: int = 0) -> Json:
    """A value of the schema's type, with each number as near to `number` as its bounds allow."""
    here = list(branches(root, [schema]))
    for each in here:
        if listed := [each["const"]] if "const" in each else _member(each, "enum", list):
            return listed[0]
    kinds = ((each, kind) for each in here for kind in sorted(_types(each) - {"null"}))
    typed, kind = next(kinds, ({}, "string"))
    if kind in ("integer", "number"):
        return _within_bounds(typed, number)
    if kind == "object":
        members = _member(typed, "properties", dict) if depth < MAX_SAMPLE_DEPTH else {}
        # Below the top only what is required, which keeps a recursive schema's sample small.
        wanted = [name for name in members if not depth or name in _member(typed, "required", list)]
        return {name: sample(root, members[name], number, depth + 1) for name in wanted}
    return _PLAINEST.get(kind, "test")


def _within_bounds(schema: JsonObject, number: float) -> float:
    for key, nearer, margin in (
        ("minimum", max, 0),
        ("exclusiveMinimum", max, 1),
        ("maximum", min, 0),
        ("exclusiveMaximum", min, -1),
    ):
        if type(schema.get(key)) in (int, float):
            number = nearer(number, schema[key] + margin)
    return number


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
