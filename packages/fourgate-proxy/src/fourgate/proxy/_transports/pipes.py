"""File descriptors on the event loop.

Pipes and sockets get a standing callback, which costs far less for each message than awaiting them.
Whatever the loop cannot watch (a file, a terminal, any pipe on Windows) gets a thread.
"""

import asyncio
import os
import queue
import select
import stat
import sys
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress

import anyio.to_thread

from fourgate.core.files import MIB
from fourgate.proxy._jsonrpc.framing import Frame, Framer

CHUNK = 64 * 1024
HIGH_WATER = 4 * MIB
STDERR_PATIENCE = 0.25


def start_thread(work: Callable[[], None]) -> None:
    """Start `work` in a thread that never holds up the exit."""
    threading.Thread(target=work, daemon=True).start()


def call_from_thread(
    loop: asyncio.AbstractEventLoop, callback: Callable[..., object], *args: object
) -> None:
    """Call back from such a thread, unless the loop has closed meanwhile."""
    with suppress(RuntimeError):
        loop.call_soon_threadsafe(callback, *args)


class Inlet:
    """Reads frames until the end of input."""

    def __init__(self, fd: int, on_frame: Callable[[Frame], None], on_end: Callable[[], None]):
        self._fd, self._on_frame, self._on_end = fd, on_frame, on_end
        self._loop = asyncio.get_running_loop()
        self._framer = Framer()
        self._polled = _can_poll(fd)
        self._paused, self._reading = True, False
        self._for_thread: queue.SimpleQueue[bool] = queue.SimpleQueue()  # whether to read again
        self.ended = False
        if not self._polled:
            start_thread(self._read_in_thread)
        self.pause(False)

    def pause(self, paused: bool) -> None:
        if paused == self._paused or self.ended:
            return
        self._paused = paused
        if not self._polled:
            self._ask_thread_to_read()
        elif paused:
            self._loop.remove_reader(self._fd)
        else:
            self._loop.add_reader(self._fd, lambda: self._take(self._read()))

    def close(self) -> None:
        self.pause(True)
        self.ended = True
        self._for_thread.put(False)

    def _read(self) -> bytes | None:
        try:
            return os.read(self._fd, CHUNK)
        except BlockingIOError:
            return None
        except OSError:
            return b""

    def _ask_thread_to_read(self) -> None:
        if not (self._paused or self._reading):
            self._reading = True
            self._for_thread.put(True)

    def _read_in_thread(self) -> None:
        def taken(data: bytes | None) -> None:
            self._reading = False
            self._take(data)
            self._ask_thread_to_read()

        while self._for_thread.get():
            call_from_thread(self._loop, taken, self._read())

    def _take(self, data: bytes | None) -> None:
        if data is None or self.ended:
            return
        for frame in self._framer.feed(data) if data else self._framer.finish():
            self._on_frame(frame)
        if not data:
            self.close()
            self._on_end()


class Outlet:
    """Writes without blocking. It calls `on_change` whenever its backlog shrinks, or it breaks."""

    def __init__(self, fd: int, on_change: Callable[[], None]) -> None:
        self._fd, self._on_change = fd, on_change
        self._loop = asyncio.get_running_loop()
        self._unwritten: deque[memoryview] = deque()
        self._for_thread: queue.SimpleQueue[bytes | None] | None = None
        self.backlog = 0
        self.broken = False
        if _can_poll(fd):
            os.set_blocking(fd, False)
        else:
            self._for_thread = queue.SimpleQueue()
            start_thread(self._write_in_thread)

    @property
    def congested(self) -> bool:
        return self.backlog > HIGH_WATER

    def write(self, data: bytes) -> None:
        if self.broken:
            return
        if self._for_thread:
            self.backlog += len(data)
            self._for_thread.put(data)
        elif (written := 0 if self.backlog else self._try(data)) < len(data) and not self.broken:
            if not self.backlog:
                self._loop.add_writer(self._fd, self._writable)
            self._unwritten.append(memoryview(data)[written:])
            self.backlog += len(data) - written

    def close(self) -> None:
        """Write no more, and leave the descriptor as it was found."""
        if self._for_thread:
            self._for_thread.put(None)
        elif not self.broken:
            self._loop.remove_writer(self._fd)
            os.set_blocking(self._fd, True)
        self._unwritten.clear()
        self.backlog, self.broken = 0, True

    def hang_up(self) -> None:
        """Let the reader see the end of the stream, although this process lives on."""
        self.close()
        with open(os.devnull, "wb") as nowhere:  # noqa: PTH123
            os.dup2(nowhere.fileno(), self._fd)

    def _try(self, data: bytes | memoryview) -> int:
        try:
            return os.write(self._fd, data)
        except BlockingIOError:
            return 0
        except OSError:
            self._break()
            return 0

    def _break(self) -> None:
        self.close()
        self._loop.call_soon(self._on_change)

    def _writable(self) -> None:
        while self._unwritten and (written := self._try(self._unwritten[0])):
            self.backlog -= written
            if rest := self._unwritten.popleft()[written:]:
                self._unwritten.appendleft(rest)
        if not self._unwritten:
            self._loop.remove_writer(self._fd)
        self._on_change()

    def _write_in_thread(self) -> None:
        assert self._for_thread is not None
        for data in iter(self._for_thread.get, None):
            try:
                _write_all(self._fd, data)
            except OSError:
                call_from_thread(self._loop, self._break)
                return
            call_from_thread(self._loop, self._written, len(data))

    def _written(self, size: int) -> None:
        self.backlog = max(0, self.backlog - size)
        self._on_change()


class Stderr:
    """This process's stderr, for any thread. A client that never reads it stalls nothing."""

    def __init__(self) -> None:
        self._lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._progress = threading.Condition()
        self._backlog = 0
        self._stalled = False
        self._loop_thread = threading.current_thread()
        start_thread(self._write_in_thread)

    def write(self, line: bytes) -> None:
        """A worker thread waits a little, since a record not yet written dies with the guard."""
        with self._progress:
            if self._backlog <= HIGH_WATER:
                self._backlog += len(line)
                self._lines.put(line)
        if threading.current_thread() is not self._loop_thread and not self._stalled:
            self._stalled = not self._wait(STDERR_PATIENCE)

    async def flush(self, patience: float) -> None:
        if self._backlog:
            await anyio.to_thread.run_sync(self._wait, patience)

    def _wait(self, patience: float) -> bool:
        with self._progress:
            return self._progress.wait_for(lambda: not self._backlog, patience)

    def _write_in_thread(self) -> None:
        while True:
            line = self._lines.get()
            with suppress(OSError):
                _write_all(2, line)
            with self._progress:
                self._backlog -= len(line)
                self._stalled &= self._backlog > 0
                self._progress.notify_all()


def _can_poll(descriptor: int) -> bool:
    """Whether the event loop can watch this descriptor and make it non-blocking."""
    if sys.platform == "win32":
        return False
    mode = os.fstat(descriptor).st_mode
    # Non-blocking is a property of the open file, and the server writes to our stderr too.
    return (stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)) and not os.path.sameopenfile(descriptor, 2)


def _write_all(descriptor: int, data: bytes) -> None:
    """Write and wait for room, also where another process has made the file non-blocking."""
    rest = memoryview(data)
    while rest:
        try:
            rest = rest[os.write(descriptor, rest) :]
        except BlockingIOError:
            select.select([], [descriptor], [])
