"""The first half of a call's life cycle: from its arrival until it is sent. Read `states.py` first.

The methods stand in the order in which a call meets them.
"""

from collections import OrderedDict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from fourgate.core import Outcome
from fourgate.core.readbacks import CallContext
from fourgate.proxy._relay.actions import ReadBefore
from fourgate.proxy._relay.drift.gate import Gate, Screening
from fourgate.proxy._relay.outcome.overlaps import Turn
from fourgate.proxy._relay.outcome.reporting import Reporter
from fourgate.proxy._relay.outcome.retries import Retries, Step
from fourgate.proxy._relay.outcome.rivals import Rivals
from fourgate.proxy._relay.outcome.states import Call, State, unless_moved
from fourgate.proxy._relay.outcome.turns import Turns
from fourgate.proxy._relay.outcome.watches import Watches
from fourgate.proxy._relay.state import RelayState

# These end as soon as a worker has looked at the disk, so a batch can stay whole through them.
_BRIEF_STATES = (State.LOCATING, State.RECALLING)


@dataclass
class SendQueue:
    """Gets calls ready side by side, and lets them go in the order in which they came.

    A call leaves by one of two ways, which both lead back to the `LifeCycle`: `send`, or `end` if
    it has been answered in the server's place.
    """

    state: RelayState
    enforce: bool
    gate: Gate
    turns: Turns
    retries: Retries
    rivals: Rivals
    watches: Watches
    reporter: Reporter
    context_of: Callable[[Call], CallContext]
    send: Callable[[Call], None]
    end: Callable[[Call], None]

    _unstarted: OrderedDict[Call, None] = field(default_factory=OrderedDict)
    _started: OrderedDict[Call, None] = field(default_factory=OrderedDict)
    _aside: dict[Call, None] = field(default_factory=dict)  # retries that will never be sent
    _in_batches: dict[Call, None] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self._unstarted) + len(self._started) + len(self._aside)

    def move_one(self) -> bool:
        """Take one call a step further. False if none can move."""
        return bool(
            (self._aside and self._answer_next_aside())
            or (self._started and self._send_next())
            or (self._unstarted and self._start_next())
        )

    def add(self, call: Call) -> None:
        self._unstarted[call] = None
        if call.request.in_batch:
            self._in_batches[call] = None
        if call.contract:
            edits = call.contract.changes(call.arguments)
            call.turn = Turn(call.contract, call.arguments, call.arrived, edits=edits)
        if call.contract and not call.contract.record_is_named_by_reply:
            self.turns.locate(call, self._located)
        else:
            self._located(call)

    def discard(self, call: Call) -> None:
        for calls in (self._unstarted, self._started, self._aside, self._in_batches):
            calls.pop(call, None)

    def _located(self, call: Call) -> None:
        call.move_to(State.QUEUED)

    def _start_next(self) -> bool:
        call = next(iter(self._unstarted))
        if not self._may_leave(call, State.QUEUED):
            return call.state is State.DONE
        if self.watches.must_wait(call) or not self.turns.may_start(call, len(self._started)):
            self._take_calls_out_of_batches()
            return False
        self.retries.classify(call)
        self.watches.started(call)
        self.turns.started(call)
        self.rivals.started(call)
        if self.turns.needs_lock(call):
            call.move_to(State.CLAIMING)
            self.turns.lock(call, self._claimed)
        else:
            self._claimed(call)
        return True

    def _may_leave(self, call: Call, state: State) -> bool:
        """Whether the call at the head of a queue has reached `state`, and passes the gate."""
        if call.state is not state:
            if call.state not in _BRIEF_STATES:
                self._take_calls_out_of_batches()
            return False
        screening = self.gate.screen(call)
        if screening is Screening.HOLD:
            self.gate.hold(call)
            self.end(call)
        elif screening is Screening.WAIT_LONG:
            self._take_calls_out_of_batches()
        return screening is Screening.ALLOW

    def _claimed(self, call: Call) -> None:
        del self._unstarted[call]
        self._started[call] = None
        if call.may_be_retried and call.sent_at is None and self.enforce:
            call.move_to(State.RECALLING)
            self.retries.recall(call, unless_moved(call, self._recalled))
        else:
            self._prepare(call)

    def _recalled(self, call: Call) -> None:
        if self.retries.is_retry(call):
            call.move_to(State.AWAITING_FIRST_TRY)
        else:
            self._prepare(call)

    def _take_step(self, retry: Call, step: Step) -> bool:
        """Go on with a retry that has no call ahead of it. False if it has to wait."""
        if step is Step.WAIT:
            return False
        if step is Step.SEND:
            self._prepare(retry)
        elif step is Step.WAIT_ASIDE:
            self._take_calls_out_of_batches()
            self.discard(retry)
            self._aside[retry] = None
            self.retries.set_aside(retry)
            self.watches.leave(retry)
            self.turns.leave(retry)
        elif step is Step.SEEK_RECORD:
            retry.move_to(State.SEEKING_FIRST_TRY)
            self.retries.seek_record(retry, unless_moved(retry, self._sought))
        else:
            self.reporter.answer_retry(retry, step, self.retries.settle(retry, step))
            self.end(retry)
        return True

    def _answer_next_aside(self) -> bool:
        return any(self._take_step(each, self.retries.next_step(each)) for each in [*self._aside])

    def _sought(self, retry: Call, found: Outcome) -> None:
        self._take_step(retry, self.retries.step_after_seeking(retry, found))

    def _prepare(self, call: Call) -> None:
        if call.contract and call.contract.read_before:
            call.move_to(State.READING_BEFORE)
            context, then = self.context_of(call), unless_moved(call, self._ready)
            self.state.do(ReadBefore(call.contract, call.arguments, context, call.era, then))
        elif self.watches.covers(call):
            call.move_to(State.READING_BEFORE)
            self.watches.read_before(call, unless_moved(call, self._ready))
        else:
            self._ready(call)

    def _ready(self, call: Call, before: Sequence[Outcome] = ()) -> None:
        call.before = before
        call.move_to(State.READY)

    def _send_next(self) -> bool:
        call = next(iter(self._started))
        is_retry = call.state is State.AWAITING_FIRST_TRY
        if is_retry and self._take_step(call, self.retries.next_step(call)):
            return True
        if not self._may_leave(call, State.READY):
            return call.state is State.DONE
        self.discard(call)
        self.send(call)
        return True

    def _take_calls_out_of_batches(self) -> None:
        """A batch leaves whole, so a call that must wait would hold up the rest of its batch."""
        for call in self._in_batches:
            call.request = call.request.alone()
        self._in_batches.clear()
