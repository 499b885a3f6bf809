"""File descriptors on the event loop.

Pipes and sockets get a standing callback, which costs far less for each message than awaiting them.
Whatever the loop cannot watch (a file, a terminal, any pipe on Windows) gets a thread.
"""

import asyncio
import os
import queue
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress

from fourgate.core import MIB
from fourgate.proxy._jsonrpc.framing import Frame, Framer
from fourgate.verify import host

CHUNK = 64 * 1024
HIGH_WATER = 4 * MIB


def in_thread(work: Callable[[], None]) -> None:
    """Start `work` in a thread that never holds up the exit."""
    threading.Thread(target=work, daemon=True).start()


def tell(loop: asyncio.AbstractEventLoop, callback: Callable[..., object], *args: object) -> None:
    """Call back from such a thread, unless the loop has closed meanwhile."""
    with suppress(RuntimeError):
        loop.call_soon_threadsafe(callback, *args)


class Inlet:
    """Reads frames until the end of input."""

    def __init__(self, fd: int, on_frame: Callable[[Frame], None], on_end: Callable[[], None]):
        self._fd, self._on_frame, self._on_end = fd, on_frame, on_end
        self._loop = asyncio.get_running_loop()
        self._framer = Framer()
        self._polled = host.can_poll(fd)
        self._paused, self._reading = True, False
        self.ended = False
        self.pause(False)

    def pause(self, paused: bool) -> None:
        if paused == self._paused or self.ended:
            return
        self._paused = paused
        if not self._polled:
            self._read_in_thread()
        elif paused:
            self._loop.remove_reader(self._fd)
        else:
            self._loop.add_reader(self._fd, lambda: self._take(self._read()))

    def close(self) -> None:
        self.pause(True)
        self.ended = True

    def _read(self) -> bytes | None:
        try:
            return os.read(self._fd, CHUNK)
        except BlockingIOError:
            return None
        except OSError:
            return b""

    def _read_in_thread(self) -> None:
        def taken(data: bytes | None) -> None:
            self._reading = False
            self._take(data)
            self._read_in_thread()

        if not (self._paused or self._reading):
            self._reading = True
            in_thread(lambda: tell(self._loop, taken, self._read()))

    def _take(self, data: bytes | None) -> None:
        if data is None or self.ended:
            return
        for frame in self._framer.feed(data) if data else self._framer.finish():
            self._on_frame(frame)
        if not data:
            self.close()
            self._on_end()


class Outlet:
    """Writes without blocking. `on_change` follows each change of backlog that was not a write.

    A write that needs a thread is waited for, for up to `patience` seconds, unless one is late.
    """

    def __init__(self, fd: int, on_change: Callable[[], None], patience: float = 0) -> None:
        self._fd, self._on_change, self._patience = fd, on_change, patience
        self._latest: threading.Event | None = None  # set once the thread has written it
        self._loop = asyncio.get_running_loop()
        self._unwritten: deque[memoryview] = deque()
        self._for_thread: queue.SimpleQueue[tuple[bytes, threading.Event] | None] | None = None
        self.backlog = 0
        self.broken = False
        if host.can_poll(fd):
            os.set_blocking(fd, False)
        else:
            self._for_thread = queue.SimpleQueue()
            in_thread(self._write_in_thread)

    @property
    def congested(self) -> bool:
        return self.backlog > HIGH_WATER

    def write(self, data: bytes) -> None:
        if self.broken:
            return
        if self._for_thread:
            self.backlog += len(data)
            is_late = self._latest is not None and not self._latest.is_set()
            self._latest = threading.Event()
            self._for_thread.put((data, self._latest))
            self._latest.wait(0 if is_late else self._patience)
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
        for data, written in iter(self._for_thread.get, None):
            rest = memoryview(data)
            try:
                while rest:
                    rest = rest[host.write_blocking(self._fd, rest) :]
            except OSError:
                tell(self._loop, self._break)
                return
            written.set()
            tell(self._loop, self._written, len(data))

    def _written(self, size: int) -> None:
        self.backlog = max(0, self.backlog - size)
        self._on_change()
