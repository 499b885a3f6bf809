"""Making a read's arguments from a write and its reply."""

import re
from collections.abc import Iterator
from functools import cached_property

from fourgate.core import Json, JsonObject, look_up
from fourgate.core.readbacks import Gap
from fourgate.core.tools import Parameter
from fourgate.proxy.learning._answers import json_in, text_in
from fourgate.proxy.learning._formats import Read, Source
from fourgate.proxy.learning._writes import Write

LONGEST_ADDRESS = 1000
_LONGEST_OPENING = 2000
_ID = r"(?=[\w-]*\d)\w(?:[\w-]|\.\d)*"
_BETWEEN = r"""[ \t:=#*`'"(\[]{1,6}"""
_QUEUED = re.compile(r"queued|\baccepted\b|in the background|asynchronous")
_NOT_DONE = re.compile(
    r"(already|no changes?|nothing (?:to|was)|not found|not exist|no match|skipped|unchanged"
    r"|dry.?run|would (?:be|have)|please confirm|(?:requires|awaiting|pending) \w"
    r"|\bduplicate\b|\bignored\b|\bnot (?:been )?(?:saved|stored|added|created)\b)"
    r"""(?!\w*["']?:\s*(?:\[\]|0\b|false|null))"""  # as a key, it may say the opposite
)
_AFFECTED = "matched|modified|updated|changed|deleted|removed|replaced|inserted|added|affected"
_NONE_AFFECTED = re.compile(
    rf"(?:{_AFFECTED})\w*\W{{1,4}}0\b|\b0 (?:\S+ ){{1,2}}(?:{_AFFECTED})", re.IGNORECASE
)
# A reply as short as this one can only be a "no". In a whole record, such a flag means nothing.
_PLAIN_NO = re.compile(r"""false|\{(?:[^{},]*,)?\s*"(?:\w+ed|set|written)":\s*false\s*\}""", re.I)


class Reply:
    """A write's successful result."""

    def __init__(self, result: JsonObject, write: Write) -> None:
        self._result, self._write = result, write
        self._text = text_in(result)
        self._opening = self._text[:_LONGEST_OPENING]

    @property
    def says_queued(self) -> bool:
        return self._says(_QUEUED)

    @property
    def says_not_done(self) -> bool:
        """Whether it owns that it may have changed nothing, so that nobody was misled."""
        first_line = self._opening if self._document else self._opening.partition("\n")[0]
        says_no = _PLAIN_NO.fullmatch(self._opening.strip()) or _NONE_AFFECTED.search(first_line)
        return bool(says_no) or self._says(_NOT_DONE)

    def id_sources(self) -> Iterator[Source]:
        """Each place in it that may name the record."""
        for path in _scalar_paths(self._document):
            yield Source(kind="reply", name=path)
        if self._document is None:
            for found in re.finditer(rf"\b([A-Za-z]{{1,12}}[-_])(?={_ID})", self._opening):
                yield Source(kind="prefix", name=found[1])
            for found in re.finditer(rf"\b([A-Za-z_]{{2,20}})(?={_BETWEEN}{_ID})", self._opening):
                yield Source(kind="label", name=found[1])
            yield Source(kind="label")

    def find(self, source: Source) -> Json:
        """The one id at this place, or None."""
        if source.kind == "reply":
            return None if isinstance(found := look_up(self._document, source.name), Gap) else found
        name = re.escape(source.name)
        if source.kind == "prefix":
            pattern = rf"\b{name}{_ID}"
        else:  # with no label, only what can be nothing but an id
            pattern = rf"\b{name}{_BETWEEN}({_ID})" if name else r"\b[0-9a-fA-F-]{20,}\b"
        ids = set(re.findall(pattern, self._opening))
        if len(ids) > 1:
            ids = {each for each in ids if each.lower() not in self._write.text}
        return ids.pop() if len(ids) == 1 else None

    @cached_property
    def _document(self) -> Json:
        structured = self._result.get("structuredContent")
        return json_in(self._text) or (structured if not self._text.strip() else None)

    def _says(self, pattern: re.Pattern[str]) -> bool:
        return any(said not in self._write.text for said in pattern.findall(self._opening.lower()))


def arguments_for(
    read: Read, parameters: Parameter, write: Write, reply: Reply | None
) -> JsonObject | None:
    """The arguments with which to read this write back, or None if it lacks one of them."""
    by_path: JsonObject = {}
    for path, source in read.arguments.items():
        value = source.value if source.kind == "constant" else value_at(source, write, reply)
        if value is not None:
            by_path[path] = value
        elif not source.optional:
            return None
    return nested(by_path, parameters)


def nested(by_path: JsonObject, parameters: Parameter) -> JsonObject:
    """The arguments that have each value at its dotted path, in the type that is declared there."""
    arguments: JsonObject = {}
    for path, value in by_path.items():
        _place(arguments, parameters, path.split("."), value)
    return arguments


def value_at(source: Source, write: Write, reply: Reply | None) -> str | int | None:
    """The value that a source names in this call, if there is just one and it can be an address."""
    if source.kind == "argument":
        found = {value.data for value in write.values if value.path == source.name}
        value = found.pop() if len(found) == 1 else None
    else:
        value = reply.find(source) if reply else None
    if isinstance(value, str):
        return value if 0 < len(value) <= LONGEST_ADDRESS and "\n" not in value else None
    return value if type(value) is int else None


def _place(container: Json, parameter: Parameter, steps: list[str], value: Json) -> None:
    step, *rest = steps
    key: Json = step
    if isinstance(container, list):
        key, parameter = 0, parameter.items
        container[:] = container or [None]
    else:
        parameter = parameter.member(step)
        container.setdefault(step)
    if rest:
        container[key] = container[key] or ([] if rest[0] == "0" else {})
        _place(container[key], parameter, rest, value)
    elif parameter.types == {"string"}:
        container[key] = str(value)
    else:
        wants_number = parameter.types and parameter.types <= {"integer", "number"}
        is_digits = isinstance(value, str) and value.isdecimal()
        container[key] = int(value) if wants_number and is_digits else value


def _scalar_paths(document: Json, path: str = "", depth: int = 3) -> Iterator[str]:
    if isinstance(document, list) and len(document) == 1:
        document = {"0": document[0]}
    if isinstance(document, dict) and depth:
        for key, member in document.items():
            if re.fullmatch(r"0|[A-Za-z_]{1,40}", key):  # any other key may be a record's value
                yield from _scalar_paths(member, f"{path}.{key}".removeprefix("."), depth - 1)
    elif type(document) in (str, int):
        yield path
