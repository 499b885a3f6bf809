"""How a command is told which server to use."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from fourgate.proxy import Command, Target


def target_options(function: Callable[..., Any]) -> Callable[..., Any]:
    """Give the command a `target`, which is None if no server was named."""

    @click.argument("launch", nargs=-1, type=click.UNPROCESSED, metavar="-- CMD...")
    @wraps(function)
    def with_target(*, launch: tuple[str, ...], **options: Any) -> Any:
        return function(target=Command(launch) if launch else None, **options)

    return with_target


def required(target: Target | None) -> Target:
    if target is None:
        raise click.UsageError("give the server's command after --.")
    return target
