"""What a pin set and its files are called."""

import hashlib
import json
import re
from collections.abc import Sequence
from pathlib import Path

from fourgate.core import Json
from fourgate.core.drift import undated
from fourgate.core.tools import identify

_DEVICE = re.compile(r"con|prn|aux|nul|(com|lpt)\d")
_RELEASE = re.compile(
    r"(?<!\d)\d+(\.\d+)+(_\d+|[-.]?(alpha|beta|rc|dev|post|(?i:snapshot))(\.?\d+)?)?"
    r"|(?<=/nix/store/)\w{32}|(?<=[/\\]\.pnpm[/\\])[^/\\]+"
)
_ARCHIVES = (".whl", ".tgz", ".tar.gz", ".zip")
_HOST = re.compile(r"https?://(?:[^/?#]*@)?([^/?#:]*)", re.IGNORECASE)

canonical = json.JSONEncoder(sort_keys=True, check_circular=False, separators=(",", ":")).encode


def fingerprint(value: Json) -> str:
    return hashlib.sha256(canonical(value).encode()).hexdigest()


def undated_fingerprint(value: Json) -> str:
    """A fingerprint that stays the same while a clock in the value ticks.

    Learned files store it, so a change to how it is worked out needs a new version of that format.
    """
    # As one text, since `undated` recurses. An escape such as \n would hide the date after it.
    text = json.dumps(value, sort_keys=True, ensure_ascii=False)
    return fingerprint(undated(re.sub(r"\\.", r"\g<0> ", text)))


def pin_key(label: str | None, launch: Sequence[str], cwd: Path | None = None) -> str:
    """A server's key: its label, or else its short name and a digest of what identifies it."""
    if label:
        return label
    server = identify(launch, cwd)
    name, short_name = server.name, server.short_name
    if server.kind == "path" or (server.kind == "package" and name.endswith(_ARCHIVES)):
        # Package managers install each release in a folder or file that is named after it.
        name, short_name = _RELEASE.sub("", name), _RELEASE.sub("", short_name)
    # A "script" that is not a plain name is code from the command line, and may hold a secret.
    short_name = short_name.rpartition("/")[2] if re.fullmatch(r"[\w@./:-]+", short_name) else ""
    return f"{_slug(short_name)}-{fingerprint([server.kind, name])[:10]}"


def command_line_key(launch: Sequence[str]) -> str:
    """The key that release 0.4.0 gave a server with no label."""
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
