"""A JSON Schema document: its dialect, its references, and the work that it may cost."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeAlias
from urllib.parse import unquote

from fourgate.core._files.json_files import Json, JsonObject
from fourgate.core._tools.parameters import at_pointer
from fourgate.core.drift._json_values import spelled

MAX_DEPTH = 64
MAX_WORK = 1_000_000

# Subschemas that all apply to one value. With none, any value is valid.
Node: TypeAlias = tuple[Json, ...]

_DIALECT = re.compile(r"draft-0[3467]|2019-09")
_REFERENCE = re.compile(r'"\$ref":("(?:[^"\\]|\\.)*+")')
_DYNAMIC = re.compile(r'"\$(?:dynamic|recursive)Ref":"')


class Undiffable(Exception):
    """One part of a schema cannot be understood. The message says why."""


class Exhausted(Exception):
    """The whole comparison has cost too much."""


@dataclass(slots=True)
class Budget:
    """Work is counted, not timed, so that a decision is the same on any machine."""

    left: int = MAX_WORK

    def spend(self, work: int) -> None:
        self.left -= work
        if self.left < 0:
            raise Exhausted


def dialect_of(schema: JsonObject) -> str:
    named = _DIALECT.search(str(schema.get("$schema")))
    return named[0] if named else "2020-12"


def joined(*nodes: Iterable[Json]) -> Node:
    """One node for several. No subschema stands twice, so recursive schemas have finitely many."""
    return tuple({id(s): s for node in nodes for s in node if s is not True and s != {}}.values())


class Document:
    def __init__(self, root: JsonObject, budget: Budget) -> None:
        self.root, self.budget, self.dialect = root, budget, dialect_of(root)
        self._stable: set[str] = set()
        key = "id" if self.dialect in ("draft-03", "draft-04") else "$id"
        self._has_base = isinstance(root.get(key), str)
        self._rebased = spelled(root).count(f'"{key}":"') > self._has_base

    def resolve(self, reference: str) -> Json:
        """The target, or None if it is not in this document. Nothing is ever fetched."""
        address, _, pointer = reference.partition("#")
        if self._rebased or (address and self._has_base) or not (address or pointer[:1] in "/"):
            raise Undiffable("a $ref depends on $id or $anchor")
        self.budget.spend(pointer.count("/"))
        return None if address else at_pointer(self.root, pointer)

    def same(self, mine: Json, other: "Document", theirs: Json) -> bool:
        """Whether two parts are spelled alike, and so is all that they refer to."""
        pairs, seen = [(mine, theirs)], set[str]()
        while pairs:
            text, other_text = map(self._text, pairs.pop())
            if text != other_text or _DYNAMIC.search(text):
                return False
            fresh = sorted(_references(text) - seen - self._stable)
            seen.update(fresh)
            try:
                pairs += [(self.resolve(each), other.resolve(each)) for each in fresh]
            except Undiffable:
                return False
        # A document is only ever compared with one other.
        self._stable |= seen
        return True

    def definitions(self) -> tuple[JsonObject, JsonObject]:
        """The root's definitions by name: all, and those to which no reference leads."""
        groups = {k: v for k in ("$defs", "definitions") if isinstance(v := self.root.get(k), dict)}
        named = {name: schema for group in groups.values() for name, schema in group.items()}
        parts, seen = [{k: v for k, v in self.root.items() if k not in groups}], set[str]()
        while parts:
            fresh = _references(self._text(parts.pop())) - seen - {"#"}
            seen |= fresh
            parts += map(self.resolve, fresh)
        used = {step for reference in seen for step in unquote(reference).split("/")[2:3]}
        escaped = {name: name.replace("~", "~0").replace("/", "~1") for name in named}
        return named, {name: named[name] for name in named if escaped[name] not in used}

    def _text(self, part: Json) -> str:
        text = spelled(part)
        self.budget.spend(2 + len(text) // 64)
        return text


def _references(text: str) -> set[str]:
    return set(map(json.loads, set(_REFERENCE.findall(text))))
