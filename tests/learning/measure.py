"""`--learn` on published servers. It needs Linux, and FOURGATE_CORPUS.

    python tests/learning/measure.py verdicts [NAME...]    lost writes caught, and wrong verdicts
    python tests/learning/measure.py state [NAME...]       reads that changed a server's state

The servers are the corpus's six, and those of the *_servers.py files here. Each prints
one line of JSON.
"""

import asyncio
import hashlib
import json
import os
import runpy
import shlex
import socket
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.request import urlopen

SERVERS = Path(os.environ["FOURGATE_CORPUS"], "servers")
sys.path[:0] = [str(SERVERS), str(Path(__file__).parents[1])]

import board_servers  # noqa: E402, F401
import corpus  # noqa: E402
import record_servers  # noqa: E402, F401
import tracker_servers  # noqa: E402, F401
import work_servers  # noqa: E402, F401
from more_servers import UNUSUAL  # noqa: E402

from fourgate.core.tools import is_write  # noqa: E402
from fourgate.proxy.learning import LearnedStore, Learner  # noqa: E402
from support.programs import conda_bin, npm_modules, pypi_bin  # noqa: E402

FOURGATE = Path(sys.executable).with_name("fourgate")


def link_programs(name, cache):
    """Lay the server's programs out as the corpus expects, from the cache that all tests share."""
    server, home = corpus.SERVERS[name], cache / name
    home.mkdir()
    if server.pip:
        python = "" if server.python == "3.11" else server.python
        program = pypi_bin(server.pip.split(), server.command.split()[0], python=python)
        (home / "venv").symlink_to(program.parents[1])
    if server.npm:
        (home / "node_modules").symlink_to(npm_modules(server.npm))
    if server.conda:
        program = conda_bin(server.conda, server.backend.partition(" ")[0] or "node")
        (home / "conda").symlink_to(program.parents[1])


def verdicts(name, cache):
    measure = runpy.run_path(str(SERVERS / "measure.py"))["measure"]
    return measure(FOURGATE, cache, ["--learn"], name, UNUSUAL.get(name))


def snapshot(name, folder):
    """The server's files or, where a database has them open, the database's count of changes."""
    if name == "redis":
        with socket.create_connection(("127.0.0.1", 6379)) as redis:
            redis.sendall(b"INFO persistence\r\n")
            return redis.recv(65536).partition(b"rdb_changes_since_last_save:")[2].split()[0]
    if name == "meilisearch":  # it makes each change as a task
        with urlopen("http://127.0.0.1:7700/tasks") as tasks:
            return json.load(tasks)["total"]
    files = (path for part in ("data", "home") for path in (folder / part).rglob("*"))
    return {path: path.is_file() and hashlib.sha256(path.read_bytes()).digest() for path in files}


def state(name, cache):
    """Learn for four rounds, with a snapshot on each side of every read."""
    reads, changed = [], []
    with TemporaryDirectory() as scratch, corpus.started(name, cache, scratch) as client:
        folder, tools = Path(scratch).resolve(), {tool["name"]: tool for tool in client.tools}

        async def read(tool, arguments):
            before, result = snapshot(name, folder), client.call(tool, arguments)
            reads.append(tool)
            changed.extend([tool] * (snapshot(name, folder) != before))
            return {"result": result}

        async def call(tool, arguments):
            watch = is_write(tools[tool]) and await learner.watch(tool, arguments, tools)
            result = client.call(tool, arguments)
            if watch:
                await watch.finish(result, lambda: False)
            return result

        learner = Learner(LearnedStore(name, folder / "pins"), read, print)
        for n in range(4):
            workload = corpus.SERVERS[name].workload(n, folder / "data")
            corpus.play(workload, lambda tool, arguments: asyncio.run(call(tool, arguments)))
    return {"reads": len(reads), "changed": changed}


def main(job, *names):
    names = names or [*corpus.SERVERS]
    if cache := os.environ.get("LINKED_PROGRAMS"):
        for name in names:
            figures = {"verdicts": verdicts, "state": state}[job](name, cache)
            print(json.dumps({"server": name, **figures}), flush=True)
        return 0
    with TemporaryDirectory() as cache:
        for name in names:  # installing needs the network, which the servers must not have
            link_programs(name, Path(cache))
        again = shlex.join([sys.executable, __file__, job, *names])
        isolated = ["unshare", "-rn", "sh", "-c", f"ip link set lo up && exec {again}"]
        env = os.environ | {"LINKED_PROGRAMS": cache}
        return subprocess.run(isolated, env=env, check=False).returncode


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if sys.argv[1:2] in (["verdicts"], ["state"]) else __doc__)
