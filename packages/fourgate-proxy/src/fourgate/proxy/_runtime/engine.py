"""Carries out the relay's actions on the event loop."""

import asyncio
import traceback
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import replace
from typing import Any, TypeVar, assert_never

from fourgate.core import MAX_DELAY_MS, Contracts, Json, JsonObject, Reason, Unknown
from fourgate.proxy._jsonrpc.framing import Frame
from fourgate.proxy._jsonrpc.message import Send
from fourgate.proxy._relay.actions import (
    Action,
    Log,
    ReadBefore,
    ToClient,
    ToServer,
    Verify,
    Wake,
    Warn,
)
from fourgate.proxy._runtime.log import Journal
from fourgate.proxy._settings import Settings
from fourgate.proxy._transports.base import Target
from fourgate.verify import CallContext, Verifier

T = TypeVar("T")

WARM_UP_AFTER_SECONDS = 0.1


class Engine:
    """Both gates between a server, which it starts, and whatever stands for the client."""

    def __init__(
        self,
        settings: Settings,
        target: Target,
        journal: Journal,
        to_client: Send,
        on_change: Callable[[], None],
    ) -> None:
        self._journal, self._to_client, self._on_change = journal, to_client, on_change
        self._loop = asyncio.get_running_loop()
        self._verifier = Verifier()
        self._tasks: set[asyncio.Task[None]] = set()
        self._closed, self._shadow = False, settings.mode == "shadow"
        self.upstream = target.open(self._from_server, on_change, settings.credentials)
        # Imported only now, so that the server starts meanwhile.
        from fourgate.proxy._relay.relay import Relay
        from fourgate.proxy.pins import PinStore, Warden, pin_key

        key = pin_key(settings.server, target.launch)
        warden = Warden(PinStore(settings.pins), key, settings.posture, frozen=settings.frozen)
        self.relay = Relay(settings, warden)
        if settings.contracts:
            self._spawn(self._warm_up(settings.contracts))

    def from_client(self, frame: Frame) -> None:
        self.perform(self.relay.from_client(frame))

    def _from_server(self, frame: Frame) -> None:
        self.perform(self.relay.from_server(frame))

    def perform(self, actions: list[Action]) -> None:
        for action in actions:
            match action:
                case ToServer():
                    self.upstream.send(action.frame)
                case ToClient():
                    self._to_client(action.frame)
                case Log():
                    self._journal.write(action.record, action.meta)
                case Warn():
                    self._journal.warn(action.text)
                case Wake():
                    self._loop.call_later(action.seconds, self._resume, action.then)
                case ReadBefore():
                    self._spawn(self._read_before(action))
                case Verify():
                    self._spawn(self._verify(action))
                case _:
                    assert_never(action)
        self._on_change()

    async def close(self, reason: Reason) -> None:
        """Give each call that still has no verdict its record, and let go of its reply."""
        self.perform(self.relay.server_ended(reason))
        self.perform(self.relay.abandon_checks(reason))
        self._closed = True
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await self._verifier.__aexit__()

    def _resume(self, then: Callable[..., None], *results: object) -> None:
        if not self._closed:
            self.perform(self.relay.resume(then, *results))

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        task = self._loop.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._finished)

    def _finished(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled():
            task.result()  # a bug in the relay reaches the loop's handler, as from any callback

    async def _warm_up(self, contracts: Contracts) -> None:
        # Its imports would compete with a quick server's handshake; a slow one's is idle time.
        await asyncio.sleep(WARM_UP_AFTER_SECONDS)
        await self._failing_open(self._verifier.warm_up(c.check for _, c in contracts.each()), None)

    async def _read_before(self, job: ReadBefore) -> None:
        reading = self._verifier.read_before(
            job.contract, job.arguments, self._context(job), limit_ms=MAX_DELAY_MS
        )
        state = await self._failing_open(reading, [Unknown(Reason.INTERNAL_ERROR)])
        self._resume(job.then, state)

    async def _verify(self, job: Verify) -> None:
        if self._shadow:  # no reply waits, so the first checks need not pay for the preparation
            await self._failing_open(self._verifier.warm_up(job.contract.reads), None)
        check = self._verifier.check(
            job.contract, job.arguments, job.response, self._context(job), limit_ms=MAX_DELAY_MS
        )
        self._resume(job.then, await self._failing_open(check, Unknown(Reason.INTERNAL_ERROR)))

    async def _failing_open(self, work: Awaitable[T], otherwise: T) -> T:
        try:
            return await work
        except Exception as error:  # noqa: BLE001 - whatever went wrong, the traffic goes on
            self._journal.warn(f"a check failed with {whereabouts(error)}")
            return otherwise

    def _context(self, job: ReadBefore | Verify) -> CallContext:
        async def call_tool(tool: str, arguments: Json) -> JsonObject:
            if self.upstream.ended:
                return {}
            responses: asyncio.Queue[JsonObject] = asyncio.Queue()
            request, actions = self.relay.call_read_tool(
                job.era, tool, arguments, responses.put_nowait
            )
            self.perform(actions)
            try:
                return await responses.get()
            finally:
                if request:
                    self.relay.forget(request)

        return replace(job.context, call_tool=call_tool)


def whereabouts(error: BaseException) -> str:
    """An error's type and place. Its message is left out, because it may quote a value."""
    places = traceback.extract_tb(error.__traceback__)[-1:]
    return type(error).__name__ + "".join(f" at {p.filename}:{p.lineno}" for p in places)
