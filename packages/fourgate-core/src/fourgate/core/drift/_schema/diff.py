"""The differences between two schemas: in what they accept, and in their wording."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

from fourgate.core._files.json_files import Json, JsonObject
from fourgate.core.drift._json_values import path_of, spelled, strings
from fourgate.core.drift._kinds import Change, Risk
from fourgate.core.drift._kinds import ChangeKind as Kind
from fourgate.core.drift._schema.acceptance import diff_acceptance
from fourgate.core.drift._schema.document import Budget, Document, Exhausted, Undiffable
from fourgate.core.drift._schema.keywords import OBJECT
from fourgate.core.drift._schema.limits import SAFE_INTEGER_BOUNDS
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
        elif change.kind is Kind.SAFE_INTEGER_BOUND or (
            change.before in SAFE_INTEGER_BOUNDS and change.after is None
        ):
            yield replace(change, kind=Kind.SAFE_INTEGER_BOUND, steps=())
        elif change.kind is not Kind.CREDENTIAL_PARAM_ADDED:
            detail = change.detail or change.kind.value
            yield replace(change, kind=Kind.OUTPUT_SCHEMA_CHANGED, detail=detail, steps=())


def can_replace(old: JsonObject, new: JsonObject) -> bool:
    """Whether the input schema `new` breaks no caller of `old`, and its references all resolve."""
    if any(change.kind.risk is Risk.BREAKING for change in diff_input(old, new)):
        return False
    document = Document(new, Budget())
    try:
        references = (text for text in strings(new, []) if text.startswith("#/"))
        return all(document.resolve(reference) is not None for reference in references)
    except (Undiffable, Exhausted):
        return False


def accepts_all_of(wider: JsonObject, narrower: JsonObject) -> bool:
    """Whether it is proven that `wider` accepts every value that `narrower` does."""
    budget = Budget()
    try:
        readers = (ShapeReader(Document(schema, budget)) for schema in (wider, narrower))
        return diff_acceptance(*readers).had([narrower], [wider])
    except (Undiffable, Exhausted, RecursionError):
        return False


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
