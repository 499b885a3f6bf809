"""What `wire` and `unwire` share: choose, show, ask, write."""

import sys
from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from fourgate.cli.options import PATH
from fourgate.cli.wiring import offers, store
from fourgate.cli.wiring.clients import CLIENTS
from fourgate.cli.wiring.documents import Document
from fourgate.cli.wiring.plan import Step, plan
from fourgate.cli.wiring.preview import show
from fourgate.cli.wiring.servers import Choice, find_servers
from fourgate.cli.wiring.wishes import Wishes
from fourgate.core import FourgateError, one_line, visible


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
    servers, faults = find_servers(choice)
    if faults and (choice.configs or not servers):
        raise FourgateError("\n".join(faults))
    if not servers:
        where = ", ".join(map(str, choice.configs)) or "any client's config"
        raise FourgateError(f"no MCP server in {where}. Name a file that has one with --config.")
    for fault in faults:
        click.echo(f"fourgate: {visible(fault)}", err=True)
    steps = plan(servers, choice.servers, wishes)
    if wishes and not (yes or dry_run) and sys.stdin.isatty():
        steps = plan(servers, choice.servers, offers.ask(steps, wishes))
    show(steps, wiring=wishes is not None)
    changes = [step for step in steps if step.changes]
    count = f"{len(changes)} server{'' if len(changes) == 1 else 's'}"
    if not changes:
        click.echo("Nothing to change.")
    elif dry_run:
        click.echo(f"Dry run: {count} would change. Nothing was written.")
    else:
        if not yes:
            click.confirm(f"{'Wire' if wishes else 'Unwire'} {count}?", abort=True)
        _write(changes)
        click.echo(
            "Restart the client." + (" Then see what is guarded: fourgate status" if wishes else "")
        )
    if faults:
        sys.exit(2)
    if choice.servers and any(step.unfit for step in steps):
        sys.exit(1)


def _write(changes: list[Step]) -> None:
    files: dict[Document, dict[str, store.Receipt | None]] = {}
    for step in changes:
        assert isinstance(step.server.source, Document)
        files.setdefault(step.server.source, {})[step.server.label] = step.receipt
    for document in files:
        store.check_writable(document)
    for document, receipts in files.items():
        click.echo(one_line(f"Wrote {document.path} (backup: {store.save(document, receipts)})"))
