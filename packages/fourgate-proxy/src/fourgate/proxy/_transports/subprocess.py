"""A server that is a child process, spoken to over its stdin and stdout."""

import asyncio
import os
import re
import subprocess
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from fourgate.proxy._jsonrpc.framing import Frame
from fourgate.proxy._transports.base import ServerError, Upstream
from fourgate.proxy._transports.pipes import Inlet, Outlet, in_thread, tell
from fourgate.verify import host

TERMINATE_SECONDS = 0.7
DRAIN_SECONDS = 1.0
TRACK_SECONDS = 1.0


@dataclass(frozen=True, slots=True)
class Command:
    launch: Sequence[str]
    cwd: Path | None = None
    stderr: IO[bytes] | int | None = None  # as for Popen; by default, ours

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
            process = subprocess.Popen(
                host.launchable(self.launch),
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self.stderr,
                cwd=self.cwd,
                env=host.environment_without(withheld),
                **host.OWN_GROUP,
            )
        except OSError as error:
            problem = f"cannot start {self._program}: {error.strerror}."
            if self._program != self.launch[0]:
                problem += (
                    " No shell is used: give the program and each argument as separate words."
                )
            raise ServerError(problem) from error
        return _Process(process, on_frame, on_change)


class _Process:
    def __init__(
        self,
        process: subprocess.Popen[bytes],
        on_frame: Callable[[Frame], None],
        on_change: Callable[[], None],
    ) -> None:
        assert process.stdin is not None
        assert process.stdout is not None
        self._process, self._on_change = process, on_change
        self._stdin, self._stdout = process.stdin, process.stdout
        self._tree = host.ProcessTree(process.pid)
        self._loop = asyncio.get_running_loop()
        self._exited = asyncio.Event()
        self._drained = asyncio.Event()
        self._input_ending = False
        self._outlet = Outlet(self._stdin.fileno(), self._input_moved)
        self._inlet = Inlet(self._stdout.fileno(), on_frame, self._output_ended)
        in_thread(lambda: tell(self._loop, self._exit, process.wait()))
        self._tracking = self._loop.call_later(TRACK_SECONDS, self._track)

    @property
    def ended(self) -> bool:
        return self._inlet.ended

    @property
    def congested(self) -> bool:
        return self._outlet.congested

    def send(self, frame: bytes) -> None:
        self._outlet.write(frame)

    def pause(self, paused: bool) -> None:
        # What a dead server left in the pipe is little, and must not be lost.
        self._inlet.pause(paused and not self._exited.is_set())

    def end_input(self) -> None:
        if not (self._input_ending or self._exited.is_set()):
            self._tree.survey()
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
        return host.exit_status(self._process.returncode)

    async def _wait_for_exit(self) -> None:
        waiter = asyncio.ensure_future(self._exited.wait())
        await asyncio.wait([waiter], timeout=TERMINATE_SECONDS)
        waiter.cancel()

    def _input_moved(self) -> None:
        if self._input_ending and not self._outlet.backlog:
            self._close_input()
        self._on_change()

    def _close_input(self) -> None:
        self._outlet.close()
        self._stdin.close()

    def _track(self) -> None:
        self._tree.track()
        self._tracking = self._loop.call_later(TRACK_SECONDS, self._track)

    def _exit(self, _: int) -> None:
        self._tracking.cancel()
        self._exited.set()
        self._tree.stop(force=True)
        self._inlet.pause(False)
        # A descendant that got away may keep the pipe open for ever.
        self._loop.call_later(DRAIN_SECONDS, self._output_ended)

    def _output_ended(self) -> None:
        self._inlet.close()
        self._drained.set()
        self._on_change()
