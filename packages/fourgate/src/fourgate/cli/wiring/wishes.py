"""Which flags an entry's guard gets: those asked for, those it has, and those on by default."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from fourgate.cli.wiring import entries, oauth
from fourgate.cli.wiring.clients import Unfit
from fourgate.cli.wiring.launch import Flags, Launch
from fourgate.cli.wiring.servers import Server
from fourgate.cli.wiring.store import read_receipt
from fourgate.proxy import Remote
from fourgate.system import state_dir
from fourgate.verify import find_packs, packs_that_fit


@dataclass(frozen=True)
class Wishes:
    """The guard's flags that were asked for (by server, and under None for all), and refused."""

    flags: Mapping[str | None, Flags] = field(default_factory=dict)
    refused: frozenset[str] = frozenset()
    # Offered and not taken. Unlike a refusal, this takes the flag from no entry that has it.
    declined: frozenset[str] = frozenset()
    # Whether to sign in to servers that may need it. None means only to those that are named.
    sign_in: bool | None = None
    # For each entry that has not got them and has never refused them.
    defaults: Flags = field(default_factory=lambda: {"--evidence": [], "--notify": ["desktop"]})


class Wanted(NamedTuple):
    """How an entry is to run the guard."""

    launch: Launch
    refused: set[str]  # now or earlier, so that wiring again does not bring them back
    notes: list[str]
    sign_in: Remote | None  # what must work before the entry is changed


def wanted(server: Server, wishes: Wishes, labels: Collection[str], *, named: bool) -> Wanted:
    """A wired entry keeps each setting that is not given again. `labels` are those in use."""
    state, launch = state_dir().absolute(), server.guard
    own = {"--server": [server.label], "--log": [str(state / "logs" / f"{server.label}.jsonl")]}
    receipt = read_receipt(server.label) if launch else None
    refused = {*wishes.refused, *wishes.declined, *(receipt.refused if receipt else ())}
    by_hand = launch is not None and launch.by_hand
    sign_in = None
    if launch is None:
        launch = entries.bare_launch(server.client, server.entry, named=named)
        sign_in = _sign_in(server, launch, wishes, named)
        flags = own | launch.flags
    elif launch.label != server.label and launch.label in labels:
        flags = launch.flags | own  # a copy of another entry must not share its pins
    else:
        flags = dict(launch.flags)
    if not by_hand:
        # A client may withhold, and an entry may change, the variables that place that folder.
        flags.setdefault("--state", [str(state)])
        flags |= {f: v for f, v in wishes.defaults.items() if f not in flags and f not in refused}
    for name in [None, *server.names]:
        flags |= wishes.flags.get(name, {})
    launch = Launch({f: v for f, v in flags.items() if f not in wishes.refused}, launch.server)
    notes: list[str] = []
    if not (by_hand or "--pack" in flags or "--pack" in refused):
        launch, notes = _with_packs(server, launch)
    return Wanted(launch, refused - launch.flags.keys(), notes, sign_in)


def _sign_in(server: Server, launch: Launch, wishes: Wishes, named: bool) -> Remote | None:
    hosted = oauth.sign_in_for(server.client, server.entry, launch)
    if hosted is None or (named if wishes.sign_in is None else wishes.sign_in):
        return hosted
    if hosted.signed_in or (named and not oauth.asks_for_it(server.entry)):
        return None
    raise Unfit("it may rely on the client's own OAuth. To sign in, name it or give --sign-in")


def _with_packs(server: Server, launch: Launch) -> tuple[Launch, list[str]]:
    """Adds each pack that fits the server and with which the guard would start."""
    words = [*map(server.filled_in, launch.server)] or [launch.url]
    notes = []
    for name in packs_that_fit(words, server.folder):
        try:
            launch = with_pack(server, launch, name, trust_inputs=False)
        except Unfit as reason:
            notes.append(f"a pack fits, but is left out: {reason}, and wire again.")
    return launch, notes


def with_pack(server: Server, launch: Launch, name: str, *, trust_inputs: bool = True) -> Launch:
    """The launch with one more pack. Raises Unfit if the guard would not start with it."""
    packs = [*launch.flags.get("--pack", []), pack_for_client(name)]
    trial = Launch(launch.flags | {"--pack": packs}, launch.server)
    entries.credentials(server, trial, trust_inputs=trust_inputs)
    return trial


def pack_for_client(name: str) -> str:
    """A built-in pack by name, and any other by its path: a client has no FOURGATE_PACKS."""
    file = Path(name) if name.endswith(".json") else find_packs().get(name)
    return name if file is None or file == find_packs({}).get(name) else str(file.absolute())
