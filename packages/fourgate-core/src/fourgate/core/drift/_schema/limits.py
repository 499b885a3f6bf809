"""Changes to the types, values, limits and rules at one place in a schema."""

import math
from collections.abc import Iterator

from fourgate.core._files.json_files import Json, JsonObject
from fourgate.core.drift._json_values import one_or_all
from fourgate.core.drift._kinds import Change, Condition
from fourgate.core.drift._kinds import ChangeKind as Kind
from fourgate.core.drift._schema.keywords import LIMITS
from fourgate.core.drift._schema.shape_reader import VERBATIM
from fourgate.core.drift._schema.shapes import Rule, Shape

# The widest limits within which JavaScript counts exactly. Zod 4 gives them to every integer.
SAFE_INTEGER_BOUNDS = ({"minimum": 1 - 2**53}, {"maximum": 2**53 - 1})


def diff_types(
    before: list[Shape], after: list[Shape], lost: list[Shape], gained: list[Shape]
) -> Iterator[Change]:
    """What it means that the `lost` and `gained` shapes of two unions have no partner."""
    if not lost and not gained:
        return
    was, now = _types(before), _types(after)
    if lost:
        yield Change(Kind.TYPE_CHANGED, before=was, after=now)
    elif was == now:
        yield Change(Kind.CONSTRAINT_WIDENED, detail="a union has a new branch")
    else:
        yield Change(Kind.CONSTRAINT_WIDENED, before=was, after=now)


def diff_limits(old: Shape, new: Shape) -> Iterator[Change]:
    if old.values is not None:
        yield from _diff_values(old.values, new)
        return
    if new.values is not None:
        yield Change(Kind.CONSTRAINT_NARROWED, after={"enum": list(new.values.values())})
        return
    if old.whole != new.whole:
        kind = Kind.TYPE_CHANGED if new.whole else Kind.CONSTRAINT_WIDENED
        yield Change(kind, before=_types([old]), after=_types([new]))
    was, now = old.range, new.range
    if old.whole or new.whole:
        was, now = was.whole(), now.whole()
    for end, narrowed in enumerate((now.low > was.low, now.high < was.high)):
        if was[end] != now[end]:
            kind = Kind.CONSTRAINT_NARROWED if narrowed else Kind.CONSTRAINT_WIDENED
            if narrowed and new.whole and _limit(new, end) in SAFE_INTEGER_BOUNDS:
                kind = Kind.SAFE_INTEGER_BOUND
            yield Change(kind, before=_limit(old, end), after=_limit(new, end))


def diff_rules(old: Shape, unproven: list[Rule], dropped: list[Rule]) -> Iterator[Change]:
    """`unproven` are new rules that may refuse more; `dropped`, old ones that may have."""
    for keyword in dict.fromkeys(rule.keyword for rule in unproven + dropped):
        after = _written(unproven, keyword)
        if after and keyword.startswith("dependent"):
            yield from (_dependency(old, rule) for rule in unproven if rule.keyword == keyword)
        elif after:
            kind = Kind.DEEP_SCHEMA_UNDIFFABLE if keyword == VERBATIM else Kind.CONSTRAINT_NARROWED
            yield Change(kind, before=_written(list(old.rules), keyword), after=after)
        else:
            yield Change(Kind.CONSTRAINT_WIDENED, before=_written(dropped, keyword))


def _dependency(old: Shape, rule: Rule) -> Change:
    """A new or stricter rule that applies only when a certain property is given."""
    [(name, needs)] = rule.written.items()
    demand = f'"{needs[0]}" is required' if isinstance(needs, list) else "a stricter rule applies"
    earlier = [each for each in old.rules if each.literal == rule.literal]
    return Change(
        Kind.CONSTRAINT_NARROWED,
        before=_written(earlier, rule.keyword),
        after={rule.keyword: rule.written},
        detail=f'{demand} when "{name}" is given',
        conditions=(Condition(name),),
    )


def _diff_values(values: dict[str, Json], new: Shape) -> Iterator[Change]:
    if new.values is None:
        if refused := [value for value in values.values() if not new.admits(value)]:
            yield Change(Kind.ENUM_VALUES_REMOVED, before=refused)
        else:
            yield Change(Kind.CONSTRAINT_WIDENED, before={"enum": list(values.values())})
        return
    if removed := [value for key, value in values.items() if key not in new.values]:
        yield Change(Kind.ENUM_VALUES_REMOVED, before=removed)
    if added := [value for key, value in new.values.items() if key not in values]:
        yield Change(Kind.ENUM_VALUES_ADDED, after=added)


def _types(shapes: list[Shape]) -> JsonObject:
    names = sorted({"integer" if shape.whole else shape.type for shape in shapes})
    return {"type": one_or_all(names) or []}


def _limit(shape: Shape, end: int) -> JsonObject | None:
    limit, exclusive = shape.range[end]
    keyword = LIMITS[shape.type][end]
    if abs(limit) == math.inf:
        return None
    return {f"exclusive{keyword.title()}" if exclusive else keyword: limit}


def _written(rules: list[Rule], keyword: str) -> Json:
    # These three stand for several keywords, and are written with their own keys.
    whole = keyword in (VERBATIM, "if", "contains")
    return one_or_all(
        rule.written if whole else {keyword: rule.written}
        for rule in rules
        if rule.keyword == keyword
    )
