"""What the keywords of one subschema say about each type, references and unions aside."""

import math
from collections.abc import Callable, Iterator

from fourgate.core._files.json_files import Json, JsonObject
from fourgate.core.drift._json_values import identity, spelled
from fourgate.core.drift._schema.document import Node, joined
from fourgate.core.drift._schema.shapes import Range, Rule, Shape, type_of

TYPES = ("string", "number", "boolean", "object", "array", "null")
LIMITS = {
    "number": ("minimum", "maximum"),
    "string": ("minLength", "maxLength"),
    "array": ("minItems", "maxItems"),
    "object": ("minProperties", "maxProperties"),
}
STRING, OBJECT = {"type": "string"}, {"type": "object"}


def _number(value: Json) -> bool:
    return type(value) is int or (isinstance(value, float) and math.isfinite(value))


def _schema(value: Json) -> bool:
    return isinstance(value, dict | bool)


def _schemas(value: Json) -> bool:
    return isinstance(value, list) and all(map(_schema, value))


def _names(value: Json) -> bool:
    return isinstance(value, list) and all(isinstance(name, str) for name in value)


def _listed(value: Json) -> list[Json]:
    return value if isinstance(value, list) else [value]


def _map_of(test: Callable[[Json], bool]) -> Callable[[Json], bool]:
    return lambda value: isinstance(value, dict) and all(map(test, value.values()))


_FORMS: dict[str, Callable[[Json], bool]] = {
    "type": lambda value: all(name in (*TYPES, "integer") for name in _listed(value)),
    "const": lambda _: True,
    "enum": lambda value: isinstance(value, list),
    "required": _names,
    "uniqueItems": lambda value: isinstance(value, bool),
    "multipleOf": lambda value: _number(value) and value > 0,
    "exclusiveMinimum exclusiveMaximum": lambda value: _number(value) or isinstance(value, bool),
    "minimum maximum minLength maxLength minItems maxItems": _number,
    "minProperties maxProperties minContains maxContains": _number,
    "$ref $dynamicRef $recursiveRef pattern format": lambda value: isinstance(value, str),
    "allOf anyOf oneOf prefixItems": _schemas,
    "items": lambda value: _schema(value) or _schemas(value),
    "not if then else contains propertyNames additionalItems additionalProperties": _schema,
    "unevaluatedItems unevaluatedProperties": _schema,
    "properties patternProperties dependentSchemas": _map_of(_schema),
    "dependentRequired": _map_of(_names),
    "dependencies": _map_of(lambda value: _schema(value) or _names(value)),
}
# Every keyword that bears on validation, with the test of a well-formed value.
KEYWORDS = {keyword: test for group, test in _FORMS.items() for keyword in group.split()}


def shapes_of(schema: JsonObject) -> Iterator[Shape]:
    """One shape for each type that the well-formed keywords in `schema` allow."""
    named = _listed(schema.get("type", list(TYPES)))
    values = _values(schema)
    general = tuple(_general_rules(schema))
    for kind in TYPES:
        whole = kind == "number" and (kind not in named or schema.get("multipleOf", 0.5) % 1 == 0)
        if kind not in named and not (whole and "integer" in named):
            continue
        own = None if values is None else {k: v for k, v in values.items() if type_of(v) == kind}
        if kind == "boolean" and own is None:
            own = {"true": True, "false": False}
        elif kind == "null" and own:
            own = None  # the type has only that value
        if kind == "object":
            shape = _object(schema, own, general)
        elif kind == "array":
            shape = _array(schema, own, general)
        else:
            rules = (*general, *_scalar_rules(schema, kind, "string" in named))
            shape = Shape(kind, whole, own, _range(schema, kind), rules)
        if settled := shape.settled():
            yield settled


def _values(schema: JsonObject) -> dict[str, Json] | None:
    if schema.get("not") in (True, {}):
        return {}  # how zod spells "no value", in a union
    values = {identity(value): value for value in schema["enum"]} if "enum" in schema else None
    if "const" in schema:
        key = identity(schema["const"])
        return {key: schema["const"]} if values is None or key in values else {}
    return values


def _range(schema: JsonObject, kind: str) -> Range:
    if kind not in LIMITS:
        return Range()
    least, most = LIMITS[kind]
    if kind != "number":
        return Range((max(schema.get(least, 0), 0), 0), (schema.get(most, math.inf), 0)).whole()
    low, high = (schema.get(least, -math.inf), 0), (schema.get(most, math.inf), 0)
    # Draft 4 and OpenAPI 3.0 write an exclusive limit as a flag beside the limit.
    above, below = schema.get("exclusiveMinimum", False), schema.get("exclusiveMaximum", False)
    if above is not False:
        low = max(low, (low[0] if above is True else above, 1))
    if below is not False:
        high = min(high, (high[0] if below is True else below, -1))
    return Range(low, high)


def _general_rules(schema: JsonObject) -> Iterator[Rule]:
    if "not" in schema:
        yield Rule("not", schema["not"], negative=(schema["not"],))
    if "if" in schema and ("then" in schema or "else" in schema):
        written = {key: schema[key] for key in ("if", "then", "else") if key in schema}
        parts = (schema["if"], schema.get("then", True), schema.get("else", True))
        yield Rule("if", written, positive=parts, negative=parts[:1])


def _scalar_rules(schema: JsonObject, kind: str, may_be_text: bool) -> Iterator[Rule]:
    if kind == "string" and schema.get("pattern"):
        yield Rule("pattern", schema["pattern"], schema["pattern"])
    if "format" in schema and kind == ("string" if may_be_text else "number"):
        yield Rule("format", schema["format"], schema["format"])
    if kind == "number" and schema.get("multipleOf", 1) != 1:
        yield Rule("multipleOf", schema["multipleOf"])


def _array(schema: JsonObject, values: dict[str, Json] | None, rules: tuple[Rule, ...]) -> Shape:
    others = schema.get("unevaluatedItems", True)
    leading, rest = schema.get("prefixItems", []), schema.get("items", others)
    if isinstance(rest, list):
        leading, rest = rest, schema.get("additionalItems", others)
    lengths = _range(schema, "array")
    if rest is False:
        lengths, rest = lengths.meet(Range(high=(len(leading), 0))), True
    if schema.get("uniqueItems"):
        rules += (Rule("uniqueItems", True),)
    if "contains" in schema:
        written = {k: schema[k] for k in ("contains", "minContains", "maxContains") if k in schema}
        counts = identity([schema.get("minContains", 1), schema.get("maxContains")])
        part = (schema["contains"],)
        rules += (Rule("contains", written, counts, part, part if "maxContains" in schema else ()),)
    members: dict[str | int, Node] = {place: joined([item]) for place, item in enumerate(leading)}
    return Shape("array", False, values, lengths, rules, members, joined([rest]))


def _object(schema: JsonObject, values: dict[str, Json] | None, rules: tuple[Rule, ...]) -> Shape:
    members = {name: joined([member]) for name, member in schema.get("properties", {}).items()}
    rest = joined([schema.get("additionalProperties", schema.get("unevaluatedProperties", True))])
    rules += tuple(_object_rules(schema))
    if rest and (patterns := schema.get("patternProperties")):
        # Which names are "additional" now hangs on patterns, and the differ never runs one.
        literal, spared = spelled(sorted(patterns)), frozenset(members)
        rules += (Rule("additionalProperties", rest[0], literal, rest, spared=spared),)
        rest = ()
    required = frozenset(schema.get("required", ()))
    return Shape("object", False, values, _range(schema, "object"), rules, members, rest, required)


def _object_rules(schema: JsonObject) -> Iterator[Rule]:
    if (names := schema.get("propertyNames", True)) not in (True, {}, STRING):
        yield Rule("propertyNames", names, positive=(names,))
    for pattern, member in schema.get("patternProperties", {}).items():
        yield Rule("patternProperties", {pattern: member}, pattern, (member,))
    for keyword in ("dependencies", "dependentRequired", "dependentSchemas"):
        for name, needs in schema.get(keyword, {}).items():
            if not isinstance(needs, list):
                yield Rule("dependentSchemas", {name: needs}, name, (needs,))
                continue
            for needed in needs:
                yield Rule("dependentRequired", {name: [needed]}, spelled([name, needed]))
