"""Showing a plan. A secret may be in any argument, variable, header or URL, so none is shown."""

import re
import shlex
from contextlib import suppress
from itertools import groupby

import click

from fourgate.cli.wiring.clients import Unfit
from fourgate.cli.wiring.environment import names_in
from fourgate.cli.wiring.launch import Launch, spelled, words_of
from fourgate.cli.wiring.plan import Step
from fourgate.core import JsonObject
from fourgate.core.files import one_line
from fourgate.proxy import DESKTOP
from fourgate.proxy.monitoring import delivery_fault

# What `wire` may turn on unasked, and how to go without it.
MEANINGS = {
    "--pack": "reads writes back with ready-made contracts. Off: --no-pack",
    "--evidence": "keeps the values behind a FAIL or UNKNOWN for 7 days. Off: --no-evidence",
    "--notify": "tells you of a FAIL or a hold. Off: --no-notify",
    "--learn": "calls read tools to check writes that have no contract. Off: --no-learn",
}


def show(steps: list[Step], *, wiring: bool) -> None:
    for (path, client), group in groupby(steps, lambda s: (s.server.path, s.server.client)):
        click.secho(one_line(f"{path} ({client.title})"), bold=True)
        for step in group:
            _show_step(step, "already wired" if wiring else "not wired")
    launches = [launch for s in steps if s.changes and (launch := _guard_in(s.entry))]
    used = {flag for launch in launches for flag in launch.flags}
    if launches:
        click.echo()
    for flag in filter(used.__contains__, MEANINGS):
        click.echo(f"{flag} {MEANINGS[flag]}")
    wants_desktop = any(DESKTOP in launch.flags.get("--notify", []) for launch in launches)
    if wants_desktop and (problem := delivery_fault(DESKTOP)):
        click.echo(f"  note: {problem}. Install it, or use --notify VARIABLE.")
    if wiring and launches and "--learn" not in used:
        click.echo("To also check writes that have no contract, with read tools, add --learn")


def _show_step(step: Step, idle: str) -> None:
    server = step.server
    name = server.name + (f" (project {server.keys[1]})" if server.keys[0] == "projects" else "")
    state = f"left alone: {step.unfit}." if step.unfit else "" if step.changes else idle
    click.echo(one_line(f"  {name}: {state}".rstrip()))
    if step.changes:
        old, new = _outline(server.entry), _outline(step.entry)
        for sign, colour, lines, other in [("-", "red", old, new), ("+", "green", new, old)]:
            for line in (line for line in lines if line not in other):
                click.secho(one_line(f"    {sign} {line}"), fg=colour)
    if step.sign_in:
        click.echo("    note: it is wired only once you have signed in, if it asks for that.")
    for note in step.notes:
        click.echo(one_line(f"    note: {note}"))


def _guard_in(entry: JsonObject) -> Launch | None:
    with suppress(Unfit):  # a guard behind the guard is shown as any other program
        return Launch.of(entry)
    return None


def _outline(entry: JsonObject) -> list[str]:
    if launch := _guard_in(entry):
        flags = {f: [*map(_origin, v)] if f == "--url" else v for f, v in launch.flags.items()}
        head = words_of(entry)[: words_of(entry).index("guard") + 1]
        server = f" -- {_program(launch.server)}" if launch.server else ""
        lines = [f"run {shlex.join([*head, *spelled(flags)])}{server}"]
    elif words := words_of(entry):
        lines = [f"run {_program(tuple(words))}"]
    else:
        lines = [f"connect to {_origin(str(entry.get('httpUrl', entry.get('url'))))}"]
    return lines + [f"pass {name} by name" for name in sorted(names_in(entry))]


def _program(words: tuple[str, ...]) -> str:
    name, _, rest = words[0].strip().partition(" ")
    hidden = f" [{len(words) - 1} more, unchanged]" if len(words) > 1 else ""
    return name + (" ..." if rest else "") + hidden


def _origin(url: str) -> str:
    return re.sub(r"(?s)(\w+://)?(?:[^/]*@)?([^/?#]*).*", r"\1\2/...", url, count=1)
