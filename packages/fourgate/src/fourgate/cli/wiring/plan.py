"""Which entries a command is about, and what it would do to each. Nothing is written here."""

import hashlib
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from os.path import commonprefix, realpath
from pathlib import Path

from fourgate.cli.wiring import documents, entries, remote
from fourgate.cli.wiring.clients import UNKNOWN, Client, Unfit, known_files, recognise
from fourgate.cli.wiring.documents import Document, Keys
from fourgate.cli.wiring.launch import Flags, Launch
from fourgate.cli.wiring.store import Receipt, read_receipt
from fourgate.core import ConfigError, FourgateError, JsonObject
from fourgate.proxy.pins import PinStore, state_dir


@dataclass(frozen=True)
class Choice:
    """Which files and servers. None named means all."""

    configs: tuple[Path, ...]
    client: Client | None
    servers: tuple[str, ...]


@dataclass(frozen=True)
class Wishes:
    """The guard's flags that were asked for: by server, and under None for all."""

    flags: Mapping[str | None, Flags]


@dataclass(frozen=True)
class Server:
    client: Client
    document: Document
    keys: Keys
    entry: JsonObject

    @property
    def name(self) -> str:
        return self.keys[-1]

    @cached_property
    def label(self) -> str:
        """From the entry's place alone, so that it outlasts a change of command."""
        place = json.dumps([realpath(self.document.path), *self.keys])
        slug = re.sub("[^A-Za-z0-9_]+", "-", self.name)[:55].strip("-") or "server"
        return f"{slug}-{hashlib.sha256(place.encode()).hexdigest()[:8]}"

    @cached_property
    def names(self) -> list[str]:
        """What it can be chosen by."""
        with suppress(Unfit):
            if (launch := Launch.of(self.entry)) and launch.label:
                return [self.name, self.label, launch.label]
        return [self.name, self.label]


@dataclass(frozen=True)
class Step:
    server: Server
    entry: JsonObject  # as it will be
    notes: list[str] = field(default_factory=list)
    receipt: Receipt | None = None
    unfit: str | None = None

    @property
    def changes(self) -> bool:
        return self.entry is not self.server.entry


def find_servers(choice: Choice) -> tuple[list[Server], list[str]]:
    """Every server in the chosen files, and the fault of each file that cannot be used."""
    files = [(choice.client, path.absolute()) for path in choice.configs] or [
        (client, path) for client, path in known_files() if choice.client in (None, client)
    ]
    servers, faults, seen = [], [], set()
    for given, path in files:
        if realpath(path) in seen:
            continue
        seen.add(realpath(path))
        try:
            document = documents.load(path)
        except ConfigError as error:
            faults.append(str(error))
            continue
        client = given or recognise(path, document.value)
        found = documents.entries_in(document.value, client.key)
        servers += [Server(client, document, keys, entry) for keys, entry in found]
    return servers, faults


def plan(servers: list[Server], chosen: tuple[str, ...], wishes: Wishes | None) -> Iterator[Step]:
    """Wire each chosen server, or unwire it if there are no `wishes`, in its document's text."""
    named = {*chosen, *(name for name in (wishes.flags if wishes else ()) if name is not None)}
    labels = {server.label for server in servers}
    _check_names(named, servers, chosen)
    for server in servers:
        if chosen and not set(chosen).intersection(server.names):
            continue
        is_named = bool(named.intersection(server.names))
        try:
            launch = Launch.of(server.entry)
            if launch and launch.by_hand and not is_named:
                raise Unfit("its guard was set up by hand. To change it, name it")
            if wishes:
                yield _wire(server, _wanted(server, launch, wishes, labels, is_named), launch)
            else:
                yield _unwire(server, launch) if launch else Step(server, server.entry)
        except Unfit as reason:
            yield Step(server, server.entry, unfit=str(reason))


def _check_names(named: set[str], servers: list[Server], chosen: tuple[str, ...]) -> None:
    if unknown := sorted(named.difference(*(server.names for server in servers))):
        found = ", ".join(sorted({server.name for server in servers})) or "none"
        raise FourgateError(f'no server is called "{unknown[0]}". Found: {found}.')
    reached = (server.names for server in servers if set(chosen).intersection(server.names))
    if chosen and (idle := sorted(named.difference(*reached))):
        raise FourgateError(f'"{idle[0]}" has a setting but is not chosen. Add it to the servers.')


def _wanted(
    server: Server, launch: Launch | None, wishes: Wishes, labels: set[str], named: bool
) -> Launch:
    """A wired entry keeps each setting that is not given again."""
    log = state_dir().absolute() / "logs" / f"{server.label}.jsonl"
    flags = {"--server": [server.label], "--log": [str(log)]}
    if launch is None:
        launch = entries.bare_launch(server.client, server.entry, named=named)
        # A client may withhold the variables that place the state folder.
        flags |= {"--pins": [str(PinStore(None).directory.absolute())]} | launch.flags
    elif launch.label != server.label and launch.label in labels:
        flags = launch.flags | flags  # a copy of another entry must not share its pins
    else:
        flags = dict(launch.flags)
    for name in [None, *server.names]:
        flags |= wishes.flags.get(name, {})
    return Launch(flags, launch.server)


def _wire(server: Server, wanted: Launch, current: Launch | None) -> Step:
    client, document, keys = server.client, server.document, server.keys
    bare, before = _bare(server, current) if current else (server.entry, document.passage(keys))
    credentials = entries.credentials(server.entry, wanted)
    entry = entries.wired(client, bare, wanted, credentials | wanted.remote_variables)
    had, has = entries.variables_in(bare), entries.variables_in(entry)
    notes = [_how_to_pass(client, name) for name in sorted(credentials - has)]
    if entry == server.entry:
        return Step(server, server.entry, notes)
    notes += [
        f"{name} is already in this entry. The guard withholds it from the server, so if the "
        "server needs it too, give the read-back a variable of its own."
        for name in sorted(credentials & had)
    ]
    after = document.patched(before, keys, entry)
    document.replace(keys, after)
    before, after = _differing(before, after)
    receipt = Receipt(
        passed=sorted(has - had),
        added=[key for key in entry if key not in bare],
        remote={} if wanted.server else {k: bare[k] for k in bare if k in remote.keys_of(client)},
        before=before,
        after=after,
    )
    return Step(server, entry, notes, receipt)


def _unwire(server: Server, launch: Launch) -> Step:
    entry, passage = _bare(server, launch)
    server.document.replace(server.keys, passage)
    notes = [
        f"{name} is a read-back credential, and the server will now get it. Remove it from the "
        "entry unless the server needs it."
        for name in sorted(entries.known_credentials(entry, launch) & entries.variables_in(entry))
    ]
    return Step(server, entry, notes)


def _bare(server: Server, launch: Launch) -> tuple[JsonObject, str]:
    """A wired entry without its guard, as a value and as a passage."""
    document, receipt = server.document, read_receipt(server.label)
    entry = entries.unwired(server.client, server.entry, launch, receipt)
    passage = document.passage(server.keys)
    patched = document.patched(passage, server.keys, entry)
    # The text from before the wiring has the original spelling. It is used if it says the same.
    if receipt and passage.count(receipt.after) == 1:
        restored = passage.replace(receipt.after, receipt.before)
        with suppress(ValueError):
            if document.meaning(restored) == document.meaning(patched):
                return entry, restored
    return entry, patched


def _differing(old: str, new: str) -> tuple[str, str]:
    """Both texts without the start and the end that they share."""
    start = len(commonprefix([old, new]))  # noqa: RUF071
    old, new = old[start:], new[start:]
    end = len(commonprefix([old[::-1], new[::-1]]))  # noqa: RUF071
    return old[: len(old) - end], new[: len(new) - end]


def _how_to_pass(client: Client, name: str) -> str:
    mend = "Name the client with --client" if client is UNKNOWN else 'Add it to the "env" by hand'
    return (
        f"{name} cannot be passed by name in {client.title}. {mend}; the guard withholds it from "
        "the server. Until then, the checks that need it are UNKNOWN."
    )
