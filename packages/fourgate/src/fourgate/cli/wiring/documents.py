"""A config file as text, in which one entry can be changed and all else stays as written."""

import json
import re
import tomllib
from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property, reduce
from itertools import pairwise
from operator import getitem
from pathlib import Path
from typing import Any, TypeAlias

import tomlkit
from tomlkit.exceptions import TOMLKitError

from fourgate.cli.wiring import jsonc
from fourgate.cli.wiring.clients import CODEX, Unfit
from fourgate.core import ConfigError, Json, JsonObject
from fourgate.core.files import MIB, read_errors, read_file

Keys: TypeAlias = tuple[str, ...]
Span: TypeAlias = tuple[int, int]
BOM = "\ufeff"


class Document(ABC):
    """An entry is changed through its passage: the part of the text that holds all of it."""

    LIMIT: int
    FORMAT: str

    def __init__(self, path: Path) -> None:
        self.path = path
        self._changed: dict[Span, str] = {}
        self.data = _read(path, self.LIMIT)
        self._encoding = json.detect_encoding(self.data).removesuffix("-sig")
        if self._encoding in ("utf-16", "utf-32"):
            self._encoding += "-le" if self.data.startswith(b"\xff") else "-be"
        try:
            with read_errors(path):
                text = self.data.decode(self._encoding)
                self._bom = BOM if text.startswith(BOM) else ""
                self._newline = "\r\n" if text.count("\r\n") == text.count("\n") > 0 else "\n"
                self._source = text.removeprefix(BOM).replace(self._newline, "\n")
                self.value = self._parse()
        except ValueError as error:
            raise ConfigError(f"{path}: not valid {self.FORMAT}: {error}.") from error
        if not isinstance(self.value, dict):
            raise ConfigError(f"{path}: not a client's config, which is an object.")

    def passage(self, keys: Keys) -> str:
        span = self._span(keys)
        return self._changed.get(span) or self._source[slice(*span)]

    def replace(self, keys: Keys, passage: str) -> None:
        self._changed[self._span(keys)] = passage

    def forget_changes(self) -> None:
        self._changed.clear()

    def encoded(self) -> bytes:
        parts, at = [self._bom], 0
        for (start, end), passage in sorted(self._changed.items()):
            parts += [self._source[at:start], passage]
            at = end
        text = "".join([*parts, self._source[at:]])
        return text.replace("\n", self._newline).encode(self._encoding)

    @abstractmethod
    def meaning(self, passage: str) -> Json:
        """What a passage says. Raises ValueError if it is not valid."""

    @abstractmethod
    def patched(self, passage: str, keys: Keys, entry: JsonObject) -> str:
        """The passage, changed as little as it takes to hold `entry`."""

    @abstractmethod
    def _parse(self) -> Json: ...

    @abstractmethod
    def _span(self, keys: Keys) -> Span:
        """Where an entry's passage is. Two entries' spans are the same or do not overlap."""


class JsonDocument(Document):
    LIMIT, FORMAT = 32 * MIB, "JSON"

    def meaning(self, passage: str) -> Json:
        return jsonc.parse(passage).value

    def patched(self, passage: str, keys: Keys, entry: JsonObject) -> str:
        editor = jsonc.Editor(passage)
        patch(editor, (), self.meaning(passage), entry)
        return editor.text

    def _parse(self) -> Json:
        self._root = jsonc.parse(self._source)
        return self._root.value

    def _span(self, keys: Keys) -> Span:
        node = jsonc.find(self._root, keys)
        return node.start, node.end


class TomlDocument(Document):
    LIMIT, FORMAT = MIB // 4, "TOML"

    def meaning(self, passage: str) -> Json:
        return tomllib.loads(passage)

    def patched(self, passage: str, keys: Keys, entry: JsonObject) -> str:
        wanted = self.meaning(passage)
        servers = reduce(getitem, keys[:-1], wanted)
        old, servers[keys[-1]] = servers[keys[-1]], entry
        unfit = Unfit("its layout cannot be kept. Write it as one [mcp_servers.NAME] table")
        try:
            editor = TomlEditor(passage)
            keeps_layout = editor.text == passage
            patch(editor, keys, old, entry)
            if keeps_layout and self.meaning(editor.text) == wanted:
                return editor.text
        except (TOMLKitError, ValueError, RecursionError) as error:
            raise unfit from error
        raise unfit

    def _parse(self) -> Json:
        return self.meaning(self._source)

    def _span(self, keys: Keys) -> Span:
        return self._spans.get(keys, (0, len(self._source)))

    @cached_property
    def _spans(self) -> dict[Keys, Span]:
        """Each entry's own tables, unless they interleave. Then every passage is the whole text."""
        starts = [header.start() for header in re.finditer(r"(?m)^[ \t]*\[", self._source)]
        spans: dict[Keys, Span] = {}
        for start, end in pairwise([0, *starts, len(self._source)]):
            try:
                section = self.meaning(self._source[start:end])
            except ValueError:  # that line was inside a string or an array
                return {}
            for keys, _ in entries_in(section, CODEX.key):
                spans[keys] = spans.get(keys, (start, end))[0], end
        apart = all(one[1] <= other[0] for one, other in pairwise(spans.values()))
        return spans if apart else {}


class TomlEditor:
    def __init__(self, text: str) -> None:
        self._root = tomlkit.parse(text)

    @property
    def text(self) -> str:
        return self._root.as_string()

    def put(self, path: Keys, key: str, value: Json) -> None:
        if isinstance(value, dict):
            members, value = value, tomlkit.inline_table()
            value.update(members)
        self._find(path)[key] = value

    def prepend(self, path: Keys, values: list[Json]) -> None:
        for index, value in enumerate(values):
            self._find(path).insert(index, value)

    def remove(self, path: Keys, key: str | int) -> None:
        del self._find(path)[key]

    def _find(self, path: Keys) -> Any:
        root: Any = self._root
        return reduce(getitem, path, root)


def patch(editor: jsonc.Editor | TomlEditor, path: Keys, old: JsonObject, new: JsonObject) -> None:
    """Turn the object `old` at `path` into `new`, touching only what differs."""
    for key, value in new.items():
        was = old.get(key)
        if isinstance(was, dict) and isinstance(value, dict):
            patch(editor, (*path, key), was, value)
        elif isinstance(was, list) and isinstance(value, list):
            _patch_list(editor, (*path, key), was, value)
        elif key not in old or was != value:
            editor.put(path, key, value)
    for key in old:
        if key not in new:
            editor.remove(path, key)


def _patch_list(
    editor: jsonc.Editor | TomlEditor, path: Keys, old: list[Json], new: list[Json]
) -> None:
    # Wiring adds to the front of a list, so items are matched from the back.
    missing = list(new)
    for index in reversed(range(len(old))):
        if missing and old[index] == missing[-1]:
            missing.pop()
        else:
            editor.remove(path, index)
    if missing:
        editor.prepend(path, missing)


def entries_in(config: JsonObject, key: str) -> Iterator[tuple[Keys, JsonObject]]:
    """The servers under `key`, at the top and in each project."""
    projects = objects_in(config.get("projects"))
    for place, scope in [((), config), *((("projects", name), each) for name, each in projects)]:
        for name, entry in objects_in(scope.get(key)):
            if name == "servers" and entry and len(objects_in(entry)) == len(entry):
                # From its version 2, opencode has them a level deeper, in mcp.servers.
                yield from (((*place, key, name, inner), each) for inner, each in entry.items())
            else:
                yield (*place, key, name), entry


def load(path: Path) -> Document:
    return TomlDocument(path) if path.suffix.lower() == ".toml" else JsonDocument(path)


def _read(path: Path, limit: int) -> bytes:
    with read_errors(path):
        if path.exists() and not path.is_file():
            raise ConfigError(f"{path}: not a regular file. Name a client's config file.")
    return read_file(path, limit)


def objects_in(value: Json) -> list[tuple[str, JsonObject]]:
    """The members of an object that are objects themselves."""
    members = value.items() if isinstance(value, dict) else ()
    return [(name, member) for name, member in members if isinstance(member, dict)]
