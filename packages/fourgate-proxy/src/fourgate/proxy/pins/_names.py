"""Where pins live, and what a pin set is called."""

import hashlib
import json
import os
import re
from collections.abc import Sequence
from pathlib import Path

from fourgate.core import Json

_DEVICE = re.compile(r"con|prn|aux|nul|(com|lpt)\d")
_HOST = re.compile(r"https?://(?:[^/?#]*@)?([^/?#:]*)", re.IGNORECASE)

canonical = json.JSONEncoder(sort_keys=True, check_circular=False, separators=(",", ":")).encode


def fingerprint(value: Json) -> str:
    return hashlib.sha256(canonical(value).encode()).hexdigest()


def state_dir() -> Path:
    """The user's state folder for Fourgate. FOURGATE_STATE_DIR overrides it."""
    if override := os.environ.get("FOURGATE_STATE_DIR"):
        return Path(override).expanduser()
    import platformdirs

    return platformdirs.user_state_path("fourgate", appauthor=False)


def pin_key(label: str | None, launch: Sequence[str]) -> str:
    """The label, or else the program's or host's name and a digest: arguments may be secret."""
    if label:
        return label
    url = _HOST.match(launch[0])
    name = url[1] if url else re.split(r"[/\\]", launch[0])[-1]
    return f"{_slug(name)}-{fingerprint(list(launch))[:10]}"


def file_stem(key: str) -> str:
    """A file name that no other key has, even on Windows or where letter case is ignored."""
    if key == _slug(key, 64) and not _DEVICE.fullmatch(key):
        return key
    return f"{_slug(key)}+{fingerprint(key)[:16]}"


def _slug(text: str, limit: int = 32) -> str:
    return re.sub(r"[^a-z0-9_]+", "-", text.lower())[:limit].strip("-") or "server"
