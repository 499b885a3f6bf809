"""The outcome guard: takes each protected call from its turn to its one record.

    its turn -> read the state before -> send -> answered -> check -> record -> reply

In shadow the reply goes as soon as it comes.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

from fourgate.core import (
    MAX_DELAY_MS,
    Contract,
    Failed,
    Outcome,
    OutcomeRecord,
    Reason,
    Unknown,
)
from fourgate.proxy._jsonrpc.mcp import Era
from fourgate.proxy._relay.actions import ReadBefore, Verify
from fourgate.proxy._relay.outcome.call_tracker import Call, Follower, Reply
from fourgate.proxy._relay.outcome.check_limit import Throttle
from fourgate.proxy._relay.outcome.reply import Delivery
from fourgate.proxy._relay.outcome.resource_locks import Turn, Turns
from fourgate.proxy._relay.state import Link, ToolRequest
from fourgate.proxy._settings import Settings
from fourgate.verify import CallContext, resources_of


@dataclass(eq=False, slots=True)
class _Write:
    """A protected call that has no verdict yet."""

    call: Call
    contract: Contract
    turn: Turn
    before: Sequence[Outcome] = ()
    answered_at: float | None = None
    delayed: list[Reply] | None = field(default_factory=list)  # None once replies may pass
    delay: float | None = None


class OutcomeGuard:
    def __init__(self, link: Link, settings: Settings) -> None:
        self._link, self._settings = link, settings
        self._enforce = settings.mode == "enforce"
        self._throttle = Throttle(link)
        self._turns = Turns(link, one_at_a_time=self._enforce)
        self._delivery = Delivery(link, settings)
        self._writes: dict[Call, _Write] = {}
        self.follower = Follower(link, self)
        self.checking: dict[Call, None] = {}  # answered, with no verdict yet

    def submit(self, request: ToolRequest) -> None:
        """Send a call that the gate has let through."""
        contracts, arguments = self._settings.contracts, request.arguments
        call = self.follower.continued_by(request) or Call(request.tool, arguments, request.meta)
        contract = contracts.for_call(call.tool, arguments) if contracts else None
        if contract is None or call.outcome is not None:
            self.follower.send(call, request)
            return
        resources = resources_of(contract, arguments, self._link.client_roots)
        turn = self._turns.join(resources, contract.changes(arguments))
        write = self._writes[call] = _Write(call, contract, turn)
        request.on_withdrawn = partial(self._withdrawn, write, request.continues)
        self._turns.when_it_may_start(turn, partial(self._start, write, request))
        if request in self._link.unsent:
            request.passage = request.passage.alone()

    def paused(self, call: Call) -> None:
        if write := self._writes.get(call):
            self._make_room(write)

    def finished(self, call: Call, reply: Reply) -> None:
        write = self._writes.get(call)
        if write and write.delayed is not None and self._enforce:
            write.delayed.append(reply)
        else:
            self._delivery.deliver(call, reply)
        if write and write.answered_at is None:
            write.answered_at = self._link.clock()
            self.checking[call] = None
            self._turns.when_it_may_be_judged(write.turn, partial(self._queue_check, write, reply))

    def lost(self, call: Call, reason: Reason) -> None:
        if (write := self._writes.get(call)) and write.answered_at is None:
            self._conclude(write, Unknown(reason))

    def abandon_checks(self, reason: Reason) -> None:
        for call in list(self.checking):
            self._conclude(self._writes[call], Unknown(reason))

    def _start(self, write: _Write, request: ToolRequest) -> None:
        def send() -> None:
            if request in self._link.unsent:  # several may be withdrawn at once
                self.follower.send(write.call, request)
                self._turns.sent(write.turn)

        def go(before: Sequence[Outcome] = ()) -> None:
            write.before = before
            if not self._enforce:
                self._throttle.leave(write)
            self._turns.when_it_may_go(write.turn, send)

        def read_before() -> None:
            call, context = write.call, self._context(write)
            job = ReadBefore(write.contract, call.arguments, context, _era(call), go)
            self._link.actions.append(job)

        job = read_before if write.contract.before else go
        if self._enforce or write.contract.before:
            # Under a flood it is the write that waits: once answered, its deadline is running.
            self._enter(write, job)
        else:
            job()

    def _queue_check(self, write: _Write, reply: Reply) -> None:
        def check() -> None:
            self._throttle.occupy(write, write.contract, checking=True)
            call, then = write.call, partial(self._conclude, write)
            context = self._context(write)
            job = Verify(write.contract, call.arguments, reply.response, context, _era(call), then)
            self._link.actions.append(job)
            if write.contract.settle_ms:
                deadline = min(write.contract.timeout_ms, MAX_DELAY_MS) / 1000
                self._link.later(deadline, partial(self._go_on_in_background, write))

        if self._enforce:
            check()
        else:
            self._enter(write, check)

    def _enter(self, write: _Write, job: Callable[[], None]) -> None:
        def unless_over() -> None:
            if self._writes.get(write.call) is write:
                job()
            else:
                self._throttle.leave(write)

        self._throttle.enter(write, write.contract, unless_over)

    def _context(self, write: _Write) -> CallContext:
        return CallContext(write.before, write.turn.overlap, self._link.client_roots)

    def _go_on_in_background(self, write: _Write) -> None:
        self._release_replies(write)
        self._throttle.leave(write)
        self._turns.let_others_pass(write.turn)

    def _withdrawn(self, write: _Write, reached_server_before: bool) -> None:
        if reached_server_before:
            self._conclude(write, Unknown(Reason.CALL_UNFINISHED))
        else:
            del self._writes[write.call]
            self._make_room(write)

    def _conclude(self, write: _Write, outcome: Outcome) -> None:
        call = write.call
        if self._writes.get(call) is not write:
            return
        del self._writes[call]
        self.checking.pop(call, None)
        if write.turn.superseded and isinstance(outcome, Failed):
            outcome = Unknown(Reason.CALLS_OVERLAPPED)
        call.outcome = outcome
        record = OutcomeRecord.of(
            outcome,
            server=self._settings.label,
            tool=call.tool,
            mode=self._settings.mode,
            gate_ms=round(1000 * self._delay(write)),
            same_server=write.contract.check.evidence == "same_server",
        )
        # The record comes first: a client may stop the guard as soon as it has its reply.
        self._link.log(record, call.meta)
        self._release_replies(write)
        self._make_room(write)

    def _delay(self, write: _Write) -> float:
        if write.delay is None:
            write.delay = (
                0.0 if write.answered_at is None else self._link.clock() - write.answered_at
            )
        return write.delay

    def _release_replies(self, write: _Write) -> None:
        self._delay(write)
        replies, write.delayed = write.delayed or [], None
        for reply in replies:
            self._delivery.deliver(write.call, reply)

    def _make_room(self, write: _Write) -> None:
        self._throttle.leave(write)
        self._turns.leave(write.turn)


def _era(call: Call) -> Era:
    return Era.of({"_meta": call.meta})
