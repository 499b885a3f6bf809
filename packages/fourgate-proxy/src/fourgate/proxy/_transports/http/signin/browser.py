"""Sending a person to the authorization server, and meeting their browser when it comes back."""

import asyncio
import os
import socket
import subprocess
import sys
import threading
from collections.abc import Mapping
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any, Self
from urllib.parse import parse_qsl, urlsplit

from fourgate.proxy._transports.http.signin.options import SignInError, Terminal
from fourgate.system import OWN_GROUP

CONSENT_SECONDS = 600.0
UNATTENDED_SECONDS = 30.0
POLL_SECONDS = 0.05

_OPEN = "import sys, webbrowser; sys.exit(not webbrowser.get().open(sys.argv[1]))"
_BY_HAND = (
    "Open that address in a browser. If the browser is on another machine, it will end at a page "
    "that does not load: paste the address of that page here."
)


class Callback(ThreadingTCPServer):
    """A listener on loopback for the browser's return. Use it in a `with`."""

    daemon_threads = True
    allow_reuse_address = sys.platform != "win32"  # where it would let two programs share a port

    def __init__(self, redirect_uri: str | None) -> None:
        parts = urlsplit(redirect_uri or "")
        address = "127.0.0.1"
        if parts.hostname == "::1":
            address, self.address_family = "::1", socket.AF_INET6
        try:
            super().__init__((address, parts.port or 0), _Page)
        except OSError as error:
            raise SignInError(f"the redirect's port cannot be used ({error.strerror})") from None
        self.uri = redirect_uri or f"http://127.0.0.1:{self.server_address[1]}/callback"
        self._state: str | None = None
        self._response: dict[str, str] | None = None

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(POLL_SECONDS,), daemon=True).start()
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.shutdown()
        self.server_close()

    def handle_error(self, request: Any, client_address: Any) -> None:
        """Browsers drop connections freely, which is not worth a traceback."""

    def accept(self, address: str) -> bool:
        """Take the address that the browser came to, if it answers the request that is open."""
        response = dict(parse_qsl(address.partition("?")[2].partition("#")[0]))
        if self._state is None or response.get("state") != self._state:
            return False
        self._response = self._response or response
        return True

    async def visit(
        self, url: str, state: str, environment: Mapping[str, str], terminal: Terminal | None
    ) -> dict[str, str]:
        """Have the person open `url`. Returns the query that their browser comes back with."""
        self._state = state
        if terminal:
            terminal.say(f"Sign in at this address:\n\n  {url}\n")
        browser = _open(url, environment) if not terminal or terminal.use_browser else None
        with suppress(TimeoutError):
            async with asyncio.timeout(CONSENT_SECONDS):
                while self._response is None and browser and not browser.returncode:
                    await asyncio.sleep(POLL_SECONDS)
                if self._response is None:
                    if not terminal:
                        raise SignInError("no browser can be opened here")
                    await self._wait_without_browser(terminal)
        if self._response is None:
            raise SignInError("the time for signing in ran out")
        return self._response

    async def _wait_without_browser(self, terminal: Terminal) -> None:
        terminal.say(_BY_HAND)
        while self._response is None and (line := terminal.typed_line()) is not None:
            if line.strip() and not self.accept(line.strip()):
                terminal.say("That is not where this sign-in ended. Paste the whole address.")
            await asyncio.sleep(POLL_SECONDS)
        # With no input this is probably a script, though a browser may still come to the listener.
        async with asyncio.timeout(UNATTENDED_SECONDS):
            while self._response is None:
                await asyncio.sleep(POLL_SECONDS)


class _Page(BaseHTTPRequestHandler):
    """What the browser shows at the end. It repeats nothing from the address."""

    server: Callback
    timeout = 10

    def do_GET(self) -> None:
        if self.server.accept(self.path):
            status, text = 200, b"Fourgate has your answer. You can close this page."
        else:
            status, text = 400, b"This is not the sign-in that Fourgate is waiting for."
        self.send_response(status)
        self.send_header("Content-Type", "text/plain")
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text)

    def log_message(self, format: str, *args: Any) -> None:
        """The address holds the authorization code, so it is not logged."""


def _open(url: str, environment: Mapping[str, str]) -> "subprocess.Popen[bytes] | None":
    """Start the browser. The process exits with an error if there is none."""
    if os.environ.get("CI") and not os.environ.get("BROWSER"):
        return None
    # `webbrowser` runs in a process of its own, because the browser would inherit the guard's
    # stdin and stdout, which carry the protocol. Without TERM it picks no text-mode browser.
    process = subprocess.Popen(
        [sys.executable, "-I", "-c", _OPEN, url],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env={name: value for name, value in environment.items() if name != "TERM"},
        **OWN_GROUP,
    )
    # It may last as long as the browser does, so nothing else waits for it.
    threading.Thread(target=process.wait, daemon=True).start()
    return process
