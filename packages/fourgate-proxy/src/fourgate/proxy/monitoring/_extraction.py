"""What a checked call was to write, worked out again from its contract."""

from contextlib import suppress
from dataclasses import replace

from fourgate.core import Contract
from fourgate.core.readbacks import Doubt, Sources, Values
from fourgate.proxy._relay.actions import CheckedCall


def values_by_item(call: CheckedCall) -> dict[int | None, Values]:
    """The extracted values of each item of a batch by its position, or of the call under None."""
    if call.contract is None:
        return {}
    earlier = dict(enumerate(read.trace.body for read in call.context.before))
    with suppress(Doubt):
        return {
            item.position: _values(
                call.contract,
                replace(item, response=call.response, before=earlier.get(item.position or 0)),
            )
            for item in call.contract.items(call.arguments)
        }
    return {}


def _values(contract: Contract, item: Sources) -> Values:
    """All that can be extracted. What is missing may be the very cause of an UNKNOWN."""
    for sources in (item, replace(item, response=None)):
        with suppress(Doubt):
            return contract.values(sources)
    return {}
