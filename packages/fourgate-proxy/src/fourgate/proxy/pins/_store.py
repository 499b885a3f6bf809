"""A folder of pin sets, and what a reviewer can do with them."""

import os
import shlex
import subprocess
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from fourgate.core import ConfigError, FourgateError, Json, JsonObject
from fourgate.core.drift import Posture, by_name, is_sentence
from fourgate.core.files import MIB, nearest, one_line, read_file, write_atomically
from fourgate.proxy.pins._files import REVIEW_FOLDER, SUFFIX, PinFiles, Unwritable, load_pins
from fourgate.proxy.pins._formats import Event, How, LedgerEntry, storable
from fourgate.proxy.pins._names import command_line_key, file_stem, fingerprint, pin_key
from fourgate.proxy.pins._pinset import PinSet
from fourgate.proxy.pins._proposals import Proposal, Subject
from fourgate.system import state_dir


class Overview(NamedTuple):
    """What is pinned for one server, and what awaits a person."""

    tools: list[str]
    has_instructions: bool
    # The posture of the guard that started last.
    posture: Posture | None
    pending: list[Proposal]
    # Whether changes were shown to a reviewer and are not settled yet.
    reviewing: bool
    # The pinned definition of each tool that the server is not known to have dropped.
    definitions: dict[str, JsonObject]

    @property
    def held(self) -> list[Proposal]:
        """The pending changes that hold calls, or the instructions, at the posture last used."""
        return [p for p in self.pending if p.is_held(self.posture or Posture.GUARD)]

    @property
    def withheld(self) -> list[Proposal]:
        """The pending changes that hold no call, and keep new sentences from the model."""
        posture = self.posture or Posture.GUARD
        shows_all = posture is Posture.MONITOR
        return [p for p in self.pending if p.withheld and not (shows_all or p.is_held(posture))]


class PinStore:
    """A folder of pin sets. A method's `only` limits it to those subjects; empty means all."""

    def __init__(self, directory: Path | None = None) -> None:
        self.directory = (directory or state_dir() / "pins").expanduser().absolute()

    def path(self, key: str) -> Path:
        return self.directory / f"{file_stem(key)}{SUFFIX}"

    def key_for(
        self,
        label: str | None,
        launch: Sequence[str],
        cwd: Path | None = None,
        *,
        adopt: bool = False,
    ) -> str:
        """The key of a server's pins here: its `pin_key`, or that of pins from release 0.4.0.

        Those were named after a whole command line. With `adopt`, a link to them is left, so that
        they are still found when the server's version or arguments change.
        """
        key = pin_key(label, launch, cwd)
        if label:
            return key
        link = self.directory / REVIEW_FOLDER / f"{key}.adopted"
        if os.access(self.path(old_key := command_line_key(launch)), os.F_OK):
            with suppress(OSError, Unwritable):
                if adopt and not link.exists():
                    self._files(old_key).prepare()
                    write_atomically(link, old_key.encode(), mode=0o666)
            return old_key
        with suppress(OSError, ConfigError, UnicodeError):
            adopted = read_file(link, MIB).decode("ascii")
            if not self.path(key).exists() and self.path(adopted).exists():
                return adopted
        return key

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
        return _for_the_shell(words)

    def review_command(self) -> str:
        """It always names the folder, since a client may give a guard another environment."""
        return _for_the_shell(["fourgate", "review", "--pins", str(self.directory)])

    def overview(self, key: str) -> Overview:
        pinset = self._files(key).read()
        tools = sorted(tool for tool in pinset.pins if tool is not None)
        instructions = bool(pinset.trust(None).pin.definition)
        pending = pinset.pending()
        absent = {proposal.tool for proposal in pending if proposal.absent}
        present = {tool: pinset.pins[tool].definition for tool in tools if tool not in absent}
        return Overview(tools, instructions, pinset.posture, pending, pinset.reviewing, present)

    def ledger(self, key: str) -> Iterator[LedgerEntry | ConfigError]:
        """The entries, oldest first. A damaged line gives its fault in place of an entry."""
        return self._files(key).ledger()

    def compare(self, key: str, tools: Sequence[Json], instructions: str | None) -> list[Proposal]:
        """How a complete list and the instructions differ from the pins. Writes nothing."""
        pinset = self._files(key).read()
        offered: dict[Subject, list[Json]] = {None: [] if instructions is None else [instructions]}
        listed = by_name(tools)
        for name, definitions in listed.items():
            if not storable(definitions):
                raise FourgateError(one_line(f'"{name}" is nested too deeply to pin.'))
            offered[name] = definitions
        expected = pinset.expected_tools(listed) - pinset.optional
        subjects = sorted({*expected, *offered}, key=lambda tool: tool or "")
        proposals = (pinset.compare(tool, offered.get(tool, [])) for tool in subjects)
        return [proposal for proposal in proposals if proposal.changes]

    def pending(self, key: str, only: Collection[Subject] = ()) -> list[Proposal]:
        return _chosen(self._files(key).read(), only)

    def show(self, key: str, only: Collection[Subject] = ()) -> list[Proposal]:
        """The pending changes, noted as the ones that the reviewer has been shown."""

        def note_shown(pinset: PinSet) -> list[Proposal]:
            proposals = _chosen(pinset, only)
            shown = {proposal.tool: proposal.offered for proposal in proposals}
            for tool in only or list(pinset.notes):
                pinset.note(tool, shown=shown.get(tool))
            pinset.note_reviewing(bool(pinset.pending()) and (pinset.reviewing or bool(shown)))
            return proposals

        try:
            return self._files(key).edit(note_shown)
        except Unwritable:
            return self.pending(key, only)

    def reviewed(self, key: str, only: Collection[Subject] = ()) -> list[Proposal]:
        """What `show` last gave for each pending change; with no review open, the changes."""
        pinset = self._files(key).read()
        pending = _chosen(pinset, only)
        if not pinset.reviewing:
            return pending
        shown = ((p.tool, pinset.noted(p.tool).shown) for p in pending)
        return [pinset.compare(tool, offered) for tool, offered in shown if offered is not None]

    def approve(
        self, key: str, proposals: Collection[Proposal], how: How, *, forget: bool = False
    ) -> None:
        """Pin exactly these. Whatever the server has offered since stays pending.

        An absent tool becomes optional and keeps its pin, unless `forget` is set.
        """
        if any(proposal.ambiguous for proposal in proposals):
            raise FourgateError("A name that several tools share cannot be pinned.")

        def pin_all(pinset: PinSet) -> None:
            for proposal in proposals:
                tool = proposal.tool
                if (change := pinset.compare(tool, proposal.offered)).differs:
                    pinset.approve(change, how, forget=forget)
                pinset.note(tool, shown=None)
                if pinset.is_pending(proposal):
                    pinset.note(tool, pending=None)
            pinset.note_reviewing(pinset.reviewing and bool(pinset.pending()))

        self._files(key).edit(pin_all)

    def keep_wording(self, key: str, subjects: Collection[Subject], keep: bool, how: How) -> None:
        """Show these in their pinned words from now on, however the server rewords them."""

        def set_all(pinset: PinSet) -> None:
            for tool in subjects:
                pinset.set_keep_wording(tool, keep, how)

        self._files(key).edit(set_all)

    def revert(self, key: str, subjects: Collection[Subject]) -> list[Proposal]:
        """Go back to the previous pin of each subject. If one has none, nothing is reverted."""

        def pin_previous(pinset: PinSet, tool: Subject) -> Proposal:
            if (proposal := pinset.revert(tool)) is None:
                name = "the instructions" if tool is None else f'"{tool}"'
                raise FourgateError(one_line(f"No previous pin of {name}. Nothing was reverted."))
            return proposal

        unique = dict.fromkeys(subjects)
        return self._files(key).edit(lambda pinset: [pin_previous(pinset, t) for t in unique])

    def record_passing_scan(self, key: str, definition: JsonObject) -> None:
        """Release an inconclusive change to exactly this definition, at the guard posture."""
        tool, scanned = definition["name"], fingerprint(definition)

        def note_scan(pinset: PinSet) -> None:
            if tool not in pinset.pins or pinset.noted(tool).scanned == scanned:
                return
            if (proposal := pinset.compare(tool, [definition])).changes:
                pinset.note(tool, scanned=scanned)
                pinset.record(Event.SCANNED, proposal)
                # Running guards watch the pin file alone.
                pinset.pins_changed = True

        self._files(key).edit(note_scan)

    def _files(self, key: str) -> PinFiles:
        return PinFiles(self.directory, key)


def _for_the_shell(words: list[str]) -> str:
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


def _chosen(pinset: PinSet, only: Collection[Subject]) -> list[Proposal]:
    known = [tool for tool in (*pinset.pins, *pinset.notes) if tool is not None]
    for tool in only:
        if tool is not None and tool not in known:
            # An agent may be reading, and a name can be a sentence that awaits review.
            advice = nearest(tool, [name for name in known if not is_sentence(name)])
            raise FourgateError(one_line(f'No tool is called "{tool}". {advice}'))
    return [proposal for proposal in pinset.pending() if not only or proposal.tool in only]
