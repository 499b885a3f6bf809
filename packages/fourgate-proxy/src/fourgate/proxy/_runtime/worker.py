"""Threads for work that may wait on a disk or a lock, which the event loop must never do."""

import asyncio
import queue
from collections.abc import Callable
from concurrent.futures import Future
from contextvars import copy_context
from functools import partial
from typing import Any, TypeVar

import anyio

from fourgate.proxy._transports.pipes import call_from_thread, start_thread

T = TypeVar("T")
U = TypeVar("U")

# A worker that finishes no job in this time has stalled.
STALL_SECONDS = 5.0


class Worker:
    """Does jobs in a thread of its own, strictly in order, and reports each on the event loop.

    A pool would not keep the order, and its way there and back is too slow for a call's path.
    """

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._jobs: queue.SimpleQueue[tuple[Callable[[], Any], Callable[[Any], None]] | None]
        self._jobs = queue.SimpleQueue()
        self._context = copy_context()  # anyio finds the running loop by a context variable
        self._started = False
        self.unfinished = self._finished = 0
        self._fallbacks: dict[object, Callable[[], None]] = {}
        self._watching = self._stalled = False

    def submit(self, work: Callable[[], T], then: Callable[[T], None]) -> None:
        if not self._started:
            self._started = True
            start_thread(self._serve)
        self.unfinished += 1
        self._jobs.put((work, then))

    def submit_or(self, work: Callable[[], T], then: Callable[[T | U], None], otherwise: U) -> None:
        """Like `submit`, for a job that a call waits for. In a stall, `then` gets `otherwise`."""
        if self._stalled:
            self._loop.call_soon(then, otherwise)
            return
        job = object()
        self._fallbacks[job] = partial(then, otherwise)
        self.submit(work, lambda result: then(result) if self._fallbacks.pop(job, None) else None)
        if not self._watching:
            self._watch_for_a_stall(finished_before=None)

    def _watch_for_a_stall(self, finished_before: int | None) -> None:
        self._stalled = bool(self._fallbacks) and self._finished == finished_before
        self._watching = bool(self._fallbacks) and not self._stalled
        if self._watching:
            self._loop.call_later(STALL_SECONDS, self._watch_for_a_stall, self._finished)
        elif self._stalled:
            fallbacks, self._fallbacks = self._fallbacks, {}
            for fallback in fallbacks.values():
                fallback()

    async def run(self, work: Callable[[], T]) -> T:
        results: list[T] = []
        done = anyio.Event()
        self.submit(lambda: results.append(work()), lambda _: done.set())
        await done.wait()
        return results[0]

    def run_blocking(self, work: Callable[[], T]) -> T:
        """Like `run`, for the rare caller that cannot await."""
        done: Future[T] = Future()

        def job() -> None:
            try:
                done.set_result(work())
            except Exception as error:  # noqa: BLE001 - it is raised again, in the caller's thread
                done.set_exception(error)

        self.submit(job, lambda _: None)
        return done.result()

    def close(self) -> None:
        """End the thread, after the jobs that it already has."""
        self._jobs.put(None)

    def _serve(self) -> None:
        for work, then in iter(self._jobs.get, None):
            try:
                call_from_thread(self._loop, self._report, then, work())
            except Exception as error:  # noqa: BLE001 - a bug, which the loop's handler must hear of
                call_from_thread(self._loop, self._report, _raise, error)
            del work, then  # they may hold a large message, and the next job may be long in coming

    def _report(self, then: Callable[[T], None], result: T) -> None:
        self.unfinished -= 1
        self._finished += 1
        self._stalled &= self.unfinished > 0
        self._context.copy().run(then, result)


def _raise(error: Exception) -> None:
    raise error
