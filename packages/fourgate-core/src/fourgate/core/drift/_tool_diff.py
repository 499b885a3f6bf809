"""The differences between two definitions of a tool."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from fourgate.core._files.json_files import Json, JsonObject
from fourgate.core.drift._annotations import diff_annotations, diff_hint
from fourgate.core.drift._dates import undated
from fourgate.core.drift._json_values import gist, path_of, spelled, strings
from fourgate.core.drift._kinds import Change
from fourgate.core.drift._kinds import ChangeKind as Kind
from fourgate.core.drift._markers.scan import find_markers

MAX_MARKERS = 1000
_FORMS = {"description": str, "inputSchema": dict, "outputSchema": dict, "annotations": dict}
_WORDING = (
    *(Kind.DESCRIPTION_CHANGED, Kind.PARAM_DESCRIPTION_CHANGED, Kind.INSTRUCTIONS_CHANGED),
    *(Kind.DEFAULT_CHANGED, Kind.HINT_CHANGED, Kind.SCHEMA_NOTE_CHANGED),
)


def diff_tool(old: JsonObject | None, new: JsonObject | None) -> list[Change]:
    """Every change in meaning. None is a tool that is absent. This never raises."""
    changes: list[Change] = []
    try:
        if spelled(old) != spelled(new):
            changes += islice(_markers(old, new), MAX_MARKERS)
            changes += map(_dates_aside, _diff_definitions(old, new))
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
        changes.append(_dates_aside(Change(Kind.INSTRUCTIONS_CHANGED, "instructions", old, new)))
    return changes


def _markers(old: Json, new: Json, *place: str) -> Iterator[Change]:
    # A text that was approved is approved whole. Its markers excuse no other text.
    approved = set(strings(old, []))
    seen, approved_undated = set(approved), None
    steps: list[str | int] = [*place]
    for text in strings(new, steps):
        markers = [] if text in seen else find_markers(text)
        seen.add(text)
        if markers:
            approved_undated = approved_undated or set(map(undated, approved))
            if undated(text) not in approved_undated:
                yield from (Change(m.kind, path_of(steps), None, text, m.excerpt) for m in markers)


def _dates_aside(change: Change) -> Change:
    """The change as `date-changed`, if it is a rewording of nothing but dates and times."""
    # In an output schema, `detail` holds the kind that the change would have in an input schema.
    is_wording = change.kind in _WORDING or change.detail == Kind.PARAM_DESCRIPTION_CHANGED
    if is_wording and undated(change.before) == undated(change.after):
        return replace(change, kind=Kind.DATE_CHANGED, detail="")
    return change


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
    from fourgate.core.drift._schema.diff import (  # most starts see no change
        diff_input,
        diff_output,
    )

    formed = all(isinstance(value, _FORMS.get(key, object) | None) for value in (old, new))
    if key == "name" or not formed or (key == "inputSchema" and new is None):
        yield Change(Kind.MALFORMED_TOOL, key, old, new)
    elif key == "description":
        if gist(old or "") != gist(new or ""):
            yield Change(Kind.DESCRIPTION_CHANGED, key, old, new)
    elif key == "inputSchema":
        yield from diff_input(old or {}, new)
    elif key == "outputSchema":
        yield from diff_output(old, new)
    elif key == "annotations":
        yield from diff_annotations(old or {}, new or {})
    else:
        yield from diff_hint(key, old, new)
