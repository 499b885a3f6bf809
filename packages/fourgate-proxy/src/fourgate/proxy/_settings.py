"""How one guard is set up."""

import re
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import get_args

from fourgate.core import ConfigError, Contracts, Mode
from fourgate.core.drift import Posture
from fourgate.core.tools import Baseline

DESKTOP = "desktop"


@dataclass(frozen=True, slots=True, kw_only=True)
class Settings:
    """The options of one guard, as `fourgate guard` and `wrap()` take them."""

    contracts: Contracts | None = None
    mode: Mode = "shadow"
    posture: Posture = Posture.GUARD
    server: str | None = None  # the label in records, and the pin set's key
    log: Path | None = None
    pins: Path | None = None
    frozen: bool = False
    baseline: Baseline | None = None
    observe: Path | None = None
    otel: bool = False
    learn: bool = False
    evidence: bool = False
    notify: tuple[str, ...] = ()  # DESKTOP, or variables that hold Apprise URLs
    server_secrets: frozenset[str] = frozenset()  # the variables that a remote server is sent

    def __post_init__(self) -> None:
        for name, choices in (("mode", get_args(Mode)), ("posture", [*Posture])):
            if (value := getattr(self, name)) not in choices:
                raise ConfigError(f"{name}: {value!r} is not one of {', '.join(choices)}.")
        object.__setattr__(self, "posture", Posture(self.posture))  # it may be given by its name

    @property
    def label(self) -> str:
        return self.server or "server"

    @property
    def credentials(self) -> set[str]:
        """The variables that the server must not get."""
        for_reading = self.contracts.credentials if self.contracts else set()
        return for_reading | ({*self.notify} - {DESKTOP})

    @property
    def secrets(self) -> set[str]:
        """Every variable that is known to hold a credential, also those that the server gets."""
        shared = self.contracts.shared_env if self.contracts else ()
        return {*self.credentials, *shared, *self.server_secrets}


def label_fault(label: str) -> str | None:
    """Why `label` cannot name a server, if it cannot."""
    if re.fullmatch("[A-Za-z0-9._-]{1,64}", label):
        return None
    return "use 1 to 64 letters, digits, dots, hyphens or underscores."


def notify_fault(destination: str) -> str | None:
    """Why notifications cannot go there, if they cannot. It may be a URL, so it is not quoted."""
    if not re.fullmatch("[A-Za-z_][A-Za-z0-9_]*", destination):
        return f"give {DESKTOP}, or the name of a variable that holds Apprise URLs."
    if destination != DESKTOP and not find_spec("apprise"):
        return 'Apprise is not installed. In the checkout of Fourgate: pip install ".[notify]"'
    return None
