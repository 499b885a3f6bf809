"""What a read tool answered, and how often a value stands in it.

Answers come as JSON, as Python literals or as prose. They are searched as text, for each way in
which a value may be spelled there, so that a large one is never parsed on a healthy call's path.
"""

import html
import json
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from enum import Enum
from functools import cached_property

from fourgate.core import Json, JsonObject
from fourgate.core.readbacks import is_marked_deleted
from fourgate.core.tools import blocks_of, is_error_as_success, text_of, words_of
from fourgate.proxy._jsonrpc.message import object_at
from fourgate.proxy.learning._states import count_state, records_named
from fourgate.proxy.learning._writes import Value
from fourgate.proxy.pins._names import fingerprint

_LONGEST_REMARK, _LONGEST_RECORD = 400, 20_000
_NOT_FOUND = re.compile(
    r"not[ _]?found|(?:does|do|did) ?n[o']t exist|no such|ENOENT|\b404\b|non-?existent"
    r"|\bno \w+(?: \w+)? (?:found|with|named)|(?:n[o']t|unable to) (?:be )?(?:find|found|locate)"
    r"""|\b(?:found|exists)["']?: false""",
    re.IGNORECASE,
)
_NOT_ABOUT_A_RECORD = re.compile(
    r"\b(?:token|credentials?|api key|session|method|tool|module|command|host)\W+not found", re.I
)
_SLOW_DOWN = re.compile(r"\b429\b|rate.?limit|too many requests|slow down|quota|throttl", re.I)
_MORE_FOLLOWS = re.compile(
    r"""(?:next\w*|cursor|more\w*|truncated|incomplete\w*)\\?["']?\s*[:=]"""
    r"""(?!\s*(?:null|none|false|0\b|""|''))"""
    r"""|truncated(?!\\?["']?\s*[:=])|\d+ more\b|more (?:\w+ )?available|\b\d+ of \d+\b"""
    r"""|(?:\.\.\.|…|\\u2026)(?:["'\n\])]|$)""",
    re.IGNORECASE,
)
_NO_VALUE = re.compile(
    r"""|\[\]|\{\}|null|None|\(nil\)"""
    r"""|\{(?:\s*"(?:key|name|id)":\s*"[^"]*",)?\s*"(?:value|data|result)":\s*null\s*\}"""
)
_JSON = re.compile(r"""\{\s*"|\[\s*[\[{"]""")
_NUMBER = re.compile(r"-?\d[\d.]{0,40}")
_WORD_END = re.compile(r"(?<![A-Za-z0-9])|(?![A-Za-z0-9])")
_WORD_START = re.compile(rf"{_WORD_END.pattern}|(?<=\\[nrt])")  # an escaped line break is no letter
_ENTRY_START = re.compile(r"(?<![^\W\d] )(?<!\w[-/:.])")
_ENTRY_END = re.compile(r"(?! [^\W\d]|[-/:.]\w)")
_TOTAL = re.compile(r"""\btotal_?(?:count|results|items|hits)?["']?\s*[:=]\s*(\d{1,15})\b""", re.I)
_SELECTION = re.compile(r'"(?:recent|latest|newest|last|top)(?:[_A-Z]\w*)?":\s*(?=\[)')
_ID_KEY = re.compile(r"([A-Za-z][a-z]+)(?:_id|Id|ID)s?[^\w,\n]{1,6}\Z")
_ESCAPED_SIGNS = ({ord(sign): f"\\u{ord(sign):04x}" for sign in "<>&"}, {ord("/"): "\\/"})
# A list of exactly this length may be a first page, even if nothing says so.
_PAGE_SIZES = {10, 15, 20, 25, 30, 40, 50, 100, 200, 250, 500, 1000, 2000, 5000, 10000}
_SMALLEST_PAGE = 3


class State(Enum):
    """What an answer says of the record that was asked for."""

    FOUND = "found"
    EMPTY = "empty"
    MISSING = "missing"
    REFUSED = "refused"  # an error that does not say whether the record exists


class Answer:
    """The response to one call of a read tool."""

    def __init__(self, response: JsonObject) -> None:
        result = object_at(response, "result")
        self.text = text_in(result) if result else str(object_at(response, "error").get("message"))
        flagged = not result or bool(result.get("isError"))
        is_error = flagged or is_error_as_success(result, {})
        is_remark = is_error or len(self.text) <= _LONGEST_REMARK
        opening = self.text[: 5 * _LONGEST_REMARK] if is_remark else ""
        self.says_slow_down = is_error and says_slow_down(opening)
        if (not_found_in(opening)) or (
            len(self.text) <= _LONGEST_RECORD and is_marked_deleted(json_in(self.text))
        ):
            self.state = State.MISSING
        elif is_error:
            self.state = State.REFUSED
        else:
            is_empty = is_remark and _NO_VALUE.fullmatch(opening.strip())
            self.state = State.EMPTY if is_empty else State.FOUND
        # What merely reads like an error may be a stored text, so it is still searched.
        self._content = "" if flagged else self.text

    @property
    def has_record(self) -> bool:
        return self.state in (State.FOUND, State.EMPTY)

    @property
    def lengths(self) -> list[int]:
        """How many entries each of its lists has."""
        return list(self._list_lengths()) if self.state is State.FOUND else []

    def count(self, value: Value, *, labelled: bool = False) -> int:
        """How often the value stands here, in whole words. If `labelled`, quoted or named."""
        return sum(1 for _ in (self._labelled_places if labelled else self._places)(value))

    def count_words(self, value: Value) -> int:
        """How often the value's words stand here, whatever became of its case, signs and markup."""
        words = plain_words(str(value.data))
        return self._words.count(words) if words.strip() else 0

    def count_state(self, state: Value, names: set[str]) -> int:
        """How often the state stands here. In a listing, only the records of these names count."""
        if self.state is not State.FOUND:
            return 0
        records = list(records_named(json_in(self.text), names))
        text = json.dumps(records) if records else self.text
        return count_state(text, state.name, is_on=bool(state.data))

    def has_entry(self, value: Value, tool: str) -> bool:
        """Whether the value stands here by itself, and not as a part of a longer phrase or name.

        An id does not count where it is given as that of something which `tool` is not about.
        """
        text, own = self._content, {w.removesuffix("s") for w in words_of(f"{tool} {value.name}")}
        places = self._labelled_places(value)
        if value.is_distinctive:
            places = (
                (start, end)
                for start, end in self._places(value)
                if _ENTRY_START.match(text, start) and _ENTRY_END.match(text, end)
            )
        keys = (_ID_KEY.search(text, max(0, start - 60), start) for start, _ in places)
        return any(key is None or not value.is_id or key[1].lower() in own for key in keys)

    def place_of(self, values: list[Value]) -> str:
        """Where the values stand together: a path in JSON, or else the signs before them."""
        texts = [str(value.data) for value in values]
        if (document := json_in(self.text)) is not None:
            return _smallest_part_with(texts, document)
        lines = (line for line in self.text.splitlines() if all(text in line for text in texts))
        line = next(lines, None)
        return "apart" if line is None else re.sub(r"\w", "", line.partition(texts[0])[0][-3:])

    def wording(self, arguments: JsonObject) -> str | None:
        """A digest of an error, without what it quotes. None if it is too bare to name a cause."""
        if self.state is not State.REFUSED:
            return None
        quoted = set(plain_words(json.dumps(arguments, ensure_ascii=False)).split())
        said = plain_words(self.text[:_LONGEST_RECORD]).split()
        words = [word for word in said if word.isalpha() and word not in quoted]
        names_a_cause = len(re.sub(r"(?i)error executing tool \S+", "", self.text).split()) > 3
        return fingerprint(words[:8])[:8] if names_a_cause else None

    def differs_only_in_numbers(self, other: "Answer") -> bool:
        """Whether a clock, a timing or a request id could be all that tells the two apart."""
        mine, theirs = (
            re.sub(r"\b[\da-f-]{16,}|\d[\d.]*", "", each.text) for each in (self, other)
        )
        return mine == theirs

    def may_be_cut_short(self, limits: dict[str, int], sizes: set[int]) -> bool:
        """Whether there may be more than it shows.

        `limits` are the read's own, by parameter, and `sizes` those in its description.
        """
        lengths = set(self._list_lengths())
        longest = max(lengths, default=0)
        lines = 0 if json_in(self.text) else self.text.count("\n") + 1
        lines += self.text.count("\\n")
        for name, limit in limits.items():
            counts_text = re.search("char|length|byte|token|cell", name, re.IGNORECASE)
            if max(longest, len(self.text) if counts_text else lines) >= limit:
                return True
        totals = map(int, _TOTAL.findall(self.text))
        return bool(
            lengths & (_PAGE_SIZES | sizes)
            or any(map(_may_be_a_selection, _SELECTION.finditer(self.text)))
            or max(totals, default=0) > longest
            or _MORE_FOLLOWS.search(self.text)
        )

    def _labelled_places(self, value: Value) -> Iterator[tuple[int, int]]:
        label, text = _label(value), self._content
        quotes = ('""', "''") if isinstance(value.data, str) else ()
        for start, end in self._places(value):
            is_quoted = text[start - 1 : start] + text[end : end + 1] in quotes
            if is_quoted or label.search(text, max(0, start - 30), start):
                yield start, end

    def _list_lengths(self) -> Iterator[int]:
        """The length of each list in it: in JSON exactly, and otherwise by what repeats."""
        waiting = [json_in(self.text)]
        if waiting == [None]:
            yield from Counter(re.findall(r"""["']\w+["']:""", self.text)).values()
            openings = re.findall(r"(?m)^[ \t]*(?:[^\W\d]+|\S)", re.sub(r"\d+", "0", self.text))
            yield from Counter(openings).values()
        while waiting:
            part = waiting.pop()
            if isinstance(part, list | dict):
                waiting += part if isinstance(part, list) else part.values()
            if isinstance(part, list):
                yield len(part)
            elif isinstance(part, dict) and all(isinstance(x, dict) for x in part.values()):
                yield len(part)  # records under their ids

    def _places(self, value: Value) -> Iterator[tuple[int, int]]:
        """Where the value stands as no part of a longer word, number, date or time."""
        text = self._content
        for spelling in self._spellings(value):
            if _NUMBER.fullmatch(spelling):
                found = _number_pattern(spelling, pad=not isinstance(value.data, str))
                yield from (each.span() for each in found.finditer(text))
                continue
            # Compiling a pattern for each new value would cost more than the search does.
            start = text.find(spelling)
            while start >= 0:
                end = start + len(spelling)
                if _WORD_START.match(text, start) and _WORD_END.match(text, end):
                    yield start, end
                start = text.find(spelling, end)

    def _spellings(self, value: Value) -> set[str]:
        data = value.data
        if not isinstance(data, str):
            is_whole = isinstance(data, float) and data.is_integer()
            return {json.dumps(int(data) if is_whole else data)}
        spellings = {data := data.strip(), html.escape(data, quote=False), html.escape(data)}
        if value.is_choice:
            spellings |= {data.lower(), data.upper(), data.title()}
        if "\\" in self._content:
            escaped = _escaped(data)
            spellings |= {*escaped, *(x for each in escaped for x in _escaped(each))}
            spellings.add(repr(data)[1:-1])
            # Go escapes these three signs in JSON, and PHP the slash.
            spellings |= {each.translate(table) for each in escaped for table in _ESCAPED_SIGNS}
        return spellings - {""}

    @cached_property
    def _words(self) -> str:
        return plain_words(self._content)


def not_found_in(remark: str) -> str | None:
    """The words in which a remark says that there is no such record, if it does."""
    found = _NOT_FOUND.search(remark)
    return found[0] if found and not _NOT_ABOUT_A_RECORD.search(remark) else None


def says_slow_down(error: str) -> bool:
    return _SLOW_DOWN.search(error) is not None


def text_in(result: JsonObject) -> str:
    """All that a result says: its text, and its structured content unless that repeats the text."""
    blocks = [block for block in blocks_of(result) if isinstance(block, dict)]
    parts = [text_of(block) or object_at(block, "resource").get("text") for block in blocks]
    text = "\n".join(part for part in parts if isinstance(part, str))
    structured = object_at(result, "structuredContent")
    wraps_the_text = len(structured) == 1 and (structured.keys() <= {"result", "content"})
    if structured and not (text and (wraps_the_text or _JSON.search(text[:100]))):
        data = next(iter(structured.values())) if wraps_the_text else structured
        return f"{text}\n{json.dumps(data, ensure_ascii=False)}".lstrip()
    return text


def json_in(text: str) -> Json:
    """The JSON object or list that a text is, or has after a few words. None if it has none."""
    if start := _JSON.search(text[:_LONGEST_REMARK]):
        with suppress(ValueError, RecursionError):
            document, end = json.JSONDecoder().raw_decode(text, start.start())
            if not text[end:].lstrip().startswith(("{", "[")):  # one of many, as in JSON Lines
                return document
    return None


def _may_be_a_selection(key: re.Match[str]) -> bool:
    """Whether the list under a key such as "recent_notes" is long enough to have been cut."""
    with suppress(ValueError, RecursionError):
        return len(json.JSONDecoder().raw_decode(key.string, key.end())[0]) >= _SMALLEST_PAGE
    return False


def _smallest_part_with(texts: list[str], document: Json) -> str:
    path = ""
    while isinstance(document, dict | list):
        members = document.items() if isinstance(document, dict) else (("*", x) for x in document)
        for key, member in members:
            spelled = json.dumps(member, ensure_ascii=False)
            if all(json.dumps(text, ensure_ascii=False)[1:-1] in spelled for text in texts):
                # A key that is not a plain name may be a record's own.
                is_name = key.isidentifier() and key not in texts
                path, document = f"{path}.{key if is_name else '*'}", member
                break
        else:
            break
    return path


def _escaped(text: str) -> set[str]:
    return {json.dumps(text, ensure_ascii=only)[1:-1] for only in (True, False)}


def _number_pattern(spelling: str, *, pad: bool) -> re.Pattern[str]:
    """With `pad`, it allows zeros at the end of the decimals."""
    # The literal comes first, and the look back after it, which lets the search skip ahead.
    literal = re.escape(spelling)
    zeros = (r"0*" if "." in spelling else r"(?:\.0+)?") * pad
    start = rf"(?:(?<![\w.-]{literal})(?<!\d:{literal})|(?<=\\[nt]{literal}))"
    return re.compile(rf"{literal}{start}{zeros}(?!\w|[.:-]\d)")


def _label(value: Value) -> re.Pattern[str]:
    """What stands just before a value that is given with its name."""
    name = "".join(words_of(value.name)[-1:]).removesuffix("s") or "value"
    as_id = r"|#|\[|^|\n" if value.is_id else ""
    as_item = "|- " if isinstance(value.data, str) else ""
    return re.compile(rf"(?:(?i:{name})s?[^\w,\n]{{1,6}}{as_id}{as_item})\Z")


def plain_words(text: str) -> str:
    """The words of a text in lower case, each between spaces, with no markup, accents or signs."""
    text = re.sub(r"\\+u([0-9a-fA-F]{4})", lambda escape: chr(int(escape[1], 16)), text)
    text = re.sub(r"\\+[nrt]|</?\w[^<>]{0,200}>", " ", html.unescape(text))
    text = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text))
    words = re.findall(r"[^\W_]+", text.casefold())
    return f" {' '.join(words)} "
