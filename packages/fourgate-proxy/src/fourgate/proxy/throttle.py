"""A cap on the checks under way, so that a flood of writes does not time every one of them out."""

from collections import deque
from collections.abc import Callable

from fourgate.core import VerifierCommand
from fourgate.proxy.calls import Call
from fourgate.proxy.link import Link

CAPACITY = 64
COMMAND_WEIGHT = 2
SLOW_SERVER_SECONDS = 0.25


class Throttle:
    """Starts jobs in order of arrival. A call keeps its place from its job's start to `leave`."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self._places: dict[Call, int] = {}
        self._load = 0
        self._queue: deque[tuple[Call, Callable[[], None]]] = deque()
        self._advancing = self._watching = False

    @property
    def is_full(self) -> bool:
        return self._load >= CAPACITY

    def enter(self, call: Call, job: Callable[[], None]) -> None:
        self._queue.append((call, job))
        self._advance()

    def occupy(self, call: Call) -> None:
        """Take a place without waiting for one."""
        if call not in self._places:
            is_command = call.contract and isinstance(call.contract.check, VerifierCommand)
            self._places[call] = COMMAND_WEIGHT if is_command else 1
            self._load += self._places[call]

    def leave(self, call: Call) -> None:
        self._load -= self._places.pop(call, 0)
        self._advance()

    def _advance(self) -> None:
        # A job may leave at once; one loop serves the queue, however long, with no recursion.
        if self._advancing:
            return
        self._advancing = True
        while self._queue and not self.is_full:
            call, job = self._queue.popleft()
            self.occupy(call)
            job()
        self._advancing = False
        if self._queue and not self._watching:
            self._watching = True
            at_server = [call for call in self._places if call.answered_at is None]
            self._link.later(SLOW_SERVER_SECONDS, lambda: self._pass_slow_calls(at_server))

    def _pass_slow_calls(self, calls: list[Call]) -> None:
        """A call that the server sits on uses no check, and must not hold up the others."""
        self._watching = False
        for call in calls:
            if call.answered_at is None:
                self._load -= self._places.pop(call, 0)
        self._advance()
