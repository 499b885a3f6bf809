"""One running guard's view of one pin set."""

import json
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from fourgate.core import FourgateError, Json
from fourgate.core.drift import (
    Change,
    ChangeKind,
    Decision,
    Posture,
    Risk,
    by_name,
    decide,
    repins,
)
from fourgate.proxy.pins._changes import Proposal, Subject, propose, same, still_destructive
from fourgate.proxy.pins._files import PinFiles
from fourgate.proxy.pins._formats import Event, storable
from fourgate.proxy.pins._names import fingerprint
from fourgate.proxy.pins._pinset import PinSet
from fourgate.proxy.pins._store import PinStore

RETRY_SECONDS = 2


class Ruling(NamedTuple):
    decision: Decision
    kinds: tuple[ChangeKind, ...]
    # When held: the pinned definition or instructions to show instead, or None to leave it out.
    shown: Json | None
    # True the first time that this Warden sees this exact change.
    news: bool

    @property
    def held(self) -> bool:
        return self.decision is not Decision.ALLOW


class Judgement(NamedTuple):
    # Every listed name, and for a complete list every pinned tool that is absent.
    tools: Mapping[str, Ruling]
    first_pinned: tuple[str, ...]
    # What is wrong with the store and how to recover. Every ruling is then an internal error.
    fault: str | None


_UNCHANGED = Ruling(Decision.ALLOW, (), None, news=False)
_ERROR = [Change(ChangeKind.INTERNAL_ERROR)]
# Stands in for definitions that cannot be stored, and so can be neither pinned nor reviewed.
_TOO_DEEP: list[Json] = [None]


class Warden:
    """Judges what a server offers, pins what may be pinned, and keeps the rest for review.

    A `frozen` one trusts nothing on first use and writes nothing. Use it from one thread at a time.
    """

    def __init__(
        self,
        store: PinStore,
        key: str,
        posture: Posture,
        *,
        frozen: bool = False,
        note_posture: bool = True,
    ) -> None:
        self._store, self._key, self._posture, self._frozen = store, key, posture, frozen
        self._note_posture = note_posture
        self._files = PinFiles(store.directory, key)
        self._last: dict[Subject, Proposal] = {}
        self._reported: set[tuple[Subject, str]] = set()
        # The generation of the pins by which the last complete list was judged.
        self._judged: int | None = None
        self._retry_at: float | None = None

    @property
    def review_command(self) -> str:
        if self._frozen:  # it keeps nothing for `diff` to show
            return f"{self._store.command('check', self._key)} -- SERVER_COMMAND"
        return self._store.command("diff", self._key)

    def stale(self) -> bool:
        """Whether to judge again: another process changed the pins, or a fault may have passed."""
        return (
            self._files.changed()
            # A page or the instructions met the change first, and the other tools have yet to.
            or self._judged not in (None, self._files.generation)
            or (self._retry_at is not None and time.monotonic() > self._retry_at)
        )

    def judge(self, tools: Sequence[Json], *, complete: bool) -> Judgement:
        """Rule on a complete list of tools, or on one page of it. Never raises."""
        listed = by_name(tools)

        def examine(pinset: PinSet) -> list[Proposal]:
            first_use = not self._frozen and pinset.in_first_use()
            if first_use:
                pinset.note_first_list(complete=complete)
            known = (*pinset.pins, *pinset.notes) if complete else ()
            absent = [tool for tool in known if tool is not None and tool not in listed]
            offers: dict[str, list[Json]] = listed | {tool: [] for tool in absent}
            return [self._examine(pinset, *offer, first_use) for offer in offers.items()]

        rulings, first_pinned, fault = self._rule(examine, listed)
        if complete:
            self._judged = self._files.generation
        named = {tool: ruling for tool, ruling in rulings.items() if tool is not None}
        return Judgement(named, first_pinned, fault)

    def judge_instructions(self, text: str | None) -> Ruling:
        """Rule on the server's instructions, or on their absence. Never raises."""

        def examine(pinset: PinSet) -> list[Proposal]:
            first_use = not self._frozen and None not in pinset.pins
            proposal = self._examine(pinset, None, [] if text is None else [text], first_use)
            if first_use and None not in pinset.pins:
                # Text with a marker uses up first use too, or a rewording would then be trusted.
                pinset.pins[None], pinset.pins_changed = None, True
            return [proposal]

        rulings, _, _ = self._rule(examine, [None])
        return rulings.get(None, _UNCHANGED)

    def _rule(
        self, examine: Callable[[PinSet], list[Proposal]], subjects: Iterable[Subject]
    ) -> tuple[dict[Subject, Ruling], tuple[str, ...], str | None]:
        def examine_and_note(pinset: PinSet) -> tuple[PinSet, list[Proposal]]:
            if self._note_posture:
                pinset.posture = self._posture
            return pinset, examine(pinset)

        try:
            if self._frozen:
                pinset, proposals = examine_and_note(self._files.read())
            else:
                pinset, proposals = self._files.edit(examine_and_note)
            rulings = {p.tool: self._ruling(p, pinset) for p in proposals if p.offered or p.pinned}
        except Exception as error:  # noqa: BLE001 - the gate fails closed
            self._retry_at = time.monotonic() + RETRY_SECONDS
            fault = str(error) if isinstance(error, FourgateError) else f"Internal error: {error!r}"
            return {tool: self._faulted(tool, fault) for tool in subjects}, (), fault
        self._note_posture, self._retry_at = False, None
        self._last.update((proposal.tool, proposal) for proposal in proposals)
        pinned = (entry.tool for entry in pinset.entries if entry.event is Event.PINNED)
        return rulings, tuple(tool for tool in pinned if tool is not None), None

    def _examine(
        self, pinset: PinSet, tool: Subject, offered: list[Json], first_use: bool
    ) -> Proposal:
        pinned, last = pinset.pins.get(tool), self._last.get(tool)
        first = first_use and pinned is None and (bool(offered) or tool is None)
        if last and last.pinned is pinned and last.first == first and same(offered, last.offered):
            proposal = last
        else:
            proposal = _compare(tool, pinned, offered, first)
        if self._frozen or proposal.offered is _TOO_DEEP:
            return proposal
        if proposal.changes or first or tool in pinset.notes:
            if last:
                fresh = not same(proposal.offered, last.offered)
            else:
                # A tool that this guard never met was absent from its last complete list too.
                fresh = bool(offered) or tool is None or self._judged is None
            _settle(pinset, proposal, fresh=fresh)
        return proposal

    def _ruling(self, proposal: Proposal, pinset: PinSet) -> Ruling:
        changes, offered = proposal.changes, proposal.offered
        if not changes:
            return _UNCHANGED
        scanned = pinset.noted(proposal.tool).scanned
        if self._posture is Posture.GUARD and offered and scanned == fingerprint(offered[0]):
            changes = [change for change in changes if change.kind.risk is not Risk.INCONCLUSIVE]
        decision = decide(changes, self._posture)
        shown = None if decision is Decision.ALLOW else proposal.pinned
        news = self._is_news(proposal.tool, fingerprint([proposal.pinned, offered]))
        return Ruling(decision, proposal.kinds, shown, news)

    def _faulted(self, tool: Subject, fault: str) -> Ruling:
        kinds = (ChangeKind.INTERNAL_ERROR,)
        return Ruling(decide(_ERROR, self._posture), kinds, None, self._is_news(tool, fault))

    def _is_news(self, tool: Subject, change: str) -> bool:
        news = (tool, change) not in self._reported
        self._reported.add((tool, change))
        return news


def _compare(tool: Subject, pinned: Json, offered: list[Json], first: bool) -> Proposal:
    if same(offered, as_pinned := [pinned]):
        return Proposal(tool, pinned, as_pinned, [])
    if not storable(offered):
        return Proposal(tool, pinned, _TOO_DEEP, _ERROR)
    # A copy, since it may become the pin and the caller's objects may change.
    return propose(tool, pinned, json.loads(json.dumps(offered)), first=first)


def _settle(pinset: PinSet, proposal: Proposal, *, fresh: bool) -> None:
    """Record a proposal. It is `fresh` unless the server offered this guard the same last time.

    Only a fresh one replaces anything. Otherwise a guard that still runs an old release would undo
    an approval or a revert, or wipe out what another guard has put up for review.
    """
    if not proposal.changes:
        if proposal.first:
            pinset.pin(proposal, Event.PINNED)
        elif fresh:
            pinset.withdraw(proposal)
    elif fresh and repins(proposal.changes):
        pinset.pin(still_destructive(proposal), Event.REPINNED)
    elif fresh or pinset.noted(proposal.tool).pending is None:
        pinset.keep_pending(proposal)
