"""Writes that need one of Redis's modules: JSON documents and search indexes."""

import json
import re
from collections.abc import Iterator
from typing import Any

from fourgate.core import Failed, Json, Outcome, Passed, Reason
from fourgate.core.readbacks import LastingDoubt, Mismatch, Resource
from fourgate.verify._packs.redis.keys import Keys, KeyWrite, Sighting
from fourgate.verify._packs.redis.values import MISSING, exact_json, shown
from fourgate.verify._packs.stores import (
    Reply,
    Write,
    differences,
    verdict_on,
    verdict_on_no_match,
)

_LAST_INDEX = re.compile(r"(.*)\[(-?\d{1,18})\]", re.DOTALL)


def _matches(keys: Keys, name: str, path: str) -> list[Json]:
    """The values at a path. Only a path that begins with $ can have several, or none."""
    found = keys.ask("JSON.GET", name, path, missing=("does not exist", "wrong redis type"))
    if found is None:
        return []
    return json.loads(found) if path.startswith("$") else [json.loads(found)]


class JsonSet(KeyWrite):
    """Sets each value that a path matches. Redis does nothing if the path's parent is missing."""

    path: str
    value: str
    expire_seconds: int | None = None

    @property
    def lifetime(self) -> int | None:
        return self.expire_seconds

    def look(self, keys: Keys) -> list[Json]:
        return _matches(keys, self.name, self.path)

    def compare(self, keys: Keys, before: Sighting, after: Sighting, reply: Reply) -> Outcome:
        try:
            wanted = exact_json(self.value)
        except ValueError:
            wanted = self.value
        if after.held and all(exact_json(json.dumps(each)) == wanted for each in after.held):
            return Passed()
        if "?(" in self.path and after.held != before.held:  # the filter may now match other values
            raise LastingDoubt(Reason.EFFECT_UNCLEAR)
        return verdict_on([Mismatch("value", self.value, after.held)]) if after.held else MISSING


class JsonDelete(KeyWrite):
    """Deletes what a path matches. For an array's item, the whole array is compared."""

    path: str = "$"

    @property
    def adds_up(self) -> bool:
        return "[" in self.path  # the next item of an array takes the place of a deleted one

    def look(self, keys: Keys) -> list[Json]:
        item = _LAST_INDEX.fullmatch(self.path)
        return _matches(keys, self.name, (item[1] or ".") if item else self.path)

    def compare(self, keys: Keys, before: Sighting, after: Sighting, reply: Reply) -> Outcome:
        item = _LAST_INDEX.fullmatch(self.path)
        wanted = [_without(each, int(item[2])) for each in before.held] if item else []
        if wanted == before.held:
            return verdict_on_no_match(reported=reply.text.startswith("Deleted "))
        if after.held == wanted:
            return Passed()
        # In the place of a slice, there may now be other items that are equal to its own.
        if after.held == before.held and (item or not self.path.endswith("]") or "'" in self.path):
            return Failed(Reason.RECORD_PRESENT)
        raise LastingDoubt(Reason.EFFECT_UNCLEAR)


def _without(array: Json, index: int) -> Json:
    if not isinstance(array, list) or not -len(array) <= index < len(array):
        return array
    return [item for place, item in enumerate(array) if place != index % len(array)]


class VectorIndexCreate(Write[Keys, bool]):
    """Makes a search index on one vector field of hashes."""

    index_name: str = "vector_index"
    prefix: str = "doc:"
    vector_field: str = "vector"
    dim: int = 1536
    distance_metric: str = "COSINE"

    def record(self) -> Resource:
        return (self.index_name,)

    def before(self, reader: Keys) -> bool:
        return self.index_name.encode() in reader.ask("FT._LIST")

    def judge(self, reader: Keys, before: bool, reply: Reply) -> Outcome:
        if not self.before(reader):
            return MISSING
        if before:  # Redis refuses to make an index again
            return Failed(Reason.STATE_UNCHANGED)
        found = dict(_facts(reader.ask("FT.INFO", self.index_name)))
        wanted = {
            "prefixes": self.prefix,
            "identifier": self.vector_field,
            "dim": self.dim,
            "distance_metric": self.distance_metric.upper(),
        }
        if not found.keys() >= wanted.keys():
            raise LastingDoubt(Reason.READBACK_SHAPE_INVALID)
        return verdict_on(differences(wanted, found))


def _facts(answer: list[Any]) -> Iterator[tuple[str, Any]]:
    """Each name in a nested list of names and values, with its value or its list's first one."""
    for name, value in zip(answer, [*answer[1:], None], strict=False):
        if isinstance(name, list):
            yield from _facts(name)
        elif isinstance(name, bytes) and name in (
            b"prefixes",
            b"identifier",
            b"dim",
            b"distance_metric",
        ):
            first = value[0] if isinstance(value, list) and value else value
            yield name.decode(), shown(first) if isinstance(first, bytes) else first
