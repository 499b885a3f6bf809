"""Reading again until the record shows or time is up: many systems show a write a moment late."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from itertools import count

import anyio

from fourgate.core import Doubt, Outcome, Passed, Reason, RecordReadback, Trace, Unknown

FIRST_PAUSE = 0.025
LONGEST_PAUSE = 0.5
USUAL_INTERVAL_MS = 250


class LastingDoubt(Doubt):
    """A doubt that another attempt cannot clear."""


async def read_until_sure(
    attempt: Callable[[], Awaitable[Outcome]], readback: RecordReadback, deadline: float
) -> Outcome:
    """The first PASS, or else the verdict of the last attempt."""
    budget = deadline - anyio.current_time()
    outcome: Outcome = Unknown(Reason.READBACK_TIMEOUT)
    finished = slowest = 0.0
    with anyio.CancelScope(deadline=deadline) as scope:
        for number in count(1):
            started = anyio.current_time()
            outcome, final = await _try(attempt)
            outcome = replace(outcome, trace=replace(outcome.trace, attempts=number))
            finished = anyio.current_time()
            slowest = max(slowest, finished - started)
            last_start = deadline - 1.25 * slowest - budget / 20
            if final or number == readback.attempts or finished >= last_start:
                break
            wake = finished + _pause(readback, number)
            if number + 1 == readback.attempts:
                # The last attempt waits for the end of the window, so that a late record is not a
                # FAIL. The verdict rests on it alone, so it gets room to be slower than the others.
                wake = max(wake, deadline - min(3 * slowest + budget / 20, budget / 2))
            await anyio.sleep_until(min(wake, last_start))
    # A reading from early in the window says nothing about a record that is merely late.
    if scope.cancelled_caught and finished < deadline - budget / 2:
        return Unknown(Reason.READBACK_TIMEOUT, Trace(attempts=outcome.trace.attempts + 1))
    return outcome


async def _try(attempt: Callable[[], Awaitable[Outcome]]) -> tuple[Outcome, bool]:
    """One attempt's verdict, and whether more attempts are pointless."""
    try:
        outcome = await attempt()
    except Doubt as doubt:
        return Unknown(doubt.reason, doubt.trace), isinstance(doubt, LastingDoubt)
    return outcome, isinstance(outcome, Passed)


def _pause(readback: RecordReadback, done: int) -> float:
    if readback.attempts is None:
        backed_off: float = min(FIRST_PAUSE * 2 ** min(done - 1, 8), LONGEST_PAUSE)
        return max(backed_off, (readback.interval_ms or 0) / 1000)
    return (USUAL_INTERVAL_MS if readback.interval_ms is None else readback.interval_ms) / 1000
