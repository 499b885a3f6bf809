"""How a schema's descriptions, defaults and other notes have changed, parameter by parameter."""

from collections.abc import Iterable, Iterator
from typing import TypeAlias

from fourgate.core.documents import Json, JsonObject
from fourgate.core.drift.credentials import asks_for_credential
from fourgate.core.drift.keywords import KEYWORDS
from fourgate.core.drift.kinds import Change
from fourgate.core.drift.kinds import ChangeKind as Kind
from fourgate.core.drift.schemas import MAX_DEPTH, Budget, Document, Undiffable
from fourgate.core.drift.values import ANY_NAME, Steps, gist, identity, one_or_all, spelled

# The subschemas that speak of one value.
Place: TypeAlias = list[JsonObject]

HEADER = "x-mcp-header"
_NOT_NOTES = {*KEYWORDS, "$schema", "$defs", "definitions"}
_KINDS = {"description": Kind.PARAM_DESCRIPTION_CHANGED, "default": Kind.DEFAULT_CHANGED}
_STEPS: dict[str, str | int] = {
    **dict.fromkeys(("additionalProperties", "unevaluatedProperties", "propertyNames"), ANY_NAME),
    **dict.fromkeys(("items", "additionalItems", "unevaluatedItems", "contains"), 0),
}


def diff_wording(old: Document, new: Document) -> Iterator[Change]:
    """Paths are left empty."""
    yield from Wording(old, new).compare([old.root], [new.root], ())
    (had, was_unused), (has, is_unused) = old.definitions(), new.definitions()
    for name in {**was_unused, **is_unused}:
        now_used = name in has and name not in is_unused
        if not now_used and spelled(had.get(name)) != spelled(has.get(name)):
            detail = f"the unused definition {name}"
            yield Change(Kind.SCHEMA_NOTE_CHANGED, "", had.get(name), has.get(name), detail)


class Wording:
    def __init__(self, old: Document, new: Document) -> None:
        self.old, self.new = old, new
        self._seen: set[tuple[frozenset[int] | None, frozenset[int]]] = set()

    def compare(self, old: list[Json] | None, new: list[Json], steps: Steps) -> Iterator[Change]:
        """`old` is None for a new parameter or branch, whose wording is its own affair."""
        pair = (None if old is None else frozenset(map(id, old)), frozenset(map(id, new)))
        if pair in self._seen or (old is not None and self.old.same(old, self.new, new)):
            return
        self._seen.add(pair)
        if len(steps) > MAX_DEPTH:
            raise Undiffable(f"nested more than {MAX_DEPTH} levels deep")
        if old is None:
            yield from self._place(None, _whole(self.new, new), steps)
            return
        (was, old_branches), (now, new_branches) = _split(self.old, old), _split(self.new, new)
        shared = [label for label in old_branches if label in new_branches]
        for label in shared:
            yield from self._place(
                was + old_branches.pop(label), now + new_branches.pop(label), steps
            )
        gone = [schema for branch in old_branches.values() for schema in branch]
        come = [schema for branch in new_branches.values() for schema in branch]
        if gone or not shared:
            yield from self._place(was + gone, now + come, steps)
        else:
            yield from self._place(None, come, steps)

    def _place(self, old: Place | None, new: Place, steps: Steps) -> Iterator[Change]:
        self.old.budget.spend(10 + sum(map(len, (old or []) + new)))
        yield from _diff_notes(self.old.budget, old, new, steps)
        was, now = _properties(old or []), _properties(new)
        self.old.budget.spend(2 * (len(was) + len(now)))
        # The other pass misses a name that only a condition declares.
        yield from (Change(Kind.REMOVED_PARAM, steps=(*steps, n)) for n in was if n not in now)
        for name, schemas in now.items():
            if name not in was and asks_for_credential(name, _whole(self.new, schemas)):
                after = one_or_all(schemas)
                yield Change(Kind.CREDENTIAL_PARAM_ADDED, after=after, steps=(*steps, name))
            yield from self.compare(was.get(name), schemas, (*steps, name))
        had, has = _others(old or []), _others(new)
        for step in {**had, **has}:
            before = None if old is None else had.get(step, [])
            yield from self.compare(before, has.get(step, []), (*steps, step))


def _diff_notes(budget: Budget, old: Place | None, new: Place, steps: Steps) -> Iterator[Change]:
    was, now = _notes(budget, old or []), _notes(budget, new)
    for keyword in [HEADER] if old is None else {**was, **now}:
        had, has = was.get(keyword, {}), now.get(keyword, {})
        lost, gained = [had[k] for k in had if k not in has], [has[k] for k in has if k not in had]
        if not lost and not gained:
            continue
        kind = _KINDS.get(keyword, Kind.SCHEMA_NOTE_CHANGED)
        if keyword == HEADER and gained:
            kind = Kind.PARAM_MIRRORED_TO_HEADER
        if keyword != "description":
            lost, gained = [{keyword: v} for v in lost], [{keyword: v} for v in gained]
        yield Change(kind, before=one_or_all(lost), after=one_or_all(gained), steps=steps)


def _notes(budget: Budget, place: Place) -> dict[str, dict[str, Json]]:
    notes: dict[str, dict[str, Json]] = {}
    for schema in place:
        for keyword in sorted(schema.keys() - _NOT_NOTES):
            value, prose = schema[keyword], keyword in ("description", "title")
            key = gist(value) if prose else identity(value)
            budget.spend(len(key) // 16)
            if not (prose and key in ('""', "null")):
                notes.setdefault(keyword, {})[key] = value
    return notes


def _properties(place: Place) -> dict[str, list[Json]]:
    named: dict[str, list[Json]] = {}
    for schema in place:
        for name, member in _mapping(schema, "properties").items():
            named.setdefault(name, []).append(member)
    return named


def _others(place: Place) -> dict[str | int, list[Json]]:
    """The subschemas of items and of undeclared properties."""
    found: dict[str | int, list[Json]] = {}
    for schema in place:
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


def _split(document: Document, schemas: list[Json]) -> tuple[Place, dict[str, Place]]:
    """What holds for every branch of a union, and the branches by what tells them apart."""
    branches: list[Json] = []
    common = _gather(document, schemas, branches)
    labelled: dict[str, Place] = {}
    for branch in branches:
        place = _whole(document, [branch])
        label = _label(place)
        document.budget.spend(len(label) // 8)
        labelled.setdefault(label, []).extend(place)
    return common, labelled


def _whole(document: Document, schemas: list[Json]) -> Place:
    return _gather(document, schemas, None)


def _gather(document: Document, schemas: list[Json], branches: list[Json] | None) -> Place:
    """`schemas` and all that applies with them. Unions go into `branches`, if that is given."""
    found: dict[int, JsonObject] = {}
    stack = schemas[::-1]
    while stack:
        document.budget.spend(5)
        if not isinstance(schema := stack.pop(), dict) or id(schema) in found:
            continue
        found[id(schema)] = schema
        if isinstance(schema.get("$ref"), str):
            stack.append(document.resolve(schema["$ref"]))
        stack += [schema[key] for key in ("not", "if", "then", "else") if key in schema]
        stack += _sequence(schema, "allOf")
        for keyword in ("dependentSchemas", "dependencies"):
            stack += _mapping(schema, keyword).values()
        union = _sequence(schema, "anyOf") + _sequence(schema, "oneOf")
        # "This or null" is how an optional value is spelled, and no choice between branches.
        choices = sum(not isinstance(b, dict) or b.get("type") != "null" for b in union)
        (stack if branches is None or choices < 2 else branches).extend(union)
    return list(found.values())


def _label(branch: Place) -> str:
    properties = _properties(branch)
    tags = {name: tag for name, members in properties.items() if (tag := _constants(members))}
    types = sorted({spelled(schema["type"]) for schema in branch if "type" in schema})
    return spelled(_constants(branch) or tags or [types, sorted(properties)])


def _constants(schemas: Iterable[Json]) -> list[str]:
    lists = (
        [schema["const"]] if "const" in schema else _sequence(schema, "enum")
        for schema in schemas
        if isinstance(schema, dict)
    )
    return sorted({identity(values[0]) for values in lists if len(values) == 1})


def _mapping(schema: JsonObject, keyword: str) -> JsonObject:
    return value if isinstance(value := schema.get(keyword), dict) else {}


def _sequence(schema: JsonObject, keyword: str) -> list[Json]:
    return value if isinstance(value := schema.get(keyword), list) else []
