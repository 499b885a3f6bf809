"""A whole sign-in, from the server's refusal to a grant with tokens, and a whole sign-out."""

import asyncio
from collections.abc import Mapping
from contextlib import aclosing, suppress
from dataclasses import dataclass, field

from fourgate.proxy._jsonrpc.framing import encode
from fourgate.proxy._jsonrpc.mcp import Era
from fourgate.proxy._transports.base import ServerError
from fourgate.proxy._transports.http.endpoint import Endpoint, Stream
from fourgate.proxy._transports.http.failures import Challenge, Failure
from fourgate.proxy._transports.http.signin import oauth
from fourgate.proxy._transports.http.signin.browser import Callback
from fourgate.proxy._transports.http.signin.discovery import (
    Authority,
    Protection,
    default_protection,
    discover,
)
from fourgate.proxy._transports.http.signin.options import (
    SignIn,
    SignInError,
    Terminal,
    sign_in_file,
)
from fourgate.proxy._transports.http.signin.store import Client, Grant, Store
from fourgate.proxy._transports.http.signin.web import REQUEST_SECONDS, Web


@dataclass(frozen=True)
class Login:
    """Gets a new grant for one server."""

    web: Web
    options: SignIn
    client_secret: str | None = field(repr=False)
    browser_environment: Mapping[str, str] = field(repr=False)
    terminal: Terminal | None = None

    async def is_offered(self) -> bool:
        """Whether a server that has refused nothing publishes a way to sign in all the same."""
        return await discover(self.web, Challenge(), self.options.issuer) is not None

    async def run(self, challenge: Challenge, earlier: Grant | None) -> Grant:
        """Sign in. The `earlier` grant's scopes are kept, as is a client that the operator gave."""
        protection = await discover(self.web, challenge, self.options.issuer)
        protection = protection or default_protection(self.web.server_url, challenge)
        authority = protection.authority
        client = self._given_client(authority, earlier)
        if earlier and earlier.issuer != authority.issuer:
            earlier = None
        kept = earlier.scopes if earlier else ()
        scopes = (*kept, *protection.scopes, *(self.options.scope or "").split())
        if client and not self.needs_person(earlier):
            grant = _grant(protection, client, scopes, client_credentials=True)
            return await oauth.renew(self.web, grant)
        if scopes and "offline_access" in (authority.scopes_supported or ()):
            scopes = (*scopes, "offline_access")  # or OpenID providers give no refresh token
        redirect_uri = self.options.redirect_uri
        if earlier and earlier.client.preregistered and client:
            redirect_uri = redirect_uri or earlier.redirect_uri
        return await self._ask_person(protection, client, scopes, redirect_uri)

    def needs_person(self, earlier: Grant | None) -> bool:
        if self.options.client_id:
            return not self.options.client_credentials
        return not (earlier and earlier.client_credentials)

    def _given_client(self, authority: Authority, earlier: Grant | None) -> Client | None:
        """The client that the operator named, now or at an earlier sign-in."""
        options = self.options
        known = earlier.client if earlier and earlier.client.preregistered else None
        if earlier and known and options.client_id in (None, known.id):
            if earlier.issuer != authority.issuer:
                raise SignInError(
                    "the server now names another authorization server than the one that this "
                    "client belongs to. If you expected that, run `fourgate logout URL` first"
                )
            if not self.client_secret:
                return known
        if options.client_id:
            method = oauth.auth_method(authority, has_secret=bool(self.client_secret))
            secret = self.client_secret
            return Client(
                id=options.client_id, secret=secret, auth_method=method, preregistered=True
            )
        if options.client_metadata_url and authority.client_id_metadata_document_supported:
            return Client(id=options.client_metadata_url, preregistered=True)
        return None

    async def _ask_person(
        self,
        protection: Protection,
        client: Client | None,
        scopes: tuple[str, ...],
        redirect_uri: str | None,
    ) -> Grant:
        authority, scopes = protection.authority, tuple(dict.fromkeys(scopes))
        await self.web.check(authority.token_endpoint)  # before a person goes to any trouble
        with Callback(redirect_uri) as callback:
            # Each sign-in registers anew. Servers forget clients, and then say so only on a page
            # that never leads back here.
            client = client or await oauth.register(self.web, authority, callback.uri, scopes)
            grant = _grant(protection, client, scopes, redirect_uri=callback.uri)
            request = oauth.ConsentRequest(authority, grant)
            url = await self.web.check(request.url)
            response = await callback.visit(
                url, request.state, self.browser_environment, self.terminal
            )
        return await request.redeem(self.web, response)


def _grant(
    protection: Protection,
    client: Client,
    scopes: tuple[str, ...],
    *,
    client_credentials: bool = False,
    redirect_uri: str | None = None,
) -> Grant:
    """A grant that has no tokens yet."""
    return Grant(
        resource=protection.resource,
        issuer=protection.authority.issuer,
        token_endpoint=protection.authority.token_endpoint,
        revocation_endpoint=protection.authority.revocation_endpoint,
        client=client,
        client_credentials=client_credentials,
        redirect_uri=redirect_uri,
        scopes=tuple(dict.fromkeys(scopes)),
    )


async def challenge_of(url: str, headers: Mapping[str, str]) -> Challenge | None:
    """How the server refuses a request that has no token. None if it does not refuse."""
    request = encode(Era().request(1, "tools/list", {}))
    try:
        async with (
            asyncio.timeout(REQUEST_SECONDS),
            aclosing(Endpoint(url, headers)) as endpoint,
            aclosing(endpoint.frames("POST", {}, Stream(), request)) as answer,
        ):
            await anext(answer, None)
    except TimeoutError:
        raise ServerError(f"the server did not answer in {REQUEST_SECONDS:g} seconds.") from None
    except Failure as failure:
        if not failure.status:
            raise ServerError(f"{failure.cause}.") from None
        if failure.status == 401:
            return failure.challenge or Challenge()
    return None


async def logout(url: str) -> list[bool]:
    """Forget each sign-in for `url`. Says of each whether its issuer has revoked it too."""
    file, revoked = sign_in_file(url), []
    for path in sorted(file.parent.glob(f"{file.stem}*.json")):
        store = Store(path)
        async with store.lock():
            grant = await store.load()
            await store.delete()
        revoked.append(False)
        if grant:
            with suppress(SignInError):
                revoked[-1] = await oauth.revoke(Web(url, {}, grant.issuer), grant)
    return revoked
