"""Handing a call's final result to the client: as it came or, in enforce, with a notice."""

from fourgate.core import (
    Failed,
    ObserveRecord,
    Passed,
    SilentEmptyRecord,
    blocks_of,
    is_silent_empty,
    text_of,
)
from fourgate.proxy._relay import notices
from fourgate.proxy._relay.outcome.call_tracker import Call, Reply
from fourgate.proxy._relay.outcome.hints import Hints
from fourgate.proxy._relay.state import Link
from fourgate.proxy._settings import Settings


class Delivery:
    def __init__(self, link: Link, settings: Settings) -> None:
        self._link, self._settings = link, settings
        self._hints = Hints(link, settings.label)

    def deliver(self, call: Call, reply: Reply) -> None:
        settings, result = self._settings, reply.response.get("result")
        expected = settings.baseline is not None and settings.baseline.expects_content(call.tool)
        empty = expected and is_silent_empty(result)
        if empty:
            record = SilentEmptyRecord(server=settings.label, tool=call.tool, mode=settings.mode)
            self._link.log(record)
        if settings.observe:
            self._link.log(_observation(settings.label, call.tool, reply))
        if not (settings.contracts and call.tool in settings.contracts.tools):
            self._hints.answered(call.tool, result)

        if settings.mode != "enforce" or not isinstance(result, dict):
            reply.passage.forward()
        elif isinstance(call.outcome, Failed):
            tool = f"{settings.label}/{call.tool}"
            reply.replace_result(notices.outcome_failed(tool, call.outcome, result))
        elif empty and not isinstance(call.outcome, Passed):
            reply.replace_result(notices.silent_empty(f"{settings.label}/{call.tool}", result))
        else:
            reply.passage.forward()


def _observation(server: str, tool: str, reply: Reply) -> ObserveRecord:
    result = reply.response.get("result")
    fields = result if isinstance(result, dict) else {}
    return ObserveRecord(
        server=server,
        tool=tool,
        is_error=bool(fields.get("isError")),
        is_protocol_error="result" not in reply.response,
        content_block_count=len(blocks_of(result)),
        content_text_nonempty=any((text_of(block) or "").strip() for block in blocks_of(result)),
        structured_content_present=fields.get("structuredContent") is not None,
        payload_bytes=len(reply.passage.frame),
        fr8_would_fire=is_silent_empty(result),
    )
