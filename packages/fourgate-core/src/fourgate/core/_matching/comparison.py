"""Whether a stored value is the value that was sent: the same, different, or unclear."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Literal, TypeAlias

from fourgate.core._files.json_files import Json
from fourgate.core._matching.agreement import DIFFERENT, SAME, UNCLEAR, Agreement
from fourgate.core._matching.instants import compare_instants, instant_in, may_be_one_instant
from fourgate.core._matching.numbers import (
    are_one_float,
    as_decimal,
    compare_amounts,
    is_number,
    is_own_spelling,
    may_be_one_amount,
)
from fourgate.core._matching.spellings import items_in, may_be_respelled, without_escapes
from fourgate.core._matching.structure import (
    Compare,
    cell_by_cell,
    items_of,
    json_values,
    loosely,
    member_by_member,
    shapes_of,
    throughout,
    weakest,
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
        explains = self.match == "excludes"  # which holds only if nothing explains an item
        same = _Comparer(self, explains=explains).compare(sent, stored) is SAME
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
            spelled = all(comparer.contains(str(item), stored) for item in items_of(sent))
            return spelled and comparer.item(sent, stored) is not SAME
        if self.match in ("set", "contains") and isinstance(stored, list):
            return (shapes_of(sent), shapes_of(stored)) == (
                {None},
                {dict},
            )  # the path lacks `*.name`
        if self.match != "excludes":
            return False
        if isinstance(stored, str):
            return not all(isinstance(item, str) and item.strip() for item in items_of(sent))
        if isinstance(stored, dict) or not shapes_of(stored) <= shapes_of(sent):
            return True
        asked = {key for item in items_of(sent) if isinstance(item, dict) for key in item}
        return any(isinstance(item, dict) and not asked <= item.keys() for item in items_of(stored))


class _Comparer:
    """Carries out one comparison. Unless it `explains`, a rewritten value is just different."""

    def __init__(self, how: Comparison, *, explains: bool = True) -> None:
        self._how, self._explains = how, explains

    def compare(self, sent: Json, stored: Json) -> Agreement:
        match self._how.match:
            case "exact":
                return throughout(sent, stored, self._identical)
            case "equivalent":
                same = throughout(sent, stored, self._equivalent)
                return same or self._but_for_members(sent, stored, is_item=False)
            case "set":
                return self._same_set(sent, stored) or self._same_set_in_a_text(sent, stored)
            case "contains":
                return self.contains(sent, stored)
            case "excludes":
                return self._excludes(sent, stored)
            case "words":
                return self._same_words(sent, stored)
            case "number" | "instant":
                return throughout(sent, stored, self._same_quantity)
            case "json":
                return self._same_json(sent, stored)
            case "cells":
                return weakest(self._same_cell(*pair) for pair in cell_by_cell(sent, stored))

    def item(self, sent: Json, stored: Json) -> Agreement:
        if self._how.verbatim:
            return throughout(sent, stored, self._identical)
        same = throughout(sent, stored, self._equivalent)
        return same or self._but_for_members(sent, stored, is_item=True)

    def contains(self, sent: Json, stored: Json) -> Agreement:
        if isinstance(stored, list):
            return weakest(self._listed(items_of(sent), stored))
        if isinstance(sent, dict) and isinstance(stored, dict):
            has_keys = Agreement.of(sent.keys() <= stored.keys())
            return has_keys and weakest(self.item(sent[key], stored[key]) for key in sent)
        if isinstance(sent, str) and isinstance(stored, dict) and self._explains:
            return UNCLEAR if self._words.document_hides(sent, stored) else DIFFERENT
        if not (isinstance(sent, str) and isinstance(stored, str)):
            return self.item(sent, stored)
        if self._how.verbatim:
            return find_tokens(self._cased(sent), self._cased(stored))
        found = find_tokens(self._plain(sent), self._plain(stored))
        if found is not DIFFERENT or not self._explains:
            return found
        unescaped_or_unwrapped = {without_escapes(stored), " ".join(stored.split())} - {stored}
        is_there = any(
            find_tokens(self._plain(sent), self._plain(text)) for text in unescaped_or_unwrapped
        )
        return UNCLEAR if is_there or self._words.markup_hides(sent, stored) else DIFFERENT

    def _excludes(self, sent: Json, stored: Json) -> Agreement:
        absent = self._has_any(sent, stored).opposite
        if absent is not SAME or self._how.verbatim or self._how.ignore_case:
            return absent
        # Many systems take "bug" for their "Bug", so that one may be what was to go.
        caseless = _Comparer(replace(self._how, ignore_case=True), explains=False)
        return max(caseless.compare(sent, stored), UNCLEAR)

    def _same_set(self, sent: Json, stored: Json) -> Agreement:
        sent, stored = items_of(sent), items_of(stored)
        kept = weakest(self._found(sent, stored, self.item))
        added = self._found(stored, sent, lambda mine, theirs: self.item(theirs, mine))
        return kept and min(kept, weakest(added))

    def _same_set_in_a_text(self, sent: Json, stored: Json) -> Agreement:
        if self._how.verbatim or not (isinstance(sent, str) or isinstance(stored, str)):
            return DIFFERENT
        lists = (items_in(each) if isinstance(each, str) else each for each in (sent, stored))
        return min(self._same_set(*lists), UNCLEAR)

    def _but_for_members(self, sent: Json, stored: Json, *, is_item: bool) -> Agreement:
        if not (self._explains and isinstance(sent, list | dict)):
            return DIFFERENT
        return min(loosely(sent, stored, self._equivalent, is_item=is_item), UNCLEAR)

    def _has_any(self, sent: Json, stored: Json) -> Agreement:
        if isinstance(stored, str):
            return max((self.contains(item, stored) for item in items_of(sent)), default=DIFFERENT)
        return max(self._listed(items_of(sent), items_of(stored)), default=DIFFERENT)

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
            or may_be_one_amount(sent, stored)
            or may_be_respelled(sent, stored)
            or self._words.markup_explains(sent, stored)
        )

    def _same_json(self, sent: Json, stored: Json) -> Agreement:
        pairs = ((a, b) for a in json_values(sent) for b in json_values(stored))
        return max(throughout(a, b, self._identical) for a, b in pairs)

    def _same_cell(self, sent: Json, stored: Json) -> Agreement:
        if sent in (None, "") and stored in (None, ""):
            return SAME
        agreement = self.item(sent, stored)
        # A null may mean "leave this cell", and a formula, date or time comes back worked out.
        is_interpreted = sent is None or (isinstance(sent, str) and _INTERPRETED.match(sent))
        return max(agreement, UNCLEAR) if is_interpreted else agreement

    def _same_words(self, sent: Json, stored: Json) -> Agreement:
        if throughout(sent, stored, self._identical) is SAME:
            return SAME
        if (agreement := self._words.compare(sent, stored)) is not None:
            return agreement
        if isinstance(sent, str) and stored and isinstance(stored, dict | list):
            return UNCLEAR  # perhaps a document of a kind that is not known here
        return member_by_member(sent, stored, self._same_words)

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

    def _found(self, wanted: list[Json], among: list[Json], same: Compare) -> Iterator[Agreement]:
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
