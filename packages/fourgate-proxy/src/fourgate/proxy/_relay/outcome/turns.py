"""When a contracted call may start, and when its check may."""

from collections import OrderedDict, defaultdict, deque
from collections.abc import Callable
from functools import partial

from fourgate.core.readbacks import Overlap, Resource
from fourgate.proxy._relay.actions import STUCK_SECONDS, Locate, LockResources, UnlockResources
from fourgate.proxy._relay.outcome.check_limit import CAPACITY, CheckLimit
from fourgate.proxy._relay.outcome.overlaps import Overlaps, Turn
from fourgate.proxy._relay.outcome.states import Call, State, unless_moved
from fourgate.proxy._relay.state import RelayState

# In shadow, the longest that a call waits for the verdict on an earlier one, which it could spoil.
SHADOW_WAIT_SECONDS = 1.0


class Turns:
    """Keeps contracted calls apart: by resource, across guards, and by the room among the checks.

    It only says who must wait, and never moves a call to another state.
    """

    def __init__(self, state: RelayState, *, enforce: bool) -> None:
        self._state, self._enforce = state, enforce
        self._overlaps, self._limit = Overlaps(one_at_a_time=enforce), CheckLimit(state)
        self._locating: OrderedDict[Call, None] = OrderedDict()
        # An answered call goes through these three, in this order, on its way to its check.
        self._woken: deque[Call] = deque()
        self._waiting_for: defaultdict[Turn, list[Call]] = defaultdict(list)
        self._awaiting_room: deque[Call] = deque()

    def locate(self, call: Call, then: Callable[[Call], None]) -> None:
        """Find out which resources the call writes."""

        def located(resources: set[Resource]) -> None:
            if call in self._locating and call.turn is turn:  # or else it has left meanwhile
                del self._locating[call]
                self._overlaps.located(turn, resources)
                self._wake_those_waiting_for(turn)
                then(call)

        assert call.turn
        turn, roots = call.turn, self._state.client_roots
        self._locating[call] = None
        self._state.do(Locate(turn.contract, call.arguments, roots, call.response, located))

    # Before the call is sent

    def may_start(self, call: Call, calls_preparing: int) -> bool:
        turn = call.turn
        if turn is None:
            return True
        if self._enforce:
            return self._overlaps.may_start(turn) and self._limit.has_room()
        if self._overlaps.may_start(turn):
            return calls_preparing < CAPACITY  # each may have a `before` read under way
        if turn.stopped_waiting is None:
            turn.stopped_waiting = False
            left = call.arrived_at + SHADOW_WAIT_SECONDS - self._state.clock()
            self._state.later(max(left, 0), setattr, turn, "stopped_waiting", True)
        return False

    def started(self, call: Call) -> None:
        if call.turn:
            self._overlaps.started(call.turn, self._state.next_moment())
            if self._enforce:
                # Under a flood it is the write that waits: once it is answered, its deadline runs.
                self._limit.take(call)

    def needs_lock(self, call: Call) -> bool:
        return bool(self._enforce and call.turn and call.turn.resources)

    def lock(self, call: Call, then: Callable[[Call], None]) -> None:
        """Wait for the call's turn among the user's other guards."""
        assert call.turn
        call.holds_lock = True
        locked = unless_moved(call, partial(self._locked, then))
        self._state.do(LockResources(call, call.turn.resources, locked))

    def _locked(self, then: Callable[[Call], None], call: Call, passed_a_stuck_guard: bool) -> None:
        if call.turn and passed_a_stuck_guard:
            call.turn.overlap = max(call.turn.overlap, Overlap.OTHERS)
        then(call)

    def sent(self, call: Call) -> None:
        if call.turn and call.turn.resources:
            self._state.later(STUCK_SECONDS, unless_moved(call, self._let_others_pass))

    # After it is answered

    def answered(self, call: Call) -> None:
        assert call.turn
        self._overlaps.answered(call.turn, self._state.next_moment())
        self._wake_those_waiting_for(call.turn)
        if call.turn.contract.record_is_named_by_reply:
            self.locate(call, self._woken.append)
        else:
            self._woken.append(call)

    def next_to_check(self) -> Call | None:
        """An answered call that has nothing more to wait for. Its check must start now."""
        while self._woken:
            call = self._woken.popleft()
            if call.state is State.ANSWERED and call.turn:
                other = self._check_must_wait_for(call.turn)
                (self._waiting_for[other] if other else self._awaiting_room).append(call)
        while self._awaiting_room and (self._enforce or self._limit.has_room()):
            call = self._awaiting_room.popleft()
            if call.state is State.ANSWERED and call.turn:
                call.turn.awaits_check = False
                self._wake_those_waiting_for(call.turn)
                self._limit.take(call)
                return call
        return None

    def _check_must_wait_for(self, turn: Turn) -> Turn | None:
        # A call whose resources are not known yet may turn out to overlap this one.
        unplaced = next(iter(self._locating), None)
        if not self._enforce and unplaced and unplaced.turn and unplaced.arrived < turn.answered:
            return unplaced.turn
        return self._overlaps.check_must_wait_for(turn)

    def give_way(self, call: Call) -> None:
        """Let no other call wait for this one, although its check may go on."""
        self._limit.release(call)
        self._let_others_pass(call)

    def leave(self, call: Call) -> None:
        """The call writes nothing more, and has no check to come."""
        if call.turn:
            self._locating.pop(call, None)
            self._overlaps.leave(call.turn)
            self.give_way(call)

    def _let_others_pass(self, call: Call) -> None:
        if call.turn:
            call.turn.holds_others_up = False
            self._wake_those_waiting_for(call.turn)
        if call.holds_lock:
            call.holds_lock = False
            self._state.do(UnlockResources(call))

    def _wake_those_waiting_for(self, turn: Turn) -> None:
        self._woken.extend(self._waiting_for.pop(turn, ()))
