"""`fourgate review`: go through all that awaits a person, on every server."""

import sys
from pathlib import Path

import click

from fourgate.cli import options
from fourgate.cli.agent_shell import refuse_agents
from fourgate.cli.pin_sets import choose_key, echo_faults
from fourgate.cli.review.items import Item
from fourgate.cli.review.learned_checks import learned_checks
from fourgate.cli.review.pin_changes import pin_changes
from fourgate.cli.review.session import Review
from fourgate.core import FourgateError
from fourgate.core.files import one_line
from fourgate.proxy.pins import PinStore

# Each is given a folder of pins and a server's key, and yields what awaits a person there.
SOURCES = (pin_changes, learned_checks)


@click.command("review")
@click.option("--server", metavar="KEY", help="Review only this server.")
@options.pins_option
def command(server: str | None, pins: Path | None) -> None:
    """Read and approve what awaits a person, worst first. Exits 1 if anything is left."""
    store = PinStore(pins)
    refuse_agents(store.review_command())
    if not has_terminal():
        raise FourgateError(
            "review needs a terminal. In a script, use `fourgate pins diff` and then "
            "`fourgate pins approve --yes`."
        )
    keys, faults = ([choose_key(store, server)], []) if server else store.keys()
    items: list[Item] = []
    for key in keys:
        try:
            items += (item for source in SOURCES for item in source(store, key))
        except FourgateError as error:
            faults.append(str(error))
    left = Review(items).run() if items else 0
    if not (items or faults):
        click.echo(f"Nothing to review in {one_line(str(store.directory))}.")
        click.echo("A frozen guard records nothing. `fourgate pins add` brings up what it holds.")
    echo_faults(faults)
    sys.exit(2 if faults else 1 if left else 0)


def has_terminal() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty()
