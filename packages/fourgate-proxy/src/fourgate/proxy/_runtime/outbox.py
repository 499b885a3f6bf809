"""Frames for the client, kept behind the records that must be on disk before they leave."""

import asyncio
from collections import OrderedDict, deque
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from fourgate.proxy._jsonrpc.message import Send
from fourgate.proxy._runtime.worker import Worker

DISK_PATIENCE = 0.5
MAX_STALLED_WRITES = 10_000


class _Waiting(NamedTuple):
    """A frame that has not left yet."""

    frame: bytes
    last_write: int  # the number of the last write that was asked for before it
    deadline: float


class Outbox:
    """Sends frames in order, each once the writes that were asked for before it are done.

    A client may stop the guard as soon as it has its reply, so the reply's record goes first. A
    disk that keeps a frame waiting too long is not waited for again until it has caught up.
    """

    def __init__(self, send: Send, on_change: Callable[[], None]) -> None:
        self._send, self._on_change = send, on_change
        self._loop = asyncio.get_running_loop()
        self._writes_asked = 0
        self._unwritten: OrderedDict[int, None] = OrderedDict()
        self._frames: deque[_Waiting] = deque()
        self._timer: asyncio.TimerHandle | None = None
        self._stalled = False

    @property
    def is_waiting(self) -> bool:
        return bool(self._unwritten)

    def has_given_up_on(self, worker: Worker) -> bool:
        """Whether its disk has stalled for so long that more writes would only fill the memory."""
        return self._stalled and worker.unfinished >= MAX_STALLED_WRITES

    def write_first(self, worker: Worker, write: Callable[[], None]) -> None:
        self._writes_asked += 1
        self._unwritten[self._writes_asked] = None
        worker.submit(write, partial(self._written, self._writes_asked))

    def send(self, frame: bytes) -> None:
        if not self._unwritten or self._stalled:
            self._send(frame)
            return
        self._frames.append(_Waiting(frame, self._writes_asked, self._loop.time() + DISK_PATIENCE))
        self._watch_for_a_stall()

    def _written(self, number: int, _: None) -> None:
        del self._unwritten[number]
        self._stalled &= bool(self._unwritten)
        if self._timer:
            self._timer.cancel()
            self._timer = None
        self._send_up_to(next(iter(self._unwritten), self._writes_asked + 1))
        self._watch_for_a_stall()

    def _watch_for_a_stall(self) -> None:
        if self._frames and self._timer is None:
            self._timer = self._loop.call_at(self._frames[0].deadline, self._stall)

    def _stall(self) -> None:
        self._timer, self._stalled = None, True
        self._send_up_to(self._writes_asked + 1)

    def _send_up_to(self, first_unwritten: int) -> None:
        while self._frames and self._frames[0].last_write < first_unwritten:
            self._send(self._frames.popleft().frame)
        self._on_change()
