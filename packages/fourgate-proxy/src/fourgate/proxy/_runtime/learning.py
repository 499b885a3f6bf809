"""Running the learner for the relay, so that nothing which goes wrong in it stops the traffic."""

from collections.abc import Awaitable, Callable

from fourgate.core import FourgateError, Json, JsonObject, Reason, Unknown
from fourgate.proxy._jsonrpc.mcp import Era
from fourgate.proxy._relay.actions import EndWatch, StartWatch
from fourgate.proxy._runtime.checks import whereabouts
from fourgate.proxy._settings import Settings
from fourgate.proxy.learning import Finding, LearnedStore, Learner, Watch


class Learning:
    """Carries out `StartWatch` and `EndWatch`."""

    def __init__(
        self,
        settings: Settings,
        key: str,
        call_tool: Callable[[Era, str, Json], Awaitable[JsonObject]],
        warn: Callable[[str], None],
    ) -> None:
        self._warn, self._warned, self._era = warn, set[str](), Era()
        self._learner = Learner(
            LearnedStore(key, settings.pins),
            lambda tool, arguments: call_tool(self._era, tool, arguments),
            self._warn_once,
            frozen=settings.frozen,
        )

    async def start(self, job: StartWatch) -> Watch | None:
        self._era = job.era
        try:
            return await self._learner.watch(
                job.tool, job.arguments, job.definitions, may_search=job.alone
            )
        except FourgateError as error:
            self._warn_once(f"{error} No learned check is made until that is mended.")
        except Exception as error:  # noqa: BLE001 - whatever went wrong, the traffic goes on
            self._warn_once(f"a learned check failed with {whereabouts(error)}")
        return None

    async def end(self, job: EndWatch) -> Finding | None:
        try:
            return await job.watch.finish(job.result, job.overlapped)
        except Exception as error:  # noqa: BLE001 - whatever went wrong, the traffic goes on
            self._warn_once(f"a learned check failed with {whereabouts(error)}")
            return Finding(Unknown(Reason.INTERNAL_ERROR), approved=False)

    def _warn_once(self, text: str) -> None:
        if text not in self._warned:
            self._warned.add(text)
            self._warn(text)
