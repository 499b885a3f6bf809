"""fourgate diff: judge two saved tool lists as the gate would."""

import json
from dataclasses import dataclass
from pathlib import Path

import click

from fourgate.cli.changes import echo_lines
from fourgate.core import JsonObject
from fourgate.core.drift import (
    Change,
    ChangeKind,
    Decision,
    Listing,
    Posture,
    decide,
    describe,
    diff_instructions,
    diff_tool,
    load_listing,
    printable,
    with_witnesses,
)

COLOURS = {Decision.ALLOW: "green", Decision.REVIEW: "yellow", Decision.DENY: "red"}


@dataclass(frozen=True, slots=True)
class Judged:
    """The changes to one tool, or to the instructions, and what the posture makes of them."""

    changes: list[Change]
    decision: Decision
    old: JsonObject | None = None
    new: JsonObject | None = None

    def as_json(self) -> JsonObject:
        changes = [
            {"kind": change.kind, "path": change.path, "witness": arguments}
            for change, arguments in with_witnesses(self.old, self.new, self.changes)
        ]
        return {"decision": self.decision, "changes": changes}

    def echo(self, heading: str) -> None:
        if self.changes:
            decision = click.style(self.decision, fg=COLOURS[self.decision], bold=True)
            click.echo(f"{decision} {printable(heading)}")
            echo_lines(describe(self.old, self.new, self.changes))
            click.echo()


@click.command("diff")
@click.argument("old", type=click.Path(path_type=Path))
@click.argument("new", type=click.Path(path_type=Path))
@click.option(
    "--posture",
    type=click.Choice([posture.value for posture in Posture]),
    default=Posture.GUARD.value,
    show_default=True,
    help="How cautious to be.",
)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def command(old: Path, new: Path, posture: str, as_json: bool) -> None:
    """Compare two saved tool lists. Exits 1 if the gate would hold a change."""
    before, after = load_listing(old), load_listing(new)
    names = {**before.tools, **after.tools}
    tools = {name: _judge_tool(name, before, after, Posture(posture)) for name in names}
    changes = []
    if before.instructions is not None and after.instructions is not None:
        changes = diff_instructions(before.instructions, after.instructions)
    instructions = Judged(changes, decide(changes, Posture(posture)))
    held = sum(tool.decision is not Decision.ALLOW for tool in tools.values())
    if as_json:
        report = {"tools": {name: tool.as_json() for name, tool in tools.items()}}
        if instructions.changes:
            report["instructions"] = instructions.as_json()
        click.echo(json.dumps(report))
    else:
        for name, tool in tools.items():
            tool.echo(name)
        instructions.echo("the server's instructions")
        changed = sum(bool(tool.changes) for tool in tools.values())
        also = "" if instructions.decision is Decision.ALLOW else " The instructions are held."
        click.echo(f"Tools: {len(tools)}. Changed: {changed}. Held at {posture}: {held}.{also}")
    if held or instructions.decision is not Decision.ALLOW:
        raise SystemExit(1)


def _judge_tool(name: str, before: Listing, after: Listing, posture: Posture) -> Judged:
    was, now = before.tools.get(name, []), after.tools.get(name, [])
    old, new = next(iter(was), None), next(iter(now), None)
    changes = diff_tool(old, new)
    if len(now) > 1:
        changes.append(Change(ChangeKind.DUPLICATE_TOOL, after=now[1:]))
    return Judged(changes, decide(changes, posture), old, new)
