"""The differences between two definitions of a tool."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice

from fourgate.core.documents import Json, JsonObject
from fourgate.core.drift.acceptance import diff_acceptance
from fourgate.core.drift.hints import diff_annotations, diff_hint
from fourgate.core.drift.keywords import OBJECT
from fourgate.core.drift.kinds import Change
from fourgate.core.drift.kinds import ChangeKind as Kind
from fourgate.core.drift.markers import find_markers
from fourgate.core.drift.reader import Reader
from fourgate.core.drift.schemas import Budget, Document, Exhausted, Undiffable
from fourgate.core.drift.values import gist, path_of, spelled, strings
from fourgate.core.drift.wording import diff_wording

MAX_MARKERS = 1000
_FORMS = {"description": str, "inputSchema": dict, "outputSchema": dict, "annotations": dict}
_SPACING = re.compile(r"[ \t\r\n]+")
_NOTES = (Kind.SCHEMA_NOTE_CHANGED, Kind.DEFAULT_CHANGED)


def diff_tool(old: JsonObject | None, new: JsonObject | None) -> list[Change]:
    """Every change in meaning. None is a tool that is absent. This never raises."""
    changes: list[Change] = []
    try:
        if spelled(old) != spelled(new):
            changes += islice(_markers(old, new), MAX_MARKERS)
            changes += _diff_definitions(old, new)
    except RecursionError:
        changes.append(Change(Kind.DEEP_SCHEMA_UNDIFFABLE, detail="nested too deeply"))
    except Exception as error:  # noqa: BLE001  (the gate fails closed)
        changes.append(Change(Kind.INTERNAL_ERROR, detail=type(error).__name__))
    return changes


def first_sight(tool: Json) -> list[Change]:
    """What speaks against a tool that has no pin yet: its markers."""
    return list(islice(_markers(None, tool), MAX_MARKERS))


def diff_instructions(old: str | None, new: str | None) -> list[Change]:
    """The changes to a server's instructions. To have none is to have empty ones."""
    changes = list(_markers(old, new, "instructions"))
    if gist(old or "") != gist(new or ""):
        changes.append(Change(Kind.INSTRUCTIONS_CHANGED, "instructions", old, new))
    return changes


def _markers(old: Json, new: Json, *place: str) -> Iterator[Change]:
    # A text that was approved is approved whole. Its markers excuse no other text.
    seen = {_spacing_aside(text) for text in strings(old, [])}
    steps: list[str | int] = [*place]
    for text in strings(new, steps):
        if (key := _spacing_aside(text)) not in seen:
            seen.add(key)
            for marker in find_markers(text):
                yield Change(marker.kind, path_of(steps), after=text, detail=marker.excerpt)


def _spacing_aside(text: str) -> str:
    # Not str.split, which takes some control characters for whitespace.
    return _SPACING.sub(" ", text).strip(" ")


def _diff_definitions(old: Json, new: Json) -> Iterator[Change]:
    if new is None:
        yield Change(Kind.TOOL_REMOVED)
    elif old is None:
        yield Change(Kind.TOOL_ADDED, after=new)
    elif not isinstance(old, dict) or not isinstance(new, dict):
        yield Change(Kind.MALFORMED_TOOL, before=old, after=new)
    else:
        for key in {**old, **new}:
            if spelled(old.get(key)) != spelled(new.get(key)):
                yield from _diff_member(key, old.get(key), new.get(key))


def _diff_member(key: str, old: Json, new: Json) -> Iterator[Change]:
    formed = all(isinstance(value, _FORMS.get(key, object) | None) for value in (old, new))
    if key == "name" or not formed or (key == "inputSchema" and new is None):
        yield Change(Kind.MALFORMED_TOOL, key, old, new)
    elif key == "description":
        if gist(old or "") != gist(new or ""):
            yield Change(Kind.DESCRIPTION_CHANGED, key, old, new)
    elif key == "inputSchema":
        yield from _diff_schemas("arguments", old or {}, new, OBJECT)
    elif key == "outputSchema":
        yield from _diff_output(old, new)
    elif key == "annotations":
        yield from diff_annotations(old or {}, new or {})
    else:
        yield from diff_hint(key, old, new)


def _diff_output(old: JsonObject | None, new: JsonObject | None) -> Iterator[Change]:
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
        accepted = diff_acceptance(Reader(was), Reader(now), *also)
        for change in chain(accepted, diff_wording(was, now)):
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
