"""Choosing a pin set, and showing its changes to the person who reviews them."""

import json
from collections.abc import Iterable

import click

from fourgate.cli.changes import echo_changes, shown
from fourgate.core import FourgateError, Json, one_line
from fourgate.core.drift import ChangeKind
from fourgate.proxy.pins import PinStore, Proposal, Subject

# When these say nothing of what the definition holds, the reviewer is given all of it.
_OPAQUE = {ChangeKind.DUPLICATE_TOOL, ChangeKind.INTERNAL_ERROR, ChangeKind.DEEP_SCHEMA_UNDIFFABLE}


def choose_key(store: PinStore, server: str | None, *, to_review: bool = False) -> str:
    """`server`, or the only pin set. `to_review` also accepts the only one with changes."""
    if server and store.path(server).exists():
        return server
    keys, faults = store.keys()
    if not server:
        if faults:
            raise FourgateError("\n".join(faults))
        overviews = {key: store.overview(key) for key in keys if to_review}
        waiting = [key for key, found in overviews.items() if found.pending or found.reviewing]
        if len(choices := waiting or keys) == 1:
            return choices[0]
    if not keys:
        raise FourgateError(
            f"{store.directory}: no pins here. A guard pins a server on first use, and so does "
            "`fourgate pins add -- CMD`. Name another folder with --pins."
        )
    fault = f'No pin set is called "{one_line(server)}"' if server else "There are several pin sets"
    raise FourgateError(f"{fault}. Choose one with --server: {', '.join(map(one_line, keys))}.")


def choose_subjects(tools: Iterable[str], instructions: bool) -> list[Subject]:
    return [*tools, None] if instructions else [*tools]


def title(tool: Subject) -> str:
    """Tools are quoted, so that no name can pass for the instructions or for Fourgate's words."""
    return "instructions" if tool is None else f"tool {_quoted(tool)}"


def echo_proposal(proposal: Proposal, verdict: str = "") -> None:
    click.secho(f"{title(proposal.tool)} {verdict}".rstrip(), bold=True)
    old, new = (None, None) if proposal.tool is None else (proposal.pinned, proposal.definition)
    echo_changes(old, new, proposal.changes)
    if any(change.kind in _OPAQUE and change.after is None for change in proposal.changes):
        for definition in proposal.offered:
            click.secho(f"    + {_quoted(definition)}", fg="green")


def echo_summary(tool: Subject, kinds: Iterable[ChangeKind], verdict: str) -> None:
    click.echo(f"{title(tool)} {verdict}: {', '.join(kinds)}")


def echo_faults(faults: Iterable[str]) -> None:
    for fault in faults:
        click.echo(f"fourgate: {one_line(fault)}", err=True)


def _quoted(value: Json) -> str:
    return shown(json.dumps(value, ensure_ascii=False))
