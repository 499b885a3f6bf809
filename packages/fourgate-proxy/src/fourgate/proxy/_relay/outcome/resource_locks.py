"""Calls that write the same resource.

In enforce they go one at a time, which prevents a lost update. In shadow they go as they came, and
each is judged once all that overlapped it have answered, so an overwritten write is not a PASS.
"""

import math
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterator, Set
from dataclasses import dataclass, field
from enum import IntEnum
from itertools import count

from fourgate.core import Overlap, Resource
from fourgate.proxy._relay.state import Link

HUNG_SECONDS = 10.0
SHADOW_WAIT_SECONDS = 1.0


class Stage(IntEnum):
    WAITING = 0
    STARTED = 1
    SENT = 2
    ANSWERED = 3
    DONE = 4


@dataclass(eq=False, slots=True)
class Turn:
    resources: set[Resource]
    changes: Set[Hashable]
    arrived: int
    answered: float = math.inf
    stage: Stage = Stage.WAITING
    blocks: bool = True  # until it has kept others waiting too long
    overlap: Overlap = Overlap.NONE  # with the calls that were at the server at the same time
    superseded: bool = False  # a later call went ahead before this one's verdict
    waiters: list[Callable[[], None]] = field(default_factory=list)

    def meet(self, other: "Turn") -> None:
        kind = Overlap.OTHERS if self.changes.isdisjoint(other.changes) else Overlap.TWINS
        self.overlap = max(self.overlap, kind)


class Turns:
    def __init__(self, link: Link, *, one_at_a_time: bool) -> None:
        self._link, self._one_at_a_time = link, one_at_a_time
        self._moments = count()
        self._on: defaultdict[Resource, dict[Turn, None]] = defaultdict(dict)
        self._within: defaultdict[Resource, dict[Turn, None]] = defaultdict(dict)
        self._woken: deque[Callable[[], None]] = deque()

    def join(self, resources: set[Resource], changes: Set[Hashable]) -> Turn:
        turn = Turn(resources, changes, next(self._moments))
        for index, key in self._entries(turn):
            index[key][turn] = None
        return turn

    def when_it_may_start(self, turn: Turn, then: Callable[[], None]) -> None:
        """In shadow, a call waits only for the verdicts on calls that were over before it came."""

        def is_ahead(other: Turn) -> bool:
            return (other.arrived if self._one_at_a_time else other.answered) < turn.arrived

        def start() -> None:
            turn.stage = Stage.STARTED
            for other in self._neighbours(turn):
                if other.stage in (Stage.STARTED, Stage.SENT):
                    turn.meet(other)
                    other.meet(turn)
                elif other.stage is Stage.ANSWERED and is_ahead(other):
                    other.superseded = True
                elif other.stage is Stage.ANSWERED:
                    other.meet(turn)
            then()

        def stop_waiting() -> None:
            for other in [*filter(is_ahead, self._neighbours(turn))]:
                self.let_others_pass(other)

        self._when_clear(turn, is_ahead, start)
        if turn.stage is Stage.WAITING and not self._one_at_a_time:
            self._link.later(SHADOW_WAIT_SECONDS, stop_waiting)

    def when_it_may_go(self, turn: Turn, then: Callable[[], None]) -> None:
        """Calls reach the server in the order in which they came."""
        self._when_clear(turn, lambda o: o.arrived < turn.arrived and o.stage < Stage.SENT, then)

    def sent(self, turn: Turn) -> None:
        def give_up_on_it() -> None:
            if turn.stage is Stage.SENT:
                self.let_others_pass(turn)

        if turn.resources:
            self._link.later(HUNG_SECONDS, give_up_on_it)
        self._advance(turn, Stage.SENT)

    def when_it_may_be_judged(self, turn: Turn, then: Callable[[], None]) -> None:
        """Note that the call is answered, and wait for those that came before that."""
        turn.answered = next(self._moments)
        self._advance(turn, Stage.ANSWERED)
        if self._one_at_a_time:
            then()
        else:
            self._when_clear(
                turn, lambda o: o.arrived < turn.answered and o.answered == math.inf, then
            )

    def let_others_pass(self, turn: Turn) -> None:
        turn.blocks = False
        self._advance(turn, turn.stage)

    def leave(self, turn: Turn) -> None:
        if turn.stage is Stage.DONE:
            return
        for index, key in self._entries(turn):
            del index[key][turn]
            if not index[key]:
                del index[key]
        self._advance(turn, Stage.DONE)

    def _entries(self, turn: Turn) -> list[tuple[dict[Resource, dict[Turn, None]], Resource]]:
        parents = {path[:n] for path in turn.resources for n in range(1, len(path))}
        return [*((self._on, r) for r in turn.resources), *((self._within, p) for p in parents)]

    def _neighbours(self, turn: Turn) -> Iterator[Turn]:
        """The other turns on the same resources, on their parents, or within them."""
        for path in turn.resources:
            groups = [
                self._within.get(path),
                *(self._on.get(path[: n + 1]) for n in range(len(path))),
            ]
            for group in filter(None, groups):
                yield from (other for other in reversed(group) if other is not turn)

    def _when_clear(
        self, turn: Turn, is_in_the_way: Callable[[Turn], bool], then: Callable[[], None]
    ) -> None:
        if turn.stage is Stage.DONE:
            return
        other = next((o for o in self._neighbours(turn) if o.blocks and is_in_the_way(o)), None)
        if other is None:
            then()
        else:
            other.waiters.append(lambda: self._when_clear(turn, is_in_the_way, then))

    def _advance(self, turn: Turn, stage: Stage) -> None:
        turn.stage = max(turn.stage, stage)
        waiters, turn.waiters = turn.waiters, []
        # A waiter may advance its own turn; one loop serves a whole chain, with no recursion.
        is_serving = bool(self._woken)
        self._woken.extend(waiters)
        while self._woken and not is_serving:
            self._woken[0]()
            self._woken.popleft()
