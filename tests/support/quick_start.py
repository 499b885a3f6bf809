"""Starting `python -m fourgate` without paying for its imports each time.

On Linux the process is forked from one that has made them (fork_server.py). It is still the test's
own child, with its own streams, environment, signals and exit status. Any other command, and any
command that goes through a shell or an SDK's client, starts in the usual way.
"""

import ctypes
import json
import os
import re
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

from support import timers

FOURGATE = [sys.executable, "-m", "fourgate"]
PR_SET_CHILD_SUBREAPER = 36

_server = None


def _read_as_python_starts(env):
    return {k: v for k, v in env.items() if re.match(r"PYTHON(?!_KEYRING)|LC_|LANG$|TZ$", k)}


class ForkServer:
    """While it is open, `Process` forks from it. Its own process starts on first use."""

    def __init__(self):
        self._env = {name: value for name, value in os.environ.items() if name != timers.VARIABLE}
        self._lock = threading.Lock()
        self._process = None

    def __enter__(self):
        global _server  # noqa: PLW0603
        _server = self if sys.platform == "linux" else None

    def __exit__(self, *exc_info):
        global _server  # noqa: PLW0603
        _server = None
        if self._process:
            self._connection.close()
            self._process.communicate()

    def can_start(self, command, env):
        same_python = _read_as_python_starts(env) == _read_as_python_starts(self._env)
        return command[:3] == FOURGATE and same_python

    def fork(self, streams, **request):
        """The pid of the new process."""
        with self._lock, _adopting_orphans():
            if not self._process:
                self._start()
            pid = None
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


@contextmanager
def _adopting_orphans():
    prctl = ctypes.CDLL(None).prctl
    prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    try:
        yield
    finally:
        prctl(PR_SET_CHILD_SUBREAPER, 0, 0, 0, 0)


class Process(subprocess.Popen):
    """A Popen that forks Fourgate where it can. It takes only streams, `cwd` and `env`."""

    def __init__(self, command, *, stdin=None, stdout, stderr, cwd=None, env=None, encoding=None):
        self._request = {
            "arguments": [*map(str, command[3:])],
            "cwd": str(Path(cwd or ".").absolute()),
            "env": {name: str(value) for name, value in (env or os.environ).items()},
        }
        streams = {"stdin": stdin or subprocess.DEVNULL, "stdout": stdout, "stderr": stderr}
        super().__init__(command, cwd=cwd, env=env, encoding=encoding, **streams)

    def _execute_child(self, command, *rest):
        if not (_server and _server.can_start(command, self._request["env"])):
            return super()._execute_child(command, *rest)
        stdin, _, _, stdout, _, stderr = pipe_ends = rest[9:15]
        self.pid = _server.fork([stdin, stdout, stderr], **self._request)
        self._child_created = True
        return self._close_pipe_fds(*pipe_ends)


def completed(command, **options):
    """As `subprocess.run`, with no input, and with the output captured as text."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with Process(command, encoding="utf-8", **pipes, **options) as process:
        try:
            output = process.communicate()
        finally:
            process.kill()  # if the test's time ran out
    return subprocess.CompletedProcess(command, process.returncode, *output)
