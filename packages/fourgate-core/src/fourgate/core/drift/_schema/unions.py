"""Describing a change inside a union as that, and not as a change for every caller."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace

from fourgate.core.drift._kinds import Change, Condition, Risk
from fourgate.core.drift._kinds import ChangeKind as Kind
from fourgate.core.drift._schema.shapes import Shape

_REQUIREMENTS = (Kind.ADDED_REQUIRED_PARAM, Kind.REQUIRED_SET_EXPANDED)


def as_either_or(changes: list[Change], old: Shape, branches: list[Shape]) -> list[Change]:
    """`changes`, with new requirements that only some `branches` have turned into one choice."""
    demands = [branch.required - old.required for branch in branches]
    common = frozenset.intersection(*demands)
    choices = sorted({tuple(sorted(demand - common)) for demand in demands})
    if len(choices) < 2 or not all(choices):
        return changes
    kept = [
        change
        for change in changes
        if change.kind not in _REQUIREMENTS or len(change.steps) > 1 or change.steps[0] in common
    ]
    names = " or ".join(" with ".join(f'"{name}"' for name in choice) for choice in choices)
    after = {"anyOf": [{"required": list(choice)} for choice in choices]}
    return [*kept, Change(Kind.CONSTRAINT_NARROWED, after=after, detail=f"{names} is required")]


def as_removed_branch(changes: list[Change], tags: dict[str, str]) -> list[Change]:
    """Of the differences between a removed branch and another, the one that says it is gone."""
    breaks = [change for change in changes if change.kind.risk is not Risk.BENIGN]
    lost_tags = [
        replace(change, detail="this branch of a union is gone")
        for change in breaks
        if change.kind is Kind.ENUM_VALUES_REMOVED and change.steps in [(name,) for name in tags]
    ]
    return lost_tags or breaks


def placed_in_branches(
    found: dict[Shape, list[Change]], tags_of: Callable[[Shape], dict[str, str]]
) -> Iterator[Change]:
    """The changes of each old branch. One that other branches do not share names its branch."""
    objects = [shape for shape in found if shape.type == "object"]
    sharing = Counter(key for shape in objects for key in set(map(_key, found[shape])))
    for shape, changes in found.items():
        for change in changes:
            is_general = shape.type != "object" or sharing[_key(change)] == len(objects)
            yield change if is_general else _placed(change, tags_of(shape))


def _key(change: Change) -> tuple[Kind, tuple[str | int, ...]]:
    return change.kind, change.steps[:1]


def _placed(change: Change, tags: dict[str, str]) -> Change:
    conditions = [Condition(name, value, len(change.steps)) for name, value in tags.items()]
    where = " and ".join(f'"{name}" is {value}' for name, value in tags.items())
    detail = change.detail or (f"where {where}" if tags else "in one branch of a union")
    return replace(change, detail=detail, conditions=(*change.conditions, *conditions))
