"""What `wire` asks a person at a terminal before it shows its plan."""

from dataclasses import replace

import click

from fourgate.cli.wiring.plan import Step
from fourgate.cli.wiring.wishes import Wishes

LEARNING = """\
A write with no pack or contract can still be checked: the guard then calls the
server's own read tools before and after it, and learns which of them shows it.
Let it do that (--learn)?"""


def ask(steps: list[Step], wishes: Wishes) -> Wishes:
    """The wishes, with the person's answers."""
    undecided = (
        step.receipt and "--learn" not in [*step.receipt.refused, *step.entry["args"]]
        for step in steps
    )
    if not any(undecided):
        return wishes
    if click.confirm(LEARNING):
        return replace(wishes, defaults={**wishes.defaults, "--learn": []})
    return wishes
