"""A cap on the checks under way, so that a flood of writes does not time every one of them out."""

from collections import deque
from collections.abc import Callable, Hashable

from fourgate.core import Contract, VerifierCommand
from fourgate.proxy._relay.state import Link

CAPACITY = 64
COMMAND_WEIGHT = 2
SLOW_SERVER_SECONDS = 0.25


class Throttle:
    """Starts jobs in order of arrival. A call keeps its place from its job's start to `leave`."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self._places: dict[Hashable, int] = {}
        self._checking: set[Hashable] = set()
        self._load = 0
        self._queue: deque[tuple[Hashable, Contract, Callable[[], None]]] = deque()
        self._advancing = self._watching = False

    def enter(self, call: Hashable, contract: Contract, job: Callable[[], None]) -> None:
        self._queue.append((call, contract, job))
        self._advance()

    def occupy(self, call: Hashable, contract: Contract, *, checking: bool) -> None:
        """Take a place without waiting for one."""
        if checking:
            self._checking.add(call)
        if call not in self._places:
            self._places[call] = (
                COMMAND_WEIGHT if isinstance(contract.check, VerifierCommand) else 1
            )
            self._load += self._places[call]

    def leave(self, call: Hashable) -> None:
        self._checking.discard(call)
        self._load -= self._places.pop(call, 0)
        self._advance()

    def _advance(self) -> None:
        # A job may leave at once; one loop serves the queue, however long, with no recursion.
        if self._advancing:
            return
        self._advancing = True
        while self._queue and self._load < CAPACITY:
            call, contract, job = self._queue.popleft()
            self.occupy(call, contract, checking=False)
            job()
        self._advancing = False
        if self._queue and not self._watching:
            self._watching = True
            at_server = self._places.keys() - self._checking
            self._link.later(SLOW_SERVER_SECONDS, lambda: self._pass_slow_calls(at_server))

    def _pass_slow_calls(self, calls: set[Hashable]) -> None:
        """A call that the server sits on uses no check, and must not hold up the others."""
        self._watching = False
        for call in calls - self._checking:
            self._load -= self._places.pop(call, 0)
        self._advance()
