"""Starting `python -m fourgate` without paying for its imports each time.

On Linux the process is forked from one that has made them (fork_server.py). It is still the test's
own child, with its own streams, environment, signals and exit status. Any other command, such as
`fourgate` in a shell, starts in the usual way.
"""

import ctypes
import inspect
import json
import os
import re
import socket
import subprocess
import sys
import threading
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from unittest import mock

from support import timers

FOURGATE = [sys.executable, "-m", "fourgate"]
PR_SET_CHILD_SUBREAPER = 36
PIPE_ENDS = ["p2cread", "p2cwrite", "c2pread", "c2pwrite", "errread", "errwrite"]


def _read_as_python_starts(env):
    """The variables that would come too late for a fork."""
    return {k: v for k, v in env.items() if re.match(r"PYTHON(?!_KEYRING)|LC_|LANG$|TZ$", k)}


@contextmanager
def forking_fourgate():
    """Within it, Popen forks Fourgate where it can. asyncio and the SDK's clients use Popen too."""
    usual = subprocess.Popen._execute_child

    def execute_child(process, *arguments):
        given = inspect.signature(usual).bind(process, *arguments).arguments
        if not server.can_start(given):
            return usual(process, *arguments)
        process.pid, process._child_created = server.fork(given), True
        return process._close_pipe_fds(*(given[end] for end in PIPE_ENDS))

    with (
        closing(_ForkServer()) as server,
        mock.patch.object(subprocess.Popen, "_execute_child", execute_child),
    ):
        yield


class _ForkServer:
    """The tests' end of fork_server.py, which it starts on first use."""

    def __init__(self):
        self._env = {name: value for name, value in os.environ.items() if name != timers.VARIABLE}
        self._lock = threading.Lock()
        self._process = None

    def close(self):
        if self._process:
            self._connection.close()
            self._process.communicate()

    def can_start(self, given):
        if sys.platform != "linux" or not isinstance(given["args"], list | tuple):
            return False
        unusual = ("executable", "preexec_fn", "pass_fds", "shell", "uid", "gid")
        return (
            [*map(str, given["args"][: len(FOURGATE)])] == FOURGATE
            and _read_as_python_starts(_env_in(given)) == _read_as_python_starts(self._env)
            and not any(given[option] for option in unusual)
            and given["process_group"] == -1
        )

    def fork(self, given):
        """The pid of the new process."""
        request = {
            "arguments": [*map(os.fsdecode, given["args"][len(FOURGATE) :])],
            "cwd": str(Path(given["cwd"] or ".").absolute()),
            "env": _env_in(given),
            "new_session": bool(given["start_new_session"]),
        }
        ends = [given[end] for end in ("p2cread", "c2pwrite", "errwrite")]
        streams = [own if end == -1 else end for own, end in enumerate(ends)]
        pid = None
        with self._lock, _adopting_orphans():
            if not self._process:
                self._start()
            with suppress(ConnectionError):
                socket.send_fds(self._connection, [json.dumps(request).encode()], streams)
                pid = self._connection.recv(20)
        assert pid, f"the fork server failed:\n{self._process.communicate()[1].decode()}"
        return int(pid)

    def _start(self):
        self._connection, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-m", "support.fork_server", str(theirs.fileno())],
                cwd=Path(__file__).parents[1],
                env=self._env,
                pass_fds=[theirs.fileno()],
                # Each fork keeps Python's view of these streams, which must be that of a pipe.
                **dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE),
            )


def _env_in(given):
    env = os.environ if given["env"] is None else given["env"]
    return {name: os.fsdecode(value) for name, value in env.items()}


@contextmanager
def _adopting_orphans():
    prctl = ctypes.CDLL(None).prctl
    prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    try:
        yield
    finally:
        prctl(PR_SET_CHILD_SUBREAPER, 0, 0, 0, 0)


def inherited():
    """What a client that filters the environment must pass on, for the timers and for a fork."""
    timer_settings = {name: value for name, value in os.environ.items() if name == timers.VARIABLE}
    return _read_as_python_starts(os.environ) | timer_settings
