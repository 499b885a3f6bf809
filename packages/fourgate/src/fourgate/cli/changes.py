"""Changes to a tool, shown to the person who reviews them."""

import json
from collections.abc import Iterable

import click

from fourgate.core import Json, JsonObject, one_line
from fourgate.core.drift import Change, Risk, witness

COLOURS = {
    Risk.BREAKING: "red",
    Risk.DANGEROUS: "red",
    Risk.INCONCLUSIVE: "yellow",
    Risk.UNPROVEN: "cyan",
    Risk.BENIGN: "green",
}


def echo_changes(old: JsonObject | None, new: JsonObject | None, changes: Iterable[Change]) -> None:
    """Each change with its wording before and after, and its witness. Nothing is cut short."""
    for change in changes:
        kind = click.style(change.kind, fg=COLOURS[change.kind.risk], bold=True)
        click.echo(f"  {kind} ({change.kind.risk}) {one_line(change.path)}".rstrip())
        for sign, value, colour in (("-", change.before, "red"), ("+", change.after, "green")):
            if value is not None:
                click.secho(f"    {sign} {_shown(value)}", fg=colour)
        if (arguments := witness(old, new, change)) is not None:
            click.echo(f"    accepted before, rejected now: {_shown(arguments)}")


def _shown(value: Json) -> str:
    return one_line(json.dumps(value, ensure_ascii=False))
