"""Which resources a call writes, so that a guard can tell when two calls overlap."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from fourgate.core import Contract, Json, JsonObject
from fourgate.core.readbacks import Doubt, Resource, Values, fill_text
from fourgate.verify._checks.threads import are_light

# A guard indexes each beginning of a path. One that is cut short only overlaps with more.
MAX_STEPS = 64
# Whatever cannot be worked out here, the call's check meets again and reports.
_UNRESOLVED = (Doubt, OSError, RecursionError)


def resources_of(
    contract: Contract,
    arguments: Json,
    client_roots: Sequence[str],
    response: JsonObject | None = None,
) -> set[Resource]:
    """The contract's `resources` or, if it lists none, the records that its read-back names.

    A record whose id comes from the reply is known only once `response` is given. This may look at
    the disk, to resolve a path.
    """
    found: set[Resource] = set()
    with suppress(Doubt):
        for item in contract.items(arguments):
            values = contract.locating_values(replace(item, response=response))
            found.update(_named_by(contract, values, client_roots))
    return {resource[:MAX_STEPS] for resource in found}


def has_quick_resources(contract: Contract, arguments: Json, response: JsonObject | None) -> bool:
    """Whether `resources_of` is sure to answer at once, so that it may run on an event loop."""
    is_slow = any(each.may_be_slow for each in contract.extract.values())
    return not (contract.check.naming_may_wait or is_slow) and are_light(arguments, response)


def _named_by(contract: Contract, values: Values, roots: Sequence[str]) -> Iterator[Resource]:
    for template in contract.resources:
        with suppress(*_UNRESOLVED):
            yield contract.check.resource_named(fill_text(template, values), roots)
    if not contract.resources:
        with suppress(*_UNRESOLVED):
            if record := contract.check.record_named(values, roots):
                yield record
