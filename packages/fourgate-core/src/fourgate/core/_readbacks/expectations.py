"""One entry of `expected_fields`, and what a record says about it."""

from typing import Annotated, Any, NamedTuple, Self

from pydantic import BeforeValidator, Field, model_validator

from fourgate.core._files.json_files import Json
from fourgate.core._files.models import Name, Spec, fault
from fourgate.core._matching.agreement import DIFFERENT, SAME, UNCLEAR, Agreement
from fourgate.core._matching.comparison import Comparison, Match
from fourgate.core._matching.edits import EditedText
from fourgate.core._matching.paths import Gap, look_up, values_at
from fourgate.core._readbacks.answers import is_partial, reports_error, says_it_is_cut
from fourgate.core._results.outcomes import Doubt
from fourgate.core._results.reasons import Reason


class ExpectedField(Spec):
    """A value that the record should hold, extracted or constant, and how closely."""

    field: Name | None = None
    equals: Json = None
    match: Match | None = None
    ignore_case: bool = False
    tolerance: Annotated[float, Field(ge=0, allow_inf_nan=False)] = 0
    zone: Name | None = None

    @model_validator(mode="after")
    def _keys_fit_together(self) -> Self:
        if (self.field is not None) == ("equals" in self.model_fields_set):
            raise fault("", 'needs either "field" or "equals", and not both.')
        if self.tolerance and self.match not in ("number", "instant"):
            raise fault("tolerance", 'goes with "match": "number" or "instant".')
        if self.zone and self.match != "instant":
            raise fault("zone", 'goes with "match": "instant".')
        if self.zone and ("/" in self.zone or self.zone == "UTC"):
            advice = f'For a fixed zone, give that selector "default": "{self.zone}".'
            raise fault("zone", f"is the name of an extracted value. {advice}")
        return self


def _name_alone(value: Any) -> Any:
    return {"field": value} if isinstance(value, str) else value


NameOrExpectedField = Annotated[
    ExpectedField, BeforeValidator(_name_alone, json_schema_input_type=str | ExpectedField)
]


class Finding(NamedTuple):
    """What a record holds at one path. If that settles nothing, `doubt` says why."""

    stored: Json
    differs: bool = False
    doubt: Reason | None = None


class Expectation(NamedTuple):
    """An expected field, with the value that one call gave it."""

    path: str
    sent: Json
    comparison: Comparison

    def look_in(self, record: Json, *, paged: bool = False) -> Finding:
        """`paged` says that the answer is known to be one page of several. Raises Doubt."""
        stored = self._stored(record)
        if isinstance(stored, Gap) or self.comparison.is_blind(self.sent, stored):
            return Finding(stored, doubt=Reason.READBACK_SHAPE_INVALID)
        agreement = self._compare(stored)
        if agreement is UNCLEAR:
            return Finding(stored, doubt=Reason.VALUE_REWRITTEN)
        # A note such as "[truncated]" on a text that differs may be the damage itself.
        is_cut = paged or (agreement is SAME and isinstance(stored, str) and says_it_is_cut(stored))
        if self._rests_on_an_absence(stored, agreement) and (
            is_cut or is_partial(record, self.path, stored)
        ):
            return Finding(stored, doubt=Reason.READBACK_INCOMPLETE)
        return Finding(stored, differs=agreement is DIFFERENT)

    def _rests_on_an_absence(self, stored: Json, agreement: Agreement) -> bool:
        """Whether more of the stored list or text could change the answer."""
        if not isinstance(stored, list | str):
            return False
        if self.comparison.match == "excludes":
            return agreement is SAME
        is_whole_list = isinstance(stored, list) and self.comparison.match != "contains"
        return agreement is DIFFERENT or is_whole_list

    def _compare(self, stored: Json) -> Agreement:
        sent, comparison = self.sent, self.comparison
        if not (isinstance(sent, EditedText) and isinstance(stored, str)):
            return comparison.compare(sent, stored)
        # A match that would accept the earlier text too cannot tell whether the edit was made.
        telling = sent.is_exact and not comparison.holds(sent, sent.before)
        made = (telling and comparison.holds(sent, stored)) or sent.is_stored_in(stored)
        if made and sent.twinned:
            raise Doubt(Reason.CALLS_OVERLAPPED)
        if made or not telling or comparison.holds(sent.before, stored):
            return Agreement.of(made)
        return comparison.compare(sent, stored)

    def _stored(self, record: Json) -> Json | Gap:
        """What the record holds at the path, or a gap where it is no evidence either way."""
        stored = look_up(record, self.path)
        holed = isinstance(stored, list) and None in stored
        if (holed or stored in (None, [], Gap.NULL_PARENT)) and reports_error(record):
            stored = Gap.ABSENT
        if isinstance(stored, Gap) and self.comparison.match == "contains":
            # An item that lacks the path takes nothing away from what the other items contain.
            rest = [value for value in values_at(record, self.path) if value is not None]
            stored = rest if self.comparison.holds(self.sent, rest) else stored
        if stored is Gap.NULL_PARENT and not self.comparison.holds(self.sent, None):
            return None
        return stored
