"""The handshake era: a session, its GET stream, its successor when it expires, and its end."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Coroutine
from contextlib import aclosing, suppress
from dataclasses import dataclass, field
from typing import Any

from fourgate.core import JsonObject
from fourgate.proxy._jsonrpc.framing import Frame, encode, parse
from fourgate.proxy._jsonrpc.mcp import LIST_CHANGED, Era, notification
from fourgate.proxy._jsonrpc.message import object_at
from fourgate.proxy._transports.http.bodies import unreadable_answer
from fourgate.proxy._transports.http.endpoint import SESSION_HEADER, Endpoint, Stream
from fourgate.proxy._transports.http.failures import Failure

FIRST_WAIT = 0.25
LONGEST_WAIT = 30.0
RESUME_ATTEMPTS = 3
RENEW_SECONDS = 30.0
CHECK_SECONDS = 5.0

_PASSING_STATUSES = (0, 408, 409, 429)

Spawn = Callable[[Coroutine[Any, Any, None]], "asyncio.Task[None]"]


@dataclass(eq=False, slots=True)
class Session:
    """One session with the server, and the headers that put a request in it."""

    headers: dict[str, str] = field(default_factory=dict)
    served: bool = False  # it has answered a request
    expired: bool = False
    listener: "asyncio.Task[None] | None" = None

    def take_id(self, stream: Stream) -> None:
        if stream.session_id:
            self.headers[SESSION_HEADER] = stream.session_id

    def take_version(self, response: JsonObject) -> None:
        version = object_at(response, "result").get("protocolVersion")
        if isinstance(version, str) and version.isprintable():
            self.headers["MCP-Protocol-Version"] = version.strip()

    def is_lost_by(self, failure: Failure) -> bool:
        return SESSION_HEADER in self.headers and failure.says_session_is_gone


class Sessions:
    """Keeps a session going for the client, with a new one whenever the server loses it."""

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
                        self.current = await self._renew(may_ask=True)
                except (Failure, TimeoutError) as error:
                    cause = error.cause if isinstance(error, Failure) else "no answer came in time"
                    cause = f"the session expired, and a new one could not begin: {cause}"
                    raise Failure(cause, refused=True) from None
                self.listen(self.current)
        return self.current

    async def has_lost(self, session: Session, failure: Failure) -> bool:
        """Whether a request failed because its session is gone. If so, that is now expired."""
        if session.is_lost_by(failure):
            self.expire(session)
        elif failure.is_unexplained:
            await self.check(session)
        return session.expired

    async def check(self, session: Session) -> None:
        """Replace a session that fails where a new one works, whatever the server calls that."""
        async with self._renewing:
            if session is not self.current or session.expired:
                return
            if SESSION_HEADER not in session.headers:
                return
            with suppress(Failure, TimeoutError):
                async with asyncio.timeout(CHECK_SECONDS):
                    if await self._answers_ping(session):
                        return
                    successor = await self._renew(may_ask=False)
                    # The server may have been down for a moment, and the session hold its state.
                    if await self._answers_ping(session) or not await self._answers_ping(successor):
                        await self._ignore_answer("DELETE", successor)
                        return
                    self.current = successor
                    self.listen(successor)
                    self.expire(session)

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
        if SESSION_HEADER in session.headers and not session.expired:
            session.expired = True
            with suppress(Failure):  # a server need not let its clients end a session
                await self._ignore_answer("DELETE", session)

    async def _answers_ping(self, session: Session) -> bool:
        ping = encode(Era().request("fourgate-check", "ping", {}))
        try:
            async with aclosing(
                self._endpoint.frames("POST", session.headers, Stream(), ping)
            ) as each:
                response = parse(await anext(each, b""))
        except Failure as failure:
            if not failure.status:
                raise
            return failure.is_about_the_request
        return not (isinstance(response, dict) and blames_session(response))

    async def _renew(self, *, may_ask: bool) -> Session:
        session, stream = Session(), Stream()
        greeting = encode(Era().request("fourgate-renewal", "initialize", self._greeting))
        answer = self._endpoint.frames("POST", {}, stream, greeting, may_ask=may_ask)
        async with aclosing(answer) as frames:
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
                if failure.is_about_the_token:
                    await self._endpoint.new_token_accepted.wait()
                elif _is_lasting(failure):
                    if not stream.events.last_id:
                        return
                    stream.events.last_id = b""
            misses = 0 if clock() - began > 4 * FIRST_WAIT else misses + 1
            await asyncio.sleep(_wait(stream, misses))


def blames_session(response: JsonObject) -> bool:
    """Whether an error speaks of a session, which may be the protocol's or one of a tool's own."""
    message = str(object_at(response, "error").get("message", "")).lower()
    return "session" in message or "not initialized" in message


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
