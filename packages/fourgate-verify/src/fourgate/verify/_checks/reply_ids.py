"""Noticing a reply that gives the id of an earlier call's record.

That record shows the earlier write. If this call is compared by the same values, finding them
there says nothing about this call.
"""

import hashlib
import json
import os
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from fourgate.core import Contract, Json
from fourgate.core.readbacks import Readback, RecordReadback, Sources, Values, VerifierCommand

MAX_REMEMBERED = 10_000
_ENCODER = json.JSONEncoder(sort_keys=True, default=str)
_NO_PART_OF_THE_ADDRESS = {
    *("expect", "expected_fields", "description"),
    *("attempts", "interval_ms", "timeout_ms"),
}


class Claim(NamedTuple):
    """What a reply says: this record holds the values of this call. Each part is a digest."""

    record: bytes
    call: bytes
    compared: dict[str, bytes]
    position: int | None  # in the batch
    replaced: "Claim | None" = None  # the claim that stands again if this one proves false


def address_of(check: Readback, *left_out: str) -> bytes:
    """The same for all read-backs that look in one place, whatever they expect to find."""
    return _digest(check.model_dump(exclude={*_NO_PART_OF_THE_ADDRESS, *left_out}))


def claims_of(contract: Contract, items: Sequence[tuple[Sources, Values]]) -> Iterator[Claim]:
    """One for each item of a call, if the contract takes the record's id from the reply."""
    ids = [name for name in contract.record_ids if contract.extract[name].source == "result"]
    if not (ids and items):
        return
    address = address_of(contract.check)
    # A repeated call may rightly get the same id. Where it may not, no two calls count as one.
    is_unique = contract.check.ids_are_always_new
    arguments = os.urandom(12) if is_unique else _digest(items[0][0].arguments)
    for sources, extracted in items:
        values = _without_whole_arguments(contract, extracted)
        # An id may be a number in one reply and a text in the next.
        named = [str(values.get(name)) for name in (*ids, *contract.check.locators)]
        compared = {key: _digest(value) for key, value in _compared(contract, values)}
        call = arguments + _digest(sources.item)
        yield Claim(address + _digest(named), call, compared, sources.position)


class ReplyIds:
    """The latest claim on each of the records that replies have named most recently."""

    def __init__(self) -> None:
        self._latest: dict[bytes, Claim] = {}

    def admit(self, claim: Claim) -> bool:
        """Remember the claim, unless all that could prove it is an earlier call's doing."""
        earlier = self._latest.get(claim.record)
        if earlier:
            if earlier.call != claim.call and claim.compared.items() <= earlier.compared.items():
                return False
            both = earlier.compared | claim.compared
            claim = claim._replace(compared=both, replaced=earlier._replace(replaced=None))
        self._latest.pop(claim.record, None)
        self._latest[claim.record] = claim
        if len(self._latest) > MAX_REMEMBERED:
            del self._latest[next(iter(self._latest))]
        return True

    def withdraw(self, claim: Claim) -> None:
        """Forget a claim that proved false: the record does not hold its values."""
        if (latest := self._latest.get(claim.record)) and latest.call == claim.call:
            del self._latest[claim.record]
            if latest.replaced:
                self._latest[claim.record] = latest.replaced


def _without_whole_arguments(contract: Contract, values: Values) -> Values:
    """A pack's code is handed all the arguments, and an earlier record may satisfy any of them."""
    if isinstance(contract.check, VerifierCommand):
        return values
    whole = {
        n for n, each in contract.extract.items() if (each.source, each.path) == ("arguments", "")
    }
    return {name: value for name, value in values.items() if name not in whole}


def _compared(contract: Contract, values: Values) -> Iterator[tuple[str, Json]]:
    for number, check in enumerate((contract.check, *contract.also)):
        if isinstance(check, RecordReadback):
            yield f"{number}", check.expect == "absent"
            yield from ((f"{number}.{each.path}", each.sent) for each in check.expectations(values))
        else:  # a program may compare any of the values
            yield from values.items()


def _digest(value: Json) -> bytes:
    return hashlib.blake2b(_ENCODER.encode(value).encode(), digest_size=12).digest()
