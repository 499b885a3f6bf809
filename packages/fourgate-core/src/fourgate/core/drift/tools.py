"""The differences between two definitions of a tool."""

import json
from collections.abc import Iterable

from fourgate.core.documents import Json, JsonObject
from fourgate.core.drift.kinds import Change, ChangeKind
from fourgate.core.drift.markers import find_markers


def by_name(tools: Iterable[Json]) -> dict[str, list[JsonObject]]:
    """Each name's definitions; more than one is a duplicate. Nameless entries are left out."""
    named: dict[str, list[JsonObject]] = {}
    for tool in tools:
        if isinstance(tool, dict) and isinstance(tool.get("name"), str):
            named.setdefault(tool["name"], []).append(tool)
    return named


def first_sight(tool: Json) -> list[Change]:
    text = json.dumps(tool, ensure_ascii=False)
    return [Change(m.kind, after=m.excerpt) for m in find_markers(text)]


def diff_instructions(old: str | None, new: str | None) -> list[Change]:
    if (old or "").split() == (new or "").split():
        return []
    return [Change(ChangeKind.INSTRUCTIONS_CHANGED, "instructions", old, new)]


def diff_tool(old: JsonObject | None, new: JsonObject | None) -> list[Change]:
    if old == new:
        return []
    if old is None or new is None:
        return [Change(ChangeKind.TOOL_ADDED if old is None else ChangeKind.TOOL_REMOVED)]
    changes = first_sight(new)
    if (before := old.get("description")) != (after := new.get("description")):
        changes.append(Change(ChangeKind.DESCRIPTION_CHANGED, "description", before, after))
    a, b = old.get("inputSchema", {}), new.get("inputSchema", {})
    was, now = a.get("properties", {}), b.get("properties", {})
    changes += [Change(ChangeKind.REMOVED_PARAM, name) for name in was if name not in now]
    for name in now:
        required = name in b.get("required", [])
        if name not in was:
            kind = ChangeKind.ADDED_REQUIRED_PARAM if required else ChangeKind.ADDED_OPTIONAL_PARAM
            changes.append(Change(kind, name))
        elif was[name] != now[name]:
            changes.append(Change(ChangeKind.DEEP_SCHEMA_UNDIFFABLE, name))
    return changes or [Change(ChangeKind.DEEP_SCHEMA_UNDIFFABLE)]
