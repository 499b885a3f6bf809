"""The handshake era: a session, its GET stream, its successor when it expires, and its end."""

import asyncio
import re
from collections.abc import AsyncGenerator, Callable, Coroutine
from contextlib import aclosing, suppress
from dataclasses import dataclass, field
from typing import Any

from fourgate.core import JsonObject
from fourgate.proxy._jsonrpc.framing import Frame, encode, parse
from fourgate.proxy._jsonrpc.mcp import LIST_CHANGED, Era, notification
from fourgate.proxy._jsonrpc.message import object_at
from fourgate.proxy._transports.http.bodies import unreadable_answer
from fourgate.proxy._transports.http.endpoint import Endpoint, Failure, Stream

FIRST_WAIT = 0.25
LONGEST_WAIT = 30.0
RESUME_ATTEMPTS = 3
RENEW_SECONDS = 30.0

_PASSING_STATUSES = (0, 408, 409, 429)
# The protocol says 404, but servers built on the TypeScript SDK's examples say this with a 400.
_UNKNOWN_SESSION = re.compile(rb"(valid|unknown) session|session not found", re.IGNORECASE)

Spawn = Callable[[Coroutine[Any, Any, None]], "asyncio.Task[None]"]


@dataclass(eq=False, slots=True)
class Session:
    headers: dict[str, str] = field(default_factory=dict)
    served: bool = False  # it has answered a request
    expired: bool = False
    listener: "asyncio.Task[None] | None" = None

    def take_id(self, stream: Stream) -> None:
        if stream.session_id:
            self.headers["MCP-Session-Id"] = stream.session_id

    def take_version(self, response: JsonObject) -> None:
        version = object_at(response, "result").get("protocolVersion")
        if isinstance(version, str) and version.isprintable():
            self.headers["MCP-Protocol-Version"] = version.strip()

    def is_lost_by(self, failure: Failure) -> bool:
        unknown = failure.status == 400 and _UNKNOWN_SESSION.search(failure.body)
        return "MCP-Session-Id" in self.headers and bool(failure.status == 404 or unknown)


class Sessions:
    def __init__(self, endpoint: Endpoint, deliver: Callable[[Frame], None], spawn: Spawn) -> None:
        self._endpoint, self._deliver, self._spawn = endpoint, deliver, spawn
        self.current = Session()
        self._greeting: JsonObject = {}
        self._renewing = asyncio.Lock()
        self.expiries = 0

    def begin(self, greeting: JsonObject) -> Session:
        """A session for the client's own initialize, which has these params."""
        _stop_listening(self.current)
        self.current, self._greeting = Session(), greeting
        return self.current

    async def live(self) -> Session:
        """The current session, or a new one if that has expired. Raises Failure."""
        async with self._renewing:
            if self.current.expired:
                try:
                    async with asyncio.timeout(RENEW_SECONDS):
                        self.current = await self._renew()
                except (Failure, TimeoutError) as error:
                    cause = error.cause if isinstance(error, Failure) else "no answer came in time"
                    cause = f"the session expired, and a new one could not begin: {cause}"
                    raise Failure(cause, refused=True) from None
                self.listen(self.current)
        return self.current

    def expire(self, session: Session) -> None:
        if session.expired:
            return
        session.expired = True
        self.expiries += 1
        _stop_listening(session)
        # It may be another release that answers now. But a server that loses every session at
        # once must not keep a client listing for ever.
        if session.served:
            self._deliver(encode(notification(LIST_CHANGED)))

    def listen(self, session: Session) -> None:
        session.listener = session.listener or self._spawn(self._listen(session))

    async def resume(self, session: Session, stream: Stream) -> AsyncGenerator[Frame]:
        """The rest of an answer that was cut short, until the server stops offering it."""
        misses = 0
        while stream.events.last_id and misses < RESUME_ATTEMPTS:
            await asyncio.sleep(_wait(stream, misses))
            before = stream.events.last_id, stream.connections
            try:
                async with aclosing(self._endpoint.frames("GET", session.headers, stream)) as rest:
                    async for frame in rest:
                        yield frame
            except Failure as failure:
                if session.is_lost_by(failure):
                    self.expire(session)
                if _is_lasting(failure):
                    return
            polling = stream.events.retry is not None and stream.connections > before[1]
            misses = 0 if polling or stream.events.last_id != before[0] else misses + 1

    async def end(self) -> None:
        session = self.current
        if "MCP-Session-Id" in session.headers and not session.expired:
            session.expired = True
            with suppress(Failure):  # a server need not let its clients end a session
                await self._ignore_answer("DELETE", session)

    async def _renew(self) -> Session:
        session, stream = Session(), Stream()
        greeting = encode(Era().request("fourgate-renewal", "initialize", self._greeting))
        async with aclosing(self._endpoint.frames("POST", {}, stream, greeting)) as frames:
            async for frame in frames:
                if isinstance(response := parse(frame), dict) and "result" in response:
                    session.take_id(stream)
                    session.take_version(response)
                    break
            else:
                raise Failure("the server refused the handshake")
        initialized = encode(notification("notifications/initialized"))
        await self._ignore_answer("POST", session, initialized)
        return session

    async def _ignore_answer(
        self, method: str, session: Session, body: bytes | None = None
    ) -> None:
        async with aclosing(self._endpoint.frames(method, session.headers, Stream(), body)) as each:
            await anext(each, None)

    async def _listen(self, session: Session) -> None:
        stream, misses, clock = Stream(), 0, asyncio.get_running_loop().time
        while True:
            began = clock()
            try:
                async with aclosing(self._endpoint.frames("GET", session.headers, stream)) as each:
                    async for frame in each:
                        self._deliver(unreadable_answer(parse(frame), ()) or frame)
                if not stream.connections:
                    return
            except Failure as failure:
                # A 404 at the first try may only mean that the server has no route for GET.
                if stream.connections and session.is_lost_by(failure):
                    session.listener = None
                    self.expire(session)
                    return
                if _is_lasting(failure):
                    if not stream.events.last_id:
                        return
                    stream.events.last_id = b""
            misses = 0 if clock() - began > 4 * FIRST_WAIT else misses + 1
            await asyncio.sleep(_wait(stream, misses))


def _stop_listening(session: Session) -> None:
    if session.listener:
        session.listener.cancel()


def _is_lasting(failure: Failure) -> bool:
    return failure.status < 500 and failure.status not in _PASSING_STATUSES


def _wait(stream: Stream, misses: int) -> float:
    """What the server asked for, and longer after each try that brought nothing."""
    backoff = min(FIRST_WAIT * 2.0 ** min(misses, 16), LONGEST_WAIT)
    if stream.events.retry is None:
        return backoff
    return max(stream.events.retry, backoff if misses else FIRST_WAIT / 10)
