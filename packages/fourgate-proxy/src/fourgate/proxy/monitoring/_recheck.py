"""Reading a record again, to see whether it now holds what a call once sent."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

from fourgate.core import (
    ConfigError,
    Contract,
    Contracts,
    Failed,
    Outcome,
    Passed,
    Reason,
    Status,
    Unknown,
)
from fourgate.core.files import Spec, validate_document
from fourgate.core.readbacks import CallContext, Trace
from fourgate.proxy.monitoring._evidence import CallEvidence, Difference, Replay
from fourgate.proxy.monitoring._excerpts import differences, redactor_for
from fourgate.verify import Verifier


class Recheck(Spec):
    """The verdict that a call would get now."""

    status: Status
    reason_code: str
    differences: list[Difference]


async def recheck(
    evidence: CallEvidence, environ: Mapping[str, str], contracts: Contracts | None
) -> Recheck | None:
    """It only reads. `contracts` are those that the call's guard has now, if they are known.

    None if the call cannot be checked again, or if the server refused it.
    """
    replay = None if evidence.was_refused else evidence.replay
    if not (replay and (contract := _contract(replay, evidence.tool, contracts))):
        return None
    context = CallContext(client_roots=replay.client_roots)
    async with Verifier(environ) as verifier:
        before: list[Outcome] = [Passed(trace=Trace(body=each)) for each in replay.before or []]
        if replay.before is None:
            before = await verifier.read_before(contract, replay.arguments, context)
        context = replace(context, before=before)
        # A write that was going to appear late has had its time, so one read is enough.
        call = contract, replay.arguments, replay.response, context
        outcome = await verifier.check(*call, once=True)
    # With today's record in place of the earlier one, a PASS still shows that it holds what was
    # sent. A FAIL may only mean that the write would change it again, as a second append would.
    if replay.before is None and isinstance(outcome, Failed):
        outcome = Unknown(Reason.STATE_BEFORE_UNKNOWN, outcome.trace)
    elif outcome.reason == Reason.ALREADY_SO:  # it holds what was sent, and no write was due now
        outcome = Passed(trace=outcome.trace)
    redactor = redactor_for(contract.credentials, environ, replay.arguments)
    found = differences(outcome.trace, redactor)
    return Recheck(status=outcome.status, reason_code=str(outcome.reason), differences=found)


def _contract(replay: Replay, tool: str, contracts: Contracts | None) -> Contract | None:
    contract = contracts.for_call(tool, replay.arguments) if contracts else None
    if replay.contract:
        with suppress(ConfigError):  # as when its verifier's folder was removed
            contract = validate_document(replay.contract, Contract, "contract")
    return contract
