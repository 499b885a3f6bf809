"""What `wire` and `unwire` share: choose, show, ask, write."""

import re
import shlex
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from itertools import groupby
from typing import Any

import click

from fourgate.cli.options import PATH
from fourgate.cli.wiring import entries, store
from fourgate.cli.wiring.clients import CLIENTS, Unfit
from fourgate.cli.wiring.launch import Launch, spelled, words_of
from fourgate.cli.wiring.plan import Choice, Step, Wishes, find_servers, plan
from fourgate.core import FourgateError, JsonObject, one_line, visible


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
    steps = list(plan(servers, choice.servers, wishes))
    _show(steps, "already wired" if wishes else "not wired")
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
        click.echo("Restart the client." + (" Later: fourgate summary" if wishes else ""))
    if faults:
        sys.exit(2)
    if choice.servers and any(step.unfit for step in steps):
        sys.exit(1)


def _write(changes: list[Step]) -> None:
    files = {key: list(steps) for key, steps in groupby(changes, lambda s: s.server.document)}
    for document in files:
        store.check_writable(document)
    for document, steps in files.items():
        backup = store.save(document, {s.server.label: s.receipt for s in steps if s.receipt})
        click.echo(one_line(f"Wrote {document.path} (backup: {backup})"))


def _show(steps: list[Step], idle: str) -> None:
    for (path, client), group in groupby(
        steps, lambda step: (step.server.document.path, step.server.client)
    ):
        click.secho(one_line(f"{path} ({client.title})"), bold=True)
        for step in group:
            server = step.server
            name = server.name + (f" (project {server.keys[1]})" if len(server.keys) > 2 else "")
            state = f"left alone: {step.unfit}." if step.unfit else "" if step.changes else idle
            click.echo(one_line(f"  {name}: {state}".rstrip()))
            if step.changes:
                old, new = _outline(server.entry), _outline(step.entry)
                for sign, colour, lines, other in [
                    ("-", "red", old, new),
                    ("+", "green", new, old),
                ]:
                    for line in (line for line in lines if line not in other):
                        click.secho(one_line(f"    {sign} {line}"), fg=colour)
            for note in step.notes:
                click.echo(one_line(f"    note: {note}"))


def _outline(entry: JsonObject) -> list[str]:
    """An entry without its values: a secret may be in any argument, variable, header or URL."""
    launch = None
    with suppress(Unfit):  # a guard behind the guard is shown as any other program
        launch = Launch.of(entry)
    if launch:
        flags = {f: [*map(_origin, v)] if f == "--url" else v for f, v in launch.flags.items()}
        head = words_of(entry)[: words_of(entry).index("guard") + 1]
        server = f" -- {_program(launch.server)}" if launch.server else ""
        lines = [f"run {shlex.join([*head, *spelled(flags)])}{server}"]
    elif words := words_of(entry):
        lines = [f"run {_program(tuple(words))}"]
    else:
        lines = [f"connect to {_origin(str(entry.get('httpUrl', entry.get('url'))))}"]
    return lines + [f"pass {name} by name" for name in sorted(entries.variables_in(entry))]


def _program(words: tuple[str, ...]) -> str:
    name, _, rest = words[0].strip().partition(" ")
    hidden = f" [{len(words) - 1} more, unchanged]" if len(words) > 1 else ""
    return name + (" ..." if rest else "") + hidden


def _origin(url: str) -> str:
    return re.sub(r"(?s)(\w+://)?(?:[^/]*@)?([^/?#]*).*", r"\1\2/...", url, count=1)
