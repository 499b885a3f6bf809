"""Work that must hold up neither other traffic nor a deadline."""

from collections.abc import Callable
from typing import TypeVar

import anyio.to_thread

from fourgate.core import Json

T = TypeVar("T")

# The way to a thread and back takes a tenth of a millisecond, so small inputs are compared at once.
# A text counts by its length, because it may have to be read as Markdown.
LIGHT_VALUES = 1000
CHARACTERS_PER_VALUE = 4


async def in_thread(work: Callable[[], T]) -> T:
    return await anyio.to_thread.run_sync(work, abandon_on_cancel=True)


async def in_thread_if_large(work: Callable[[], T], *inputs: Json) -> T:
    """Do `work` at once if its inputs are small, and otherwise in a thread."""
    return work() if are_light(*inputs) else await in_thread(work)


def are_light(*inputs: Json) -> bool:
    values, weight = [*inputs], 0
    for value in values:
        if isinstance(value, str | bytes):
            weight += len(value) // CHARACTERS_PER_VALUE
        elif isinstance(value, dict | list) and (weight := weight + len(value)) <= LIGHT_VALUES:
            values.extend(value.values() if isinstance(value, dict) else value)
        if weight > LIGHT_VALUES:
            return False
    return True
