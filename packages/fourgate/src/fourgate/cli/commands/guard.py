"""`fourgate guard`: run a server behind both gates."""

import os
import sys
from dataclasses import replace
from typing import Any

import click

from fourgate._early_start import EarlyStart
from fourgate.cli.dependencies import WatchedEnvironment, files_behind
from fourgate.cli.options import TAKES_A_COMMAND, guard_options, load_settings
from fourgate.cli.target import required, target_options
from fourgate.cli.version import VERSION
from fourgate.core.files import one_line
from fourgate.proxy import Command, ServerError, Settings, Target, run_guard


@click.command("guard", context_settings=TAKES_A_COMMAND)
@guard_options
@target_options
def command(target: Target | None, **options: Any) -> None:
    """Run an MCP server behind the outcome guard and the drift gate.

    Give this command to your client in place of the server's own.
    """
    target = required(target)
    environment = WatchedEnvironment()
    settings = load_settings(target, options, environment)
    early_start = click.get_current_context().find_object(EarlyStart)
    if early_start and isinstance(target, Command):
        target = replace(target, started=early_start.take_server(settings.credentials))
        if target.started is None:
            files, logs = files_behind(settings, options), (settings.log, settings.observe)
            variables, written = environment.asked_for, filter(None, logs)
            early_start.leave_note(target.launch, settings.credentials, files, variables, written)
    sources = [*options["contracts"], *(f"pack {p}" for p in options["packs"])]
    for line in _banner(settings, ", ".join(map(str, sources)), target):
        click.echo(f"fourgate: {one_line(line)}", err=True)
    try:
        sys.exit(run_guard(settings, target))
    except ServerError as error:
        error.exit_status = 1
        raise


def _banner(settings: Settings, sources: str, target: Target) -> list[str]:
    lines = [
        f"{VERSION} guarding {settings.label} ({target.summary}): mode {settings.mode}, "
        f"posture {settings.posture}, log {settings.log or 'stderr'}"
    ]
    if settings.contracts:
        lines.append(f"verifying {', '.join(settings.contracts.tools)} ({sources})")
    for name in sorted(settings.credentials):
        state = "set" if os.environ.get(name) else "NOT SET, so its checks will be UNKNOWN"
        lines.append(f"withheld from the server: {name} ({state})")
    return lines
