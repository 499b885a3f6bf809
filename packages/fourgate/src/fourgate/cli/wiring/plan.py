"""What a command would do to each entry. Nothing is written here."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from fourgate.cli.wiring import clashes, entries, remote, spelling
from fourgate.cli.wiring.clients import UNKNOWN, Unfit
from fourgate.cli.wiring.documents import Document
from fourgate.cli.wiring.environment import is_unfilled, names_in, variables_of
from fourgate.cli.wiring.launch import Launch
from fourgate.cli.wiring.plugins import Plugin
from fourgate.cli.wiring.servers import Server
from fourgate.cli.wiring.store import Receipt, read_receipt
from fourgate.cli.wiring.wishes import Wanted, Wishes, wanted
from fourgate.core import FourgateError, JsonObject
from fourgate.proxy import Remote


@dataclass(frozen=True)
class Step:
    """What would become of one entry."""

    server: Server
    entry: JsonObject  # as it will be
    notes: list[str] = field(default_factory=list)
    receipt: Receipt | None = None
    unfit: Unfit | None = None
    sign_in: Remote | None = None  # what must work before the entry is changed

    @property
    def changes(self) -> bool:
        return self.entry is not self.server.entry


def plan(
    servers: list[Server],
    chosen: tuple[str, ...],
    wishes: Wishes | None,
    barred: Mapping[str, str] | None = None,
) -> list[Step]:
    """Wire each chosen server, or unwire it if there are no `wishes`, in its document's text.

    `barred` has, by label, why an entry must be left alone.
    """
    named = {*chosen, *(name for name in (wishes.flags if wishes else ()) if name is not None)}
    _check_names(named, servers, chosen)
    barred = {**(barred or {}), **(clashes.twins(servers) if wishes else {})}
    layers = clashes.layered(servers) if wishes else []
    # Leaving one entry alone changes what the entries that are merged with it come to.
    while True:
        steps = list(_steps(servers, chosen, named, wishes, barred))
        changed = {step.server.label: step.entry for step in steps if step.changes}
        broken = dict(clashes.broken_layers(layers, changed))
        if broken.keys() <= barred.keys():
            return steps
        barred |= broken


def obstacles(servers: list[Server]) -> dict[str, Unfit]:
    """By label, why `wire` would leave an unguarded server alone."""
    unguarded = [server for server in servers if not server.guard]
    steps = plan(unguarded, (), Wishes(refused=frozenset(["--pack"]), sign_in=True))
    return {step.server.label: step.unfit for step in steps if step.unfit}


def _check_names(named: set[str], servers: list[Server], chosen: tuple[str, ...]) -> None:
    if unknown := sorted(named.difference(*(server.names for server in servers))):
        found = ", ".join(sorted({server.name for server in servers})) or "none"
        raise FourgateError(f'no server is called "{unknown[0]}". Found: {found}.')
    reached = (server.names for server in servers if set(chosen).intersection(server.names))
    if chosen and (idle := sorted(named.difference(*reached))):
        raise FourgateError(f'"{idle[0]}" has a setting but is not chosen. Add it to the servers.')


def _steps(
    servers: list[Server],
    chosen: tuple[str, ...],
    named: set[str],
    wishes: Wishes | None,
    barred: Mapping[str, str],
) -> Iterator[Step]:
    labels = {server.label for server in servers}
    for document in {s.source for s in servers if isinstance(s.source, Document)}:
        document.forget_changes()
    for server in servers:
        if chosen and not set(chosen).intersection(server.names):
            continue
        is_named = bool(named.intersection(server.names))
        try:
            launch = Launch.of(server.entry)
            if launch and launch.by_hand and not is_named:
                raise Unfit("its guard was set up by hand. To change it, name it")
            if server.label in barred:
                raise Unfit(barred[server.label])
            if wishes:
                document = _document_of(server)
                yield _wire(server, document, wanted(server, wishes, labels, named=is_named))
            else:
                yield _unwire(server, launch) if launch else Step(server, server.entry)
        except Unfit as reason:
            yield Step(server, server.entry, unfit=reason)


def _document_of(server: Server) -> Document:
    if isinstance(server.source, Plugin):
        raise Unfit(
            f"it belongs to the {server.source.title}, whose next update would undo the wiring. "
            "Disable that, and add the server as an entry of your own"
        )
    return server.source


def _wire(server: Server, document: Document, wish: Wanted) -> Step:
    client, keys, launch = server.client, server.keys, wish.launch
    bare, before = server.entry, document.passage(keys)
    if server.guard:
        bare, before = _bare(server, document, server.guard)
    credentials = entries.credentials(server, launch)
    entry = entries.wired(server, bare, launch, credentials)
    notes = [*wish.notes, *_missing_values(server, entry, credentials)]
    if entry == server.entry:
        return Step(server, server.entry, notes)
    notes += [
        f"{name} is already in this entry. The guard withholds it from the server, so if the "
        "server needs it too, give the read-back a variable of its own."
        for name in sorted(credentials.intersection(variables_of(bare, server.folder)))
    ]
    after = document.patched(before, keys, client.write(entry))
    document.replace(keys, after)
    taken = () if launch.server else [key for key in bare if key in remote.keys_of(client)]
    receipt = Receipt(
        client=client.name,
        config=str(server.path),
        project=str(server.project or ""),
        passed=sorted(names_in(entry) - names_in(bare)),
        added=[key for key in entry if key not in bare],
        refused=sorted(wish.refused),
        remote={key: spelling.URL if bare[key] == launch.url else bare[key] for key in taken},
        edits=spelling.edits_between(after, before, launch.url or spelling.URL),
    )
    return Step(server, entry, notes, receipt, sign_in=wish.sign_in)


def _missing_values(server: Server, entry: JsonObject, credentials: set[str]) -> Iterator[str]:
    """What the user must still do for the guard to get each of its own variables."""
    values = variables_of(entry, server.folder)
    for name in sorted(credentials):
        if name in values:
            if not is_unfilled(values[name]) or os.environ.get(name):
                continue
            mend = f"is not set here. Set it where {server.client.title} starts"
        elif "envFile" in entry:
            mend = "is not in the entry's envFile. Add it there"
        elif server.client is UNKNOWN:
            mend = "cannot be passed by name in an unknown client. Name the client with --client"
        else:
            mend = f'cannot be passed by name in {server.client.title}. Add it to the "env" by hand'
        yield f"{name} {mend}. Only the guard gets it, and without it a read-back is UNKNOWN."


def _unwire(server: Server, launch: Launch) -> Step:
    document = _document_of(server)
    entry, passage = _bare(server, document, launch)
    document.replace(server.keys, passage)
    left = entries.known_credentials(server, launch).intersection(
        variables_of(entry, server.folder)
    )
    notes = [
        f"{name} is a read-back credential, and the server will now get it. Remove it from the "
        "entry unless the server needs it."
        for name in sorted(left)
    ]
    return Step(server, entry, notes)


def _bare(server: Server, document: Document, launch: Launch) -> tuple[JsonObject, str]:
    """A wired entry without its guard, as a value and as a passage."""
    names_in(server.entry)  # refuses variables that are not in an object or a list
    receipt = read_receipt(server.label)
    entry = entries.unwired(server, launch, receipt)
    passage = document.passage(server.keys)
    patched = document.patched(passage, server.keys, server.client.write(entry))
    # The text from before the wiring has the original spelling. It is used if it says the same.
    for restored in spelling.undone(
        passage, receipt.edits if receipt else [], launch.url or spelling.URL
    ):
        with suppress(ValueError):
            if document.meaning(restored) == document.meaning(patched):
                return entry, restored
    return entry, patched
