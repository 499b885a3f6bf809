"""`fourgate wire`: put the guard in front of the servers in the clients' configs."""

from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any, get_args

import click

from fourgate.cli.options import PATH
from fourgate.cli.wiring import Choice, Wishes, carry_out, choice_options
from fourgate.core import Mode, load_contracts
from fourgate.core.drift import Posture
from fourgate.verify import find_packs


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
    "--pack", "packs", metavar="NAME", multiple=True, help="A pack for the named servers."
)
def command(
    choice: Choice,
    posture: dict[str | None, str],
    mode: dict[str | None, str],
    contracts: Path | None,
    packs: tuple[str, ...],
    **switches: bool,
) -> None:
    """Put the guard in front of the MCP servers in your clients' configs.

    A SERVER is an entry's name or label. Without one, every server is wired. The change is shown
    first, and a wired entry keeps each setting that is not given again.
    """
    if (contracts or packs) and not choice.servers:
        raise click.UsageError("name the server that --contracts or --pack is for.")
    flags: dict[str | None, dict[str, list[str]]] = defaultdict(dict)
    for flag, values in [("--posture", posture), ("--mode", mode)]:
        for server, value in values.items():
            flags[server][flag] = [value]
    if contracts:
        load_contracts(contracts)  # a bad file stops the command, and is not one entry's fault
        flags[None]["--contracts"] = [str(contracts.absolute())]
    if packs:
        flags[None]["--pack"] = [_pack(name) for name in packs]
    carry_out(choice, Wishes(flags), **switches)


def _pack(name: str) -> str:
    """A built-in pack by name, and any other by its path: a client has no FOURGATE_PACKS."""
    file = Path(name) if name.endswith(".json") else find_packs().get(name)
    return name if file is None or file == find_packs({}).get(name) else str(file.absolute())
