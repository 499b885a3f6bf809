"""A cap on the checks under way, so that a flood of writes does not time every one of them out."""

from fourgate.core.readbacks import VerifierCommand
from fourgate.proxy._relay.outcome.states import Call, State
from fourgate.proxy._relay.state import RelayState

CAPACITY = 64
COMMAND_WEIGHT = 2
SLOW_SERVER_SECONDS = 0.25


class CheckLimit:
    """Counts the calls that are being checked, or that soon will be."""

    def __init__(self, state: RelayState) -> None:
        self._state = state
        self._weights: dict[Call, int] = {}
        self._load = 0
        self._watching = False

    def has_room(self) -> bool:
        """Whether another call may take a place. If not, slow calls will soon give theirs up."""
        if self._load >= CAPACITY and not self._watching:
            self._watching = True
            self._state.later(SLOW_SERVER_SECONDS, self._release_slow_calls, [*self._weights])
        return self._load < CAPACITY

    def take(self, call: Call) -> None:
        if call not in self._weights:
            is_command = call.contract and isinstance(call.contract.check, VerifierCommand)
            self._weights[call] = COMMAND_WEIGHT if is_command else 1
            self._load += self._weights[call]

    def release(self, call: Call) -> None:
        self._load -= self._weights.pop(call, 0)

    def _release_slow_calls(self, calls: list[Call]) -> None:
        """A call that the server sits on uses no check, and must not hold up the others."""
        self._watching = False
        for call in calls:
            if call.state is State.SENT:
                self.release(call)
