"""`fourgate unwire`: take the guard out of the clients' configs."""

import click

from fourgate.cli.wiring import Choice, carry_out, choice_options


@click.command("unwire")
@choice_options
def command(choice: Choice, yes: bool, dry_run: bool) -> None:
    """Take the guard out of your clients' configs again.

    A SERVER is an entry's name or label. Without one, every server is unwired. Other edits, pins
    and logs stay.
    """
    carry_out(choice, None, yes=yes, dry_run=dry_run)
