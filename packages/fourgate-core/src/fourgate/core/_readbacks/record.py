"""What a record should look like after a write, and the verdict on the record that was found."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from fourgate.core._files.json_files import Json
from fourgate.core._files.models import fault
from fourgate.core._matching.comparison import Comparison, Match
from fourgate.core._readbacks.answers import is_blank, may_be_deleted, reports_error
from fourgate.core._readbacks.base import Readback, Values
from fourgate.core._readbacks.expectations import Expectation, NameOrExpectedField
from fourgate.core._results.outcomes import Failed, Mismatch, Outcome, Passed, Trace, Unknown
from fourgate.core._results.reasons import Reason

_BEST_FIRST = ("pass", "unknown", "fail")


class RecordReadback(Readback):
    """A read-back that fetches the record, for Fourgate to compare."""

    default_match: ClassVar[Match] = "equivalent"

    expect: Literal["present", "absent", "exists"] = "present"
    expected_fields: dict[Annotated[str, Field(max_length=1024)], NameOrExpectedField] = {}
    attempts: Annotated[int, Field(ge=1, le=5)] | None = None
    interval_ms: Annotated[int, Field(ge=0, le=2000)] | None = None

    @model_validator(mode="after")
    def _has_something_to_check(self) -> Self:
        if self.expect == "present" and not self.expected_fields:
            raise fault("expected_fields", 'name a field to compare, or set "expect": "absent".')
        if self.expect != "present" and self.expected_fields:
            problem = f'"expect": "{self.expect}" compares no fields. Remove this key.'
            raise fault("expected_fields", problem)
        return self

    @property
    def fields(self) -> set[str]:
        named = (name for e in self.expected_fields.values() for name in (e.field, e.zone) if name)
        return {*self.locators, *named}

    def expectations(self, values: Values) -> list[Expectation]:
        """What to compare for one call. An optional value that is not in `values` is skipped."""
        found = []
        for path, expected in self.expected_fields.items():
            comparison = Comparison(
                expected.match or self.default_match,
                expected.ignore_case,
                verbatim=self.default_match == "exact",
                tolerance=expected.tolerance,
                zone=values.get(expected.zone or ""),
            )
            if expected.field is None or expected.field in values:
                sent = expected.equals if expected.field is None else values[expected.field]
                found.append(Expectation(path, sent, comparison))
        return [each for each in found if not each.comparison.is_vacuous(each.sent)]

    def judge_missing(self) -> Outcome:
        """The verdict when the system of record says that there is no such record."""
        return Passed() if self.expect == "absent" else Failed(Reason.RECORD_MISSING)

    def judge_among(
        self, records: Sequence[Json], values: Values, *, paged: bool = False
    ) -> Outcome:
        """The verdict on the records that a search found, which are not all if it was `paged`.

        One record that fits is enough, but what must be absent must be absent from them all.
        """
        judged = [_showing(self.judge(record, values), record) for record in records]
        if not judged:
            return Unknown(Reason.READBACK_INCOMPLETE) if paged else self.judge_missing()
        if self.expect == "absent":
            return max(judged, key=_rank)
        best = min(judged, key=_rank)
        absences = [e for e in self.expectations(values) if e.comparison.match == "excludes"]
        if absences and isinstance(best, Passed):
            others = (
                _showing(_judge_fields(absences, record, paged), record) for record in records
            )
            return max([best, *others], key=_rank)
        if paged and isinstance(best, Failed):  # a record that fits may be on another page
            return Unknown(Reason.READBACK_INCOMPLETE, best.trace)
        return best

    def judge(self, record: Json, values: Values, *, paged: bool = False) -> Outcome:
        """The verdict on a record that was found. If it is `paged`, its lists go on elsewhere."""
        if self.expect == "present":
            return _judge_fields(self.expectations(values), record, paged)
        if self._is_blank(record) or reports_error(record):
            return Unknown(Reason.READBACK_UNCONFIRMED)
        if self.expect == "exists":
            return Passed()
        if may_be_deleted(record):
            return Unknown(Reason.READBACK_UNCONFIRMED)
        return Failed(Reason.RECORD_PRESENT)

    def _is_blank(self, record: Json) -> bool:
        return is_blank(record)


def _judge_fields(expectations: Sequence[Expectation], record: Json, paged: bool) -> Outcome:
    findings = [(each, each.look_in(record, paged=paged)) for each in expectations]
    mismatches = [Mismatch(e.path, e.sent, found.stored) for e, found in findings if found.differs]
    doubts = {each.path: found.doubt for each, found in findings if found.doubt}
    rewritten = (
        Mismatch(each.path, each.sent, found.stored)
        for each, found in findings
        if found.doubt is Reason.VALUE_REWRITTEN
    )
    compared = tuple(sorted(each.path for each in expectations))
    trace = Trace(compared=compared, mismatches=tuple(mismatches or rewritten))
    if mismatches:
        paths = tuple(sorted(mismatch.path for mismatch in mismatches))
        return Failed(Reason.FIELD_MISMATCH, mismatched_fields=paths, trace=trace)
    if reason := next(iter(doubts.values()), None):
        return Unknown(reason, trace, tuple(sorted(p for p in doubts if doubts[p] is reason)))
    return Passed(trace=trace) if compared else Unknown(Reason.NOTHING_TO_COMPARE, trace)


def _rank(outcome: Outcome) -> int:
    return _BEST_FIRST.index(outcome.status)


def _showing(outcome: Outcome, record: Json) -> Outcome:
    return replace(outcome, trace=replace(outcome.trace, body=record))
