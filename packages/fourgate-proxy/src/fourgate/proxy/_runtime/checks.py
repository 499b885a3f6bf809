"""Running the verifier for the relay, so that nothing which goes wrong in it stops the traffic."""

import asyncio
import traceback
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar

from fourgate.core import Contracts, Json, JsonObject, Outcome, Reason, Unknown
from fourgate.core.readbacks import MAX_DELAY_MS, CallContext, Resource
from fourgate.proxy._jsonrpc.mcp import Era
from fourgate.proxy._relay.actions import Locate, ReadBefore, Verify
from fourgate.verify import Verifier, has_quick_resources, resources_of

T = TypeVar("T")

WARM_UP_AFTER_SECONDS = 0.1


class Checks:
    """Carries out `Locate`, `ReadBefore` and `Verify`. A bug in a check makes it UNKNOWN."""

    def __init__(
        self,
        call_tool: Callable[[Era, str, Json], Awaitable[JsonObject]],
        warn: Callable[[str], None],
        *,
        replies_wait: bool,
    ) -> None:
        self._call_tool, self._warn, self._replies_wait = call_tool, warn, replies_wait
        self._verifier = Verifier()
        self.guard_was_signalled = False

    async def warm_up(self, contracts: Contracts) -> None:
        # Its imports would compete with a quick server's handshake; a slow one's is idle time.
        await asyncio.sleep(WARM_UP_AFTER_SECONDS)
        await self._failing_open(self._verifier.warm_up(c.check for _, c in contracts.each()), None)

    def locates_at_once(self, job: Locate) -> bool:
        return has_quick_resources(job.contract, job.arguments, job.response)

    def locate(self, job: Locate) -> set[Resource]:
        """This one may wait on the disk. Unless it `locates_at_once`, it is for a worker."""
        try:
            return resources_of(job.contract, job.arguments, job.client_roots, job.response)
        except Exception as error:  # noqa: BLE001 - whatever went wrong, the traffic goes on
            self._warn(f"a check failed with {whereabouts(error)}")
            return set()

    async def read_before(self, job: ReadBefore) -> Sequence[Outcome]:
        reading = self._verifier.read_before(
            job.contract, job.arguments, self._context(job), limit_ms=MAX_DELAY_MS
        )
        return await self._failing_open(reading, [Unknown(Reason.INTERNAL_ERROR)])

    async def verify(self, job: Verify) -> Outcome:
        if not self._replies_wait:  # then the first checks need not pay for the preparation
            await self._failing_open(self._verifier.warm_up(job.contract.reads), None)
        check = self._verifier.check(
            job.contract,
            job.arguments,
            job.response,
            self._context(job),
            limit_ms=MAX_DELAY_MS,
            once=job.once,
        )
        outcome = await self._failing_open(check, Unknown(Reason.INTERNAL_ERROR))
        # A signal to the guard's group also ends a verifier that has not left that group yet.
        if self.guard_was_signalled and outcome.reason is Reason.VERIFIER_ERROR:
            return Unknown(Reason.GUARD_STOPPED)
        return outcome

    async def aclose(self) -> None:
        await self._verifier.__aexit__()

    def _context(self, job: ReadBefore | Verify) -> CallContext:
        return replace(job.context, call_tool=partial(self._call_tool, job.era))

    async def _failing_open(self, work: Awaitable[T], otherwise: T) -> T:
        try:
            return await work
        except Exception as error:  # noqa: BLE001 - whatever went wrong, the traffic goes on
            self._warn(f"a check failed with {whereabouts(error)}")
            return otherwise


def whereabouts(error: BaseException) -> str:
    """An error's type and place. Its message is left out, because it may quote a value."""
    places = traceback.extract_tb(error.__traceback__)[-1:]
    return type(error).__name__ + "".join(f" at {p.filename}:{p.lineno}" for p in places)
