"""The reads that make up one check, and the one verdict that they add up to."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import anyio

from fourgate.core import Failed, Outcome, Passed, Reason, Unknown
from fourgate.core.readbacks import (
    Attempt,
    Doubt,
    LastingDoubt,
    Readback,
    Unchanged,
    Values,
    VerifierCommand,
)
from fourgate.verify._checks.threads import in_thread_if_large

AT_ONCE = 8


@dataclass(slots=True)
class Probe:
    """One read-back of one item. It is `final` once reading again is pointless."""

    check: Readback
    values: Values
    position: int | None  # in the batch
    outcome: Outcome
    final: bool = False
    unchanged: Unchanged | None = None

    @classmethod
    def unread(
        cls,
        check: Readback,
        values: Values,
        position: int | None = None,
        unchanged: Unchanged | None = None,
    ) -> "Probe":
        return cls(check, values, position, too_slow(check), unchanged=unchanged)

    async def read(self, attempt: Attempt) -> None:
        outcome: Outcome = too_slow(self.check)
        try:
            with anyio.move_on_after(self.check.timeout_ms / 1000):
                outcome = await self._judge(attempt)
        except Doubt as doubt:
            lasting = doubt.reason is Reason.READBACK_SELECTOR_INVALID
            outcome = doubt.outcome
            self.final = lasting or isinstance(doubt, LastingDoubt)
        except RecursionError:
            outcome, self.final = Unknown(Reason.READBACK_TOO_LARGE), True
        self.outcome = outcome
        self.final |= isinstance(outcome, Passed) or outcome.reason is Reason.NOTHING_TO_COMPARE

    async def _judge(self, attempt: Attempt) -> Outcome:
        outcome = await self.check.read(self.values, attempt)
        if self.unchanged is None:
            return outcome
        judge = partial(self.unchanged.judge, outcome)
        return await in_thread_if_large(judge, outcome.trace.body, self.unchanged.earlier)


def too_slow(check: Readback) -> Unknown:
    is_command = isinstance(check, VerifierCommand)
    return Unknown(Reason.VERIFIER_TIMEOUT if is_command else Reason.READBACK_TIMEOUT)


async def read_all(probes: Sequence[Probe], attempt: Attempt) -> None:
    waiting = [probe for probe in reversed(probes) if not probe.final]

    async def work() -> None:
        while waiting:
            await waiting.pop().read(attempt)

    if len(waiting) <= 1:
        await work()
        return
    async with anyio.create_task_group() as group:
        for _ in range(min(AT_ONCE, len(waiting))):
            group.start_soon(work)


def verdict_of(probes: Sequence[Probe]) -> Outcome:
    """FAIL if any read failed; otherwise UNKNOWN if any is in doubt, or there were none."""
    failures = [(p.position, p.outcome) for p in probes if isinstance(p.outcome, Failed)]
    if failures:
        fields = {path for _, failure in failures for path in failure.mismatched_fields}
        items = {position for position, _ in failures if position is not None}
        first = failures[0][1]
        return replace(first, mismatched_fields=tuple(sorted(fields)), items=tuple(sorted(items)))
    outcomes = [probe.outcome for probe in probes] or [Unknown(Reason.NOTHING_TO_COMPARE)]
    return next((outcome for outcome in outcomes if isinstance(outcome, Unknown)), outcomes[0])
