"""One call of a write tool: the values that it sent, and what kind of call it is."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple, TypeAlias

from fourgate.core import Json, JsonObject
from fourgate.core.tools import Parameter, words_of
from fourgate.proxy.learning._states import state_set_by
from fourgate.proxy.pins._names import fingerprint

MAX_DEPTH = 12
ANY = "#any"  # the trait of an argument that holds data, and is no choice among a few values
STATE = "(state)"  # the path of the value that a tool's name implies
# For each argument, the kinds of value that a call has. See `Write.traits`.
Traits: TypeAlias = dict[str, set[str]]

_OPERATIONS = {"action", "operation", "op", "method", "command"}
_CHOICES = _OPERATIONS | {"mode", "status", "state", "type", "kind", "format", "visibility"}
_PLACES = {"path", "file", "filename", "filepath", "name", "folder", "directory", "dir", "key"}
_REMOVAL = re.compile("delete|remove|del|rem|drop|destroy|purge|erase|discard|forget|trash")
_CREATION = {"create", "new", "add", "insert", "register"}
_ONLY_IF_NEW = re.compile(
    r"nx|.*(?:if (?:not exist|absent|missing)|(?:skip|ignore) (?:exist|dup)).*"
)
# Forms of text that systems are apt to interpret rather than store.
_FORMS = {
    "a formula": r"=",
    "markup": r"<|---|\{\{|\$",
    "JSON": r"[\[{]",
    "a date or time": r"\d{1,4}[-/:]\d",
    "a number as text": r"[-+]?[\d.,]+%?$",
    "a stand-in": r"(?i)(?:@?me|self|none|null|default|unassigned|now|today|tomorrow)$",
    "blank": r"$",
}


class Value(NamedTuple):
    """One scalar among the arguments. In its path, `*` is any item, or any undeclared key."""

    path: str
    name: str  # the key that it stands under
    data: str | int | float | bool
    is_choice: bool = False

    @property
    def is_short(self) -> bool:
        """Whether it could be the name of an option or a place, rather than something to store."""
        return not isinstance(self.data, str) or (len(self.data) <= 24 and self.data.count(" ") < 2)

    @property
    def is_id(self) -> bool:
        """Whether it names a record that exists already, and is nothing that the call stores."""
        return (
            "".join(words_of(self.name)[-1:]) in ("id", "ids", "number") and "*." not in self.path
        )

    @property
    def is_name(self) -> bool:
        """Whether an answer that lacks it is about something else than this call."""
        return self.is_id or (self.is_distinctive and not self.is_choice)

    @property
    def is_distinctive(self) -> bool:
        """Whether it is unlikely to turn up in an answer by chance."""
        if isinstance(self.data, str):
            return len(self.data.strip()) >= (3 if self.data.isascii() else 2)
        return not isinstance(self.data, bool) and len(f"{abs(self.data)}".removesuffix(".0")) >= 3


class Write:
    """A call's arguments, read with the help of its tool's definition."""

    def __init__(self, definition: JsonObject, arguments: JsonObject) -> None:
        self.definition, self.arguments = definition, arguments
        self.tool: str = definition["name"]
        self.parameters = Parameter.root(definition)
        self.values: list[Value] = []
        self._traits: Traits = defaultdict(set)
        self._walk(arguments, self.parameters, "", "", 0)

    @cached_property
    def name(self) -> str:
        """The name of its lesson. Each operation of a tool that has several is learned apart."""
        return " ".join([self.tool, *map(self._spelled, self._operations)])

    @cached_property
    def removes(self) -> bool:
        """Whether its name, its operation or its description's first word says that it deletes."""
        said = words_of(" ".join([self.tool, *(str(value.data) for value in self._operations)]))
        said += words_of(str(self.definition.get("description") or "")[:40])[:1]
        return any(_REMOVAL.fullmatch(word.removesuffix("s")) for word in said)

    @cached_property
    def state(self) -> Value | None:
        """The state that its name says it sets. An option of the call could say otherwise."""
        if any(value.is_choice and value not in self._operations for value in self.values):
            return None
        state = state_set_by(words_of(self.name))
        return Value(STATE, *state, is_choice=True) if state else None

    @property
    def may_spare_a_record(self) -> bool:
        """Whether it may rightly leave alone a record of the same name that exists already."""
        flags = {" ".join(words_of(v.name)): v.data for v in self.values if v.is_choice}
        return (
            not _CREATION.isdisjoint(words_of(self.tool))
            or flags.get("overwrite") is False
            or any(data is True and _ONLY_IF_NEW.fullmatch(name) for name, data in flags.items())
        )

    @cached_property
    def text(self) -> str:
        """All that it sent, in lower case: a reply that repeats any of this says nothing new."""
        return "\n".join(str(value.data) for value in self.values).lower()

    def traits(self) -> Traits:
        """What could make this call behave unlike others: its arguments, choices and forms.

        "=X" is a choice. "#X" is a digest of a short value, which counts as a choice until the
        argument has had several. The digest is too short to give the value away.
        """
        traits = defaultdict(set, {path: set(each) for path, each in self._traits.items()})
        for value in self.values:
            traits[value.path].update(self._traits_of(value))
        for name, parameter in self.parameters.members.items():
            if name not in self.arguments and _is_choice(name, parameter):
                traits[name].add("unset")
        if (size := len(self.text)) > 2000:
            traits["(size)"].add(f"{len(str(size // 2))} digits")
        return traits

    @cached_property
    def _operations(self) -> list[Value]:
        return [
            value
            for value in self.values
            if value.path.lower() in _OPERATIONS and self._is_declared(value)
        ]

    def _is_declared(self, value: Value) -> bool:
        """Whether a value is a word of the definition's own, which is no secret."""
        word = json.dumps(value.data).strip('"')
        return re.fullmatch(r"[\w -]{1,40}", word) is not None and bool(
            re.search(rf"\b{word}\b", self._definition_text)
        )

    @cached_property
    def _definition_text(self) -> str:
        return json.dumps(self.definition)

    def _spelled(self, value: Value) -> str:
        is_public = isinstance(value.data, bool) or self._is_declared(value)
        return str(value.data) if is_public else _digest(value.data)

    def _traits_of(self, value: Value) -> Iterator[str]:
        if value.is_choice:
            yield f"={self._spelled(value)}"
        elif isinstance(value.data, str):
            yield _digest(value.data) if value.is_short else ANY
            opening = value.data.lstrip()[:100]
            yield from (form for form, pattern in _FORMS.items() if re.match(pattern, opening))
            # A server may keep one notation or time zone as it is, and convert another.
            if moment := re.fullmatch(r"\d{1,4}[-/:]\d[\d:/.TZ +-]*", opening):
                yield "written as " + re.sub(r"\d+", "0", moment[0])
            if _PLACES.intersection(words_of(value.name)[-1:]):
                yield from place_traits(value.data)
        else:
            yield ANY if value.is_distinctive else _digest(value.data)
            yield from ["zero or less"] * (value.data <= 0)

    def _walk(self, data: Json, parameter: Parameter, path: str, name: str, depth: int) -> None:
        if path and (data in (None, [], {}) or depth > MAX_DEPTH):
            self._traits[path].add("empty")
        elif isinstance(data, list):
            for item in data:
                self._walk(item, parameter.items, f"{path}.*", name, depth + 1)
        elif isinstance(data, dict):
            for key, member in data.items():
                is_declared = key in parameter.members or not path
                if not is_declared:  # such a key may itself be the user's data
                    self._traits[path].add(_digest(key))
                below = f"{path}.{key if is_declared else '*'}".removeprefix(".")
                self._walk(member, parameter.member(key), below, key, depth + 1)
        else:
            value = Value(path, name, data)
            is_choice = isinstance(data, bool) or (value.is_short and _is_choice(name, parameter))
            self.values.append(value._replace(is_choice=is_choice))


def place_traits(place: str) -> Iterator[str]:
    """What decides whether a listing shows a file: its depth, its extension and a leading dot."""
    steps = re.split(r"[/\\]", place)
    if len(steps) > 1:
        yield f"depth {len(steps)}"
    if steps[-1].startswith("."):
        yield "leading dot"
    extension = re.search(r"\.[A-Za-z]\w{0,4}$", place)
    yield f"extension {_digest(extension[0])}" if extension else "no extension"


def spelling_traits(name: Json) -> set[str]:
    """What a server may tidy out of a name, so that the record is not found under it."""
    text = str(name)
    kinds = {
        "capitals": text != text.lower(),
        "non-ASCII": not text.isascii(),
        "loose spaces": text != " ".join(text.split()),
        "a long name": max(map(len, re.split(r"[/\\]", text))) > 60,
    }
    signs = {f"sign {sign}" for sign in re.findall(r"[ -,./:-@\[-^`{-~]", text)}
    return signs | {kind for kind, has in kinds.items() if has} | set(place_traits(text))


def _is_choice(name: str, parameter: Parameter) -> bool:
    named_so = _CHOICES.intersection(words_of(name)[-1:])
    return bool(parameter.choices or named_so or parameter.types == {"boolean"})


def _digest(data: Json) -> str:
    return f"#{fingerprint(data)[:3]}"
