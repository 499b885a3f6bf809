"""The subschemas that speak of one value, and which branch of a union has become which."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from fourgate.core._files.json_files import Json, JsonObject
from fourgate.core.drift._json_values import ANY_NAME, identity
from fourgate.core.drift._schema.document import Budget, Document
from fourgate.core.drift._schema.keywords import KEYWORDS
from fourgate.core.drift._schema.shapes import type_of

_STEPS: dict[str, str | int] = {
    **dict.fromkeys(("additionalProperties", "unevaluatedProperties", "propertyNames"), ANY_NAME),
    **dict.fromkeys(("items", "additionalItems", "unevaluatedItems", "contains"), 0),
}
_LISTS = ("type", "enum", "required")


class Part(NamedTuple):
    """One subschema among those that apply to a value."""

    schema: JsonObject
    # How many descriptions enclose it. An alternative (null, `else`) counts as one more.
    level: int = 0
    # Whether it is the target of a reference that has a description of its own.
    overridden: bool = False


Place: TypeAlias = list[Part]
# The way to a keyword, the keyword, and one of its values.
_Trait: TypeAlias = tuple[str, str, str]


@dataclass(frozen=True, slots=True, eq=False)
class Branch:
    """One alternative of a union, with the traits by which it is recognised in another release."""

    schemas: list[Json]
    # What it adds to the parts that all the branches share.
    place: Place
    traits: frozenset[_Trait]


def split(document: Document, schemas: list[Json]) -> tuple[Place, list[Branch]]:
    """The parts that all branches share, and the branches. A schema with no union has one."""
    choices: Place = []
    common = _gather(document, _parts(schemas), choices)
    if not choices:
        return common, [Branch(schemas, [], frozenset())]
    branches: dict[frozenset[_Trait], Branch] = {}
    pending = [(choice, list[Part]()) for choice in choices]
    for choice, around in pending:
        inner: Place = []
        place = around + _gather(document, [choice], inner)
        document.budget.spend(len(place) + len(inner))
        # A union may lead back to itself.
        seen = {id(part.schema) for part in place}
        if unseen := [(each, place) for each in inner if id(each.schema) not in seen]:
            pending += unseen
        else:
            traits = traits_of(document, place)
            branches.setdefault(traits, Branch([choice.schema], [], traits)).place.extend(place)
    return common, list(branches.values())


def successors(budget: Budget, old: list[Branch], new: list[Branch]) -> dict[Branch, list[Branch]]:
    """Each new branch that carries on from old ones, with those. No old one is left out."""
    twins = {branch.traits: branch for branch in new}
    found = {twins[branch.traits]: [branch] for branch in old if branch.traits in twins}
    left = dict.fromkeys(branch for branch in old if branch.traits not in twins)
    free = [branch for branch in new if branch not in found]
    pairs = [(_likeness(budget, was, now), was, now) for was in left for now in free]
    for (_, shared, _), was, now in sorted(pairs, key=lambda pair: pair[0], reverse=True):
        if shared and was in left and now not in found:
            found[now] = [was]
            del left[was]
    for was in left:
        found.setdefault(closest(budget, was, new), []).append(was)
    return found


def closest(budget: Budget, branch: Branch, others: list[Branch]) -> Branch:
    return max(others, key=lambda other: _likeness(budget, branch, other))


def _likeness(budget: Budget, one: Branch, other: Branch) -> tuple[int, int, int]:
    """Shared `enum` and `const` values count first: a tagged union's branches differ there."""
    budget.spend(1 + min(len(one.traits), len(other.traits)) // 16)
    shared = one.traits & other.traits
    return sum(keyword == "enum" for _, keyword, _ in shared), len(shared), -len(other.traits)


def traits_of(document: Document, place: Place) -> frozenset[_Trait]:
    """What tells a branch from its neighbours, in it, its items and their properties. No prose."""
    places = {"": place}
    for step, members in others(place).items():
        places[f"[{step}]"] = _gather(document, _parts(members), [])
    for way, each in list(places.items()):
        for name, members in properties(each).items():
            places[f"{way}.{name}"] = _gather(document, _parts(members), [])
    traits = [(way, "", "") for way in places if way]
    for way, each in places.items():
        traits += ((way, *rule) for part in each for rule in _rules(part.schema))
    document.budget.spend(sum(1 + len(value) // 64 for _, _, value in traits))
    return frozenset(traits)


def _rules(schema: JsonObject) -> Iterator[tuple[str, str]]:
    for keyword in schema.keys() & KEYWORDS.keys() - {"$ref"}:
        value = schema[keyword]
        if keyword in ("const", "enum"):
            for each in [value] if keyword == "const" else _sequence(schema, keyword):
                yield from (("enum", identity(each)), ("type", identity(type_of(each))))
        elif keyword in _LISTS and isinstance(value, list):
            yield from ((keyword, identity(each)) for each in value)
        elif not isinstance(value, dict | list):
            yield keyword, identity(value)
            if (keyword, value) == ("type", "integer"):
                yield keyword, identity("number")


def whole(document: Document, schemas: list[Json]) -> Place:
    return _gather(document, _parts(schemas), None)


def _gather(document: Document, parts: Place, branches: Place | None) -> Place:
    """`parts` and all that applies with them. Unions go into `branches`, if that is given."""
    found: dict[int, Part] = {}
    stack = parts[::-1]
    while stack:
        document.budget.spend(5)
        schema, level, overridden = part = stack.pop()
        if id(schema) in found:
            continue
        found[id(schema)] = part
        described = bool(schema.get("description"))
        level, overridden = level + described, overridden or described
        if isinstance(schema.get("$ref"), str):
            stack += _parts([document.resolve(schema["$ref"])], level, overridden)
        # A lone `allOf` is how draft-07 puts a description beside a reference.
        members = _sequence(schema, "allOf")
        stack += _parts(members, level, overridden and len(members) == 1)
        stack += _parts((schema.get(key) for key in ("not", "if", "then")), level)
        stack += _parts([schema.get("else")], level + 1)
        for keyword in ("dependentSchemas", "dependencies"):
            stack += _parts(_mapping(schema, keyword).values(), level)
        union = _sequence(schema, "anyOf") + _sequence(schema, "oneOf")
        document.budget.spend((len(members) + len(union)) // 4)
        # "This or null" is how an optional value is spelled, and no choice between branches.
        nulls = [b for b in union if isinstance(b, dict) and b.get("type") == "null"]
        choices = [b for b in union if not isinstance(b, dict) or b.get("type") != "null"]
        stack += _parts(nulls, level + 1)
        (stack if branches is None or len(choices) < 2 else branches).extend(_parts(choices, level))
    return list(found.values())


def _parts(schemas: Iterable[Json], level: int = 0, overridden: bool = False) -> Place:
    return [Part(schema, level, overridden) for schema in schemas if isinstance(schema, dict)]


def properties(place: Place) -> dict[str, list[Json]]:
    named: dict[str, list[Json]] = {}
    for part in place:
        for name, member in _mapping(part.schema, "properties").items():
            named.setdefault(name, []).append(member)
    return named


def others(place: Place) -> dict[str | int, list[Json]]:
    """The subschemas of items and of undeclared properties."""
    found: dict[str | int, list[Json]] = {}
    for schema, _, _ in place:
        leading = _sequence(schema, "prefixItems") + _sequence(schema, "items")
        members: list[tuple[str | int, Json]] = [
            *enumerate(leading),
            *((f"/{key}/", m) for key, m in _mapping(schema, "patternProperties").items()),
            *((step or len(leading), schema.get(keyword)) for keyword, step in _STEPS.items()),
        ]
        for step, member in members:
            if isinstance(member, dict):
                found.setdefault(step, []).append(member)
    return found


def _mapping(schema: JsonObject, keyword: str) -> JsonObject:
    return value if isinstance(value := schema.get(keyword), dict) else {}


def _sequence(schema: JsonObject, keyword: str) -> list[Json]:
    return value if isinstance(value := schema.get(keyword), list) else []
