"""Takes each tool call from its arrival to its reply and its record. Read `states.py` first.

The methods stand in the order in which a call meets them. Between `arrive` and `_send`, the call is
in the `SendQueue`.
"""

import os
from collections import defaultdict
from collections.abc import Callable, Hashable
from functools import partial

from fourgate.core import (
    Failed,
    Json,
    JsonObject,
    Outcome,
    Passed,
    Reason,
    Unknown,
)
from fourgate.core.readbacks import MAX_DELAY_MS, CallContext, Overlap
from fourgate.core.tools import hands_back_a_record, is_error_as_success, reports_on_something_else
from fourgate.proxy._jsonrpc.message import Message
from fourgate.proxy._jsonrpc.pending import Request, key_of
from fourgate.proxy._relay.actions import Verify
from fourgate.proxy._relay.drift.gate import Gate
from fourgate.proxy._relay.outcome.history import History
from fourgate.proxy._relay.outcome.reporting import Reporter
from fourgate.proxy._relay.outcome.retries import LEAVE_DOUBT, Retries
from fourgate.proxy._relay.outcome.rivals import Rivals
from fourgate.proxy._relay.outcome.send_queue import SendQueue
from fourgate.proxy._relay.outcome.states import Call, Reply, State, is_error_reply, unless_moved
from fourgate.proxy._relay.outcome.turns import Turns
from fourgate.proxy._relay.outcome.unfinished import Unfinished, task_in
from fourgate.proxy._relay.outcome.watches import Watches
from fourgate.proxy._relay.state import RelayState
from fourgate.proxy._settings import Settings


class LifeCycle:
    """Moves calls from state to state. The relay calls `advance` after every event."""

    def __init__(self, state: RelayState, settings: Settings, gate: Gate) -> None:
        self._state, self._contracts = state, settings.contracts
        self._gate, self._enforce = gate, settings.mode == "enforce"
        self._looks_at_reads = bool(settings.baseline or settings.observe)
        self._turns, self._retries = Turns(state, enforce=self._enforce), Retries(state)
        self._unfinished, self._history = Unfinished(), History()
        self._rivals = Rivals(state.next_moment)
        self._watches = Watches(state, enabled=settings.learn)
        self._reporter = Reporter(state, settings)
        self._queue = SendQueue(
            state,
            self._enforce,
            gate,
            self._turns,
            self._retries,
            self._rivals,
            self._watches,
            self._reporter,
            context_of=self._context,
            send=self._send,
            end=self._end_unsent,
        )
        self.open: dict[Call, None] = {}  # every call that is not DONE
        self.unjudged: dict[Call, None] = {}  # ANSWERED or CHECKING
        self.asking_server: set[Call] = set()  # sent, and their checks read through the server
        self._open_by_id: defaultdict[Hashable, dict[Call, None]] = defaultdict(dict)

    def advance(self) -> None:
        """Move every call that can now move."""
        while self._queue.move_one() or (self.unjudged and self._check_next()):
            pass

    @property
    def unsent_count(self) -> int:
        return len(self._queue)

    # On the way to the server

    def lets_pass(self, request: Message) -> bool:
        """Whether the request needs no `Call`: it only reads, and nothing stands in its way."""
        params = request.params
        return (
            isinstance(tool := params.get("name"), str)
            and tool in self._state.plain_reads
            and "id" in request.body
            and not ("requestState" in params or "inputResponses" in params)
            and not (self._looks_at_reads or request.in_batch or (self.open and self._queue))
            and self._gate.trusts_its_list
        )

    def arrive(self, request: Message) -> None:
        params = request.params
        tool = name if isinstance(name := params.get("name"), str) else ""
        arguments = {} if params.get("arguments") is None else params["arguments"]
        call = self._unfinished.continued_by(params, tool, arguments)
        if call and call.state is State.AWAITING_INPUT:
            self._forget_id(call)
            call.request, call.cancelled = request, False
            call.move_to(State.LOCATING)
        else:
            contract = self._contracts.for_call(tool, arguments) if self._contracts else None
            call = Call(request, tool, arguments, contract)
        call.arrived, call.arrived_at = self._state.next_moment(), self._state.clock()
        self.open[call] = self._open_by_id[key_of(request.body.get("id"))][call] = None
        self._queue.add(call)

    def _send(self, call: Call) -> None:
        call.move_to(State.SENT)
        is_first_request, call.sent_at = call.sent_at is None, self._state.clock()
        request = call.request
        request.forward()
        if call.may_be_retried and is_first_request and not self._enforce:
            self._retries.hint_if_retried(call, self._reporter.hint)
        self._retries.sent(call)
        self._rivals.sent(call)
        self._turns.sent(call)
        if call.reads_through_server:
            self.asking_server.add(call)
        if "id" in request.body:
            on_reply, on_lost = partial(self._replied, call), partial(self._lost, call)
            self._state.asked_of_server.add(
                Request(request.body["id"], "tools/call", on_reply, on_lost)
            )
        else:
            self._lost(call, Reason.NO_RESPONSE)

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
        for call in [*self._open_by_id.get(key_of(request_id), ())]:
            if call.state < State.SENT:
                self._withdraw(call)
            elif call.state is State.SENT or call.waiting_replies:
                call.cancelled = True
                self._retries.put_in_doubt(call, result_may_come=True)

    def _withdraw(self, call: Call) -> None:
        call.request.drop()
        self._end_unsent(call)

    def _end_unsent(self, call: Call) -> None:
        """It gets a record only if an earlier request of it, which asked for input, was sent."""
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
        self._rivals.answered(call)
        is_error = call.writes and self._is_error_in_disguise(call, result)
        is_success = isinstance(result, dict) and not is_error_reply(reply.response)
        if call.watch and is_success and not is_error:
            self._await_verdict(call, State.CHECKING, reply)
            self._watches.read_after(call, unless_moved(call, self._finish))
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
        self._await_verdict(call, State.ANSWERED, reply)
        self._turns.answered(call)

    def _await_verdict(self, call: Call, state: State, reply: Reply) -> None:
        call.move_to(state)
        self.unjudged[call] = None
        self._deliver_or_keep(call, reply)

    def _is_error_in_disguise(self, call: Call, result: Json) -> bool:
        if call.contract and call.contract.errors:  # it says itself what its errors look like
            return False
        # A tool such as "pop" may hand back a stored text that merely reads like an error.
        tool = self._state.definitions.get(call.tool, {"name": call.tool})
        return is_error_as_success(result, call.arguments) and not (
            hands_back_a_record(tool) or reports_on_something_else(tool)
        )

    def _check_next(self) -> bool:
        if call := self._turns.next_to_check():
            self._check(call)
        return call is not None

    def _check(self, call: Call) -> None:
        contract, response = call.contract, call.response
        assert contract and response is not None
        call.move_to(State.CHECKING)
        context = self._context(call)
        verify = partial(Verify, contract, call.arguments, context=context, era=call.era)
        if not is_error_reply(response):
            then = unless_moved(call, self._finish)
            self._state.do(verify(response, then=then))
            if contract.settle_ms:
                deadline = min(contract.timeout_ms, MAX_DELAY_MS) / 1000
                self._state.later(deadline, unless_moved(call, self._settle_in_background))
        elif contract.can_be_checked_without_reply and contract.shows_a_change:
            self._state.do(verify(None, then=unless_moved(call, self._read_after_error), once=True))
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
        self._turns.give_way(call)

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
        self._forget_id(call)
        self._queue.discard(call)
        self.unjudged.pop(call, None)
        if outcome and call.sent_at is not None and call.is_protected:
            outcome = self._rivals.discount(call, outcome)
            call.outcome = call.turn.discount(outcome) if call.turn else outcome
            call.call_id = os.urandom(6).hex()
            # The record comes first: a client may stop the guard as soon as it has its reply.
            self._reporter.record(call, self._context(call))
            self._history.add(call)
        self._release_replies(call)
        self._retries.ended(call)
        self._make_room(call)

    def _forget_id(self, call: Call) -> None:
        key = key_of(call.request.body.get("id"))
        del self._open_by_id[key][call]
        if not self._open_by_id[key]:
            del self._open_by_id[key]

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
        self.asking_server.discard(call)
        self._watches.leave(call)
        self._turns.leave(call)
        self._rivals.leave(call)
