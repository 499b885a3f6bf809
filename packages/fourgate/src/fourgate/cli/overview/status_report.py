"""The servers' standings as one screen, and as JSON."""

from collections import Counter
from collections.abc import Iterable
from itertools import groupby

import click

from fourgate.cli.layout import ago, counted, echo_row, echo_whole, short_path
from fourgate.cli.overview.guards import Tools
from fourgate.cli.overview.survey import Standing
from fourgate.cli.pin_sets import safe_name, title
from fourgate.core import JsonObject
from fourgate.core.files import one_line
from fourgate.core.tools import Coverage
from fourgate.proxy.pins import Proposal

MAX_ROWS = 3  # of FAILs and of UNKNOWNs, for one server


def echo_status(standings: list[Standing]) -> None:
    for heading, group in groupby(standings, _heading):
        click.secho(one_line(heading), bold=True)
        for standing in group:
            _echo_server(standing)
    click.echo()
    _echo_totals(standings)


def _heading(standing: Standing) -> str:
    if not (server := standing.server):
        return "Other guards"
    project = f", project {short_path(server.folder)}" if server.keys[0] == "projects" else ""
    return f"{server.client.title}: {server.plugin or short_path(server.path)}{project}"


def _echo_server(standing: Standing) -> None:
    state, colour = ("guarded", "green") if standing.is_guarded else ("NOT GUARDED", "yellow")
    details = []
    if guard := standing.guard:
        posture = guard.setting("--posture", "guard")
        details = [guard.setting("--mode", "shadow"), *([posture] if posture != "guard" else [])]
    if standing.server and standing.server.is_disabled:
        details.append("disabled in the client")
    name = click.style(f"{one_line(standing.name):<13}", bold=True)
    click.echo(f"  {name} {', '.join([click.style(state, fg=colour), *map(one_line, details)])}")
    if standing.obstacle:
        echo_row("why", f"{standing.obstacle}.")
    _echo_next(standing, "guard")
    for fault in standing.tools.faults:
        echo_row("broken", fault, "red")
    if standing.guard:
        _echo_coverage(standing)
    _echo_changes(standing.tools)
    _echo_next(standing, "review")
    _echo_verdicts(standing)


def _echo_coverage(standing: Standing) -> None:
    tools = standing.tools
    if coverage := tools.coverage:
        ways = [(coverage.pack, "by pack"), (coverage.contract, "by contract")]
        parts = [
            f"{len(names)} {way}" for names, way in [*ways, (coverage.learned, "learned")] if names
        ]
        share = f"{coverage.verified} of {counted(coverage.writes, 'write tool')}"
        text = f"{share}: {', '.join(parts)}" if parts else share
        echo_row("verified", text if coverage.writes else "it has no write tool")
        if coverage.unverified:
            echo_row("unverified", _names(coverage.unverified), "yellow")
        if standing.pack_obstacle:
            echo_row("  first", f"{standing.pack_obstacle}.", "cyan")
        _echo_next(standing, "verify")
    elif not tools.faults:
        echo_row("verified", "not known until the client has started it")
    if tools.may_call:
        echo_row("learns from", _names(tools.may_call))


def _echo_changes(tools: Tools) -> None:
    alike: dict[str, list[Proposal]] = {}
    for change in tools.held:
        alike.setdefault(", ".join(change.kinds), []).append(change)
    for kinds, changes in alike.items():
        echo_row("HELD", f"{_titles(changes)} ({kinds})", "red")
    if tools.reworded:
        echo_row("to review", f"the new wording of {_titles(tools.reworded)}")
    if tools.unapproved:
        echo_row("to review", f"the learned check of {_names(tools.unapproved)}")


def _echo_verdicts(standing: Standing) -> None:
    if checks := standing.checks:
        counts = (
            f"{n} {status.upper()}"
            for status in ("pass", "fail", "unknown")
            if (n := checks[status])
        )
        echo_row("lately", ", ".join(counts))
    causes = Counter((call.tool, call.reason_code) for call in standing.failures)
    unseen = {(call.tool, call.reason_code) for call in standing.unseen}
    latest = {(call.tool, call.reason_code): call for call in reversed(standing.failures)}
    rows = sorted(causes, key=lambda cause: cause not in unseen)
    for cause in rows[:MAX_ROWS]:
        times = f"{causes[cause]} times, last " if causes[cause] > 1 else ""
        text = f"{safe_name(cause[0])}: {cause[1]}, {times}{ago(latest[cause].timestamp)}"
        echo_row(*(("FAIL, new", text, "red") if cause in unseen else ("FAIL", text, None)))
    _echo_rest(len(rows))
    _echo_next(standing, "failures")
    for call, calls in standing.doubts[:MAX_ROWS]:
        span = f"its last {calls} calls" if calls > 1 else "its last call"
        echo_row("UNKNOWN", f"{safe_name(call.tool)}: {call.reason_code}, in {span}", "yellow")
    _echo_rest(len(standing.doubts))
    _echo_next(standing, "unknowns")


def _echo_rest(rows: int) -> None:
    if rows > MAX_ROWS:
        echo_row("", f"and {rows - MAX_ROWS} more")


def _echo_next(standing: Standing, matter: str) -> None:
    if command := standing.next.get(matter):
        echo_whole("  next", [command], "cyan")


def _echo_totals(standings: list[Standing]) -> None:
    entries = [standing for standing in standings if standing.server]
    coverages = [each.tools.coverage for each in entries if each.tools.coverage]
    guarded, writes = sum(e.is_guarded for e in entries), sum(c.writes for c in coverages)
    line = f"{guarded} of {counted(len(entries), 'server')} guarded."
    if writes:
        verified = sum(coverage.verified for coverage in coverages)
        line += f" {verified} of their {counted(writes, 'write tool')} verified."
    click.echo(line)
    waiting = {
        "new FAIL": sum(len(standing.unseen) for standing in standings),
        "held change": sum(len(standing.tools.held) for standing in standings),
    }
    if due := [counted(number, noun) for noun, number in waiting.items() if number]:
        click.secho(f"Waiting for you: {' and '.join(due)}.", fg="red", bold=True)


def _titles(changes: Iterable[Proposal]) -> str:
    return ", ".join(title(change.tool) for change in changes)


def _names(tools: Iterable[str]) -> str:
    return ", ".join(str(safe_name(tool)) for tool in tools)


def status_json(standings: list[Standing], faults: list[str]) -> JsonObject:
    """The document that specs/output.md describes."""
    return {
        "status_version": 1,
        "awaits_a_person": any(standing.awaits_a_person for standing in standings),
        "servers": [*map(_server_json, standings)],
        "faults": faults,
    }


def _server_json(standing: Standing) -> JsonObject:
    server, guard, tools = standing.server, standing.guard, standing.tools
    return {
        "name": standing.name,
        "client": server and server.client.name,
        "config": server and str(server.path),
        "guarded": standing.is_guarded,
        "why_not": standing.obstacle and str(standing.obstacle),
        "label": guard and guard.label,
        "mode": guard and guard.setting("--mode", "shadow"),
        "posture": guard and guard.setting("--posture", "guard"),
        "coverage": tools.coverage and _coverage_json(tools.coverage),
        "learns_from": tools.may_call and [*map(safe_name, tools.may_call)],
        "held": [*map(_change_json, tools.held)],
        "reworded": [*map(_change_json, tools.reworded)],
        "checks": {status: standing.checks[status] for status in ("pass", "fail", "unknown")},
        "failures": [
            call._asdict() | {"seen": call not in standing.unseen} for call in standing.failures
        ],
        "unknowns": [call._asdict() | {"calls": calls} for call, calls in standing.doubts],
        "faults": tools.faults,
        "next": standing.next,
    }


def _coverage_json(coverage: Coverage) -> JsonObject:
    return {way: [*map(safe_name, names)] for way, names in coverage._asdict().items()}


def _change_json(change: Proposal) -> JsonObject:
    return {"tool": safe_name(change.tool), "kinds": [*map(str, change.kinds)]}
