"""Why an HTTP request brought no answer, and what a refusal says about the token or the session."""

import re
import socket
import ssl
import zlib
from dataclasses import dataclass
from typing import NamedTuple

import httpx

from fourgate.core import JsonObject
from fourgate.proxy._jsonrpc.framing import parse
from fourgate.proxy._jsonrpc.message import object_at

CONNECT_SECONDS = 15.0
# What a request can raise, with the parsing of a redirect's Location.
BROKEN = (httpx.HTTPError, httpx.InvalidURL, ValueError, OSError, zlib.error)

_ADVICE = {
    401: "check the credential that Fourgate was given for it",
    403: "check what its credential is allowed to do",
    404: "check its URL",
    405: "check that its URL is a Streamable HTTP endpoint",
}
_SCHEME_OR_PARAMETER = re.compile(r'([\w-]+)(?:\s*=\s*(?:"((?:\\.|[^"\\])*)"|([^\s,]*)))?')
_UNKNOWN_SESSION = re.compile(
    rb"(valid|unknown|expired|no such) (mcp.)?session|session( id)? (not found|(has )?expired)",
    re.IGNORECASE,
)
# JSON-RPC's "method not found" and "invalid params", and MCP's "resource not found".
_ABOUT_THE_REQUEST = (-32601, -32602, -32002)


class Challenge(NamedTuple):
    """The parameters of `WWW-Authenticate: Bearer` (RFC 6750)."""

    error: str | None = None
    scopes: tuple[str, ...] = ()
    metadata_url: str | None = None

    @property
    def wants_scope(self) -> bool:
        return self.error == "insufficient_scope"


@dataclass(eq=False)
class Failure(Exception):
    """A failed request. `cause` is in our own words, since the server's might quote a secret."""

    cause: str
    refused: bool = False  # the request was certainly not carried out
    status: int = 0
    body: bytes = b""
    challenge: Challenge | None = None

    @property
    def error_response(self) -> JsonObject | None:
        """The body, if it is a JSON-RPC error."""
        message = parse(self.body)
        if isinstance(message, dict) and "result" not in message:
            return message if "code" in object_at(message, "error") else None
        return None

    @property
    def is_about_the_request(self) -> bool:
        return object_at(self.error_response or {}, "error").get("code") in _ABOUT_THE_REQUEST

    @property
    def is_about_the_token(self) -> bool:
        if self.status == 403:
            return bool(self.challenge and self.challenge.wants_scope)
        return self.status == 401

    @property
    def is_unexplained(self) -> bool:
        """The server gave an error, which is not about the request, the token or a rate limit."""
        return self.status not in (0, 429) and not (self.is_about_the_request or self.challenge)

    @property
    def says_session_is_gone(self) -> bool:
        """The protocol says that with a 404. Many servers say it in words, with another status."""
        if not self.refused or self.is_about_the_request:
            return False
        if self.challenge and self.challenge.error:
            return False
        return self.status == 404 or bool(_UNKNOWN_SESSION.search(self.body))


def status_text(status: int) -> str:
    return f"the server answered HTTP {status} {httpx.codes.get_reason_phrase(status)}".strip()


def failure_of(response: httpx.Response, body: bytes) -> Failure:
    status = response.status_code
    cause = status_text(status) + (f" ({_ADVICE[status]})" if status in _ADVICE else "")
    # A gateway may give these two for a request that it has already passed on.
    refused = response.is_client_error and status not in (408, 499)
    challenge = bearer_challenge(response.headers.get("www-authenticate", ""))
    return Failure(cause, refused, status, body, challenge)


def bearer_challenge(header: str) -> Challenge | None:
    schemes: dict[str, dict[str, str]] = {}
    parameters: dict[str, str] = {}
    for found in _SCHEME_OR_PARAMETER.finditer(header):
        name, quoted, bare = found.groups()
        if quoted is None and bare is None:
            parameters = schemes.setdefault(name.lower(), {})
        else:
            parameters[name.lower()] = re.sub(r"\\(.)", r"\1", quoted) if quoted else bare or ""
    if (bearer := schemes.get("bearer")) is None:
        return None
    scopes = tuple(bearer.get("scope", "").split())
    return Challenge(bearer.get("error"), scopes, bearer.get("resource_metadata"))


def why_unreachable(error: BaseException) -> str:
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
