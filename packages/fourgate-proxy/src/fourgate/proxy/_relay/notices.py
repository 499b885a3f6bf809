"""What the model is told, in place of or ahead of a tool's own result.

Several clients show the model only `structuredContent` when there is one, and some show only the
first block of an error. So a notice is an error, has no `structuredContent`, comes first, and has a
`message` that stands alone.
"""

import json
from collections.abc import Sequence

from fourgate.core import Failed, Json, JsonObject, Reason
from fourgate.core.tools import blocks_of, text_of
from fourgate.proxy._jsonrpc.message import object_at

MAX_ITEMS_NAMED = 20

# Each says what the read showed and no more: a model acts on it, and passes it on to the user.
_STATE = {
    Reason.RECORD_MISSING.value: "a read of the system of record did not find the record.",
    Reason.FIELD_MISMATCH.value: "what was read back differs from what was sent, in: {fields}. "
    "If the record exists, creating it again would make a duplicate.",
    Reason.COLLATERAL_CHANGE.value: "what it was not asked to change differs from before the "
    "call, in: {fields}. Repeating the call will not restore that.",
    Reason.RECORD_PRESENT.value: "a read of the system of record still found what should be gone.",
    Reason.NOTHING_TO_CHANGE.value: "a read before the call did not find what it was asked to "
    "change, or not all of it. Check the name or id, including its letter case.",
    Reason.STATE_UNCHANGED.value: "what was read back is as it was before the call.",
    Reason.ROLLBACK_IGNORED.value: "what was written since BEGIN is still in the database.",
    Reason.ERROR_AS_SUCCESS.value: "its reply, which follows, is an error. Nothing was read back, "
    "so look for the record before you write it again.",
}
_OTHER_STATE = (
    "a check of the system of record failed ({reason}). "
    "The record may or may not exist, so look for it before you write it again."
)
_RECOVERY = {
    "stop": "Stop, and tell the user that this did not succeed.",
    "retry_once": "You may try once to put it right. If that fails too, tell the user.",
    "ask_user": "Ask the user how to go on.",
}


def outcome_failed(
    tool: str, failed: Failed, result: JsonObject, call_id: str | None
) -> JsonObject:
    state = _STATE.get(failed.reason, _OTHER_STATE)
    state = state.format(
        fields=", ".join(failed.mismatched_fields) or "a field", reason=failed.reason
    )
    if failed.items:
        numbers = ", ".join(str(position + 1) for position in failed.items[:MAX_ITEMS_NAMED])
        more = " and more" if len(failed.items) > MAX_ITEMS_NAMED else ""
        # The reason is the first failed item's. The others may have failed in another way.
        others = f" The check failed for items {numbers}{more}." if failed.items[1:] else ""
        first = failed.items[0] + 1
        state = f"for item {first} of the batch {state}{others} Leave any other items as they are."
    message = f"The tool reported success, but {state} {_RECOVERY[failed.recovery]}"
    evidence: JsonObject = {
        "reason_code": failed.reason,
        "checked_fields": failed.checked_fields,
        "mismatched_fields": failed.mismatched_fields,
    }
    if failed.items:
        evidence["failed_items"] = failed.items
    notice = _notice("outcome_failed", tool, evidence, failed.recovery, message, call_id=call_id)
    return _as_error(result, [notice, *_all_blocks(result)])


def silent_empty(tool: str, result: JsonObject) -> JsonObject:
    evidence = {
        "content_present": "content" in result,
        "content_item_count": len(blocks_of(result)),
        "structured_content_present": result.get("structuredContent") is not None,
    }
    message = (
        "The tool reported success but returned nothing, where it normally returns content. "
        "Do not take this to mean that there is no data, or that nothing was changed. "
        + _RECOVERY["stop"]
    )
    return _as_error(result, [_notice("silent_empty", tool, evidence, "stop", message)])


def contract_drift(tool: str, kinds: Sequence[str], cause: str, review_command: str) -> JsonObject:
    message = (
        f"Fourgate held this call, so it did not reach the server and nothing was changed: "
        f"{cause}. Do not retry it or work around it. "
        f"Ask the user to review it with: {review_command}"
    )
    evidence = {"change_kinds": kinds, "review_command": review_command}
    return _as_error({}, [_notice("contract_drift", tool, evidence, "ask_user", message)])


def server_unavailable(tool: str, cause: str) -> JsonObject:
    message = (
        "Fourgate did not send this call, so nothing was changed. The server is unavailable: "
        f"{cause}. The call may be tried again in a moment."
    )
    return _as_error({}, [_notice("server_unavailable", tool, {}, "retry_once", message)])


def already_written(tool: str) -> JsonObject:
    message = (
        "Fourgate did not send this call, because it repeats an earlier one whose success you did "
        "not see, and the system of record already shows what it asks for. Treat it as done, and "
        "do not send it again."
    )
    return _as_error({}, [_notice("already_written", tool, {"sent": False}, "continue", message)])


def error_but_written(tool: str, response: JsonObject) -> JsonObject:
    """The member of an error response that gains the notice: its `result`, or its `error`."""
    message = (
        "The tool reported an error, which follows, but the system of record shows what the call "
        "asked for. Treat it as done, and do not send it again."
    )
    notice = _notice("already_written", tool, {"sent": True}, "continue", message)
    if isinstance(result := response.get("result"), dict):
        return {"result": _as_error(result, [notice, *_all_blocks(result)])}
    error = object_at(response, "error")
    return {"error": error | {"message": f"{notice['text']} {error.get('message', '')}"}}


def possible_duplicate(tool: str, first_result: JsonObject | None) -> JsonObject:
    known = "That one may have been carried out. Check whether it was."
    if first_result is not None:
        known = "Its result has come since, and follows. Other writes were made after it."
    message = (
        "Fourgate did not send this call, because it repeats an earlier one whose result you did "
        f"not get. {known} If the write is still needed, send the same call again, and it will go "
        "through."
    )
    notice = _notice("possible_duplicate", tool, {"sent": False}, "check_first", message)
    return _as_error({}, [notice, *_all_blocks(first_result or {})])


def _all_blocks(result: JsonObject) -> list[Json]:
    """The result's blocks, and then its structured content as text unless a block holds it."""
    blocks, structured = blocks_of(result), result.get("structuredContent")
    if structured is not None and not any(_holds(block, structured) for block in blocks):
        return [*blocks, _text(json.dumps(structured, ensure_ascii=False))]
    return blocks


def _notice(
    kind: str, tool: str, evidence: JsonObject, recovery: str, message: str, **more: Json
) -> JsonObject:
    verdict = {"kind": kind, "tool": tool, "evidence": evidence, "recovery": recovery, **more}
    return _text("[FOURGATE] " + json.dumps(verdict | {"message": message}, sort_keys=True))


def _as_error(result: JsonObject, content: list[Json]) -> JsonObject:
    kept = {key: value for key, value in result.items() if key != "structuredContent"}
    return kept | {"content": content, "isError": True}


def _text(text: str) -> JsonObject:
    return {"type": "text", "text": text}


def _holds(block: Json, structured: Json) -> bool:
    try:
        return bool(json.loads(text_of(block) or "") == structured)
    except (ValueError, RecursionError):
        return False
