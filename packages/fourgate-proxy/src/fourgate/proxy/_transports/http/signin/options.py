"""What the operator says about signing in, and where a sign-in is kept."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from fourgate.core import ConfigError, FourgateError
from fourgate.core.files import check_url, is_loopback
from fourgate.system import state_dir


class SignInError(FourgateError):
    """No token could be had. The message quotes no server, since it may reach a log or a model."""

    exit_status = 1


@dataclass(frozen=True, slots=True, kw_only=True)
class SignIn:
    """How to sign in to a server that asks for it. Raises ConfigError if it cannot work."""

    client_id: str | None = None
    client_secret_env: str | None = None
    client_metadata_url: str | None = None
    client_credentials: bool = False  # sign in as the client itself, with no person
    scope: str | None = None  # asked for besides the scopes that the server names
    issuer: str | None = None  # the only authorization server to use, even at a private address
    redirect_uri: str | None = None

    def __post_init__(self) -> None:
        if self.client_secret_env and not self.client_id:
            raise ConfigError("--client-secret-env goes with --client-id.")
        if self.client_credentials and not self.client_secret_env:
            raise ConfigError("--client-credentials needs --client-id and --client-secret-env.")
        if url := self.client_metadata_url:
            parts = urlsplit(checked_url(url, "--client-metadata-url"))
            if parts.scheme != "https" or not parts.path.strip("/"):
                raise ConfigError("--client-metadata-url should be an https:// URL with a path.")
        if self.issuer:
            checked_url(self.issuer, "--issuer")
        if url := self.redirect_uri:
            parts = urlsplit(checked_url(url, "--redirect-uri"))
            if not (parts.scheme == "http" and is_loopback(url) and parts.port):
                raise ConfigError("--redirect-uri should be like http://127.0.0.1:8765/callback.")


class Terminal(NamedTuple):
    """The person who runs `fourgate login`, and who may have to carry addresses by hand."""

    say: Callable[[str], None]
    # It does not wait: it gives "" until a line has come, and None once the input has ended.
    typed_line: Callable[[], str | None]
    use_browser: bool = True


def checked_url(url: str, place: str) -> str:
    try:
        return check_url(url)
    except ValueError as error:
        raise ConfigError(f"{place}: {error}.") from None


def sign_in_file(url: str, client_id: str | None = None) -> Path:
    """The file of the sign-in for `url`, or of the one that a client made for itself there."""
    parts = urlsplit(url)
    address = f"{parts.scheme}://{parts.netloc.lower()}{parts.path.rstrip('/')}?{parts.query}"
    names = (
        hashlib.sha256(name.encode()).hexdigest()[:32] for name in (address, client_id) if name
    )
    return state_dir().absolute() / "sign-in" / f"{'-'.join(names)}.json"
