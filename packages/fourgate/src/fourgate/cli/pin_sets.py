"""Choosing a pin set, and showing its changes to the person who reviews them."""

from collections.abc import Iterable

import click

from fourgate.cli.agent_shell import in_agent_shell
from fourgate.cli.changes import echo_lines
from fourgate.core import FourgateError
from fourgate.core.drift import ChangeKind, Line, Span, is_sentence
from fourgate.core.files import one_line
from fourgate.proxy.pins import PinStore, Proposal, Subject, title_of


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


def safe_name(tool: Subject) -> Subject:
    """Even a tool's name can be a sentence, which an agent must not read."""
    return "(name withheld)" if is_sentence(tool or "") and in_agent_shell() else tool


def title(tool: Subject) -> str:
    return title_of(safe_name(tool))


def echo_proposal(proposal: Proposal, verdict: str = "") -> None:
    """Under an agent's shell, only the kinds: paths and witnesses hold the server's text too."""
    echo_lines([Line(0, (Span(f"{title(proposal.tool)} {verdict}".rstrip(), "title"),))])
    if in_agent_shell():
        kinds = [f"{kind} ({kind.risk})" for kind in proposal.kinds] or ["new wording"]
        click.echo(f"  {', '.join(kinds)}. The text is withheld from an agent's shell.")
    else:
        echo_lines(proposal.describe())


def echo_summary(tool: Subject, kinds: Iterable[ChangeKind], verdict: str) -> None:
    click.echo(f"{title(tool)} {verdict}: {', '.join(kinds) or 'new wording'}")


def echo_faults(faults: Iterable[str]) -> None:
    for fault in faults:
        click.echo(f"fourgate: {one_line(fault)}", err=True)
