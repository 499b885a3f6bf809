"""Addresses: which ones Fourgate may contact, and how a value goes into one."""

import re
from collections.abc import Mapping
from urllib.parse import quote, unquote, urlsplit

from fourgate.core._contracts.templates import whole
from fourgate.core._files.json_files import Json
from fourgate.core._matching.numbers import is_number
from fourgate.core._results.outcomes import Doubt
from fourgate.core._results.reasons import Reason

PLACEHOLDER = re.compile(r"\{([^{}]+)\}")
MAX_VALUE_LENGTH = 2048


def is_loopback(url: str) -> bool:
    return urlsplit(url).hostname in ("localhost", "127.0.0.1", "::1")


def check_url(url: str) -> str:
    """`url` if it has a fixed host and is private in transit; otherwise a ValueError."""
    if not url.isprintable() or " " in url or "\\" in url:
        raise ValueError("a URL cannot hold spaces, backslashes or control characters")
    parts = urlsplit(url)
    if {"{", "}"} & set(parts.netloc):
        raise ValueError("the host must be fixed. Put {values} in the path or the query")
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("should be a full URL that starts with https://")
    if parts.scheme == "http" and not is_loopback(url):
        raise ValueError("use https://. Plain HTTP is only for localhost, 127.0.0.1 and ::1")
    if "@" in parts.netloc:
        raise ValueError("a URL cannot hold credentials. Name them by environment variable")
    if "#" in url:
        raise ValueError("a URL cannot have a #fragment")
    parts.hostname.encode("idna")  # raises, as the resolver would, on an empty or overlong label
    return url


def fill_url(template: str, values: Mapping[str, Json]) -> str:
    """The template with each {name} percent-encoded in, unless a value would leave its place."""
    url = PLACEHOLDER.sub(lambda name: _encoded(values.get(name[1])), template)
    # Some servers decode once or twice, or drop ";parameters", before they resolve dot segments.
    segments = re.split(r"[/\\]", unquote(unquote(urlsplit(url).path)))
    if any(segment.partition(";")[0].strip() in (".", "..") for segment in segments):
        raise Doubt(Reason.READBACK_SELECTOR_INVALID)
    return url


def _encoded(value: Json) -> str:
    text = str(whole(value)) if isinstance(value, str) or is_number(value) else ""
    # An empty id would turn the record's address into its collection's.
    if len(text) > MAX_VALUE_LENGTH or not text.isprintable() or not unquote(text).strip("/\\ "):
        raise Doubt(Reason.READBACK_SELECTOR_INVALID)
    return quote(text, safe="")
