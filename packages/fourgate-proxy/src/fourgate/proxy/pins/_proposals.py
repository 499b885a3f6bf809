"""What a server offers, set against what is trusted."""

from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

from fourgate.core import Json
from fourgate.core.drift import (
    Change,
    ChangeKind,
    Decision,
    Line,
    Posture,
    Risk,
    Sentence,
    Span,
    decide,
    describe,
    describe_values,
    diff_instructions,
    diff_tool,
    first_sight,
    new_sentences,
    printable,
    quoted,
    with_wording_of,
    withhold,
    worst_risk,
)

# A tool's name, or None for the server's instructions.
Subject: TypeAlias = str | None

# These say nothing of what a definition holds, so a reviewer is given all of it.
_OPAQUE = {ChangeKind.DUPLICATE_TOOL, ChangeKind.INTERNAL_ERROR, ChangeKind.DEEP_SCHEMA_UNDIFFABLE}


class Pin(NamedTuple):
    """A trusted definition. `shown` is set while some of its sentences await a person."""

    definition: Json = None
    shown: Json = None

    @property
    def reviewed(self) -> Json:
        """The definition with no sentence that the model may not read."""
        return self.shown or self.definition


NO_PIN = Pin()


class Trust(NamedTuple):
    """All that is trusted for one subject."""

    tool: Subject
    pin: Pin
    # Earlier pins that still pass, the latest first.
    earlier: tuple[Pin, ...] = ()
    keeps_wording: bool = False

    def is_earlier(self, offered: list[Json]) -> bool:
        """Whether an offer is one of the earlier pins, and not the present one."""
        is_present = same(offered, [self.pin.definition])
        return not is_present and any(same(offered, [pin.definition]) for pin in self.earlier)


class Proposal(NamedTuple):
    """How an offer differs from a pin. `offered` is empty for an absent tool.

    It has several definitions for a name that is listed more than once.
    """

    tool: Subject
    pinned: Json
    offered: list[Json]
    changes: list[Change]
    # Offered at first use, when only a marker counts as a change.
    first: bool = False
    # The new sentences that the model does not get when the change is let through.
    withheld: tuple[Sentence, ...] = ()
    # The definition without those.
    shown: Json = None
    # Whether the pin itself has sentences that no person has read.
    pin_is_unread: bool = False

    @property
    def definition(self) -> Json:
        """What would be pinned. None for an absent tool."""
        return self.offered[0] if self.offered else None

    @property
    def ambiguous(self) -> bool:
        """Whether definitions that differ share the name: no pin can say which one a call gets."""
        return len(self.offered) > 1

    @property
    def absent(self) -> bool:
        return self.tool is not None and not self.offered

    @property
    def differs(self) -> bool:
        """Whether there is anything for a person to approve."""
        return bool(self.changes or self.withheld)

    @property
    def kinds(self) -> tuple[ChangeKind, ...]:
        return tuple(sorted({change.kind for change in self.changes}))

    @property
    def risk(self) -> Risk:
        return worst_risk(self.changes)

    @property
    def title(self) -> str:
        return title_of(self.tool)

    def is_held(self, posture: Posture) -> bool:
        return decide(self.changes, posture) is not Decision.ALLOW

    def describe(self) -> Iterator[Line]:
        """Everything that an approval would trust, for the person who gives it."""
        old, new = (None, None) if self.tool is None else (self.pinned, self.definition)
        yield from describe(old, new, self.changes)
        # At first use the changes are only the markers, and the rest is unseen too.
        if self.first or any(c.kind in _OPAQUE and c.after is None for c in self.changes):
            for definition in self.offered:
                yield from describe_values(None, definition)
            return
        # The changes show most new sentences already, but a rewording skips what is pinned.
        whole = (c for c in self.changes if c.before is None or not self.pin_is_unread)
        described = [[change.before, change.after] for change in whole]
        unseen = {sentence.text for sentence in new_sentences(described, self.definition)}
        for path, text in self.withheld:
            if text in unseen:
                yield Line(1, (Span("new wording", Risk.UNPROVEN), Span(f" {printable(path)}")))
                yield from describe_values(None, text)


def title_of(tool: Subject) -> str:
    """A name is quoted, so that none can pass for the instructions or for Fourgate's words."""
    return "instructions" if tool is None else f"tool {quoted(tool)}"


def propose(trust: Trust, offered: list[Json], *, first: bool = False) -> Proposal:
    """Compare an offer with the pin, or with an earlier one if that is the one that it matches."""
    try:
        proposal = _against(trust.pin, trust, offered, first)
        if proposal.changes and len(offered) == 1:
            is_held = proposal.is_held(Posture.GUARD)
            for pin in trust.earlier:
                other = _against(pin, trust, offered, first)
                # Not a benign change: it could bring back a later pin's parameter, altered.
                risks = {change.kind.risk for change in other.changes}
                if not risks or (is_held and risks == {Risk.UNPROVEN}):
                    return other
    except Exception as error:  # noqa: BLE001 - the gate fails closed, for this tool alone
        changes = [Change(ChangeKind.INTERNAL_ERROR, detail=type(error).__name__)]
        return Proposal(trust.tool, trust.pin.definition, offered, changes, first)
    return proposal


def _against(pin: Pin, trust: Trust, offered: list[Json], first: bool) -> Proposal:
    tool, pinned = trust.tool, pin.definition
    changes = _changes(tool, pinned, offered, first)
    is_marked = any(change.kind.is_marker for change in changes)
    if trust.keeps_wording and changes and len(offered) <= 1 and not is_marked:
        offered = [pinned] if tool is None else [with_wording_of(pinned, o) for o in offered]
        changes = _changes(tool, pinned, offered, first)
    proposal = Proposal(tool, pinned, offered, changes, first)
    if tool is None or pinned is None or len(offered) != 1:
        return proposal
    sentences = new_sentences(pin.reviewed, offered[0])
    # The tool of a denied change is shown as it is pinned, or under monitor as it is offered.
    is_edited = sentences and decide(changes, Posture.GUARD) is not Decision.DENY
    shown = withhold(pin.reviewed, offered[0], sentences) if is_edited else None
    return proposal._replace(withheld=tuple(sentences), shown=shown, pin_is_unread=bool(pin.shown))


def _changes(tool: Subject, pinned: Json, offered: list[Json], first: bool) -> list[Change]:
    if len(offered) > 1:
        return [Change(ChangeKind.DUPLICATE_TOOL)]
    new = offered[0] if offered else None
    if tool is not None:
        return first_sight(new) if first else diff_tool(pinned, new)
    changes = diff_instructions(pinned, new)
    return [c for c in changes if not (first and c.kind is ChangeKind.INSTRUCTIONS_CHANGED)]


def benign_pin(proposal: Proposal) -> Pin:
    """The pin for a benign change. It keeps `destructiveHint: true` if the server dropped that.

    To drop a default is no change, but a later claim to be read-only is judged by the declaration.
    """
    new, hints = proposal.definition, proposal.pinned.get("annotations")
    if isinstance(hints, dict) and hints.get("destructiveHint") is True:
        new = new | {"annotations": (new.get("annotations") or {}) | {"destructiveHint": True}}
    return Pin(new, proposal.shown)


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
        elif (kind is bool) != (type(other[key]) is bool):
            return False
    return True
