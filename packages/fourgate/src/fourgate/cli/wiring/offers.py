"""What `wire` does only with a person's consent: learning, and signing in."""

import sys
from collections.abc import Iterator
from dataclasses import replace

import click

from fourgate.cli import signin
from fourgate.cli.wiring import oauth
from fourgate.cli.wiring.plan import Step
from fourgate.cli.wiring.wishes import Wishes
from fourgate.core import FourgateError
from fourgate.core.files import one_line
from fourgate.proxy import SignInError

LEARNING = """\
A write with no pack or contract can still be checked: the guard then calls the
server's own read tools before and after it, and learns which of them shows it.
Let it do that (--learn)?"""


def offer_learning(steps: list[Step], wishes: Wishes) -> Wishes:
    """The wishes, with the person's answer."""
    undecided = any(
        step.receipt and "--learn" not in [*step.receipt.refused, *step.entry["args"]]
        for step in steps
    )
    if not undecided:
        return wishes
    if click.confirm(LEARNING):
        return replace(wishes, defaults={**wishes.defaults, "--learn": []})
    return replace(wishes, declined=frozenset(["--learn"]))


def sign_in(steps: list[Step], named: set[str], *, ask: bool) -> Iterator[tuple[str, str]]:
    """Sign in where a step needs it. Gives the label of each entry that must stay, and why."""
    for step in steps:
        server, hosted = step.server, step.sign_in
        if hosted is None:
            continue
        question = one_line(f"Sign in to {hosted.summary} for {server.name}?")
        if ask and sys.stdin.isatty() and not (hosted.signed_in or click.confirm(question, True)):
            yield server.label, "you did not sign in"
            continue
        try:
            signin.sign_in(hosted, again=False)
        except FourgateError as error:
            # A server that cannot be asked now is taken on the word of whoever named it.
            is_vouched_for = named.intersection(server.names) and not oauth.asks_for_it(
                server.entry
            )
            if isinstance(error, SignInError) or not is_vouched_for:
                yield server.label, str(error).removesuffix(".")
            else:
                advice = "If it needs a sign-in, run fourgate login with its URL"
                click.echo(
                    one_line(f"{server.name} did not answer, and is wired anyway. {advice}.")
                )
