"""The one way to a verdict, shared by the guard, scans and the standalone verifier."""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Self

import anyio

from fourgate.core import Contract, Failed, Json, JsonObject, Outcome, Passed, Reason, Unknown
from fourgate.core.readbacks import CallContext, Doubt, Readback, Values
from fourgate.verify._checks.attempt import Connections, ReadAttempt
from fourgate.verify._checks.planning import plan_in_time
from fourgate.verify._checks.probes import Probe, read_all, too_slow, verdict_of
from fourgate.verify._checks.queues import Queues
from fourgate.verify._checks.removals import RemovedKinds, doubt_of_absence, presence_shown_by
from fourgate.verify._checks.reply_ids import ReplyIds
from fourgate.verify._checks.retry import Schedule, read_until_sure

# The context of a call that nothing overlapped, and that had no read before it.
ALONE = CallContext()

# These come from the contract's own rules, so no list of allowed reasons applies to them.
_OWN_FINDINGS = (Reason.ERROR_AS_SUCCESS, Reason.NOTHING_TO_CHANGE, Reason.COLLATERAL_CHANGE)


class Verifier:
    """Runs checks, concurrently if asked, on connections that it keeps until it is closed."""

    def __init__(self, environ: Mapping[str, str] = os.environ) -> None:
        self._environ = environ
        self._connections = Connections()
        self._reply_ids = ReplyIds()
        self._removed = RemovedKinds()
        self._queues = Queues()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._connections.aclose()

    async def warm_up(self, checks: Iterable[Readback]) -> None:
        """Do the slow preparation now, and not on the first call's clock. Contacts nothing."""
        for check in checks:
            with suppress(Doubt):  # each check meets it again, and reports it
                await check.warm_up(ReadAttempt(self._connections, self._environ, ALONE))

    async def read_before(
        self,
        contract: Contract,
        arguments: Json,
        context: CallContext = ALONE,
        *,
        limit_ms: int = 10_000,
    ) -> list[Outcome]:
        """Read the state before the call. Give the result to `check`, in its context."""
        if (read := contract.read_before) is None:
            return []
        deadline = await self._deadline(contract, read.timeout_ms, limit_ms)
        try:
            items = contract.items(arguments)
            probes = [Probe.unread(read, contract.values(item)) for item in items]
        except Doubt:
            return []  # `check` meets it again, and reports it
        with anyio.CancelScope(deadline=deadline):
            await read_all(probes, ReadAttempt(self._connections, self._environ, context))
        outcomes = [probe.outcome for probe in probes]
        return outcomes if contract.before else [*map(presence_shown_by, outcomes)]

    async def check(
        self,
        contract: Contract,
        arguments: Json,
        response: JsonObject | None,
        context: CallContext = ALONE,
        *,
        limit_ms: int = 10_000,
        once: bool = False,
    ) -> Outcome:
        """The verdict on one call, given its arguments and its whole JSON-RPC response.

        It takes no longer than `limit_ms`, unless the contract has a settle window. With `once`
        it reads only once. With no response, it looks for the record from the arguments alone.
        """
        deadline = await self._deadline(contract, contract.timeout_ms, limit_ms)
        reply = {"result": {}} if response is None else response
        try:
            probes, claims = await plan_in_time(
                contract, arguments, reply, context, self._removed, deadline
            )
        except Doubt as doubt:
            return doubt.outcome
        if contract.settle_ms and not once:
            deadline = max(deadline, anyio.current_time() + contract.settle_ms / 1000)
        schedule = Schedule.of(contract.check, settles=contract.settle_ms is not None)
        schedule = Schedule(attempts=1) if once else schedule
        # Noted before the reads, so that of two calls with one id the later is the one in doubt.
        admitted = [claim for claim in claims if self._reply_ids.admit(claim)]
        outcome = await self._read(probes, contract.check, schedule, deadline, context)
        if isinstance(outcome, Passed) and (unseen := doubt_of_absence(contract, context.before)):
            return unseen
        if schedule.attempts != 1:  # with one attempt, the system is said to show a write at once
            outcome = self._queues.discount(contract, arguments, reply, outcome)
        self._removed.note(contract.check, probes, context.before)
        failed = {probe.position for probe in probes if isinstance(probe.outcome, Failed)}
        for claim in admitted:
            if claim.position in failed:
                self._reply_ids.withdraw(claim)
        if isinstance(outcome, Passed) and len(admitted) < len(claims):
            return Unknown(Reason.RECORD_ID_REUSED, outcome.trace)
        if context.overlap and _another_call_explains(probes, contract):
            return Unknown(Reason.CALLS_OVERLAPPED, outcome.trace)
        return _as_reported(outcome, contract, probes)

    async def read_back(self, readback: Readback, values: Values) -> Outcome:
        """The verdict on one write, given the values that a contract would have extracted."""
        if readback.fields - values.keys():
            return Unknown(Reason.REQUIRED_FIELD_MISSING)
        await self.warm_up([readback])
        deadline = anyio.current_time() + readback.timeout_ms / 1000
        probes = [Probe.unread(readback, values)]
        outcome = await self._read(probes, readback, Schedule.of(readback), deadline, ALONE)
        if isinstance(outcome, Unknown):
            return outcome
        return replace(outcome, checked_fields=tuple(sorted(values)))

    async def _deadline(self, contract: Contract, timeout_ms: int, limit_ms: int) -> float:
        limit = anyio.current_time() + limit_ms / 1000
        await self.warm_up(contract.reads)
        return min(limit, anyio.current_time() + timeout_ms / 1000)

    async def _read(
        self,
        probes: Sequence[Probe],
        check: Readback,
        schedule: Schedule,
        deadline: float,
        context: CallContext,
    ) -> Outcome:
        async def attempt() -> tuple[Outcome, bool]:
            await read_all(probes, ReadAttempt(self._connections, self._environ, context))
            return verdict_of(probes), all(probe.final for probe in probes)

        return await read_until_sure(attempt, schedule, deadline, too_slow(check))


def _as_reported(outcome: Outcome, contract: Contract, probes: Sequence[Probe]) -> Outcome:
    """The outcome with the names that were checked, and a FAIL only for an allowed reason."""
    names = tuple(sorted({name for probe in probes for name in probe.values}))
    match outcome:
        case Passed():
            return replace(outcome, checked_fields=names)
        case Failed() if outcome.reason in _OWN_FINDINGS or contract.allows(outcome.reason):
            return replace(outcome, checked_fields=names, recovery=contract.recovery)
        case Failed():
            return Unknown(Reason.VERIFIER_MALFORMED, outcome.trace)
    return outcome


def _another_call_explains(probes: Sequence[Probe], contract: Contract) -> bool:
    """Whether all that failed lies beside the write, where an overlapping call may have written.

    That is a field that should be unchanged, or a side check such as that a moved file has left
    its source.
    """
    failed = [probe for probe in probes if isinstance(probe.outcome, Failed)]
    return bool(failed) and all(
        probe.outcome.reason == Reason.COLLATERAL_CHANGE
        or (probe.check is not contract.check and probe.outcome.reason == Reason.RECORD_PRESENT)
        for probe in failed
    )


async def averify(readback: Readback, values: Values) -> Outcome:
    """Read one write back. For many, keep a `Verifier`, which reuses its connections."""
    async with Verifier() as verifier:
        return await verifier.read_back(readback, values)


def verify(readback: Readback, values: Values) -> Outcome:
    """`averify`, for code that has no event loop."""
    return anyio.run(averify, readback, values)
