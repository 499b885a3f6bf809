"""The options that `init` and `draft` share: arguments, the read credential and the folder."""

import os
from collections.abc import Callable
from typing import Any, Literal

import click

from fourgate.cli.options import PATH, stacked
from fourgate.core import JsonObject
from fourgate.core.files import one_line, parse_json


def _pairs(
    _ctx: click.Context, param: click.Parameter, words: tuple[str, ...]
) -> list[tuple[str, str]]:
    pairs = [word.partition("=") for word in words]
    if not all(name and equals for name, equals, _ in pairs):
        raise click.BadParameter(f"write each one as {param.metavar}.")
    return [(name, value) for name, _, value in pairs]


def pairs_option(flag: str, metavar: str, text: str, **more: Any) -> Callable[[Any], Any]:
    return click.option(flag, multiple=True, metavar=metavar, callback=_pairs, help=text, **more)


def unique(flag: str, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    names = [name for name, _ in pairs]
    if twice := [name for name in names if names.count(name) > 1]:
        raise click.UsageError(one_line(f'{flag}: "{twice[0]}" is given twice. Keep one.'))
    return dict(pairs)


def arguments(given: dict[str, Any]) -> JsonObject:
    """The tool's arguments, from --arg and --arg-json."""
    parsed = [(n, parse_json(os.fsencode(v), f"--arg-json {n}")) for n, v in given["arg_json"]]
    return unique("--arg", given["arg"] + parsed)


auth_options = stacked(
    click.option(
        "--token-env", metavar="NAME", help="The variable that holds the read credential."
    ),
    click.option(
        "--auth",
        type=click.Choice(["bearer", "header", "basic"]),
        help="How it is sent.  [default: bearer]",
    ),
    click.option("--auth-header", metavar="HEADER", help="The header, for --auth header."),
    click.option("--username-env", metavar="NAME", help="The user's variable, for --auth basic."),
)


def auth(given: dict[str, Any]) -> JsonObject | None:
    """A read-back's `auth`, from the values of `auth_options`."""
    scheme, header, username_env = given["auth"], given["auth_header"], given["username_env"]
    if scheme and not given["token_env"]:
        raise click.UsageError("--auth needs --token-env.")
    if (scheme == "header") != (header is not None):
        raise click.UsageError("--auth header and --auth-header go together.")
    if (scheme == "basic") != (username_env is not None):
        raise click.UsageError("--auth basic and --username-env go together.")
    if scheme == "header":
        return {"scheme": scheme, "header": header}
    return {"scheme": scheme, "username_env": username_env} if scheme == "basic" else None


folder_options = stacked(
    click.option(
        "--dir",
        "folder",
        type=PATH,
        default="fourgate-config",
        show_default=True,
        help="Write here.",
    ),
    click.option("--add", is_flag=True, help="Add the tool to the contracts in that folder."),
    click.option("--force", is_flag=True, help="Replace the contracts in that folder."),
)


def existing(given: dict[str, Any]) -> Literal["add", "replace", "keep"]:
    """What to do with contracts that are there already, from the values of `folder_options`."""
    if given["add"] and given["force"]:
        raise click.UsageError("give --add or --force, not both.")
    return "add" if given["add"] else "replace" if given["force"] else "keep"
