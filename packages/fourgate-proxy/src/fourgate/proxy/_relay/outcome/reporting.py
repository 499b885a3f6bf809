"""What is said about a call: its records in the log, and its reply with or without a notice."""

from fourgate.core import Failed, JsonObject, Passed
from fourgate.core.readbacks import CallContext
from fourgate.core.records import Hint, HintRecord, ObserveRecord, OutcomeRecord, SilentEmptyRecord
from fourgate.core.tools import blocks_of, is_silent_empty, text_of
from fourgate.proxy._relay import notices
from fourgate.proxy._relay.actions import CheckedCall, Log
from fourgate.proxy._relay.outcome.retries import Step
from fourgate.proxy._relay.outcome.states import Call, Reply
from fourgate.proxy._relay.state import RelayState
from fourgate.proxy._settings import Settings


class Reporter:
    """Words what the life cycle has decided, for the operator's log and for the model."""

    def __init__(self, state: RelayState, settings: Settings) -> None:
        self._state, self._settings = state, settings
        self._known_uncontracted = {*settings.contracts.tools} if settings.contracts else set()

    def record(self, call: Call, context: CallContext) -> None:
        """Log the call's one outcome record."""
        assert call.outcome and call.call_id
        waited = 0.0
        if call.answered_at is not None:
            waited = (call.released_at or self._state.clock()) - call.answered_at
        record = OutcomeRecord.of(
            call.outcome,
            server=self._settings.label,
            tool=call.tool,
            mode=self._settings.mode,
            gate_ms=round(1000 * waited),
            evidence=call.evidence,
            call_id=call.call_id,
        )
        resources = frozenset(call.turn.resources if call.turn else ())
        checked = CheckedCall(
            call.call_id,
            call.tool,
            call.arguments,
            call.response,
            call.contract,
            context,
            resources,
            call.outcome,
        )
        self._state.do(Log(record, call.meta, checked))

    def hint(self, call: Call, hint: Hint) -> None:
        self._state.log(HintRecord(server=self._settings.label, tool=call.tool, hint=hint))

    def deliver(self, call: Call, reply: Reply) -> None:
        """Hand the client a call's result: as it came or, in enforce, with a notice."""
        settings, result = self._settings, reply.response.get("result")
        expected = settings.baseline is not None and settings.baseline.expects_content(call.tool)
        empty = expected and is_silent_empty(result)
        if empty:
            record = SilentEmptyRecord(server=settings.label, tool=call.tool, mode=settings.mode)
            self._state.log(record)
        if settings.observe:
            self._state.log(_observation(settings.label, call.tool, reply))
        # Once for each tool, and only for a listed one, so that the log stays small.
        is_new = call.tool not in self._known_uncontracted and call.tool in self._state.definitions
        if is_new and self._state.is_write(call.tool):
            self._known_uncontracted.add(call.tool)
            self.hint(call, "uncontracted_write")

        if settings.mode == "enforce" and (changed := self._with_notice(call, reply, empty)):
            reply.response.update(changed)
            reply.message.replace(reply.message.body)
        else:
            reply.message.forward()

    def _with_notice(self, call: Call, reply: Reply, empty: bool) -> JsonObject | None:
        """The members of the response that a notice changes, if there is one to give."""
        result = reply.response.get("result")
        if call.landed_despite_error:
            return notices.error_but_written(self._name(call), reply.response)
        if not isinstance(result, dict):
            return None
        if isinstance(call.outcome, Failed) and call.is_approved:
            name = self._name(call)
            return {"result": notices.outcome_failed(name, call.outcome, result, call.call_id)}
        if empty and not isinstance(call.outcome, Passed):
            return {"result": notices.silent_empty(self._name(call), result)}
        return None

    def answer_retry(self, call: Call, step: Step, first_result: JsonObject | None) -> None:
        """Answer a retry in the server's place."""
        if step is Step.ANSWER_WITH_RESULT and first_result is not None:
            self.hint(call, "retry_answered")
            result = first_result
        elif step is Step.SAY_WRITTEN:
            self.hint(call, "already_written")
            result = notices.already_written(self._name(call))
        else:
            self.hint(call, "possible_duplicate")
            result = notices.possible_duplicate(self._name(call), first_result)
        call.request.drop()
        response = call.era.response(call.request.body["id"], result)
        self._state.to_client(call.request.frame_for_answer(response))

    def _name(self, call: Call) -> str:
        return f"{self._settings.label}/{call.tool}"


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
        payload_bytes=len(reply.message.frame),
        fr8_would_fire=is_silent_empty(result),
    )
