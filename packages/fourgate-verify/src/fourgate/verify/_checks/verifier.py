"""The one way to a verdict, shared by the guard, scans and the standalone verifier."""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Self

import anyio

from fourgate.core import (
    CallContext,
    Contract,
    Doubt,
    Failed,
    Json,
    JsonObject,
    Outcome,
    Passed,
    Readback,
    Reason,
    Sources,
    Unknown,
    Values,
)
from fourgate.verify._checks.attempt import Connections, ReadAttempt
from fourgate.verify._checks.probes import Probe, read_all, too_slow, verdict_of
from fourgate.verify._checks.retry import Schedule, read_until_sure
from fourgate.verify._checks.threads import in_thread, in_thread_if_large

# The context of a call that nothing overlapped, and that had no read before it.
ALONE = CallContext()

# These come from the contract's own rules, so no list of allowed reasons applies to them.
_OWN_FINDINGS = (Reason.ERROR_AS_SUCCESS, Reason.NOTHING_TO_CHANGE, Reason.COLLATERAL_CHANGE)


class Verifier:
    """Runs checks, concurrently if asked, on connections that it keeps until it is closed."""

    def __init__(self, environ: Mapping[str, str] = os.environ) -> None:
        self._environ = environ
        self._connections = Connections()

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
        """Make the contract's `before` read. Give the result to `check`, in its context."""
        if contract.before is None:
            return []
        deadline = await self._deadline(contract, contract.before.timeout_ms, limit_ms)
        try:
            items = contract.items(arguments)
            probes = [Probe.unread(contract.before, contract.values(item)) for item in items]
        except Doubt:
            return []  # `check` meets it again, and reports it
        with anyio.CancelScope(deadline=deadline):
            await read_all(probes, ReadAttempt(self._connections, self._environ, context))
        return [probe.outcome for probe in probes]

    async def check(
        self,
        contract: Contract,
        arguments: Json,
        response: JsonObject,
        context: CallContext = ALONE,
        *,
        limit_ms: int = 10_000,
    ) -> Outcome:
        """The verdict on one call, given its arguments and its whole JSON-RPC response.

        It takes no longer than `limit_ms`, unless the contract has a settle window.
        """
        deadline = await self._deadline(contract, contract.timeout_ms, limit_ms)
        try:
            probes = await _plan_in_time(contract, arguments, response, context, deadline)
        except Doubt as doubt:
            return doubt.outcome
        if contract.settle_ms:
            deadline = max(deadline, anyio.current_time() + contract.settle_ms / 1000)
        schedule = Schedule.of(contract.check, settles=contract.settle_ms is not None)
        outcome = await self._read(probes, contract.check, schedule, deadline, context)
        if context.overlap and _only_reappeared(probes, contract):
            return Unknown(Reason.CALLS_OVERLAPPED, outcome.trace)
        names = tuple(sorted({name for probe in probes for name in probe.values}))
        match outcome:
            case Passed():
                return replace(outcome, checked_fields=names)
            case Failed() if outcome.reason in _OWN_FINDINGS or contract.allows(outcome.reason):
                return replace(outcome, checked_fields=names, recovery=contract.recovery)
            case Failed():
                return Unknown(Reason.VERIFIER_MALFORMED, outcome.trace)
        return outcome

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


def _only_reappeared(probes: Sequence[Probe], contract: Contract) -> bool:
    """Whether all that failed is a side check, such as that a moved file has left its source."""
    failed = [probe for probe in probes if isinstance(probe.outcome, Failed)]
    return bool(failed) and all(
        probe.check is not contract.check and probe.outcome.reason == Reason.RECORD_PRESENT
        for probe in failed
    )


async def _plan_in_time(
    contract: Contract, arguments: Json, response: JsonObject, context: CallContext, deadline: float
) -> list[Probe]:
    plan = partial(_plan, contract, arguments, response, context)
    searches = any(
        each.parse or each.replace for each in [*contract.extract.values(), *contract.errors]
    )
    with anyio.CancelScope(deadline=deadline):
        return await (
            in_thread(plan) if searches else in_thread_if_large(plan, arguments, response)
        )
    raise Doubt(Reason.SELECTOR_TIMEOUT)


def _plan(
    contract: Contract, arguments: Json, response: JsonObject, context: CallContext
) -> list[Probe]:
    """What to read. An item whose verdict is known already gets a probe that is final."""
    contract.conditions_hold(arguments)  # raises if it is not known that the contract applies
    if contract.shows_error(response):
        return [Probe(contract.check, {}, None, Failed(Reason.ERROR_AS_SUCCESS), final=True)]
    probes = []
    for number, item in enumerate(contract.items(arguments)):
        sources = replace(item, response=response, overlap=context.overlap)
        earlier = _earlier(contract, item, context.before[number : number + 1], context)
        if isinstance(earlier, Passed):
            sources = replace(sources, before=earlier.trace.body)
            values = contract.values(sources)
            unchanged = contract.left_alone(sources, values)
            probes.append(Probe.unread(contract.check, values, item.position, unchanged))
            probes += [Probe.unread(check, values, item.position) for check in contract.also]
        else:
            probes.append(Probe(contract.check, {}, item.position, earlier, final=True))
    return probes


def _earlier(
    contract: Contract, item: Sources, read: Sequence[Outcome], context: CallContext
) -> Outcome:
    """What the `before` read means for the call: a PASS, if the check can go on."""
    if contract.before is None:
        return Passed()
    if not read:
        contract.values(item)  # raises the doubt that kept it from being made, if one did
        return Unknown(Reason.STATE_BEFORE_UNKNOWN)
    if not isinstance(read[0], Failed):
        return read[0]
    if context.overlap:  # another call may have made the record in between
        return Unknown(Reason.CALLS_OVERLAPPED)
    return Failed(Reason.NOTHING_TO_CHANGE, trace=read[0].trace)


async def averify(readback: Readback, values: Values) -> Outcome:
    """Read one write back. For many, keep a `Verifier`, which reuses its connections."""
    async with Verifier() as verifier:
        return await verifier.read_back(readback, values)


def verify(readback: Readback, values: Values) -> Outcome:
    """`averify`, for code that has no event loop."""
    return anyio.run(averify, readback, values)
