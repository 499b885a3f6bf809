"""What a server offers, set against what is pinned."""

from dataclasses import dataclass
from typing import TypeAlias

from fourgate.core import Json
from fourgate.core.drift import Change, ChangeKind, diff_instructions, diff_tool, first_sight
from fourgate.proxy.pins.names import canonical

# A tool's name, or None for the server's instructions.
Subject: TypeAlias = str | None


@dataclass(frozen=True, slots=True)
class Proposal:
    """A difference from a pin. `offered` is empty for a removal, and has several for duplicates."""

    tool: Subject
    pinned: Json
    offered: list[Json]
    changes: list[Change]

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


def propose(tool: Subject, pinned: Json, offered: list[Json], *, first: bool = False) -> Proposal:
    """The changes from `pinned`. At `first` use nothing is a change but a marker."""
    if len(offered) > 1:
        # Exact copies, as from pages that overlap, leave no doubt about what the tool is.
        offered = list({canonical(definition): definition for definition in offered}.values())
    try:
        changes = _changes(tool, pinned, offered, first)
    except Exception as error:  # noqa: BLE001 - the gate fails closed, for this tool alone
        changes = [Change(ChangeKind.INTERNAL_ERROR, after=repr(error))]
    return Proposal(tool, pinned, offered, changes)


def _changes(tool: Subject, pinned: Json, offered: list[Json], first: bool) -> list[Change]:
    if len(offered) > 1:
        return [Change(ChangeKind.DUPLICATE_TOOL)]
    new = offered[0] if offered else None
    # Not `==`, for which true is 1.
    if canonical(pinned) == canonical(new):
        return []
    if tool is not None:
        return first_sight(new) if first else diff_tool(pinned, new)
    changes = diff_instructions(pinned, new)
    return [c for c in changes if not (first and c.kind is ChangeKind.INSTRUCTIONS_CHANGED)]
