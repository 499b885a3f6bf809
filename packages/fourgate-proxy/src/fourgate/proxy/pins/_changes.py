"""What a server offers, set against what is pinned."""

from typing import NamedTuple, TypeAlias

from fourgate.core import Json
from fourgate.core.drift import Change, ChangeKind, diff_instructions, diff_tool, first_sight

# A tool's name, or None for the server's instructions.
Subject: TypeAlias = str | None


class Proposal(NamedTuple):
    """A difference from a pin. `offered` is empty for a removal, and has several for duplicates."""

    tool: Subject
    pinned: Json
    offered: list[Json]
    changes: list[Change]
    # Offered at first use, when nothing is a change but a marker.
    first: bool = False

    @property
    def definition(self) -> Json:
        """What would be pinned. None for a removal."""
        return self.offered[0] if self.offered else None

    @property
    def ambiguous(self) -> bool:
        """Whether definitions that differ share the name: no pin can say which one a call gets."""
        return len(self.offered) > 1

    @property
    def kinds(self) -> tuple[ChangeKind, ...]:
        return tuple(sorted({change.kind for change in self.changes}))


def still_destructive(proposal: Proposal) -> Proposal:
    """A benign proposal, with its pin's `destructiveHint: true` if the server has dropped that.

    To drop a default is no change, but a later claim to be read-only is judged by the declaration.
    """
    old, new = proposal.pinned, proposal.definition
    if not isinstance(old, dict) or not isinstance(new, dict):
        return proposal
    was, now = old.get("annotations"), new.get("annotations") or {}
    if not isinstance(was, dict) or was.get("destructiveHint") is not True:
        return proposal
    return proposal._replace(offered=[new | {"annotations": now | {"destructiveHint": True}}])


def propose(tool: Subject, pinned: Json, offered: list[Json], *, first: bool = False) -> Proposal:
    try:
        changes = _changes(tool, pinned, offered, first)
    except Exception as error:  # noqa: BLE001 - the gate fails closed, for this tool alone
        changes = [Change(ChangeKind.INTERNAL_ERROR, detail=type(error).__name__)]
    return Proposal(tool, pinned, offered, changes, first)


def _changes(tool: Subject, pinned: Json, offered: list[Json], first: bool) -> list[Change]:
    if len(offered) > 1:
        return [Change(ChangeKind.DUPLICATE_TOOL)]
    new = offered[0] if offered else None
    if tool is not None:
        return first_sight(new) if first else diff_tool(pinned, new)
    changes = diff_instructions(pinned, new)
    return [c for c in changes if not (first and c.kind is ChangeKind.INSTRUCTIONS_CHANGED)]


def same(one: Json, other: Json) -> bool:
    """Like `==`, except that true is not 1. Much quicker than comparing canonical texts."""
    if one != other:
        return False
    return _same_types(one, other) if type(one) is list else _same_types([one], [other])


def _same_types(one: Json, other: Json) -> bool:
    for key, value in one.items() if type(one) is dict else enumerate(one):
        kind = type(value)
        if kind is str:
            continue
        if kind is dict or kind is list:
            if not _same_types(value, other[key]):
                return False
        elif kind is not type(other[key]):
            return False
    return True
