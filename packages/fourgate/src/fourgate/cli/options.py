"""The options that `guard` shares with the commands that prepare for it."""

import os
from collections.abc import Callable, Mapping
from functools import reduce
from pathlib import Path
from typing import Any, TypeVar

import click

from fourgate.core import Contracts, load_contracts
from fourgate.core.drift import Posture
from fourgate.core.tools import load_baseline
from fourgate.proxy import Remote, Settings, Target, label_fault, notify_fault
from fourgate.system import use_state_dir
from fourgate.verify import load_pack

F = TypeVar("F", bound=Callable[..., Any])

# Options end at the server's command, with or without "--".
TAKES_A_COMMAND = {"allow_interspersed_args": False}
PATH = click.Path(path_type=Path)


def stacked(*options: Callable[[Any], Any]) -> Callable[[F], F]:
    """Several options as one decorator, in the order given."""
    return lambda function: reduce(lambda so_far, add: add(so_far), reversed(options), function)


def check_label(_ctx: click.Context, _param: click.Parameter, label: str | None) -> str | None:
    if label is not None and (problem := label_fault(label)):
        raise click.BadParameter(problem)
    return label


def check_notify(_ctx: click.Context, _param: click.Parameter, given: tuple[str, ...]) -> Any:
    for problem in filter(None, map(notify_fault, given)):
        raise click.BadParameter(problem)
    return given


server_option = click.option(
    "--server",
    metavar="LABEL",
    callback=check_label,
    help="The server's name in the log, and the key of its pins.",
)
pins_option = click.option(
    "--pins", type=PATH, metavar="DIR", help="The folder of pins.  [default: your state folder]"
)
mode_option = click.option(
    "--mode",
    type=click.Choice(["shadow", "enforce"]),
    default="shadow",
    show_default=True,
    help="Whether a FAIL is only logged, or also shown to the model.",
)
posture_option = click.option(
    "--posture",
    type=click.Choice([posture.value for posture in Posture]),
    default=Posture.GUARD.value,
    show_default=True,
    callback=lambda _ctx, _param, value: Posture(value),
    help="Which changes to a tool hold its calls.",
)

guard_options = stacked(
    click.option(
        "--contracts", type=PATH, multiple=True, help="The contracts of the tools to verify."
    ),
    click.option(
        "--pack",
        "packs",
        multiple=True,
        metavar="NAME",
        help="Verify with a pack's contracts; see `fourgate packs`.",
    ),
    click.option(
        "--learn",
        is_flag=True,
        help="Learn to verify writes that have no contract, by calling the server's read tools.",
    ),
    mode_option,
    posture_option,
    server_option,
    click.option("--log", type=PATH, help="Append records to this file.  [default: stderr]"),
    pins_option,
    click.option("--frozen", is_flag=True, help="Trust nothing on first use, and write no pins."),
    click.option(
        "--baseline", type=PATH, help="Flag an empty success from the tools in this file."
    ),
    click.option(
        "--observe", type=PATH, help="Append the shape of each tool response to this file."
    ),
    click.option(
        "--evidence",
        is_flag=True,
        help="Keep the values behind each FAIL and UNKNOWN, for `fourgate failures`.",
    ),
    click.option(
        "--notify",
        multiple=True,
        metavar="desktop|VARIABLE",
        callback=check_notify,
        help="Tell a person of a FAIL or a hold, on the desktop or at the variable's Apprise URLs.",
    ),
    click.option(
        "--state",
        type=PATH,
        metavar="DIR",
        expose_value=False,
        callback=lambda _ctx, _param, folder: use_state_dir(folder),
        help="Use this as the state folder.",
    ),
    click.option("--otel", is_flag=True, help="Export outcomes and gate decisions over OTLP."),
)


def load_settings(
    target: Target | None, options: dict[str, Any], environ: Mapping[str, str] = os.environ
) -> Settings:
    """The settings for the values of `guard_options`. Raises ConfigError for a bad file."""
    launch = target.launch if target else ()
    sets = [load_contracts(path) for path in options["contracts"]]
    sets += [load_pack(name, launch, environ) for name in options["packs"]]
    loaded: dict[str, Any] = {
        "contracts": reduce(Contracts.merged_with, sets) if sets else None,
        "baseline": load_baseline(options["baseline"]) if options["baseline"] else None,
        "server_secrets": frozenset(target.variables if isinstance(target, Remote) else ()),
    }
    return Settings(**{key: value for key, value in options.items() if key != "packs"} | loaded)
