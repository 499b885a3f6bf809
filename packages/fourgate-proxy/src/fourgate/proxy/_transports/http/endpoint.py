"""One HTTP request to the server, with its token, and the frames in its answer."""

import asyncio
import zlib
from collections.abc import AsyncGenerator, Callable, Mapping
from contextlib import aclosing
from dataclasses import dataclass, field
from itertools import count
from typing import TYPE_CHECKING

import httpx

from fourgate.core import ConfigError
from fourgate.core.files import MIB
from fourgate.proxy._jsonrpc.framing import MAX_FRAME, Frame
from fourgate.proxy._transports.http.bodies import MAX_FIELD, Events, json_frame
from fourgate.proxy._transports.http.call_order import Place
from fourgate.proxy._transports.http.failures import (
    BROKEN,
    CONNECT_SECONDS,
    Challenge,
    Failure,
    failure_of,
    status_text,
    why_unreachable,
)
from fourgate.proxy._transports.http.signin.options import SignInError
from fourgate.verify._readers.web import Pool, decoded_chunks, read_body, redirected_to

if TYPE_CHECKING:
    from fourgate.proxy._transports.http.signin.account import Account

MAX_REDIRECTS = 3
MAX_NEW_TOKENS = 3  # for one request: another guard's, a refreshed one, and one from a sign-in
SHORTEST_HIDDEN_TOKEN = 16  # a shorter one might stand in an answer by chance
SESSION_HEADER = "MCP-Session-Id"

_USUAL_HEADERS = {
    "User-Agent": "Fourgate",
    "Accept": "application/json, text/event-stream",
    "Accept-Encoding": "gzip",
}


@dataclass(slots=True)
class Stream:
    """What is known of an answer besides its frames. It may span several connections."""

    events: Events = field(default_factory=Events)
    session_id: str | None = None
    connections: int = 0  # how many have carried events
    cancelled: bool = False  # if so, a request that waits for a token is not sent
    place: Place | None = None  # for a tool call, among the others


class Endpoint:
    """The server's URL, and the credentials that go with each request to it."""

    def __init__(
        self,
        url: str,
        credentials: Mapping[str, str],
        open_account: "Callable[[], Account] | None" = None,
        *,
        signed_in: bool = False,
    ) -> None:
        """Unless it is `signed_in`, the account is opened only once the server asks for a token."""
        try:
            self._url, self._pool = httpx.URL(url), Pool(url)
        except (httpx.InvalidURL, OSError, ValueError, ImportError):
            raise ConfigError(
                "the server's URL, or a proxy or certificate file in the environment, cannot be "
                "used. Check HTTPS_PROXY, ALL_PROXY, SSL_CERT_FILE and SSL_CERT_DIR."
            ) from None
        self._headers = httpx.Headers(_USUAL_HEADERS, encoding="utf-8")
        self._headers.update(httpx.Headers(credentials, encoding="utf-8"))
        self._open_account = open_account
        self._account = open_account() if open_account and signed_in else None
        self._accepted_token: str | None = None
        self.new_token_accepted = asyncio.Event()  # set, then cleared, each time
        self.flowing = asyncio.Event()  # while it is clear, no answer is read
        self.flowing.set()

    async def aclose(self) -> None:
        if self._account:
            await self._account.aclose()
        await self._pool.aclose()

    async def frames(
        self,
        method: str,
        headers: Mapping[str, str],
        stream: Stream,
        content: bytes | None = None,
        *,
        is_call: bool = False,
        may_ask: bool = False,
    ) -> AsyncGenerator[Frame]:
        """Make a request, and make it again only if it is refused for its token. Raises Failure.

        A tool call follows no redirect. With `may_ask`, a person may be asked to sign in.
        """
        may_refresh = True
        for new_tokens in count():
            token = await self._account.token(in_order=is_call) if self._account else None
            if stream.cancelled:
                raise Failure("the request was cancelled", refused=True)
            request = self._request(method, headers, token, stream, content, is_call)
            try:
                async with aclosing(request) as frames:
                    async for frame in frames:
                        yield _without(token, frame) if isinstance(frame, bytes) else frame
                return
            except Failure as failure:
                failure.body = _without(token, failure.body)
                lost_session = SESSION_HEADER in headers and failure.says_session_is_gone
                if lost_session or not failure.is_about_the_token or new_tokens == MAX_NEW_TOKENS:
                    raise
                if stream.place:
                    stream.place.refused()
                if await self._replace_token(token, failure, may_refresh, may_ask):
                    may_refresh = False

    async def _replace_token(
        self, token: str | None, failure: Failure, may_refresh: bool, may_ask: bool
    ) -> bool:
        """As `Account.replace`, but raises the failure if no other token can be had."""
        if not self._open_account:
            raise failure
        self._account = self._account or self._open_account()
        try:
            return await self._account.replace(
                token, failure.challenge or Challenge(), may_refresh=may_refresh, may_ask=may_ask
            )
        except SignInError as error:
            failure.cause = f"{status_text(failure.status)}, and {error}"
            raise failure from None

    async def _request(
        self,
        method: str,
        headers: Mapping[str, str],
        token: str | None,
        stream: Stream,
        content: bytes | None,
        is_call: bool,
    ) -> AsyncGenerator[Frame]:
        sent = self._headers.copy()
        sent.update(httpx.Headers(headers, encoding="utf-8"))
        if token:
            sent["Authorization"] = f"Bearer {token}"
        if content is not None:
            sent["Content-Type"] = "application/json"
        if method == "GET" and stream.events.last_id:
            sent.update({b"Last-Event-ID": stream.events.last_id})
        options: dict[str, object] = {"timeout": {"connect": CONNECT_SECONDS}}
        if stream.place:
            stream.place.will_carry(token)
            options["trace"] = stream.place.trace
        try:
            for _ in range(1 if is_call else 1 + MAX_REDIRECTS):
                request = httpx.Request(
                    method, self._url, headers=sent, content=content, extensions=options
                )
                async with self._pool.stream(request) as response:
                    if self._follows(response):
                        continue
                    if not response.is_success:
                        raise failure_of(response, await read_body(response, MIB))
                    self._note_accepted(token, stream)
                    async with aclosing(self._read(response, stream)) as frames:
                        async for frame in frames:
                            yield frame
                    return
        except BROKEN as error:
            raise _failure_from(error) from None
        raise Failure("the server redirected the request", refused=True)

    def _note_accepted(self, token: str | None, stream: Stream) -> None:
        if stream.place:
            stream.place.leave()
        if self._account and token and token != self._accepted_token:
            self._accepted_token = token
            self._account.note_accepted()
            self.new_token_accepted.set()
            self.new_token_accepted.clear()

    def _follows(self, response: httpx.Response) -> bool:
        """Move to the address that a redirect gives, if the credentials may go there."""
        old, new = self._url, redirected_to(response)
        if response.status_code not in (307, 308) or new is None:
            return False
        if (new.scheme, new.host, new.port) != (old.scheme, old.host, old.port):
            cause = "the server redirected to another origin, where Fourgate does not follow"
            raise Failure(cause, refused=True, status=response.status_code)
        self._url = new
        return True

    async def _read(self, response: httpx.Response, stream: Stream) -> AsyncGenerator[Frame]:
        stream.session_id = response.headers.get(SESSION_HEADER, stream.session_id)
        kind = response.headers.get("content-type", "").partition(";")[0].strip().lower()
        await self.flowing.wait()
        if kind == "text/event-stream":
            stream.connections += 1
            stream.events.restart()
            async for chunk in decoded_chunks(response):
                await self.flowing.wait()
                for frame in stream.events.feed(chunk):
                    yield frame
        elif body := await read_body(response, MAX_FRAME + MAX_FIELD):
            if kind == "application/json":
                yield json_frame(body)
            elif response.status_code != 202:
                cause = "the server's answer is neither JSON nor an event stream (check its URL)"
                raise Failure(cause, status=response.status_code)


def _failure_from(error: Exception) -> Failure:
    if isinstance(error, httpx.ConnectError | httpx.ConnectTimeout | httpx.ProxyError):
        return Failure(f"the server cannot be reached ({why_unreachable(error)})", refused=True)
    if isinstance(error, zlib.error):
        return Failure("the server's answer cannot be decompressed")
    return Failure("the connection to the server broke")


def _without(token: str | None, text: bytes) -> bytes:
    """A server may quote the token, which neither the client nor any record is to see."""
    if token and len(token) >= SHORTEST_HIDDEN_TOKEN:
        return text.replace(token.encode(), b"[REDACTED]")
    return text
