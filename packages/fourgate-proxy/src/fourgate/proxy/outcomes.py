"""The outcome guard: one record for each protected call, and in enforce a FAIL that is seen."""

from functools import partial

from fourgate.core import (
    Failed,
    ObserveRecord,
    Outcome,
    OutcomeRecord,
    Passed,
    Reason,
    SilentEmptyRecord,
    Unknown,
    blocks_of,
    is_silent_empty,
    text_of,
)
from fourgate.proxy import notices
from fourgate.proxy.actions import Verify
from fourgate.proxy.calls import Call, Follower, Reply
from fourgate.proxy.link import Link, ToolRequest
from fourgate.proxy.settings import Settings
from fourgate.proxy.throttle import Throttle


class OutcomeGuard:
    def __init__(self, link: Link, settings: Settings) -> None:
        self._link, self._settings = link, settings
        self._enforce = settings.mode == "enforce"
        self._throttle = Throttle(link)
        self.follower = Follower(link, self)
        self.checking: dict[Call, None] = {}  # answered, with no verdict yet

    def submit(self, request: ToolRequest) -> None:
        """Send a call that the gate has let through."""
        call = self.follower.continued_by(request) or self._new_call(request)
        if not (self._enforce and call.contract):
            self.follower.send(call, request)
            return
        # Under a flood it is the write that waits: once answered, its deadline is running.
        if self._throttle.is_full:
            request.passage = request.passage.alone()
        self._throttle.enter(call, partial(self._send, call, request))

    def finished(self, call: Call, reply: Reply) -> None:
        undecided = call.contract is not None and call.outcome is None
        if undecided and self._enforce:
            call.delayed.append(reply)
        else:
            self._deliver(call, reply)
        if undecided and call.answered_at is None:
            call.answered_at = self._link.clock()
            self.checking[call] = None
            if self._enforce:
                self._throttle.occupy(call)
                self._verify(call, reply)
            else:
                self._throttle.enter(call, partial(self._verify, call, reply))

    def lost(self, call: Call, reason: Reason) -> None:
        if call.answered_at is None:
            self._conclude(call, Unknown(reason))

    def abandon_checks(self, reason: Reason) -> None:
        for call in list(self.checking):
            self._conclude(call, Unknown(reason))

    def _new_call(self, request: ToolRequest) -> Call:
        contracts, arguments = self._settings.contracts, request.arguments
        contract = contracts.for_call(request.tool, arguments) if contracts else None
        return Call(request.tool, arguments, request.meta, contract)

    def _send(self, call: Call, request: ToolRequest) -> None:
        if request in self._link.unsent:
            self.follower.send(call, request)
        else:
            self._throttle.leave(call)

    def _verify(self, call: Call, reply: Reply) -> None:
        if call.contract is None or call.outcome is not None:
            self._throttle.leave(call)
            return
        then = partial(self._conclude, call)
        self._link.actions.append(Verify(call.contract, call.arguments, reply.response, then))

    def _conclude(self, call: Call, outcome: Outcome) -> None:
        if call.contract is None or call.outcome is not None:
            return
        call.outcome = outcome
        self.checking.pop(call, None)
        took = 0.0 if call.answered_at is None else self._link.clock() - call.answered_at
        label, mode = self._settings.label, self._settings.mode
        gate_ms = round(took * 1000)
        # The record comes first: a client may stop the guard as soon as it has its reply.
        self._link.log(
            OutcomeRecord.of(outcome, server=label, tool=call.tool, mode=mode, gate_ms=gate_ms),
            call.meta,
        )
        while call.delayed:
            self._deliver(call, call.delayed.pop(0))
        self._throttle.leave(call)

    def _deliver(self, call: Call, reply: Reply) -> None:
        settings, result = self._settings, reply.response.get("result")
        expected = settings.baseline is not None and settings.baseline.expects_content(call.tool)
        empty = expected and is_silent_empty(result)
        if settings.observe:
            self._link.log(_observation(settings.label, call.tool, reply))
        if empty:
            record = SilentEmptyRecord(server=settings.label, tool=call.tool, mode=settings.mode)
            self._link.log(record)
        if not (self._enforce and isinstance(result, dict)):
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
