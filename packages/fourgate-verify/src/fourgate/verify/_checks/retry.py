"""Reading again until the record shows or time is up: many systems show a write a moment late."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from itertools import count
from typing import NamedTuple

import anyio

from fourgate.core import Failed, Outcome, Unknown
from fourgate.core.readbacks import Readback, RecordReadback, Trace, VerifierCommand

FIRST_PAUSE = 0.025
LONGEST_PAUSE = 0.5
USUAL_INTERVAL_MS = 250


class Schedule(NamedTuple):
    """How often to read, and how far apart. With neither set, it backs off until the deadline."""

    attempts: int | None = None
    interval_ms: int | None = None

    @classmethod
    def of(cls, check: Readback, *, settles: bool = False) -> "Schedule":
        if isinstance(check, VerifierCommand):
            return cls(interval_ms=USUAL_INTERVAL_MS) if settles else cls(attempts=1)
        if not check.may_lag:
            return cls(attempts=1)
        if isinstance(check, RecordReadback):
            return cls(check.attempts, check.interval_ms)
        return cls()

    def pause(self, done: int, budget: float) -> float:
        if self.attempts is None:
            longest = max(LONGEST_PAUSE, budget / 20)
            backed_off: float = min(FIRST_PAUSE * 2 ** min(done - 1, 16), longest)
            return max(backed_off, (self.interval_ms or 0) / 1000)
        return (USUAL_INTERVAL_MS if self.interval_ms is None else self.interval_ms) / 1000


async def read_until_sure(
    attempt: Callable[[], Awaitable[tuple[Outcome, bool]]],
    schedule: Schedule,
    deadline: float,
    too_slow: Unknown,
) -> Outcome:
    """The verdict of the last attempt. Each says whether another would be pointless.

    A read from the first half of the window says nothing about a record that is merely late, so
    it gives no FAIL, unless it is the only one that the schedule allows.
    """
    budget = deadline - anyio.current_time()
    halfway = deadline - budget / 2
    outcome: Outcome = too_slow
    is_late, slowest = False, 0.0
    with anyio.CancelScope(deadline=deadline):
        for number in count(1):
            started = anyio.current_time()
            outcome, final = await attempt()
            outcome = replace(outcome, trace=replace(outcome.trace, attempts=number))
            is_late, finished = started >= halfway, anyio.current_time()
            slowest = max(slowest, finished - started)
            last_start = deadline - 1.25 * slowest - budget / 20
            needs_a_late_read = isinstance(outcome, Failed) and not is_late
            if final or number == schedule.attempts:
                return outcome
            if finished >= last_start and not needs_a_late_read:
                return outcome
            wake = finished + schedule.pause(number, budget)
            if number + 1 == schedule.attempts:
                # The last attempt waits for the end of the window, so that a late record is not a
                # FAIL. The verdict rests on it alone, so it gets room to be slower than the others.
                wake = max(wake, deadline - 3 * slowest - budget / 20, halfway)
            if wake + slowest >= last_start:  # there will be no time for one more after this
                wake = max(min(wake, last_start), halfway)
            await anyio.sleep_until(wake)
    if is_late:
        return outcome
    return Unknown(too_slow.reason, Trace(attempts=outcome.trace.attempts + 1))
