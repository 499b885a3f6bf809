"""How a command is told which server to use."""

from collections.abc import Callable
from dataclasses import asdict, fields
from functools import wraps
from typing import Any

import click

from fourgate.proxy import Command, Remote, SignIn, Target

_PROTECTING = ("--contracts", "--pack", "--mode", "--posture", "--frozen")
_SIGN_IN_OPTIONS = [
    ("--client-id", "ID", "Sign in as this OAuth client, which you registered with the vendor."),
    ("--client-secret-env", "NAME", "The variable that holds that client's secret."),
    ("--client-credentials", None, "Sign in as that client itself, with no person, as in CI."),
    ("--client-metadata-url", "URL", "Sign in as the client that this document describes."),
    ("--redirect-uri", "URL", "The loopback address that is registered for the client."),
    ("--scope", "SCOPES", "Ask for these scopes too, besides those that the server names."),
    ("--issuer", "URL", "Use only this authorization server. It may be at a private address."),
]

header_option = click.option(
    "--header",
    "headers",
    multiple=True,
    metavar="NAME=VARIABLE",
    callback=lambda _ctx, _param, given: _headers(given),
    help="Send the server a header whose whole value is in this variable. May be repeated.",
)


def sign_in_options(function: Callable[..., Any]) -> Callable[..., Any]:
    """Give the command a `sign_in`."""

    @wraps(function)
    def with_sign_in(**options: Any) -> Any:
        given = {field.name: options.pop(field.name) for field in fields(SignIn)}
        return function(sign_in=SignIn(**given), **options)

    command: Callable[..., Any] = with_sign_in
    for flag, metavar, text in reversed(_SIGN_IN_OPTIONS):
        command = click.option(flag, metavar=metavar, is_flag=metavar is None, help=text)(command)
    return command


def sign_in_flags(sign_in: SignIn) -> list[str]:
    """The words that give a command this `sign_in`."""
    words = []
    for name, value in asdict(sign_in).items():
        if value:
            words += [f"--{name.replace('_', '-')}", *([] if value is True else [value])]
    return words


def target_options(function: Callable[..., Any]) -> Callable[..., Any]:
    """Give the command a `target`, which is None if no server was named."""

    @click.option("--url", metavar="URL", help="A Streamable HTTP server, in place of a command.")
    @click.option(
        "--token-env", metavar="NAME", help="The variable that holds that server's bearer token."
    )
    @header_option
    @sign_in_options
    @click.argument("launch", nargs=-1, type=click.UNPROCESSED, metavar="(--url URL | -- CMD...)")
    @wraps(function)
    def with_target(
        *,
        url: str | None,
        token_env: str | None,
        headers: dict[str, str],
        sign_in: SignIn,
        launch: tuple[str, ...],
        **options: Any,
    ) -> Any:
        _refuse_stray_options(launch)
        if url is None:
            if token_env is not None or headers:
                raise click.UsageError("--token-env and --header go with --url.")
            if flags := sign_in_flags(sign_in):
                raise click.UsageError(f"{flags[0]} goes with --url.")
            return function(target=Command(launch) if launch else None, **options)
        if launch:
            raise click.UsageError("give either --url or a command, not both.")
        return function(target=Remote(url, token_env, headers, sign_in), **options)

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


def _headers(given: tuple[str, ...]) -> dict[str, str]:
    headers = {name: variable for name, _, variable in (each.partition("=") for each in given)}
    # What was given is not repeated, in case it is the secret itself.
    if not all(headers.values()):
        raise click.BadParameter("write NAME=VARIABLE, where the variable holds the value.")
    if len(headers) < len(given):
        raise click.BadParameter("a header is given twice. Keep one.")
    return headers
