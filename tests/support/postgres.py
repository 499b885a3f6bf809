"""A real PostgreSQL server on loopback, from Debian's package or from PATH."""

import os
import shutil
import socket
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from support.programs import require, run

PASSWORD = "owner-password"


def _program(name):
    debian = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))
    return debian[-1] if debian else require(name)


@contextmanager
def running_postgres():
    """Gives the connection string of a superuser."""
    with TemporaryDirectory() as folder, socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
        probe.close()
        Path(folder, "password").write_text(PASSWORD)
        options = {"cwd": folder}
        if hasattr(os, "geteuid") and os.geteuid() == 0:  # PostgreSQL refuses to run as root
            shutil.chown(folder, "nobody")
            options["user"] = "nobody"
        login = ["-U", "owner", "-A", "scram-sha-256", "--pwfile", "password"]
        run(_program("initdb"), "-D", "data", "-E", "UTF8", "--no-locale", "-N", *login, **options)
        control = [_program("pg_ctl"), "-D", "data", "-l", "log", "-w"]
        run(*control, "-o", f"-p {port} -h 127.0.0.1 -k ''", "start", **options)
        try:
            yield f"postgresql://owner:{PASSWORD}@127.0.0.1:{port}/postgres"
        finally:
            run(*control, "-m", "immediate", "stop", **options)
