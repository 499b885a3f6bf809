"""`fourgate guard`: the engine between this process's stdio and a server, from start to exit.

The client decides how long the server gets. The end of input and each signal are passed on, and
the guard itself stops the server only when the client has had the time to do so.
"""

import asyncio
import math
from collections.abc import Callable
from typing import Any

from fourgate.core import Reason
from fourgate.proxy._runtime.checks import whereabouts
from fourgate.proxy._runtime.engine import Engine
from fourgate.proxy._runtime.log import LogWriter
from fourgate.proxy._runtime.signals import on_stop_signals
from fourgate.proxy._settings import Settings
from fourgate.proxy._transports.base import Target
from fourgate.proxy._transports.pipes import Inlet, Outlet, Stderr
from fourgate.proxy._transports.subprocess import CLIENT_PATIENCE, ChildProcess

MAX_UNSENT_CALLS = 10_000
# Each of these is a stretch of silence: a reply, or a check that is running, starts it again.
READ_PATIENCE = 5.0  # for the reply to a call whose check will have to ask the server
QUICK_REPLY_PATIENCE = 0.5  # for replies, since some servers drop their work when input ends
RECORD_PATIENCE = 5.0  # for the last records, and the pins
FLUSH_PATIENCE = 2.0
# After a signal, a SIGKILL may follow at any moment, so the records wait no longer than this.
HURRIED_PATIENCE = 0.5


def run_guard(settings: Settings, target: Target) -> int:
    """Guard `target` until either side ends, and return the server's exit status."""

    async def run() -> int:
        return await _StdioSession(settings, target).run()

    return asyncio.run(run())


class _StdioSession:
    """One run of `fourgate guard`: it connects the pipes, and then sees to an orderly end."""

    def __init__(self, settings: Settings, target: Target) -> None:
        self._loop = asyncio.get_running_loop()
        self._changed = asyncio.Event()
        self._ending = self._signalled = self._client_is_gone = self._has_failed = False
        self._was_strained = False
        self._stop_at = math.inf  # when to wait no longer, whatever else happens
        self._stdout, self._stderr = Outlet(1, self._on_change), Stderr()
        self._log = LogWriter(settings, self._stderr.write)
        on_stop_signals(self._on_signal)
        self._loop.set_exception_handler(self._on_bug)
        self._engine = Engine(settings, target, self._log, self._stdout.write, self._on_change)
        self._upstream, self._relay = self._engine.upstream, self._engine.relay
        self._stdin = Inlet(0, self._engine.from_client, self._on_change)

    async def run(self) -> int:
        await self._until(self._is_over)
        self._ending = True
        try:
            await self._end_the_session()
        except Exception as error:  # noqa: BLE001 - the server must still be allowed to end well
            self._stop_after_a_bug(error)
        if self._has_failed and isinstance(child := self._upstream, ChildProcess):
            self._stop_at = self._loop.time() + CLIENT_PATIENCE
            child.end_input()
            await self._until(lambda: child.has_exited)
        status = await self._upstream.stop()
        await self._flush()
        return status or int(self._has_failed)

    async def _end_the_session(self) -> None:
        engine, upstream, relay = self._engine, self._upstream, self._relay
        self._stdin.close()
        if not upstream.ended:
            if not self._client_is_gone:
                engine.perform(relay.client_left(reads_replies=True))
            await self._pass_on_the_end_of_input()
            await self._until(lambda: upstream.ended, CLIENT_PATIENCE)

        if upstream.ended:
            upstream.end_input()
            engine.perform(relay.server_ended(self._reason_for_no_reply))
            await self._until(lambda: not relay.is_checking)
            await self._until(lambda: not engine.is_busy, RECORD_PATIENCE)
            if isinstance(upstream, ChildProcess):
                await self._until(lambda: not self._stdout.backlog)
                if not upstream.has_exited:
                    self._stdout.hang_up()  # it has closed its output, and may still be saving
                await self._until(lambda: upstream.has_exited, CLIENT_PATIENCE)
        await engine.close(self._reason_for_no_reply if upstream.ended else Reason.GUARD_STOPPED)

    async def _pass_on_the_end_of_input(self) -> None:
        upstream, relay = self._upstream, self._relay
        # With no guard the server would have these calls already, however slow it is.
        await self._until(lambda: upstream.ended or not relay.unsent_calls, CLIENT_PATIENCE)
        await self._until(lambda: upstream.ended or not relay.needs_server_input, READ_PATIENCE)
        # A call gets back the time that it spent waiting here, and no more.
        patience = QUICK_REPLY_PATIENCE + relay.longest_delay
        await self._until(lambda: upstream.ended or not relay.server_owes_client, patience)
        upstream.end_input()

    async def _flush(self) -> None:
        await self._until(lambda: not self._stdout.backlog)
        patience = HURRIED_PATIENCE if self._signalled else FLUSH_PATIENCE
        self._stop_at = self._loop.time() + patience
        await self._until(lambda: not self._stdout.backlog)
        await self._stderr.flush(patience)
        self._stdout.close()

    async def _until(self, done: Callable[[], bool], silence: float = math.inf) -> None:
        """Wait for `done`, but not beyond `silence` seconds in which nothing has moved."""
        progress, deadline = self._progress, self._loop.time() + silence
        while not done():
            # A server is not late while we hold it back, or keep a call from it.
            excused = self._stdout.congested or (self._ending and self._relay.keeps_calls_waiting)
            if excused or self._progress != progress:
                progress, deadline = self._progress, self._loop.time() + silence
            if self._loop.time() >= min(deadline, self._stop_at):
                return
            self._changed.clear()
            # Not anyio's scope: loading its backend would add to the start of every guard.
            timer = self._loop.call_at(min(deadline, self._stop_at), self._changed.set)
            await self._changed.wait()
            timer.cancel()

    @property
    def _progress(self) -> tuple[int, int]:
        return self._relay.replies, self._relay.unsent_calls

    @property
    def _reason_for_no_reply(self) -> Reason:
        return Reason.GUARD_STOPPED if self._signalled else Reason.NO_RESPONSE

    def _is_over(self) -> bool:
        return self._stdin.ended or self._upstream.ended or self._stdout.broken

    def _on_change(self) -> None:
        # This follows every event, and there is seldom anything to do.
        upstream, stdout = self._upstream, self._stdout
        is_full = upstream.congested or self._relay.open_calls > MAX_UNSENT_CALLS
        if (is_strained := bool(is_full or stdout.backlog)) or self._was_strained:
            self._was_strained = is_strained
            upstream.pause(stdout.congested)
            self._stdin.pause(upstream.congested or self._relay.unsent_calls > MAX_UNSENT_CALLS)
        # Waking `run` for each message of a healthy session would cost a turn of the loop.
        if self._ending or self._is_over():
            self._changed.set()
            if self._stdout.broken and not (self._client_is_gone or self._upstream.ended):
                self._client_is_gone = True
                self._engine.perform(self._relay.client_left(reads_replies=False))

    def _on_signal(self, number: int) -> None:
        self._signalled = True
        self._engine.note_stop_signal()
        self._loop.call_later(HURRIED_PATIENCE, self._hurry)
        if isinstance(self._upstream, ChildProcess):
            self._upstream.pass_on_signal(number)
            self._stop_within(CLIENT_PATIENCE)

    def _hurry(self) -> None:
        self._engine.perform(self._relay.give_up_on_verdicts(Reason.GUARD_STOPPED))
        if not isinstance(self._upstream, ChildProcess) or self._upstream.has_exited:
            self._stop_within(0)  # no server of ours is left to wait for

    def _stop_within(self, seconds: float) -> None:
        self._stop_at = min(self._stop_at, self._loop.time() + seconds)
        self._changed.set()

    def _on_bug(self, _: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
        error = context.get("exception")
        if error is not None and "handle" in context:
            self._stop_after_a_bug(error)

    def _stop_after_a_bug(self, error: BaseException) -> None:
        """The relay's state can no longer be trusted, so the gate must let no more calls in."""
        if not self._has_failed:
            self._has_failed = True
            self._log.warn(f"stopping after an internal error: {whereabouts(error)}")
            self._stdin.close()
            self._stop_within(0)
