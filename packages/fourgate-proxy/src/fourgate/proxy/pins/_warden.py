"""One running guard's view of one pin set."""

import json
import os
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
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
from fourgate.proxy.pins._files import PinFiles, Unwritable
from fourgate.proxy.pins._formats import Event, storable
from fourgate.proxy.pins._names import fingerprint, undated_fingerprint
from fourgate.proxy.pins._pinset import PinSet
from fourgate.proxy.pins._proposals import NO_PIN, Proposal, Subject, Trust, propose, same
from fourgate.proxy.pins._store import PinStore

RETRY_SECONDS = 2


class Ruling(NamedTuple):
    """What the gate does with one tool, or with the instructions."""

    decision: Decision
    kinds: tuple[ChangeKind, ...]
    # When `replaced`: what the client gets in place of the server's text. None leaves it out.
    shown: Json | None
    # True the first time that this Warden sees this exact change.
    news: bool
    # Whether calls go through, but the client is not shown all that the server offers.
    edited: bool = False
    # The change that a person could approve to end a hold, if there is one.
    approvable: Proposal | None = None

    @property
    def held(self) -> bool:
        return self.decision is not Decision.ALLOW

    @property
    def replaced(self) -> bool:
        return self.held or self.edited


class Judgement(NamedTuple):
    """The rulings on a list of tools."""

    # Every listed name, and for a complete list every absent tool that is not optional.
    tools: Mapping[str, Ruling]
    first_pinned: tuple[str, ...]
    # What is wrong with the store and how to recover. Every ruling is then an internal error.
    fault: str | None


class _Examined(NamedTuple):
    """An offer with its comparison, kept so that the same offer is compared only once."""

    trust: Trust
    offered: list[Json]
    proposal: Proposal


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
        self._last: dict[Subject, _Examined] = {}
        self._reported: set[tuple[Subject, str]] = set()
        # The generation of the pins by which the last complete list was judged.
        self._judged: int | None = None
        # The tools that were pinned when this guard's server first listed, and all that it has
        # listed. A tool that was pinned later came from another guard, and is not missed here.
        self._expected: set[str] | None = None
        self._retry_at: float | None = None
        self.review_command = store.review_command()

    def prepare(self) -> str | None:
        """Make sure that pins can be kept. If they can only be read, freeze, and return a warning.

        Raises FourgateError when there are none and none can be written, except under monitor.
        """
        try:
            if not self._frozen:
                self._files.prepare()
        except Unwritable as error:
            if not self._has_pins() and self._posture is not Posture.MONITOR:
                raise
            self._frozen = True
            return f"{error} Until then the guard acts as with --frozen."
        return None

    def read_ahead(self) -> None:
        """Parse the pins while there is nothing to judge yet. Never raises."""
        with suppress(Exception):  # the first judgement meets the fault again, and reports it
            self._files.read()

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

        def examine(pinset: PinSet, frozen: bool) -> list[_Examined]:
            # A server that is still loading may list nothing at first.
            first_use = bool(listed) and not frozen and pinset.in_first_use()
            if first_use:
                pinset.note_first_list(complete=complete)
            absent = self._absent(pinset, listed) if complete else []
            offers: dict[str, list[Json]] = {tool: [] for tool in absent}
            return [
                self._examine(pinset, tool, offered, first_use=first_use, frozen=frozen)
                for tool, offered in (listed | offers).items()
            ]

        rulings, first_pinned, fault = self._rule(examine, listed)
        if complete:
            self._judged = self._files.generation
        named = {tool: ruling for tool, ruling in rulings.items() if tool is not None}
        return Judgement(named, first_pinned, fault)

    def judge_instructions(self, text: str | None) -> Ruling:
        """Rule on the server's instructions, or on their absence. Never raises."""

        def examine(pinset: PinSet, frozen: bool) -> list[_Examined]:
            first_use = not frozen and None not in pinset.pins
            offered = [] if text is None else [text]
            examined = self._examine(pinset, None, offered, first_use=first_use, frozen=frozen)
            if first_use and None not in pinset.pins:
                # Text with a marker uses up first use too, or a rewording would then be trusted.
                pinset.pins[None], pinset.pins_changed = NO_PIN, True
            return [examined]

        rulings, _, _ = self._rule(examine, [None])
        return rulings.get(None, _UNCHANGED)

    def approve(self, proposal: Proposal) -> None:
        """Pin what a person approved in the client's dialog. Raises FourgateError."""
        self._store.approve(self._key, [proposal], "client")

    def _absent(self, pinset: PinSet, listed: Mapping[str, list[Json]]) -> list[str]:
        """The known tools that a complete list lacks, except those pinned for another release."""
        if self._expected is None:
            self._expected = pinset.expected_tools(listed)
        self._expected.update(listed)
        known = (tool for tool in (*pinset.pins, *pinset.notes) if tool is not None)
        unlisted = (tool for tool in known if tool not in listed)
        return [tool for tool in unlisted if tool in self._expected or tool not in pinset.pins]

    def _has_pins(self) -> bool:
        return os.access(self._store.path(self._key), os.R_OK)

    def _rule(
        self, examine: Callable[[PinSet, bool], list[_Examined]], subjects: Iterable[Subject]
    ) -> tuple[dict[Subject, Ruling], tuple[str, ...], str | None]:
        self._retry_at = None
        try:
            pinset, found, frozen = self._examine_on_disk(examine)
            rulings = {
                each.trust.tool: self._ruling(each, pinset, frozen)
                for each in found
                if _is_reported(each, pinset)
            }
        except Exception as error:  # noqa: BLE001 - the gate fails closed
            self._retry_at = time.monotonic() + RETRY_SECONDS
            fault = str(error) if isinstance(error, FourgateError) else f"Internal error: {error!r}"
            return {tool: self._faulted(tool, fault) for tool in subjects}, (), fault
        if frozen == self._frozen:
            self._note_posture = False
            self._last.update((each.trust.tool, each) for each in found)
        pinned = (entry.tool for entry in pinset.entries if entry.event is Event.PINNED)
        return rulings, tuple(tool for tool in pinned if tool is not None), None

    def _examine_on_disk(
        self, examine: Callable[[PinSet, bool], list[_Examined]]
    ) -> tuple[PinSet, list[_Examined], bool]:
        """The pin set, what `examine` found in it, and whether it was treated as frozen."""

        def examine_and_note(pinset: PinSet) -> tuple[PinSet, list[_Examined], bool]:
            if self._note_posture:
                pinset.note_posture(self._posture)
            return pinset, examine(pinset, False), False

        try:
            if not self._frozen:
                return self._files.edit(examine_and_note)
        except Unwritable:
            # A full disk or a stuck lock is no reason to hold tools that match their pins.
            if not (self._has_pins() and self._files.read().listed):
                raise
            self._retry_at = time.monotonic() + RETRY_SECONDS
        pinset = self._files.read()
        return pinset, examine(pinset, True), True

    def _examine(
        self, pinset: PinSet, tool: Subject, offered: list[Json], *, first_use: bool, frozen: bool
    ) -> _Examined:
        trust, last = pinset.trust(tool), self._last.get(tool)
        first = first_use and trust.pin.definition is None and (bool(offered) or tool is None)
        is_repeat = last is not None and same(offered, last.offered)
        if (
            last
            and is_repeat
            and _is_same_trust(last.trust, trust)
            and last.proposal.first == first
        ):
            examined = last
        else:
            examined = _compare(trust, offered, first)
        proposal = examined.proposal
        if frozen or proposal.offered is _TOO_DEEP:
            return examined
        if proposal.absent and tool in pinset.optional:
            return examined
        if proposal.differs or first or tool in pinset.notes:
            # A tool that this guard has never met was absent from its earlier lists too.
            was_absent = self._judged is not None and not (last and last.offered)
            stays_absent = proposal.absent and (
                was_absent or (not last and pinset.noted(tool).late)
            )
            self._settle(pinset, proposal, fresh=not (is_repeat or stays_absent))
            if was_absent and ChangeKind.TOOL_ADDED in proposal.kinds:
                pinset.note(tool, late=True)
        return examined

    def _settle(self, pinset: PinSet, proposal: Proposal, *, fresh: bool) -> None:
        """Record a proposal. It is `fresh` unless the server offered this guard the same last time.

        Only a fresh one replaces anything. Otherwise a guard that still runs an old release would
        undo a revert, or wipe out what another guard has put up for review.
        """
        only_dates = proposal.kinds == (ChangeKind.DATE_CHANGED,) and not proposal.withheld
        # The sentences of a pin that await review need no note: the pin itself has them.
        is_the_pin = same(proposal.offered, [pinset.trust(proposal.tool).pin.definition])
        if proposal.first and not proposal.changes:
            pinset.pin_first(proposal)
        elif (
            not proposal.differs
            or is_the_pin
            or (only_dates and not proposal.is_held(self._posture))
        ):
            if fresh:
                pinset.withdraw(proposal)
        elif fresh and repins(proposal.changes):
            pinset.repin(proposal)
        elif fresh or pinset.noted(proposal.tool).pending is None:
            pinset.keep_pending(proposal)

    def _ruling(self, examined: _Examined, pinset: PinSet, frozen: bool) -> Ruling:
        trust, offered, proposal = examined
        reworded = proposal.offered is not offered
        if not (proposal.differs or reworded):
            return _UNCHANGED
        changes, scanned = proposal.changes, pinset.noted(trust.tool).scanned
        if scanned and self._posture is Posture.GUARD and [scanned] == [*map(fingerprint, offered)]:
            changes = [change for change in changes if change.kind.risk is not Risk.INCONCLUSIVE]
        decision = decide(changes, self._posture)
        change = undated_fingerprint([proposal.pinned, proposal.offered])
        news = bool(proposal.changes) and self._is_news(trust.tool, change)
        if decision is not Decision.ALLOW:
            can_pin = len(offered) == 1 and ChangeKind.INTERNAL_ERROR not in proposal.kinds
            approvable = proposal if can_pin and not frozen else None
            return Ruling(decision, proposal.kinds, trust.pin.reviewed, news, approvable=approvable)
        if self._posture is Posture.MONITOR or not (proposal.withheld or reworded):
            return Ruling(decision, proposal.kinds, None, news)
        shown = proposal.shown or proposal.definition
        return Ruling(decision, proposal.kinds, shown, news, edited=True)

    def _faulted(self, tool: Subject, fault: str) -> Ruling:
        kinds = (ChangeKind.INTERNAL_ERROR,)
        return Ruling(decide(_ERROR, self._posture), kinds, None, self._is_news(tool, fault))

    def _is_news(self, tool: Subject, change: str) -> bool:
        news = (tool, change) not in self._reported
        self._reported.add((tool, change))
        return news


def _compare(trust: Trust, offered: list[Json], first: bool) -> _Examined:
    pinned = trust.pin.definition
    if same(offered, as_pinned := [pinned]) and not trust.pin.shown:
        return _Examined(trust, as_pinned, Proposal(trust.tool, pinned, as_pinned, []))
    if not storable(offered):
        return _Examined(trust, _TOO_DEEP, Proposal(trust.tool, pinned, _TOO_DEEP, _ERROR))
    # A copy, since it may become the pin and the caller's objects may change.
    offered = json.loads(json.dumps(offered))
    return _Examined(trust, offered, propose(trust, offered, first=first))


def _is_same_trust(one: Trust, other: Trust) -> bool:
    """The pins are compared by identity: that is quick, and `==` takes true for 1."""
    return one.pin is other.pin and one == other


def _is_reported(examined: _Examined, pinset: PinSet) -> bool:
    """Whether a subject gets a ruling. An absent one does only if it is pinned and expected."""
    trust = examined.trust
    is_expected = trust.pin.definition is not None and trust.tool not in pinset.optional
    return bool(examined.offered) or is_expected
