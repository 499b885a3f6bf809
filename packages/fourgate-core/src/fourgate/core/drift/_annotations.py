"""Changes to a tool's annotations and its other hints."""

from collections.abc import Iterator

from fourgate.core._files.json_files import Json, JsonObject
from fourgate.core.drift._json_values import gist
from fourgate.core.drift._kinds import Change
from fourgate.core.drift._kinds import ChangeKind as Kind

_DEFAULTS = {
    "readOnlyHint": False,
    "destructiveHint": True,
    "idempotentHint": False,
    "openWorldHint": True,
}


def diff_annotations(old: JsonObject, new: JsonObject) -> Iterator[Change]:
    was, now = _with_defaults(old), _with_defaults(new)
    flipped = was["destructiveHint"] is False and new.get("destructiveHint") is True
    kind = None
    if flipped or (_may_destroy(now) and not _may_destroy(was)):
        kind = Kind.ANNOTATION_FLIP_TO_DESTRUCTIVE
    # Many read-only tools add their first annotations late; those were never *declared* harmful.
    if old.get("destructiveHint") is True and _may_destroy(was) and now["readOnlyHint"]:
        kind = Kind.DESTRUCTIVE_NOW_READ_ONLY
    if kind:
        keys = ("readOnlyHint", "destructiveHint")
        before, after = ({key: hints.pop(key) for key in keys} for hints in (was, now))
        yield Change(kind, "annotations", before, after)
    for key in {**was, **now}:
        yield from diff_hint(f"annotations.{key}", was.get(key), now.get(key))


def diff_hint(path: str, old: Json, new: Json) -> Iterator[Change]:
    if gist(old) != gist(new) and not all(value in (None, "", [], {}) for value in (old, new)):
        yield Change(Kind.HINT_CHANGED, path, old, new)


def _with_defaults(annotations: JsonObject) -> JsonObject:
    return _DEFAULTS | {key: value for key, value in annotations.items() if value is not None}


def _may_destroy(hints: JsonObject) -> bool:
    return hints["readOnlyHint"] is not True and hints["destructiveHint"] is not False
