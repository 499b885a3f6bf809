"""GET requests on pooled connections, with a bound on what an answer can cost."""

import ssl
import zlib
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Annotated
from urllib.parse import urlsplit
from urllib.request import getproxies

import anyio.lowlevel
import httpx
from pydantic import AfterValidator

from fourgate.core import Json, Reason
from fourgate.core.files import MIB, check_url, is_loopback, loads_exactly
from fourgate.core.readbacks import Attempt, Doubt, LastingDoubt, Trace

Url = Annotated[str, AfterValidator(check_url)]

MAX_BODY = MIB
_INFLATED_PIECE = MIB // 4
USUAL_HEADERS = {
    "User-Agent": "Fourgate",
    "Accept": "application/json",
    "Accept-Encoding": "gzip",
    "Cache-Control": "no-cache",  # a copy from before the write is no evidence
}
# Many servers close an idle connection after 5 seconds. A request must not meet that moment.
_KEEP_ALIVE = httpx.Limits(keepalive_expiry=4)


class Pool:
    """Connections to one origin. It follows no redirect and has no timeout of its own.

    Each request takes a whole idle transport. One shared transport would spend time on every
    request for every other in its queue, and starve some of them under load.
    """

    def __init__(self, url: str) -> None:
        if url.lower().startswith("https:"):
            context = httpx.create_ssl_context()
            context.load_default_certs()
        else:
            # Loading certificates takes tens of milliseconds, and plain HTTP never uses them.
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self._context = context
        # A proxy must not see a credential that was meant for this machine.
        self._may_use_proxy = not is_loopback(url) and bool(getproxies())
        self._idle = [self._new_sender()]

    def _new_sender(self) -> httpx.AsyncClient | httpx.AsyncHTTPTransport:
        if self._may_use_proxy:  # it takes a client to choose one
            return httpx.AsyncClient(verify=self._context, timeout=None, limits=_KEEP_ALIVE)
        return httpx.AsyncHTTPTransport(verify=self._context, limits=_KEEP_ALIVE)

    @asynccontextmanager
    async def stream(self, request: httpx.Request) -> AsyncIterator[httpx.Response]:
        sender = self._idle.pop() if self._idle else self._new_sender()
        try:
            if isinstance(sender, httpx.AsyncClient):
                response = await sender.send(request, stream=True)
            else:
                response = await sender.handle_async_request(request)
                response.request = request
            async with aclosing(response):
                yield response
        finally:
            self._idle.append(sender)

    async def aclose(self) -> None:
        while self._idle:
            await self._idle.pop().aclose()


def redirected_to(response: httpx.Response) -> httpx.URL | None:
    """Where the response points, if it is a redirect. Raises httpx.InvalidURL."""
    if not response.has_redirect_location:
        return None
    return response.url.join(response.headers["location"])


async def pool_for(url: str, attempt: Attempt) -> Pool:
    """The verifier's pool for the origin of `url`."""
    try:
        return await attempt.connection(urlsplit(url)[:2], partial(Pool, url))
    except (OSError, ValueError, ImportError) as error:
        # The environment names a certificate file or a proxy that cannot be used.
        raise LastingDoubt(Reason.READBACK_UNREACHABLE) from error


@dataclass(frozen=True)
class Answer:
    """An HTTP response that has been read to its end."""

    url: httpx.URL
    status: int
    headers: Mapping[str, str]
    body: bytes

    @cached_property
    def json(self) -> Json:
        """The body as JSON, or None if it is not JSON."""
        try:
            return loads_exactly(self.body)
        except (ValueError, RecursionError):
            return None


async def get(pool: Pool, url: str, headers: Mapping[str, str]) -> Answer:
    sent = {name.lower(): value for name, value in [*USUAL_HEADERS.items(), *headers.items()]}
    try:
        # Built here and not by the client, which would add the cookies of earlier answers.
        request = httpx.Request("GET", url, headers=httpx.Headers(sent, encoding="utf-8"))
        async with pool.stream(request) as response:
            body = await read_body(response, MAX_BODY)
    except (httpx.ConnectError, httpx.ProxyError) as error:
        raise Doubt(Reason.READBACK_UNREACHABLE, Trace(url=url)) from error
    except (httpx.HTTPError, httpx.InvalidURL, ValueError, ssl.SSLError, zlib.error) as error:
        raise Doubt(Reason.READBACK_ERROR, Trace(url=url)) from error
    if len(body) > MAX_BODY:
        raise LastingDoubt(Reason.READBACK_TOO_LARGE, Trace(status=response.status_code))
    return Answer(request.url, response.status_code, response.headers, body)


async def read_body(response: httpx.Response, limit: int) -> bytes:
    """The whole body, or a little more than `limit` bytes of it."""
    body = bytearray()
    async with aclosing(decoded_chunks(response)) as chunks:
        async for chunk in chunks:
            body += chunk
            if len(body) > limit:
                break
    return bytes(body)


async def decoded_chunks(response: httpx.Response) -> AsyncGenerator[bytes]:
    """The body, decompressed a little at a time. Raises zlib.error if it cannot be."""
    # httpx would inflate a whole chunk at once, which a compression bomb makes enormous.
    packed = response.headers.get("content-encoding", "").lower() in ("gzip", "deflate")
    inflater = zlib.decompressobj(zlib.MAX_WBITS | 32)
    async for chunk in response.aiter_raw():
        if not packed:
            yield chunk
            continue
        unread = chunk
        while piece := inflater.decompress(unread, _INFLATED_PIECE):
            yield piece
            unread = inflater.unconsumed_tail
            await anyio.lowlevel.checkpoint()  # other answers get their turn
        if inflater.unused_data:
            raise zlib.error  # it would keep all that follows the end, without limit
