"""Writes in doubt, and what to do when the same call comes again.

A write is in doubt when the client never learned that it was made: it was cancelled, the server,
the connection or the guard ended first, or the server gave an error for a write that did land. Sent
again, it might be made twice. This session's doubts are kept here, with their results if those
come. The state folder has a digest of each, for the benefit of other guards.
"""

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from fourgate.core import Failed, JsonObject, Outcome, Passed, Reason
from fourgate.core.readbacks import CallContext, Overlap
from fourgate.core.records import Hint
from fourgate.proxy._jsonrpc.message import object_at
from fourgate.proxy._relay.actions import (
    DOUBT_SECONDS,
    RecallWrite,
    RememberWrite,
    Verify,
    WriteStatus,
)
from fourgate.proxy._relay.outcome.states import Call, State, is_error_reply
from fourgate.proxy._relay.state import RelayState

MAX_DOUBTS = 256
# Many servers never answer a cancelled call, so a retry does not wait for ever for the first
# result. It waits as long again as the first try had run, within these bounds.
SHORTEST_WAIT_SECONDS = 10.0
LONGEST_WAIT_SECONDS = 30.0

# The ways to lose a reply that leave it open whether the server made the write.
LEAVE_DOUBT = (
    Reason.CALL_CANCELLED,
    Reason.NO_RESPONSE,
    Reason.REMOTE_FAILED,
    Reason.RESPONSE_UNREADABLE,
    Reason.GUARD_STOPPED,
)


class Step(Enum):
    """What to do next with a call that may be a retry."""

    SEND = auto()
    WAIT = auto()  # for the first try's result, and keep its place in the queue
    WAIT_ASIDE = auto()  # it will not be sent in any case, so the calls behind it need not wait
    ANSWER_WITH_RESULT = auto()
    SEEK_RECORD = auto()
    SAY_WRITTEN = auto()
    WARN = auto()


@dataclass(eq=False, slots=True)
class WriteInDoubt:
    """What is known of a write's first try. If another guard made it, the retry stands in."""

    first: Call
    since: float
    moment: int  # a call that came before this is no retry, since the client had not given up yet
    is_another_guards: bool = False
    result_may_come: bool = False
    response: JsonObject | None = None  # the reply that the client did not take in
    response_is_error: bool = False
    warned: bool = False

    @property
    def is_awaited(self) -> bool:
        return self.result_may_come or bool(self.first.waiting_replies)


class _Aside(NamedTuple):
    """How things stood when a retry let the calls behind it pass."""

    doubt: WriteInDoubt
    latest_write: int | None


class Retries:
    """This session's writes in doubt, kept in step with the digests in the state folder."""

    def __init__(self, state: RelayState) -> None:
        self._state = state
        self._doubts: list[WriteInDoubt] = []
        self._latest_write: int | None = None  # by its moment of arrival
        self._aside: dict[Call, _Aside] = {}
        self._replied_since_input_ended: list[Call] | None = None

    def classify(self, call: Call) -> None:
        """Note whether the call writes, and whether making it twice could do harm."""
        contracts = self._state.contracts.of(call.tool) if self._state.contracts else []
        if call.contract is None and not all(c.check.applies_to(call.arguments) for c in contracts):
            return  # its read-back knows that this call only reads, as a SELECT does
        # A call that is continued stays a write, whatever has become of its tool meanwhile.
        call.writes = call.writes or call.contract is not None or self._state.is_write(call.tool)
        if call.writes:
            hints = object_at(self._state.definitions.get(call.tool, {}), "annotations")
            is_idempotent = hints.get("idempotentHint") is True
            call.may_be_retried = "id" in call.request.body and not is_idempotent

    # When a call may be a retry

    def recall(self, call: Call, then: Callable[[], None]) -> None:
        """Ask the state folder about this write. If it knows nothing, it now has this call."""
        # A doubt that is known here may be settled before the answer, which is then out of date.
        was_known = self._doubt_like(call) is not None

        def recalled(status: WriteStatus | None) -> None:
            call.remembered = status is None
            doubt = self._doubt_like(call)
            if doubt is None and status and not was_known:
                doubt = WriteInDoubt(call, self._state.clock(), moment=0, is_another_guards=True)
                self._add(doubt)
            if doubt and doubt.is_another_guards and status is None:
                self._doubts.remove(doubt)  # it has run out, or its client has had the reply
            elif doubt and status is WriteStatus.WARNED:
                doubt.warned = True
            if call.state is State.DONE:  # it was withdrawn meanwhile
                self._no_longer_under_way(call)
            then()

        self._state.do(RecallWrite(call.tool, call.arguments, recalled))

    def is_retry(self, call: Call) -> bool:
        return self._retried_by(call) is not None

    def next_step(self, call: Call) -> Step:
        doubt, aside = self._retried_by(call), self._aside.get(call)
        if doubt is None:
            return Step.SEND
        # After another write, the repeat may be meant to put back what that one changed.
        is_latest = doubt.first.arrived == (aside.latest_write if aside else self._latest_write)
        # An error is not given again, because the cancellation itself may have caused it.
        if doubt.response and is_latest and not doubt.response_is_error:
            return Step.ANSWER_WITH_RESULT
        if aside:
            return Step.WAIT if doubt.is_awaited else Step.WARN
        can_seek = call.contract and call.contract.can_be_checked_without_reply
        if doubt.is_awaited:
            # Only one retry can have the first result. A second one at the same time is sent.
            is_second = any(each.doubt is doubt for each in self._aside.values())
            return Step.WAIT if can_seek or is_second or doubt.warned else Step.WAIT_ASIDE
        if can_seek:
            return Step.SEEK_RECORD
        return Step.SEND if doubt.warned else Step.WARN

    def set_aside(self, call: Call) -> None:
        doubt = self._retried_by(call)
        assert doubt
        self._aside[call] = _Aside(doubt, self._latest_write)

    def seek_record(self, call: Call, then: Callable[[Outcome], None]) -> None:
        """Look for the first try's record, by the state that was read before that try."""
        doubt = self._retried_by(call)
        assert doubt and call.contract
        is_latest = self._latest_write == doubt.first.arrived or not call.contract.before
        overlap = Overlap.NONE if is_latest else Overlap.OTHERS
        context = CallContext(doubt.first.before, overlap, self._state.client_roots)
        once = call.contract.settle_ms is not None
        self._state.do(Verify(call.contract, call.arguments, None, context, call.era, then, once))

    def step_after_seeking(self, call: Call, found: Outcome) -> Step:
        doubt = self._retried_by(call)
        if isinstance(found, Passed):
            return Step.SAY_WRITTEN
        # Within a settle window, a record that is not there yet may still be on its way.
        is_absent = isinstance(found, Failed) and not (call.contract and call.contract.settle_ms)
        return Step.SEND if is_absent or doubt is None or doubt.warned else Step.WARN

    def settle(self, call: Call, step: Step) -> JsonObject | None:
        """Note that a retry is answered without being sent. Returns the first try's result."""
        doubt = self._retried_by(call)
        if doubt is None:
            return None
        response, doubt.response = doubt.response, None
        is_current = doubt in self._doubts  # a twin's doubt may have taken its place
        if step is Step.ANSWER_WITH_RESULT and is_current:
            self._doubts.remove(doubt)  # the client now knows, so a further repeat is deliberate
            self._remember(call, None)
        elif step is Step.WARN and is_current:
            doubt.warned = True
            self._remember(call, WriteStatus.WARNED)
        return object_at(response, "result") if response else None

    def hint_if_retried(self, call: Call, hint: Callable[[Call, Hint], None]) -> None:
        """In shadow the call has gone already, so the answer can only reach the log."""
        known_here = self._retried_by(call) is not None

        def recalled(status: WriteStatus | None) -> None:
            if known_here or status is not None:
                hint(call, "possible_duplicate")

        self._state.do(RecallWrite(call.tool, call.arguments, recalled))

    # While a write is under way

    def sent(self, call: Call) -> None:
        if call.writes:
            self._latest_write = call.arrived
        if call.may_be_retried:
            if doubt := self._retried_by(call):
                self._doubts.remove(doubt)
            if not call.remembered:
                self._remember(call, WriteStatus.UNDER_WAY)

    def put_in_doubt(self, call: Call, *, result_may_come: bool = False) -> None:
        """Note that the client will not learn from its reply whether this call wrote."""
        if not (call.remembered or (call.may_be_retried and call.landed_despite_error)):
            return
        now = self._state.clock()
        doubt = self._doubt_like(call)
        if doubt is None or doubt.first is not call:
            doubt = WriteInDoubt(call, now, self._state.next_moment())
            self._add(doubt)
        if result_may_come:
            doubt.result_may_come = True
            ran_for = now - (call.sent_at or now)
            wait = min(max(ran_for, SHORTEST_WAIT_SECONDS), LONGEST_WAIT_SECONDS)
            self._state.later(wait, setattr, doubt, "result_may_come", False)
        self._remember(call, WriteStatus.IN_DOUBT)

    def no_result_will_come(self, call: Call) -> None:
        for doubt in self._doubts:
            if doubt.first is call:
                doubt.result_may_come = False

    def reply_leaves(self, call: Call, response: JsonObject | None) -> None:
        """A reply is about to go to the client. `response` is None unless it is the final one."""
        if call.remembered and self._replied_since_input_ended is not None:
            self._replied_since_input_ended.append(call)
        self._no_longer_under_way(call)
        if call.cancelled:
            self.no_result_will_come(call)
            doubt = self._doubt_like(call)
            # A protocol error after a cancellation says only that the server stopped somewhere.
            if doubt and doubt.first is call and response and object_at(response, "result"):
                doubt.response, doubt.response_is_error = response, is_error_reply(response)

    def ended(self, call: Call) -> None:
        self._aside.pop(call, None)
        self._no_longer_under_way(call)

    def _no_longer_under_way(self, call: Call) -> None:
        if call.remembered:
            self._remember(call, None)

    def client_left(self, sent: Iterable[Call], reads_replies: bool) -> None:
        """The client has ended its input. It may still read the replies that are due."""
        if reads_replies:
            self._replied_since_input_ended = []
            # Its retry may reach a new guard while this one still waits for the server.
            for call in filter(lambda each: each.remembered, sent):
                self._state.do(RememberWrite(call.tool, call.arguments, WriteStatus.IN_DOUBT))
            return
        for call in self._replied_since_input_ended or ():
            self._remember(call, WriteStatus.IN_DOUBT)
        for call in sent:
            self.put_in_doubt(call)

    def _retried_by(self, call: Call) -> WriteInDoubt | None:
        if call in self._aside:
            return self._aside[call].doubt
        doubt = self._doubt_like(call)
        return doubt if doubt and doubt.moment < call.arrived else None

    def _doubt_like(self, call: Call) -> WriteInDoubt | None:
        """The doubt about a call with the same tool and arguments."""
        while self._doubts and self._state.clock() - self._doubts[0].since > DOUBT_SECONDS:
            del self._doubts[0]
        return next((each for each in self._doubts if _is_same_call(each.first, call)), None)

    def _add(self, doubt: WriteInDoubt) -> None:
        if earlier := self._doubt_like(doubt.first):
            self._doubts.remove(earlier)
        self._doubts = [*self._doubts[1 - MAX_DOUBTS :], doubt]

    def _remember(self, call: Call, status: WriteStatus | None) -> None:
        # An entry with any other status belongs to the doubt, and outlives the call.
        call.remembered = status is WriteStatus.UNDER_WAY
        self._state.do(RememberWrite(call.tool, call.arguments, status))


def _is_same_call(one: Call, other: Call) -> bool:
    if one.tool != other.tool or one.arguments != other.arguments:
        return False
    # Python takes true for 1, which JSON does not.
    return json.dumps(one.arguments, sort_keys=True) == json.dumps(other.arguments, sort_keys=True)
