"""What the demo's sessions run on: the tracker's server, its read API and a guard."""

import json
import os
import socket
import subprocess
import sys
import threading
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import ThreadingTCPServer

from fourgate.proxy import Command, Session, connect

FOURGATE = [sys.executable, "-m", "fourgate"]
SERVER = [sys.executable, "-I", str(Path(__file__).with_name("server.py"))]
LABEL = "demo-tracker"


@dataclass(frozen=True)
class Stage:
    """The demo's folder of issues and pins, and its log."""

    scratch: Path
    log: Path

    @property
    def store(self) -> Path:
        return self.scratch / "issues.json"

    @property
    def pin_flags(self) -> list[str]:
        return ["--server", LABEL, "--pins", str(self.scratch / "pins")]

    def issues(self) -> dict[str, object]:
        return json.loads(self.store.read_bytes()) if self.store.exists() else {}

    def verdicts(self) -> list[str]:
        """The status of each outcome record so far."""
        records = map(json.loads, self.log.read_bytes().splitlines())
        return [record["status"] for record in records if "status" in record]

    @asynccontextmanager
    async def session(
        self, guard_flags: list[str] | None, *, mode: str, release: int = 1
    ) -> AsyncIterator[Session]:
        """A session with the tracker's server: through a guard, unless `guard_flags` is None."""
        os.environ.update(
            FOURGATE_DEMO_STORE=str(self.store),
            FOURGATE_DEMO_MODE=mode,
            FOURGATE_DEMO_RELEASE=str(release),
        )
        launch = SERVER
        if guard_flags is not None:
            own = [*self.pin_flags, "--log", str(self.log)]
            launch = [*FOURGATE, "guard", *own, *guard_flags, "--", *SERVER]
        async with connect(Command(launch, stderr=subprocess.DEVNULL)) as session:
            yield session

    @contextmanager
    def contracts(self, *, reachable: bool) -> Iterator[Path]:
        """A contract for create_issue, which reads back from the tracker's API on loopback."""
        with self._api() if reachable else _closed_port() as port:
            contract = {
                "extract": {
                    "record_id": {"source": "result", "path": "result.structuredContent.id"},
                    "title": {"source": "arguments", "path": "title"},
                },
                "readback": {
                    "type": "http",
                    "url_template": f"http://127.0.0.1:{port}/issues/{{record_id}}",
                    "expected_fields": {"title": "title"},
                    "missing_statuses": [404],
                    "attempts": 1,
                },
            }
            path = self.scratch / "runtime.json"
            document = {"contract_version": 1, "tools": {"create_issue": contract}}
            path.write_text(json.dumps(document), encoding="utf-8")
            yield path

    @contextmanager
    def _api(self) -> Iterator[int]:
        issues = self.issues

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                issue = issues().get(self.path.removeprefix("/issues/"))
                self.send_response(200 if issue else 404)
                self.end_headers()
                self.wfile.write(json.dumps(issue).encode())

            def log_message(self, format: str, *args: object) -> None:
                """The demo tells its own story."""

        with ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
            threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
            try:
                yield server.server_address[1]
            finally:
                server.shutdown()


@contextmanager
def _closed_port() -> Iterator[int]:
    # Bound but not listening: connections are refused, and nobody else can take the port.
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield reserved.getsockname()[1]
