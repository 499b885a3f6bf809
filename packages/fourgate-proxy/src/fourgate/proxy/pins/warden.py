"""One running guard's view of one pin set."""

import marshal
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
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
from fourgate.proxy.pins.changes import Proposal, Subject, propose
from fourgate.proxy.pins.files import PinFiles
from fourgate.proxy.pins.formats import Event, storable
from fourgate.proxy.pins.names import fingerprint
from fourgate.proxy.pins.pinset import PinSet
from fourgate.proxy.pins.store import PinStore

RETRY_SECONDS = 2


@dataclass(frozen=True)
class Ruling:
    decision: Decision
    kinds: tuple[ChangeKind, ...]
    # When held: the pinned definition or instructions to show instead, or None to leave it out.
    shown: Json | None
    # True the first time that this Warden sees this exact change.
    news: bool

    @property
    def held(self) -> bool:
        return self.decision is not Decision.ALLOW


@dataclass(frozen=True)
class Judgement:
    # Every listed name, and for a complete list every pinned tool that is absent.
    tools: Mapping[str, Ruling]
    first_pinned: tuple[str, ...]
    # What is wrong with the store and how to recover. Every ruling is then an internal error.
    fault: str | None


class _Finding(NamedTuple):
    proposal: Proposal
    # What was offered, in a form that is quick to make and, unlike `==`, tells true from 1.
    image: bytes
    first: bool


_UNCHANGED = Ruling(Decision.ALLOW, (), None, news=False)
_ERROR = [Change(ChangeKind.INTERNAL_ERROR)]
_ABSENT = marshal.dumps([], 2)
_TOO_DEEP = b""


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
        self._last: dict[Subject, _Finding] = {}
        self._reported: set[tuple[Subject, str]] = set()
        # The generation of the pins by which the last complete list was judged.
        self._judged: int | None = None
        self._retry_at: float | None = None

    @property
    def review_command(self) -> str:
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

        def examine(pinset: PinSet) -> list[_Finding]:
            first_use = not self._frozen and pinset.in_first_use()
            if first_use:
                pinset.note_first_list(complete=complete)
            known = (*pinset.pins, *pinset.notes) if complete else ()
            offers = listed | {t: [] for t in known if t is not None and t not in listed}
            return [self._examine(pinset, *offer, first_use) for offer in offers.items()]

        rulings, first_pinned, fault = self._rule(examine, listed)
        if complete:
            self._judged = self._files.generation
        named = {tool: ruling for tool, ruling in rulings.items() if tool is not None}
        return Judgement(named, first_pinned, fault)

    def judge_instructions(self, text: str | None) -> Ruling:
        """Rule on the server's instructions, or on their absence. Never raises."""

        def examine(pinset: PinSet) -> list[_Finding]:
            first_use = not self._frozen and None not in pinset.pins
            finding = self._examine(pinset, None, [] if text is None else [text], first_use)
            if first_use and None not in pinset.pins:
                # Text with a marker uses up first use too, or a rewording would then be trusted.
                pinset.pins[None], pinset.pins_changed = None, True
            return [finding]

        rulings, _, _ = self._rule(examine, [None])
        return rulings.get(None, _UNCHANGED)

    def _rule(
        self, examine: Callable[[PinSet], list[_Finding]], subjects: Iterable[Subject]
    ) -> tuple[dict[Subject, Ruling], tuple[str, ...], str | None]:
        def examine_and_note(pinset: PinSet) -> tuple[PinSet, list[_Finding]]:
            if self._note_posture:
                pinset.posture = self._posture
            return pinset, examine(pinset)

        try:
            if self._frozen:
                pinset, findings = examine_and_note(self._files.read())
            else:
                pinset, findings = self._files.edit(examine_and_note)
            rulings = {
                finding.proposal.tool: self._ruling(finding, pinset)
                for finding in findings
                if finding.proposal.offered or finding.proposal.pinned
            }
        except Exception as error:  # noqa: BLE001 - the gate fails closed
            self._retry_at = time.monotonic() + RETRY_SECONDS
            fault = str(error) if isinstance(error, FourgateError) else f"Internal error: {error!r}"
            return {tool: self._faulted(tool, fault) for tool in subjects}, (), fault
        self._note_posture, self._retry_at = False, None
        self._last.update((finding.proposal.tool, finding) for finding in findings)
        pinned = (entry.tool for entry in pinset.entries if entry.event is Event.PINNED)
        return rulings, tuple(tool for tool in pinned if tool is not None), None

    def _examine(
        self, pinset: PinSet, tool: Subject, offered: list[Json], first_use: bool
    ) -> _Finding:
        pinned, image, last = pinset.pins.get(tool), _image(offered), self._last.get(tool)
        first = first_use and pinned is None and (bool(offered) or tool is None)
        if last and last.image == image and last.proposal.pinned is pinned and last.first == first:
            finding = last
        else:
            finding = _find(tool, pinned, offered, image, first)
        if not self._frozen and finding.image != _TOO_DEEP:
            unlisted = None if self._judged is None or tool is None else _ABSENT
            _settle(pinset, finding, fresh=image != (last.image if last else unlisted))
        return finding

    def _ruling(self, finding: _Finding, pinset: PinSet) -> Ruling:
        proposal = finding.proposal
        if not (changes := proposal.changes):
            return _UNCHANGED
        offered = None if finding.image == _TOO_DEEP else proposal.offered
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


def _image(offered: list[Json]) -> bytes:
    try:
        # Later versions write back-references, which depend on how objects happen to be shared.
        return marshal.dumps(offered, 2)
    except ValueError:
        return _TOO_DEEP


def _find(tool: Subject, pinned: Json, offered: list[Json], image: bytes, first: bool) -> _Finding:
    # What equals its pin is known to be storable, which spares an unchanged list the walk.
    if offered == [pinned] or storable(offered):
        return _Finding(propose(tool, pinned, offered, first=first), image, first)
    return _Finding(Proposal(tool, pinned, offered, _ERROR), _TOO_DEEP, first)


def _settle(pinset: PinSet, finding: _Finding, *, fresh: bool) -> None:
    """Record a finding. It is `fresh` unless the server offered this guard the same last time.

    Only a fresh one replaces anything. Otherwise a guard that still runs an old release would undo
    an approval or a revert, or wipe out what another guard has put up for review.
    """
    proposal = finding.proposal
    if not proposal.changes:
        if finding.first:
            pinset.pin(proposal, Event.PINNED)
        elif fresh:
            pinset.withdraw(proposal)
    elif fresh and repins(proposal.changes):
        pinset.pin(proposal, Event.REPINNED)
    elif fresh or pinset.noted(proposal.tool).pending is None:
        pinset.keep_pending(proposal)
