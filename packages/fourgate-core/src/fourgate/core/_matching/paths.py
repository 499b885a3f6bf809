"""Dotted paths into JSON: a name is a key, digits index a list, `*` is every item of a list.

A negative index counts from the end. A dot that is part of a key has a backslash before it.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from enum import Enum

from fourgate.core._files.json_files import Json, JsonObject


class Gap(Enum):
    """Why a path has no value."""

    ABSENT = "a key or an index is not there"
    NULL_PARENT = "the path runs through a null"


def look_up(document: Json, path: str) -> Json | Gap:
    """The value at `path`. With `*`, a flat list; one item without the path leaves a gap."""
    found = list(_walk(document, split_path(path), spread=False))
    if gap := next((value for value, _ in found if isinstance(value, Gap)), None):
        return gap
    if len(found) == 1 and not found[0][1]:
        return found[0][0]
    return [value for value, _ in found]


def values_at(document: Json, path: str) -> Iterator[Json]:
    """Each value that `path` reaches, passing over the items that lack it."""
    for value, _ in _walk(document, split_path(path), spread=False):
        if not isinstance(value, Gap):
            yield value


def is_left_out(document: Json, path: str) -> bool:
    """Whether nothing is there for `path`: not in some items only, nor as a text or a number."""
    steps = split_path(path)
    parents = (v for n in range(len(steps)) for v, _ in _walk(document, steps[:n], spread=False))
    if any(parent and isinstance(parent, str | int | float) for parent in parents):
        return False
    return all(value is None for value in values_at(document, path))


def parents_of(document: Json, path: str) -> Iterator[JsonObject]:
    """The objects that `path` runs through on the way to its first `*`, the outermost first."""
    for step in split_path(path):
        if isinstance(document, dict):
            yield document
        document = _child(document, step)


def split_path(path: str) -> list[str]:
    if path in ("", "."):
        return []
    if "\\" not in path:
        return path.split(".")
    return [step.replace("\\.", ".") for step in re.split(r"(?<!\\)\.", path)]


def join_path(steps: Iterable[str]) -> str:
    return ".".join(step.replace(".", "\\.") for step in steps)


def _walk(value: Json, steps: Sequence[str], *, spread: bool) -> Iterator[tuple[Json, bool]]:
    """Each end of the path, and whether a `*` led to it."""
    for position, step in enumerate(steps):
        # APIs often write an empty list as null.
        if step == "*" and (value is None or isinstance(value, list)):
            for item in value or ():
                yield from _walk(item, steps[position + 1 :], spread=True)
            return
        value = _child(value, step)
        if isinstance(value, Gap):
            break
    yield value, spread


def _child(value: Json, step: str) -> Json | Gap:
    if isinstance(value, dict):
        return value.get(step, Gap.ABSENT)
    if isinstance(value, list) and step.removeprefix("-").isdecimal():
        index = float(step)  # `int` raises on thousands of digits
        return value[int(index)] if -len(value) <= index < len(value) else Gap.ABSENT
    return Gap.NULL_PARENT if value is None else Gap.ABSENT
