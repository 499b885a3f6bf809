"""`fourgate guard`: the engine between this process's stdio and a server, from start to exit."""

import asyncio
import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from fourgate.core import Reason
from fourgate.proxy._runtime.engine import Engine, whereabouts
from fourgate.proxy._runtime.log import Journal
from fourgate.proxy._settings import Settings
from fourgate.proxy._transports.base import Target
from fourgate.proxy._transports.pipes import Inlet, Outlet
from fourgate.verify import host

MAX_UNSENT_CALLS = 10_000
REPLY_PATIENCE = 5.0
EXIT_PATIENCE = 2.0
HURRIED_PATIENCE = 0.5
# Records may go to stderr, and one that is not yet written dies with a killed guard.
STDERR_PATIENCE = 0.25


def run_guard(settings: Settings, target: Target) -> int:
    """Guard `target` until either side ends, and return the server's exit status."""

    async def run() -> int:
        return await _Guard(settings, target).run()

    return asyncio.run(run())


class _Guard:
    def __init__(self, settings: Settings, target: Target) -> None:
        self._changed = asyncio.Event()
        self._hurry = self._ending = False
        self._stdout = Outlet(1, self._on_change)
        self._stderr = Outlet(2, self._on_change, STDERR_PATIENCE)
        self._journal = Journal(settings, self._to_stderr)
        host.on_stop_signals(self._stop_soon)
        asyncio.get_running_loop().set_exception_handler(self._on_bug)
        self._engine = Engine(settings, target, self._journal, self._stdout.write, self._on_change)
        self._upstream, self._relay = self._engine.upstream, self._engine.relay
        self._stdin = Inlet(0, self._engine.from_client, self._on_change)

    async def run(self) -> int:
        upstream, relay = self._upstream, self._relay
        await self._until(self._is_over)
        self._ending = True
        self._stdin.close()

        # Some servers drop their work when input ends, and others only answer then.
        await self._until(lambda: upstream.ended or not relay.awaits_server, REPLY_PATIENCE)
        await self._until(lambda: not relay.is_checking)
        upstream.end_input()
        await self._until(lambda: upstream.ended or not relay.awaits_server, REPLY_PATIENCE)
        await self._until(lambda: upstream.ended, EXIT_PATIENCE)

        if self._hurry:
            # A SIGKILL may follow at any moment, so the records come before the server's end.
            await self._until(lambda: not relay.is_checking, HURRIED_PATIENCE, even_in_hurry=True)
            await self._engine.close(Reason.GUARD_STOPPED)
        status = await upstream.stop()
        self._engine.perform(relay.server_ended())
        await self._until(lambda: not relay.is_checking)
        await self._engine.close(Reason.GUARD_STOPPED)
        await self._flush()
        return status

    async def _flush(self) -> None:
        await self._until(lambda: not self._stdout.backlog)
        await self._until(
            lambda: not (self._stdout.backlog or self._stderr.backlog),
            HURRIED_PATIENCE if self._hurry else EXIT_PATIENCE,
            even_in_hurry=True,
        )
        self._stdout.close()

    async def _until(
        self, done: Callable[[], bool], silence: float | None = None, *, even_in_hurry: bool = False
    ) -> None:
        """Wait for `done`, but not after a stop signal, and not when the client's replies stall."""
        loop = asyncio.get_running_loop()
        replies, deadline = self._relay.replies, math.inf
        while not done() and (even_in_hurry or not self._hurry):
            # A server is not late while we hold it back, or keep a call from it for a check.
            excused = self._stdout.congested or self._relay.is_checking
            moving = not self._hurry and (excused or self._relay.replies != replies)
            if silence is not None and (moving or deadline == math.inf):
                deadline = loop.time() + silence
            replies = self._relay.replies
            if loop.time() >= deadline:
                return
            self._changed.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout_at(None if silence is None else deadline):
                    await self._changed.wait()

    def _is_over(self) -> bool:
        return self._stdin.ended or self._upstream.ended or self._stdout.broken

    def _on_change(self) -> None:
        self._upstream.pause(self._stdout.congested)
        self._stdin.pause(self._upstream.congested or self._relay.unsent_calls > MAX_UNSENT_CALLS)
        # Waking `run` for each message of a healthy session would cost a turn of the loop.
        if self._ending or self._is_over():
            self._changed.set()

    def _stop_soon(self) -> None:
        self._hurry = True
        self._changed.set()

    def _on_bug(self, _: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
        error = context.get("exception")
        if error is not None and "handle" in context:
            # The relay's state is in doubt, and a gate in doubt must not go on.
            self._journal.warn(f"stopping after an internal error: {whereabouts(error)}")
            self._stop_soon()

    def _to_stderr(self, line: bytes) -> None:
        # A client that never reads our stderr must not stall the traffic, or fill our memory.
        if not self._stderr.congested:
            self._stderr.write(line)
