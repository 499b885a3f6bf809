"""`fourgate pins`: review what the drift gate found, and keep the pins."""

import asyncio
import json
import shlex
import sys
from pathlib import Path

import click

from fourgate.cli import options
from fourgate.cli.agent_shell import in_agent_shell, refuse_agents
from fourgate.cli.pin_sets import (
    choose_key,
    choose_subjects,
    echo_faults,
    echo_proposal,
    echo_summary,
    safe_name,
    title,
)
from fourgate.cli.target import required, sign_in_flags, target_options
from fourgate.core import FourgateError, Json, JsonObject
from fourgate.core.drift import Posture
from fourgate.core.files import one_line
from fourgate.proxy import Remote, Target, connect
from fourgate.proxy.pins import How, Overview, PinStore, Proposal, Ruling, Subject, Warden

server_option = click.option(
    "--server", metavar="KEY", help="The pin set. May be left out where there is no doubt."
)
store_option = click.option(
    "--pins",
    "store",
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    callback=lambda _context, _option, directory: PinStore(directory),
    help="The folder of pins.  [default: in the user's state folder]",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
tools_argument = click.argument("tools", nargs=-1, metavar="[TOOL]...")
instructions_option = click.option(
    "--instructions", is_flag=True, help="Choose the server's instructions, as a name does a tool."
)
# What the ledger says of each way to approve, and of the events that no command of ours made.
_HOW = {
    "review": "(in fourgate review)",
    "prompt": "(at the prompt of pins approve)",
    "yes-flag": "(with --yes)",
    "client": "(in the client's dialog)",
    "edited": "(the pin file was edited by hand, or replaced)",
    "imported": "(the pin file came from elsewhere)",
}


@click.group("pins")
def command() -> None:
    """Review, approve and check the pinned definitions of a server's tools."""


@command.command("list")
@server_option
@store_option
@json_option
def list_(server: str | None, store: PinStore, as_json: bool) -> None:
    """List the pin sets, their tools and what awaits review."""
    keys, faults = ([choose_key(store, server)], []) if server else store.keys()
    overviews = {}
    for key in keys:
        try:
            overviews[key] = store.overview(key)
        except FourgateError as error:
            faults.append(str(error))
    if as_json:
        servers = {key: _described(found, store.path(key)) for key, found in overviews.items()}
        click.echo(json.dumps({"servers": servers}, indent=2))
    elif not keys and not faults:
        click.echo(f"No pins in {one_line(str(store.directory))}.")
    else:
        for key, overview in overviews.items():
            _echo_overview(key, overview, store.path(key))
    echo_faults(faults)
    if faults:
        sys.exit(2)


def _described(overview: Overview, path: Path) -> JsonObject:
    return {
        "file": str(path),
        "posture": overview.posture,
        "tools": overview.tools,
        "instructions": overview.has_instructions,
        "pending": [{"tool": safe_name(p.tool), "kinds": p.kinds} for p in overview.pending],
    }


def _echo_overview(key: str, overview: Overview, path: Path) -> None:
    counts = f"{len(overview.tools)} pinned, {len(overview.pending)} to review"
    posture = f"posture last used: {overview.posture or 'none'}"
    click.echo(f"{click.style(one_line(key), bold=True)}: {counts}, {posture}")
    click.echo(f"  file {one_line(str(path))}")
    pending = {p.tool: ", ".join(p.kinds) or "new wording" for p in overview.pending}
    pinned = choose_subjects(overview.tools, overview.has_instructions)
    for tool in dict.fromkeys([*pinned, *pending]):
        click.echo(f"  {title(tool)} {click.style(pending.get(tool, ''), fg='yellow')}".rstrip())


@command.command()
@tools_argument
@instructions_option
@server_option
@store_option
def diff(tools: tuple[str, ...], instructions: bool, server: str | None, store: PinStore) -> None:
    """Show the changes that await review: all of them, or those of each TOOL."""
    key = choose_key(store, server, to_review=True)
    # What an agent reads is not the text, so it does not count as shown to a reviewer.
    read = store.pending if in_agent_shell() else store.show
    proposals = read(key, choose_subjects(tools, instructions))
    for proposal in proposals:
        echo_proposal(proposal)
    if proposals and in_agent_shell():
        click.echo(f"\nAsk the user to run this in a terminal: {one_line(store.review_command())}")
    elif proposals:
        click.echo(f"\nTo trust what is shown: {one_line(store.command('approve', key))}")
    else:
        click.echo("Nothing to review.")
        add = one_line(store.command("add", key))
        click.echo(f"A guard run with --frozen records nothing. For one, run: {add} -- CMD")
        click.echo("For a remote server, give --url URL in place of -- CMD.")


@command.command()
@tools_argument
@instructions_option
@server_option
@store_option
@click.option(
    "--yes",
    "-y",
    is_flag=True,
    help="Do not ask. After a `diff`, this approves only what the diff showed.",
)
@click.option(
    "--keep-wording/--no-keep-wording",
    default=None,
    help="From now on show each TOOL in its pinned words, and hold nothing for rewording alone.",
)
def approve(
    *,
    tools: tuple[str, ...],
    instructions: bool,
    server: str | None,
    store: PinStore,
    yes: bool,
    keep_wording: bool | None,
) -> None:
    """Pin the changes that await review: all of them, or those of each TOOL.

    A tool that the server no longer lists keeps its pin, unless it is named as a TOOL.
    Exits 1 if a change is left unapproved.
    """
    refuse_agents(store.review_command())
    key, only = choose_key(store, server, to_review=True), choose_subjects(tools, instructions)
    how: How = "yes-flag" if yes else "prompt"
    shown = store.reviewed(key, only) if yes else store.show(key, only)
    for proposal in shown:
        echo_proposal(proposal)
    if approved := [proposal for proposal in shown if not proposal.ambiguous]:
        if not yes:
            click.confirm("\nTrust what is shown?", abort=True)
        store.approve(key, approved, how, forget=bool(only))
    elif keep_wording is None or not only:
        click.echo("Nothing was approved.")
    for proposal in approved:
        outcome = "forgotten" if only else "may be absent, and keeps its pin"
        click.echo(f"{proposal.title} {outcome if proposal.absent else 'approved'}")
    if keep_wording is not None:
        subjects = only or [proposal.tool for proposal in approved if not proposal.absent]
        store.keep_wording(key, subjects, keep_wording, how)
        for tool in subjects:
            click.echo(
                f"{title(tool)} {'keeps' if keep_wording else 'no longer keeps'} its wording"
            )
    if left := [p for p in store.overview(key).pending if not only or p.tool in only]:
        for proposal in left:
            echo_summary(proposal.tool, proposal.kinds, _why_pending(proposal))
        click.echo(f"To see what the server offers now: {one_line(store.command('diff', key))}")
        sys.exit(1)


def _why_pending(proposal: Proposal) -> str:
    if proposal.ambiguous:
        return "cannot be approved until the server gives each tool its own name"
    return "still awaits review"


@command.command()
@tools_argument
@instructions_option
@server_option
@store_option
def revert(tools: tuple[str, ...], instructions: bool, server: str | None, store: PinStore) -> None:
    """Go back to the previous pin of each TOOL, and stop trusting the present one."""
    refuse_agents(store.review_command())
    if not (subjects := choose_subjects(tools, instructions)):
        raise click.UsageError("Name a tool, or give --instructions.")
    for proposal in store.revert(choose_key(store, server), subjects):
        echo_proposal(proposal, "reverted")


@command.command()
@tools_argument
@instructions_option
@server_option
@store_option
@json_option
def ledger(
    tools: tuple[str, ...], instructions: bool, server: str | None, store: PinStore, as_json: bool
) -> None:
    """Show each change seen and each re-pin on this machine, oldest first."""
    only = choose_subjects(tools, instructions)
    for entry in store.ledger(choose_key(store, server)):
        if isinstance(entry, FourgateError):
            echo_faults([str(entry)])
        elif only and entry.tool not in only:
            continue
        elif as_json:
            click.echo(
                json.dumps(entry.model_dump(exclude_unset=True) | {"tool": safe_name(entry.tool)})
            )
        else:
            digest = (entry.fingerprint or "-")[:12]
            line = f"{entry.time}  {entry.event:13}  {digest:12}  {title(entry.tool)}"
            remarks = [", ".join(entry.kinds), _HOW.get(entry.how or entry.event, "")]
            click.echo(one_line("  ".join(filter(None, [line, *remarks]))))


@command.command(context_settings=options.TAKES_A_COMMAND)
@options.server_option
@store_option
@target_options
def add(server: str | None, store: PinStore, target: Target | None) -> None:
    """Start a server and pin it as a guard would, with no client.

    A new server is trusted on first use. For a known one, benign changes are re-pinned and the
    rest await review. Exits 1 if any does.
    """
    target = required(target)
    key = store.key_for(server, target.launch, adopt=True)
    warden = Warden(store, key, Posture.STRICT, note_posture=False)
    rulings = _judge(warden, *asyncio.run(_fetch(target)))
    overview = store.overview(key)
    for tool, ruling in rulings.items():
        if ruling.kinds:
            echo_summary(tool, ruling.kinds, "awaits review" if ruling.held else "re-pinned")
    click.echo(one_line(f"{key}: {len(overview.tools)} pinned in {store.path(key)}"))
    if overview.withheld:
        click.echo(f"New wording in {len(overview.withheld)} tool(s) is withheld until approved.")
    if overview.pending:
        click.echo(f"To review: {one_line(store.review_command())}")
    if any(ruling.held for ruling in rulings.values()):
        sys.exit(1)


@command.command(context_settings=options.TAKES_A_COMMAND)
@options.server_option
@store_option
@options.posture_option
@target_options
def check(server: str | None, store: PinStore, posture: Posture, target: Target | None) -> None:
    """Start a server and compare it with its pins, writing nothing. Exits 1 on a hold."""
    target = required(target)
    key = store.key_for(server, target.launch)
    if not store.path(key).exists():
        key = choose_key(store, server)
    tools, instructions = asyncio.run(_fetch(target))
    rulings = _judge(Warden(store, key, posture, frozen=True), tools, instructions)
    proposals = store.compare(key, tools, instructions)
    for proposal in proposals:
        echo_proposal(proposal, rulings[proposal.tool].decision)
    held = sum(ruling.held for ruling in rulings.values())
    click.echo(f"{one_line(key)}: {len(proposals)} changed, {held} held at {posture}")
    if held:
        add = one_line(f"{store.command('add', key)} {_outline(target)}")
        click.echo(f"To bring the changes up for review: {add}")
        sys.exit(1)


def _outline(target: Target) -> str:
    """The options that name the server, without its command or URL, which may hold a secret."""
    if not isinstance(target, Remote):
        return "-- CMD"
    words = ["--url", "URL", *(["--token-env", target.token_env] if target.token_env else [])]
    for name, variable in target.headers.items():
        words += ["--header", f"{name}={variable}"]
    return shlex.join([*words, *sign_in_flags(target.sign_in)])


async def _fetch(target: Target) -> tuple[list[Json], str | None]:
    async with connect(target) as session:
        return await session.list_tools(), session.instructions


def _judge(warden: Warden, tools: list[Json], instructions: str | None) -> dict[Subject, Ruling]:
    rulings: dict[Subject, Ruling] = {None: warden.judge_instructions(instructions)}
    judgement = warden.judge(tools, complete=True)
    if judgement.fault:
        raise FourgateError(judgement.fault)
    rulings.update(judgement.tools.items())
    return rulings
