"""JSON values, compared as JSON compares them: Python's `==` takes true for 1."""

import json
from collections.abc import Iterable, Iterator
from typing import TypeAlias

from fourgate.core._files.json_files import Json

Steps: TypeAlias = tuple[str | int, ...]

# The step to a property that no schema declares.
ANY_NAME = "*"
# A name stands in the path of every change below it.
MAX_STEP = 200

# One text for each value, whatever the order of its keys.
spelled = json.JSONEncoder(sort_keys=True, separators=(",", ":"), check_circular=False).encode


def identity(value: Json) -> str:
    """Like `spelled`, but 1.0 is 1."""
    if isinstance(value, list):
        return f"[{','.join(map(identity, value))}]"
    if isinstance(value, dict):
        return f"{{{','.join(f'{spelled(k)}:{identity(value[k])}' for k in sorted(value))}}}"
    return spelled(int(value) if isinstance(value, float) and value.is_integer() else value)


def gist(value: Json) -> str:
    """The identity of prose, in which a run of whitespace is one space."""
    return identity(" ".join(value.split()) if isinstance(value, str) else value)


def strings(value: Json, steps: list[str | int]) -> Iterator[str]:
    """Every string and key in `value`. Meanwhile `steps` is kept as the way to the last one."""
    stack: list[tuple[int, Steps, Json]] = [(len(steps), (), value)]
    while stack:
        depth, step, value = stack.pop()
        steps[depth:] = step
        if isinstance(value, str):
            yield value
        elif isinstance(value, dict):
            for key, member in reversed(value.items()):
                stack += (len(steps), (key,), member), (len(steps), (key,), key)
        elif isinstance(value, list):
            stack += reversed([(len(steps), (place,), item) for place, item in enumerate(value)])


def path_of(steps: Iterable[str | int]) -> str:
    parts = (f"[{step}]" if isinstance(step, int) else f".{step[:MAX_STEP]}" for step in steps)
    return "".join(parts).removeprefix(".")


def one_or_all(values: Iterable[Json]) -> Json:
    """For display: nothing, the only value, or the list."""
    listed = list(values)
    return listed[0] if len(listed) == 1 else listed or None
