"""The writes that `--learn` reads around, and what other writes would do to those reads.

A learned check does not know which resources a write touches. So any other write that runs between
its two reads overlaps it. Its last reads wait for the writes that began before its reply, one of
which may yet undo it. A write that comes later still waits until those reads are over.
"""

import math
from collections import OrderedDict
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from fourgate.core import Outcome
from fourgate.proxy._relay.actions import EndWatch, StartWatch
from fourgate.proxy._relay.outcome.states import Call
from fourgate.proxy._relay.state import RelayState

if TYPE_CHECKING:
    from fourgate.proxy.learning import Finding, Watch

# The longest that the reads after one write keep the next one waiting.
WAIT_SECONDS = 8.0
# The longest that those reads wait for the writes that overlap it.
OVERLAP_SECONDS = 2.0


class Watches:
    """Follows every write from its start to its answer, for the sake of those that are watched."""

    def __init__(self, state: RelayState, *, enabled: bool) -> None:
        self._state, self._enabled = state, enabled
        # Both are in the order of their moments: of a write's start, and of a reply.
        self._unanswered: OrderedDict[Call, int] = OrderedDict()
        self._deferred: OrderedDict[Call, tuple[int, EndWatch]] = OrderedDict()
        self._latest: Call | None = None
        self._latest_began_alone = True
        self._reading: set[Call] = set()  # the calls whose reads the next write waits for

    def must_wait(self, call: Call) -> bool:
        """Whether to start this call now could spoil the reads after an earlier one."""
        return bool(self._reading) and self._state.is_write(call.tool)

    def started(self, call: Call) -> None:
        if self._enabled and call.writes:
            self._latest, self._latest_began_alone = call, not self._unanswered
            self._unanswered[call] = self._state.next_moment()

    def covers(self, call: Call) -> bool:
        """Whether the learner is to be asked about this call. One that is continued has been."""
        is_plain = isinstance(call.arguments, dict) and call.tool in self._state.definitions
        is_new = call.sent_at is None and "id" in call.request.body
        return self._enabled and call.writes and not call.contract and is_plain and is_new

    def read_before(self, call: Call, then: Callable[[], None]) -> None:
        def read(watch: "Watch | None") -> None:
            call.watch = watch
            then()

        definitions, alone = self._state.definitions, not self._is_overlapped(call)
        self._state.do(StartWatch(call.tool, call.arguments, definitions, alone, call.era, read))

    def read_after(self, call: Call, then: Callable[[Outcome | None], None]) -> None:
        def read(finding: "Finding | None") -> None:
            call.is_approved = bool(finding and finding.approved)
            then(finding.outcome if finding else None)

        assert call.watch and call.response
        overlapped = partial(self._is_overlapped, call)
        action = EndWatch(call.watch, call.response["result"], overlapped, read)
        self._deferred[call] = self._state.next_moment(), action
        if self._unanswered:
            self._state.later(OVERLAP_SECONDS, self._begin_reading, call)
        else:
            self._begin_reading(call)

    def leave(self, call: Call) -> None:
        """The call is answered or over, and no longer overlaps or holds up another."""
        self._unanswered.pop(call, None)
        self._deferred.pop(call, None)
        self._reading.discard(call)
        oldest_start = next(iter(self._unanswered.values()), math.inf)
        while self._deferred and next(iter(self._deferred.values()))[0] < oldest_start:
            self._begin_reading(next(iter(self._deferred)))

    def _begin_reading(self, call: Call) -> None:
        if deferred := self._deferred.pop(call, None):
            self._state.do(deferred[1])
            if not self._unanswered:  # among writes that overlap anyway, none is made to wait
                self._reading.add(call)
                self._state.later(WAIT_SECONDS, self._reading.discard, call)

    def _is_overlapped(self, call: Call) -> bool:
        return self._latest is not call or not self._latest_began_alone
