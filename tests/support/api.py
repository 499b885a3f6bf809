"""A system of record for tests: a small HTTP API on loopback."""

import json
import threading
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Request:
    path: str  # as it was sent, with the query
    headers: Message  # looked up in any case
    method: str = "GET"
    body: bytes = b""


@dataclass
class Reply:
    """`body` is bytes, an iterator of bytes (sent as they come), or a value to send as JSON."""

    status: int = 200
    body: object = b""
    headers: dict = field(default_factory=dict)
    delay: float = 0  # seconds


class LoopbackServer(ThreadingHTTPServer):
    """Serves on a free port for as long as it is entered. `closing` wakes a handler that waits."""

    def __init__(self, handler):
        super().__init__(("127.0.0.1", 0), handler)
        self.closing = threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()


class Api(LoopbackServer):
    """Serves `records` by path, and 404 for the rest. Assign to `answer` to reply otherwise."""

    request_queue_size = 1024

    def __init__(self, tls=None):
        super().__init__(_Handler)
        if tls:
            self.socket = tls.wrap_socket(
                self.socket, server_side=True, do_handshake_on_connect=False
            )
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.records = {}
        self.requests = []
        self.connections = 0

    def answer(self, request):
        if request.path in self.records:
            return Reply(200, self.records[request.path])
        return Reply(404, {"message": "not found"})


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        self.server.connections += 1
        with suppress(OSError):  # a client may hang up whenever it likes
            super().handle()

    def do_GET(self):
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.requestline.split()[1], self.headers, self.command, sent)
        self.server.requests.append(request)
        reply = self.server.answer(request)
        if self.server.closing.wait(reply.delay):
            self.close_connection = True
            return
        if isinstance(reply.body, Iterator):
            chunks, framing = reply.body, {"Connection": "close"}
        else:
            body = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
            chunks, framing = [body], {"Content-Length": str(len(body))}
        self.send_response(reply.status)
        for name, value in {"Content-Type": "application/json", **framing, **reply.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        for chunk in chunks:
            self.wfile.write(chunk)

    do_POST = do_PATCH = do_DELETE = do_GET

    def log_message(self, *args):
        pass
