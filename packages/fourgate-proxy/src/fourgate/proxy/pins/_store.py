"""A folder of pin sets, and what a reviewer can do with them."""

import shlex
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from fourgate.core import FourgateError, Json, JsonObject, nearest, one_line
from fourgate.core.drift import Posture, by_name
from fourgate.proxy.pins._changes import Proposal, Subject, same
from fourgate.proxy.pins._files import SUFFIX, PinFiles, load_pins
from fourgate.proxy.pins._formats import Event, LedgerEntry, storable
from fourgate.proxy.pins._names import file_stem, fingerprint, state_dir
from fourgate.proxy.pins._pinset import PinSet


class Overview(NamedTuple):
    tools: list[str]
    has_instructions: bool
    posture: Posture | None
    pending: list[Proposal]
    # Whether changes were shown to a reviewer and are not settled yet.
    reviewing: bool


class PinStore:
    """Where a method takes `only`, it is limited to those subjects; empty means all."""

    def __init__(self, directory: Path | None = None) -> None:
        self.directory = (directory or state_dir() / "pins").expanduser().absolute()

    def path(self, key: str) -> Path:
        return self.directory / f"{file_stem(key)}{SUFFIX}"

    def keys(self) -> tuple[list[str], list[str]]:
        """The key of each pin set, and the fault of each file that cannot be read as one."""
        keys, faults = [], []
        for path in sorted(self.directory.glob(f"*{SUFFIX}")):
            try:
                keys.append(load_pins(path).server)
            except FourgateError as error:
                faults.append(str(error))
        return keys, faults

    def command(self, action: str, key: str) -> str:
        """The shell command that does `action` to this pin set."""
        words = ["fourgate", "pins", action, "--server", key]
        if self.directory != PinStore().directory:
            words += ["--pins", str(self.directory)]
        return shlex.join(words)

    def overview(self, key: str) -> Overview:
        pinset = self._files(key).read()
        tools = sorted(tool for tool in pinset.pins if tool is not None)
        instructions = bool(pinset.pins.get(None))
        return Overview(tools, instructions, pinset.posture, pinset.pending(), pinset.reviewing)

    def ledger(self, key: str) -> tuple[list[LedgerEntry], list[str]]:
        """The entries, oldest first, and the fault of each damaged line."""
        return self._files(key).ledger()

    def compare(self, key: str, tools: Sequence[Json], instructions: str | None) -> list[Proposal]:
        """How a complete list and the instructions differ from the pins. Writes nothing."""
        pinset = self._files(key).read()
        offered: dict[Subject, list[Json]] = {None: [] if instructions is None else [instructions]}
        for name, definitions in by_name(tools).items():
            if not storable(definitions):
                raise FourgateError(one_line(f'"{name}" is nested too deeply to pin.'))
            offered[name] = definitions
        subjects = sorted({*pinset.pins, *offered}, key=lambda tool: tool or "")
        proposals = (pinset.against_pin(tool, offered.get(tool, [])) for tool in subjects)
        return [proposal for proposal in proposals if proposal.changes]

    def show(self, key: str, only: Collection[Subject] = ()) -> list[Proposal]:
        """The pending changes, noted as the ones that the reviewer has been shown."""

        def note_shown(pinset: PinSet) -> list[Proposal]:
            proposals = _chosen(pinset, only)
            shown = {proposal.tool: proposal.offered for proposal in proposals}
            for tool in only or list(pinset.notes):
                pinset.note(tool, shown=shown.get(tool))
            pinset.reviewing = bool(pinset.pending()) and (pinset.reviewing or bool(shown))
            return proposals

        return self._files(key).edit(note_shown)

    def reviewed(self, key: str, only: Collection[Subject] = ()) -> list[Proposal]:
        """What `show` last gave for each pending change; with no review open, the changes."""
        pinset = self._files(key).read()
        pending = _chosen(pinset, only)
        if not pinset.reviewing:
            return pending
        shown = ((p.tool, pinset.noted(p.tool).shown) for p in pending)
        return [pinset.against_pin(tool, offered) for tool, offered in shown if offered is not None]

    def approve(self, key: str, proposals: Collection[Proposal]) -> None:
        """Pin exactly these. Whatever the server has offered since stays pending."""
        if any(proposal.ambiguous for proposal in proposals):
            raise FourgateError("A name that several tools share cannot be pinned.")

        def pin_all(pinset: PinSet) -> None:
            for proposal in proposals:
                tool = proposal.tool
                if (change := pinset.against_pin(tool, proposal.offered)).changes:
                    pinset.pin(change, Event.APPROVED)
                pinset.note(tool, shown=None)
                if same(pinset.noted(tool).pending, proposal.offered):
                    pinset.note(tool, pending=None)
            pinset.reviewing = pinset.reviewing and bool(pinset.pending())

        self._files(key).edit(pin_all)

    def revert(self, key: str, subjects: Collection[Subject]) -> list[Proposal]:
        """Go back to the previous pin of each subject, or of none if one of them has none."""

        def pin_previous(pinset: PinSet, tool: Subject) -> Proposal:
            if not (previous := pinset.noted(tool).previous):
                name = "the instructions" if tool is None else f'"{tool}"'
                raise FourgateError(one_line(f"No previous pin of {name}. Nothing was reverted."))
            proposal = pinset.against_pin(tool, [] if previous[-1] is None else previous[-1:])
            pinset.pin(proposal, Event.REVERTED)
            return proposal

        unique = dict.fromkeys(subjects)
        return self._files(key).edit(lambda pinset: [pin_previous(pinset, t) for t in unique])

    def record_passing_scan(self, key: str, definition: JsonObject) -> None:
        """Release an inconclusive change to exactly this definition, at the guard posture."""
        tool, scanned = definition["name"], fingerprint(definition)

        def note_scan(pinset: PinSet) -> None:
            if tool not in pinset.pins or pinset.noted(tool).scanned == scanned:
                return
            if (proposal := pinset.against_pin(tool, [definition])).changes:
                pinset.note(tool, scanned=scanned)
                pinset.record(Event.SCANNED, proposal)
                # Running guards watch the pin file alone.
                pinset.pins_changed = True

        self._files(key).edit(note_scan)

    def _files(self, key: str) -> PinFiles:
        return PinFiles(self.directory, key)


def _chosen(pinset: PinSet, only: Collection[Subject]) -> list[Proposal]:
    known = [tool for tool in (*pinset.pins, *pinset.notes) if tool is not None]
    for tool in only:
        if tool is not None and tool not in known:
            raise FourgateError(one_line(f'No tool is called "{tool}". {nearest(tool, known)}'))
    return [proposal for proposal in pinset.pending() if not only or proposal.tool in only]
