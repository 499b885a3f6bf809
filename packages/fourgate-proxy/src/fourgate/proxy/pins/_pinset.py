"""One pin set in memory, and each way in which it can change."""

import time
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Self

from fourgate.core import Json
from fourgate.core.drift import Posture
from fourgate.proxy.pins._changes import Proposal, Subject, propose, same
from fourgate.proxy.pins._formats import VERSION, Event, LedgerEntry, Note, members
from fourgate.proxy.pins._names import fingerprint

FIRST_USE_SECONDS = 600
PREVIOUS_PINS_KEPT = 10

_NO_NOTE = Note.model_construct()


@dataclass
class PinSet:
    pins: dict[Subject, Json] = field(default_factory=dict)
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
        if not self.listed:
            self.listed = self.pins_changed = True
            self.first_page_at = time.time()
        if complete:
            self.first_page_at = None

    def noted(self, tool: Subject) -> Note:
        return self.notes.get(tool, _NO_NOTE)

    def note(self, tool: Subject, **news: Json) -> None:
        old = members(self.noted(tool))
        if all(same(old.get(key), value) for key, value in news.items()):
            return
        self.notes_changed = True
        merged = old | news | {"tool": None}
        if kept := {key: value for key, value in merged.items() if value is not None}:
            self.notes[tool] = _NO_NOTE.model_copy(update=kept | {"tool": tool})
        else:
            del self.notes[tool]

    def against_pin(self, tool: Subject, offered: list[Json]) -> Proposal:
        return propose(tool, self.pins.get(tool), offered)

    def pending(self) -> list[Proposal]:
        """Judged against today's pins, which a checkout may have replaced since."""
        noted = ((t, n.pending) for t, n in self.notes.items() if n.pending is not None)
        proposals = (self.against_pin(tool, offered) for tool, offered in noted)
        return sorted((p for p in proposals if p.changes), key=lambda p: p.tool or "")

    def keep_pending(self, proposal: Proposal) -> None:
        if not same(self.noted(proposal.tool).pending, proposal.offered):
            self.note(proposal.tool, pending=proposal.offered)
            self.record(Event.SEEN, proposal)

    def withdraw(self, proposal: Proposal) -> None:
        if self.noted(proposal.tool).pending is not None:
            self.note(proposal.tool, pending=None)
            self.record(Event.WITHDRAWN, proposal)

    def pin(self, proposal: Proposal, event: Event) -> None:
        tool, previous = proposal.tool, self.noted(proposal.tool).previous or []
        if event is Event.PINNED:
            previous = []
        elif event is Event.REVERTED:
            previous = previous[:-1]
        else:
            previous = [*previous, self.pins.get(tool)][-PREVIOUS_PINS_KEPT:]
        self.note(tool, previous=previous or None, scanned=None)
        if event in (Event.PINNED, Event.REPINNED):
            self.note(tool, pending=None)
        self.pins[tool] = proposal.definition
        if tool is not None and proposal.definition is None:
            del self.pins[tool]
        self.pins_changed = True
        self.record(event, proposal)

    def record(self, event: Event, proposal: Proposal) -> None:
        definition = proposal.definition
        entry = LedgerEntry.model_construct(
            version=VERSION,
            time=datetime.now(UTC).isoformat(timespec="seconds"),
            event=event,
            tool=proposal.tool,
            kinds=list(proposal.kinds),
            fingerprint=None if definition is None else fingerprint(definition),
        )
        self.entries.append(entry)
