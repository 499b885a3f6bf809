"""Fourgate's decisions: contracts, comparison and verdicts. Tool drift is in `core.drift`."""

from fourgate.core.documents import Json, JsonObject, parse_json, read_json
from fourgate.core.errors import ConfigError, FourgateError
from fourgate.core.text import one_line, visible

__all__ = [
    "ConfigError",
    "FourgateError",
    "Json",
    "JsonObject",
    "one_line",
    "parse_json",
    "read_json",
    "visible",
]
