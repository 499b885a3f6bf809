"""Everything that differs between Linux, macOS and Windows."""

import asyncio
import os
import select
import shutil
import signal
import stat
import subprocess
import sys
import threading
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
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


class _Watchdog:
    """A shell that stops the process groups which this process leaves behind if it is killed.

    It is told the whole list at each change, and acts on the last one when its input ends.
    """

    SCRIPT = (
        'while read -r line; do left=$line; done; [ -z "$left" ] && exit; '
        "kill -s TERM -- $left; sleep 1; kill -s KILL -- $left"
    )

    def __init__(self) -> None:
        self._groups: set[int] = set()
        self._input: int | None = None
        self._lock = threading.Lock()

    def update(self, add: Collection[int] = (), remove: Collection[int] = ()) -> None:
        # Where there is no shell, or it was killed, the work goes on without it.
        with self._lock, suppress(OSError):
            self._groups = self._groups.union(add).difference(remove)
            if sys.platform != "win32":
                self._input = self._start() if self._input is None else self._input
                os.write(self._input, " ".join(f"-{n}" for n in self._groups).encode() + b"\n")

    def _start(self) -> int:
        theirs, ours = os.pipe()
        files: list[tuple[Any, ...]] = [(os.POSIX_SPAWN_DUP2, theirs, 0)]
        files += [(os.POSIX_SPAWN_OPEN, n, os.devnull, os.O_WRONLY, 0) for n in (1, 2)]
        argv, path = ["fourgate-watchdog", "-c", self.SCRIPT], os.environ.get("PATH", os.defpath)
        try:
            # In a group of its own, because a client kills the guard's whole group.
            os.posix_spawn("/bin/sh", argv, {"PATH": path}, file_actions=files, setpgroup=0)
        except OSError:
            os.close(ours)
            raise
        finally:
            os.close(theirs)
        return ours


_WATCHDOG = _Watchdog()


def _groups_below(pid: int) -> Iterator[int]:
    """The process groups of the descendants. Only Linux has a list that is this cheap to read."""
    parents = [pid]
    while parents:
        with suppress(OSError):  # any of them may end meanwhile
            for thread in Path(f"/proc/{parents.pop()}/task").iterdir():
                children = [int(word) for word in (thread / "children").read_bytes().split()]
                parents += children
                yield from map(os.getpgid, children)


def _signal_group(group: int, number: int) -> bool:
    try:
        os.killpg(group, number)
    except (ProcessLookupError, PermissionError):
        return False
    return True


class ProcessTree:
    """A child started with OWN_GROUP, and all that it started. It ends with `stop(force=True)`."""

    def __init__(self, pid: int) -> None:
        self._pid = pid
        self._known: set[psutil.Process] = set()
        self._strays: set[int] = set()  # the other groups that descendants have made
        _WATCHDOG.update(add=[pid])

    def track(self) -> None:
        """Call often: after a crash, nothing leads to a descendant that has left the group."""
        strays = {*_groups_below(self._pid), *self._strays} - {self._pid}
        # The number of a group that has ended may be given to a stranger.
        strays = {group for group in strays if _signal_group(group, 0)}
        if strays != self._strays:
            _WATCHDOG.update(add=strays, remove=self._strays - strays)
            self._strays = strays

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
            for group in (self._pid, *self._strays):
                _signal_group(group, signal.SIGKILL if force else signal.SIGTERM)
        if force or sys.platform == "win32":
            self._kill_known()
            _WATCHDOG.update(remove=[self._pid, *self._strays])

    def _kill_known(self) -> None:
        for process in self._known:
            import psutil

            with suppress(psutil.Error):
                process.kill()
