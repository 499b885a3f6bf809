"""Imports Fourgate once, then forks a `python -m fourgate` for each request. See quick_start.py.

Usage: python -m support.fork_server SOCKET_NUMBER
"""

import atexit
import gc
import importlib
import json
import os
import runpy
import socket
import sys
from contextlib import suppress
from pathlib import Path

from support import timers

# Not these: they need an optional or a heavy library, or they run when they are imported.
LEFT_OUT = ("__main__", "_inprocess", "telemetry", "apprise", "_packs/", "postgres")
# The product imports these only when it needs them.
LIBRARIES = [
    *("anyio._backends._asyncio", "authlib.oauth2", "encodings.idna", "filelock", "httpcore"),
    *("httpx", "keyring", "platformdirs", "psutil"),
]


def preload():
    import pydantic

    import fourgate

    for name in LIBRARIES:
        importlib.import_module(name)
    for folder in map(Path, fourgate.__path__):
        for file in sorted(folder.rglob("*.py")):
            path = file.relative_to(folder.parent).with_suffix("").as_posix()
            if not any(part in path for part in LEFT_OUT):
                with suppress(ImportError):  # it is for another system, or a test will report it
                    importlib.import_module(path.removesuffix("/__init__").replace("/", "."))
    models = pydantic.BaseModel.__subclasses__()
    for model in models:
        models += model.__subclasses__()
        if model.__module__.startswith("fourgate."):
            model.model_rebuild(raise_errors=False)
    gc.freeze()  # or else each fork's collector would touch, and so copy, all of this memory


def wait_to_be_forked(connection):
    """Returns in each new process, with its request and its standard streams."""
    while True:
        request, streams, _, _ = socket.recv_fds(connection, 2**20, 3)
        if not request:
            os._exit(0)
        # The process in between exits at once, so that the test adopts the new one as its child.
        reader, writer = os.pipe()
        if not (between := os.fork()):
            if not (pid := os.fork()):
                os.close(reader)
                os.close(writer)
                return json.loads(request), streams
            os.write(writer, str(pid).encode())
            os._exit(0)
        os.waitpid(between, 0)
        connection.send(os.read(reader, 20))
        for descriptor in (reader, writer, *streams):
            os.close(descriptor)


def become_fourgate(request, streams):
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    if request["new_session"]:
        os.setsid()
    os.chdir(request["cwd"])
    os.environ.clear()
    os.environ.update(request["env"])
    sys.argv[1:] = request["arguments"]
    timers.apply()
    runpy.run_module("fourgate", run_name="__main__", alter_sys=True)


def exit_without_freeing(statuses):
    """Freeing each object would copy all of the shared memory, only to throw it away."""
    if statuses:
        with suppress(OSError, ValueError):
            sys.stdout.flush()
        os._exit(*statuses)


if __name__ == "__main__":
    atexit.register(exit_without_freeing, status := [])  # first, so that it runs last
    with socket.socket(fileno=int(sys.argv[1])) as tests:
        preload()
        job = wait_to_be_forked(tests)
    try:
        become_fourgate(*job)
    except SystemExit as end:
        if isinstance(end.code, int):
            status.append(end.code)
        raise
