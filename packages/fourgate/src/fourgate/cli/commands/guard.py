import os
import sys
from pathlib import Path
from typing import Any

import click

from fourgate.cli.options import TAKES_A_COMMAND, guard_options
from fourgate.cli.version import VERSION
from fourgate.core import load_baseline, load_contracts, one_line
from fourgate.proxy import Command, ServerError, Settings, Target, run_guard


@click.command("guard", context_settings=TAKES_A_COMMAND)
@guard_options
def command(
    launch: tuple[str, ...], contracts: Path | None, baseline: Path | None, **options: Any
) -> None:
    """Run an MCP server behind the outcome guard and the drift gate.

    Give this command to your client in place of the server's own.
    """
    if not launch:
        raise click.UsageError("give the server's command after --.")
    settings = Settings(
        contracts=load_contracts(contracts) if contracts else None,
        baseline=load_baseline(baseline) if baseline else None,
        **options,
    )
    target = Command(launch)
    for line in _banner(settings, contracts, target):
        click.echo(f"fourgate: {one_line(line)}", err=True)
    try:
        sys.exit(run_guard(settings, target))
    except ServerError as error:
        error.exit_status = 1
        raise


def _banner(settings: Settings, contracts: Path | None, target: Target) -> list[str]:
    lines = [
        f"{VERSION} guarding {settings.label} ({target.summary}): mode {settings.mode}, "
        f"posture {settings.posture}, log {settings.log or 'stderr'}"
    ]
    if settings.contracts:
        lines.append(f"verifying {', '.join(settings.contracts.tools)} ({contracts})")
    for name in sorted(settings.credentials):
        state = "set" if os.environ.get(name) else "NOT SET, so its checks will be UNKNOWN"
        lines.append(f"withheld from the server: {name} ({state})")
    return lines
