"""The root command, which imports only the subcommand that runs."""

import gc
import importlib
import os
import pkgutil
from typing import Any

import click

from fourgate.cli import commands
from fourgate.cli.version import VERSION
from fourgate.core import FourgateError
from fourgate.core.files import visible

TASKS = {
    "Every day": ["wire", "status", "failures", "review", "summary", "unwire"],
    "Try it, or run a guard yourself": ["demo", "guard", "doctor", "login", "logout"],
    "Verify more writes": ["packs", "learned", "draft", "init", "scan"],
    "Examine a server's tools": ["pins", "diff", "preflight"],
}


class Commands(click.Group):
    """The modules of `commands`, listed by task."""

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self.list_commands(ctx)))
        for task, names in TASKS.items():
            found = filter(None, (self.get_command(ctx, name) for name in names))
            with formatter.section(task):
                formatter.write_dl(
                    [(f"{c.name:<{width}}", c.get_short_help_str(200)) for c in found]
                )

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(module.name for module in pkgutil.iter_modules(commands.__path__))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = importlib.import_module(f"{commands.__name__}.{cmd_name}").command
        return command

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta["has_separator"] = "--" in args  # click takes it out
        if os.environ.get("NO_COLOR"):
            ctx.color = False
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except FourgateError as error:
            click.echo(f"fourgate: {visible(str(error))}", err=True)
            ctx.exit(error.exit_status)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(VERSION, message="fourgate %(version)s")
def main() -> None:
    """Check that an MCP server's writes happened, and that its tools have not changed."""
    if not gc.isenabled():  # paused by `__main__` for the imports, and the subcommand's are done
        gc.freeze()
        gc.enable()
