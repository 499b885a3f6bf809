"""The schedule of attempts, on a clock that jumps instead of waiting."""

import asyncio
import selectors

import anyio
import pytest

from fourgate.core import Failed, Passed, Reason
from fourgate.core.readbacks import Doubt, LastingDoubt
from fourgate.verify._checks.probes import Probe, too_slow
from fourgate.verify._checks.retry import Schedule, read_until_sure
from support.readbacks import http, verdict

pytestmark = pytest.mark.shipped_timers

MISSING = Failed(Reason.RECORD_MISSING)


class JumpingClock(selectors.DefaultSelector):
    now = 0.0

    def select(self, timeout=None):
        self.now += timeout or 0
        return super().select(0)


def read(answer, *, latency=lambda now: 0.01, **keys):
    """The verdict in a window of 2 seconds, when each attempt began, and when it all ended."""
    clock, starts = JumpingClock(), []
    loop = asyncio.SelectorEventLoop(clock)
    loop.time = lambda: clock.now

    readback = http("https://api.example.com", **{"attempts": None} | keys)

    class Script:
        timeout_ms = readback.timeout_ms

        async def read(self, values, attempt):
            starts.append(round(clock.now, 3))
            await anyio.sleep(latency(clock.now))
            if isinstance(outcome := answer(starts[-1]), Doubt):
                raise outcome
            return outcome

    probe = Probe.unread(Script(), {})

    async def attempt():
        await probe.read(None)
        return probe.outcome, probe.final

    plan = (attempt, Schedule.of(readback), 2.0, too_slow(readback))
    outcome = anyio.run(read_until_sure, *plan, backend_options={"loop_factory": lambda: loop})
    assert outcome.trace.attempts >= 1
    return verdict(outcome), starts, clock.now


@pytest.mark.parametrize("attempts", [None, 2, 3, 5])
@pytest.mark.parametrize("shown_at", [0, 0.02, 0.6, 1.75])
def test_a_late_record_passes(attempts, shown_at):
    outcome, starts, _ = read(
        lambda now: Passed() if now >= shown_at else MISSING, attempts=attempts
    )
    assert outcome == "pass postcondition_satisfied"
    assert sum(start >= shown_at for start in starts) == 1


@pytest.mark.parametrize("attempts", [None, 1, 2, 5])
@pytest.mark.parametrize("interval_ms", [None, 0, 2000])
@pytest.mark.parametrize("latency", [0.001, 0.3, 0.9])
def test_a_lost_write_fails_inside_the_window(attempts, interval_ms, latency):
    outcome, starts, end = read(
        lambda _: MISSING, latency=lambda _: latency, attempts=attempts, interval_ms=interval_ms
    )
    assert outcome == "fail record_missing"
    assert len(starts) <= (attempts or 10)
    assert end <= 2


@pytest.mark.parametrize("attempts", [None, 2, 5])
@pytest.mark.parametrize("latency", [0.5, 0.7, 0.9, 1.1, 1.5, 1.99])
def test_only_a_read_from_late_in_the_window_can_fail_a_write(attempts, latency):
    def verdict_on(answer):
        return read(answer, latency=lambda _: latency, attempts=attempts)[0]

    lost, late = verdict_on(lambda _: MISSING), verdict_on(lambda t: MISSING if t < 1 else Passed())
    in_time = ("fail record_missing", "pass postcondition_satisfied")
    assert (lost, late) == (in_time if latency < 1 else ("unknown readback_timeout",) * 2)


def test_a_single_stated_attempt_needs_no_late_read():
    assert read(lambda _: MISSING, latency=lambda _: 1.5, attempts=1)[0] == "fail record_missing"


def test_stated_attempts_keep_their_interval_until_the_last():
    _, starts, _ = read(lambda _: MISSING, attempts=4, interval_ms=100)
    assert starts[:3] == [0, 0.11, 0.22]
    assert starts[3] > 1.75


def test_a_lost_write_still_fails_when_the_last_stated_attempt_is_slow():
    outcome, _, _ = read(lambda _: MISSING, latency=lambda now: 0.3 if now else 0.1, attempts=2)
    assert outcome == "fail record_missing"


def test_a_passing_fault_is_retried_and_a_lasting_one_is_not():
    outcome, _, _ = read(lambda now: Passed() if now else Doubt(Reason.READBACK_SERVER_ERROR))
    assert outcome == "pass postcondition_satisfied"
    outcome, starts, _ = read(lambda _: LastingDoubt(Reason.READBACK_UNAUTHORIZED))
    assert (outcome, starts) == ("unknown readback_unauthorized", [0])


def test_an_early_miss_is_no_evidence_once_the_api_stops_answering():
    outcome, _, _ = read(lambda now: Doubt(Reason.READBACK_SERVER_ERROR) if now else MISSING)
    assert outcome == "unknown readback_server_error"
    outcome, _, end = read(lambda _: MISSING, latency=lambda now: 60 if now else 0.01)
    assert (outcome, end) == ("unknown readback_timeout", pytest.approx(2))


def test_a_late_miss_stands_when_the_last_attempt_is_cut_off():
    outcome, _, end = read(lambda _: MISSING, latency=lambda now: 60 if now > 1.7 else 0.01)
    assert (outcome, end) == ("fail record_missing", pytest.approx(2))
