"""One HTTP request to the server, and the frames in its answer or the cause of its failure."""

import asyncio
import socket
import ssl
import zlib
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from contextlib import aclosing
from dataclasses import dataclass, field

import httpx

from fourgate.core import MIB, ConfigError
from fourgate.proxy._jsonrpc.framing import MAX_FRAME, Frame
from fourgate.proxy._transports.http.bodies import MAX_FIELD, Events, json_frame
from fourgate.proxy._transports.pipes import CHUNK
from fourgate.verify._readers.web import Pool

CONNECT_SECONDS = 15.0
MAX_REDIRECTS = 3

_USUAL_HEADERS = {
    "User-Agent": "Fourgate",
    "Accept": "application/json, text/event-stream",
    "Accept-Encoding": "gzip",
}
_ADVICE = {
    401: "check the credential that Fourgate was given for it",
    403: "check what its credential is allowed to do",
    404: "check its URL",
    405: "check that its URL is a Streamable HTTP endpoint",
}


@dataclass(eq=False)
class Failure(Exception):
    """`cause` is in our own words: the server's, or a library's, might quote a credential."""

    cause: str
    refused: bool = False  # the request was certainly not carried out
    status: int = 0
    body: bytes = b""


@dataclass(slots=True)
class Stream:
    """What is known of an answer besides its frames. It may span several connections."""

    events: Events = field(default_factory=Events)
    session_id: str | None = None
    connections: int = 0  # how many have carried events


class Endpoint:
    def __init__(self, url: str, credentials: Mapping[str, str]) -> None:
        try:
            self._url, self._pool = httpx.URL(url), Pool(url)
        except (httpx.InvalidURL, OSError, ValueError, ImportError):
            raise ConfigError(
                "the server's URL, or a proxy or certificate file in the environment, cannot be "
                "used. Check HTTPS_PROXY, ALL_PROXY, SSL_CERT_FILE and SSL_CERT_DIR."
            ) from None
        self._headers = httpx.Headers(_USUAL_HEADERS, encoding="utf-8")
        self._headers.update(httpx.Headers(credentials, encoding="utf-8"))
        self.flowing = asyncio.Event()  # while it is clear, no answer is read
        self.flowing.set()

    async def aclose(self) -> None:
        await self._pool.aclose()

    async def frames(
        self,
        method: str,
        headers: Mapping[str, str],
        stream: Stream,
        content: bytes | None = None,
        *,
        once: bool = False,
    ) -> AsyncGenerator[Frame]:
        """Make a request. With `once` it is not sent on even by a redirect. Raises Failure."""
        sent = self._headers.copy()
        sent.update(httpx.Headers(headers, encoding="utf-8"))
        if content is not None:
            sent["Content-Type"] = "application/json"
        if method == "GET" and stream.events.last_id:
            sent.update({b"Last-Event-ID": stream.events.last_id})
        limits = {"timeout": {"connect": CONNECT_SECONDS}}
        try:
            for _ in range(1 if once else 1 + MAX_REDIRECTS):
                request = httpx.Request(
                    method, self._url, headers=sent, content=content, extensions=limits
                )
                async with self._pool.stream(request) as response:
                    if self._follows(response):
                        continue
                    async with aclosing(self._read(response, stream)) as frames:
                        async for frame in frames:
                            yield frame
                    return
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
            raise Failure(f"the server cannot be reached ({_why(error)})", refused=True) from None
        except (httpx.HTTPError, httpx.InvalidURL, ValueError, OSError):
            raise Failure("the connection to the server broke") from None
        except zlib.error:
            raise Failure("the server's answer cannot be decompressed") from None
        raise Failure("the server redirected the request", refused=True)

    def _follows(self, response: httpx.Response) -> bool:
        """Move to the address that a redirect gives, if the credentials may go there."""
        if response.status_code not in (307, 308) or response.next_request is None:
            return False
        old, new = self._url, response.next_request.url
        if (new.scheme, new.host, new.port) != (old.scheme, old.host, old.port):
            cause = "the server redirected to another origin, where Fourgate does not follow"
            raise Failure(cause, refused=True, status=response.status_code)
        self._url = new
        return True

    async def _read(self, response: httpx.Response, stream: Stream) -> AsyncGenerator[Frame]:
        if not response.is_success:
            status = response.status_code
            cause = f"the server answered HTTP {status} {httpx.codes.get_reason_phrase(status)}"
            cause = cause.strip() + (f" ({_ADVICE[status]})" if status in _ADVICE else "")
            # A gateway may give these two for a request that it has already passed on.
            refused = response.is_client_error and status not in (408, 499)
            raise Failure(cause, refused, status, await self._body(response, MIB))
        stream.session_id = response.headers.get("mcp-session-id", stream.session_id)
        kind = response.headers.get("content-type", "").partition(";")[0].strip().lower()
        if kind == "text/event-stream":
            stream.connections += 1
            stream.events.restart()
            async for chunk in self._chunks(response):
                for frame in stream.events.feed(chunk):
                    yield frame
        elif body := await self._body(response, MAX_FRAME + MAX_FIELD):
            if kind == "application/json":
                yield json_frame(body)
            elif response.status_code != 202:
                cause = "the server's answer is neither JSON nor an event stream (check its URL)"
                raise Failure(cause, status=response.status_code)

    async def _body(self, response: httpx.Response, limit: int) -> bytes:
        """All of it, or a little more than `limit`."""
        body = bytearray()
        async for chunk in self._chunks(response):
            body += chunk
            if len(body) > limit:
                break
        return bytes(body)

    async def _chunks(self, response: httpx.Response) -> AsyncIterator[bytes]:
        # httpx would inflate a whole chunk at once, which a compression bomb makes enormous.
        packed = response.headers.get("content-encoding", "").lower() in ("gzip", "deflate")
        inflater = zlib.decompressobj(zlib.MAX_WBITS | 32)
        async for chunk in response.aiter_raw():
            piece = inflater.decompress(chunk, CHUNK) if packed else chunk
            while piece:
                await self.flowing.wait()
                yield piece
                piece = inflater.decompress(inflater.unconsumed_tail, CHUNK) if packed else b""
                if piece:
                    await asyncio.sleep(0)  # other answers get their turn
            if inflater.unused_data:
                raise zlib.error  # it would keep all that follows the end, without limit


def _why(error: BaseException) -> str:
    if isinstance(error, httpx.ConnectTimeout):
        return f"no connection within {CONNECT_SECONDS:g} seconds"
    if isinstance(error, httpx.ProxyError):
        return "the proxy refused"
    cause: BaseException | None = error
    while cause:
        if isinstance(cause, ssl.SSLCertVerificationError):
            return f"its certificate is not trusted: {cause.verify_message}"
        if isinstance(cause, ssl.SSLError):
            return "the TLS handshake failed"
        if isinstance(cause, socket.gaierror):
            return "its host name was not found"
        cause = cause.__cause__ or cause.__context__
    return "no connection could be made"
