"""Where a remote server is, and which variables hold its credentials."""

import os
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from fourgate.core import ConfigError, check_url
from fourgate.proxy._jsonrpc.framing import Frame
from fourgate.proxy._transports.base import Upstream
from fourgate.proxy._transports.http.message_headers import HEADER_NAME

_TRANSPORT_HEADER = re.compile(
    r"accept(-encoding)?|content-(type|length|encoding)|transfer-encoding|connection|host"
    r"|last-event-id|mcp-(session-id|protocol-version|method|name|param-.*)",
    re.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class Remote:
    """Raises ConfigError for a URL or header that cannot be used. `open` reads the variables."""

    url: str = field(repr=False)
    token_env: str | None = None  # holds a bearer token
    headers: Mapping[str, str] = field(default_factory=dict)  # each name, with its variable

    def __post_init__(self) -> None:
        try:
            check_url(self.url)
        except ValueError as error:
            raise ConfigError(f"the server's URL: {error}.") from None
        taken = set() if self.token_env is None else {"authorization"}
        for name in self.headers:
            if not HEADER_NAME.fullmatch(name):
                raise ConfigError("a header's name cannot be empty, or hold a space or colon.")
            if _TRANSPORT_HEADER.fullmatch(name):
                raise ConfigError(f"the {name} header is set by the transport. Leave it out.")
            if name.lower() in taken:
                raise ConfigError(f"the {name} header is given twice. Keep one.")
            taken.add(name.lower())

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

        headers = {name: _secret(name, each, withheld) for name, each in self.headers.items()}
        if self.token_env is not None:
            token = _secret("Authorization", self.token_env, withheld)
            headers["Authorization"] = f"Bearer {token}"
        return Connection(Endpoint(self.url, headers), on_frame, on_change)


def _secret(header: str, variable: str, withheld: Collection[str]) -> str:
    # What does not look like a variable's name may be the secret itself, given by mistake.
    named = variable if re.fullmatch("[A-Z][A-Z0-9_]*", variable) else "the variable"
    place = f"{named}, for the server's {header} header,"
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
