"""What `wire` and `unwire` share: choose, show, ask, write."""

import sys
from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from fourgate.cli.layout import counted
from fourgate.cli.options import PATH
from fourgate.cli.wiring import offers, store
from fourgate.cli.wiring.clients import CLIENTS
from fourgate.cli.wiring.documents import Document
from fourgate.cli.wiring.plan import Step, plan
from fourgate.cli.wiring.preview import show
from fourgate.cli.wiring.servers import Choice, Server, find_servers
from fourgate.cli.wiring.wishes import Wishes
from fourgate.core import FourgateError
from fourgate.core.files import one_line, visible


def choice_options(function: Callable[..., Any]) -> Callable[..., Any]:
    """Give the command a `choice`, `yes` and `dry_run`."""

    @click.argument("servers", nargs=-1, metavar="[SERVER]...")
    @click.option(
        "--config",
        "configs",
        type=PATH,
        multiple=True,
        help="A client's config file. Repeatable.  [default: every one found]",
    )
    @click.option(
        "--client",
        type=click.Choice([*CLIENTS]),
        help="Only this client's files. With --config: whose file it is.",
    )
    @click.option("--yes", "-y", is_flag=True, help="Write without asking.")
    @click.option("--dry-run", is_flag=True, help="Show the change, and write nothing.")
    @wraps(function)
    def with_choice(*, configs: Any, client: Any, servers: Any, **options: Any) -> Any:
        return function(choice=Choice(configs, CLIENTS.get(client), servers), **options)

    return with_choice


def carry_out(choice: Choice, wishes: Wishes | None, *, yes: bool, dry_run: bool) -> None:
    """Wire the chosen servers, or unwire them if there are no `wishes`."""
    servers, faults = _servers_for(choice)
    steps = plan(servers, choice.servers, wishes)
    if wishes and not (yes or dry_run) and sys.stdin.isatty():
        wishes = offers.offer_learning(steps, wishes)
        steps = plan(servers, choice.servers, wishes)
    show(steps, wiring=wishes is not None)
    count = counted(sum(step.changes for step in steps), "server")
    if not any(step.changes for step in steps):
        click.echo("Nothing to change.")
    elif dry_run:
        click.echo(f"Dry run: {count} would change. Nothing was written.")
    else:
        if not yes:
            _confirm(f"{'Wire' if wishes else 'Unwire'} {count}?")
        if not_signed_in := dict(offers.sign_in(steps, {*choice.servers}, ask=not yes)):
            steps = plan(servers, choice.servers, wishes, not_signed_in)
            show([step for step in steps if step.server.label in not_signed_in], wiring=True)
        _write([step for step in steps if step.changes], wiring=wishes is not None)
    if faults:
        sys.exit(2)
    if choice.servers and any(step.unfit for step in steps):
        sys.exit(1)


def _confirm(question: str) -> None:
    try:
        agreed = click.confirm(question)
    except click.Abort:
        if not sys.stdin.isatty():
            click.echo("\nNo answer came. To write without being asked, give --yes.", err=True)
        raise
    if not agreed:
        raise click.Abort


def _servers_for(choice: Choice) -> tuple[list[Server], list[str]]:
    """A broken file stops the command only if it was named, or if no other has a server."""
    servers, faults = find_servers(choice)
    if faults and (choice.configs or not servers):
        raise FourgateError("\n".join(faults))
    if not servers:
        where = ", ".join(map(str, choice.configs)) or "any client's config"
        raise FourgateError(f"no MCP server in {where}. Name a file that has one with --config.")
    for fault in faults:
        click.echo(f"fourgate: {visible(fault)}", err=True)
    return servers, faults


def _write(changes: list[Step], *, wiring: bool) -> None:
    files: dict[Document, dict[str, store.Receipt | None]] = {}
    for step in changes:
        assert isinstance(step.server.source, Document)
        files.setdefault(step.server.source, {})[step.server.label] = step.receipt
    for document in files:
        store.check_writable(document)
    for document, receipts in files.items():
        click.echo(one_line(f"Wrote {document.path} (backup: {store.save(document, receipts)})"))
    if files:
        click.echo("Restart the client." + (" Later: fourgate status" if wiring else ""))
