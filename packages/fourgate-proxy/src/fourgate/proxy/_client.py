"""A small MCP client for Fourgate's own tools. It speaks both eras, over any target."""

import asyncio
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager
from itertools import count

import anyio

from fourgate.core import Json, JsonObject, Reason
from fourgate.proxy._jsonrpc import mcp
from fourgate.proxy._jsonrpc.framing import Frame, Unanswered, Unreadable, encode, parse
from fourgate.proxy._jsonrpc.mcp import Era, Pages
from fourgate.proxy._jsonrpc.message import object_at
from fourgate.proxy._transports.base import ServerError, Target

START_SECONDS = 120.0
PROBE_SECONDS = 2.0
REQUEST_SECONDS = 30.0
EXIT_SECONDS = 2.0
MAX_NOISE_LINES = 20

_CLIENT = {"name": "fourgate", "version": "1"}
_STATELESS = Era(
    {
        mcp.VERSION_KEY: mcp.STATELESS_VERSION,
        mcp.CAPABILITIES_KEY: {},
        mcp.CLIENT_KEY: _CLIENT,
    }
)


class ServerNotStarted(ServerError):
    """The target could not be opened at all."""


class ServerEnded(ServerError):
    """The server stopped before it answered."""


class ServerTimeout(ServerError):
    """The server did not answer in time."""


class RemoteError(ServerError):
    """An exchange with a remote server failed. The session can go on."""

    def __init__(self, frame: Unanswered) -> None:
        super().__init__(frame.text)
        self.reason: Reason = frame.reason


class Session:
    """An open connection to a server, which `connect` has greeted."""

    def __init__(self, target: Target, withheld: Collection[str]) -> None:
        self.protocol_version = ""
        self.greeting: JsonObject = {}  # the result of initialize or server/discover
        # The first lines on stdout that were not messages. The server's text is kept whole, here
        # and in errors, because a credential that is cut in two can no longer be redacted.
        self.noise: list[str] = []
        self.last_request: JsonObject = {}
        self._era = Era()
        self._ids = count(1)
        self._pending: dict[str, asyncio.Future[JsonObject | ServerError]] = {}
        self._ended = anyio.Event()
        try:
            self._upstream = target.open(self._received, self._changed, withheld)
        except ServerError as error:
            raise ServerNotStarted(str(error)) from error

    @property
    def instructions(self) -> str | None:
        text = self.greeting.get("instructions")
        return text if isinstance(text, str) else None

    async def request(
        self, method: str, params: JsonObject, timeout: float = REQUEST_SECONDS
    ) -> JsonObject:
        """The whole JSON-RPC response, which may be an error. Raises ServerError without one."""
        return await self._response(self._send(self._era, method, params), method, timeout)

    async def call_tool(
        self, name: str, arguments: Json, timeout: float = REQUEST_SECONDS
    ) -> JsonObject:
        """Call a tool, once."""
        return await self.request("tools/call", {"name": name, "arguments": arguments}, timeout)

    def cancel(self, request_id: Json) -> None:
        """Tell the server that the response to this request is no longer wanted."""
        notice = mcp.notification("notifications/cancelled", {"requestId": request_id})
        self._upstream.send(encode(notice))

    async def list_tools(self) -> list[Json]:
        """Every page of tools."""
        pages = Pages()
        while True:
            response = await self.request("tools/list", pages.params)
            try:
                pages.add(object_at(response, "result"))
            except ValueError as error:
                raise ServerError(f"{error}{_complaint(response)}.") from None
            if pages.ended:
                return pages.tools

    async def _greet(self, version: str | None) -> None:
        probe = None if version else self._send(_STATELESS, "server/discover", {})
        if probe:
            # Silence may be an older server ignoring the probe, or a slow start: ask both ways.
            await asyncio.wait([probe], timeout=PROBE_SECONDS)
            if self._adopt_stateless(probe):
                return
        params = {
            "protocolVersion": version or mcp.HANDSHAKE_VERSION,
            "capabilities": {},
            "clientInfo": _CLIENT,
        }
        response = await self.request("initialize", params, START_SECONDS)
        if result := object_at(response, "result"):
            self.greeting, self.protocol_version = result, str(result.get("protocolVersion"))
            self._upstream.send(encode(mcp.notification("notifications/initialized")))
            return
        probe = probe or self._send(_STATELESS, "server/discover", {})
        await asyncio.wait([probe], timeout=PROBE_SECONDS)
        if not self._adopt_stateless(probe):
            raise ServerError(f"the server refused the handshake{_complaint(response)}.")

    def _adopt_stateless(self, probe: "asyncio.Future[JsonObject | ServerError]") -> bool:
        response = probe.result() if probe.done() else None
        result = object_at(response, "result") if isinstance(response, dict) else {}
        versions = result.get("supportedVersions")
        if not (isinstance(versions, list) and mcp.STATELESS_VERSION in versions):
            return False
        self._era, self.greeting = _STATELESS, result
        self.protocol_version = mcp.STATELESS_VERSION
        return True

    async def _close(self) -> None:
        self._upstream.end_input()
        try:
            with anyio.move_on_after(EXIT_SECONDS):
                await self._ended.wait()
        finally:
            await self._upstream.stop()

    def _send(
        self, era: Era, method: str, params: JsonObject
    ) -> "asyncio.Future[JsonObject | ServerError]":
        request_id = next(self._ids)
        self._pending[str(request_id)] = future = asyncio.get_running_loop().create_future()
        self.last_request = era.request(request_id, method, params)
        self._upstream.send(encode(self.last_request))
        self._changed()
        return future

    async def _response(
        self, future: "asyncio.Future[JsonObject | ServerError]", method: str, timeout: float
    ) -> JsonObject:
        await asyncio.wait([future], timeout=timeout)
        if not future.done():
            raise ServerTimeout(f"the server did not answer {method} within {timeout:g} seconds.")
        if isinstance(response := future.result(), RemoteError):
            raise response
        if isinstance(response, ServerError):
            raise type(response)(f"{response} before it answered {method}.")
        return response

    def _received(self, frame: Frame) -> None:
        if isinstance(frame, Unanswered):
            for request_id in self._pending.keys() & map(str, frame.ids):
                self._pending.pop(request_id).set_result(RemoteError(frame))
            return
        document = parse(frame)
        if isinstance(document, Unreadable):
            self._fail_all(ServerError(f"the server sent a message that {document.fault}"))
            return
        for message in document if isinstance(document, list) and document else [document]:
            if isinstance(message, dict) and message.keys() & {"method", "result", "error"}:
                self._dispatch(message)
            elif isinstance(frame, bytes) and frame.strip() and len(self.noise) < MAX_NOISE_LINES:
                self.noise.append(frame.decode(errors="replace").strip())
                return

    def _dispatch(self, message: JsonObject) -> None:
        if "method" not in message:
            if future := self._pending.pop(str(message.get("id")), None):
                future.set_result(message)
        elif "id" in message:
            refusal = mcp.error_response(message["id"], mcp.METHOD_NOT_FOUND, "Not supported")
            pong = Era().response(message["id"], {})
            self._upstream.send(encode(pong if message["method"] == "ping" else refusal))

    def _changed(self) -> None:
        if self._upstream.ended:
            self._ended.set()
            self._fail_all(ServerEnded("the server stopped"))

    def _fail_all(self, error: ServerError) -> None:
        while self._pending:
            self._pending.popitem()[1].set_result(error)


def _complaint(response: JsonObject) -> str:
    message = object_at(response, "error").get("message")
    return f": {message}" if message else ""


@asynccontextmanager
async def connect(
    target: Target,
    *,
    withheld: Collection[str] = (),
    handshake_version: str | None = None,
) -> AsyncIterator[Session]:
    """Start a server and greet it: with server/discover, or else with initialize.

    With `handshake_version`, initialize comes first. `withheld` names the environment variables
    that the server must not see. On leaving, the server's process group is stopped.
    """
    session = Session(target, withheld)
    try:
        try:
            await session._greet(handshake_version)
        except ServerEnded:
            if handshake_version:
                raise
            # Some older servers exit on a method that they do not know.
            await session._close()
            session = Session(target, withheld)
            await session._greet(mcp.HANDSHAKE_VERSION)
        yield session
    finally:
        await session._close()
