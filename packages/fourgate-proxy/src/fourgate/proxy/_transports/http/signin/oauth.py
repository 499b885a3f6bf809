"""The OAuth messages: registration, a person's consent, and tokens. Authlib spells them.

It is imported where it is used, since a guard whose stored token works never needs it.
"""

import json
import re
import time
from collections.abc import Mapping
from secrets import token_urlsafe

from pydantic import Field, ValidationError

from fourgate.core import Json
from fourgate.proxy._transports.http.signin.discovery import Authority
from fourgate.proxy._transports.http.signin.options import SignInError
from fourgate.proxy._transports.http.signin.store import Client, Grant, Record
from fourgate.proxy._transports.http.signin.web import Answer, Web

# The share of a token's life after which it is refreshed, so that it does not expire on its way.
REFRESH_AFTER = 0.9

_SECRET_METHODS = ("client_secret_basic", "client_secret_post")
# Only the standards' own codes are repeated. Any other text might hold a credential.
_ERROR_CODE = re.compile(
    r"invalid_(request|client|grant|scope|target|redirect_uri|client_metadata)|access_denied"
    r"|unauthorized_client|unsupported_(grant|response)_type|server_error|temporarily_unavailable"
)


class Refused(SignInError):
    """The authorization server said no, so the same request will not work later either."""


class _Tokens(Record):
    """A token endpoint's answer."""

    access_token: str = Field(pattern=r"^[!-~]+$")
    refresh_token: str | None = None
    expires_in: float | None = Field(None, allow_inf_nan=False)


class _Registration(Record):
    """A registration endpoint's answer."""

    client_id: str = Field(min_length=1)
    client_secret: str | None = None
    token_endpoint_auth_method: str | None = None


def auth_method(authority: Authority, *, has_secret: bool) -> str:
    """How a client proves itself at the token endpoint."""
    if not has_secret:
        return "none"
    offered = authority.token_endpoint_auth_methods_supported or ()
    return next((method for method in _SECRET_METHODS if method in offered), _SECRET_METHODS[0])


async def register(
    web: Web, authority: Authority, redirect_uri: str, scopes: tuple[str, ...]
) -> Client:
    """Become a client by dynamic registration (RFC 7591)."""
    advice = "Give the --client-id of a client that you registered, or a token with --token-env"
    if not authority.registration_endpoint:
        raise SignInError(f"the authorization server does not let clients register. {advice}")
    needs_secret = "none" not in (authority.token_endpoint_auth_methods_supported or ["none"])
    request = {
        "client_name": "Fourgate",
        "application_type": "native",
        "redirect_uris": [redirect_uri],
        "grant_types": ["authorization_code", "refresh_token"],
        "response_types": ["code"],
        "token_endpoint_auth_method": auth_method(authority, has_secret=needs_secret),
        **({"scope": " ".join(scopes)} if scopes else {}),
    }
    headers = {"Content-Type": "application/json"}
    answer = await web.post(authority.registration_endpoint, headers, json.dumps(request))
    try:
        given = _Registration.model_validate(answer.document)
    except ValidationError:
        raise SignInError(f"Fourgate could not register ({_fault(answer)}). {advice}") from None
    method = given.token_endpoint_auth_method
    if method not in ("none", *_SECRET_METHODS):
        method = auth_method(authority, has_secret=bool(given.client_secret))
    return Client(id=given.client_id, secret=given.client_secret, auth_method=method)


class ConsentRequest:
    """One request for a person's consent, and the checks on what the browser brings back."""

    def __init__(self, authority: Authority, grant: Grant) -> None:
        from authlib.oauth2.rfc6749.parameters import prepare_grant_uri
        from authlib.oauth2.rfc7636 import create_s256_code_challenge

        if not authority.authorization_endpoint:
            raise SignInError("the authorization server has no page on which a person signs in")
        if "S256" not in (authority.code_challenge_methods_supported or ()):
            raise SignInError("the authorization server does not offer PKCE, which MCP requires")
        self._authority, self._grant = authority, grant
        self._verifier, self.state = token_urlsafe(48), token_urlsafe(24)
        self.url = prepare_grant_uri(
            authority.authorization_endpoint,
            grant.client.id,
            "code",
            grant.redirect_uri,
            list(grant.scopes),
            self.state,
            resource=grant.resource,
            code_challenge=create_s256_code_challenge(self._verifier),
            code_challenge_method="S256",
        )

    async def redeem(self, web: Web, response: Mapping[str, str]) -> Grant:
        """The grant with its tokens, given the query of the address that the browser came to."""
        authority, grant = self._authority, self._grant
        # RFC 9207: a code from one authorization server must never be sent to another.
        if_absent = "" if authority.authorization_response_iss_parameter_supported else grant.issuer
        if response.get("iss", if_absent) != grant.issuer:
            raise SignInError("the browser's answer does not come from the expected issuer")
        if "code" not in response:
            raise Refused(f"the sign-in was refused ({_code(response.get('error')) or 'no code'})")
        return await _request_tokens(
            web,
            grant,
            "authorization_code",
            code=response["code"],
            redirect_uri=grant.redirect_uri,
            code_verifier=self._verifier,
        )


async def renew(web: Web, grant: Grant) -> Grant:
    """The grant with a new token that takes no person: by client credentials, or a refresh."""
    if grant.client_credentials:
        return await _request_tokens(web, grant, "client_credentials", scope=" ".join(grant.scopes))
    return await _request_tokens(web, grant, "refresh_token", refresh_token=grant.refresh_token)


async def revoke(web: Web, grant: Grant) -> bool:
    """Ask the authorization server to end the grant (RFC 7009), and say whether it did."""
    from authlib.oauth2.rfc7009 import prepare_revoke_token_request

    if not grant.revocation_endpoint:
        return False
    tokens = {"refresh_token": grant.refresh_token, "access_token": grant.access_token}
    statuses = []
    for kind, token in tokens.items():
        if token:
            form, _ = prepare_revoke_token_request(token, kind)
            answer = await _post_as(web, grant.client, grant.revocation_endpoint, form)
            statuses.append(answer.status)
    # A server that can revoke only refresh tokens may refuse the access token.
    return statuses[0] == 200


async def _request_tokens(web: Web, grant: Grant, grant_type: str, **fields: str | None) -> Grant:
    from authlib.oauth2.rfc6749.parameters import prepare_token_request

    given = {name: value for name, value in fields.items() if value}
    form = prepare_token_request(grant_type, resource=grant.resource, **given)
    answer = await _post_as(web, grant.client, grant.token_endpoint, form)
    try:
        tokens = _Tokens.model_validate(answer.document)
    except ValidationError:
        # GitHub gives its errors with status 200.
        refused = answer.status in (400, 401, 403) or (
            answer.status == 200 and "error" in answer.document
        )
        message = f"the authorization server gave no token ({_fault(answer)})"
        raise (Refused if refused else SignInError)(message) from None
    life = tokens.expires_in
    renewed = {
        "access_token": tokens.access_token,
        "refresh_token": tokens.refresh_token or grant.refresh_token,
        "refresh_at": time.time() + life * REFRESH_AFTER if life and life > 0 else None,
    }
    return grant.model_copy(update=renewed)


async def _post_as(web: Web, client: Client, url: str, form: str) -> Answer:
    from authlib.oauth2 import ClientAuth

    headers = {"Content-Type": "application/x-www-form-urlencoded"}
    auth = ClientAuth(client.id, client.secret, client.auth_method)
    return await web.post(*auth.prepare("POST", url, headers, form))


def _fault(answer: Answer) -> str:
    return _code(answer.document.get("error")) or f"HTTP {answer.status}"


def _code(error: Json) -> str | None:
    return error if isinstance(error, str) and _ERROR_CODE.fullmatch(error) else None
