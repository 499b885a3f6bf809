"""From a server's refusal to the authorization server that can give a token for it."""

from collections.abc import Iterable
from typing import NamedTuple, TypeVar
from urllib.parse import urlsplit

import httpx
from pydantic import Field, ValidationError

from fourgate.proxy._transports.http.failures import Challenge
from fourgate.proxy._transports.http.signin.options import SignInError
from fourgate.proxy._transports.http.signin.store import Record
from fourgate.proxy._transports.http.signin.web import Web, origin

T = TypeVar("T", bound=Record)


class ResourceMetadata(Record):
    """What an MCP server says about its protection (RFC 9728)."""

    resource: str
    authorization_servers: list[str] = Field(min_length=1)
    scopes_supported: list[str] | None = None


class Authority(Record):
    """What an authorization server says about itself (RFC 8414, or OpenID Connect Discovery)."""

    issuer: str
    token_endpoint: str
    authorization_endpoint: str | None = None
    registration_endpoint: str | None = None
    revocation_endpoint: str | None = None
    scopes_supported: list[str] | None = None
    code_challenge_methods_supported: list[str] | None = None
    token_endpoint_auth_methods_supported: list[str] | None = None
    client_id_metadata_document_supported: bool | None = None
    authorization_response_iss_parameter_supported: bool | None = None


class Protection(NamedTuple):
    """Whom to ask for a token, for which resource, and with which scopes."""

    authority: Authority
    resource: str
    scopes: tuple[str, ...]


async def discover(web: Web, challenge: Challenge, only_issuer: str | None) -> Protection | None:
    """How the server is protected. None if it publishes nothing about that."""
    address = _without_query(web.server_url)
    if metadata := await _resource_metadata(web, challenge):
        if not covers(metadata.resource, web.server_url):
            raise SignInError("the server's sign-in metadata is for another resource")
        issuers = metadata.authorization_servers
        if only_issuer:
            issuers = [each for each in issuers if _same_issuer(each, only_issuer)]
        if not issuers:
            raise SignInError("the server does not accept the authorization server in --issuer")
        if not (authority := await _authority(web, issuers[0])):
            raise SignInError("the authorization server publishes no usable metadata")
        scopes = challenge.scopes or tuple(metadata.scopes_supported or ())
        return Protection(authority, metadata.resource, scopes)
    # In revision 2025-03-26, a server was its own authorization server.
    authority = await _authority(web, only_issuer or _root(address))
    return Protection(authority, address, challenge.scopes) if authority else None


def default_protection(server_url: str, challenge: Challenge) -> Protection:
    """The endpoints that revision 2025-03-26 assumes of a server with no metadata."""
    root = _root(server_url)
    authority = Authority(
        issuer=root,
        authorization_endpoint=f"{root}/authorize",
        token_endpoint=f"{root}/token",
        registration_endpoint=f"{root}/register",
        code_challenge_methods_supported=["S256"],
    )
    return Protection(authority, _without_query(server_url), challenge.scopes)


def covers(resource: str, server_url: str) -> bool:
    """Whether a token for `resource` is meant for the server: it is that or a folder above it."""
    try:
        outer, inner = (urlsplit(url).path.rstrip("/") + "/" for url in (resource, server_url))
        return origin(resource) == origin(server_url) and inner.startswith(outer)
    except (ValueError, httpx.InvalidURL):
        return False


async def _resource_metadata(web: Web, challenge: Challenge) -> ResourceMetadata | None:
    address = _without_query(web.server_url)
    named = [challenge.metadata_url] if challenge.metadata_url else []
    usual = [_well_known(url, "oauth-protected-resource") for url in (address, _root(address))]
    return await _first(web, [*named, *usual], ResourceMetadata)


async def _authority(web: Web, issuer: str) -> Authority | None:
    await web.check(issuer)
    places = [
        _well_known(issuer, "oauth-authorization-server"),
        _well_known(issuer, "openid-configuration"),
        f"{issuer.rstrip('/')}/.well-known/openid-configuration",
    ]
    authority = await _first(web, places, Authority)
    if authority and not _same_issuer(authority.issuer, issuer):
        raise SignInError("the authorization server's metadata names another issuer")
    return authority


async def _first(web: Web, urls: Iterable[str], model: type[T]) -> T | None:
    for url in dict.fromkeys(urls):
        answer = await web.get(url)
        if answer.status == 200:
            try:
                return model.model_validate(answer.document)
            except ValidationError:
                continue  # many sites answer every path with their front page
    return None


def _same_issuer(one: str, other: str) -> bool:
    # Libraries that parse a bare origin as a URL add a slash to it, often in one document only.
    return one.rstrip("/") == other.rstrip("/")


def _well_known(url: str, name: str) -> str:
    from authlib.oauth2.rfc8414 import get_well_known_url

    return get_well_known_url(url.rstrip("/"), external=True, suffix=name)


def _without_query(url: str) -> str:
    """Some vendors put a key in the query, which no authorization server should see."""
    return url.partition("?")[0]


def _root(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc}"
