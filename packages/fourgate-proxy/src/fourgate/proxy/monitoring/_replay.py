"""Keeping what it takes to check a call again, where that can be done with no credential."""

from collections.abc import Iterator
from contextlib import suppress

from fourgate.core import ConfigError, Contract, Json, JsonObject, Passed, Reason
from fourgate.core.files import loads_exactly, validate_document
from fourgate.core.redaction import Redactor
from fourgate.proxy._relay.actions import CheckedCall
from fourgate.proxy.monitoring._evidence import REFUSALS, Replay
from fourgate.proxy.monitoring._excerpts import as_text
from fourgate.proxy.monitoring._extraction import values_by_item

MAX_REPLAY = 32_000  # characters: of the call with its reply, and of the records before it


def replay_of(call: CheckedCall, redactor: Redactor) -> Replay | None:
    """None for a refused call, a check that needs the server, or one that redaction would alter."""
    contract = call.contract
    if contract is None or call.outcome.reason in REFUSALS:
        return None
    if any(read.tool_call for read in contract.reads):
        return None
    # A reply that is an error would decide the verdict again, and the record would not be read.
    needs_reply = any(selector.source == "result" for selector in contract.extract.values())
    if not (needs_reply and call.response) or call.outcome.reason == Reason.ERROR_AS_SUCCESS:
        call = call._replace(response={"result": {}})
    if (safe := _redacted([call.arguments, call.response], redactor)) is None:
        return None
    arguments, response = safe
    if values_by_item(call) != values_by_item(
        call._replace(arguments=arguments, response=response)
    ):
        return None
    records = [read.trace.body for read in call.context.before if isinstance(read, Passed)]
    is_whole = len(records) == len(call.context.before) and _redacted(records, redactor) == records
    before = records if is_whole and (records or not contract.before) else None
    if before is None and call.outcome.reason == Reason.COLLATERAL_CHANGE:
        return None  # only the record as it was can show whether that has been put right
    return Replay(
        contract=_written(contract, redactor),
        arguments=arguments,
        response=response,
        before=before,
        client_roots=[*call.context.client_roots],
    )


def _redacted(value: Json, redactor: Redactor) -> Json:
    text = as_text(value)
    return redactor.json(loads_exactly(text)) if len(text) <= MAX_REPLAY else None


def _written(contract: Contract, redactor: Redactor) -> JsonObject | None:
    """The contract as JSON, unless it holds a secret or, for that reason, leaves something out."""
    written = contract.model_dump(
        mode="json", by_alias=True, exclude_unset=True, serialize_as_any=True
    )
    with suppress(ConfigError):
        is_whole = validate_document(written, Contract, "contract") == contract
        if is_whole and all(redactor.text(text) == text for text in _texts_in(written)):
            return written
    return None


def _texts_in(document: Json) -> Iterator[str]:
    if isinstance(document, str):
        yield document
    elif isinstance(document, dict | list):
        for part in document.values() if isinstance(document, dict) else document:
            yield from _texts_in(part)
