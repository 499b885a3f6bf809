"""Where notifications arrive in tests: a receiver on loopback, and a stand-in for the desktop."""

import json
from contextlib import suppress
from http.server import BaseHTTPRequestHandler

from support.api import LoopbackServer


class Desktop:
    """A notifier in `folder` that notes its arguments. Put the folder first on PATH."""

    def __init__(self, folder):
        folder.mkdir(exist_ok=True)
        self.folder, self._notes = folder, folder / "shown.txt"
        for name in ("notify-send", "osascript"):
            (folder / name).write_text(f"#!/bin/sh\nprintf '%s\\0' \"$*\" >> '{self._notes}'\n")
            (folder / name).chmod(0o755)

    @property
    def shown(self):
        return self._notes.read_text("utf-8").split("\0")[:-1] if self._notes.exists() else []


class Receiver(LoopbackServer):
    """Takes what Apprise sends to `url`. One that is `dead` answers nothing."""

    def __init__(self, dead=False):
        super().__init__(_Handler)
        self.url = f"json://127.0.0.1:{self.server_port}/planted-hook"
        self.received, self.dead = [], dead


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.received.append(f"{body['title']} {body['message']}")
        if self.server.dead:
            self.server.closing.wait()
        with suppress(OSError):  # the sender may have given up
            self.send_response(200)
            self.end_headers()

    def log_message(self, *_):
        pass
