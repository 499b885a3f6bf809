"""Comparing lists and objects, given a way to compare the values in them."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain, repeat
from typing import TypeAlias

from fourgate.core._files.decimals import loads_exactly
from fourgate.core._files.json_files import Json
from fourgate.core._matching.agreement import DIFFERENT, SAME, Agreement

Compare: TypeAlias = Callable[[Json, Json], Agreement]


def weakest(answers: Iterable[Agreement]) -> Agreement:
    """The weakest of the answers. It stops at the first difference."""
    least = SAME
    for answer in answers:
        if (least := min(least, answer)) is DIFFERENT:
            break
    return least


def throughout(sent: Json, stored: Json, leaves: Compare) -> Agreement:
    """Whether the two have the same structure, with `leaves` deciding the values in it."""
    if isinstance(sent, list | dict) and type(sent) is type(stored):
        return member_by_member(sent, stored, lambda a, b: throughout(a, b, leaves))
    return leaves(sent, stored)


def member_by_member(sent: Json, stored: Json, same: Compare) -> Agreement:
    if isinstance(sent, list) and isinstance(stored, list) and len(sent) == len(stored):
        return weakest(map(same, sent, stored))
    if isinstance(sent, dict) and isinstance(stored, dict) and sent.keys() == stored.keys():
        return weakest(same(sent[key], stored[key]) for key in sent)
    return DIFFERENT


def loosely(sent: Json, stored: Json, leaves: Compare, *, is_item: bool) -> Agreement:
    """Like `throughout`, but an absent member is a null, and a list's item may gain members."""
    if isinstance(sent, dict) and isinstance(stored, dict):
        keys = sent.keys() if is_item and sent else sent.keys() | stored.keys()
        return weakest(loosely(sent.get(k), stored.get(k), leaves, is_item=is_item) for k in keys)
    if isinstance(sent, list) and isinstance(stored, list):
        return member_by_member(sent, stored, partial(loosely, leaves=leaves, is_item=True))
    return leaves(sent, stored)


def cell_by_cell(sent: Json, stored: Json) -> Iterator[tuple[Json, Json]]:
    """Each cell of a grid with the one in its place, which is None beyond the other's edge."""
    for row, kept in zip(items_of(sent), chain(items_of(stored), repeat(None)), strict=False):
        yield from zip(items_of(row), chain(items_of(kept), repeat(None)), strict=False)


def json_values(value: Json) -> Iterator[Json]:
    """The value itself and, if it is a text that holds JSON, what it holds."""
    yield value
    if isinstance(value, str):
        with suppress(ValueError, RecursionError):
            yield loads_exactly(value)


def items_of(value: Json) -> list[Json]:
    if value is None:
        return []
    return value if isinstance(value, list) else [value]


def shapes_of(value: Json) -> set[type | None]:
    """Which of lists, objects and plain values the items are. A null fits anywhere."""
    items = (item for item in items_of(value) if item is not None)
    return {type(item) if isinstance(item, list | dict) else None for item in items}
