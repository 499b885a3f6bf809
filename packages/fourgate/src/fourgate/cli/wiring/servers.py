"""Finding the servers that the clients start."""

import hashlib
import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from os.path import realpath
from pathlib import Path

from fourgate.cli.wiring import documents, remote
from fourgate.cli.wiring.clients import CLAUDE_CODE, CLIENTS, Client, Unfit, recognise
from fourgate.cli.wiring.documents import Document, Keys
from fourgate.cli.wiring.environment import expanded, is_unfilled, variables_of
from fourgate.cli.wiring.launch import Launch
from fourgate.cli.wiring.places import Place, known_places
from fourgate.cli.wiring.plugins import Plugin, enabled_plugins
from fourgate.cli.wiring.store import all_receipts, read_receipt
from fourgate.core import ConfigError, JsonObject


@dataclass(frozen=True)
class Choice:
    """Which files and servers. None named means all."""

    configs: tuple[Path, ...] = ()
    client: Client | None = None
    servers: tuple[str, ...] = ()


@dataclass(frozen=True)
class Server:
    """One entry of a client's config, or of a plugin's."""

    client: Client
    path: Path
    keys: Keys
    entry: JsonObject  # in the usual spelling
    source: Document | Plugin
    project: Path | None = None  # the folder that it is for, unless it is for every folder

    @property
    def name(self) -> str:
        return self.keys[-1]

    @property
    def plugin(self) -> str | None:
        """The plugin or extension that brought it, in words."""
        return self.source.title if isinstance(self.source, Plugin) else None

    @property
    def folder(self) -> Path:
        """The folder that its client would be working in."""
        return self.project or Path.cwd()

    @property
    def is_disabled(self) -> bool:
        return self.entry.get("enabled") is False or self.entry.get("disabled") is True

    @property
    def only_adjusts(self) -> bool:
        """Whether it is no server itself, but settings for one that another file defines."""
        defines = {"command", "args", *remote.keys_of(self.client)}.intersection(self.entry)
        return self.client.merges_entries and not defines

    @cached_property
    def label(self) -> str:
        """From the entry's place alone, so that it outlasts a change of command."""
        place = json.dumps([realpath(self.path), *self.keys])
        slug = re.sub("[^A-Za-z0-9_]+", "-", self.name)[:55].strip("-") or "server"
        return f"{slug}-{hashlib.sha256(place.encode()).hexdigest()[:8]}"

    @cached_property
    def guard(self) -> Launch | None:
        """How it runs the guard, if it does so in a way that can be read."""
        with suppress(Unfit):
            return Launch.of(self.entry)
        return None

    @property
    def is_users_own(self) -> bool:
        """False for what came with a plugin or a project, and that this user has not wired."""
        if self.plugin:
            return False
        return not self.project or self.keys[0] == "projects" or bool(read_receipt(self.label))

    def filled_in(self, word: str) -> str:
        return expanded(word, self.folder)

    @property
    def environment(self) -> dict[str, str]:
        """What its client would give the program, if it were started from this shell."""
        own = variables_of(self.entry, self.folder)
        return {**os.environ, **{name: v for name, v in own.items() if not is_unfilled(v)}}

    @property
    def names(self) -> list[str]:
        """What it can be chosen by."""
        written = self.guard.label if self.guard else None
        return [self.name, self.label, written or self.label]


def find_servers(choice: Choice) -> tuple[list[Server], list[str]]:
    """Every server in the chosen files, and the fault of each file that cannot be used."""
    if choice.configs:
        return servers_in(_given(choice.client, path) for path in choice.configs)
    servers, faults = servers_in(p for p in known_places() if choice.client in (None, p.client))
    servers = [server for server in servers if not server.only_adjusts]
    # Claude Code gives a plugin's server a longer name. Elsewhere an entry replaces its namesake.
    taken = {(s.client, s.name) for s in servers if s.client is not CLAUDE_CODE}
    servers += [
        server
        for server in plugin_servers()
        if choice.client in (None, server.client) and (server.client, server.name) not in taken
    ]
    return servers, faults


def every_server() -> tuple[list[Server], list[str]]:
    """Those found from the current folder, and those that were wired from another."""
    servers, faults = find_servers(Choice())
    found = {server.label for server in servers}
    elsewhere, _ = servers_in(
        Place(CLIENTS.get(receipt.client), Path(receipt.config), _path(receipt.project))
        for label, receipt in all_receipts().items()
        if receipt.config and label not in found
    )
    return servers + [each for each in elsewhere if each.guard and each.label not in found], faults


def servers_in(places: Iterable[Place]) -> tuple[list[Server], list[str]]:
    servers, faults, seen = [], [], set()
    for given, path, project in places:
        if realpath(path) in seen:
            continue
        seen.add(realpath(path))
        try:
            document = documents.load(path)
        except ConfigError as error:
            faults.append(str(error))
            continue
        client = given or recognise(path, document.value)
        for keys, entry in documents.entries_in(document.value, client.key):
            folder = Path(keys[1]) if keys[0] == "projects" else project
            servers.append(Server(client, path, keys, client.read(entry), document, folder))
    return servers, faults


def plugin_servers() -> Iterator[Server]:
    for plugin in enabled_plugins():
        for path, name, entry in plugin.servers():
            yield Server(plugin.client, path, (name,), entry, plugin)


def _given(client: Client | None, path: Path) -> Place:
    """A file in a folder such as .vscode is for the project that holds that folder."""
    folder = path.absolute().parent
    return Place(client, path.absolute(), folder.parent if folder.name[:1] == "." else folder)


def _path(text: str) -> Path | None:
    return Path(text) if text else None
