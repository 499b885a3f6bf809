"""How a schema's descriptions, defaults and other notes have changed, parameter by parameter."""

from collections.abc import Iterator
from dataclasses import replace

from fourgate.core._files.json_files import Json
from fourgate.core.drift._json_values import Steps, gist, identity, one_or_all, spelled
from fourgate.core.drift._kinds import Change
from fourgate.core.drift._kinds import ChangeKind as Kind
from fourgate.core.drift._markers.credentials import asks_for_credential
from fourgate.core.drift._schema.acceptance import Acceptance
from fourgate.core.drift._schema.document import MAX_DEPTH, Budget, Document, Undiffable
from fourgate.core.drift._schema.keywords import KEYWORDS
from fourgate.core.drift._schema.places import (
    Place,
    closest,
    others,
    properties,
    split,
    successors,
    traits_of,
    whole,
)

HEADER = "x-mcp-header"
_NOT_NOTES = {*KEYWORDS, "$schema", "$defs", "definitions"}
_KINDS = {"description": Kind.PARAM_DESCRIPTION_CHANGED, "default": Kind.DEFAULT_CHANGED}


def diff_wording(old: Document, new: Document, acceptance: Acceptance) -> Iterator[Change]:
    """Paths are left empty."""
    yield from Wording(old, new, acceptance).compare([old.root], [new.root], ())
    (had, was_unused), (has, is_unused) = old.definitions(), new.definitions()
    for name in {**was_unused, **is_unused}:
        now_used = name in has and name not in is_unused
        if not now_used and spelled(had.get(name)) != spelled(has.get(name)):
            detail = f"the unused definition {name}"
            yield Change(Kind.SCHEMA_NOTE_CHANGED, "", had.get(name), has.get(name), detail)


class Wording:
    """Walks two documents side by side, and compares the notes at each place."""

    def __init__(self, old: Document, new: Document, acceptance: Acceptance) -> None:
        self.old, self.new, self._acceptance = old, new, acceptance
        self._seen: set[tuple[frozenset[int] | None, frozenset[int]]] = set()

    def compare(self, old: list[Json] | None, new: list[Json], steps: Steps) -> Iterator[Change]:
        """`old` is None for a new parameter or branch, which has no earlier wording to compare."""
        pair = (None if old is None else frozenset(map(id, old)), frozenset(map(id, new)))
        if pair in self._seen or (old is not None and self.old.same(old, self.new, new)):
            return
        self._seen.add(pair)
        if len(steps) > MAX_DEPTH:
            raise Undiffable(f"nested more than {MAX_DEPTH} levels deep")
        if old is None:
            yield from self._place(None, whole(self.new, new), steps)
        else:
            yield from self._unions(old, new, steps)

    def _unions(self, old: list[Json], new: list[Json], steps: Steps) -> Iterator[Change]:
        budget = self.old.budget
        (was, before), (now, after) = split(self.old, old), split(self.new, new)
        if len(before) == 1 < len(after):
            before = [replace(before[0], traits=traits_of(self.old, was + before[0].place))]
        origins = successors(budget, before, after)
        heirs = {origin: heir for heir, group in origins.items() for origin in group}
        places = {heir: now + heir.place for heir in origins}
        for branch in after:
            if branch in origins:
                continue
            origin = closest(budget, branch, before)
            if self._acceptance.changes and not self._acceptance.had(
                branch.schemas, origin.schemas
            ):
                yield from self._place(None, branch.place, steps)
            else:
                # It accepts nothing new, so its words are about values that were there.
                places[heirs[origin]] += branch.place
        for heir, group in origins.items():
            had = was + [part for origin in group for part in origin.place]
            yield from self._place(had, places[heir], steps)

    def _place(self, old: Place | None, new: Place, steps: Steps) -> Iterator[Change]:
        self.old.budget.spend(10 + sum(len(part.schema) for part in (old or []) + new))
        yield from _diff_notes(self.old.budget, old, new, steps)
        was, now = properties(old or []), properties(new)
        self.old.budget.spend(2 * (len(was) + len(now)))
        # The other pass misses a name that only a condition declares.
        yield from (Change(Kind.REMOVED_PARAM, steps=(*steps, n)) for n in was if n not in now)
        # If the same arguments are accepted, a new name is no new parameter, only more text.
        absent: list[Json] | None = None if self._acceptance.changes else []
        for name, schemas in now.items():
            if name not in was and asks_for_credential(
                name, [part.schema for part in whole(self.new, schemas)]
            ):
                after = one_or_all(schemas)
                yield Change(Kind.CREDENTIAL_PARAM_ADDED, after=after, steps=(*steps, name))
            yield from self.compare(was.get(name, absent), schemas, (*steps, name))
        had, has = others(old or []), others(new)
        for step in {**had, **has}:
            before = None if old is None else had.get(step, [])
            yield from self.compare(before, has.get(step, []), (*steps, step))


def _diff_notes(budget: Budget, old: Place | None, new: Place, steps: Steps) -> Iterator[Change]:
    was, now = _notes(budget, old or []), _notes(budget, new)
    for keyword in [HEADER] if old is None else {**was, **now}:
        had, has = was.get(keyword, {}), now.get(keyword, {})
        lost, gained = [had[k] for k in had if k not in has], [has[k] for k in has if k not in had]
        if keyword == "description" and old:
            lost, gained = _reworded(old, new, had, has)
        if not lost and not gained:
            continue
        kind = _KINDS.get(keyword, Kind.SCHEMA_NOTE_CHANGED)
        if keyword == HEADER and gained:
            kind = Kind.PARAM_MIRRORED_TO_HEADER
        if keyword != "description":
            lost, gained = [{keyword: v} for v in lost], [{keyword: v} for v in gained]
        yield Change(kind, before=one_or_all(lost), after=one_or_all(gained), steps=steps)


def _reworded(
    old: Place, new: Place, had: dict[str, Json], has: dict[str, Json]
) -> tuple[list[Json], list[Json]]:
    """The descriptions that are lost, and those that are gained."""
    if _refers(old) and not _refers(new):
        # To write a target in place is to drop the description that its reference overrode.
        shown = _levels([part for part in old if not part.overridden])
        had = {key: text for key, text in had.items() if key in shown or key in has}
    if had.keys() != has.keys():
        return [had[k] for k in had if k not in has], [has[k] for k in has if k not in had]
    # The same words may have changed places, as between a reference and its target.
    was, now = _levels(old), _levels(new)
    moved = [key for key in had if was[key] != now[key]]
    if all(was[key] < now[key] for key in moved) or all(was[key] > now[key] for key in moved):
        return [], []
    return (
        [had[key] for key in sorted(moved, key=was.__getitem__)],
        [has[key] for key in sorted(moved, key=now.__getitem__)],
    )


def _refers(place: Place) -> bool:
    return any("$ref" in part.schema for part in place)


def _levels(place: Place) -> dict[str, int]:
    """How far in each description first stands."""
    inside_out = sorted(place, key=lambda part: -part.level)
    return {gist(part.schema.get("description")): part.level for part in inside_out}


def _notes(budget: Budget, place: Place) -> dict[str, dict[str, Json]]:
    notes: dict[str, dict[str, Json]] = {}
    for schema, _, _ in place:
        for keyword in sorted(schema.keys() - _NOT_NOTES):
            value, prose = schema[keyword], keyword in ("description", "title")
            key = gist(value) if prose else identity(value)
            budget.spend(len(key) // 16)
            if not (prose and key in ('""', "null")):
                notes.setdefault(keyword, {})[key] = value
    return notes
