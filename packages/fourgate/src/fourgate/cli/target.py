"""How a command is told which server to use."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from fourgate.proxy import Command, Remote, Target

_PROTECTING = ("--contracts", "--pack", "--mode", "--posture", "--frozen")


def target_options(function: Callable[..., Any]) -> Callable[..., Any]:
    """Give the command a `target`, which is None if no server was named."""

    @click.option("--url", metavar="URL", help="A Streamable HTTP server, in place of a command.")
    @click.option(
        "--token-env", metavar="NAME", help="The variable that holds that server's bearer token."
    )
    @click.option(
        "--header",
        "headers",
        multiple=True,
        metavar="NAME=VARIABLE",
        callback=_headers,
        help="Send that server a header whose whole value is in this variable. May be repeated.",
    )
    @click.argument("launch", nargs=-1, type=click.UNPROCESSED, metavar="(--url URL | -- CMD...)")
    @wraps(function)
    def with_target(
        *,
        url: str | None,
        token_env: str | None,
        headers: dict[str, str],
        launch: tuple[str, ...],
        **options: Any,
    ) -> Any:
        _refuse_stray_options(launch)
        if url is None:
            if token_env is not None or headers:
                raise click.UsageError("--token-env and --header go with --url.")
            return function(target=Command(launch) if launch else None, **options)
        if launch:
            raise click.UsageError("give either --url or a command, not both.")
        return function(target=Remote(url, token_env, headers), **options)

    return with_target


def _refuse_stray_options(launch: tuple[str, ...]) -> None:
    """Without "--", a --mode at the end would go to the server and silently leave the default."""
    ctx = click.get_current_context()
    own = {flag for param in ctx.command.params for flag in param.opts if flag in _PROTECTING}
    stray = own.intersection(word.partition("=")[0] for word in launch)
    if stray and not ctx.meta.get("has_separator"):
        problem = f"is {min(stray)} for Fourgate or for the server?"
        raise click.UsageError(
            f"{problem} Put Fourgate's options first, then --, then the command."
        )


def required(target: Target | None) -> Target:
    if target is None:
        raise click.UsageError("give the server's command after --, or its address with --url.")
    return target


def _headers(
    _ctx: click.Context, _param: click.Parameter, given: tuple[str, ...]
) -> dict[str, str]:
    headers = {name: variable for name, _, variable in (each.partition("=") for each in given)}
    # What was given is not repeated, in case it is the secret itself.
    if not all(headers.values()):
        raise click.BadParameter("write NAME=VARIABLE, where the variable holds the value.")
    if len(headers) < len(given):
        raise click.BadParameter("a header is given twice. Keep one.")
    return headers
