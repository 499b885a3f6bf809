"""The life cycle of a tool call: its states, and the transitions between them.

Theory of operation
-------------------
A `tools/call` becomes one `Call`, which is in exactly one `State`, and moves only along
`TRANSITIONS`. The `SendQueue` moves it until it is READY, and the `LifeCycle` from there on. Each
state is a wait for one thing. When that thing needs I/O, the engine is asked for it with an action,
and the engine's answer ends the wait.

    LOCATING -> QUEUED -> CLAIMING -> RECALLING -> READING_BEFORE -> READY
      -> SENT -> ANSWERED -> CHECKING -> DONE

A call skips each state that has nothing to do for it. A read goes QUEUED, READY, SENT, DONE. If no
call waits ahead of it and the gate trusts its tool, it needs no `Call` at all, and is relayed like
any other request.

Two queues keep the order. Calls *start* (leave QUEUED) in the order in which they came, and they
are *sent* (leave READY) in that order too. Between those two points they prepare side by side, so
a burst of writes does not wait for one `before` read after another. The drift gate is asked at both
points, because a tool can change while a call waits. Since locks are also taken in the order of
arrival, a call never waits for a lock while a later call holds one, and guards cannot deadlock.

A retry of a write in doubt goes from RECALLING to AWAITING_FIRST_TRY. What becomes of it is decided
only when the calls ahead of it have been sent, since one of them may undo the first try.

The two modes differ in who waits:

- In enforce, a write waits until earlier writes to the same resource have their verdicts, in this
  guard and in all the user's others. Its reply waits for its own verdict.
- In shadow, writes overlap as they would with no guard, and a reply passes at once. It is the check
  that waits, until the overlapping calls have answered.

With `--learn`, a write that has no contract is *watched*: the learner reads in READING_BEFORE and
in CHECKING. It takes no turn, but later writes stay QUEUED while its last reads run. It is
protected once its tool has a learned check.

Every path ends in DONE, and the one way into DONE writes the record. So a protected call that
reached the server gets exactly one record, and a call that never reached it gets none.
"""

import weakref
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum, auto
from typing import TYPE_CHECKING, Concatenate, Literal, ParamSpec

from fourgate.core import Contract, Json, JsonObject, Outcome
from fourgate.proxy._jsonrpc.mcp import Era
from fourgate.proxy._jsonrpc.message import Message, object_at
from fourgate.proxy._relay.outcome.overlaps import Turn

if TYPE_CHECKING:
    from fourgate.proxy.learning import Watch

P = ParamSpec("P")


class State(IntEnum):
    """What a call is waiting for."""

    LOCATING = auto()  # the resources that it writes, which may mean resolving a path
    QUEUED = auto()  # the calls ahead of it, the gate, and its turn in this guard
    CLAIMING = auto()  # its turn among the user's other guards
    RECALLING = auto()  # the answer to "is this a retry of a write in doubt?"
    AWAITING_FIRST_TRY = auto()  # it is a retry: the calls ahead, and the first try's result
    SEEKING_FIRST_TRY = auto()  # it is a retry, and a read will show if the first try landed
    READING_BEFORE = auto()  # the contract's `before` read, or the learner's
    READY = auto()  # the calls ahead of it, and the gate once more
    SENT = auto()  # the server's final result, which may come by way of a task
    AWAITING_INPUT = auto()  # the client, from whom the server wants more input
    ANSWERED = auto()  # the calls that overlap it, and room among the checks
    CHECKING = auto()  # its verdict
    DONE = auto()


_S = State
# From any state a call can also go to DONE: it is held, cancelled or lost, or the guard stops.
TRANSITIONS: Mapping[State, frozenset[State]] = {
    state: frozenset({*following, _S.DONE})
    for state, following in {
        _S.LOCATING: [_S.QUEUED],
        _S.QUEUED: [_S.CLAIMING, _S.RECALLING, _S.READING_BEFORE, _S.READY],
        _S.CLAIMING: [_S.RECALLING, _S.READING_BEFORE, _S.READY],
        _S.RECALLING: [_S.AWAITING_FIRST_TRY, _S.READING_BEFORE, _S.READY],
        _S.AWAITING_FIRST_TRY: [_S.SEEKING_FIRST_TRY, _S.READING_BEFORE, _S.READY],
        _S.SEEKING_FIRST_TRY: [_S.READING_BEFORE, _S.READY],
        _S.READING_BEFORE: [_S.READY],
        _S.READY: [_S.SENT],
        _S.SENT: [_S.AWAITING_INPUT, _S.ANSWERED, _S.CHECKING],
        _S.AWAITING_INPUT: [_S.LOCATING],
        _S.ANSWERED: [_S.CHECKING],
        _S.CHECKING: [],
    }.items()
} | {_S.DONE: frozenset()}


@dataclass(slots=True)
class Reply:
    """A message with a call's final result. `response` is the part that has `result` or `error`."""

    message: Message
    response: JsonObject


@dataclass(eq=False, slots=True, weakref_slot=True)
class Call:
    """One use of a tool, and all that is known of it, however many requests it takes."""

    request: Message  # the latest: a call that was asked for input comes again with it
    tool: str
    arguments: Json
    contract: Contract | None
    state: State = State.LOCATING
    arrived: int = 0  # its place in the order of events
    arrived_at: float = 0.0
    sent_at: float | None = None
    answered_at: float | None = None
    released_at: float | None = None  # when its reply stopped waiting for the verdict

    turn: Turn | None = None  # its place among the calls that write the same resources
    holds_lock: bool = False  # whether it holds, or waits for, its turn among other guards
    before: Sequence[Outcome] = ()
    watch: "Watch | None" = None  # what the learner has read before it
    is_approved: bool = True  # False if its verdict is by a learned check that awaits a person
    response: JsonObject | None = None  # the final one, as the server sent it
    waiting_replies: list[Reply] = field(default_factory=list)
    outcome: Outcome | None = None
    call_id: str | None = None  # joins its notice, its record and its evidence
    judged_by_reply: bool = False  # its success was only an error, so nothing was read back

    writes: bool = False
    may_be_retried: bool = False  # it is a write that would do harm if it were made twice
    remembered: bool = False  # the state folder says that it is under way
    cancelled: bool = False
    landed_despite_error: bool = False

    def move_to(self, state: State) -> None:
        if state not in TRANSITIONS[self.state]:
            raise RuntimeError(f"a call cannot go from {self.state.name} to {state.name}")
        self.state = state

    @property
    def meta(self) -> JsonObject:
        return object_at(self.request.params, "_meta")

    @property
    def reads_through_server(self) -> bool:
        """Whether its check calls a tool of the guarded server."""
        reads = self.contract.reads if self.contract else ()
        return self.watch is not None or any(read.tool_call for read in reads)

    @property
    def evidence(self) -> Literal["same_server", "reply", "learned"] | None:
        """What its verdict rests on, if that is weaker than an independent read."""
        if self.judged_by_reply:
            return "reply"
        return self.contract.check.evidence if self.contract else "learned"

    @property
    def is_protected(self) -> bool:
        """Whether it is owed an outcome record, once it has reached the server."""
        by_learning = self.watch is not None and self.watch.is_check
        return self.turn is not None or self.judged_by_reply or by_learning

    @property
    def era(self) -> Era:
        return Era.of(self.request.params)


def unless_moved(call: Call, then: Callable[Concatenate[Call, P], None]) -> Callable[P, None]:
    """A callback that runs `then(call, ...)`, unless the call has left its present state by then.

    It does not keep the call alive, or a timer would hold on to a large request that is long over.
    """
    reference, place = weakref.ref(call), (call.state, call.arrived)

    def run(*args: P.args, **kwargs: P.kwargs) -> None:
        if (alive := reference()) and (alive.state, alive.arrived) == place:
            then(alive, *args, **kwargs)

    return run


def is_error_reply(response: JsonObject) -> bool:
    return "error" in response or bool(object_at(response, "result").get("isError"))
