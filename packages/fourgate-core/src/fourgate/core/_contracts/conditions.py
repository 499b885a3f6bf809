"""The conditions in `when` and `unless`, which say whether a contract applies to a call."""

import re

from fourgate.core._files.json_files import Json, JsonObject
from fourgate.core._files.models import fault
from fourgate.core._matching.comparison import Comparison
from fourgate.core._matching.paths import Gap, look_up
from fourgate.core._results.outcomes import Doubt
from fourgate.core._results.reasons import Reason

# A call waits for its conditions, and so does all other traffic.
SEARCH_SECONDS = 0.1


def check_conditions(conditions: JsonObject) -> JsonObject:
    """A validator: an object with the key `pattern` or `absent` must be exactly that condition."""
    for path, choice in [
        (p, each) for p, wanted in conditions.items() for each in _choices(wanted)
    ]:
        match choice:
            case {"absent": True, **others} if not others:
                pass
            case {"pattern": str(pattern), **others} if not others:
                check_pattern(pattern, f"{path}.pattern")
            case {"absent": _} | {"pattern": _}:
                raise fault(path, 'should be {"pattern": REGEX} or {"absent": true}, alone.')
    return conditions


def check_pattern(pattern: str, place: str) -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        raise fault(place, f"not a regular expression: {error}.") from None


def condition_holds(arguments: Json, path: str, wanted: Json) -> bool:
    """Raises Doubt if a pattern takes too long."""
    value = look_up(arguments, path)
    return any(_fits(value, choice) for choice in _choices(wanted))


def _choices(wanted: Json) -> list[Json]:
    return wanted if isinstance(wanted, list) else [wanted]


def _fits(value: Json | Gap, choice: Json) -> bool:
    match choice:
        case {"absent": True}:
            return isinstance(value, Gap)
        case {"pattern": pattern}:
            return isinstance(value, str) and _is_found(pattern, value)
    return Comparison("exact").holds(choice, value)


def _is_found(pattern: str, text: str) -> bool:
    import regex  # unlike `re`, it can time out

    try:
        return regex.compile(pattern).search(text, timeout=SEARCH_SECONDS) is not None
    except TimeoutError:
        raise Doubt(Reason.SELECTOR_TIMEOUT) from None
