"""Arguments that prove a break: the pinned schema accepts them, and the new one rejects them."""

from collections.abc import Iterable
from itertools import chain, islice
from typing import TYPE_CHECKING

from fourgate.core._files.json_files import Json, JsonObject
from fourgate.core.drift._json_values import Steps
from fourgate.core.drift._kinds import Change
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


def witness(old: JsonObject | None, new: JsonObject | None, change: Change) -> JsonObject | None:
    """Arguments that show this change to be a break, if some can be found with bounded work."""
    if old is None or new is None or change.kind not in _PROVABLE:
        return None
    try:
        return _search(old["inputSchema"], new["inputSchema"], change)
    except Exception:  # noqa: BLE001
        # On a malformed schema the validator may raise anything. The change stands without proof.
        return None


def _search(old: JsonObject, new: JsonObject, change: Change) -> JsonObject | None:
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
        valid = was.accepts(arguments, old) and plainly.accepts(arguments, old)
        if valid and _blames(now.errors(arguments), change):
            return dict(arguments)
    return None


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
        if blamed or _blames(error.context or (), change):
            return True
    return False
