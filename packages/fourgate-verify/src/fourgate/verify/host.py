"""Everything that differs between Linux, macOS and Windows."""

import asyncio
import os
import select
import shutil
import signal
import stat
import subprocess
import sys
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import psutil

# Popen options that start a child as the leader of its own group, so that its tree can be stopped.
OWN_GROUP: dict[str, Any]
if sys.platform == "win32":
    OWN_GROUP = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
else:
    OWN_GROUP = {"start_new_session": True}


def launchable(argv: Sequence[str]) -> list[str]:
    """`argv` with {python} filled in and, on Windows, a shim such as npx.cmd found by name."""
    program, *arguments = (sys.executable if word == "{python}" else word for word in argv)
    if sys.platform == "win32":
        program = shutil.which(program) or program
    return [program, *arguments]


def environment_without(names: Collection[str]) -> dict[str, str]:
    hidden = {name.upper() for name in names} if sys.platform == "win32" else names
    return {name: value for name, value in os.environ.items() if name not in hidden}


def exit_status(returncode: int) -> int:
    """A child's status as a shell would give it: 128 + N when signal N killed it."""
    return 128 - returncode if returncode < 0 else returncode


def can_poll(descriptor: int) -> bool:
    """Whether the event loop can watch this descriptor and make it non-blocking."""
    if sys.platform == "win32":
        return False
    mode = os.fstat(descriptor).st_mode
    # Non-blocking is a property of the open file, and the server writes to our stderr too.
    return (stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)) and not os.path.sameopenfile(descriptor, 2)


def write_blocking(descriptor: int, data: memoryview) -> int:
    """One write that waits for room, also where another process made the file non-blocking."""
    while True:
        try:
            return os.write(descriptor, data)
        except BlockingIOError:
            select.select([], [descriptor], [])


def on_stop_signals(callback: Callable[[], None]) -> None:
    """Run `callback` on the running loop when this process is asked to stop."""
    loop = asyncio.get_running_loop()
    if sys.platform == "win32":
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGBREAK):
            signal.signal(number, lambda *_: loop.call_soon_threadsafe(callback))
    else:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            loop.add_signal_handler(number, callback)


class ProcessTree:
    """A child started with OWN_GROUP, and all that it started."""

    def __init__(self, pid: int) -> None:
        self._pid = pid
        self._known: set[psutil.Process] = set()

    def survey(self) -> None:
        """Note the descendants while their parents live: some may have left the group."""
        import psutil

        with suppress(psutil.Error):
            root = psutil.Process(self._pid)
            self._known.update([root, *root.children(recursive=True)])

    def stop(self, *, force: bool) -> None:
        if sys.platform == "win32":
            self.survey()
        else:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._pid, signal.SIGKILL if force else signal.SIGTERM)
        if force or sys.platform == "win32":
            self._kill_known()

    def _kill_known(self) -> None:
        for process in self._known:
            import psutil

            with suppress(psutil.Error):
                process.kill()
