"""A contract's `unchanged`: the parts of a record that a call must leave as they were."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches

from fourgate.core._files.json_files import Json, JsonObject
from fourgate.core._matching.agreement import DIFFERENT, SAME, UNCLEAR, Agreement
from fourgate.core._matching.comparison import Comparison
from fourgate.core._matching.paths import join_path, split_path, values_at
from fourgate.core._readbacks.answers import is_blank, is_partial, reports_error
from fourgate.core._results.outcomes import Failed, Mismatch, Outcome, Unknown
from fourgate.core._results.reasons import Reason

_RECORD_WAS_SEEN = (
    Reason.POSTCONDITION_SATISFIED,
    Reason.NOTHING_TO_COMPARE,
    Reason.VALUE_REWRITTEN,
)
_EMPTY: tuple[Json, ...] = (None, "", [], {})


@dataclass(frozen=True, slots=True)
class Unchanged:
    """The paths that one call must leave alone, and the record as it was before the call."""

    paths: Sequence[str]
    earlier: Json
    written: Sequence[str]  # the paths that the call set on purpose
    comparison: Comparison

    def judge(self, outcome: Outcome) -> Outcome:
        """The read-back's outcome, unless the record that it found has changed on the side."""
        record = outcome.trace.body
        if outcome.reason not in _RECORD_WAS_SEEN:
            return outcome
        if record is None or (isinstance(outcome, Unknown) and is_blank(record)):
            return Unknown(Reason.READBACK_SHAPE_INVALID, outcome.trace, tuple(self.paths))
        before, after = self.earlier, record
        for steps in map(split_path, self.written):
            before, after = _without(before, steps), _without(after, steps)
        pairs = (Mismatch(path, _at(before, path), _at(after, path)) for path in self.paths)
        answers = [(self._compare(change, record), change) for change in pairs]
        worst = min((answer for answer, _ in answers), default=SAME)
        changes = tuple(change for answer, change in answers if answer is worst)
        paths = tuple(sorted(change.path for change in changes))
        trace = replace(outcome.trace, mismatches=changes)
        if worst is DIFFERENT:
            return Failed(Reason.COLLATERAL_CHANGE, mismatched_fields=paths, trace=trace)
        if worst is UNCLEAR:
            return Unknown(Reason.VALUE_REWRITTEN, trace, paths)
        # APIs leave an empty field out, so a path that neither read has need not be a mistake.
        unseen = [p for p in self.paths if not any(_has(r, p) for r in (self.earlier, record))]
        if unseen and not _lost_something(before, after):
            unseen = [path for path in unseen if self._is_misspelt(path)]
        if unseen:
            return Unknown(Reason.READBACK_SHAPE_INVALID, outcome.trace, tuple(unseen))
        return outcome

    def _is_misspelt(self, path: str) -> bool:
        """Whether the record has a key much like the path's, beside its place or one level down."""
        steps = split_path(path)
        known = next(n for n in range(len(steps))[::-1] if _has(self.earlier, join_path(steps[:n])))
        key, named = steps[known], {s for p in (*self.paths, *self.written) for s in split_path(p)}
        parents = [*_objects(values_at(self.earlier, join_path(steps[:known])))]
        beside = {each.lower() for parent in parents for each in parent.keys() - named}
        is_alike = len(key) > 3 and get_close_matches(key.lower(), beside, n=1, cutoff=0.8)
        # The objects that the compared fields lie in, such as `data` or `fields`.
        wrappers = {step for each in self.written for step in split_path(each)[:-1]}
        below = _objects(parent.get(name) for parent in parents for name in wrappers)
        return bool(is_alike) or key.lower() in beside or any(key in each for each in below)

    def _compare(self, change: Mismatch, record: Json) -> Agreement:
        path, before, after = change
        if all(each in _EMPTY for each in (before, after)):
            return SAME  # APIs leave an empty field out as often as they show it
        agreement = self.comparison.compare(before, after)
        if agreement is DIFFERENT and after is None and reports_error(record):
            return UNCLEAR
        if agreement is DIFFERENT and isinstance(before, list) and isinstance(after, list):
            is_reordered = len(before) == len(after) and Comparison("set").holds(before, after)
            return UNCLEAR if is_reordered or is_partial(record, path, after) else DIFFERENT
        return agreement


def _has(record: Json, path: str) -> bool:
    """Whether the path leads to a value, or to an empty list or a null on its way there."""
    steps = split_path(path)
    on_the_way = (v for n in range(len(steps)) for v in values_at(record, join_path(steps[:n])))
    return any(True for _ in values_at(record, path)) or any(v in (None, []) for v in on_the_way)


def _objects(values: Iterable[Json]) -> Iterator[JsonObject]:
    return (each for each in values if isinstance(each, dict))


def _lost_something(before: Json, after: Json) -> bool:
    """Whether a value was emptied or a list got shorter, which is what `unchanged` is there for."""
    if isinstance(before, dict) and isinstance(after, dict):
        return any(_lost_something(value, after.get(key)) for key, value in before.items())
    if isinstance(before, list) and isinstance(after, list):
        return len(after) < len(before)
    return after in _EMPTY and before not in _EMPTY


def _at(record: Json, path: str) -> Json:
    found = [*values_at(record, path)]
    return found if "*" in split_path(path) else next(iter(found), None)


def _without(value: Json, steps: Sequence[str]) -> Json:
    """The value less what a path leads to. A list goes as a whole, unless one item is named."""
    if not steps:
        return None
    if isinstance(value, list):
        if not steps[0].isdecimal():
            return None
        return [_without(v, steps[1:]) if str(at) == steps[0] else v for at, v in enumerate(value)]
    if not isinstance(value, dict) or steps[0] not in value:
        return value
    rest = _without(value[steps[0]], steps[1:])
    others = {key: member for key, member in value.items() if key != steps[0]}
    return others if rest in (None, {}) else others | {steps[0]: rest}
