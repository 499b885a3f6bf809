"""Stopping a child process together with the processes that it has started."""

import os
import signal
import sys
import threading
from collections.abc import Collection
from contextlib import suppress
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import psutil
if sys.platform == "win32":
    from fourgate.system import windows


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
        try:
            _start_shell(self.SCRIPT, theirs)
        except OSError:
            os.close(ours)
            raise
        finally:
            os.close(theirs)
        return ours


_WATCHDOG = _Watchdog()


def _start_shell(script: str, stdin: int | None = None) -> None:
    """Run a script in a process group of its own, since a client kills the guard's whole group."""
    if sys.platform != "win32":
        files: list[tuple[Any, ...]]
        files = [(os.POSIX_SPAWN_OPEN, n, os.devnull, os.O_RDWR, 0) for n in (0, 1, 2)]
        files += [] if stdin is None else [(os.POSIX_SPAWN_DUP2, stdin, 0)]
        argv, path = ["fourgate-watchdog", "-c", script], os.environ.get("PATH", os.defpath)
        os.posix_spawn("/bin/sh", argv, {"PATH": path}, file_actions=files, setpgroup=0)


def _signal_group(group: int, number: int) -> bool:
    try:
        os.killpg(group, number)
    except (ProcessLookupError, PermissionError):
        return False
    return True


class ProcessTree:
    """A child that was started as the leader of its own process group, and the rest of that group.

    A descendant that has left the group is left alone, unless `survey` has noted it. If this
    process is killed, the group is stopped. End with `stop(force=True)` or `stop_within`.
    """

    def __init__(self, pid: int, *, as_job: bool = False) -> None:
        """On Windows only a job, which no process can leave, reaches what an ended child left."""
        self._pid = pid
        if sys.platform == "win32":
            self._job = windows.Job(pid) if as_job else None
        self._known: set[psutil.Process] = set()
        _WATCHDOG.update(add=[pid])

    def send_signal(self, number: int) -> None:
        """Call it while the child lives. Windows can only interrupt, whatever the signal was."""
        if sys.platform == "win32":
            windows.interrupt_group(self._pid)
        else:
            _signal_group(self._pid, number)

    def stop_within(self, seconds: float, *, ask_first: bool) -> None:
        """Kill what the child left of its group after a while, also if this process ends first.

        On Windows it is left alone, since nothing there names a group whose leader has gone.
        """
        if sys.platform != "win32" and _signal_group(self._pid, signal.SIGTERM if ask_first else 0):
            group = f"-- -{self._pid}"
            # It looks every second, because the number of a group that has ended may be used again.
            wait = f"while [ $((n += 1)) -le {seconds:.0f} ]; do sleep 1; kill -s 0 {group} || exit"
            with suppress(OSError):
                _start_shell(f"n=0; {wait}; done; kill -s KILL {group}")
        _WATCHDOG.update(remove=[self._pid])

    def survey(self) -> None:
        """Note all descendants, so that `stop` also reaches those that have left the group."""
        import psutil

        with suppress(psutil.Error):
            root = psutil.Process(self._pid)
            self._known.update([root, *root.children(recursive=True)])

    def stop(self, *, force: bool) -> None:
        if sys.platform == "win32":
            if self._job:
                self._job.kill()
            else:
                self.survey()
        else:
            _signal_group(self._pid, signal.SIGKILL if force else signal.SIGTERM)
        if force or sys.platform == "win32":
            self._kill_known()
            _WATCHDOG.update(remove=[self._pid])

    def _kill_known(self) -> None:
        for process in self._known:
            import psutil

            with suppress(psutil.Error):
                process.kill()
