"""The state of every server, as `fourgate status` shows it."""

import re
import shlex
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from fourgate.cli.overview.guards import Guard, Tools, guards_of, tools_of
from fourgate.cli.overview.history import History, StandingDoubt, is_recent
from fourgate.cli.wiring import GuardedIndirectly, Server, Unfit, every_server, obstacles, with_pack
from fourgate.core import FourgateError, Status
from fourgate.proxy.pins import PinStore
from fourgate.report import LoggedCall
from fourgate.verify import packs_that_fit


@dataclass
class Standing:
    """How things stand with one server."""

    name: str
    server: Server | None = None  # None for a guard that no config is known to start
    guard: Guard | None = None
    obstacle: Unfit | None = None  # why `wire` would leave it alone
    pack_obstacle: Unfit | None = None  # what to mend before `wire` can add the pack that fits
    tools: Tools = field(default_factory=Tools)
    checks: Counter[Status] = field(default_factory=Counter)
    failures: list[LoggedCall] = field(default_factory=list)  # recent or unseen, newest first
    unseen: list[LoggedCall] = field(default_factory=list)
    doubts: list[StandingDoubt] = field(default_factory=list)
    # The next command for each matter that is due: guard, verify, review, failures or unknowns.
    next: dict[str, str] = field(default_factory=dict)

    @property
    def is_guarded(self) -> bool:
        indirectly = isinstance(self.obstacle, GuardedIndirectly)
        return self.guard is not None or self.server is None or indirectly

    @property
    def awaits_a_person(self) -> bool:
        return bool(self.tools.held or self.unseen)


def survey() -> tuple[list[Standing], list[str]]:
    """Each server's standing, and the fault of each file that could not be read."""
    servers, faults = every_server()
    guards = {guard.server.label: guard for guard in guards_of(servers)}
    history, left_alone = History([*guards.values()]), obstacles(servers)
    names = Counter(server.name for server in servers)
    standings = []
    for server in servers:
        standing = Standing(server.name, server, guards.get(server.label))
        wire = _wire_command(server, name_is_unique=names[server.name] == 1)
        if guard := standing.guard:
            standing.tools = tools_of(guard)
            _add_verification_advice(standing, guard, wire)
        elif obstacle := left_alone.get(server.label):
            standing.obstacle = obstacle
        elif not server.is_disabled:
            standing.next["guard"] = wire
        # An entry that was unwired leaves its FAILs behind.
        _add_history(standing, guard.label if guard else server.label, history)
        _add_review_advice(standing, guard.pins if guard else PinStore())
        standings.append(standing)
    known = {name for guard in guards.values() for name in (guard.label, guard.key)}
    known.update(server.label for server in servers)
    return standings + _strays(known, history), faults + history.faults


def _strays(known: set[str], history: History) -> list[Standing]:
    """Guards that were started in some other way, if they have something for a person."""
    store, strays = PinStore(), []
    pinned, _ = store.keys()
    for label in sorted({*pinned, *(call.server for call in history.failures)} - known):
        standing = Standing(label)
        with suppress(FourgateError):
            standing.tools.held = store.overview(label).held
        _add_history(standing, label, history)
        _add_review_advice(standing, store)
        strays.append(standing)
    return [standing for standing in strays if standing.awaits_a_person]


def _add_history(standing: Standing, label: str, history: History) -> None:
    failures = [call for call in history.failures if call.server == label]
    standing.unseen = [call for call in failures if history.is_unseen(call)]
    standing.failures = [call for call in failures if is_recent(call) or history.is_unseen(call)]
    if standing.failures:
        only = standing.failures[0].call_id if len(standing.failures) == 1 else None
        standing.next["failures"] = shlex.join(["fourgate", "failures", *filter(None, [only])])
    if standing.guard:
        standing.checks = Counter(call.status for call in history.latest(label))
        standing.doubts = history.standing_doubts(label)
    if standing.doubts:
        call_id = standing.doubts[0].latest.call_id
        has_evidence = call_id in history.evidence
        standing.next["unknowns"] = (
            shlex.join(["fourgate", "failures", str(call_id)])
            if has_evidence
            else "fourgate doctor"
        )


def _add_review_advice(standing: Standing, pins: PinStore) -> None:
    if standing.tools.held or standing.tools.reworded or standing.tools.unapproved:
        is_usual = pins.directory == PinStore().directory
        standing.next["review"] = "fourgate review" if is_usual else pins.review_command()


def _add_verification_advice(standing: Standing, guard: Guard, wire: str) -> None:
    if not (standing.tools.coverage and standing.tools.coverage.unverified):
        return
    packs = [] if guard.values("--pack") else packs_that_fit(guard.target, guard.server.folder)
    if packs:
        standing.next["verify"] = f"{wire} --pack {shlex.quote(packs[0])}"
        try:
            with_pack(guard.server, guard.launch, packs[0])
        except Unfit as obstacle:
            standing.pack_obstacle = obstacle
    elif "--learn" not in guard.launch.flags:
        standing.next["verify"] = f"{wire} --learn"
    else:
        standing.next["verify"] = f"{wire} --contracts FILE"


def _wire_command(server: Server, *, name_is_unique: bool) -> str:
    is_plain = name_is_unique and re.fullmatch(r"\w[\w.-]*", server.name)
    words = ["fourgate", "wire", server.name if is_plain else server.label]
    if server.keys[0] != "projects" and server.folder != Path.cwd():
        words += ["--config", str(server.path)]
    return shlex.join(words)
