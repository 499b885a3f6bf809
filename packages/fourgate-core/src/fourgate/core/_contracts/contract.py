"""A contract: which values to take from a call, and how to read its write back."""

from contextlib import suppress
from functools import cached_property
from typing import Annotated, Any, NamedTuple, Self

from pydantic import AfterValidator, Field, PrivateAttr, model_validator

from fourgate.core._contracts.conditions import check_conditions, condition_holds
from fourgate.core._contracts.selectors import ErrorShape, Selector, Sources
from fourgate.core._contracts.templates import names_in
from fourgate.core._contracts.unchanged import Unchanged
from fourgate.core._files.errors import ConfigError
from fourgate.core._files.json_files import Json, JsonObject
from fourgate.core._files.models import Name, Spec, fault, nearest
from fourgate.core._matching.comparison import Comparison
from fourgate.core._matching.edits import Edit, gist
from fourgate.core._matching.paths import Gap, look_up
from fourgate.core._readbacks.base import Readback, Values
from fourgate.core._readbacks.command import VerifierCommand
from fourgate.core._readbacks.record import RecordReadback
from fourgate.core._readbacks.types import AnyReadback, Variant, load_readback, readback_type
from fourgate.core._results.outcomes import Doubt, Recovery
from fourgate.core._results.reasons import Reason

MAX_SETTLE_MS = 600_000
_KNOWN_BEFORE = ("arguments", "item")


class _Use(NamedTuple):
    """Extracted names that a key refers to. An `early` one needs them before the call is sent."""

    place: str
    names: set[str]
    early: bool = False


class Contract(Spec):
    """How to check one tool's writes."""

    when: Annotated[JsonObject, AfterValidator(check_conditions)] = {}
    unless: Annotated[JsonObject, AfterValidator(check_conditions)] = {}
    for_each: str | None = None
    extract: Annotated[dict[Name, Selector], Field(min_length=1)]
    record_id_field: Name | None = None
    errors: list[ErrorShape] = []
    before: Variant | None = None
    readback: AnyReadback | None = None
    also: list[Variant] = []
    unchanged: list[Annotated[str, Field(max_length=1024)]] = []
    verifier: VerifierCommand | None = None
    allowed_failure_reasons: list[Name] = []
    recovery: Recovery = "stop"
    resources: list[Name] = []
    settle_ms: Annotated[int, Field(ge=1, le=MAX_SETTLE_MS)] | None = None

    _check: Readback = PrivateAttr()

    @model_validator(mode="before")
    @classmethod
    def _variants_inherit(cls, data: Any) -> Any:
        if not isinstance(data, dict) or not isinstance(base := data.get("readback"), dict):
            return data
        before, also = data.get("before"), data.get("also")
        also = [_variant(base, each) for each in also] if isinstance(also, list) else also
        changed = {"before": _variant(base, before), "also": also}
        return data | {key: value for key, value in changed.items() if key in data}

    @model_validator(mode="after")
    def _resolve_the_check(self) -> Self:
        written = self.readback or self.verifier
        if not written or (self.readback and self.verifier):
            raise fault("", 'needs either "readback" or "verifier", and not both.')
        place = "readback" if self.readback else "verifier"
        if isinstance(written, VerifierCommand):
            place += ".command"
            self._check = _as_readback(written, place)
            if "allowed_failure_reasons" not in self.model_fields_set:
                problem = "list the reasons that the verifier may give."
                raise fault("allowed_failure_reasons", problem)
        else:
            self._check = written
        self._check_sources()
        self._check_names(place)
        return self

    def _check_sources(self) -> None:
        if self.unchanged and self.before is None:
            raise fault("unchanged", 'needs a "before" read. Add "before": {}.')
        if self.unchanged and getattr(self._check, "expect", None) == "absent":
            raise fault("unchanged", 'needs a record to look at, so not "expect": "absent".')
        for name, selector in self.extract.items():
            if selector.source == "item" and self.for_each is None:
                raise fault(f"extract.{name}.source", '"item" needs "for_each".')
            if selector.source == "before" and self.before is None:
                raise fault(f"extract.{name}.source", 'needs a "before" read.')

    def _check_names(self, check_place: str) -> None:
        uses = [
            _Use("record_id_field", {self.record_id_field} if self.record_id_field else set()),
            _Use(check_place, self._check.fields),
            _Use("also", {name for each in self.also for name in each.fields}),
            _Use("before", self.before.fields if self.before else set(), early=True),
            _Use("resources", {*names_in(self.resources)}, early=True),
        ]
        for use, name in [(each, name) for each in uses for name in sorted(each.names)]:
            if name not in self.extract:
                advice = nearest(name, [*self.extract])
                raise fault(use.place, f'"{name}" is not extracted. {advice}')
            if use.early and self.extract[name].source not in _KNOWN_BEFORE:
                raise fault(use.place, f'"{name}" is not known until the call has been made.')

    @cached_property  # pydantic takes long to find a private attribute
    def check(self) -> Readback:
        """What runs: the inline read-back, the one that `verify_http` is given, or the command."""
        return self._check

    @property
    def reads(self) -> list[Readback]:
        """Every read that this contract can make."""
        return [self.check, *self.also, *filter(None, [self.before])]

    @property
    def timeout_ms(self) -> int:
        return min(part.timeout_ms for part in (self.check, self.readback, self.verifier) if part)

    @property
    def credentials(self) -> set[str]:
        parts = (*self.reads, self.readback, self.verifier)
        return {name for part in parts if part for name in part.credentials}

    @property
    def runs_a_command(self) -> bool:
        """Whether the contract is written with a verifier command, under either key."""
        return isinstance(self.readback or self.verifier, VerifierCommand)

    @cached_property
    def record_is_named_by_reply(self) -> bool:
        """Whether what a call writes is known only once it has been answered."""
        return not self.resources and self._any_from_reply(self.check.locators)

    @cached_property
    def can_be_checked_without_reply(self) -> bool:
        """Whether the arguments alone say which record to read, and what it should hold."""
        required = [name for name, each in self.extract.items() if not each.may_be_absent]
        return not self._any_from_reply([*required, *self.check.locators, *self.record_ids])

    @cached_property
    def read_before(self) -> Readback | None:
        """The read to make before the call: `before` or, for a delete that has none, its check.

        A list that is to be emptied needs none: an empty answer shows that its address is right.
        """
        check = self.check
        if self.before or getattr(check, "expect", None) != "absent":
            return self.before
        is_whole_list = getattr(check, "records", None) and not getattr(check, "where", None)
        return None if is_whole_list or self._any_from_reply(check.locators) else self.check

    @property
    def shows_a_change(self) -> bool:
        """False if a PASS would also be given where the call was never needed."""
        return self.before is not None or getattr(self.check, "expect", None) != "absent"

    def _any_from_reply(self, names: list[str]) -> bool:
        return any(self.extract[name].source == "result" for name in names)

    def applies_to(self, arguments: Json) -> bool:
        try:
            return self.conditions_hold(arguments) and self.check.applies_to(arguments)
        except Doubt:
            return True  # so that the call gets a record, in which its check reports the doubt

    def conditions_hold(self, arguments: Json) -> bool:
        """Raises Doubt if a pattern takes too long."""
        wanted = (condition_holds(arguments, *each) for each in self.when.items())
        unwanted = (condition_holds(arguments, *each) for each in self.unless.items())
        return all(wanted) and not any(unwanted)

    def allows(self, failure_reason: str) -> bool:
        """Only a verifier command needs a list: a read-back written inline has fixed reasons."""
        return not self.runs_a_command or failure_reason in self.allowed_failure_reasons

    def items(self, arguments: Json) -> list[Sources]:
        """One for each write that the call makes: each item of a batch, or else the call itself."""
        if self.for_each is None:
            return [Sources(arguments)]
        batch = look_up(arguments, self.for_each)
        if not isinstance(batch, list):
            raise Doubt(Reason.REQUIRED_FIELD_MISSING, unclear_fields=(self.for_each,))
        return [Sources(arguments, item=item, position=at) for at, item in enumerate(batch)]

    def changes(self, arguments: Json) -> set[Edit]:
        """The gist of each edit that the call makes to a text."""
        replaces = (each.replace for each in self.extract.values() if each.replace)
        return {gist(edit) for each in replaces for edit in each.edits(arguments) or ()}

    def shows_error(self, response: JsonObject) -> bool:
        """Whether a success is a declared error in disguise. Raises Doubt if it is no success."""
        result = response.get("result")
        if not isinstance(result, dict) or result.get("isError"):
            raise Doubt(Reason.NOT_SUCCESS_RESULT)
        return any(shape.matches(response) for shape in self.errors)

    def values(self, sources: Sources) -> Values:
        """The extracted values; without a response, those known before the call. Raises Doubt."""
        early = sources.response is None
        wanted = {n: s for n, s in self.extract.items() if not early or s.source in _KNOWN_BEFORE}
        found = {name: selector.select(sources) for name, selector in wanted.items()}
        values = {name: value for name, value in found.items() if not isinstance(value, Gap)}
        ids = [] if early else self.record_ids
        if paths := tuple(wanted[name].path for name in ids if values.get(name) in (None, "")):
            raise Doubt(Reason.SUCCESS_WITHOUT_RECORD_ID, unclear_fields=paths)
        if paths := tuple(s.path for n, s in wanted.items() if n not in values and not s.optional):
            raise Doubt(Reason.REQUIRED_FIELD_MISSING, unclear_fields=paths)
        return values

    def left_alone(self, sources: Sources, values: Values) -> Unchanged | None:
        """What the call must not change: `unchanged`, less what it is compared with."""
        if not self.unchanged:
            return None
        defaults = (name for name, each in self.extract.items() if each.has_default)
        unsent = {name for name in defaults if isinstance(self.extract[name].given(sources), Gap)}
        sent = {name: value for name, value in values.items() if name not in unsent}
        reads = [each for each in (self.check, *self.also) if isinstance(each, RecordReadback)]
        written = [expected.path for each in reads for expected in each.expectations(sent)]
        comparison = Comparison(getattr(self.check, "default_match", "exact"))
        return Unchanged(self.unchanged, sources.before, written, comparison)

    def locating_values(self, sources: Sources) -> Values:
        """The values that say what a call writes, as far as they are known. Raises Doubt."""
        known = _KNOWN_BEFORE if sources.response is None else (*_KNOWN_BEFORE, "result")
        names = {*names_in(self.resources)} if self.resources else self.check.locators
        found = {n: s.select(sources) for n in names if (s := self.extract[n]).source in known}
        return {name: value for name, value in found.items() if not isinstance(value, Gap)}

    @property
    def record_ids(self) -> list[str]:
        """The names of the values without which a success cannot be looked up."""
        if self.record_id_field:
            return [self.record_id_field]
        if not isinstance(check := self.check, VerifierCommand):
            return [name for name in check.locators if self.extract[name].source == "result"]
        names = [n for n, s in self.extract.items() if s.source == "result" and not s.optional]
        return [name for name in names if name.lower().endswith("id") or len(names) == 1]


def _variant(base: JsonObject, changes: Json) -> Json:
    """A read-back that looks where `base` does, except as `changes` say, and expects its own."""
    if not isinstance(changes, dict):
        return changes
    if changes.get("type", base.get("type")) != base.get("type"):
        base = {}
    own = ("expect", "expected_fields", "description")
    variant = {key: value for key, value in base.items() if key not in own} | changes
    with suppress(ValueError):  # an unknown type is reported where the key `type` stands
        fetches_a_record = issubclass(readback_type(variant.get("type")), RecordReadback)
        if fetches_a_record and "expected_fields" not in variant:
            variant.setdefault("expect", "exists")
    return variant


def _as_readback(verifier: VerifierCommand, place: str) -> Readback:
    """The command as a read-back, or the read-back in its file if it is only `verify_http`."""
    try:
        file = verifier.readback_file
        if file:
            return load_readback(file)
    except (ValueError, ConfigError) as error:
        raise fault(place, str(error)) from None
    keys = verifier.model_dump(by_alias=True) | {"type": "command"}
    return readback_type("command").model_validate(keys)
