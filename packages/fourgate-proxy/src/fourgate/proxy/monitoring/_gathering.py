"""Turning a checked call into evidence that is safe to keep."""

import os
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import PurePath

from fourgate.core import (
    Contract,
    Doubt,
    Failed,
    Json,
    OutcomeRecord,
    Passed,
    Reason,
    Sources,
    Values,
    blocks_of,
    loads_exactly,
    text_of,
)
from fourgate.core.redaction import Redactor
from fourgate.proxy._relay.actions import CheckedCall
from fourgate.proxy.monitoring._evidence import CallEvidence, Replay, Write
from fourgate.proxy.monitoring._excerpts import MAX_ITEMS, as_text, differences, kept, redactor_for

MAX_REPLAY = 32_000  # characters

_ABOUT_THE_REPLY = (
    Reason.ERROR_AS_SUCCESS,
    Reason.NOT_SUCCESS_RESULT,
    Reason.SUCCESS_WITHOUT_RECORD_ID,
)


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
        replay=_replay(call, redactor),
    )


def _writes(call: CheckedCall, redactor: Redactor) -> Iterator[Write]:
    """Those of a batch that failed, or else all."""
    contract, outcome = call.contract, call.outcome
    items = _items(call)
    if contract is None or not items:
        arguments = call.arguments if isinstance(call.arguments, dict) else {}
        address = kept(outcome.trace.url, redactor)
        yield Write(address=address, sent=_kept_values(arguments, None, redactor))
        return
    if isinstance(outcome, Failed) and outcome.items:
        items = [items[position] for position in outcome.items]
    for item in items[:MAX_ITEMS]:
        values = _values(contract, item)
        address = _address(contract, values, call) or (
            outcome.trace.url if len(items) == 1 else None
        )
        sent = {n: v for n, v in values.items() if contract.extract[n].source != "before"}
        yield Write(
            position=item.position,
            address=kept(address, redactor),
            sent=_kept_values(sent, contract, redactor),
        )


def _items(call: CheckedCall) -> list[Sources]:
    earlier = dict(enumerate(read.trace.body for read in call.context.before))
    with suppress(Doubt):
        return [
            replace(item, response=call.response, before=earlier.get(number))
            for number, item in enumerate(
                call.contract.items(call.arguments) if call.contract else []
            )
        ]
    return []


def _values(contract: Contract, item: Sources) -> Values:
    """All that can be extracted. What is missing may be the very cause of an UNKNOWN."""
    for sources in (item, replace(item, response=None)):
        with suppress(Doubt):
            return contract.values(sources)
    return {}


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


def _kept_values(values: Values, contract: Contract | None, redactor: Redactor) -> dict[str, Json]:
    def key(name: str) -> str:
        """A value is a secret if it is called one here, or where it was taken from."""
        return f"{name} {contract.extract[name].path}" if contract else name

    first = list(values.items())[:MAX_ITEMS]
    return {redactor.text(n, 100): kept(value, redactor, key(n)) for n, value in first}


def _replay(call: CheckedCall, redactor: Redactor) -> Replay | None:
    """None unless the check would be the very same with only what may be kept."""
    contract, before = call.contract, call.context.before
    if contract is None or any(read.tool_call for read in contract.reads):
        return None
    if not all(isinstance(read, Passed) for read in before):
        return None
    needs_reply = any(each.source == "result" for each in contract.extract.values())
    if needs_reply and call.response is None:
        return None
    whole = {
        "arguments": call.arguments,
        "response": call.response if needs_reply else {"result": {}},
        "before": [read.trace.body for read in before],
    }
    if len(as_text(whole)) > MAX_REPLAY:
        return None
    safe = redactor.json(loads_exactly(as_text(whole)))
    written = contract.model_dump(
        mode="json", by_alias=True, exclude_unset=True, serialize_as_any=True
    )
    again = replace(call, arguments=safe["arguments"], response=safe["response"])
    original = replace(call, response=whole["response"])
    values = [[_values(contract, item) for item in _items(each)] for each in (original, again)]
    if values[0] != values[1] or safe["before"] != whole["before"]:
        return None
    if any(redactor.text(text) != text for text in _texts_in(written)):
        return None
    return Replay(contract=written, client_roots=[*call.context.client_roots], **safe)


def _texts_in(document: Json) -> Iterator[str]:
    if isinstance(document, str):
        yield document
    elif isinstance(document, dict | list):
        for part in document.values() if isinstance(document, dict) else document:
            yield from _texts_in(part)
