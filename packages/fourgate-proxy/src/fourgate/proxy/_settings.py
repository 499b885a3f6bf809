"""How one guard is set up."""

import re
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from fourgate.core import Baseline, Contracts, Mode
from fourgate.core.drift import Posture

DESKTOP = "desktop"


@dataclass(frozen=True, slots=True, kw_only=True)
class Settings:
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

    @property
    def label(self) -> str:
        return self.server or "server"

    @property
    def credentials(self) -> set[str]:
        """The variables that the server must not get."""
        for_reading = self.contracts.credentials if self.contracts else set()
        return for_reading | ({*self.notify} - {DESKTOP})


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
