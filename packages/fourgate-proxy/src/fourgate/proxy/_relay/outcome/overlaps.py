"""Which of one guard's calls write the same resource, and what that means for each of them.

Two calls overlap when a resource of one equals a resource of the other, or lies within it.
"""

import math
from collections import OrderedDict, defaultdict
from collections.abc import Hashable, Iterator, Set
from dataclasses import dataclass, field
from itertools import islice, takewhile

from fourgate.core import Contract, Failed, Json, Outcome, Reason, Unknown
from fourgate.core.readbacks import Overlap, Resource

# A call is compared with this many of its latest neighbours, so that a flood stays linear. Each
# older one has already been marked by the calls that followed it.
NEIGHBOURS_COMPARED = 64


@dataclass(eq=False, slots=True)
class Turn:
    """A protected call's place among the others. Its moments are places in the order of events."""

    contract: Contract
    arguments: Json
    arrived: int
    started: float = math.inf
    answered: float = math.inf
    resources: set[Resource] = field(default_factory=set)
    edits: Set[Hashable] = frozenset()  # the changes that it makes to a text
    holds_others_up: bool = True  # until it has kept them waiting for too long
    stopped_waiting: bool | None = None  # in shadow: None until it first has to wait to start
    awaits_check: bool = False

    overlap: Overlap = Overlap.NONE  # with calls that were at the server at the same time
    overtaken: bool = False  # a later call went ahead before this one's verdict
    overtaken_by_a_repeat: bool = False
    met_other_values: bool = False
    met_other_contract: bool = False

    def meet(self, other: "Turn") -> None:
        """Note that `other` may write between this call's start and its verdict."""
        self.met_other_contract |= other.contract is not self.contract
        differs = self.met_other_contract or other.arguments != self.arguments
        self.met_other_values |= differs
        if other.arrived > self.answered:
            self.overtaken = True
            self.overtaken_by_a_repeat |= not differs
        else:
            twins = not self.edits.isdisjoint(other.edits)
            self.overlap = max(self.overlap, Overlap.TWINS if twins else Overlap.OTHERS)

    def discount(self, outcome: Outcome) -> Outcome:
        """The outcome, or UNKNOWN if another call could explain what was read."""
        if isinstance(outcome, Unknown) or outcome.reason == Reason.ERROR_AS_SUCCESS:
            return outcome
        if not isinstance(outcome, Failed):
            explained = self.overtaken_by_a_repeat
        elif self.contract.resources:
            # Overlapping writes to a shared resource should all survive, so a loss is a real one.
            explained = self.overtaken
        elif outcome.reason in (Reason.RECORD_MISSING, Reason.RECORD_PRESENT):
            explained = self.met_other_contract
        else:
            explained = self.met_other_values
        return Unknown(Reason.CALLS_OVERLAPPED, outcome.trace) if explained else outcome


class _Index:
    """A set of turns that can be searched by resource, in the order in which they were added."""

    def __init__(self) -> None:
        self._on: defaultdict[Resource, OrderedDict[Turn, None]] = defaultdict(OrderedDict)
        self._within: defaultdict[Resource, OrderedDict[Turn, None]] = defaultdict(OrderedDict)

    def add(self, turn: Turn) -> None:
        for table, key in self._entries(turn):
            table[key][turn] = None

    def discard(self, turn: Turn) -> None:
        for table, key in self._entries(turn) if self._on else ():
            if key in table:
                table[key].pop(turn, None)
                if not table[key]:
                    del table[key]

    def groups_near(self, turn: Turn) -> Iterator[OrderedDict[Turn, None]]:
        """The turns on each of its resources, on their parents, and within them."""
        for path in turn.resources if self._on else ():
            parents = (self._on.get(path[: steps + 1]) for steps in range(len(path)))
            yield from filter(None, [self._within.get(path), *parents])

    def latest_near(self, turn: Turn, limit: int | None = NEIGHBOURS_COMPARED) -> Iterator[Turn]:
        for group in self.groups_near(turn):
            yield from (other for other in islice(reversed(group), limit) if other is not turn)

    def _entries(
        self, turn: Turn
    ) -> list[tuple[dict[Resource, OrderedDict[Turn, None]], Resource]]:
        parents = {path[:steps] for path in turn.resources for steps in range(1, len(path))}
        return [*((self._on, r) for r in turn.resources), *((self._within, p) for p in parents)]


class Overlaps:
    """Keeps each turn by how far its call has come, and says who must wait for whom."""

    def __init__(self, *, one_at_a_time: bool) -> None:
        self._one_at_a_time = one_at_a_time
        self._expected, self._writing, self._unjudged = _Index(), _Index(), _Index()

    def located(self, turn: Turn, resources: set[Resource]) -> None:
        """Give a turn its resources: before it starts, or after a reply that named its record."""
        turn.resources = resources
        if turn.answered < math.inf:
            self._meet_the_others(turn)
            self._unjudged.add(turn)
        elif not self._one_at_a_time:
            self._expected.add(turn)

    def may_start(self, turn: Turn) -> bool:
        """In shadow, a call waits only for verdicts on calls that were over before it came."""
        if self._one_at_a_time:
            ahead = [*self._writing.latest_near(turn), *self._unjudged.latest_near(turn)]
        else:
            ahead = [] if turn.stopped_waiting else self._over_before(turn)
        return not any(other.holds_others_up for other in ahead)

    def started(self, turn: Turn, moment: int) -> None:
        turn.started = moment
        self._expected.discard(turn)
        for other in self._over_before(turn):
            other.meet(turn)
            self._unjudged.discard(other)  # it is overtaken, and later calls can add nothing
        self._meet_the_others(turn)
        self._writing.add(turn)

    def answered(self, turn: Turn, moment: int) -> None:
        turn.answered, turn.awaits_check = moment, True
        self._writing.discard(turn)
        self._unjudged.add(turn)

    def check_must_wait_for(self, turn: Turn) -> Turn | None:
        """In shadow, a call that came before this one's reply and could still overwrite it."""
        if self._one_at_a_time:
            return None
        for other in self._unjudged.latest_near(turn, 2):
            # Queue behind the one that answered just before, so that only the first has to search.
            if other.awaits_check and other.answered < turn.answered:
                return other
        for index in (self._writing, self._expected):
            for group in index.groups_near(turn):
                earlier = takewhile(lambda other: other.arrived < turn.answered, group)
                if first := next((each for each in earlier if each.holds_others_up), None):
                    return first
        return None

    def leave(self, turn: Turn) -> None:
        turn.awaits_check = False
        for index in (self._expected, self._writing, self._unjudged):
            index.discard(turn)

    def _over_before(self, turn: Turn) -> list[Turn]:
        """The calls that had answered when this one came, and have no verdict yet."""
        groups = self._unjudged.groups_near(turn)
        return [o for g in groups for o in takewhile(lambda o: o.answered < turn.arrived, g)]

    def _meet_the_others(self, turn: Turn) -> None:
        # Two edits that make the same change must be found however far apart they are.
        limit = None if turn.edits else NEIGHBOURS_COMPARED
        for index in (self._writing, self._unjudged):
            for other in index.latest_near(turn, limit):
                if other.answered > turn.started:
                    turn.meet(other)
                if turn.answered > other.started:
                    other.meet(turn)


def share_a_resource(ours: Set[Resource], theirs: Set[Resource]) -> bool:
    """Whether one set has a resource that equals, or lies within, a resource of the other."""

    def lies_in(paths: Set[Resource], others: Set[Resource]) -> bool:
        return any(path[: steps + 1] in others for path in paths for steps in range(len(path)))

    return lies_in(ours, theirs) or lies_in(theirs, ours)
