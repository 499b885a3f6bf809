"""`fourgate status`: one screen on every server of every client."""

import json
import sys

import click

from fourgate.cli.overview.status_report import echo_status, status_json
from fourgate.cli.overview.survey import survey
from fourgate.cli.pin_sets import echo_faults
from fourgate.cli.wiring import prune_backups


@click.command("status")
@click.option("--json", "as_json", is_flag=True, help="Print the same as JSON.")
def command(as_json: bool) -> None:
    """See what is guarded and verified, and what awaits you.

    It starts no server. It exits 1 if a change is held, or if `fourgate failures` has not shown you
    a FAIL yet.
    """
    prune_backups()
    standings, faults = survey()
    if as_json:
        click.echo(json.dumps(status_json(standings, faults), indent=2))
    elif standings:
        echo_status(standings)
    else:
        click.echo("No MCP server in any client's config. To name one: fourgate wire --config PATH")
    echo_faults(faults)
    sys.exit(1 if any(standing.awaits_a_person for standing in standings) else 0)
