"""Servers at a URL, and a guard in front of one."""

import subprocess
import sys

from support.rig import PATIENCE, ROOT, read_lines

BRIDGE = ROOT / "fixtures" / "servers" / "http_bridge.py"


class Served:
    """A program that prints its URL as its first line. Use it in a `with`."""

    def __init__(self, *command, **options):
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options)
        self.url = self.process.stdout.readline().strip()
        assert self.url.startswith("http://127.0.0.1:"), self.url
        self.port = self.url.split(":")[2].partition("/")[0]

    def __enter__(self):
        return self

    def __exit__(self, *exc_info):
        self.process.kill()
        self.process.wait(PATIENCE)
        self.process.stdout.close()


class Bridge(Served):
    """The rig's scripted server, over HTTP."""

    def __init__(self, rig, *flags):
        self._log = rig.folder / "http.jsonl"
        super().__init__(sys.executable, BRIDGE, "--log", self._log, *flags, "--", *rig.server)

    def requests(self, what=None):
        """What came over HTTP: all of it, or that with this verb or MCP method."""
        requests = read_lines(self._log)
        for request in requests:
            message = request["message"]
            request["what"] = (
                message.get("method") if isinstance(message, dict) else request["verb"]
            )
        return [request for request in requests if what in (None, request["what"])]


def guard_command(rig, url, *flags):
    command = rig.command(*flags, "--url", url)
    return command[: command.index("--")]


def guard_at(rig, url, *flags, greet=True, stateless=False, env=None, patch=None):
    """As `rig.start`, for a URL."""
    return rig.launch(guard_command(rig, url, *flags), greet, stateless, env, patch)
