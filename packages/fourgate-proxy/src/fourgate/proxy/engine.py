"""Carries out the relay's actions on the event loop."""

import asyncio
import traceback
from collections.abc import Callable, Coroutine
from typing import Any, assert_never

from fourgate.core import MAX_DELAY_MS, Outcome, Reason, Unknown
from fourgate.proxy.actions import Action, Log, ToClient, ToServer, Verify, Wake, Warn
from fourgate.proxy.journal import Journal
from fourgate.proxy.passage import Send
from fourgate.proxy.pins import PinStore, Warden, pin_key
from fourgate.proxy.relay import Relay
from fourgate.proxy.settings import Settings
from fourgate.proxy.upstream import Target
from fourgate.proxy.wire import Frame
from fourgate.verify import Verifier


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
        key = pin_key(settings.server, target.launch)
        warden = Warden(PinStore(settings.pins), key, settings.posture, frozen=settings.frozen)
        self.relay = Relay(settings, warden)
        self._journal, self._to_client, self._on_change = journal, to_client, on_change
        self._loop = asyncio.get_running_loop()
        self._verifier = Verifier()
        self._tasks: set[asyncio.Task[None]] = set()
        self._closed = False
        self.upstream = target.open(self._from_server, on_change, settings.credentials)
        if settings.contracts:
            self._spawn(self._verifier.warm_up(c.check for c in settings.contracts.tools.values()))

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
                    self._loop.call_later(action.seconds, self._wake, action.then)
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

    def _wake(self, then: Callable[[], None]) -> None:
        if not self._closed:
            self.perform(self.relay.resume(then))

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        task = self._loop.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _verify(self, job: Verify) -> None:
        outcome: Outcome
        try:
            outcome = await self._verifier.check(
                job.contract, job.arguments, job.response, limit_ms=MAX_DELAY_MS
            )
        except Exception as error:  # noqa: BLE001 - verification fails open, whatever went wrong
            self._journal.warn(f"a check failed with {whereabouts(error)}")
            outcome = Unknown(Reason.INTERNAL_ERROR)
        self.perform(self.relay.resume(job.then, outcome))


def whereabouts(error: BaseException) -> str:
    """An error's type and place. Its message is left out, because it may quote a value."""
    places = traceback.extract_tb(error.__traceback__)[-1:]
    return type(error).__name__ + "".join(f" at {p.filename}:{p.lineno}" for p in places)
