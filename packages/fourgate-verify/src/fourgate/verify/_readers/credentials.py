"""The read credential, from the environment to a request header."""

import base64
import re
from collections.abc import Mapping
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from fourgate.core import Reason
from fourgate.core.files import Printable, Spec, Variable, fault
from fourgate.core.readbacks import LastingDoubt

_TRANSPORT_HEADERS = re.compile(
    "host|content-length|transfer-encoding|connection|upgrade|te|trailer|keep-alive|expect"
    "|proxy-authorization|proxy-connection|forwarded"
)


def _settable(header: str) -> str:
    if _TRANSPORT_HEADERS.fullmatch(header.lower()):
        raise ValueError("this header belongs to the connection and cannot be set")
    return header


HeaderName = Annotated[
    str, Field(pattern=r"^[A-Za-z0-9!#$%&'*+.^_`|~-]{1,64}$"), AfterValidator(_settable)
]


class Auth(Spec):
    """How the token is sent."""

    scheme: Literal["bearer", "header", "basic"] = "bearer"
    header: HeaderName | None = None
    prefix: Annotated[Printable, Field(max_length=64)] = ""
    username: Annotated[str, Field(pattern=r"^[^:\x00-\x1f]{1,128}$")] | None = None
    username_env: Variable | None = None
    token_as: Literal["password", "username"] = "password"
    password: Annotated[Printable, Field(max_length=16)] = ""

    @model_validator(mode="after")
    def _keys_fit_the_scheme(self) -> Self:
        one_of, also = {
            "bearer": ([], []),
            "header": (["header"], ["prefix"]),
            "basic": (["username", "username_env"], ["token_as"])
            if self.token_as == "password"
            else ([], ["token_as", "password"]),
        }[self.scheme]
        for key in sorted(self.model_fields_set - {"scheme", *Spec.model_fields, *one_of, *also}):
            raise fault(key, f'does not belong in this form of "{self.scheme}" auth. Remove it.')
        if one_of and sum(getattr(self, key) is not None for key in one_of) != 1:
            raise fault("", f'"{self.scheme}" auth needs exactly one of: {", ".join(one_of)}.')
        return self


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
