"""`fourgate wire`: put the guard in front of the servers in the clients' configs."""

from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any, get_args

import click

from fourgate.cli.options import PATH, check_notify
from fourgate.cli.wiring import Choice, Wishes, carry_out, choice_options, pack_for_client
from fourgate.core import Mode, load_contracts
from fourgate.core.drift import Posture


def _per_server(flag: str, allowed: tuple[str, ...], default: str) -> Callable[..., Any]:
    def parse(ctx: click.Context, param: click.Parameter, given: tuple[str, ...]) -> Any:
        pairs = (each.rpartition("=")[::2] for each in given)
        choice = click.Choice(allowed)
        return {name or None: choice.convert(value, param, ctx) for name, value in pairs}

    return click.option(
        flag,
        multiple=True,
        callback=parse,
        metavar="[SERVER=]VALUE",
        help=f"{', '.join(allowed)}: for all, or for one server. Repeatable.  [default: {default}]",
    )


@click.command("wire")
@choice_options
@_per_server("--posture", tuple(posture.value for posture in Posture), "guard")
@_per_server("--mode", get_args(Mode), "shadow")
@click.option("--contracts", type=PATH, help="The contracts of the named servers' tools.")
@click.option(
    "--pack",
    "packs",
    metavar="NAME",
    multiple=True,
    help="A pack for the named servers.  [default: those that fit]",
)
@click.option("--no-pack", is_flag=True, help="Use no pack.")
@click.option(
    "--evidence/--no-evidence",
    default=None,
    help="Keep the values behind each FAIL and UNKNOWN for seven days.  [default: on]",
)
@click.option(
    "--notify",
    metavar="desktop|VARIABLE",
    multiple=True,
    callback=check_notify,
    help="Where to tell a person of a FAIL or a hold. Repeatable.  [default: desktop]",
)
@click.option("--no-notify", is_flag=True, help="Tell no one.")
@click.option(
    "--learn/--no-learn",
    default=None,
    help="Let the guard call read tools to check writes that have no contract.  [default: ask]",
)
@click.option(
    "--sign-in/--no-sign-in",
    default=None,
    help="Sign in to hosted servers.  [default: yes, but with --yes only to those named]",
)
def command(
    choice: Choice,
    posture: dict[str | None, str],
    mode: dict[str | None, str],
    contracts: Path | None,
    packs: tuple[str, ...],
    no_pack: bool,
    evidence: bool | None,
    notify: tuple[str, ...],
    no_notify: bool,
    learn: bool | None,
    sign_in: bool | None,
    **switches: bool,
) -> None:
    """Put the guard in front of your clients' MCP servers.

    A SERVER is an entry's name or label. Without one, every server is wired. The change is shown
    first, and a wired entry keeps each setting that is not given again.
    """
    if (contracts or packs) and not choice.servers:
        raise click.UsageError("name the server that --contracts or --pack is for.")
    if (packs and no_pack) or (notify and no_notify):
        raise click.UsageError("give either an option or its --no- form, not both.")
    flags: dict[str | None, dict[str, list[str]]] = defaultdict(dict)
    for flag, values in [("--posture", posture), ("--mode", mode)]:
        for server, value in values.items():
            flags[server][flag] = [value]
    if contracts:
        load_contracts(contracts)  # a bad file stops the command, and is not one entry's fault
        flags[None]["--contracts"] = [str(contracts.absolute())]
    if packs:
        flags[None]["--pack"] = [pack_for_client(name) for name in packs]
    if notify:
        flags[None]["--notify"] = [*notify]
    flags[None] |= {flag: [] for flag, on in [("--evidence", evidence), ("--learn", learn)] if on}
    refusals = {
        "--pack": no_pack,
        "--evidence": evidence is False,
        "--notify": no_notify,
        "--learn": learn is False,
    }
    refused = frozenset(flag for flag, is_refused in refusals.items() if is_refused)
    if sign_in is None and not switches["yes"]:
        sign_in = True  # a person is there to do it
    carry_out(choice, Wishes(flags, refused, sign_in=sign_in), **switches)
