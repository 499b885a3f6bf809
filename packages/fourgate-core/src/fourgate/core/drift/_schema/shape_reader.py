"""Reads subschemas into shapes, through references and unions."""

from dataclasses import replace

from fourgate.core._files.json_files import Json, JsonObject
from fourgate.core.drift._schema.document import MAX_DEPTH, Document, Node, Undiffable, dialect_of
from fourgate.core.drift._schema.keywords import KEYWORDS, shapes_of
from fourgate.core.drift._schema.shapes import Rule, Shape

# The keyword of a rule that stands for keywords whose effect is uncertain. It matches only itself.
VERBATIM = "verbatim"

_SINCE_2019 = {
    *("dependentRequired", "dependentSchemas", "minContains", "maxContains"),
    *("unevaluatedItems", "unevaluatedProperties", "prefixItems"),
}
_SINCE_7 = {*_SINCE_2019, "if", "then", "else"}
# Keywords of other dialects, which one validator obeys and the next ignores.
_FOREIGN = {
    "2020-12": {"dependencies"},
    "2019-09": {"dependencies", "prefixItems"},
    "draft-07": _SINCE_2019,
    "draft-06": _SINCE_7,
    "draft-04": {*_SINCE_7, "const", "contains", "propertyNames"},
}
_UNEVALUATED = {"unevaluatedItems", "unevaluatedProperties"}
_EVALUATORS = {"$ref", "allOf", "anyOf", "oneOf", "if", "dependentSchemas", "contains"}
_ANYTHING = list(shapes_of({}))


class ShapeReader:
    """Turns the subschemas of one document into shapes, each only once."""

    def __init__(self, document: Document) -> None:
        self.document, self.budget = document, document.budget
        # By id: a subschema lives as long as its document, and cannot be hashed.
        self._read: dict[int, list[Shape]] = {}
        self._tags: dict[Shape, dict[str, str]] = {}

    def shapes(self, node: Node) -> list[Shape]:
        shapes = _ANYTHING
        for schema in node:
            shapes = self._meet(shapes, self._subschema(schema, 0))
        return shapes

    def _subschema(self, schema: Json, depth: int) -> list[Shape]:
        if isinstance(schema, bool):
            return _ANYTHING if schema else []
        if id(schema) not in self._read:
            if depth > MAX_DEPTH:
                raise Undiffable("references or unions go round in a circle, or too deep")
            self._read[id(schema)] = self._combine(*self._sift(schema), depth + 1)
        return self._read[id(schema)]

    def _sift(self, schema: Json) -> tuple[JsonObject, list[Rule]]:
        """The keywords whose effect is certain, and a rule for the others."""
        dialect = self.document.dialect
        if not isinstance(schema, dict) or schema.keys() & {"$dynamicRef", "$recursiveRef"}:
            raise Undiffable("a reference is dynamic, or does not lead to a schema")
        if dialect not in _FOREIGN or ("$schema" in schema and dialect_of(schema) != dialect):
            raise Undiffable("the dialect is draft 3, or changes within the schema")
        given = {key: value for key, value in schema.items() if key in KEYWORDS}
        self.budget.spend(20 + sum(len(v) for v in given.values() if isinstance(v, list | dict)))
        unsure = given.keys() & _FOREIGN[dialect]
        if "prefixItems" in unsure:
            unsure |= given.keys() & {"items"}
        if "$ref" in given and dialect.startswith("draft"):
            unsure = given.keys() - {"$ref"}
        literal = dialect if unsure else ""
        unsure |= {key for key, value in given.items() if not KEYWORDS[key](value)}
        written = {key: given[key] for key in given if key in unsure}
        if given.keys() & _UNEVALUATED and given.keys() & _EVALUATORS:
            # What is "unevaluated" hangs on how everything beside it is spelled.
            written, unsure, literal = given, unsure | _UNEVALUATED, dialect
        sure = {key: value for key, value in given.items() if key not in unsure}
        return sure, [Rule(VERBATIM, written, literal)] if written else []

    def _combine(self, schema: JsonObject, rules: list[Rule], depth: int) -> list[Shape]:
        parts = list(schema.get("allOf", ()))
        if "$ref" in schema:
            if (target := self.document.resolve(schema["$ref"])) is None:
                rules.append(Rule(VERBATIM, {"$ref": schema["$ref"]}))
            else:
                parts.append(target)
        shapes = list(shapes_of(schema))
        for part in parts:
            shapes = self._meet(shapes, self._subschema(part, depth))
        for keyword in ("anyOf", "oneOf"):
            if keyword in schema:
                union = [s for branch in schema[keyword] for s in self._subschema(branch, depth)]
                shapes = self._meet(shapes, self._pooled(union))
        if "oneOf" in schema:
            rules.append(Rule("oneOf", schema["oneOf"]))
        return [replace(shape, rules=(*shape.rules, *rules)) for shape in shapes]

    def _pooled(self, union: list[Shape]) -> list[Shape]:
        """A union of constants is an enum."""
        pools: dict[str, dict[str, Json]] = {}
        others = []
        for shape in dict.fromkeys(union):
            self.budget.spend(shape.size)
            if shape.values and not (shape.rules or shape.members or shape.rest or shape.required):
                pools.setdefault(shape.type, {}).update(shape.values)
            else:
                others.append(shape)
        return [*(Shape(kind, values=values) for kind, values in pools.items()), *others]

    def _meet(self, left: list[Shape], right: list[Shape]) -> list[Shape]:
        if left is _ANYTHING:
            return right
        met = []
        for one in left:
            self.budget.spend(len(right))
            for other in right:
                if one.type == other.type:
                    self.budget.spend(10 + one.size + other.size)
                    met.append(one.meet(other))
        return [shape for shape in met if shape]

    def tags(self, shape: Shape) -> dict[str, str]:
        """The properties that have one possible value, by which a union tells its branches."""
        if shape not in self._tags:
            self.budget.spend(shape.size)
            members = ((str(step), self.shapes(node)) for step, node in shape.members.items())
            self._tags[shape] = {
                name: next(iter(values))
                for name, shapes in members
                if len(shapes) == 1 and len(values := shapes[0].values or {}) == 1
            }
        return self._tags[shape]

    def apart(self, one: Shape, other: Shape, required: frozenset[str] = frozenset()) -> bool:
        """Whether it is plain that no value with the `required` names fits both shapes."""
        if self._differ(one, other):
            return True
        self.budget.spend(len(one.required) + len(other.required) + len(required))
        return any(
            all(
                self._differ(a, b)
                for a in self.shapes(one.member(name))
                for b in self.shapes(other.member(name))
            )
            for name in sorted(one.required | other.required | required)
        )

    def _differ(self, one: Shape, other: Shape) -> bool:
        self.budget.spend(2 + min(len(one.values or ()), len(other.values or ())) // 8)
        if one.type != other.type:
            return True
        if one.values and other.values:
            return one.values.keys().isdisjoint(other.values.keys())
        if values := one.values or other.values:
            self.budget.spend(len(values))
            return not any(one.admits(value) and other.admits(value) for value in values.values())
        return one.range.meet(other.range).empty
