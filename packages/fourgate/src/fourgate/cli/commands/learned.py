"""`fourgate learned`: show what `--learn` has found, and decide what it may do."""

from pathlib import Path

import click

from fourgate.cli import options
from fourgate.cli.agent_shell import refuse_agents
from fourgate.cli.pin_sets import choose_key, echo_faults, safe_name
from fourgate.core import FourgateError
from fourgate.core.files import nearest, one_line
from fourgate.proxy.learning import LearnedStore
from fourgate.proxy.pins import PinStore

server_options = options.stacked(
    click.option("--server", metavar="KEY", help="The server. May be left out if there is one."),
    options.pins_option,
)


@click.group("learned")
def command() -> None:
    """Show, drop and export the checks that `--learn` has found. `review` approves them."""


@command.command("list")
@server_options
def list_(server: str | None, pins: Path | None) -> None:
    """Show each write tool's check in plain words, and the read tools that may be called."""
    store = PinStore(pins)
    keys, faults = ([choose_key(store, server)], []) if server else store.keys()
    stores = [LearnedStore(key, pins) for key in keys]
    stores = [learned for learned in stores if server or learned.path.exists()]
    for learned in stores:
        try:
            _echo(learned, store)
        except FourgateError as error:
            faults.append(str(error))
    if not (stores or faults):
        click.echo(f"Nothing has been learned in {one_line(str(store.directory))}. See --learn.")
    echo_faults(faults)
    click.get_current_context().exit(2 if faults else 0)


@command.command()
@server_options
@click.argument("tool")
def drop(server: str | None, pins: Path | None, tool: str) -> None:
    """Discard a write tool's check, and read nothing around that tool from now on."""
    refuse_agents("fourgate learned drop")
    _store_with(tool, server, pins).drop(tool)
    click.echo(f"Nothing will be read around {one_line(tool)}.")


@command.command()
@server_options
@click.argument("tool")
def strike(server: str | None, pins: Path | None, tool: str) -> None:
    """Never call this read tool, and discard the checks that use it."""
    _store_with(tool, server, pins).strike(tool)
    click.echo(f"{one_line(tool)} will not be called.")


@command.command()
@server_options
@click.argument("tool")
def reset(server: str | None, pins: Path | None, tool: str) -> None:
    """Start over with a tool: forget what was learned about it, and undo a drop or a strike."""
    refuse_agents("fourgate learned reset")
    _store_with(tool, server, pins).reset(tool)
    click.echo(f"Nothing is remembered about {one_line(tool)}.")


@command.command()
@server_options
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
def export(server: str | None, pins: Path | None, folder: Path) -> None:
    """Copy the finished checks, drops and strikes to a team's folder of pins."""
    path = LearnedStore(choose_key(PinStore(pins), server), pins).export(folder)
    click.echo(f"Wrote {one_line(str(path))}. A guard uses it with --learn and --pins.")


def _store_with(tool: str, server: str | None, pins: Path | None) -> LearnedStore:
    store = PinStore(pins)
    key = choose_key(store, server)
    if tool not in (tools := store.overview(key).tools):
        raise FourgateError(f'{key} has no tool "{tool}". {nearest(tool, tools)}')
    return LearnedStore(key, pins)


def _echo(learned: LearnedStore, store: PinStore) -> None:
    file = learned.read()
    reads = file.reads_among(store.overview(learned.server).definitions)
    lines = [f"{learned.server} ({learned.path})"]
    lines += (f"  {name} [{each.stage}]: {each.summary()}" for name, each in file.tools.items())
    lines.append(f"  may call: {', '.join(str(safe_name(name)) for name in reads) or 'no tool'}")
    if file.struck:
        lines.append(f"  struck: {', '.join(file.struck)}")
    if any(lesson.stage == "learned" for lesson in file.tools.values()):
        lines.append(f"  To let a check change replies in enforce: {store.review_command()}")
    click.echo("\n".join(map(one_line, lines)))
