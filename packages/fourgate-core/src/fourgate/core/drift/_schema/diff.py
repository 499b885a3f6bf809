"""The differences between two schemas: in what they accept, and in their wording."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

from fourgate.core._files.json_files import Json, JsonObject
from fourgate.core.drift._json_values import path_of, spelled
from fourgate.core.drift._kinds import Change
from fourgate.core.drift._kinds import ChangeKind as Kind
from fourgate.core.drift._schema.acceptance import diff_acceptance
from fourgate.core.drift._schema.document import Budget, Document, Exhausted, Undiffable
from fourgate.core.drift._schema.keywords import OBJECT
from fourgate.core.drift._schema.shape_reader import ShapeReader
from fourgate.core.drift._schema.wording import diff_wording

_NOTES = (Kind.SCHEMA_NOTE_CHANGED, Kind.DEFAULT_CHANGED)


def diff_input(old: JsonObject, new: JsonObject) -> Iterator[Change]:
    return _diff_schemas("arguments", old, new, OBJECT)


def diff_output(old: JsonObject | None, new: JsonObject | None) -> Iterator[Change]:
    if old is None or new is None:
        kind = Kind.OUTPUT_SCHEMA_ADDED if old is None else Kind.OUTPUT_SCHEMA_CHANGED
        yield Change(kind, "outputSchema", old, new)
        return
    for change in _diff_schemas("outputSchema", old, new):
        if change.kind in _NOTES:
            yield replace(change, kind=Kind.SCHEMA_NOTE_CHANGED, steps=())
        elif change.kind is not Kind.CREDENTIAL_PARAM_ADDED:
            detail = change.detail or change.kind.value
            yield replace(change, kind=Kind.OUTPUT_SCHEMA_CHANGED, detail=detail, steps=())


def _diff_schemas(root: str, old: JsonObject, new: JsonObject, *also: Json) -> Iterator[Change]:
    budget, seen = Budget(), set()
    was, now = Document(old, budget), Document(new, budget)
    try:
        accepted = diff_acceptance(ShapeReader(was), ShapeReader(now), *also)
        for change in chain(accepted.changes, diff_wording(was, now, accepted)):
            # The branches of a union, and the two passes, may each find the same change.
            shown = spelled([change.before, change.after, change.detail])
            budget.spend(len(shown) // 64)
            if (key := (change.kind, change.steps, shown)) not in seen:
                seen.add(key)
                yield replace(change, path=path_of((root, *change.steps)))
    except (Undiffable, Exhausted, RecursionError) as why:
        # With nothing finer to show, the reviewer gets both schemas whole.
        detail = str(why) if isinstance(why, Undiffable) else "too large or too tangled to compare"
        yield Change(Kind.DEEP_SCHEMA_UNDIFFABLE, root, old, new, detail)
