"""Which resources a call writes, so that a guard can tell when two calls overlap."""

from collections.abc import Sequence
from contextlib import suppress
from typing import TypeAlias

from fourgate.core import Contract, Doubt, FileReadback, Json, fill_text
from fourgate.verify.files import locate

# The steps of a path. A resource takes in all those that begin with it.
Resource: TypeAlias = tuple[str, ...]
# A guard indexes each beginning of a path. One that is cut short only overlaps with more.
MAX_STEPS = 64


def resources_of(contract: Contract, arguments: Json, client_roots: Sequence[str]) -> set[Resource]:
    """With a `file` read-back each name is a path, and two spellings of it are one resource."""
    names = set()
    with suppress(Doubt):  # its check will meet the same doubt, and report it
        for item in contract.items(arguments) if contract.resources else ():
            values = contract.values(item)
            names |= {fill_text(template, values) for template in contract.resources}
    if not isinstance(readback := contract.check, FileReadback):
        return {tuple(name.rstrip("/").split("/")[:MAX_STEPS]) for name in names}
    found = set()
    for name in names:
        with suppress(Doubt, OSError, RecursionError):
            found.add(locate(readback, name, client_roots).parts[:MAX_STEPS])
    return found
