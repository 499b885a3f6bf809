"""Turning a checked call into evidence that is safe to keep."""

import os
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import PurePath
from typing import NamedTuple

from fourgate.core import Contract, Failed, Json, Reason
from fourgate.core.readbacks import Doubt, Values
from fourgate.core.records import OutcomeRecord
from fourgate.core.redaction import Redactor
from fourgate.core.tools import blocks_of, text_of
from fourgate.proxy._relay.actions import CheckedCall
from fourgate.proxy.monitoring._evidence import CallEvidence, Write
from fourgate.proxy.monitoring._excerpts import MAX_ITEMS, differences, kept, redactor_for
from fourgate.proxy.monitoring._extraction import values_by_item
from fourgate.proxy.monitoring._replay import replay_of

_ABOUT_THE_REPLY = (
    Reason.ERROR_AS_SUCCESS,
    Reason.NOT_SUCCESS_RESULT,
    Reason.SUCCESS_WITHOUT_RECORD_ID,
)


class _Named(NamedTuple):
    """A value of a call, and the path that it was extracted from."""

    name: str
    value: Json
    path: str = ""


def gather(record: OutcomeRecord, call: CheckedCall, secrets: Collection[str]) -> CallEvidence:
    """The evidence for a FAIL or an UNKNOWN. `secrets` are the variables that hold credentials."""
    redactor, trace = redactor_for(secrets, os.environ, call.arguments), call.outcome.trace
    return CallEvidence(
        call_id=call.call_id,
        timestamp=record.timestamp,
        server=record.server,
        tool=record.tool,
        status="fail" if isinstance(call.outcome, Failed) else "unknown",
        reason_code=record.reason_code,
        writes=list(_writes(call, redactor)),
        differences=differences(trace, redactor),
        http_status=trace.status,
        found=None if trace.mismatches else kept(trace.body, redactor),
        reply=kept(_reply(call), redactor) if record.reason_code in _ABOUT_THE_REPLY else None,
        replay=replay_of(call, redactor),
    )


def _writes(call: CheckedCall, redactor: Redactor) -> Iterator[Write]:
    """Those of a batch that failed, or else all."""
    contract, outcome, items = call.contract, call.outcome, values_by_item(call)
    if contract is None or not items:
        sent = _kept_by_name(_members(call.arguments), redactor)
        yield Write(address=kept(outcome.trace.url, redactor), sent=sent)
        return
    positions = outcome.items if isinstance(outcome, Failed) and outcome.items else [*items]
    for position in positions[:MAX_ITEMS]:
        values = items.get(position, {})
        address = _address(contract, values, call) or (outcome.trace.url if not position else None)
        sent = _kept_by_name(_sent(contract, values), redactor)
        yield Write(position=position, address=kept(address, redactor), sent=sent)


def _sent(contract: Contract, values: Values) -> Iterator[_Named]:
    """A pack with code of its own takes the arguments and the reply whole."""
    for name, value in values.items():
        selector = contract.extract[name]
        if (selector.source, selector.path) == ("arguments", ""):
            yield from _members(value)
        elif selector.source != "before" and (selector.source, selector.path) != (
            "result",
            "result",
        ):
            yield _Named(name, value, selector.path)


def _members(arguments: Json) -> Iterator[_Named]:
    members = arguments.items() if isinstance(arguments, dict) else ()
    return (_Named(name, value) for name, value in members)


def _kept_by_name(values: Iterator[_Named], redactor: Redactor) -> dict[str, Json]:
    # A value is a secret if it is called one here, or where it was taken from.
    return {
        redactor.text(name, 100): kept(value, redactor, f"{name} {path}")
        for name, value, path in islice(values, MAX_ITEMS)
    }


def _address(contract: Contract, values: Values, call: CheckedCall) -> str | None:
    with suppress(Doubt, OSError, KeyError):
        if steps := contract.check.record_named(values, call.context.client_roots):
            is_path = PurePath(steps[0]).anchor == steps[0]
            return str(PurePath(*steps)) if is_path else " ".join(steps)
    return None


def _reply(call: CheckedCall) -> Json:
    response = call.response or {}
    result = response.get("result")
    if not isinstance(result, dict):
        return response.get("error")
    texts = filter(None, map(text_of, blocks_of(result)))
    return "\n".join(texts) or result.get("structuredContent")
