"""What the parts of the relay share."""

import os
from collections.abc import Callable
from functools import partial
from itertools import count

from fourgate.core import Contracts, JsonObject, Reason
from fourgate.core.records import Record
from fourgate.core.tools import is_write
from fourgate.proxy._jsonrpc.framing import encode
from fourgate.proxy._jsonrpc.mcp import Era
from fourgate.proxy._jsonrpc.message import Message
from fourgate.proxy._jsonrpc.pending import Pending, Request
from fourgate.proxy._relay.actions import Action, Log, ToClient, ToServer, Wake, Warn


class RelayState:
    """What is known of the session, and the actions that the present event has called for."""

    def __init__(self, contracts: Contracts | None, clock: Callable[[], float]) -> None:
        self.contracts, self.clock = contracts, clock
        self.next_moment = count(1).__next__  # orders events more finely than a clock can
        self.actions: list[Action] = []
        self.asked_of_server = Pending()
        self.asked_of_client = Pending()
        self.definitions: dict[str, JsonObject] = {}  # of the listed tools that are not held
        self.client_roots: list[str] = []
        self.plain_reads: set[str] = set()  # those of them known to read, that have no contract
        self._writes: dict[str, bool] = {}
        # Neither side can guess these, so they never collide with its ids.
        self._own_ids = (f"fourgate-{os.urandom(4).hex()}-{n}" for n in count(1))

    def do(self, action: Action) -> None:
        self.actions.append(action)

    def to_client(self, frame: bytes) -> None:
        self.actions.append(ToClient(frame))

    def to_server(self, frame: bytes) -> None:
        self.actions.append(ToServer(frame))

    def log(self, record: Record, meta: JsonObject | None = None) -> None:
        self.actions.append(Log(record, meta))

    def warn(self, text: str) -> None:
        self.actions.append(Warn(text))

    def later(self, seconds: float, then: Callable[..., None], *arguments: object) -> None:
        self.actions.append(Wake(seconds, partial(then, *arguments)))

    def set_definitions(self, definitions: dict[str, JsonObject]) -> None:
        self.definitions, self._writes, self.plain_reads = definitions, {}, set()

    def is_write(self, tool: str) -> bool:
        """By its definition or, if there is none, by its name alone."""
        if tool not in self.definitions:
            return is_write({"name": tool})
        if tool not in self._writes:
            self._writes[tool] = is_write(self.definitions[tool])
            if not (self._writes[tool] or (self.contracts and self.contracts.of(tool))):
                self.plain_reads.add(tool)
        return self._writes[tool]

    def ask_server(
        self,
        era: Era,
        method: str,
        params: JsonObject,
        on_reply: Callable[[Message], None],
        on_lost: Callable[[Reason], None],
    ) -> Request:
        """Send the server a request of Fourgate's own. The client never sees its reply."""
        request = self._own_request(method, on_reply, on_lost)
        self.asked_of_server.add(request)
        self.to_server(encode(era.request(request.id, method, params)))
        return request

    def ask_client(
        self,
        method: str,
        params: JsonObject,
        on_reply: Callable[[Message], None],
        on_lost: Callable[[Reason], None],
    ) -> None:
        """Send the client a request of Fourgate's own. The server never sees its reply."""
        request = self._own_request(method, on_reply, on_lost)
        self.asked_of_client.add(request)
        self.to_client(encode(Era().request(request.id, method, params)))

    def _own_request(
        self, method: str, on_reply: Callable[[Message], None], on_lost: Callable[[Reason], None]
    ) -> Request:
        def keep_from_the_other_side(reply: Message) -> None:
            reply.drop()
            on_reply(reply)

        return Request(next(self._own_ids), method, keep_from_the_other_side, on_lost, own=True)

    @property
    def server_owes_client(self) -> bool:
        """Whether a reply is due. A subscription is a request that stays open by design."""
        return any(r.method != "subscriptions/listen" and not r.own for r in self.asked_of_server)
