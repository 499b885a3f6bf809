"""Takes each tool call from its arrival to its reply and its record. Read `states.py` first.

The methods stand in the order in which a call meets them.
"""

import os
from collections import OrderedDict, defaultdict, deque
from collections.abc import Callable, Sequence
from functools import partial

from fourgate.core import (
    MAX_DELAY_MS,
    CallContext,
    Failed,
    Json,
    JsonObject,
    Outcome,
    Overlap,
    Passed,
    Reason,
    Resource,
    Unknown,
    hands_back_a_record,
    is_error_as_success,
)
from fourgate.proxy._jsonrpc.message import Message, object_at
from fourgate.proxy._jsonrpc.pending import Request, key_of
from fourgate.proxy._relay.actions import (
    STUCK_SECONDS,
    Locate,
    LockResources,
    ReadBefore,
    RecallWrite,
    UnlockResources,
    Verify,
    WriteStatus,
)
from fourgate.proxy._relay.drift.gate import Gate, Screening
from fourgate.proxy._relay.outcome.check_limit import CAPACITY, CheckLimit
from fourgate.proxy._relay.outcome.history import History
from fourgate.proxy._relay.outcome.overlaps import Overlaps, Turn
from fourgate.proxy._relay.outcome.reporting import Reporter
from fourgate.proxy._relay.outcome.retries import LEAVE_DOUBT, Retries, Step
from fourgate.proxy._relay.outcome.rivals import Rivals
from fourgate.proxy._relay.outcome.states import Call, Reply, State
from fourgate.proxy._relay.outcome.unfinished import Unfinished, task_in
from fourgate.proxy._relay.outcome.watches import Watches
from fourgate.proxy._relay.state import RelayState
from fourgate.proxy._settings import Settings

# In shadow, the longest that a call waits for the verdict on an earlier one, which it could spoil.
SHADOW_WAIT_SECONDS = 1.0


class LifeCycle:
    """Moves calls from state to state. The relay calls `advance` after every event."""

    def __init__(self, state: RelayState, settings: Settings, gate: Gate) -> None:
        self._state, self._contracts, self._gate = state, settings.contracts, gate
        self._enforce = settings.mode == "enforce"
        self._overlaps = Overlaps(one_at_a_time=self._enforce)
        self._limit, self._retries = CheckLimit(state), Retries(state)
        self._unfinished, self._history, self._rivals = Unfinished(), History(), Rivals()
        self._watches = Watches(state, enabled=settings.learn)
        self._reporter = Reporter(state, settings)

        self.open: dict[Call, None] = {}  # every call that is not DONE
        self._unstarted: OrderedDict[Call, None] = OrderedDict()
        self._unsent: OrderedDict[Call, None] = OrderedDict()  # those that have started
        self._locating: OrderedDict[Call, None] = OrderedDict()
        self._in_batches: list[Call] = []
        self._awaiting_first_try: dict[Call, None] = {}
        self.unjudged: dict[Call, None] = {}  # ANSWERED or CHECKING
        self._waiting_for: defaultdict[Turn, list[Call]] = defaultdict(list)
        self._awaiting_room: deque[Call] = deque()
        self._woken: deque[Call] = deque()

    def advance(self) -> None:
        """Move every call that can now move."""
        while self._send_next() or self._start_next() or self._check_next() or self._retry_next():
            pass

    @property
    def unsent_count(self) -> int:
        return len(self._unstarted) + len(self._unsent) + len(self._awaiting_first_try)

    # On the way to the server

    def arrive(self, request: Message) -> None:
        params = request.params
        tool = name if isinstance(name := params.get("name"), str) else ""
        arguments = {} if params.get("arguments") is None else params["arguments"]
        call = self._unfinished.continued_by(params, tool, arguments)
        if call and call.state is State.AWAITING_INPUT:
            call.request, call.cancelled = request, False
            call.move_to(State.LOCATING)
        else:
            contract = self._contracts.for_call(tool, arguments) if self._contracts else None
            call = Call(request, tool, arguments, contract)
        call.arrived, call.arrived_at = self._state.next_moment(), self._state.clock()
        self.open[call] = self._unstarted[call] = None
        if request.in_batch:
            self._in_batches.append(call)
        if call.contract:
            edits = call.contract.changes(arguments)
            call.turn = Turn(call.contract, arguments, call.arrived, edits=edits)
        if call.contract and not call.contract.record_is_named_by_reply:
            self._locate(call)
        else:
            call.move_to(State.QUEUED)

    def _locate(self, call: Call) -> None:
        assert call.contract
        self._locating[call] = None
        roots, then = self._state.client_roots, partial(self._located, call)
        self._state.do(Locate(call.contract, call.arguments, roots, call.response, then))

    def _located(self, call: Call, resources: set[Resource]) -> None:
        if call not in self._locating or not call.turn:  # it has ended meanwhile
            return
        del self._locating[call]
        self._overlaps.located(call.turn, resources)
        self._wake_those_waiting_for(call.turn)
        if call.state is State.LOCATING:
            call.move_to(State.QUEUED)
        else:
            self._woken.append(call)

    def _start_next(self) -> bool:
        if not self._unstarted:
            return False
        call = next(iter(self._unstarted))
        if call.state is not State.QUEUED or not self._passes_gate(call):
            return call.state is State.DONE
        if self._watches.must_wait(call) or (call.turn and not self._has_its_turn(call, call.turn)):
            self._take_calls_out_of_batches()
            return False
        self._retries.classify(call)
        self._watches.started(call)
        if call.turn:
            self._overlaps.started(call.turn, self._state.next_moment())
        if call.turn and self._enforce:
            # Under a flood it is the write that waits: once it is answered, its deadline runs.
            self._limit.take(call)
        if call.turn and self._enforce and call.turn.resources:
            call.move_to(State.CLAIMING)
            call.holds_lock = True
            then = self._if_still(call, partial(self._claimed, call))
            self._state.do(LockResources(call, call.turn.resources, then))
            self._take_calls_out_of_batches()
        else:
            self._claimed(call, passed_a_stuck_guard=False)
        return True

    def _passes_gate(self, call: Call) -> bool:
        screening = self._gate.screen(call)
        if screening is Screening.HOLD:
            self._gate.hold(call)
            self._finish(call, Unknown(Reason.CALL_UNFINISHED))
        elif screening is Screening.WAIT_LONG:
            self._take_calls_out_of_batches()
        return screening is Screening.ALLOW

    def _has_its_turn(self, call: Call, turn: Turn) -> bool:
        if self._enforce:
            return self._overlaps.may_start(turn) and self._limit.has_room()
        if self._overlaps.may_start(turn):
            return len(self._unsent) < CAPACITY  # these are the `before` reads under way
        if turn.stopped_waiting is None:
            turn.stopped_waiting = False
            left = call.arrived_at + SHADOW_WAIT_SECONDS - self._state.clock()
            self._state.later(max(left, 0), setattr, turn, "stopped_waiting", True)
        return False

    def _claimed(self, call: Call, passed_a_stuck_guard: bool) -> None:
        del self._unstarted[call]
        self._unsent[call] = None
        if call.turn and passed_a_stuck_guard:
            call.turn.overlap = max(call.turn.overlap, Overlap.OTHERS)
        if call.may_be_retried and call.sent_at is None and self._enforce:
            call.move_to(State.RECALLING)
            self._state.do(RecallWrite(call.tool, call.arguments, partial(self._recalled, call)))
        else:
            self._prepare(call)

    def _recalled(self, call: Call, status: WriteStatus | None) -> None:
        self._retries.recalled(call, status)
        if call.state is State.RECALLING:
            self._take_step(call, self._retries.next_step(call))
        else:
            self._retries.no_longer_under_way(call)  # it was withdrawn meanwhile

    def _retry_next(self) -> bool:
        for call in self._awaiting_first_try:
            if (step := self._retries.next_step(call)) is not Step.WAIT_FOR_RESULT:
                del self._awaiting_first_try[call]
                self._unsent[call] = None
                self._take_step(call, step)
                return True
        return False

    def _take_step(self, call: Call, step: Step) -> None:
        if step is Step.SEND:
            self._prepare(call)
        elif step is Step.WAIT_FOR_RESULT:
            call.move_to(State.AWAITING_FIRST_TRY)
            self._awaiting_first_try[call] = None
            self._retries.wake_when_the_wait_is_over(call)
            self._take_calls_out_of_batches()
            if not (call.contract and call.contract.can_be_checked_without_reply):
                # It will be answered here and not sent, so the calls behind it need not wait.
                del self._unsent[call]
                self._let_others_pass(call)
        elif step is Step.SEEK_RECORD:
            call.move_to(State.SEEKING_FIRST_TRY)
            self._retries.seek_record(call, self._if_still(call, partial(self._sought, call)))
        else:
            self._reporter.answer_retry(call, step, self._retries.settle(call, step))
            self._finish(call, None)

    def _sought(self, call: Call, found: Outcome) -> None:
        self._take_step(call, self._retries.step_after_seeking(call, found))

    def _prepare(self, call: Call) -> None:
        if call.contract and call.contract.before:
            call.move_to(State.READING_BEFORE)
            then = self._if_still(call, partial(self._ready, call))
            context = self._context(call)
            self._state.do(ReadBefore(call.contract, call.arguments, context, call.era, then))
            self._take_calls_out_of_batches()
        elif self._watches.covers(call):
            call.move_to(State.READING_BEFORE)
            self._watches.read_before(call, self._if_still(call, partial(self._ready, call, ())))
            self._take_calls_out_of_batches()
        else:
            self._ready(call, ())

    def _ready(self, call: Call, before: Sequence[Outcome]) -> None:
        call.before = before
        call.move_to(State.READY)

    def _send_next(self) -> bool:
        if not self._unsent:
            return False
        call = next(iter(self._unsent))
        if call.state is not State.READY or not self._passes_gate(call):
            return call.state is State.DONE
        del self._unsent[call]
        call.move_to(State.SENT)
        is_first_request, call.sent_at = call.sent_at is None, self._state.clock()
        request = call.request
        request.forward()
        if call.may_be_retried and is_first_request and not self._enforce:
            self._retries.hint_if_retried(call, self._reporter.hint)
        self._retries.sent(call)
        self._rivals.sent(call)
        if call.turn and call.turn.resources:
            self._state.later(STUCK_SECONDS, self._if_still(call, self._let_others_pass), call)
        if "id" in request.body:
            on_reply, on_lost = partial(self._replied, call), partial(self._lost, call)
            self._state.asked_of_server.add(
                Request(request.body["id"], "tools/call", on_reply, on_lost)
            )
        else:
            self._lost(call, Reason.NO_RESPONSE)
        return True

    def _take_calls_out_of_batches(self) -> None:
        """A batch leaves whole, so a call that must wait would hold up the rest of its batch."""
        for call in self._in_batches:
            if call.state < State.SENT:
                call.request = call.request.alone()
        self._in_batches.clear()

    # At the server

    def _replied(self, call: Call, reply: Message) -> None:
        task = task_in(reply, call.request)
        if task is None and reply.result.get("resultType") != "input_required":
            self._answered(call, Reply(reply, reply.body))
            return
        self._retries.reply_leaves(call, None)
        if task is not None:
            displaced = self._unfinished.follow_task(task, call)
            self._task_moved(call, reply, task)
        else:
            displaced = self._unfinished.await_input(call, reply.result.get("requestState"))
            reply.forward()
            if call.state is State.SENT:
                call.move_to(State.AWAITING_INPUT)
                self._make_room(call)
        if displaced:
            self._lost(displaced, Reason.CALL_UNFINISHED)

    def on_task_reply(self, method: str, params: JsonObject) -> Callable[[Message], None]:
        """What to do with the reply to the client's request about a task."""
        call = self._unfinished.call_of_task(params)
        if call is None:
            return Message.forward
        if method == "tasks/result":
            return lambda reply: self._answered(call, Reply(reply, reply.body))
        return lambda reply: self._task_moved(call, reply, reply.result)

    def task_notified(self, notification: Message) -> None:
        if call := self._unfinished.call_of_task(notification.params):
            self._task_moved(call, notification, notification.params)
        else:
            notification.forward()

    def _task_moved(self, call: Call, message: Message, task: JsonObject) -> None:
        status = task.get("status")
        if status == "completed" and "result" in task:
            self._answered(call, Reply(message, task))
            return
        if status == "failed":
            self._lost(call, Reason.NOT_SUCCESS_RESULT)
        elif status == "cancelled":
            self._lost(call, Reason.CALL_CANCELLED)
        message.forward()

    def cancel(self, request_id: Json) -> None:
        key = key_of(request_id)
        for call in [c for c in self.open if key_of(c.request.body.get("id")) == key]:
            if call.state < State.SENT:
                self._withdraw(call)
            elif call.state is State.SENT or call.waiting_replies:
                call.cancelled = True
                self._retries.put_in_doubt(call, result_may_come=True)

    def _withdraw(self, call: Call) -> None:
        call.request.drop()
        self._finish(call, Unknown(Reason.CALL_UNFINISHED))

    def _lost(self, call: Call, reason: Reason) -> None:
        # The verdict on a cancelled call does not wait as long for its result as a retry does.
        if reason is not Reason.CALL_CANCELLED or not call.cancelled:
            self._retries.no_result_will_come(call)
        if call.state in (State.SENT, State.AWAITING_INPUT):
            if reason in LEAVE_DOUBT:
                self._retries.put_in_doubt(call)
            self._finish(call, Unknown(reason))

    # On the way to a verdict

    def _answered(self, call: Call, reply: Reply) -> None:
        if call.state is not State.SENT:  # a late reply, or a task's result that is fetched again
            self._deliver_or_keep(call, reply)
            return
        call.response, call.answered_at = dict(reply.response), self._state.clock()
        result = reply.response.get("result")
        self._watches.leave(call)
        self._rivals.answered(call, self._state.next_moment())
        is_error = call.writes and self._is_error_in_disguise(call, result)
        is_success = isinstance(result, dict) and not _is_error_reply(reply.response)
        if call.watch and is_success and not is_error:
            call.move_to(State.CHECKING)
            self.unjudged[call] = None
            self._deliver_or_keep(call, reply)
            self._watches.read_after(call, self._if_still(call, partial(self._finish, call)))
            return
        if is_error or call.turn is None:
            call.waiting_replies.append(reply)
            call.judged_by_reply = is_error
            recovery = call.contract.recovery if call.contract else "stop"
            failed = Failed(Reason.ERROR_AS_SUCCESS, recovery=recovery)
            if call.watch:
                call.watch.refused(reply.response)
            self._finish(call, failed if is_error else Unknown(Reason.NOT_SUCCESS_RESULT))
            return
        call.move_to(State.ANSWERED)
        self.unjudged[call] = None
        self._deliver_or_keep(call, reply)
        self._overlaps.answered(call.turn, self._state.next_moment())
        self._wake_those_waiting_for(call.turn)
        if call.turn.contract.record_is_named_by_reply:
            self._locate(call)
        else:
            self._woken.append(call)

    def _is_error_in_disguise(self, call: Call, result: Json) -> bool:
        if call.contract and call.contract.errors:  # it says itself what its errors look like
            return False
        # A tool such as "pop" may hand back a stored text that merely reads like an error.
        tool = self._state.definitions.get(call.tool, {"name": call.tool})
        return is_error_as_success(result, call.arguments) and not hands_back_a_record(tool)

    def _check_next(self) -> bool:
        if self._woken:
            call = self._woken.popleft()
            if call.state is State.ANSWERED and call.turn:
                if other := self._check_must_wait_for(call.turn):
                    self._waiting_for[other].append(call)
                else:
                    self._awaiting_room.append(call)
            return True
        if self._awaiting_room and (self._enforce or self._limit.has_room()):
            if (call := self._awaiting_room.popleft()).state is State.ANSWERED:
                self._check(call)
            return True
        return False

    def _check_must_wait_for(self, turn: Turn) -> Turn | None:
        # A call whose resources are not known yet may turn out to overlap this one.
        unplaced = next(iter(self._locating), None)
        if not self._enforce and unplaced and unplaced.turn and unplaced.arrived < turn.answered:
            return unplaced.turn
        return self._overlaps.check_must_wait_for(turn)

    def _check(self, call: Call) -> None:
        contract, response = call.contract, call.response
        assert contract and response is not None and call.turn
        call.move_to(State.CHECKING)
        call.turn.awaits_check = False
        self._wake_those_waiting_for(call.turn)
        self._limit.take(call)
        context = self._context(call)
        verify = partial(Verify, contract, call.arguments, context=context, era=call.era)
        if not _is_error_reply(response):
            then = self._if_still(call, partial(self._finish, call))
            self._state.do(verify(response, then=then))
            if contract.settle_ms:
                deadline = min(contract.timeout_ms, MAX_DELAY_MS) / 1000
                self._state.later(deadline, self._if_still(call, self._settle_in_background), call)
        elif contract.can_be_checked_without_reply and contract.shows_a_change:
            then = self._if_still(call, partial(self._read_after_error, call))
            self._state.do(verify(None, then=then, once=True))
        else:
            self._finish(call, Unknown(Reason.NOT_SUCCESS_RESULT))

    def _read_after_error(self, call: Call, found: Outcome) -> None:
        if isinstance(found, Passed) and call.turn and not call.turn.overlap:
            call.landed_despite_error = True
            self._reporter.hint(call, "already_written")
            self._retries.put_in_doubt(call)
        self._finish(call, Unknown(Reason.NOT_SUCCESS_RESULT))

    def _settle_in_background(self, call: Call) -> None:
        self._release_replies(call)
        self._limit.release(call)
        self._let_others_pass(call)

    def _context(self, call: Call) -> CallContext:
        overlap = call.turn.overlap if call.turn else Overlap.NONE
        earlier = self._history.before(call)
        return CallContext(call.before, overlap, self._state.client_roots, earlier_writes=earlier)

    # The end of a call

    def withdraw_unsent(self) -> None:
        for call in [call for call in self.open if call.state < State.SENT]:
            self._withdraw(call)

    def abandon_unfinished(self) -> None:
        """Give up on the calls that no open request stands for: tasks, and questions for input."""
        for call in [*self.open]:
            self._lost(call, Reason.CALL_UNFINISHED)

    def give_up_on_verdicts(self, reason: Reason) -> None:
        """Write the records now, since the guard may be killed. Replies still pass if they come."""
        for call in [*self.open]:
            if call.state in (State.ANSWERED, State.CHECKING):
                self._finish(call, Unknown(reason))
            elif call.state >= State.SENT:
                self._lost(call, Reason.CALL_CANCELLED if call.cancelled else reason)

    def client_left(self, *, reads_replies: bool) -> None:
        self._retries.client_left([c for c in self.open if c.state >= State.SENT], reads_replies)

    def _finish(self, call: Call, outcome: Outcome | None) -> None:
        """The one way into DONE."""
        call.move_to(State.DONE)
        del self.open[call]
        for calls in (self._unstarted, self._unsent, self._awaiting_first_try, self.unjudged):
            calls.pop(call, None)
        if outcome and call.sent_at is not None and call.is_protected:
            outcome = self._rivals.discount(call, outcome)
            call.outcome = call.turn.discount(outcome) if call.turn else outcome
            call.call_id = os.urandom(6).hex()
            # The record comes first: a client may stop the guard as soon as it has its reply.
            self._reporter.record(call, self._context(call))
            self._history.add(call)
        self._release_replies(call)
        self._retries.no_longer_under_way(call)
        self._rivals.leave(call, others_are_open=bool(self.open))
        self._make_room(call)

    def _deliver_or_keep(self, call: Call, reply: Reply) -> None:
        if self._enforce and call.state is not State.DONE and call.released_at is None:
            call.waiting_replies.append(reply)
        else:
            self._retries.reply_leaves(call, reply.response)
            self._reporter.deliver(call, reply)

    def _release_replies(self, call: Call) -> None:
        if call.released_at is None:
            call.released_at = self._state.clock()
        replies, call.waiting_replies = call.waiting_replies, []
        for reply in replies:
            self._deliver_or_keep(call, reply)

    def _make_room(self, call: Call) -> None:
        self._watches.leave(call)
        if call.turn:
            self._locating.pop(call, None)
            self._limit.release(call)
            self._overlaps.leave(call.turn)
            self._let_others_pass(call)

    def _let_others_pass(self, call: Call) -> None:
        if call.turn:
            call.turn.holds_others_up = False
            self._wake_those_waiting_for(call.turn)
        if call.holds_lock:
            call.holds_lock = False
            self._state.do(UnlockResources(call))

    def _wake_those_waiting_for(self, turn: Turn) -> None:
        self._woken.extend(self._waiting_for.pop(turn, ()))

    @staticmethod
    def _if_still(call: Call, then: Callable[..., None]) -> Callable[..., None]:
        """`then`, to be run only if the call is by then still in the state that it is in now."""
        state, arrived = call.state, call.arrived

        def run(*result: object) -> None:
            if (call.state, call.arrived) == (state, arrived):
                then(*result)

        return run


def _is_error_reply(response: JsonObject) -> bool:
    return "error" in response or bool(object_at(response, "result").get("isError"))
