"""The changes that the drift gate has found, as items for a review."""

from collections.abc import Hashable, Iterator
from functools import partial

from fourgate.cli.review.items import Answer, Item
from fourgate.core.drift import (
    Change,
    ChangeKind,
    Posture,
    Risk,
    describe_values,
    printable,
    quoted,
)
from fourgate.proxy.pins import PinStore, Proposal

_REWORDINGS = {
    ChangeKind.DESCRIPTION_CHANGED,
    ChangeKind.PARAM_DESCRIPTION_CHANGED,
    ChangeKind.INSTRUCTIONS_CHANGED,
    ChangeKind.DATE_CHANGED,
}
_PARAMETER_CHANGES = {
    ChangeKind.ADDED_REQUIRED_PARAM,
    ChangeKind.REMOVED_PARAM,
    ChangeKind.REQUIRED_SET_EXPANDED,
    ChangeKind.CONSTRAINT_NARROWED,
    ChangeKind.ENUM_VALUES_REMOVED,
    ChangeKind.TYPE_CHANGED,
}
_ROUTINE = {ChangeKind.TOOL_ADDED, ChangeKind.TOOL_REMOVED, ChangeKind.OUTPUT_SCHEMA_CHANGED}


def pin_changes(store: PinStore, key: str) -> Iterator[Item]:
    overview = store.overview(key)
    posture = overview.posture or Posture.GUARD
    # Among equally risky changes, a marker is the one to read first.
    for proposal in sorted(overview.pending, key=lambda p: not any(k.is_marker for k in p.kinds)):
        yield Item(
            server=printable(key),
            title=proposal.title,
            summary=_summary(proposal),
            meanwhile=_meanwhile(proposal, posture),
            risk=proposal.risk,
            describe=proposal.describe,
            answers=_answers(store, key, proposal),
            shape=_shape(proposal),
        )


def _summary(proposal: Proposal) -> str:
    worst = [kind for kind in proposal.kinds if kind.risk is proposal.risk]
    return ", ".join(worst) or "new wording"


def _meanwhile(proposal: Proposal, posture: Posture) -> str:
    if posture is Posture.MONITOR:
        return "let through"
    if not proposal.is_held(posture):
        return "wording withheld" if proposal.withheld else "let through"
    if proposal.tool is None:
        return "wording withheld"
    return "hidden" if proposal.pinned is None else "calls held"


def _answers(store: PinStore, key: str, proposal: Proposal) -> dict[str, Answer]:
    approve = partial(store.approve, key, [proposal], "review")

    def approve_and_keep_wording() -> None:
        approve()
        store.keep_wording(key, [proposal.tool], True, "review")

    if proposal.ambiguous:
        return {}
    if proposal.absent:
        forget = Answer("forget the pin", partial(approve, forget=True))
        return {"y": Answer("yes, may be absent", approve), "f": forget}
    answers = {"y": Answer("yes", approve)}
    if _REWORDINGS.issuperset(proposal.kinds) and proposal.changes:
        answers["k"] = Answer("yes, and keep this wording", approve_and_keep_wording)
    return answers


def _shape(proposal: Proposal) -> Hashable:
    """Proposals go together if they agree in all that is not harmless."""
    if proposal.ambiguous:
        return None
    notable = (c for c in proposal.changes if c.kind.risk not in (Risk.BENIGN, Risk.UNPROVEN))
    return frozenset(map(_sort_of, notable))


def _sort_of(change: Change) -> Hashable:
    """A rewording is where a planted order would stand, so it needs the very same edits."""
    if change.kind in _PARAMETER_CHANGES:
        return "parameters"
    if change.kind in _ROUTINE:
        return change.kind
    if change.kind in _REWORDINGS:
        spans = (s for line in describe_values(change.before, change.after) for s in line.spans)
        return tuple(span for span in spans if span.role in ("added", "removed"))
    return change.kind, change.path, quoted([change.before, change.after])
