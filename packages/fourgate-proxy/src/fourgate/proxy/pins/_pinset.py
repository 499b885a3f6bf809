"""One pin set in memory, and each way in which it can change."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from itertools import takewhile
from typing import Self

from fourgate.core import Json
from fourgate.core.drift import Posture
from fourgate.proxy.pins._formats import VERSION, Event, How, LedgerEntry, Note, members
from fourgate.proxy.pins._names import fingerprint, undated_fingerprint
from fourgate.proxy.pins._proposals import (
    NO_PIN,
    Pin,
    Proposal,
    Subject,
    Trust,
    benign_pin,
    propose,
    same,
)

FIRST_USE_SECONDS = 600
PREVIOUS_PINS_KEPT = 10

_NO_NOTE = Note.model_construct()


@dataclass
class PinSet:
    """The pins of one server, and this machine's notes on them. Changes are made to a draft."""

    pins: dict[Subject, Pin] = field(default_factory=dict)
    # The tools whose absence is not reported.
    optional: frozenset[str] = frozenset()
    keep_wording: frozenset[Subject] = frozenset()
    # Whether any list of tools, or a page of one, has been pinned.
    listed: bool = False
    notes: dict[Subject, Note] = field(default_factory=dict)
    posture: Posture | None = None
    # Set from the first page of the first list until that list is complete.
    first_page_at: float | None = None
    # Set from a `diff` until all is settled. Meanwhile only what was shown can be approved unasked.
    reviewing: bool = False
    # What a draft has yet to write.
    entries: list[LedgerEntry] = field(default_factory=list)
    pins_changed: bool = False
    notes_changed: bool = False

    def draft(self) -> Self:
        draft = replace(self, pins=dict(self.pins), notes=dict(self.notes), entries=[])
        draft.pins_changed = draft.notes_changed = False
        return draft

    def in_first_use(self) -> bool:
        """Whether a tool without a pin is trusted. A first list that is abandoned times out."""
        if self.first_page_at is None or not self.listed:
            return not self.listed
        return abs(time.time() - self.first_page_at) < FIRST_USE_SECONDS

    def note_first_list(self, *, complete: bool) -> None:
        if complete or not self.listed:
            self.first_page_at = None if complete else time.time()
            self.listed = self.pins_changed = self.notes_changed = True

    def note_posture(self, posture: Posture) -> None:
        self.notes_changed |= posture != self.posture
        self.posture = posture

    def note_reviewing(self, reviewing: bool) -> None:
        self.notes_changed |= reviewing != self.reviewing
        self.reviewing = reviewing

    def noted(self, tool: Subject) -> Note:
        return self.notes.get(tool, _NO_NOTE)

    def note(self, tool: Subject, **news: Json) -> None:
        """Set keys of the subject's note. None removes a key."""
        old = members(self.noted(tool))
        if all(same(old.get(key), value) for key, value in news.items()):
            return
        self.notes_changed = True
        merged = old | news | {"tool": None}
        if kept := {key: value for key, value in merged.items() if value is not None}:
            self.notes[tool] = _NO_NOTE.model_copy(update=kept | {"tool": tool})
        else:
            del self.notes[tool]

    def trust(self, tool: Subject) -> Trust:
        pin = self.pins.get(tool, NO_PIN)
        # A tool's pins from before it was forgotten are kept only for `revert`.
        history = reversed(self._previous(tool) if tool in self.pins else [])
        earlier = takewhile(lambda each: tool is None or each.definition is not None, history)
        return Trust(tool, pin, tuple(earlier), tool in self.keep_wording)

    def expected_tools(self, listed: Mapping[str, list[Json]]) -> set[str]:
        """The pinned tools that a server with this list should have.

        A tool that is as an earlier pin had it shows an older release. That one need not have the
        tools that were added after first use.
        """
        tools = {tool for tool in self.pins if tool is not None}
        added = {tool for tool in tools if None in (self.noted(tool).previous or ())}
        if added <= listed.keys():
            return tools
        is_older = any(self.trust(tool).is_earlier(offered) for tool, offered in listed.items())
        return tools - added if is_older else tools

    def compare(self, tool: Subject, offered: list[Json]) -> Proposal:
        return propose(self.trust(tool), offered)

    def pending(self) -> list[Proposal]:
        """What awaits a person, judged against today's pins, which a checkout may have replaced."""
        offers = {tool: [pin.definition] for tool, pin in self.pins.items() if pin.shown}
        offers |= {tool: n.pending for tool, n in self.notes.items() if n.pending is not None}
        proposals = (
            self.compare(tool, offered)
            for tool, offered in offers.items()
            if offered or tool not in self.optional
        )
        return sorted((p for p in proposals if p.differs), key=lambda p: p.tool or "")

    def is_pending(self, proposal: Proposal) -> bool:
        """Whether this offer awaits review already, though perhaps with other dates in it."""
        noted = self.noted(proposal.tool).pending
        return undated_fingerprint(noted) == undated_fingerprint(proposal.offered)

    def keep_pending(self, proposal: Proposal) -> None:
        if not same(self.noted(proposal.tool).pending, proposal.offered):
            if not self.is_pending(proposal):
                self.record(Event.SEEN, proposal)
            self.note(proposal.tool, pending=proposal.offered)

    def withdraw(self, proposal: Proposal) -> None:
        if self.noted(proposal.tool).pending is not None:
            self.note(proposal.tool, pending=None, late=None)
            self.record(Event.WITHDRAWN, proposal)

    def pin_first(self, proposal: Proposal) -> None:
        self.note(proposal.tool, pending=None)
        self.pins[proposal.tool] = Pin(proposal.definition)
        self.set_previous(proposal.tool, [])
        # While the first list is unfinished, a page's pins are appended and not rewritten.
        self.pins_changed |= proposal.tool is None or self.first_page_at is None
        self.record(Event.PINNED, proposal)

    def repin(self, proposal: Proposal) -> None:
        pin = benign_pin(proposal)
        self.note(proposal.tool, pending=None)
        self._advance(proposal.tool, pin)
        self.record(Event.REPINNED, proposal._replace(offered=[pin.definition]))

    def approve(self, proposal: Proposal, how: How, *, forget: bool) -> None:
        """Pin a proposal. An absent tool loses its pin only with `forget`."""
        tool = proposal.tool
        if tool is not None and proposal.absent and not forget:
            self.optional, self.pins_changed = self.optional | {tool}, True
            self.record(Event.MADE_OPTIONAL, proposal, how)
            return
        if tool is not None and self.noted(tool).late:
            self.optional |= {tool}
        self._advance(tool, Pin(proposal.definition))
        self.record(Event.APPROVED, proposal, how)

    def revert(self, tool: Subject) -> Proposal | None:
        """Go back to the previous pin, if there is one, and stop trusting the present one."""
        if not (previous := self._previous(tool)):
            return None
        present, pin = self.pins.get(tool, NO_PIN), previous.pop()
        proposal = propose(Trust(tool, present), [] if pin.definition is None else [pin.definition])
        self._replace(tool, pin)
        self.set_previous(tool, [each for each in previous if each != present or each == NO_PIN])
        self.record(Event.REVERTED, proposal)
        return proposal

    def set_keep_wording(self, tool: Subject, keep: bool, how: How) -> None:
        if tool in self.pins and keep != (tool in self.keep_wording):
            self.keep_wording, self.pins_changed = self.keep_wording ^ {tool}, True
            as_pinned = Proposal(tool, None, [self.pins[tool].definition], [])
            self.record(Event.WORDING_KEPT if keep else Event.WORDING_RELEASED, as_pinned, how)

    def set_previous(self, tool: Subject, pins: list[Pin]) -> None:
        shown = {fingerprint(pin.definition): pin.shown for pin in pins if pin.shown}
        definitions = [pin.definition for pin in pins]
        self.note(tool, previous=definitions or None, previous_shown=shown or None)

    def record(self, event: Event, proposal: Proposal, how: How | None = None) -> None:
        self.entries.append(ledger_entry(event, proposal, how))

    def _previous(self, tool: Subject) -> list[Pin]:
        note = self.noted(tool)
        shown = note.previous_shown
        return [Pin(each, shown and shown.get(fingerprint(each))) for each in note.previous or []]

    def _advance(self, tool: Subject, pin: Pin) -> None:
        previous = [*self._previous(tool), self.pins.get(tool, NO_PIN)]
        self.set_previous(tool, previous[-PREVIOUS_PINS_KEPT:])
        self._replace(tool, pin)

    def _replace(self, tool: Subject, pin: Pin) -> None:
        self.note(tool, scanned=None, late=None)
        self.pins[tool], self.pins_changed = pin, True
        if tool is not None and pin.definition is None:
            del self.pins[tool]
            self.optional, self.keep_wording = self.optional - {tool}, self.keep_wording - {tool}


def ledger_entry(
    event: Event, proposal: Proposal, how: How | None = None, at: float | None = None
) -> LedgerEntry:
    definition = proposal.definition
    entry = LedgerEntry.model_construct(
        version=VERSION,
        time=datetime.fromtimestamp(at or time.time(), UTC).isoformat(timespec="seconds"),
        event=event,
        tool=proposal.tool,
        kinds=list(proposal.kinds),
        fingerprint=None if definition is None else fingerprint(definition),
    )
    return entry.model_copy(update={"how": how}) if how else entry
