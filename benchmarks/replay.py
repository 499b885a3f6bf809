"""Replay recorded releases of real MCP servers through the differ, and print the figures.

    python benchmarks/replay.py RELEASES

RELEASES has one folder for each server, with one saved tool list for each release, in name order.
The ground truth here shares no code with the differ: it flattens a schema into a table of places.
"""

import json
import sys
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import combinations, pairwise
from pathlib import Path

from jsonschema.validators import validator_for

from fourgate.core.drift import (
    Decision,
    Posture,
    decide,
    diff_tool,
    find_markers,
    witness,
)

TYPES = {"string", "number", "integer", "boolean", "object", "array", "null"}
LOWER = ("minimum", "exclusiveMinimum", "minLength", "minItems")
UPPER = ("maximum", "exclusiveMaximum", "maxLength", "maxItems")
LIMITS = (*LOWER, *UPPER, "pattern", "format")
PAIRINGS = {
    "Each release against the next": pairwise,
    "Each release against every later one": lambda server: combinations(server, 2),
}


@dataclass
class Place:
    """All that the branches of a schema say about the values at one path."""

    descriptions: set = field(default_factory=set)
    types: set = field(default_factory=set)
    values: set = field(default_factory=set)
    limits: dict = field(default_factory=dict)
    required: set = field(default_factory=set)
    closed: bool = False

    def meaning(self):
        return self.types, self.values, self.limits


def flatten(root):
    places = defaultdict(Place)

    def visit(schema, path, followed):
        place = places[path]
        if schema.get("description"):
            place.descriptions.add(words(schema["description"]))
        if (ref := schema.get("$ref")) and ref not in followed:
            target = root
            for step in ref.split("/")[1:]:
                target = target[int(step) if isinstance(target, list) else step]
            visit(target, path, {*followed, ref})
        branches = [b for key in ("anyOf", "oneOf", "allOf") for b in schema.get(key, ())]
        for branch in branches:
            visit(branch, path, followed)
        kinds = schema.get("type", () if ref or branches or "const" in schema else TYPES)
        place.types |= {kinds} if isinstance(kinds, str) else set(kinds)
        values = [schema["const"]] if "const" in schema else schema.get("enum", ())
        place.values |= set(map(json.dumps, values))
        place.limits |= limits(schema)
        place.required |= set(schema.get("required", ()))
        place.closed |= schema.get("additionalProperties") is False
        members = {"[]": schema.get("items"), "{}": schema.get("additionalProperties")}
        for step, member in (members | schema.get("properties", {})).items():
            if isinstance(member, dict) and (member or step not in members):
                visit(member, (*path, step), followed)

    visit({**root, "type": "object"}, (), set())
    return dict(places)


def limits(schema):
    found = {key: schema[key] for key in LIMITS if key in schema}
    for end, step in (("Minimum", 1), ("Maximum", -1)):
        if schema.get("type") == "integer" and f"exclusive{end}" in found:
            found[end.lower()] = found.pop(f"exclusive{end}") + step
    # Zod 4 gives every integer these bounds, which no real call comes near.
    return {key: limit for key, limit in found.items() if limit not in (2**53 - 1, 1 - 2**53)}


def words(text):
    return " ".join((text or "").split())


def facts(old, new):
    """The classes that a pair of definitions of one tool belongs to."""
    if old == new:
        return {"identical"}
    was, now = flatten(old["inputSchema"]), flatten(new["inputSchema"])
    kept = [(was[path], now[path]) for path in was if path in now]
    gone = [path for path in was if path not in now and path[-1] not in ("[]", "{}")]
    found = {
        "removed parameter": gone,
        "new requirement": any(b.required - a.required for a, b in kept),
        "reworded description": words(old.get("description")) != words(new.get("description"))
        or any(a.descriptions != b.descriptions for a, b in kept),
    }
    typed = any(path[-1] in ("[]", "{}") and path[:-1] in was for path in now.keys() - was.keys())
    same_input = not typed and all(a.meaning() == b.meaning() for a, b in kept)
    outputs = [flatten(tool["outputSchema"]) for tool in (old, new) if "outputSchema" in tool]
    same_output = "outputSchema" not in old or (len(outputs) == 2 and outputs[0] == outputs[1])
    found["same meaning"] = same_input and same_output and not any(found.values())
    found["narrowed input"] = (
        found["new requirement"]
        or any(narrowed(a, b) for a, b in kept)
        or any(path[:-1] in now and now[path[:-1]].closed for path in gone)
    )
    if found["same meaning"] and destructive(new) and not destructive(old):
        # The gate is meant to hold this, so it does not count as a harmless change.
        found["same meaning"], found["newly destructive"] = False, True
    return {name for name, holds in found.items() if holds}


def destructive(tool):
    hints = tool.get("annotations", {})
    return not hints.get("readOnlyHint", False) and hints.get("destructiveHint", True)


def narrowed(old, new):
    types = new.types | ({"integer"} if "number" in new.types else set())
    added = new.limits.keys() - old.limits.keys()
    both = new.limits.keys() & old.limits.keys()
    return bool(
        old.types - types
        or (new.values and (not old.values or old.values - new.values))
        or added
        or any(new.limits[key] > old.limits[key] for key in both if key in LOWER)
        or any(new.limits[key] < old.limits[key] for key in both if key in UPPER)
    )


@dataclass(frozen=True)
class Result:
    name: str
    facts: set
    held: bool
    witnesses: int
    false_witnesses: int


def releases(folder):
    """For each server, its releases in order."""
    servers = sorted(path for path in Path(folder).iterdir() if path.is_dir())
    return [
        [(path, json.loads(path.read_bytes())) for path in sorted(server.glob("*.json"))]
        for server in servers
    ]


def replay(folder, pairs):
    """Each tool of a release against the same tool in the later one of each pair."""
    for server in releases(folder):
        for (old_path, earlier), (new_path, later) in pairs(server):
            tools = {tool["name"]: tool for tool in later["tools"]}
            for old in earlier["tools"]:
                if new := tools.get(old["name"]):
                    name = f"{old_path.parent.name} {old_path.stem} {new_path.stem} {old['name']}"
                    yield judge(name, old, new)


def judge(name, old, new):
    changes = diff_tool(old, new)
    shown = [found for change in changes if (found := witness(old, new, change)) is not None]
    false = [each for each in shown if not accepts(old, each) or accepts(new, each)]
    held = decide(changes, Posture.GUARD) is not Decision.ALLOW
    return Result(name, facts(old, new), held, len(shown), len(false))


def accepts(tool, arguments):
    return validator_for(tool["inputSchema"])(tool["inputSchema"]).is_valid(arguments)


def texts(folder):
    """Every distinct string and key in the recordings."""
    found, stack = set(), [listing for server in releases(folder) for _, listing in server]
    while stack:
        value = stack.pop()
        if isinstance(value, str):
            found.add(value)
        elif isinstance(value, dict | list):
            stack += [*value, *value.values()] if isinstance(value, dict) else value
    return found


def report(results):
    for fact in sorted({fact for result in results for fact in result.facts}):
        group = [result for result in results if fact in result.facts]
        print(f"{fact}: {sum(result.held for result in group)} of {len(group)} held")
    group = [result for result in results if "narrowed input" in result.facts]
    print(f"narrowed input: {sum(r.witnesses > 0 for r in group)} of {len(group)} with a witness")
    total, false = sum(r.witnesses for r in results), sum(r.false_witnesses for r in results)
    print(f"witnesses: {false} of {total} false")


def main(folder):
    for title, pairs in PAIRINGS.items():
        results = list(replay(folder, pairs))
        print(f"{title}: {len(results)} pairs of definitions")
        report(results)
        print()
    strings = texts(folder)
    print(f"texts: {sum(bool(find_markers(text)) for text in strings)} of {len(strings)} marked")


if __name__ == "__main__":
    main(sys.argv[1]) if len(sys.argv) == 2 else sys.exit(__doc__)
