"""What an entry's guard is set up to do, read from its flags and from the files that it keeps."""

import shutil
from dataclasses import dataclass, field
from os.path import expanduser
from pathlib import Path

from fourgate.cli.wiring import Launch, Server
from fourgate.core import FourgateError, Pack, load_contracts
from fourgate.core.files import load_document
from fourgate.core.tools import Coverage
from fourgate.proxy.learning import LearnedStore
from fourgate.proxy.pins import PinStore, Proposal
from fourgate.system import state_dir
from fourgate.verify import pack_file


@dataclass(frozen=True)
class Guard:
    """The guard of one wired entry."""

    server: Server
    launch: Launch

    @property
    def label(self) -> str:
        """Its name in logs and evidence."""
        return self.launch.label or "server"

    @property
    def log(self) -> Path | None:
        return self._path("--log")

    @property
    def state(self) -> Path:
        return self._path("--state") or state_dir()

    @property
    def pins(self) -> PinStore:
        return PinStore(self._path("--pins") or self.state / "pins")

    @property
    def command(self) -> tuple[str, ...]:
        """The server's, or nothing if it is remote."""
        return tuple(map(self.server.filled_in, self.launch.server))

    @property
    def target(self) -> list[str]:
        """The server's command, or its URL alone."""
        return [*self.command] or [self.launch.url]

    @property
    def key(self) -> str:
        return self.pins.key_for(self.launch.label, self.target, self.server.folder)

    def setting(self, flag: str, default: str) -> str:
        return (self.launch.flags.get(flag) or [default])[-1]

    def values(self, flag: str) -> list[str]:
        return [*map(self.server.filled_in, self.launch.flags.get(flag, []))]

    def _path(self, flag: str) -> Path | None:
        values = self.values(flag)
        return self.server.folder / expanduser(values[-1]) if values else None  # noqa: PTH111


@dataclass
class Tools:
    """What is known of a guarded server's tools."""

    coverage: Coverage | None = None  # None until they have been pinned
    held: list[Proposal] = field(default_factory=list)
    reworded: list[Proposal] = field(default_factory=list)  # working, but with the old words
    unapproved: list[str] = field(default_factory=list)  # learned checks that no person has seen
    may_call: list[str] | None = None  # the read tools, if the guard learns
    faults: list[str] = field(default_factory=list)


def guards_of(servers: list[Server]) -> list[Guard]:
    return [Guard(server, server.guard) for server in servers if server.guard]


def tools_of(guard: Guard) -> Tools:
    tools, key = Tools(), guard.key
    program = guard.server.filled_in(guard.server.entry["command"])
    if Path(program).is_absolute() and not shutil.which(program):
        tools.faults.append(f"{program} is gone, so the server cannot start. Wire it again.")
    try:
        overview = guard.pins.overview(key)
        tools.held, tools.reworded = overview.held, overview.withheld
        contracted, packed = _contracted(guard)
        learns = "--learn" in guard.launch.flags
        learned = LearnedStore(key, guard.pins.directory).read() if learns else None
    except FourgateError as error:
        tools.faults += str(error).splitlines()
        return tools
    if learned:
        tools.may_call = learned.reads_among(overview.definitions)
        tools.unapproved = [name for name, each in learned.tools.items() if each.stage == "learned"]
    if overview.definitions:
        checked = learned.checked_tools if learned else ()
        tools.coverage = Coverage.of(
            overview.definitions, contract=contracted, pack=packed, learned=checked
        )
    return tools


def _contracted(guard: Guard) -> tuple[set[str], set[str]]:
    """The tools of the guard's contracts, and those of its packs."""
    folder = guard.server.folder
    files = [load_contracts(folder / path) for path in guard.values("--contracts")]
    packs = [load_document(folder / pack_file(name), Pack) for name in guard.values("--pack")]
    return {t for file in files for t in file.tools}, {t for pack in packs for t in pack.tools}
