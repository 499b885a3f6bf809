"""Where a remote server is, and how Fourgate proves itself there."""

import os
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from fourgate.core import ConfigError
from fourgate.proxy._jsonrpc.framing import Frame
from fourgate.proxy._transports.base import Upstream
from fourgate.proxy._transports.http.message_headers import HEADER_NAME
from fourgate.proxy._transports.http.signin.options import (
    SignIn,
    Terminal,
    checked_url,
    sign_in_file,
)
from fourgate.system import environment_without

if TYPE_CHECKING:
    from fourgate.proxy._transports.http.signin.account import Account

_TRANSPORT_HEADER = re.compile(
    r"accept(-encoding)?|content-(type|length|encoding)|transfer-encoding|connection|host"
    r"|last-event-id|mcp-(session-id|protocol-version|method|name|param-.*)",
    re.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class Remote:
    """A server at a URL. Raises ConfigError for a URL or header that cannot be used.

    Unless it is given an Authorization header, it signs in when the server asks for that.
    """

    url: str = field(repr=False)
    token_env: str | None = None  # holds a bearer token
    # Each name, with its variable. After a "?", the header is left out if the variable is unset.
    headers: Mapping[str, str] = field(default_factory=dict)
    sign_in: SignIn = field(default_factory=SignIn)

    def __post_init__(self) -> None:
        checked_url(self.url, "the server's URL")
        taken = set() if self.token_env is None else {"authorization"}
        for name in self.headers:
            if not HEADER_NAME.fullmatch(name):
                raise ConfigError("a header's name cannot be empty, or hold a space or colon.")
            if _TRANSPORT_HEADER.fullmatch(name):
                raise ConfigError(f"the {name} header is set by the transport. Leave it out.")
            if name.lower() in taken:
                raise ConfigError(f"the {name} header is given twice. Keep one.")
            taken.add(name.lower())
        if "authorization" in taken and self.sign_in != SignIn():
            raise ConfigError("give either a token of your own or options to sign in, not both.")

    @property
    def variables(self) -> set[str]:
        """The variables that hold its credentials."""
        names = (self.token_env, self.sign_in.client_secret_env, *self.headers.values())
        return {name.removesuffix("?") for name in names if name}

    @property
    def signed_in(self) -> bool:
        """Whether a sign-in is stored. The server may have stopped accepting it."""
        return os.path.exists(sign_in_file(self.url))  # noqa: PTH110 - never raises

    @property
    def launch(self) -> Sequence[str]:
        return (self.url,)

    @property
    def summary(self) -> str:
        # Some vendors put a key in the path or the query.
        parts = urlsplit(self.url)
        return f"{parts.scheme}://{parts.netloc}"

    def open(
        self,
        on_frame: Callable[[Frame], None],
        on_change: Callable[[], None],
        withheld: Collection[str],
    ) -> Upstream:
        from fourgate.proxy._transports.http.connection import Connection
        from fourgate.proxy._transports.http.endpoint import Endpoint

        headers = self._header_values(withheld)
        if "authorization" in map(str.lower, headers):
            return Connection(Endpoint(self.url, headers), on_frame, on_change)
        open_account = partial(self._account, headers, self._client_secret(withheld), withheld)
        signed_in = self.signed_in or self.sign_in.client_credentials
        endpoint = Endpoint(self.url, headers, open_account, signed_in=signed_in)
        return Connection(endpoint, on_frame, on_change)

    async def login(self, terminal: Terminal) -> bool:
        """Sign in now. Returns False if the server has no sign-in.

        Raises ServerError if the server cannot be reached, and otherwise SignInError.
        """
        from fourgate.proxy._transports.http.signin.login import challenge_of

        headers = self._header_values(())
        account = self._account(headers, self._client_secret(()), (), terminal)
        return await account.sign_in_again(await challenge_of(self.url, headers))

    async def logout(self) -> list[bool]:
        """Forget each sign-in to the server. Says of each whether its issuer revoked it too."""
        from fourgate.proxy._transports.http.signin.login import logout

        return await logout(self.url)

    def _header_values(self, withheld: Collection[str]) -> dict[str, str]:
        values = {}
        for name, written in self.headers.items():
            variable = written.removesuffix("?")
            if variable == written or os.environ.get(variable, "").strip():
                values[name] = _secret(f"the server's {name} header", variable, withheld)
        if self.token_env is not None:
            token = _secret("the server's Authorization header", self.token_env, withheld)
            values["Authorization"] = f"Bearer {token}"
        return values

    def _client_secret(self, withheld: Collection[str]) -> str | None:
        variable = self.sign_in.client_secret_env
        return variable and _secret("the client's secret", variable, withheld)

    def _account(
        self,
        headers: Mapping[str, str],
        client_secret: str | None,
        withheld: Collection[str],
        terminal: Terminal | None = None,
    ) -> "Account":
        from fourgate.proxy._transports.http.signin.account import Account
        from fourgate.proxy._transports.http.signin.login import Login
        from fourgate.proxy._transports.http.signin.web import Web

        web = Web(self.url, headers, self.sign_in.issuer)
        environment = environment_without({*withheld, *self.variables})
        return Account(Login(web, self.sign_in, client_secret, environment, terminal))


def _secret(purpose: str, variable: str, withheld: Collection[str]) -> str:
    # What does not look like a variable's name may be the secret itself, given by mistake.
    named = variable if re.fullmatch("[A-Z][A-Z0-9_]*", variable) else "the variable"
    place = f"{named}, for {purpose},"
    if variable in withheld:
        raise ConfigError(
            f"{place} is a read credential, which the server must not see. "
            "Give the server a variable of its own."
        )
    value = os.environ.get(variable, "").strip()
    if not value:
        raise ConfigError(
            f"{place} is not set. Give the variable's name and not its value, "
            "and set it in the environment that starts Fourgate."
        )
    if not value.isprintable():
        raise ConfigError(f"{place} holds a line break or a control character. Remove it.")
    return value
