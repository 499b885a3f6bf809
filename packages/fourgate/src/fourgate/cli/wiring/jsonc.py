"""JSON with comments and trailing commas, edited in place so that all else stays as written."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from typing import NoReturn

from fourgate.core import Json

MAX_DEPTH = 100
MAX_VALUES = 2_000_000  # each takes some 200 bytes here, and as few as 2 in the file

_BLANK = re.compile(r"(?:[ \t\r\n]+|//[^\r\n]*|/\*.*?\*/)*+", re.DOTALL)
_SCALAR = json.JSONDecoder().raw_decode


@dataclass(slots=True)
class Node:
    value: Json
    start: int
    end: int
    children: "dict[str | int, Node] | None" = None
    lead: int = 0  # where its key starts, or its value if it has no key
    comma: int | None = None


def parse(text: str) -> Node:
    """Raises JSONDecodeError. A text with no value, as editors create it, is an empty object."""
    start = _skip(text, 0)
    if start == len(text):
        return Node({}, start, start, {})
    node = _node(text, start, 1, count(1))
    if (end := _skip(text, node.end)) < len(text):
        _fail("Extra data", text, end)
    return node


def _skip(text: str, at: int) -> int:
    blank = _BLANK.match(text, at)
    return blank.end() if blank else at


def _fail(fault: str, text: str, at: int) -> NoReturn:
    raise json.JSONDecodeError(fault, text, at)


def _node(text: str, start: int, depth: int, seen: Iterator[int]) -> Node:
    if next(seen) > MAX_VALUES:
        _fail(f"More values than the limit of {MAX_VALUES:,}", text, start)
    closer = {"{": "}", "[": "]"}.get(text[start : start + 1])
    if closer is None:
        value, end = _SCALAR(text, start)
        return Node(value, start, end)
    if depth > MAX_DEPTH:
        _fail(f"Nested deeper than the limit of {MAX_DEPTH}", text, start)
    children: dict[str | int, Node] = {}
    at = _skip(text, start + 1)
    while not text.startswith(closer, at):
        lead = at
        key, at = _key(text, at) if closer == "}" else (len(children), at)
        if key in children:
            _fail("This key stands twice in one object. Keep one", text, lead)
        child = children[key] = _node(text, at, depth + 1, seen)
        child.lead, at = lead, _skip(text, child.end)
        if text.startswith(",", at):
            child.comma, at = at, _skip(text, at + 1)
        elif not text.startswith(closer, at):
            _fail(f"Expecting ',' or '{closer}'", text, at)
    values = {key: child.value for key, child in children.items()}
    return Node(values if closer == "}" else [*values.values()], start, at + 1, children)


def _key(text: str, at: int) -> tuple[str | int, int]:
    if not text.startswith('"', at):
        _fail("Expecting a key in double quotes", text, at)
    key, at = _SCALAR(text, at)
    if not text.startswith(":", at := _skip(text, at)):
        _fail("Expecting ':'", text, at)
    return key, _skip(text, at + 1)


def find(node: Node, path: tuple[str | int, ...]) -> Node:
    for key in path:
        node = (node.children or {})[key]
    return node


class Editor:
    """The edits that `documents.patch` is made of."""

    def __init__(self, text: str) -> None:
        self.text = text

    def put(self, path: tuple[str, ...], key: str, value: Json) -> None:
        parent, children = self._open(path)
        written = json.dumps(value)
        if key in children:
            self._splice(children[key].start, children[key].end, written)
            return
        member = f"{json.dumps(key)}: {written}"
        if not children:
            self._insert(parent.start + 1, member)
            return
        *_, last = children.values()
        if gap := self._line_break(last):
            # Past the last member's comment, which stays with it.
            at = len(self.text[: parent.end - 1].rstrip(" \t\r\n"))
            self._insert(at, gap + member + ("" if last.comma is None else ","))
            self._insert(last.end, "," if last.comma is None else "")
        elif last.comma is None:
            self._insert(last.end, f", {member}")
        else:
            self._insert(last.comma + 1, f" {member},")

    def prepend(self, path: tuple[str, ...], values: list[Json]) -> None:
        parent, children = self._open(path)
        written = [json.dumps(value) for value in values]
        if not children:
            self._insert(parent.start + 1, ", ".join(written))
        elif gap := self._line_break(children[0]):
            self._insert(parent.start + 1, "".join(f"{gap}{each}," for each in written))
        else:
            self._insert(children[0].lead, "".join(f"{each}, " for each in written))

    def remove(self, path: tuple[str, ...], key: str | int) -> None:
        _, children = self._open(path)
        node, siblings, text = children[key], [*children.values()], self.text
        is_last = node is siblings[-1]
        start, end = node.lead, node.end
        if node.comma is not None:
            text = text[: node.comma] + text[node.comma + 1 :]
        before, after = text[:start].rstrip(" \t\r\n"), text[end:].lstrip(" \t")
        # Joining two lines is safe only if the second is empty: the first may end in a comment.
        starts_its_line = bool(text[len(before) : start].strip(" \t"))
        if after.startswith(("\r", "\n")) or (is_last and not starts_its_line):
            self.text = before + text[end:]
        else:
            self.text = text[:start] + after
        if node.comma is None and len(siblings) > 1 and (comma := siblings[-2].comma):
            self._splice(comma, comma + 1, "")

    def _open(self, path: tuple[str, ...]) -> tuple[Node, dict[str | int, Node]]:
        node = find(parse(self.text), path)
        return node, node.children or {}

    def _line_break(self, node: Node) -> str:
        """The line break and indent before a node, if it starts its line."""
        _, newline, indent = self.text[: node.lead].rpartition("\n")
        return "" if indent.strip() or not newline else newline + indent

    def _insert(self, at: int, text: str) -> None:
        self._splice(at, at, text)

    def _splice(self, start: int, end: int, text: str) -> None:
        self.text = self.text[:start] + text + self.text[end:]
