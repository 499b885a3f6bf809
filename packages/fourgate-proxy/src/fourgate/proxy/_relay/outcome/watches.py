"""The writes that `--learn` reads around, and what other writes would do to those reads.

A learned check does not know which resources a write touches. So any other write that runs between
its two reads overlaps it, and a write that comes after its reply waits until its reads are over.
"""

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


class Watches:
    """Follows every write from its start to its answer, for the sake of those that are watched."""

    def __init__(self, state: RelayState, *, enabled: bool) -> None:
        self._state, self._enabled = state, enabled
        self._unanswered: set[Call] = set()
        self._latest: Call | None = None
        self._latest_began_alone = True
        self._reading: Call | None = None  # the call whose reads the next write waits for

    def must_wait(self, call: Call) -> bool:
        """Whether to start this call now could spoil the reads after an earlier one."""
        return self._reading is not None and self._state.is_write(call.tool)

    def started(self, call: Call) -> None:
        if self._enabled and call.writes:
            self._latest, self._latest_began_alone = call, self._unanswered <= {call}
            self._unanswered.add(call)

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
        if not self._is_overlapped(call):
            self._reading = call
            self._state.later(WAIT_SECONDS, self.leave, call)
        overlapped = partial(self._is_overlapped, call)
        self._state.do(EndWatch(call.watch, call.response["result"], overlapped, read))

    def leave(self, call: Call) -> None:
        """The call is answered or over, and no longer overlaps or holds up another."""
        self._unanswered.discard(call)
        if self._reading is call:
            self._reading = None

    def _is_overlapped(self, call: Call) -> bool:
        return self._latest is not call or not self._latest_began_alone
