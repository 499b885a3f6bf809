"""The requests of a sign-in, which go only to addresses that the server may name."""

import asyncio
import json
import socket
from collections.abc import Mapping
from contextlib import aclosing
from ipaddress import ip_address
from typing import NamedTuple

import httpx

from fourgate.core import ConfigError, JsonObject
from fourgate.core.files import MIB, check_url, is_loopback, parse_json
from fourgate.proxy._transports.http.failures import BROKEN, why_unreachable
from fourgate.proxy._transports.http.signin.options import SignInError
from fourgate.verify._readers.web import Pool, read_body, redirected_to

REQUEST_SECONDS = 20.0
MAX_REDIRECTS = 3


class Unreachable(SignInError):
    """The authorization server gave no answer. It may give one later."""


class Answer(NamedTuple):
    """An HTTP response. Its `document` is empty unless the body is a JSON object."""

    status: int
    document: JsonObject
    location: str | None = None


def origin(url: str) -> tuple[str, str, int | None]:
    parsed = httpx.URL(url)
    return parsed.scheme, parsed.host, parsed.port


class Web:
    """Makes the requests for signing in to the server at `server_url`."""

    def __init__(self, server_url: str, headers: Mapping[str, str], issuer: str | None) -> None:
        self.server_url = server_url
        self._servers_headers = headers
        self._configured = {origin(url) for url in (server_url, issuer) if url}

    def allow(self, issuer: str) -> None:
        """Let requests go to an issuer that an earlier sign-in used, wherever it is."""
        self._configured.add(origin(issuer))

    async def check(self, url: str) -> str:
        """`url`, if a server may send Fourgate or the browser there. Raises SignInError."""
        try:
            scheme, host, _ = place = origin(check_url(url))
        except (ValueError, httpx.InvalidURL):
            raise SignInError("the server named an address that is not a plain HTTPS URL") from None
        if place in self._configured or is_loopback(self.server_url):
            return url
        # A name that resolves differently a moment later gains nothing: the request needs TLS,
        # and a private host has no certificate for that name.
        if scheme != "https" or await _is_private(host):
            raise SignInError(
                "the server named a loopback or private address. If that is your own "
                "authorization server, name it with --issuer"
            )
        return url

    async def get(self, url: str) -> Answer:
        for _ in range(1 + MAX_REDIRECTS):
            answer = await self._send("GET", url, {}, None)
            if not answer.location:
                break
            url = answer.location
        return answer

    async def post(self, url: str, headers: Mapping[str, str], body: str) -> Answer:
        """Follows no redirect, since the body may hold a credential."""
        return await self._send("POST", url, headers, body)

    async def _send(
        self, method: str, url: str, headers: Mapping[str, str], body: str | None
    ) -> Answer:
        try:
            async with asyncio.timeout(REQUEST_SECONDS):
                await self.check(url)
                sent = {"User-Agent": "Fourgate", "Accept": "application/json", **headers}
                if origin(url) == origin(self.server_url):
                    sent |= self._servers_headers
                request = httpx.Request(
                    method, url, headers=httpx.Headers(sent, encoding="utf-8"), content=body
                )
                async with aclosing(Pool(url)) as pool, pool.stream(request) as response:
                    document = _json_object(await read_body(response, MIB))
                moved = redirected_to(response)
        except TimeoutError:
            why = f"no answer within {REQUEST_SECONDS:g} seconds"
        except BROKEN as error:
            why = why_unreachable(error)
        else:
            return Answer(response.status_code, document, str(moved) if moved else None)
        raise Unreachable(f"the authorization server cannot be reached ({why})")


def _json_object(body: bytes) -> JsonObject:
    try:
        document = parse_json(body, "the answer", limit=MIB)
        # JSON can spell half a surrogate pair, which could be neither sent on nor stored.
        json.dumps(document, ensure_ascii=False).encode()
    except (ConfigError, UnicodeEncodeError, RecursionError):
        return {}
    return document if isinstance(document, dict) else {}


async def _is_private(host: str) -> bool:
    if f".{host}".rstrip(".").endswith(".localhost"):
        return True  # a browser takes these for loopback without asking a resolver
    try:
        found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except OSError:
        return False  # behind a proxy, it may be only the proxy that can resolve public names
    addresses = (ip_address(entry[4][0]) for entry in found)
    return not all((getattr(each, "ipv4_mapped", None) or each).is_global for each in addresses)
