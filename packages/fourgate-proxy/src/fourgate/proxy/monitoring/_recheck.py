"""Reading a record again, to see whether it now holds what a call once sent."""

from collections.abc import Mapping

from fourgate.core import (
    CallContext,
    ConfigError,
    Contract,
    Passed,
    Spec,
    Status,
    Trace,
    validate_document,
)
from fourgate.proxy.monitoring._evidence import Difference, Replay
from fourgate.proxy.monitoring._excerpts import differences, redactor_for
from fourgate.verify import Verifier


class Recheck(Spec):
    """The verdict that a call would get now."""

    status: Status
    reason_code: str
    differences: list[Difference]


async def recheck(replay: Replay, environ: Mapping[str, str]) -> Recheck | None:
    """It only reads. None if the contract no longer loads, as when its verifier was removed."""
    # A write that was going to appear late has had its time.
    written = {key: value for key, value in replay.contract.items() if key != "settle_ms"}
    try:
        contract = validate_document(written, Contract, "contract")
    except ConfigError:
        return None
    before = [Passed(trace=Trace(body=record)) for record in replay.before]
    context = CallContext(before=before, client_roots=replay.client_roots)
    async with Verifier(environ) as verifier:
        outcome = await verifier.check(contract, replay.arguments, replay.response, context)
    redactor = redactor_for(contract.credentials, environ, replay.arguments)
    found = differences(outcome.trace, redactor)
    return Recheck(status=outcome.status, reason_code=str(outcome.reason), differences=found)
