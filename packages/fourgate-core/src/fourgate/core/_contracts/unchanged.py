"""A contract's `unchanged`: the parts of a record that a call must leave as they were."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from fourgate.core._files.json_files import Json
from fourgate.core._matching.agreement import DIFFERENT, SAME, UNCLEAR, Agreement
from fourgate.core._matching.comparison import Comparison
from fourgate.core._matching.paths import split_path, values_at
from fourgate.core._readbacks.answers import is_blank, is_partial, reports_error
from fourgate.core._results.outcomes import Failed, Mismatch, Outcome, Unknown
from fourgate.core._results.reasons import Reason

_RECORD_WAS_SEEN = (
    Reason.POSTCONDITION_SATISFIED,
    Reason.NOTHING_TO_COMPARE,
    Reason.VALUE_REWRITTEN,
)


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
        answers = [(self._compare(change, record), change) for change in self._pairs(record)]
        worst = min((answer for answer, _ in answers), default=SAME)
        changes = tuple(change for answer, change in answers if answer is worst)
        paths = tuple(sorted(change.path for change in changes))
        trace = replace(outcome.trace, mismatches=changes)
        if worst is DIFFERENT:
            return Failed(Reason.COLLATERAL_CHANGE, mismatched_fields=paths, trace=trace)
        return outcome if worst is SAME else Unknown(Reason.VALUE_REWRITTEN, trace, paths)

    def _pairs(self, record: Json) -> list[Mismatch]:
        before, after = self.earlier, record
        for steps in map(split_path, self.written):
            before, after = _without(before, steps), _without(after, steps)
        return [Mismatch(path, _at(before, path), _at(after, path)) for path in self.paths]

    def _compare(self, change: Mismatch, record: Json) -> Agreement:
        path, before, after = change
        if all(each in (None, "", [], {}) for each in (before, after)):
            return SAME  # APIs leave an empty field out as often as they show it
        agreement = self.comparison.compare(before, after)
        if agreement is DIFFERENT and after is None and reports_error(record):
            return UNCLEAR
        if agreement is DIFFERENT and isinstance(before, list) and isinstance(after, list):
            is_reordered = len(before) == len(after) and Comparison("set").holds(before, after)
            return UNCLEAR if is_reordered or is_partial(record, path, after) else DIFFERENT
        return agreement


def _at(record: Json, path: str) -> Json:
    found = [*values_at(record, path)]
    return found if "*" in split_path(path) else next(iter(found), None)


def _without(value: Json, steps: Sequence[str]) -> Json:
    """The value less what a path leads to. A list that the path runs through goes as a whole."""
    if not steps or isinstance(value, list):
        return None
    if not isinstance(value, dict) or steps[0] not in value:
        return value
    rest = _without(value[steps[0]], steps[1:])
    others = {key: member for key, member in value.items() if key != steps[0]}
    return others if rest in (None, {}) else others | {steps[0]: rest}
