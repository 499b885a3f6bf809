"""Whether a write that does not show may still be waiting in the system's queue."""

import re

from fourgate.core import Contract, Failed, Json, JsonObject, Outcome, Passed, Reason, Unknown
from fourgate.core.files import dumps_exactly
from fourgate.core.readbacks import RecordReadback
from fourgate.core.tools import blocks_of, text_of
from fourgate.verify._checks.reply_ids import address_of

_LONGEST_OPENING = 2000
_QUEUED = re.compile(r"\b(?:en)?queued\b|\b202 accepted|in the background|asynchronously")


class Queues:
    """The systems whose queue has been seen to deliver a write before its check ended."""

    def __init__(self) -> None:
        self._quick: set[bytes] = set()

    def discount(
        self, contract: Contract, arguments: Json, response: JsonObject, outcome: Outcome
    ) -> Outcome:
        """The outcome, or UNKNOWN if the write was queued and nobody knows how long that takes."""
        if contract.settle_ms or not isinstance(contract.check, RecordReadback):
            return outcome
        if not _says_queued(response, arguments):
            return outcome
        address = address_of(contract.check)
        if isinstance(outcome, Passed):
            self._quick.add(address)
        elif address not in self._quick and _is_not_made_yet(outcome, contract):
            return Unknown(Reason.WRITE_QUEUED, outcome.trace)
        return outcome


def _says_queued(response: JsonObject, arguments: Json) -> bool:
    """Words that the call itself sent are no evidence: a reply may only be repeating them."""
    result = response.get("result")
    fields = result.get("structuredContent") if isinstance(result, dict) else None
    texts = [*map(text_of, blocks_of(result))]
    texts += fields.values() if isinstance(fields, dict) else ()
    said = " ".join(text[:_LONGEST_OPENING] for text in texts[:20] if isinstance(text, str))
    words = set(_QUEUED.findall(said.lower()))
    return bool(words) and not words.issubset(_QUEUED.findall(dumps_exactly(arguments).lower()))


def _is_not_made_yet(outcome: Outcome, contract: Contract) -> bool:
    if not isinstance(outcome, Failed):
        return False
    if outcome.reason == Reason.FIELD_MISMATCH:  # a new record that is there has been made
        return not contract.record_is_named_by_reply
    return outcome.reason in (Reason.RECORD_MISSING, Reason.RECORD_PRESENT)
