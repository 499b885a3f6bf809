"""One frame on its way to the server, and the answers that are owed for it."""

import asyncio

from fourgate.core import Json, JsonObject
from fourgate.proxy._jsonrpc.framing import parse
from fourgate.proxy._jsonrpc.mcp import CAPABILITIES_KEY, STATELESS_VERSION, VERSION_KEY
from fourgate.proxy._jsonrpc.message import object_at
from fourgate.proxy._jsonrpc.pending import Pending, Request
from fourgate.proxy._transports.http.endpoint import Stream

_READS = ("ping", "resources/read", "prompts/get", "completion/complete")


class Exchange:
    """A frame from the client, from when it is queued until its last answer has come."""

    task: "asyncio.Task[None]"

    def __init__(self, frame: bytes) -> None:
        document = parse(frame)
        self.body = frame.rstrip(b"\r\n")
        # A batch has neither a method nor params of its own.
        message = document if isinstance(document, dict) else {}
        self.method: str = str(message.get("method", ""))
        self.params = object_at(message, "params")
        meta = object_at(self.params, "_meta")
        # The stateless revision that it is sent in, or None in the handshake era.
        self.version: Json = meta.get(VERSION_KEY)
        if self.version is None and (CAPABILITIES_KEY in meta or self.method == "server/discover"):
            self.version = STATELESS_VERSION
        self.owed = Pending()
        self.writes = False
        for member in messages_in(document):
            self.writes |= member.get("method") == "tools/call"
            if "method" in member and "id" in member:
                self.owed.add(Request(member["id"], str(member["method"])))
        self.ids = self.owed_ids
        self.stream = Stream()
        self.posted = False
        self.settled = asyncio.Event()  # it is answered, has failed or was cancelled

    @property
    def owed_ids(self) -> tuple[Json, ...]:
        return tuple(request.id for request in self.owed)

    @property
    def is_response(self) -> bool:
        return not (self.method or self.ids or self.writes)

    @property
    def is_subscription(self) -> bool:
        return self.method == "subscriptions/listen"

    @property
    def only_reads(self) -> bool:
        return self.method in _READS or self.method.endswith("/list")

    def is_answered_without_id(self, message: JsonObject) -> bool:
        """Whether the message is the one request's whole answer: an error that lacks its id."""
        # The Python SDK's 1.x servers put this text where the id belongs.
        has_no_id = message.get("id") in (None, "server-error") and "error" in message
        is_whole_answer = not self.stream.connections
        return has_no_id and is_whole_answer and len(self.ids) == len(self.owed_ids) == 1

    def take_answer(self, message: JsonObject) -> bool:
        """Whether the message ends one of the requests, which is then no longer owed."""
        if self.is_subscription and message.get("method") == "notifications/cancelled":
            return bool(self.owed.take(object_at(message, "params").get("requestId")))
        return bool(message.keys() & {"result", "error"} and self.owed.take(message.get("id")))

    def close_in(self, seconds: float) -> None:
        """Nobody waits for this any longer. Hang up soon, unless the server does."""
        self.settled.set()
        timer = asyncio.get_running_loop().call_later(seconds, self.task.cancel)
        self.task.add_done_callback(lambda _: timer.cancel())


def messages_in(document: object) -> list[JsonObject]:
    members = document if isinstance(document, list) else [document]
    return [member for member in members if isinstance(member, dict)]
