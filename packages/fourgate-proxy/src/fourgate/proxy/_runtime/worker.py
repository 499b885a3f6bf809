"""Threads for work that may wait on a disk or a lock, which the event loop must never do."""

import asyncio
import queue
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextvars import copy_context
from functools import partial
from typing import Any, TypeAlias, TypeVar

import anyio

from fourgate.proxy._transports.pipes import call_from_thread, start_thread

T = TypeVar("T")
U = TypeVar("U")
_Job: TypeAlias = tuple[Callable[[], Any], Callable[[Any], None]]

# A worker that finishes no job in this time has stalled.
STALL_SECONDS = 5.0
SLOW_JOB_SECONDS = 0.05


class Worker:
    """Does jobs in a thread of its own, strictly in order, and reports each on the event loop.

    A pool would not keep the order, and its way there and back is too slow for a call's path.
    Each time that two threads change places costs as much as a job, so the jobs of one turn of the
    event loop go to the thread together, and their results come back together.
    """

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._gathered: list[_Job] = []
        self._batches: queue.SimpleQueue[list[_Job] | None] = queue.SimpleQueue()
        self._results: deque[tuple[Callable[[Any], None], object]] = deque()
        self._context = copy_context()  # anyio finds the running loop by a context variable
        self._started = False
        self.unfinished = self._finished = 0
        self._fallbacks: dict[object, Callable[[], None]] = {}
        self._watching = self._stalled = self._looking = False

    def submit(self, work: Callable[[], T], then: Callable[[T], None]) -> None:
        if not self._gathered:
            self._loop.call_soon(self._hand_over)
        self.unfinished += 1
        self._gathered.append((work, then))

    def _hand_over(self) -> None:
        batch, self._gathered = self._gathered, []
        if len(batch) > 1:
            self._look_for_results_soon()
        self._put(batch)

    def _look_for_results_soon(self) -> None:
        """A job that is slow must not keep back the results of the jobs before it."""
        if self.unfinished and not self._looking:
            self._looking = True
            self._loop.call_later(SLOW_JOB_SECONDS, self._look_for_results)

    def _look_for_results(self) -> None:
        self._looking = False
        self._report()
        self._look_for_results_soon()

    def _put(self, batch: list[_Job]) -> None:
        if not self._started:
            self._started = True
            start_thread(self._serve)
        self._batches.put(batch)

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

        self.unfinished += 1
        batch, self._gathered = self._gathered, []
        self._put([*batch, (job, lambda _: None)])
        return done.result()

    def close(self) -> None:
        """End the thread, after the jobs that it already has."""
        if self._gathered:
            self._hand_over()
        self._batches.put(None)

    def _serve(self) -> None:
        for batch in iter(self._batches.get, None):
            self._results.extend(map(_result_of, batch))
            batch.clear()  # it may hold a large message, and the next one may be long in coming
            call_from_thread(self._loop, self._report)

    def _report(self) -> None:
        while self._results:
            then, result = self._results.popleft()
            self.unfinished -= 1
            self._finished += 1
            self._stalled &= self.unfinished > 0
            self._context.copy().run(then, result)


def _result_of(job: _Job) -> tuple[Callable[[Any], None], object]:
    work, then = job
    try:
        return then, work()
    except Exception as error:  # noqa: BLE001 - a bug, which the loop's handler must hear of
        return _raise, error


def _raise(error: Exception) -> None:
    raise error
