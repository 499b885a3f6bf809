"""Whether a stored value is the value that was sent."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from typing import Literal, TypeAlias

from fourgate.core._files.json_files import Json

Match: TypeAlias = Literal["equivalent", "exact", "set", "contains", "excludes"]

_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?")
_INSTANT = re.compile(
    r"(\d{4}-\d\d-\d\d[Tt ]\d\d:\d\d)(?:(:\d\d)(?:\.(\d+))?)?"
    r"(?: ?([Zz]|UTC|GMT|[+-]\d\d(?::?\d\d)?))?",
    re.ASCII,
)
# As in mail and HTTP headers.
_DATED = re.compile(r"(?:\w{3}, )?\d\d? \w{3} \d{4} \d\d:\d\d:\d\d (?:GMT|UTC|[+-]\d{4})", re.ASCII)


@dataclass(frozen=True, slots=True)
class Comparison:
    match: Match = "equivalent"
    ignore_case: bool = False
    verbatim: bool = False  # whether the items of `set`, `contains` and `excludes` must be exact

    def holds(self, sent: Json, stored: Json) -> bool:
        match self.match:
            case "exact":
                return _alike(sent, stored, self._identical)
            case "equivalent":
                return _alike(sent, stored, self._equivalent_scalars)
            case "set":
                sent, stored = _items(sent), _items(stored)
                lost = not all(self._found(sent, stored, self._same))
                return not lost and all(self._found(stored, sent, lambda b, a: self._same(a, b)))
            case "contains":
                return self._contains(sent, stored)
            case "excludes" if isinstance(stored, str):
                return not any(self._contains(item, stored) for item in _items(sent))
            case "excludes":
                return not any(self._listed(_items(sent), _items(stored)))

    def is_vacuous(self, sent: Json) -> bool:
        """Everything contains nothing, so such a comparison is no evidence."""
        nothing = sent.strip() == "" if isinstance(sent, str) else sent in ([], {}, None)
        return self.match in ("contains", "excludes") and nothing

    def is_blind(self, sent: Json, stored: Json) -> bool:
        """Whether the two are of shapes for which this match proves nothing."""
        if self.match == "contains" and isinstance(stored, str) and not isinstance(sent, str):
            # ["a", "b"] may well be what "a,b" holds, and 42 what "see 42" does.
            spelled = all(self._contains(str(item), stored) for item in _items(sent))
            return spelled and not self._same(sent, stored)
        if self.match != "excludes":
            return False
        if isinstance(stored, str):
            return not all(isinstance(item, str) and item.strip() for item in _items(sent))
        if isinstance(stored, dict) or not _shapes(stored) <= _shapes(sent):
            return True
        asked = {key for item in _items(sent) if isinstance(item, dict) for key in item}
        return any(isinstance(item, dict) and not asked <= item.keys() for item in _items(stored))

    def _contains(self, sent: Json, stored: Json) -> bool:
        if isinstance(stored, list):
            return all(self._listed(_items(sent), stored))
        if isinstance(sent, dict) and isinstance(stored, dict):
            return all(k in stored and self._same(v, stored[k]) for k, v in sent.items())
        if isinstance(sent, str) and isinstance(stored, str):
            if self.verbatim:
                return sent.lower() in stored.lower() if self.ignore_case else sent in stored
            return self._plain(sent) in self._plain(stored)
        return self._same(sent, stored)

    def _identical(self, sent: Json, stored: Json) -> bool:
        if self.ignore_case and isinstance(sent, str) and isinstance(stored, str):
            return sent.lower() == stored.lower()
        return _is_number(sent) == _is_number(stored) and bool(sent == stored)

    def _same(self, sent: Json, stored: Json) -> bool:
        return _alike(sent, stored, self._identical if self.verbatim else self._equivalent_scalars)

    def _equivalent_scalars(self, sent: Json, stored: Json) -> bool:
        if isinstance(sent, str) and isinstance(stored, str):
            return sent == stored or self._meaning(sent) == self._meaning(stored)
        if isinstance(sent, str) and _is_number(stored):
            # Only the number's own spelling: "1.10" stored as 1.1 has lost something.
            own = repr(stored)
            return sent.strip() in (own, own.removesuffix(".0"), format(Decimal(own), "f"))
        if _is_number(sent) and isinstance(stored, str):
            return _as_number(stored) == _as_number(sent)
        return self._identical(sent, stored)

    def _plain(self, text: str) -> str:
        text = unicodedata.normalize("NFC", text.replace("\r\n", "\n").strip())
        return text.lower() if self.ignore_case else text

    def _meaning(self, text: str) -> Hashable:
        return _instant(text.strip()) or self._plain(text)

    def _listed(self, wanted: list[Json], among: list[Json]) -> Iterator[bool]:
        """Whether each is an item. A stored object may have more members, such as an id."""
        by_keys: defaultdict[frozenset[str], list[Json]] = defaultdict(list)
        for item in wanted:
            by_keys[frozenset(item if isinstance(item, dict) else ())].append(item)
        for keys, group in by_keys.items():
            objects = (item for item in among if isinstance(item, dict) and keys <= item.keys())
            trimmed = [{key: item[key] for key in keys} for item in objects] if keys else among
            yield from self._found(group, trimmed, self._same)

    def _found(
        self, wanted: list[Json], among: list[Json], same: Callable[[Json, Json], bool]
    ) -> Iterator[bool]:
        # Equivalent values share a bucket, which keeps long lists linear.
        buckets: defaultdict[Hashable, dict[str, Json]] = defaultdict(dict)
        for item in among:
            buckets[self._bucket(item)][repr(item)] = item
        return (any(same(w, i) for i in buckets[self._bucket(w)].values()) for w in wanted)

    def _bucket(self, value: Json) -> Hashable:
        if isinstance(value, list):
            return tuple(map(self._bucket, value))
        if isinstance(value, dict):
            return frozenset((key, self._bucket(member)) for key, member in value.items())
        if (number := _as_number(value)) is not None:
            return number
        return self._meaning(value) if isinstance(value, str) else repr(value)


def _alike(sent: Json, stored: Json, scalars: Callable[[Json, Json], bool]) -> bool:
    """The same structure, with `scalars` deciding the leaves."""
    if isinstance(sent, list) and isinstance(stored, list):
        pairs = zip(sent, stored, strict=False)
        return len(sent) == len(stored) and all(_alike(a, b, scalars) for a, b in pairs)
    if isinstance(sent, dict) and isinstance(stored, dict):
        same_keys = sent.keys() == stored.keys()
        return same_keys and all(_alike(sent[key], stored[key], scalars) for key in sent)
    return scalars(sent, stored)


def _items(value: Json) -> list[Json]:
    if value is None:
        return []
    return value if isinstance(value, list) else [value]


def _shapes(value: Json) -> set[type | None]:
    """Which of lists, objects and plain values the items are. A null fits anywhere."""
    items = (item for item in _items(value) if item is not None)
    return {type(item) if isinstance(item, list | dict) else None for item in items}


def _is_number(value: Json) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _as_number(value: Json) -> Decimal | None:
    if isinstance(value, str):
        return Decimal(value.strip()) if _NUMBER.fullmatch(value.strip()) else None
    return Decimal(repr(value)) if _is_number(value) else None


def _instant(text: str) -> tuple[datetime, str] | None:
    """The moment that `text` spells, with its fraction apart so that no digit is rounded away."""
    with suppress(ValueError):
        if match := _INSTANT.fullmatch(text):
            minute, second, fraction, zone = match.groups("")
            zone = "Z" if zone.isalpha() else zone
            return datetime.fromisoformat(f"{minute}{second}{zone}".upper()), fraction.rstrip("0")
        if _DATED.fullmatch(text):
            from email.utils import parsedate_to_datetime

            return parsedate_to_datetime(text), ""
    return None
