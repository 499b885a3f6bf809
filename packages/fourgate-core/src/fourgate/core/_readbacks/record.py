"""What a record should look like after a write, and the verdict on the record that was found."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from fourgate.core._files.json_files import Json
from fourgate.core._files.models import Name, Spec, fault
from fourgate.core._matching.comparison import Comparison, Match
from fourgate.core._matching.edits import EditedText
from fourgate.core._matching.paths import Gap, look_up, values_at
from fourgate.core._readbacks.base import Readback, Values
from fourgate.core._results.outcomes import Doubt, Failed, Mismatch, Outcome, Passed, Trace, Unknown
from fourgate.core._results.reasons import Reason

_BEST_FIRST = ("pass", "unknown", "fail")


class ExpectedField(Spec):
    """An extracted value that the record should hold, and how closely."""

    field: Name
    match: Match | None = None
    ignore_case: bool = False


def _name_alone(value: Any) -> Any:
    return {"field": value} if isinstance(value, str) else value


class RecordReadback(Readback):
    """A read-back that fetches the record, for Fourgate to compare."""

    default_match: ClassVar[Match] = "equivalent"

    expect: Literal["present", "absent", "exists"] = "present"
    expected_fields: dict[
        Annotated[str, Field(max_length=1024)],
        Annotated[
            ExpectedField, BeforeValidator(_name_alone, json_schema_input_type=str | ExpectedField)
        ],
    ] = {}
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
        return {*self.locators, *(expected.field for expected in self.expected_fields.values())}

    def _is_blank(self, record: Json) -> bool:
        """An answer such as {"data": null} or {"results": [], "total": 0} shows no record."""
        return not (any(record.values()) if isinstance(record, dict) else record)

    def judge_missing(self) -> Outcome:
        """The verdict when the system of record says that there is no such record."""
        return Passed() if self.expect == "absent" else Failed(Reason.RECORD_MISSING)

    def judge_among(self, records: Sequence[Json], values: Values) -> Outcome:
        """The verdict on the records that a search found. One that fits is enough."""
        judged = [(self.judge(record, values), record) for record in records]
        if not judged:
            return self.judge_missing()
        outcome, record = min(judged, key=lambda pair: _BEST_FIRST.index(pair[0].status))
        return replace(outcome, trace=replace(outcome.trace, body=record))

    def judge(self, record: Json, values: Values) -> Outcome:
        """The verdict on a record that was found. An optional value not in `values` is skipped."""
        if self.expect != "present":
            if self._is_blank(record) or reports_error(record):
                return Unknown(Reason.READBACK_UNCONFIRMED)
            return Passed() if self.expect == "exists" else Failed(Reason.RECORD_PRESENT)
        compared, mismatches, unseen = [], [], False
        for path, expected in self.expected_fields.items():
            match, verbatim = expected.match or self.default_match, self.default_match == "exact"
            comparison = Comparison(match, expected.ignore_case, verbatim)
            if expected.field not in values or comparison.is_vacuous(values[expected.field]):
                continue
            compared.append(path)
            sent = values[expected.field]
            stored = _stored(record, path, sent, comparison)
            if isinstance(stored, Gap) or comparison.is_blind(sent, stored):
                unseen = True
            elif not _holds(comparison, sent, stored):
                mismatches.append(Mismatch(path, sent, stored))
        trace = Trace(compared=tuple(sorted(compared)), mismatches=tuple(mismatches))
        if mismatches:
            paths = tuple(sorted(mismatch.path for mismatch in mismatches))
            return Failed(Reason.FIELD_MISMATCH, mismatched_fields=paths, trace=trace)
        if unseen:
            return Unknown(Reason.READBACK_SHAPE_INVALID, trace)
        return Passed(trace=trace) if compared else Unknown(Reason.NOTHING_TO_COMPARE, trace)


def _holds(comparison: Comparison, sent: Json, stored: Json) -> bool:
    if isinstance(sent, EditedText) and isinstance(stored, str):
        # A match that would accept the earlier text too cannot tell whether the edit was made.
        telling = sent.applied and not comparison.holds(sent, sent.before)
        made = (telling and comparison.holds(sent, stored)) or sent.is_stored_in(stored)
        if made and sent.twinned:
            raise Doubt(Reason.CALLS_OVERLAPPED)
        return made
    return comparison.holds(sent, stored)


def _stored(record: Json, path: str, sent: Json, comparison: Comparison) -> Json | Gap:
    """What the record holds at `path`, or a gap where it is no evidence either way."""
    stored = look_up(record, path)
    holed = isinstance(stored, list) and None in stored
    if (holed or stored in (None, [], Gap.NULL_PARENT)) and reports_error(record):
        stored = Gap.ABSENT
    if isinstance(stored, Gap) and comparison.match == "contains":
        # An item that lacks the path takes nothing away from what the other items contain.
        rest = [value for value in values_at(record, path) if value is not None]
        stored = rest if comparison.holds(sent, rest) else stored
    return None if stored is Gap.NULL_PARENT and not comparison.holds(sent, None) else stored


def reports_error(record: Json) -> bool:
    """A null beside an error, as in {"data": null, "errors": [...]}, is a read that failed."""
    if not isinstance(record, dict):
        return False
    refused = record.get("ok") is False or record.get("success") is False
    return refused or bool(record.get("error") or record.get("errors"))
