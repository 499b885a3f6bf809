"""The frames of a stdio session, carried as HTTP requests: in what order, and what comes back."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Coroutine, Hashable
from contextlib import aclosing, nullcontext, suppress
from functools import partial
from typing import Any

from fourgate.core import Json, Reason
from fourgate.proxy._jsonrpc.framing import Frame, Unanswered, encode, parse
from fourgate.proxy._jsonrpc.message import object_at
from fourgate.proxy._jsonrpc.pending import key_of
from fourgate.proxy._stderr import warn
from fourgate.proxy._transports.http.bodies import json_frame, unreadable_answer
from fourgate.proxy._transports.http.call_order import CallOrder
from fourgate.proxy._transports.http.endpoint import Endpoint
from fourgate.proxy._transports.http.exchange import Exchange, messages_in
from fourgate.proxy._transports.http.failures import Failure
from fourgate.proxy._transports.http.message_headers import MessageHeaders
from fourgate.proxy._transports.http.sessions import Session, Sessions, blames_session
from fourgate.proxy._transports.pipes import HIGH_WATER, start_thread

MAX_OPEN_REQUESTS = 128
ORDER_SECONDS = 5.0  # the longest wait behind a notification, or for a list of tools
LINGER_SECONDS = 3.0
LATE_RESULT_SECONDS = 30.0  # a retry waits for a cancelled call's result for up to this long
GOODBYE_SECONDS = 1.5

_EXPIRED = "the server no longer knows the session, as after a restart; the next request renews it"


class Connection:
    """An `Upstream` for a server at a URL: each frame is one POST, in that frame's own era."""

    def __init__(
        self, endpoint: Endpoint, on_frame: Callable[[Frame], None], on_change: Callable[[], None]
    ) -> None:
        self._endpoint, self._on_frame, self._on_change = endpoint, on_frame, on_change
        self._sessions = Sessions(endpoint, self._deliver, self._spawn)
        self._message_headers = MessageHeaders(_warn)
        self._tasks: set[asyncio.Task[None]] = set()
        self._slots = asyncio.Semaphore(MAX_OPEN_REQUESTS)
        self._call_order = CallOrder()
        self._by_id: dict[Hashable, Exchange] = {}
        self._busy: set[Exchange] = set()
        self._listings: set[Exchange] = set()
        self._ahead: Exchange | None = None  # what later frames must not overtake
        self._version: Json = None  # of the latest request, if that was stateless
        self._shook_hands = False
        self._backlog = 0
        self._input_ended = self.ended = False

    @property
    def congested(self) -> bool:
        return self._backlog > HIGH_WATER

    def send(self, frame: bytes) -> None:
        if self.ended:
            return
        exchange = Exchange(frame)
        if exchange.method == "notifications/cancelled" and not self._cancel(exchange):
            return
        # A message that names no revision stays in the client's era, where the server can say
        # what it lacks. Only the handshake leads out of the stateless era.
        if exchange.version is None and not (self._shook_hands and exchange.ids):
            exchange.version = None if exchange.method == "initialize" else self._version
        if exchange.ids:
            self._version = exchange.version
        self._shook_hands |= exchange.method == "initialize"
        # A response never waits: the server may need it to finish what is ahead.
        ahead = None if exchange.is_response or exchange.method == "initialize" else self._ahead
        if exchange.method == "initialize" or (exchange.method and not exchange.ids):
            self._ahead = exchange
        if exchange.method == "tools/list":
            self._listings.add(exchange)
        if exchange.writes:
            exchange.stream.place = self._call_order.join()
        if not exchange.is_subscription:
            self._busy.add(exchange)
        self._by_id |= dict.fromkeys(map(key_of, exchange.ids), exchange)
        self._backlog += len(exchange.body)
        exchange.task = self._spawn(self._carry(exchange, ahead, self._sessions.expiries))
        exchange.task.add_done_callback(partial(self._forget, exchange))

    def pause(self, paused: bool) -> None:
        if paused:
            self._endpoint.flowing.clear()
        else:
            self._endpoint.flowing.set()

    def end_input(self) -> None:
        self._input_ended = True
        self._changed()

    async def stop(self) -> int:
        self.ended = True
        for task in self._tasks:
            task.cancel()
        with suppress(TimeoutError):
            async with asyncio.timeout(GOODBYE_SECONDS):
                await asyncio.gather(*self._tasks, return_exceptions=True)
                self.pause(False)
                await self._sessions.end()
        await self._endpoint.aclose()
        return 0

    def _spawn(self, work: Coroutine[Any, Any, None]) -> "asyncio.Task[None]":
        def done(task: "asyncio.Task[None]") -> None:
            self._tasks.discard(task)
            if not task.cancelled():
                task.result()  # a bug must reach the loop's handler, which stops the guard

        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(done)
        return task

    def _deliver(self, frame: Frame) -> None:
        if not self.ended:
            self._on_frame(frame)

    def _changed(self) -> None:
        self.ended |= self._input_ended and all(each.settled.is_set() for each in self._busy)
        self._on_change()

    def _forget(self, exchange: Exchange, _: object) -> None:
        exchange.settled.set()
        if exchange.stream.place:
            exchange.stream.place.leave()
        self._leave_queue(exchange)
        self._busy.discard(exchange)
        self._listings.discard(exchange)
        for key in map(key_of, exchange.ids):
            if self._by_id.get(key) is exchange:
                del self._by_id[key]
        self._changed()

    def _leave_queue(self, exchange: Exchange) -> None:
        if not exchange.posted:
            exchange.posted = True
            self._backlog -= len(exchange.body)
            self._on_change()

    def _cancel(self, notice: Exchange) -> bool:
        """Act on a cancellation, and say whether the server is to be sent it."""
        request_id = notice.params.get("requestId")
        exchange = self._by_id.get(key_of(request_id))
        if exchange is None:
            return self._version is None
        if len(exchange.ids) > 1 or exchange.method == "initialize":
            return True
        if exchange.version is None and exchange.posted:
            exchange.stream.cancelled = True
            # Its result may be on the way.
            exchange.close_in(LATE_RESULT_SECONDS if exchange.writes else LINGER_SECONDS)
            return True
        # In the stateless era, to hang up is to cancel.
        exchange.task.cancel()
        return False

    async def _carry(self, exchange: Exchange, ahead: Exchange | None, expiries: int) -> None:
        if ahead:
            await ahead.settled.wait()
        if exchange.writes and exchange.version is not None:
            await self._await_definition(exchange.params.get("name"))
        if not exchange.ids:
            asyncio.get_running_loop().call_later(ORDER_SECONDS, exchange.settled.set)
        # What may end a request, such as a response or a cancellation, must not queue behind it.
        queues = exchange.ids and not exchange.is_subscription
        try:
            async with self._slots if queues else nullcontext():
                if exchange.version is None:
                    await self._post_in_session(exchange, expiries)
                else:
                    await self._post_stateless(exchange)
            if exchange.owed_ids:
                raise Failure("the server ended its answer without a response")
        except Failure as failure:
            self._fail(exchange, failure)

    async def _await_definition(self, tool: Json) -> None:
        """Under monitor a call comes on the heels of the list that says which headers it needs."""
        with suppress(TimeoutError):
            async with asyncio.timeout(ORDER_SECONDS):
                while not self._message_headers.knows(tool) and (
                    listings := [each for each in self._listings if not each.settled.is_set()]
                ):
                    await listings[0].settled.wait()

    async def _post_stateless(self, exchange: Exchange) -> None:
        try:
            headers = self._message_headers.of(exchange.version, exchange.method, exchange.params)
        except ValueError as error:
            raise Failure(str(error), refused=True) from None
        await self._post(exchange, Session(headers))

    async def _post_in_session(self, exchange: Exchange, expiries: int) -> None:
        sessions = self._sessions
        for tries_left in (exchange.only_reads, False):
            if exchange.method == "initialize":
                session = sessions.begin(exchange.params)
            else:
                session = await sessions.live() if exchange.ids else sessions.current
            # The gate let this call through on the word of a session that is gone.
            if session.expired or (exchange.writes and sessions.expiries != expiries):
                raise Failure(_EXPIRED, refused=True)
            try:
                await self._post_and_resume(exchange, session)
            except Failure as failure:
                if not await sessions.has_lost(session, failure):
                    raise
                if tries_left:
                    continue
                raise Failure(_EXPIRED, failure.refused) from None
            if exchange.method == "notifications/initialized":
                sessions.listen(session)
            return

    async def _post_and_resume(self, exchange: Exchange, session: Session) -> None:
        stream = exchange.stream
        try:
            await self._post(exchange, session)
        except Failure:
            if not stream.events.last_id:
                raise
        if stream.events.last_id and exchange.owed_ids and not exchange.settled.is_set():
            await self._take(exchange, session, self._sessions.resume(session, stream))
            if exchange.owed_ids:
                raise Failure("the connection to the server broke, and could not be resumed")

    async def _post(self, exchange: Exchange, session: Session) -> None:
        self._leave_queue(exchange)
        frames = self._endpoint.frames(
            "POST",
            session.headers,
            exchange.stream,
            exchange.body,
            is_call=exchange.writes,
            may_ask=exchange.method != "notifications/cancelled",
        )
        await self._take(exchange, session, frames)

    async def _take(
        self, exchange: Exchange, session: Session, frames: AsyncGenerator[Frame]
    ) -> None:
        async with aclosing(frames):
            async for frame in frames:
                if exchange.method == "initialize":
                    session.take_id(exchange.stream)
                was_owed = exchange.owed_ids
                self._deliver(self._inspect(exchange, session, frame))
                if was_owed and not exchange.owed_ids:
                    # Reading to the end, which should come now, lets the connection be used again.
                    exchange.close_in(LINGER_SECONDS)
                    self._changed()

    def _inspect(self, exchange: Exchange, session: Session, frame: Frame) -> Frame:
        """Learn what the transport needs from a frame, and return what to deliver for it."""
        document = parse(frame)
        if lost := unreadable_answer(document, exchange.owed_ids):
            exchange.owed.abandon(lost.reason)
            return lost
        for message in messages_in(document):
            if exchange.is_answered_without_id(message):
                message["id"] = exchange.ids[0]
                frame = encode(document)
            if not exchange.take_answer(message):
                continue
            if exchange.method == "initialize":
                session.take_version(message)
            elif blames_session(message):
                self._spawn(self._sessions.check(session))
            else:
                session.served = True
            is_stateless_list = exchange.method == "tools/list" and exchange.version is not None
            if is_stateless_list and self._message_headers.screen(object_at(message, "result")):
                frame = encode(document)
        return frame

    def _fail(self, exchange: Exchange, failure: Failure) -> None:
        if exchange.ids and exchange.settled.is_set():
            return
        # Protocol errors often have an HTTP status too. They are the server's answer, unless they
        # are about the credential, which they might quote.
        if failure.status not in (401, 403) and (error := failure.error_response):
            if failure.refused and exchange.is_answered_without_id(error):
                exchange.owed.take(exchange.ids[0])
                self._deliver(encode(error | {"id": exchange.ids[0]}))
            elif exchange.take_answer(error):
                self._deliver(json_frame(failure.body))
        if exchange.owed_ids or not exchange.ids:
            reason = Reason.REMOTE_REFUSED if failure.refused else Reason.REMOTE_FAILED
            self._deliver(Unanswered(exchange.owed_ids, failure.cause, reason))


def _warn(text: str) -> None:
    start_thread(partial(warn, text))  # a stderr that nobody reads must not stop the event loop
