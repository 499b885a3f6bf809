"""The engine inside the caller's program, where a request is a coroutine and not a line.

The engine hears each request and each result as a frame. The request itself is still made by the
caller's own task, so progress, cancellation, context and exceptions need no translation.
"""

import asyncio
import atexit
import json
from collections.abc import Awaitable, Callable, Collection, Coroutine, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from typing import Protocol

import anyio

from fourgate.core import Json, JsonObject, Reason
from fourgate.proxy._jsonrpc.framing import Frame, Unanswered, encode
from fourgate.proxy._jsonrpc.mcp import INTERNAL_ERROR, error_response, notification
from fourgate.proxy._relay.actions import Warn
from fourgate.proxy._runtime.engine import Engine
from fourgate.proxy._runtime.log import LogWriter
from fourgate.proxy._settings import Settings
from fourgate.proxy._transports.base import ServerError, Upstream

CANCELLED = "notifications/cancelled"
CHECK_PATIENCE = 30.0


class Peer(Protocol):
    """The SDK's session, below the gates."""

    async def ask(self, method: str, params: JsonObject) -> JsonObject:
        """Make a request of Fourgate's own."""

    def announce(self, method: str, params: JsonObject | None) -> None:
        """Hand the session a notification."""

    @property
    def can_elicit(self) -> bool:
        """Whether the session was given a way to ask its user."""

    async def elicit(self, request_id: Json, params: JsonObject) -> JsonObject:
        """Ask the user a question of Fourgate's own."""

    def why_unanswered(self, error: Exception) -> Reason | None:
        """None if the exception is the server's own answer."""

    def timeout_error(self, method: str) -> Exception: ...

    def closed_error(self) -> Exception: ...


@dataclass(slots=True)
class _Exchange:
    """What the engine has done with one of the caller's requests."""

    moved: asyncio.Event = field(default_factory=asyncio.Event)
    admitted: bool = False
    # Why the gate could not list the tools. A call that is held for that raises it, since it is
    # what a caller reconnects or signs in on.
    cause: Exception | None = None
    reply: JsonObject | Exception | None = None

    def finish(self, reply: JsonObject | Exception) -> None:
        if self.reply is None:
            self.reply = reply
        self.moved.set()

    async def finished(self) -> None:
        while self.reply is None:
            self.moved.clear()
            await self.moved.wait()


class Embedded:
    """An engine for which this object is the client, the `Target` and the `Upstream`."""

    launch: Sequence[str] = ()
    summary = "in process"
    ended = congested = False

    def __init__(self, settings: Settings, log: LogWriter, peer: Peer) -> None:
        self._peer = peer
        self._ids = count()
        self._exchanges: dict[Json, _Exchange] = {}
        self._own: dict[Json, asyncio.Task[None]] = {}
        self._echoes: list[bytes] = []  # notifications that the session has been handed already
        self._changed = asyncio.Event()
        self._engine = Engine(settings, self, log, self._to_client, self._changed.set)
        if peer.can_elicit:
            # In either era the gate then asks by a request, so no call has to be made twice.
            self._engine.relay.client_declared({"capabilities": {"elicitation": {}}})
        self._keeper = asyncio.create_task(self._close_with_the_loop())
        atexit.register(self._engine.close_without_the_loop, Reason.GUARD_STOPPED)

    async def request(
        self,
        method: str,
        params: JsonObject,
        send: Callable[[], Awaitable[JsonObject]],
        patience: float | None,
        request_id: Json = None,
    ) -> JsonObject:
        """The result for the caller. `send` makes the request, if the engine lets it through."""
        request_id = request_id or next(self._ids)
        if self.ended:
            raise self._peer.closed_error()
        exchange = self._exchanges[request_id] = _Exchange()
        try:
            self._engine.from_client(_frame(id=request_id, method=method, params=params))
            with anyio.move_on_after(patience):
                await exchange.moved.wait()
            if not exchange.moved.is_set():
                raise self._peer.timeout_error(method)
            if exchange.reply is None:
                await self._send(request_id, exchange, send)
        except BaseException:
            # The SDK drops a late answer, so there is none to wait for.
            if exchange.admitted:
                self._unanswered(request_id, Reason.CALL_CANCELLED)
            # The call may be unsent, or its reply may be waiting for a verdict.
            if not self.ended:
                self._engine.from_client(encode(notification(CANCELLED, {"requestId": request_id})))
            raise
        finally:
            del self._exchanges[request_id]
        if isinstance(exchange.reply, Exception):
            raise exchange.reply
        assert exchange.reply is not None
        if "error" in exchange.reply:
            raise ServerError(exchange.reply["error"]["message"])
        result: JsonObject = exchange.reply["result"]
        return result

    async def _send(
        self, request_id: Json, exchange: _Exchange, send: Callable[[], Awaitable[JsonObject]]
    ) -> None:
        try:
            result = await send()
        except Exception as error:
            self._failed(request_id, error)
            await exchange.finished()
            raise
        self._hear(_frame(id=request_id, result=result))
        await exchange.finished()

    def _failed(self, request_id: Json, error: Exception) -> None:
        if reason := self._peer.why_unanswered(error):
            self._unanswered(request_id, reason)
        else:
            self._hear(encode(error_response(request_id, INTERNAL_ERROR, str(error))))

    def _unanswered(self, request_id: Json, reason: Reason) -> None:
        if not self.ended:
            lost = Unanswered((request_id,), "the session gave no answer", reason)
            # The caller has the exception, and needs no warning as well.
            actions = self._engine.relay.from_server(lost)
            self._engine.perform([action for action in actions if not isinstance(action, Warn)])

    def shown_instructions(self, text: str | None) -> str | None:
        """Go through a greeting that took place without the engine."""
        request_id = next(self._ids)
        relay = self._engine.relay
        relay.from_client(_frame(id=request_id, method="initialize"))  # not for the server again
        judging = relay.from_server(_frame(id=request_id, result={"instructions": text}))
        [greeting] = self._engine.perform_at_once(judging)
        shown: str | None = json.loads(greeting)["result"].get("instructions")
        return shown

    def roots_given(self, result: JsonObject) -> None:
        """Let the engine overhear the client's folders, in which a read-back may look."""
        if not self.ended:
            request_id = next(self._ids)
            self._hear(_frame(id=request_id, method="roots/list"))
            self._engine.from_client(_frame(id=request_id, result=result))

    def notified(self, method: str, params: JsonObject | None, *, delivered: bool) -> None:
        """Hear a notification, and announce it in due course unless it is `delivered` already."""
        frame = encode(notification(method, params))
        self._echoes += [frame] * delivered
        self._hear(frame)

    async def settle(self) -> None:
        """Wait until each call that has been answered has its record."""
        with anyio.move_on_after(CHECK_PATIENCE, shield=True):
            while self._engine.is_busy:
                self._changed.clear()
                await self._changed.wait()

    async def close(self) -> None:
        """Give each call that has no record yet its UNKNOWN, and let go of all that is open."""
        if self.ended:
            return
        self.ended = True
        atexit.unregister(self._engine.close_without_the_loop)
        tasks = [t for t in (self._keeper, *self._own.values()) if t is not asyncio.current_task()]
        with anyio.CancelScope(shield=True):
            try:
                await self._engine.close(Reason.GUARD_STOPPED)
            finally:
                for exchange in self._exchanges.values():
                    exchange.finish(self._peer.closed_error())
                for task in tasks:
                    task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    async def _close_with_the_loop(self) -> None:
        # asyncio.run cancels every task that is left, and then waits for it.
        with suppress(asyncio.CancelledError):
            await asyncio.Event().wait()
        await self.close()

    def _hear(self, frame: bytes) -> None:
        if not self.ended:
            self._on_frame(frame)

    def _to_client(self, frame: bytes) -> None:
        if self._echoes and frame is self._echoes[0]:
            del self._echoes[0]
            return
        message = json.loads(frame)
        if "id" not in message:
            if not self.ended:
                self._peer.announce(message["method"], message.get("params"))
        elif message.get("method") == "elicitation/create":
            self._run_own(message["id"], self._elicit(message))
        elif exchange := self._exchanges.get(message["id"]):
            exchange.finish(exchange.cause if exchange.cause and not exchange.admitted else message)

    def _run_own(self, request_id: Json, work: Coroutine[None, None, None]) -> None:
        task = self._own[request_id] = asyncio.create_task(work)
        task.add_done_callback(lambda _: self._own.pop(request_id))

    async def _elicit(self, request: JsonObject) -> None:
        result: JsonObject = {}
        with suppress(Exception):  # a callback that fails has approved nothing
            result = await self._peer.elicit(request["id"], request["params"])
        if not self.ended:
            self._engine.from_client(_frame(id=request["id"], result=result))

    async def _ask(self, request: JsonObject) -> None:
        try:
            result = await self._peer.ask(request["method"], request.get("params") or {})
        except Exception as error:  # noqa: BLE001 - the engine rules on a request that failed
            waiting = [each for each in self._exchanges.values() if not each.admitted]
            if request["method"] == "tools/list" and self._peer.why_unanswered(error):
                for exchange in waiting:
                    exchange.cause = error
            self._failed(request["id"], error)
        else:
            self._hear(_frame(id=request["id"], result=result))

    def open(
        self,
        on_frame: Callable[[Frame], None],
        on_change: Callable[[], None],
        withheld: Collection[str],
    ) -> Upstream:
        """The caller has started the server, so nothing can be withheld from it."""
        self._on_frame = on_frame
        return self

    def send(self, frame: bytes) -> None:
        message = json.loads(frame)
        if self.ended or "method" not in message:
            return
        if message["method"] == CANCELLED:
            # For the caller's own requests, the SDK has told the server already.
            if task := self._own.get(message["params"]["requestId"]):
                task.cancel()
        elif exchange := self._exchanges.get(message["id"]):
            exchange.admitted = True
            exchange.moved.set()
        elif isinstance(message["id"], str):  # a number is a caller's, and never sent from here
            self._run_own(message["id"], self._ask(message))

    def pause(self, paused: bool) -> None:
        """Each result has a caller waiting for it, so nothing piles up."""

    def end_input(self) -> None:
        """The connection is the caller's to end."""

    async def stop(self) -> int:
        return 0


def _frame(**members: Json) -> bytes:
    return encode({"jsonrpc": "2.0", **members})
