"""Entries that are fine alone, but that another entry or a plugin makes unsafe to wire."""

from collections.abc import Iterator, Mapping
from itertools import combinations

from fourgate.cli.wiring import remote
from fourgate.cli.wiring.clients import CLAUDE_CODE, CODEX, Client, Unfit
from fourgate.cli.wiring.environment import expanded
from fourgate.cli.wiring.launch import REMOTE_FLAGS, Launch, words_of
from fourgate.cli.wiring.places import codex_projects, known_places
from fourgate.cli.wiring.plugins import Plugin
from fourgate.cli.wiring.servers import Server, plugin_servers, servers_in
from fourgate.core import JsonObject


def twins(servers: list[Server]) -> dict[str, str]:
    """By label, why wiring an entry would bring out an unguarded copy of its server.

    Claude Code hides a plugin's server for as long as an entry has the same command or URL.
    """
    hidden = {
        _address(each): each.plugin for each in plugin_servers() if each.client is CLAUDE_CODE
    }
    return {
        server.label: f"the {plugin} has the same server, which would then run unguarded beside "
        "it. Disable that plugin first"
        for server in servers
        if server.client is CLAUDE_CODE and not server.plugin
        if (plugin := hidden.get(_address(server)))
    }


def _address(server: Server) -> tuple[str, ...]:
    root = str(server.source.folder) if isinstance(server.source, Plugin) else ""
    try:
        words = words_of(server.entry) or [str(server.entry.get("url"))]
    except Unfit:
        return (server.label,)
    return tuple(expanded(word, server.folder, CLAUDE_PLUGIN_ROOT=root) for word in words)


def layered(servers: list[Server]) -> list[tuple[Server, Server]]:
    """Each pair of entries that a client merges into one: the lower, and the one laid over it."""
    merging = {server.client for server in servers if server.client.merges_entries}
    places = [*known_places(), *(codex_projects() if CODEX in merging else [])]
    around, _ = servers_in(place for place in places if place.client in merging)
    labels = {server.label for server in around}
    around += [s for s in servers if s.label not in labels and not s.plugin]
    around.sort(key=lambda server: len(server.project.parts) if server.project else 0)
    return [
        (lower, upper)
        for lower, upper in combinations((s for s in around if s.client in merging), 2)
        if (lower.client, lower.name) == (upper.client, upper.name)
        and (not lower.project or upper.folder.is_relative_to(lower.project))
    ]


def broken_layers(
    pairs: list[tuple[Server, Server]], changed: Mapping[str, JsonObject]
) -> Iterator[tuple[str, str]]:
    """The label of each entry in a pair that would reach another server once `changed`, and why."""
    for lower, upper in pairs:
        before = _merged(lower.entry, upper.entry)
        after = _merged(*(changed.get(each.label, each.entry) for each in (lower, upper)))
        if _reached(lower.client, before) != _reached(lower.client, after):
            mend = "Give each a whole command and args or a name of its own, and wire both"
            for one, other in [(lower, upper), (upper, lower)]:
                yield (
                    one.label,
                    f"{one.client.title} merges it with the entry in {other.path}. {mend}",
                )


def _merged(lower: JsonObject, upper: JsonObject) -> JsonObject:
    both = [key for key in upper if all(isinstance(e.get(key), dict) for e in (lower, upper))]
    return lower | upper | {key: lower[key] | upper[key] for key in both}


def _reached(client: Client, entry: JsonObject) -> object:
    """The server that an entry leads to, whether or not a guard stands in between."""
    try:
        if "command" not in entry:
            return remote.to_flags(client, entry)
        if mixed := {*remote.keys_of(client)}.intersection(entry) - {"type"}:
            return mixed
        if launch := Launch.of(entry):
            return [*launch.server] or launch.only(*REMOTE_FLAGS)
        return words_of(entry)
    except Unfit as reason:
        return str(reason)
