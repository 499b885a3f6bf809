"""`fourgate draft`: a contract from one confirmed write on a test account."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from fourgate.cli.commands.init import _auth, _pairs, _unique
from fourgate.cli.options import PATH, TAKES_A_COMMAND
from fourgate.cli.target import required
from fourgate.core import parse_json
from fourgate.proxy import Command, Remote, Target
from fourgate.scan.draft import Brief, Drafter


def _repeatable(flag: str, metavar: str, text: str) -> Callable[[Any], Any]:
    return click.option(flag, multiple=True, metavar=metavar, callback=_pairs, help=text)


@click.command("draft", context_settings=TAKES_A_COMMAND)
@click.option("--tool", required=True, metavar="NAME", help="The tool to call, once.")
@click.option(
    "--confirm-test-account",
    "test_account",
    required=True,
    metavar="LABEL",
    help="The disposable account that the server writes to.",
)
@_repeatable("--arg", "NAME=TEXT", "An argument that must be real, such as an owner.")
@_repeatable("--arg-json", "NAME=JSON", "One that is not text.")
@click.option("--readback-url", metavar="URL", help="Where to GET {record_id} as JSON.")
@click.option("--openapi", type=PATH, metavar="FILE", help="Or: find that GET in this file.")
@click.option("--base-url", metavar="URL", help="The API's address, for --openapi.")
@click.option("--read-tool", metavar="NAME", help="Or: this tool.  [default: a read-only one]")
@_repeatable("--param", "NAME=TEXT", "A parameter of the read that the call does not give.")
@click.option("--token-env", metavar="NAME", help="The variable that holds the read credential.")
@click.option(
    "--auth",
    type=click.Choice(["bearer", "header", "basic"]),
    help="How it is sent.  [default: bearer]",
)
@click.option("--auth-header", metavar="HEADER", help="The header, for --auth header.")
@click.option("--username-env", metavar="NAME", help="The user's variable, for --auth basic.")
@click.option(
    "--timeout",
    type=click.FloatRange(0, 600, min_open=True),
    default=30,
    show_default=True,
    metavar="SECONDS",
    help="How long the write may take.",
)
@click.option(
    "--dir", "folder", type=PATH, default="fourgate-config", show_default=True, help="Write here."
)
@click.option("--add", is_flag=True, help="Add the tool to the runtime.json in that folder.")
@click.option("--force", is_flag=True, help="Replace that file.")
# Not target_options: as in init, --token-env is the reader's credential.
@click.option("--url", metavar="URL", help="A Streamable HTTP server, in place of a command.")
@click.option("--server-token-env", metavar="NAME", help="The variable with that server's token.")
@click.argument("launch", nargs=-1, type=click.UNPROCESSED, metavar="(--url URL | -- CMD...)")
def command(folder: Path, add: bool, force: bool, **given: Any) -> None:
    """Draft a tool's contract from one marked write, and prove it with reads.

    The write is real, so use a disposable account. Exits 0 with a draft, 1 if the write was sent
    and gave none, and 2 if it was not sent.
    """
    if add and force:
        raise click.UsageError("give --add or --force, not both.")
    if sum(given[key] is not None for key in ("readback_url", "openapi", "read_tool")) > 1:
        raise click.UsageError("give only one of --readback-url, --openapi and --read-tool.")
    if (given["openapi"] is None) != (given["base_url"] is None):
        raise click.UsageError("--openapi and --base-url go together.")
    if given["token_env"] and not (given["readback_url"] or given["openapi"]):
        raise click.UsageError("--token-env goes with --readback-url or --openapi.")
    parsed = [(n, parse_json(os.fsencode(v), f"--arg-json {n}")) for n, v in given["arg_json"]]
    plain = "tool test_account readback_url openapi base_url read_tool token_env timeout"
    brief = Brief(
        target=_target(given["url"], given["server_token_env"], given["launch"]),
        folder=folder,
        existing="add" if add else "replace" if force else "keep",
        arguments=_unique("--arg", given["arg"] + parsed),
        params=_unique("--param", given["param"]),
        auth=_auth(given["auth"], given["auth_header"], given["username_env"], given["token_env"]),
        **{key: given[key] for key in plain.split()},
    )
    Drafter(brief, _say).run()


def _target(url: str | None, token_env: str | None, launch: tuple[str, ...]) -> Target:
    if url and launch:
        raise click.UsageError("give either --url or a command, not both.")
    if token_env and not url:
        raise click.UsageError("--server-token-env goes with --url.")
    return Remote(url, token_env, {}) if url else required(Command(launch) if launch else None)


def _say(line: str) -> None:
    # With nobody reading, the write is still made, so the file must still be written.
    with suppress(OSError):
        click.echo(line)
