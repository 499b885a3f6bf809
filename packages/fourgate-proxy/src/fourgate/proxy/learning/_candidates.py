"""The reads that might show a write, the likeliest first. Only definitions and names decide."""

import math
import re
from collections import Counter
from collections.abc import Mapping
from itertools import islice, product
from typing import NamedTuple, TypeAlias

from fourgate.core import Json, JsonObject
from fourgate.core.tools import Parameter, names_a_change, words_of
from fourgate.proxy.learning._formats import Read, Source
from fourgate.proxy.learning._reads import Reply, value_at
from fourgate.proxy.learning._writes import Write
from fourgate.proxy.pins._names import undated_fingerprint

MAX_SOURCES = 3  # for one parameter
MAX_WAYS = 4  # of calling one tool
MAX_DEPTH = 4
PAGE, RANGE = 100, 1000

_IDS = {
    "id",
    "uid",
    "uuid",
    "guid",
    "key",
    "number",
    "slug",
    "name",
    "path",
    "identifier",
    "ref",
    "revision",
}
_STARTS = {"start", "offset", "from", "begin", "first", "skip", "min", "page"}
_ENDS = {"end", "stop", "to", "last"}
_LIMITS = {"limit", "count", "max", "size", "per", "top"}
_QUERIES = {"query", "q", "search", "pattern", "term", "keyword", "filter", "text"}
_REMARKS = {"message", "status", "text", "type", "count", "total"}
_SUMMARIES = {"dashboard", "overview", "summary", "briefing", "digest", "stat", "statistic"}
_GLIMPSES = {"describe", "preview", "sample", "head", "tail", "recent", "latest"}
_JOURNALS = {"log", "history", "audit", "job", "operation", "activity", "call"}
_STATED_SIZE = re.compile(
    r"\b(?:last|latest|newest|recent|first|oldest|top|up to|at most|max\w*(?: of)?|limited to)"
    r" (\d{1,6})\b|\b(\d{1,6}) (?:most|latest|newest|recent|oldest)\b",
    re.IGNORECASE,
)


class _Option(NamedTuple):
    """Sources for some of a read's parameters, and how far their names speak against them."""

    doubt: float
    sources: dict[str, Source]


_Options: TypeAlias = list[_Option]


def candidate_reads(
    write: Write, reads: Mapping[str, JsonObject], reply: Reply | None = None
) -> list[Read]:
    """The reads that the arguments alone can address. With `reply`, those that need it."""
    relevance, ranked = _relevance(write, reads), []
    for name, tool in reads.items():
        if is_journal(name, write, reply):
            continue
        ways = _Binder(write, reply, name).options(Parameter.root(tool), "", "")
        found = (
            (doubt, Read(tool=name, definition=definition_digest(tool), arguments=sources))
            for doubt, sources in ways
        )
        fitting = ((doubt, read) for doubt, read in found if read.needs_reply == bool(reply))
        for place, (doubt, read) in enumerate(islice(fitting, MAX_WAYS)):
            ranked.append((doubt + place / 2 + (not read.addresses) - relevance[name], read))
    return [read for _, read in sorted(ranked, key=lambda pair: pair[0])]


def definition_digest(definition: Json) -> str:
    return undated_fingerprint(definition)[:16]


def is_search(read: Read) -> bool:
    """Whether it shows only what matches, so that a record's absence from it proves nothing."""
    words = {word for path in read.addresses for word in _words(path)[-1:]}
    return "search" in _words(read.tool) or not _QUERIES.isdisjoint(words)


def is_listing(read: Read) -> bool:
    return not read.addresses or "list" in words_of(read.tool)


def is_summary(read: Read) -> bool:
    """Whether it shows only what the server thinks worth a mention."""
    return not _SUMMARIES.isdisjoint(_words(read.tool))


def is_glimpse(read: Read) -> bool:
    """Whether its name says that it is likely to show only a part of what grows large."""
    return not _GLIMPSES.isdisjoint(_words(read.tool))


def is_journal(read: str, write: Write, reply: Reply | None) -> bool:
    """Whether it shows that a write was asked for, which is not to show that it was done."""
    journals = _JOURNALS | {"task"} if reply and reply.says_queued else _JOURNALS
    about = _words(f"{write.tool} {write.definition.get('description')}")
    return bool(journals.intersection(_words(read)).difference(about))


def ids_in(reply: Reply, write: Write) -> list[Source]:
    """The places in a reply that may hold an id of the server's own making."""
    return [
        source
        for source in _news_in(reply, write)
        if (source.kind != "reply" or _IDS.intersection(_words(source.name)[-1:]))
        and " " not in str(reply.find(source))
    ]


def limits_of(read: Read, parameters: Parameter) -> dict[str, int]:
    """The most that the read will show, by the parameter that says so."""
    limits = {name: _default(each) for name, each in parameters.members.items()}
    limits |= {path: source.value for path, source in read.arguments.items()}
    return {
        name: limit
        for name, limit in limits.items()
        if type(limit) is int and limit > 0 and (_LIMITS | _ENDS).intersection(_words(name))
    }


def stated_sizes(tool: JsonObject) -> set[int]:
    """The lengths at which a read's description says that it cuts a list, as in "the last 5"."""
    found = _STATED_SIZE.findall(str(tool.get("description") or ""))
    return {int(before or after) for before, after in found}


def _default(parameter: Parameter) -> int | None:
    """A number's default, which many schemas give only in words."""
    said = re.search(r"(?i)default\D{1,10}(\d{1,9})\b", parameter.description)
    return parameter.number("default") or (int(said[1]) if said else None)


class _Binder:
    """Finds the ways to fill one read tool's parameters for one write."""

    def __init__(self, write: Write, reply: Reply | None, tool: str) -> None:
        self._write, self._reply = write, reply
        self._nouns = {*_words(tool), *_words(write.tool)}
        names = {value.path: value.name for value in write.values if not value.is_choice}
        sources = [(Source(kind="argument", name=path), name) for path, name in names.items()]
        if reply:
            sources += [(each, each.name.rpartition(".")[2]) for each in _news_in(reply, write)]
        found = ((source, name, value_at(source, write, reply)) for source, name in sources)
        self._sources = [each for each in found if each[2] is not None]
        self._reply_names = {source.name for source, *_ in self._sources if source.kind == "reply"}

    def options(self, parameter: Parameter, path: str, name: str) -> _Options:
        if path.count(".") > MAX_DEPTH:
            return []
        if parameter.members or not path:
            return self._for_object(parameter, path)
        if parameter.types == {"array"}:
            return self.options(parameter.items, f"{path}.0", name)
        if (constants := _constants(parameter, name)) is not None:
            return [_Option(0, {path: Source(kind="constant", value=each)}) for each in constants]
        return self._for_address(parameter, path, name)

    def _for_object(self, parameter: Parameter, path: str) -> _Options:
        parts: list[_Options] = []
        same_names: dict[str, Source] = {}
        for name, member in parameter.members.items():
            below = f"{path}.{name}".removeprefix(".")
            if name in parameter.required:
                parts.append(self.options(member, below, name))
            elif (value := self._wider_view(member, name)) is not None:
                parts.append([_Option(0, {below: Source(kind="constant", value=value)})])
            elif self._is_shared(member, name):
                same_names[below] = Source(kind="argument", name=name, optional=True)
            elif name in self._reply_names and member.types == {"string"}:
                # It may say which part of a container was written.
                source = Source(kind="reply", name=name)
                parts.append([_Option(0, {below: source}), _Option(0.1, {})])
            elif not path and not parameter.required and _IDS.intersection(_words(name)[-1:]):
                named = [way for way in self.options(member, below, name) if way.doubt < 2]
                parts.append([*named[:1], _Option(0.5, {})])
        # A parameter that the write has too may name its container, or may filter it out of view.
        parts.append([_Option(0, same_names), _Option(0.1, {})] if same_names else [_Option(0, {})])
        ways = (_combined(choice) for choice in islice(product(*parts), 200))
        return sorted(filter(None, ways), key=lambda way: way.doubt)

    def _for_address(self, parameter: Parameter, path: str, name: str) -> _Options:
        wants_number = parameter.types and parameter.types <= {"integer", "number"}
        best: dict[str, _Option] = {}
        for source, source_name, value in self._sources:
            doubt = self._doubt(name, source, source_name, value)
            if doubt is not None and (not wants_number or str(value).isdecimal()):
                option = _Option(doubt, {path: source})
                best[str(value)] = min(best.get(str(value), option), option, key=lambda o: o.doubt)
        return sorted(best.values(), key=lambda option: option.doubt)[:MAX_SOURCES]

    def _doubt(self, parameter: str, source: Source, name: str, value: Json) -> float | None:
        """How unlikely it is that a source is meant for a parameter. None rules it out."""
        wanted, offered = set(_words(parameter)), set(_words(name))
        from_reply = source.kind != "argument"
        if wanted == offered:
            return source.name.count(".") / 10
        if wanted & offered and (wanted <= offered or offered <= wanted):
            return 0.5 if wanted ^ offered <= self._nouns | {"new"} else 1
        if wanted & _QUERIES:
            return None  # only a search that the write itself names is sent anything
        if from_reply:
            if not wanted & _IDS or offered & _REMARKS:
                return None
            if offered & (self._nouns | wanted | _IDS) or not offered:
                return 1.2
            return None if " " in str(value) else 2.5 if source.kind == "reply" else 2
        if "." in source.name or len(str(value)) > 200:
            return None
        if offered & _IDS:
            return 1.5
        return 3 if isinstance(value, str) else None

    def _is_shared(self, parameter: Parameter, name: str) -> bool:
        is_scalar = parameter.types <= {"string", "integer"}
        is_place = not (_STARTS | _ENDS | _LIMITS | _QUERIES).intersection(_words(name))
        ours = self._write.parameters.members.get(name)
        return bool(is_scalar and is_place and ours and not ours.choices and not parameter.choices)

    def _wider_view(self, parameter: Parameter, name: str) -> Json:
        """A value for an optional parameter that makes the read show more, if there is one."""
        words = _words(name)
        if parameter.types == {"boolean"} and words[:1] in (["with"], ["include"], ["show"]):
            return None if self._write.removes else True
        default = parameter.number("default")
        if default and 0 < default < PAGE and _LIMITS.intersection(words):
            return min(PAGE, parameter.number("maximum") or PAGE)
        return None


def _constants(parameter: Parameter, name: str) -> list[Json] | None:
    """The values to try for a parameter that names no record. None if it does name one."""
    if parameter.choices:
        return [each for each in parameter.choices if not names_a_change(str(each))][:MAX_SOURCES]
    if parameter.types == {"boolean"}:
        return [False]
    words = set(_words(name))
    if not parameter.types & {"integer", "number"} or words & _IDS - {"number"}:
        return None
    if words & (_LIMITS | _ENDS):
        most = PAGE if words & _LIMITS else RANGE
        return [min(most, parameter.number("maximum") or most)]
    if words & _STARTS:
        from_one = words & {"line", "row", "page"} or re.search(r"\b1-", parameter.description)
        return [parameter.number("minimum") or int(bool(from_one))]
    return None


def _combined(parts: tuple[_Option, ...]) -> _Option | None:
    """The parts as one option, unless two parameters would be given the same thing."""
    sources = {path: source for part in parts for path, source in part.sources.items()}
    taken = [(each.kind, each.name) for each in sources.values() if each.kind != "constant"]
    if len(set(taken)) < len(taken):
        return None
    return _Option(sum(part.doubt for part in parts), sources)


def _news_in(reply: Reply, write: Write) -> list[Source]:
    """The places in a reply that do not just repeat the call."""
    sent = {str(value.data).lower() for value in write.values}
    return [
        source
        for source in islice(reply.id_sources(), 100)
        if str(reply.find(source)).lower() not in sent and not _quotes(source, write)
    ]


def _quotes(source: Source, write: Write) -> bool:
    """Whether a label is a word that the call sent, which the next reply will not have."""
    is_own = source.kind != "label" or not source.name or source.name.lower() in _IDS
    return not is_own and source.name.lower() in set(words_of(write.text)) - {*_words(write.tool)}


def _relevance(write: Write, reads: Mapping[str, JsonObject]) -> dict[str, float]:
    """For each read, the words that it shares with the write. Rare words and names count most."""

    def vocabulary(tool: JsonObject) -> set[str]:
        summary = str(tool.get("description") or "").strip().partition("\n")[0][:200]
        return set(_words(f"{tool['name']} {summary}"))

    ours, theirs = vocabulary(write.definition), {n: vocabulary(t) for n, t in reads.items()}
    spread = Counter(word for words in theirs.values() for word in words)
    return {
        name: min(2, sum(1 / math.sqrt(spread[word]) for word in ours & words if len(word) > 2))
        + 1.5 * bool({*_words(name)} & {*_words(write.name)})
        for name, words in theirs.items()
    }


def _words(name: str) -> list[str]:
    """The words of a name, in the singular."""
    return [re.sub(r"(?<=x)es$|(?<=..[^su])s$", "", word) for word in words_of(name)]
