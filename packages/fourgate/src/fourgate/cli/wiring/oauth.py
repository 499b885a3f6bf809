"""A remote entry that its client may sign in for, and how Fourgate would sign in instead."""

import re
from dataclasses import replace

from fourgate.cli.wiring import remote
from fourgate.cli.wiring.clients import Client, Unfit
from fourgate.cli.wiring.launch import Launch
from fourgate.core import ConfigError, Json, JsonObject
from fourgate.proxy import Remote, SignIn


def sign_in_for(client: Client, entry: JsonObject, launch: Launch) -> Remote | None:
    """The server to sign in to, unless the entry brings a credential or says that it needs none."""
    names = " ".join(launch.headers).lower()
    has_credential = launch.token or re.search("auth|key|token|secret", names)
    if launch.server or entry.get("oauth") is False or (has_credential and not asks_for_it(entry)):
        return None
    try:
        return replace(launch.remote, sign_in=_options(client, entry))
    except ConfigError as error:
        raise Unfit(str(error).removesuffix(".")) from error


def asks_for_it(entry: JsonObject) -> bool:
    """Whether the entry is known to need a sign-in, rather than only having no credential."""
    return bool(entry.get("oauth") or entry.get("scopes"))


def _options(client: Client, entry: JsonObject) -> SignIn:
    written = entry.get("oauth") or {}
    if not isinstance(written, dict):
        raise Unfit('its "oauth" should be an object')
    # The clients spell the same keys in camel case or in snake case.
    settings = {key.replace("_", "").lower(): value for key, value in written.items()}
    settings.pop("enabled", None)
    port, secret = settings.pop("callbackport", None), settings.pop("clientsecret", None)
    scopes = settings.pop("scopes", None) or settings.pop("scope", None) or entry.get("scopes")
    options = SignIn(
        client_id=_text(settings.pop("clientid", None)),
        client_secret_env=secret and remote.variable_in(client, secret, "its client secret"),
        scope=_text(" ".join(map(str, scopes)) if isinstance(scopes, list) else scopes),
        redirect_uri=_text(
            settings.pop("redirecturi", port and f"http://localhost:{port}/callback")
        ),
    )
    if settings:
        raise Unfit(f'its "oauth" has a setting that would be lost: {min(settings)}')
    return options


def _text(value: Json) -> str | None:
    if value is not None and (not isinstance(value, str) or "{" in value):
        raise Unfit('a setting in its "oauth" is not plain text')
    return value
