"""The read credential, from the environment to a request header."""

import base64
from collections.abc import Mapping

from fourgate.core import Auth, Reason
from fourgate.verify.retry import LastingDoubt


def auth_headers(
    token_env: str | None, auth: Auth | None, environ: Mapping[str, str]
) -> dict[str, str]:
    if token_env is None:
        return {}
    token = secret(token_env, environ)
    if auth is None or auth.scheme == "bearer":
        return {"Authorization": f"Bearer {token}"}
    if auth.header:
        return {auth.header: auth.prefix + token}
    if auth.token_as == "username":
        user, password = token, auth.password
    else:
        user, password = auth.username or secret(auth.username_env or "", environ), token
    if ":" in user:
        raise LastingDoubt(Reason.CREDENTIAL_MISSING)
    return {"Authorization": f"Basic {base64.b64encode(f'{user}:{password}'.encode()).decode()}"}


def secret(variable: str, environ: Mapping[str, str]) -> str:
    # A secret pasted from a file often ends in a newline.
    value = environ.get(variable, "").strip()
    if not value or not value.isprintable():
        raise LastingDoubt(Reason.CREDENTIAL_MISSING)
    return value
