"""How one guard is set up."""

import re
from dataclasses import dataclass
from pathlib import Path

from fourgate.core import Baseline, Contracts, Mode
from fourgate.core.drift import Posture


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

    @property
    def label(self) -> str:
        return self.server or "server"

    @property
    def credentials(self) -> set[str]:
        return self.contracts.credentials if self.contracts else set()


def label_fault(label: str) -> str | None:
    """Why `label` cannot name a server, if it cannot."""
    if re.fullmatch("[A-Za-z0-9._-]{1,64}", label):
        return None
    return "use 1 to 64 letters, digits, dots, hyphens or underscores."
