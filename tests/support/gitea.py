"""A real Gitea, offline on loopback, with one repository and three kinds of access to it."""

import os
import secrets
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import httpx

from support.programs import require, run

REPOSITORY = "acme/app"
LABELS = ["bug", "p1"]
SETTINGS = """\
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
[security]
INSTALL_LOCK = true
[cron.update_checker]
ENABLED = false
"""


@dataclass(frozen=True)
class Gitea:
    url: str
    write_token: str
    read_token: str  # of another user, and good for reading issues only
    outsider_token: str  # may open issues, but has no write access to the repository

    def call(self, method, path, token, body=None):
        headers = {"Authorization": f"token {token}"}
        url = f"{self.url}/api/v1/{path}"
        return httpx.request(method, url, headers=headers, json=body, timeout=60, trust_env=False)


@contextmanager
def running_gitea(folder):
    """Keeps all of its state in `folder`."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    (folder / "app.ini").write_text(SETTINGS.format(port=port))
    program = [require("gitea"), "--work-path", folder, "--config", folder / "app.ini"]
    options = {"cwd": folder, "env": os.environ | {"HOME": str(folder)}}

    def token_of_new(user, scopes):
        admin = [*program, "admin", "user"]
        account = ["--email", f"{user}@example.com", "--password", secrets.token_hex()]
        run(
            *admin,
            "create",
            "--username",
            user,
            *account,
            "--must-change-password=false",
            **options,
        )
        token = run(*admin, "generate-access-token", "-u", user, "--scopes", scopes, **options)
        return token.split()[-1]

    run(*program, "migrate", **options)
    owner, name = REPOSITORY.split("/")
    gitea = Gitea(
        f"http://127.0.0.1:{port}",
        write_token=token_of_new(owner, "write:user,write:repository,write:issue"),
        read_token=token_of_new("reader", "read:issue"),
        outsider_token=token_of_new("outsider", "write:issue"),
    )
    with (
        (folder / "web.log").open("wb") as log,
        subprocess.Popen([*program, "web"], stdout=log, stderr=log, **options) as process,
    ):
        try:
            _wait_until_up(gitea, process, folder / "web.log")
            gitea.call("POST", "user/repos", gitea.write_token, {"name": name}).raise_for_status()
            for label in LABELS:
                path, body = f"repos/{REPOSITORY}/labels", {"name": label, "color": "#cc0000"}
                gitea.call("POST", path, gitea.write_token, body).raise_for_status()
            yield gitea
        finally:
            process.kill()


def _wait_until_up(gitea, process, log):
    patience = time.monotonic() + 120
    while process.poll() is None and time.monotonic() < patience:
        with suppress(httpx.TransportError):
            if gitea.call("GET", "version", gitea.write_token).is_success:
                return
        time.sleep(0.1)
    raise AssertionError(f"Gitea did not start:\n{log.read_text()}")
