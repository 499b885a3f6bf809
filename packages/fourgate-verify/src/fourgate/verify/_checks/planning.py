"""From a call and its reply to the reads that will check it."""

from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

import anyio

from fourgate.core import Contract, Failed, Json, JsonObject, Outcome, Passed, Reason, Unknown
from fourgate.core.readbacks import CallContext, Doubt, Sources
from fourgate.verify._checks.probes import Probe
from fourgate.verify._checks.removals import EarlierRemovals, RemovedKinds
from fourgate.verify._checks.reply_ids import Claim, claims_of
from fourgate.verify._checks.threads import are_light, in_thread


class Plan(NamedTuple):
    """The reads for one call. An item whose verdict is known already has a probe that is final."""

    probes: list[Probe]
    claims: list[Claim]


async def plan_in_time(
    contract: Contract,
    arguments: Json,
    response: JsonObject,
    context: CallContext,
    removed: RemovedKinds,
    deadline: float,
) -> Plan:
    """Raises Doubt."""
    plan = partial(_plan, contract, arguments, response, context, removed)
    selectors = [*contract.extract.values(), *contract.errors]
    is_slow = any(each.may_be_slow for each in selectors) or any(
        isinstance(earlier, Failed) for earlier in context.before
    )
    if not is_slow and are_light(arguments, response):
        return plan()
    with anyio.CancelScope(deadline=deadline):
        return await in_thread(plan)
    raise Doubt(Reason.SELECTOR_TIMEOUT)


def _plan(
    contract: Contract,
    arguments: Json,
    response: JsonObject,
    context: CallContext,
    removed: RemovedKinds,
) -> Plan:
    contract.conditions_hold(arguments)  # raises if it is not known that the contract applies
    if contract.shows_error(response):
        failed = Failed(Reason.ERROR_AS_SUCCESS)
        return Plan([Probe(contract.check, {}, None, failed, final=True)], [])
    removals = cache(
        lambda: EarlierRemovals(
            context.earlier_writes, of_another_kind=removed.besides(contract.check)
        )
    )
    probes, extracted = [], []
    for item in contract.items(arguments):
        earlier = _state_before(contract, item, context)
        if isinstance(earlier, Failed) and (
            removals().explain(contract, item)
            or removed.listed(contract.check, contract.values(item))
        ):
            earlier = Unknown(Reason.ALREADY_REMOVED)
        if not isinstance(earlier, Passed):
            probes.append(Probe(contract.check, {}, item.position, earlier, final=True))
            continue
        before = earlier.trace.body
        sources = replace(item, response=response, overlap=context.overlap, before=before)
        values = contract.values(sources)
        unchanged = contract.left_alone(sources, values)
        probes.append(Probe.unread(contract.check, values, item.position, unchanged))
        probes += [Probe.unread(check, values, item.position) for check in contract.also]
        extracted.append((sources, values))
    return Plan(probes, [*claims_of(contract, extracted)])


def _state_before(contract: Contract, item: Sources, context: CallContext) -> Outcome:
    """What the `before` read means for an item: a PASS, if its check can go on."""
    if contract.before is None:
        return Passed()
    if len(context.before) <= (item.position or 0):
        contract.values(item)  # raises the doubt that kept the read from being made, if one did
        return Unknown(Reason.STATE_BEFORE_UNKNOWN)
    read = context.before[item.position or 0]
    if not isinstance(read, Failed):
        return read
    if context.overlap:  # another call may have made the record in between
        return Unknown(Reason.CALLS_OVERLAPPED)
    return Failed(Reason.NOTHING_TO_CHANGE, trace=read.trace)
