"""What the parts of the relay share: the two directions, and the actions gathered so far."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count

from fourgate.core import Json, JsonObject, Reason, Record
from fourgate.proxy._jsonrpc.framing import encode
from fourgate.proxy._jsonrpc.mcp import Era
from fourgate.proxy._jsonrpc.message import Passage, object_at
from fourgate.proxy._jsonrpc.pending import Pending, Request
from fourgate.proxy._relay.actions import Action, Log, ToClient, ToServer, Wake, Warn


@dataclass(eq=False, slots=True)
class ToolRequest:
    """A client's tools/call, until it is sent, held or withdrawn."""

    passage: Passage
    tool: str
    continues: bool = False  # it brings the input that an earlier request was asked for
    on_withdrawn: Callable[[], None] | None = None

    @property
    def arguments(self) -> Json:
        arguments = self.passage.params.get("arguments")
        return {} if arguments is None else arguments

    @property
    def meta(self) -> JsonObject:
        return object_at(self.passage.params, "_meta")


class Link:
    def __init__(self, clock: Callable[[], float]) -> None:
        self.clock = clock
        self.actions: list[Action] = []
        self.asked_of_server = Pending()
        self.asked_of_client = Pending()
        self.unsent: set[ToolRequest] = set()
        self.definitions: dict[str, JsonObject] = {}  # of the listed tools that are not held
        self.client_roots: list[str] = []
        # The client cannot guess these, so they never collide with its ids.
        self._own_ids = (f"fourgate-{os.urandom(4).hex()}-{n}" for n in count(1))

    def to_client(self, frame: bytes) -> None:
        self.actions.append(ToClient(frame))

    def to_server(self, frame: bytes) -> None:
        self.actions.append(ToServer(frame))

    def log(self, record: Record, meta: JsonObject | None = None) -> None:
        self.actions.append(Log(record, meta))

    def warn(self, text: str) -> None:
        self.actions.append(Warn(text))

    def later(self, seconds: float, then: Callable[[], None]) -> None:
        self.actions.append(Wake(seconds, then))

    def ask(
        self,
        era: Era,
        method: str,
        params: JsonObject,
        on_reply: Callable[[Passage], None],
        on_lost: Callable[[Reason], None],
    ) -> Request:
        """Send the server a request of Fourgate's own."""

        def keep_from_client(passage: Passage) -> None:
            passage.drop()
            on_reply(passage)

        request = Request(next(self._own_ids), method, keep_from_client, on_lost, own=True)
        self.asked_of_server.add(request)
        self.to_server(encode(era.request(request.id, method, params)))
        return request

    @property
    def server_owes_client(self) -> bool:
        """Whether a reply is due. A subscription is a request that stays open by design."""
        return any(r.method != "subscriptions/listen" and not r.own for r in self.asked_of_server)
