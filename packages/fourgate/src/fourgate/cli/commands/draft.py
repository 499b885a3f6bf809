"""`fourgate draft`: a contract from one confirmed write on a test account."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from fourgate.cli import authoring
from fourgate.cli.options import PATH, TAKES_A_COMMAND
from fourgate.cli.target import required, sign_in_options
from fourgate.proxy import Command, Remote, SignIn, Target
from fourgate.scan.draft import Brief, Drafter


@click.command("draft", context_settings=TAKES_A_COMMAND)
@click.option("--tool", required=True, metavar="NAME", help="The tool to call.")
@click.option(
    "--confirm-test-account",
    "test_account",
    required=True,
    metavar="LABEL",
    help="The disposable account that the server writes to.",
)
@authoring.pairs_option("--arg", "NAME=TEXT", "An argument that must be real, such as an owner.")
@authoring.pairs_option("--arg-json", "NAME=JSON", "One that is not text.")
@click.option("--readback-url", metavar="URL", help="Where to GET {record_id} as JSON.")
@click.option("--openapi", type=PATH, metavar="FILE", help="Or: find that GET in this file.")
@click.option("--base-url", metavar="URL", help="The API's address, for --openapi.")
@click.option("--read-tool", metavar="NAME", help="Or: this tool.  [default: a read-only one]")
@authoring.pairs_option(
    "--param", "NAME=TEXT", "A parameter of the read that the call does not give."
)
@authoring.auth_options
@click.option(
    "--timeout",
    type=click.FloatRange(0, 600, min_open=True),
    default=30,
    show_default=True,
    metavar="SECONDS",
    help="How long the write may take.",
)
@authoring.folder_options
# Not target_options: as in init, --token-env is the reader's credential.
@click.option("--url", metavar="URL", help="A Streamable HTTP server, in place of a command.")
@click.option("--server-token-env", metavar="NAME", help="The variable with that server's token.")
@sign_in_options
@click.argument("launch", nargs=-1, type=click.UNPROCESSED, metavar="(--url URL | -- CMD...)")
def command(folder: Path, **given: Any) -> None:
    """Draft a tool's contract from a marked write, and prove it with controls.

    The write is real, and is made twice if the read is a tool, so use a disposable account.
    Exits 0 with a draft, 1 if the write was sent
    and gave none, and 2 if it was not sent.
    """
    if sum(given[key] is not None for key in ("readback_url", "openapi", "read_tool")) > 1:
        raise click.UsageError("give only one of --readback-url, --openapi and --read-tool.")
    if (given["openapi"] is None) != (given["base_url"] is None):
        raise click.UsageError("--openapi and --base-url go together.")
    if given["token_env"] and not (given["readback_url"] or given["openapi"]):
        raise click.UsageError("--token-env goes with --readback-url or --openapi.")
    plain = "tool test_account readback_url openapi base_url read_tool token_env timeout"
    brief = Brief(
        target=_target(given["url"], given["server_token_env"], given["sign_in"], given["launch"]),
        folder=folder,
        existing=authoring.existing(given),
        arguments=authoring.arguments(given),
        params=authoring.unique("--param", given["param"]),
        auth=authoring.auth(given),
        **{key: given[key] for key in plain.split()},
    )
    Drafter(brief, _say).run()


def _target(
    url: str | None, token_env: str | None, sign_in: SignIn, launch: tuple[str, ...]
) -> Target:
    if url and launch:
        raise click.UsageError("give either --url or a command, not both.")
    if url:
        return Remote(url, token_env, {}, sign_in)
    if token_env or sign_in != SignIn():
        raise click.UsageError("--server-token-env goes with --url, as do the options to sign in.")
    return required(Command(launch) if launch else None)


def _say(line: str) -> None:
    # With nobody reading, the write is still made, so the file must still be written.
    with suppress(OSError):
        click.echo(line)
