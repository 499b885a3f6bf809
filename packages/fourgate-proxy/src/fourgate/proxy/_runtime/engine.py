"""Carries out the relay's actions on the event loop, and gives the relay their results."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from functools import partial
from typing import Any, TypeVar, assert_never

import anyio

from fourgate.core import Json, JsonObject, Reason
from fourgate.core.readbacks import Resource
from fourgate.proxy._jsonrpc.framing import Frame
from fourgate.proxy._jsonrpc.mcp import Era
from fourgate.proxy._jsonrpc.message import Send
from fourgate.proxy._relay import actions as act
from fourgate.proxy._relay.relay import Relay
from fourgate.proxy._runtime.checks import Checks
from fourgate.proxy._runtime.log import LogWriter
from fourgate.proxy._runtime.outbox import Outbox
from fourgate.proxy._runtime.shared.presence import Presence
from fourgate.proxy._runtime.shared.recent_writes import RecentWrites
from fourgate.proxy._runtime.shared.resource_locks import ResourceLocks
from fourgate.proxy._runtime.shared.tickets import Tickets
from fourgate.proxy._runtime.worker import Worker
from fourgate.proxy._settings import Settings
from fourgate.proxy._transports.base import Target
from fourgate.proxy.pins import PinStore, Warden
from fourgate.system import state_dir

T = TypeVar("T")

# At the end, the longest wait for the last records to reach a disk that has stalled.
CLOSING_SECONDS = 5.0


class Engine:
    """Runs a relay between a server, which it starts, and whatever stands for the client.

    Frames and checks run on the event loop. The pins, the log and the state folder have one worker
    thread each, so that a held lock or a stalled disk under one of them holds up nothing else.
    `on_change` is called after every event.
    """

    def __init__(
        self,
        settings: Settings,
        target: Target,
        log: LogWriter,
        to_client: Send,
        on_change: Callable[[], None],
    ) -> None:
        self._log, self._on_change = log, on_change
        self._loop = asyncio.get_running_loop()
        self._tasks: set[asyncio.Task[None]] = set()
        self._closed, self._being_located = False, 0
        self._pins_worker, self._log_worker, self._state_worker = Worker(), Worker(), Worker()
        self._outbox = Outbox(to_client, on_change)
        enforce = settings.mode == "enforce"
        self._checks = Checks(self._call_read_tool, log.warn, replies_wait=enforce)

        store, state = PinStore(settings.pins), state_dir()
        key = store.key_for(settings.server, target.launch, adopt=not settings.frozen)
        self._warden = Warden(store, key, settings.posture, frozen=settings.frozen)
        if warning := self._warden.prepare():
            log.warn(warning)
        self._presence = Presence(state)
        # Not the key of its pins: one program with other arguments may serve another database.
        self._recent_writes = RecentWrites(state, self._presence, settings.server or target.launch)
        tickets = Tickets(state, self._presence)
        self._locks = ResourceLocks(tickets, self._state_worker, self._resume, log.warn)
        if settings.learn:
            from fourgate.proxy._runtime.learning import Learning  # most guards never need it

            self._learning = Learning(settings, key, self._call_read_tool, log.warn)

        self.relay = Relay(settings, self._warden.review_command)
        self.upstream = target.open(self._from_server, on_change, settings.credentials)
        if settings.contracts:
            self._spawn(self._checks.warm_up(settings.contracts))

    def from_client(self, frame: Frame) -> None:
        self.perform(self.relay.from_client(frame))

    def _from_server(self, frame: Frame) -> None:
        self.perform(self.relay.from_server(frame))

    def perform(self, actions: list[act.Action]) -> None:
        for action in actions:
            if isinstance(action, act.ToServer):
                self.upstream.send(action.frame)
            elif isinstance(action, act.ToClient):
                self._outbox.send(action.frame)
            elif isinstance(action, act.Log | act.RememberWrite | act.UnlockResources | act.Warn):
                self._write(action)
            elif isinstance(action, act.Locate):
                actions += self._locate(action)  # they get their turn in this very loop
            else:
                self._start(action)
        self._on_change()

    def _write(self, action: act.Log | act.RememberWrite | act.UnlockResources | act.Warn) -> None:
        match action:
            case act.Log(record) if self._outbox.has_given_up_on(self._log_worker):
                self._log.write_to_stderr(record)
            case act.Log(record, meta, call):
                write = partial(self._log.write, record, meta, call)
                self._outbox.write_first(self._log_worker, write)
            case act.RememberWrite() if self._outbox.has_given_up_on(self._state_worker):
                pass  # the relay's own memory of the write remains
            case act.RememberWrite(tool, arguments, status):
                write = partial(self._recent_writes.remember, tool, arguments, status)
                self._outbox.write_first(self._state_worker, write)
            case act.UnlockResources(owner):
                self._locks.stop_waiting(owner)
                self._state_worker.submit(partial(self._locks.unlock, owner), lambda _: None)
            case act.Warn(text):
                self._log.warn(text)
            case _:
                assert_never(action)

    def _locate(self, action: act.Locate) -> list[act.Action]:
        """The actions that follow, if the resources are known at once. Results keep their order."""
        if not self._being_located and self._checks.locates_at_once(action):
            return self.relay.resume(action.then, self._checks.locate(action))

        def located(resources: set[Resource]) -> None:
            self._being_located -= 1
            self._resume(action.then, resources)

        self._being_located += 1
        self._state_worker.submit_or(partial(self._checks.locate, action), located, set())
        return []

    def _start(self, action: act.ActionWithResult) -> None:
        resume = partial(self._resume, action.then)
        match action:
            case act.Wake(seconds):
                self._loop.call_later(seconds, resume)
            case act.Verify():
                self._spawn(_then(self._checks.verify, action, resume))
            case act.ReadBefore():
                self._spawn(_then(self._checks.read_before, action, resume))
            case act.StartWatch():
                self._spawn(_then(self._learning.start, action, resume))
            case act.EndWatch():
                self._spawn(_then(self._learning.end, action, resume))
            case act.RecallWrite(tool, arguments):
                recall = partial(self._recent_writes.recall, tool, arguments)
                self._state_worker.submit_or(recall, resume, None)
            case act.LockResources():
                self._locks.lock(action)
            case act.UsePins(work):
                self._pins_worker.submit(partial(work, self._warden), resume)
            case _:
                assert_never(action)

    def perform_at_once(self, actions: list[act.Action]) -> list[bytes]:
        """For a caller that cannot await: wait here for the pins, and give the client's frames."""
        frames = []
        for action in actions:
            if isinstance(action, act.UsePins):
                result = self._pins_worker.run_blocking(partial(action.work, self._warden))
                frames += self.perform_at_once(self.relay.resume(action.then, result))
            elif isinstance(action, act.ToClient):
                frames.append(action.frame)
            else:
                self.perform([action])
        return frames

    def note_stop_signal(self) -> None:
        self._checks.guard_was_signalled = True

    @property
    def is_busy(self) -> bool:
        """Whether a reply or a record that has been earned is still to come."""
        return self.relay.is_checking or self._outbox.is_waiting or self._pins_worker.unfinished > 0

    async def close(self, reason: Reason) -> None:
        """Give each call that still has no verdict its record, and let go of its reply."""
        self.perform(self.relay.server_ended(reason))
        self.perform(self.relay.give_up_on_verdicts(reason))
        self._closed = True
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        with anyio.move_on_after(CLOSING_SECONDS):
            await self._state_worker.run(self._presence.close)
            await self._log_worker.run(self._log.close)
        for worker in (self._pins_worker, self._log_worker, self._state_worker):
            worker.close()
        await self._checks.aclose()

    def close_without_the_loop(self, reason: Reason) -> None:
        """At exit, when the event loop was simply left: only the log can still be reached."""
        for action in [*self.relay.server_ended(reason), *self.relay.give_up_on_verdicts(reason)]:
            if isinstance(action, act.Log):
                self._write(action)
        self._log_worker.run_blocking(self._log.close)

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

    async def _call_read_tool(self, era: Era, tool: str, arguments: Json) -> JsonObject:
        if self.upstream.ended:
            return {}
        responses: asyncio.Queue[JsonObject] = asyncio.Queue()
        request, actions = self.relay.call_read_tool(era, tool, arguments, responses.put_nowait)
        self.perform(actions)
        try:
            return await responses.get()
        finally:
            if request:
                self.relay.forget(request)


async def _then(
    work: Callable[[T], Awaitable[object]], job: T, resume: Callable[..., None]
) -> None:
    resume(await work(job))
