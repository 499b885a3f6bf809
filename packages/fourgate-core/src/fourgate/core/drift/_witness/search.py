"""Arguments that prove a break: the pinned schema accepts them, and the new one rejects them."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import TYPE_CHECKING

from fourgate.core._files.json_files import Json, JsonObject
from fourgate.core.drift._json_values import Steps, identity
from fourgate.core.drift._kinds import Change, Condition
from fourgate.core.drift._kinds import ChangeKind as Kind

if TYPE_CHECKING:
    from jsonschema import ValidationError

MAX_WORK = 200_000
_MISSING = (Kind.ADDED_REQUIRED_PARAM, Kind.REQUIRED_SET_EXPANDED)
_PROVABLE = (
    *_MISSING,
    Kind.CONSTRAINT_NARROWED,
    Kind.DEEP_SCHEMA_UNDIFFABLE,
    Kind.ENUM_VALUES_REMOVED,
    Kind.REMOVED_PARAM,
    Kind.TYPE_CHANGED,
)
# Keywords that can spell the same rule, so that a rejection by one stands for any of them.
_SYNONYMS = (
    {"minimum", "exclusiveMinimum"},
    {"maximum", "exclusiveMaximum"},
    {"maxItems", "items", "additionalItems", "unevaluatedItems"},
    {"additionalProperties", "unevaluatedProperties"},
    {"enum", "const"},
    {"anyOf", "oneOf"},
    {"dependencies", "dependentRequired", "dependentSchemas"},
)
# How many witnesses are looked at, for one that no other change rejects as well.
MAX_CANDIDATES = 50


def witness(old: JsonObject | None, new: JsonObject | None, change: Change) -> JsonObject | None:
    """Arguments that show this change to be a break, if some can be found with bounded work."""
    if old is None or new is None or change.kind not in _PROVABLE:
        return None
    first = None
    # On a malformed schema the validator may raise anything. The change stands without proof.
    with suppress(Exception):
        found = _search(old["inputSchema"], new["inputSchema"], change)
        for arguments, is_only_reason in islice(found, MAX_CANDIDATES if change.conditions else 1):
            if is_only_reason:
                return arguments
            first = arguments if first is None else first
    return first


def _search(old: JsonObject, new: JsonObject, change: Change) -> Iterator[tuple[JsonObject, bool]]:
    """Witnesses, each with whether this change is the only reason for its rejection."""
    # Slow to import, and needed only for review.
    from fourgate.core.drift._schema.document import Budget, Document
    from fourgate.core.drift._schema.keywords import OBJECT
    from fourgate.core.drift._schema.shape_reader import ShapeReader
    from fourgate.core.drift._witness.samples import Sampler
    from fourgate.core.drift._witness.validation import Validator

    budget = Budget(MAX_WORK)
    # Validators need not check formats, so a witness must hold whether they do or not.
    was, now = Validator(old, budget, formats=True), Validator(new, budget, formats=False)
    plainly = Validator(old, budget, formats=False)
    near = _numbers(change.before) + _numbers(change.after)
    sampler = Sampler(ShapeReader(Document(old, budget)), was.accepts, near)
    steps = change.steps[:-1] if change.kind in _MISSING else change.steps
    # A value that fits two branches of a new oneOf has parts that only the new schema knows.
    rivals = Sampler(ShapeReader(Document(new, budget)), lambda *_: True, near)
    mixed = (
        _overlaid(base, rival, steps)
        for base in islice(sampler.reaching((old, OBJECT), steps), 1)
        for rival in rivals.reaching((new, OBJECT), steps)
    )
    for arguments in chain(sampler.reaching((old, OBJECT), steps), mixed):
        if not all(_meets(arguments, change.steps, each) for each in change.conditions):
            continue
        if was.accepts(arguments, old) and plainly.accepts(arguments, old):
            blamed = [_blames([error], change) for error in now.errors(arguments)]
            if any(blamed):
                yield dict(arguments), all(blamed)


def _meets(arguments: Json, steps: Steps, condition: Condition) -> bool:
    for step in steps[: len(steps) - condition.levels_up]:
        arguments = arguments[step]
    if not isinstance(arguments, dict) or condition.name not in arguments:
        # A tag that may be left out selects no branch.
        return condition.value is not None
    return condition.value in (None, identity(arguments[condition.name]))


def _overlaid(base: Json, other: Json, steps: Steps) -> Json:
    """`base`, with what `other` has at the end of `steps` laid over it."""
    if not steps:
        return base | other if isinstance(base, dict) and isinstance(other, dict) else other
    result = base.copy()
    result[steps[0]] = _overlaid(base[steps[0]], other[steps[0]], steps[1:])
    return result


def _numbers(written: Json) -> list[float]:
    values = written.values() if isinstance(written, dict) else ()
    return [value for value in values if type(value) in (int, float)]


def _keywords(change: Change) -> set[str]:
    """The keywords that may spell the rule which a change has narrowed."""
    rules = change.after if isinstance(change.after, list) else [change.after]
    named = {keyword for rule in rules for keyword in rule}
    return named.union(*(group for group in _SYNONYMS if group & named))


def _blames(errors: Iterable["ValidationError"], change: Change) -> bool:
    """Whether this change is among the reasons for a rejection, and not only some other."""
    steps = change.steps
    for error in errors:
        place = tuple(error.absolute_path)
        if change.kind in _MISSING:
            blamed = (
                place == steps[:-1] and error.message == f"{steps[-1]!r} is a required property"
            )
        else:
            # These name the object or array, and not the member that they refuse.
            outer = error.validator in (None, "unevaluatedProperties", "unevaluatedItems")
            blamed = place[: len(steps)] == steps or (outer and place == steps[:-1])
            if change.kind is Kind.CONSTRAINT_NARROWED and error.validator:
                blamed = blamed and not _keywords(change).isdisjoint(error.absolute_schema_path)
        if blamed or _blames(error.context or (), change):
            return True
    return False
