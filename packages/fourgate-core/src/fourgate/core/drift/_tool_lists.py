"""Lists of tools, as servers send them and as people save them."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from fourgate.core._files.errors import ConfigError
from fourgate.core._files.json_files import Json, JsonObject, read_json
from fourgate.core._files.reading import MIB
from fourgate.core.drift._json_values import spelled

MAX_LISTING_BYTES = 64 * MIB


class Listing(NamedTuple):
    """A saved list of tools: the definitions under each name, and the instructions."""

    tools: dict[str, list[JsonObject]]
    instructions: str | None  # None if the file does not say


def by_name(tools: Iterable[Json]) -> dict[str, list[JsonObject]]:
    """Each name's definitions; more than one is a duplicate. Nameless entries are left out.

    Exact copies count as one: pages that overlap leave no doubt about what a tool is.
    """
    named: dict[str, list[JsonObject]] = {}
    for tool in filter(_is_named, tools):
        named.setdefault(tool["name"], []).append(tool)
    for name, definitions in named.items():
        if len(definitions) > 1:
            named[name] = [*{spelled(each): each for each in definitions}.values()]
    return named


def load_listing(path: Path) -> Listing:
    """A saved tools/list result, the JSON-RPC response around it, or the bare array."""
    document = read_json(path, limit=MAX_LISTING_BYTES)
    if isinstance(document, dict) and "tools" not in document:
        document = document.get("result")
    if isinstance(document, list):
        document = {"tools": document}
    if not isinstance(document, dict) or not isinstance(document.get("tools"), list):
        raise ConfigError(f'{path}: holds no list of tools. Save it as {{"tools": [...]}}.')
    if document.get("nextCursor"):
        raise ConfigError(
            f"{path}: nextCursor: this is one page of a longer list. "
            'Put the tools of all pages into "tools", and remove this key.'
        )
    for place, tool in enumerate(document["tools"]):
        if not _is_named(tool):
            raise ConfigError(f'{path}: tools.{place}: should be an object with a "name" string.')
    if not isinstance(instructions := document.get("instructions"), str | None):
        raise ConfigError(f"{path}: instructions: should be a string or null.")
    stated = instructions or "" if "instructions" in document else None
    return Listing(by_name(document["tools"]), stated)


def _is_named(tool: Json) -> bool:
    return isinstance(tool, dict) and isinstance(tool.get("name"), str)
