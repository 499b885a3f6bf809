"""`fourgate failures`: which record, what was sent, what was found, and whether it is mended."""

import asyncio
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

import click

from fourgate.cli.agent_shell import in_agent_shell
from fourgate.cli.layout import counted
from fourgate.cli.overview.failure_report import Case, case_json, echo_case
from fourgate.cli.overview.guards import Guard, guards_of
from fourgate.cli.overview.history import History, is_recent
from fourgate.cli.pin_sets import echo_faults
from fourgate.cli.wiring import Unfit, every_server
from fourgate.core import Contracts, FourgateError
from fourgate.core.files import dumps_exactly
from fourgate.proxy.monitoring import recheck
from fourgate.report import LoggedCall

# Of the FAILs that were seen before, and of the UNKNOWNs. A new FAIL is always shown.
MAX_SHOWN = 10
RECHECKS_AT_ONCE = 8


@click.command("failures")
@click.argument("call_id", required=False)
@click.option("--recheck", "again", is_flag=True, help="Read each record again, as it is now.")
@click.option("--json", "as_json", is_flag=True, help="Print all that are kept, as JSON.")
def command(call_id: str | None, again: bool, as_json: bool) -> None:
    """Show the record behind each FAIL and UNKNOWN.

    A CALL_ID, or the start of one, chooses one call. It is in the notice, the notification and the
    log. A FAIL that was shown here no longer makes `fourgate status` exit 1.
    """
    guards = guards_of(every_server()[0])
    history = History(guards)
    wanted = [
        call
        for call in history.calls
        if history.is_unseen(call)
        or call.call_id in history.evidence
        or (call.status == "fail" and is_recent(call))
    ]
    calls = [_find(call_id, history)] if call_id else wanted if as_json else _few(wanted, history)
    cases = [Case(c, history.is_unseen(c), history.evidence.get(c.call_id or "")) for c in calls]
    if again:
        cases = asyncio.run(_rechecked(cases, guards))
    if as_json:
        document = {"failures_version": 1, "calls": [*map(case_json, cases)]}
        click.echo(dumps_exactly(document))
    else:
        for case in reversed(cases):
            echo_case(case, rechecked=again)
        if not cases:
            click.echo("No FAIL in the last seven days.")
        elif not call_id and (rest := len(wanted) - len(cases)):
            click.echo(f"Not shown: {counted(rest, 'older call')}. --json has them all.")
    if not in_agent_shell():  # a FAIL waits for a person
        history.mark_seen(calls)
    echo_faults([*history.damaged_evidence, *history.faults])


def _find(call_id: str, history: History) -> LoggedCall:
    found = [call for call in history.calls if (call.call_id or "").startswith(call_id)]
    if len(found) > 1:
        raise FourgateError(f'{len(found)} call ids start with "{call_id}". Give more of it.')
    if not found:
        raise FourgateError(
            f'no recent call has the id "{call_id}". `fourgate failures` lists those that are kept.'
        )
    return found[0]


def _few(calls: list[LoggedCall], history: History) -> list[LoggedCall]:
    shown = {call for call in calls if history.is_unseen(call)}
    for status in ("fail", "unknown"):
        shown.update([call for call in calls if call.status == status][:MAX_SHOWN])
    return [call for call in calls if call in shown]


async def _rechecked(cases: list[Case], guards: list[Guard]) -> list[Case]:
    turns = asyncio.Semaphore(RECHECKS_AT_ONCE)

    async def read_again(case: Case) -> Case:
        if not case.evidence:
            return case
        async with turns:
            now = await recheck(case.evidence, *_settings_of(case.call.server, guards))
        return case._replace(recheck=now)

    return await asyncio.gather(*map(read_again, cases))


def _settings_of(label: str, guards: list[Guard]) -> tuple[Mapping[str, str], Contracts | None]:
    """The variables and the contracts of a wired guard. For any other, this shell's variables."""
    for guard in guards:
        if guard.label == label and guard.server.is_users_own:
            with suppress(Unfit, FourgateError):
                environ = guard.server.environment
                launch = replace(guard.launch, server=guard.command)
                return environ, launch.settings(environ).contracts
    return os.environ, None
