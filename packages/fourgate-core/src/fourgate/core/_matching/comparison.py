"""Whether a stored value is the value that was sent: the same, different, or unclear."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, repeat
from typing import TYPE_CHECKING, Literal, TypeAlias

from fourgate.core._files.decimals import loads_exactly
from fourgate.core._files.json_files import Json
from fourgate.core._matching.agreement import DIFFERENT, SAME, UNCLEAR, Agreement
from fourgate.core._matching.instants import compare_instants, instant_in, may_be_one_instant
from fourgate.core._matching.numbers import (
    are_one_float,
    as_decimal,
    compare_amounts,
    is_number,
    is_own_spelling,
)
from fourgate.core._matching.tokens import find_tokens

if TYPE_CHECKING:
    from fourgate.core._matching.words import Words

Match: TypeAlias = Literal[
    "equivalent",
    "exact",
    "set",
    "contains",
    "excludes",
    "words",
    "number",
    "instant",
    "json",
    "cells",
]
_Compare: TypeAlias = Callable[[Json, Json], Agreement]

# A rewritten item can be found only by trying it against each item of the other list.
_MOST_PAIRS_TRIED = 10_000
_INTERPRETED = re.compile(r"=|\d{1,4}[-:/]\d")
_EMPTY: tuple[Json, ...] = ("", [], {})


@dataclass(frozen=True)
class Comparison:
    """One way to compare a value that was sent with the one that is stored."""

    match: Match = "equivalent"
    ignore_case: bool = False
    verbatim: bool = False  # whether the items of `set`, `contains` and `excludes` must be exact
    tolerance: float = 0  # for `number`, and in seconds for `instant`
    zone: Json = None  # for `instant`: the IANA name of the zone for a time that has none

    def compare(self, sent: Json, stored: Json) -> Agreement:
        """UNCLEAR where the system's own rewriting would explain the difference."""
        return UNCLEAR if self.is_blind(sent, stored) else _Comparer(self).compare(sent, stored)

    def holds(self, sent: Json, stored: Json) -> bool:
        """Whether `compare` would say SAME. This is quicker, as it seeks no explanation."""
        same = _Comparer(self, explains=False).compare(sent, stored) is SAME
        return same and not self.is_blind(sent, stored)

    def is_vacuous(self, sent: Json) -> bool:
        """Everything contains nothing, so such a comparison is no evidence."""
        nothing = sent.strip() == "" if isinstance(sent, str) else sent in ([], {}, None)
        return self.match in ("contains", "excludes", "cells") and nothing

    def is_blind(self, sent: Json, stored: Json) -> bool:
        """Whether the two are of shapes for which this match proves nothing."""
        if self.match == "contains" and isinstance(stored, str) and not isinstance(sent, str):
            # ["a", "b"] may well be what "a,b" holds, and 42 what "see 42" does.
            comparer = _Comparer(self, explains=False)
            spelled = all(comparer.contains(str(item), stored) for item in _items(sent))
            return spelled and comparer.item(sent, stored) is not SAME
        if self.match != "excludes":
            return False
        if isinstance(stored, str):
            return not all(isinstance(item, str) and item.strip() for item in _items(sent))
        if isinstance(stored, dict) or not _shapes(stored) <= _shapes(sent):
            return True
        asked = {key for item in _items(sent) if isinstance(item, dict) for key in item}
        return any(isinstance(item, dict) and not asked <= item.keys() for item in _items(stored))


class _Comparer:
    """Carries out one comparison. Unless it `explains`, a rewritten value is just different."""

    def __init__(self, how: Comparison, *, explains: bool = True) -> None:
        self._how, self._explains = how, explains

    def compare(self, sent: Json, stored: Json) -> Agreement:
        match self._how.match:
            case "exact":
                return _throughout(sent, stored, self._identical)
            case "equivalent":
                return _throughout(sent, stored, self._equivalent)
            case "set":
                sent, stored = _items(sent), _items(stored)
                kept = _all(self._found(sent, stored, self.item))
                added = self._found(stored, sent, lambda mine, theirs: self.item(theirs, mine))
                return kept and min(kept, _all(added))
            case "contains":
                return self.contains(sent, stored)
            case "excludes":
                return self._has_any(sent, stored).opposite
            case "words":
                return self._same_words(sent, stored)
            case "number" | "instant":
                return _throughout(sent, stored, self._same_quantity)
            case "json":
                return self._same_json(sent, stored)
            case "cells":
                return _all(self._same_cell(*pair) for pair in _cell_by_cell(sent, stored))

    def item(self, sent: Json, stored: Json) -> Agreement:
        return _throughout(
            sent, stored, self._identical if self._how.verbatim else self._equivalent
        )

    def contains(self, sent: Json, stored: Json) -> Agreement:
        if isinstance(stored, list):
            return _all(self._listed(_items(sent), stored))
        if isinstance(sent, dict) and isinstance(stored, dict):
            has_keys = Agreement.of(sent.keys() <= stored.keys())
            return has_keys and _all(self.item(sent[key], stored[key]) for key in sent)
        if not (isinstance(sent, str) and isinstance(stored, str)):
            return self.item(sent, stored)
        if self._how.verbatim:
            return find_tokens(self._cased(sent), self._cased(stored))
        found = find_tokens(self._plain(sent), self._plain(stored))
        if found is DIFFERENT and self._explains and self._words.markup_hides(sent, stored):
            return UNCLEAR
        return found

    def _has_any(self, sent: Json, stored: Json) -> Agreement:
        if isinstance(stored, str):
            return max((self.contains(item, stored) for item in _items(sent)), default=DIFFERENT)
        return max(self._listed(_items(sent), _items(stored)), default=DIFFERENT)

    def _identical(self, sent: Json, stored: Json) -> Agreement:
        if isinstance(sent, str) and isinstance(stored, str):
            return Agreement.of(self._cased(sent) == self._cased(stored))
        if is_number(sent) and is_number(stored):
            if as_decimal(sent) == as_decimal(stored):
                return SAME
            return UNCLEAR if are_one_float(sent, stored) else DIFFERENT
        return Agreement.of(type(sent) is type(stored) and sent == stored)

    def _equivalent(self, sent: Json, stored: Json) -> Agreement:
        if isinstance(sent, str) and isinstance(stored, str):
            same = sent == stored or self._meaning(sent) == self._meaning(stored)
        elif isinstance(sent, str) and is_number(stored):
            same = is_own_spelling(sent, stored)
        elif is_number(sent) and isinstance(stored, str):
            same = as_decimal(stored) == as_decimal(sent)
        else:
            same = self._identical(sent, stored) is SAME
        if same:
            return SAME
        return UNCLEAR if self._explains and self._is_rewritten(sent, stored) else DIFFERENT

    def _is_rewritten(self, sent: Json, stored: Json) -> bool:
        if sent is None or stored is None:
            return sent in _EMPTY or stored in _EMPTY
        # Reading both as JSON also explains a decimal's trailing zeros, but no leading ones.
        return (
            self._same_json(sent, stored) is not DIFFERENT
            or may_be_one_instant(sent, stored)
            or self._words.markup_explains(sent, stored)
        )

    def _same_json(self, sent: Json, stored: Json) -> Agreement:
        pairs = ((a, b) for a in _json_values(sent) for b in _json_values(stored))
        return max(_throughout(a, b, self._identical) for a, b in pairs)

    def _same_cell(self, sent: Json, stored: Json) -> Agreement:
        if sent in (None, "") and stored in (None, ""):
            return SAME
        agreement = self.item(sent, stored)
        # A null may mean "leave this cell", and a formula, date or time comes back worked out.
        is_interpreted = sent is None or (isinstance(sent, str) and _INTERPRETED.match(sent))
        return max(agreement, UNCLEAR) if is_interpreted else agreement

    def _same_words(self, sent: Json, stored: Json) -> Agreement:
        if _throughout(sent, stored, self._identical) is SAME:
            return SAME
        if (agreement := self._words.compare(sent, stored)) is not None:
            return agreement
        if isinstance(sent, str) and stored and isinstance(stored, dict | list):
            return UNCLEAR  # perhaps a document of a kind that is not known here
        return _members(sent, stored, self._same_words)

    def _same_quantity(self, sent: Json, stored: Json) -> Agreement:
        if self._identical(sent, stored) is SAME:
            return SAME
        if self._how.match == "number":
            return compare_amounts(sent, stored, self._how.tolerance)
        return compare_instants(sent, stored, self._how.zone, self._how.tolerance)

    @cached_property
    def _words(self) -> "Words":
        # Imported here because most checks pass without ever reading markup.
        from fourgate.core._matching.words import Words

        return Words(self._how.ignore_case)

    def _cased(self, text: str) -> str:
        return text.lower() if self._how.ignore_case else text

    def _plain(self, text: str) -> str:
        return self._cased(unicodedata.normalize("NFC", text.replace("\r\n", "\n").strip()))

    def _meaning(self, text: str) -> Hashable:
        return instant_in(text.strip()) or self._plain(text)

    def _listed(self, wanted: list[Json], among: list[Json]) -> Iterator[Agreement]:
        """Whether each is an item. A stored object may have more members, such as an id."""
        by_keys: defaultdict[frozenset[str], list[Json]] = defaultdict(list)
        for item in wanted:
            by_keys[frozenset(item if isinstance(item, dict) else ())].append(item)
        for keys, group in by_keys.items():
            objects = (item for item in among if isinstance(item, dict) and keys <= item.keys())
            trimmed = [{key: item[key] for key in keys} for item in objects] if keys else among
            yield from self._found(group, trimmed, self.item)

    def _found(self, wanted: list[Json], among: list[Json], same: _Compare) -> Iterator[Agreement]:
        """An answer for each wanted item; in long lists, for only the first of those not found."""
        # Equivalent values share a bucket, which keeps long lists linear.
        buckets: defaultdict[Hashable, dict[str, Json]] = defaultdict(dict)
        for item in among:
            buckets[self._bucket(item)][repr(item)] = item
        pairs_left = _MOST_PAIRS_TRIED
        for item in wanted:
            if any(same(item, each) is SAME for each in buckets[self._bucket(item)].values()):
                yield SAME
            elif self._how.verbatim or not self._explains:
                yield DIFFERENT
            elif pairs_left > 0:
                pairs_left -= len(among)
                yield UNCLEAR if any(same(item, each) for each in among) else DIFFERENT

    def _bucket(self, value: Json) -> Hashable:
        if isinstance(value, list):
            return tuple(map(self._bucket, value))
        if isinstance(value, dict):
            return frozenset((key, self._bucket(member)) for key, member in value.items())
        if (number := as_decimal(value)) is not None:
            return number
        return self._meaning(value) if isinstance(value, str) else repr(value)


def _all(answers: Iterable[Agreement]) -> Agreement:
    """The weakest of the answers. It stops at the first difference."""
    weakest = SAME
    for answer in answers:
        if (weakest := min(weakest, answer)) is DIFFERENT:
            break
    return weakest


def _throughout(sent: Json, stored: Json, leaves: _Compare) -> Agreement:
    """Whether the two have the same structure, with `leaves` deciding the values in it."""
    if isinstance(sent, list | dict) and type(sent) is type(stored):
        return _members(sent, stored, lambda a, b: _throughout(a, b, leaves))
    return leaves(sent, stored)


def _members(sent: Json, stored: Json, same: _Compare) -> Agreement:
    if isinstance(sent, list) and isinstance(stored, list) and len(sent) == len(stored):
        return _all(map(same, sent, stored))
    if isinstance(sent, dict) and isinstance(stored, dict) and sent.keys() == stored.keys():
        return _all(same(sent[key], stored[key]) for key in sent)
    return DIFFERENT


def _cell_by_cell(sent: Json, stored: Json) -> Iterator[tuple[Json, Json]]:
    """Each cell of a grid with the one in its place, which is None beyond the other's edge."""
    for row, kept in zip(_items(sent), chain(_items(stored), repeat(None)), strict=False):
        yield from zip(_items(row), chain(_items(kept), repeat(None)), strict=False)


def _json_values(value: Json) -> Iterator[Json]:
    """The value itself and, if it is a text that holds JSON, what it holds."""
    yield value
    if isinstance(value, str):
        with suppress(ValueError, RecursionError):
            yield loads_exactly(value)


def _items(value: Json) -> list[Json]:
    if value is None:
        return []
    return value if isinstance(value, list) else [value]


def _shapes(value: Json) -> set[type | None]:
    """Which of lists, objects and plain values the items are. A null fits anywhere."""
    items = (item for item in _items(value) if item is not None)
    return {type(item) if isinstance(item, list | dict) else None for item in items}
