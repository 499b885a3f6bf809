"""A server's process, from its early start until the relay takes it over."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]  # `signal`, without its slow enums
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Collection, Iterator, Sequence
    from subprocess import Popen
    from typing import IO, TypeAlias

    Server: TypeAlias = "Popen[bytes] | Spawned"

_SIGKILL = 9  # `signal` has no name for it on Windows


class Spawned:
    """What `start_server` gives, as far as the relay uses it, without importing `subprocess`."""

    pid: int
    stdin: IO[bytes]
    stdout: IO[bytes]
    returncode: int | None = None

    def __init__(self, launch: Sequence[str], withheld: Collection[str]) -> None:
        """Raises OSError, or NotImplementedError where Python cannot start a session this way."""
        if sys.platform == "win32":
            raise NotImplementedError
        closings = [(os.POSIX_SPAWN_CLOSE, each) for each in _inherited_descriptors()]
        (its_input, to_it), (from_it, its_output) = os.pipe(), os.pipe()
        pipes = [(os.POSIX_SPAWN_DUP2, its_input, 0), (os.POSIX_SPAWN_DUP2, its_output, 1)]
        environment = {name: value for name, value in os.environ.items() if name not in withheld}
        ignored_by_python = [_signal.SIGPIPE, _signal.SIGXFSZ]
        try:
            self.pid = os.posix_spawnp(
                launch[0],
                [*launch],
                environment,
                file_actions=[*pipes, *closings],
                setsid=True,
                setsigdef=ignored_by_python,
            )
        except BaseException:
            os.close(to_it)
            os.close(from_it)
            raise
        finally:
            os.close(its_input)
            os.close(its_output)
        self.stdin, self.stdout = os.fdopen(to_it, "wb", 0), os.fdopen(from_it, "rb", 0)

    def wait(self) -> int:
        try:
            self.returncode = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
        except ChildProcessError:  # the client ignores SIGCHLD, so the status is lost
            self.returncode = self.returncode or 0
        return self.returncode


def _inherited_descriptors() -> Iterator[int]:
    """Those that the client left open in the guard, besides stdio."""
    for descriptor in map(int, os.listdir("/dev/fd")):
        try:
            if descriptor > 2 and os.get_inheritable(descriptor):
                yield descriptor
        except OSError:
            pass  # it was the listing's own


def start(launch: Sequence[str], withheld: Collection[str]) -> Server:
    """Until the relay takes over, a signal ends the guard and reaches the server too.

    Raises OSError.
    """
    server: Server | None = None

    def pass_on(number: int) -> None:
        if server:
            _signal_group(server, number)
        os._exit(128 + number)

    came_meanwhile: list[int] = []
    _on_stop_signals(came_meanwhile.append)
    try:
        server = _launch(launch, withheld)
    finally:
        _on_stop_signals(pass_on)
        for number in came_meanwhile:
            pass_on(number)
    return server


def _launch(launch: Sequence[str], withheld: Collection[str]) -> Server:
    try:
        if "{python}" not in launch:
            return Spawned(launch, withheld)
    except NotImplementedError:
        pass
    from fourgate.system import start_server

    return start_server(launch, withheld)


def _on_stop_signals(handle: Callable[[int], None]) -> None:
    if sys.platform != "win32":
        for number in (_signal.SIGINT, _signal.SIGTERM, _signal.SIGHUP):
            _signal.signal(number, lambda number, _: handle(number))


def stop(server: Server) -> None:
    """Ask it to end, and kill it if it has not done so after a second."""
    import threading

    for pipe in filter(None, [server.stdin, server.stdout]):
        pipe.close()
    _signal_group(server, _signal.SIGTERM)
    killer = threading.Timer(1, _signal_group, [server, _SIGKILL])
    killer.start()
    server.wait()
    killer.cancel()


def _signal_group(server: Server, number: int) -> None:
    """The process may be only a launcher, with the real server in its group."""
    try:
        if sys.platform == "win32":
            os.kill(server.pid, number)  # there, these signals end the process at once
        elif server.returncode is None:
            os.killpg(server.pid, number)
    except OSError:
        pass  # it has ended
