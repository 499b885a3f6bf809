"""Waiting for a turn in the queue of tickets, without holding up the event loop."""

import asyncio
import errno
from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from fourgate.proxy._relay.actions import STUCK_SECONDS, LockResources
from fourgate.proxy._runtime.shared.tickets import Tickets
from fourgate.proxy._runtime.worker import Worker

FIRST_PAUSE = 0.001
LONGEST_PAUSE = 0.02
_STALLED = OSError(errno.ETIMEDOUT, "its disk has stalled", "the state folder")


@dataclass(slots=True)
class _Wait:
    """One call's wait for its turn."""

    action: LockResources
    ahead: str | None = None  # the ticket that it is waiting for
    since: float = 0.0
    pause: float = FIRST_PAUSE
    passed_a_stuck_guard: bool = False


class ResourceLocks:
    """Carries out `LockResources` and `UnlockResources`. With no usable folder, calls go ahead."""

    def __init__(
        self,
        tickets: Tickets,
        worker: Worker,
        resume: Callable[..., None],
        warn: Callable[[str], None],
    ) -> None:
        self._tickets, self._worker, self._resume, self._warn = tickets, worker, resume, warn
        self._loop = asyncio.get_running_loop()
        self._waits: dict[Hashable, _Wait] = {}
        self._warned = False

    def lock(self, action: LockResources) -> None:
        self._waits[action.owner] = wait = _Wait(action)
        self._look(wait)

    def unlock(self, owner: Hashable) -> None:
        """Return the ticket. This is for the worker's thread, after `stop_waiting`."""
        with suppress(OSError):
            self._tickets.leave(owner)

    def stop_waiting(self, owner: Hashable) -> None:
        self._waits.pop(owner, None)

    def _look(self, wait: _Wait) -> None:
        if self._waits.get(wait.action.owner) is wait:
            is_stuck = wait.ahead is not None and self._loop.time() - wait.since > STUCK_SECONDS
            wait.passed_a_stuck_guard |= is_stuck
            work = partial(self._first_ahead, wait.action, wait.ahead if is_stuck else None)
            self._worker.submit_or(work, partial(self._looked, wait), _STALLED)

    def _first_ahead(self, action: LockResources, stuck: str | None) -> str | OSError | None:
        try:
            if stuck:
                self._tickets.pass_over(stuck)
            ahead = self._tickets.first_ahead_of(action.owner, action.resources)
        except OSError as error:
            return error
        return None if ahead == stuck else ahead

    def _looked(self, wait: _Wait, ahead: str | OSError | None) -> None:
        if isinstance(ahead, str):
            if ahead != wait.ahead:
                wait.ahead, wait.since = ahead, self._loop.time()
            self._loop.call_later(wait.pause, self._look, wait)
            wait.pause = min(2 * wait.pause, LONGEST_PAUSE)
            return
        if isinstance(ahead, OSError) and not self._warned:
            self._warned = True
            fault = f"{ahead.filename}: {ahead.strerror}"
            self._warn(f"writes take turns within this guard only, because of {fault}")
        if self._waits.get(wait.action.owner) is wait:
            del self._waits[wait.action.owner]
            self._resume(wait.action.then, wait.passed_a_stuck_guard)
