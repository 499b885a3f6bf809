"""Changes to a tool, shown to the person who reviews them."""

import json
from collections.abc import Iterable, Iterator

import click

from fourgate.core import Json, JsonObject, one_line
from fourgate.core.drift import Change, Risk, reveal, witness

# Each search is bounded, and so must be their number.
MAX_WITNESSES = 25
COLOURS = {
    Risk.BREAKING: "red",
    Risk.DANGEROUS: "red",
    Risk.INCONCLUSIVE: "yellow",
    Risk.UNPROVEN: "cyan",
    Risk.BENIGN: "green",
}


def echo_changes(old: JsonObject | None, new: JsonObject | None, changes: Iterable[Change]) -> None:
    """Each change with its wording before and after, and its witness. Nothing is cut short."""
    for change, arguments in with_witnesses(old, new, changes):
        kind = click.style(change.kind, fg=COLOURS[change.kind.risk], bold=True)
        detail = f": {change.detail}" if change.detail else ""
        click.echo(f"  {kind} ({change.kind.risk}) {shown(change.path + detail)}".rstrip())
        for sign, value, colour in (("-", change.before, "red"), ("+", change.after, "green")):
            for line in _lines(value):
                click.secho(f"    {sign} {shown(line)}", fg=colour)
        if arguments is not None:
            click.echo(f"    accepted before, rejected now: {shown(_json(arguments))}")


def with_witnesses(
    old: JsonObject | None, new: JsonObject | None, changes: Iterable[Change]
) -> Iterator[tuple[Change, JsonObject | None]]:
    searches = 0
    for change in changes:
        searches += change.kind.risk is Risk.BREAKING
        yield change, witness(old, new, change) if searches <= MAX_WITNESSES else None


def shown(text: str) -> str:
    """A server's text on one line, with nothing in it hidden."""
    return one_line(reveal(text))


def _lines(value: Json) -> list[str]:
    if value is None:
        return []
    return value.split("\n") if isinstance(value, str) else [_json(value)]


def _json(value: Json) -> str:
    try:
        return json.dumps(value, ensure_ascii=False)
    except RecursionError:
        return "(nested too deeply to show)"
