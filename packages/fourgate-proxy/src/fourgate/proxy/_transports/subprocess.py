"""A server that is a child process, spoken to over its stdin and stdout."""

import asyncio
import os
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Protocol

import anyio

from fourgate.proxy._jsonrpc.framing import Frame
from fourgate.proxy._transports.base import ServerError, Upstream
from fourgate.proxy._transports.pipes import Inlet, Outlet, call_from_thread, start_thread
from fourgate.system import start_server
from fourgate.verify import host

TERMINATE_SECONDS = 0.7
DRAIN_SECONDS = 1.0
# How long a server may take to end once it has been asked to, since the client may be waiting.
CLIENT_PATIENCE = 30.0


class Process(Protocol):
    """The part of a `subprocess.Popen` that a guard uses."""

    @property
    def pid(self) -> int: ...
    @property
    def stdin(self) -> IO[bytes] | None: ...
    @property
    def stdout(self) -> IO[bytes] | None: ...
    def wait(self) -> int: ...


@dataclass(frozen=True, slots=True)
class Command:
    """A server that is started as a child process."""

    launch: Sequence[str]
    cwd: Path | None = None
    stderr: IO[bytes] | int | None = None  # as for Popen; by default, ours
    started: Process | None = None  # the process, if it is running already

    @property
    def summary(self) -> str:
        return f"{Path(self._program).name} with {len(self.launch) - 1} argument(s)"

    @property
    def _program(self) -> str:
        """Its name. A whole command line or a NAME=VALUE in its place could hold a secret."""
        program = self.launch[0]
        return (
            program if os.access(program, os.F_OK) else re.sub(r"(?s)([\s=]).+", r"\1...", program)
        )

    def open(
        self,
        on_frame: Callable[[Frame], None],
        on_change: Callable[[], None],
        withheld: Collection[str],
    ) -> Upstream:
        try:
            process = self.started or start_server(self.launch, withheld, self.cwd, self.stderr)
        except OSError as error:
            problem = f"cannot start {self._program}: {error.strerror}."
            if self._program != self.launch[0]:
                problem += (
                    " No shell is used: give the program and each argument as separate words."
                )
            raise ServerError(problem) from error
        return ChildProcess(process, on_frame, on_change)


class ChildProcess:
    """The `Upstream` for a running child. It also passes signals on, and knows when it exits."""

    def __init__(
        self,
        process: Process,
        on_frame: Callable[[Frame], None],
        on_change: Callable[[], None],
    ) -> None:
        assert process.stdin is not None
        assert process.stdout is not None
        self._on_change, self._status = on_change, 0
        self._stdin, self._stdout = process.stdin, process.stdout
        self._tree = host.ProcessTree(process.pid)
        self._loop = asyncio.get_running_loop()
        self._exited = asyncio.Event()
        self._drained = asyncio.Event()
        self._input_ending = self._signalled = False
        self._outlet = Outlet(self._stdin.fileno(), self._input_moved)
        self._inlet = Inlet(self._stdout.fileno(), on_frame, self._output_ended)
        start_thread(lambda: call_from_thread(self._loop, self._exit, process.wait()))

    @property
    def ended(self) -> bool:
        return self._inlet.ended

    @property
    def congested(self) -> bool:
        return self._outlet.congested

    @property
    def has_exited(self) -> bool:
        return self._exited.is_set()

    def pass_on_signal(self, number: int) -> None:
        if not self.has_exited:
            self._signalled = True
            self._tree.send_signal(number)

    def send(self, frame: bytes) -> None:
        self._outlet.write(frame)

    def pause(self, paused: bool) -> None:
        # What a dead server left in the pipe is little, and must not be lost.
        self._inlet.pause(paused and not self._exited.is_set())

    def end_input(self) -> None:
        self._input_ending = True
        self._input_moved()

    async def stop(self) -> int:
        self.end_input()
        if self._inlet.ended:
            await self._wait_for_exit()  # it is probably on its way out, with a status of its own
        for force in (False, True):
            if not self._exited.is_set():
                self._tree.stop(force=force)
                await self._wait_for_exit()
        await self._exited.wait()
        await self._drained.wait()
        self._close_input()
        self._stdout.close()
        status = self._status
        return 128 - status if status < 0 else status  # as a shell reports a death by signal

    async def _wait_for_exit(self) -> None:
        with anyio.move_on_after(TERMINATE_SECONDS):
            await self._exited.wait()

    def _input_moved(self) -> None:
        if self._input_ending and not self._outlet.backlog:
            self._close_input()
        self._on_change()

    def _close_input(self) -> None:
        self._outlet.close()
        self._stdin.close()

    def _exit(self, status: int) -> None:
        self._status = status
        self._exited.set()
        # The child may have been only a launcher, with the real server still saving in its group.
        self._tree.stop_within(CLIENT_PATIENCE, ask_first=not self._signalled)
        self._inlet.pause(False)
        # A descendant that got away may keep the pipe open for ever.
        self._loop.call_later(DRAIN_SECONDS, self._output_ended)
        self._on_change()

    def _output_ended(self) -> None:
        self._inlet.close()
        self._drained.set()
        self._on_change()
