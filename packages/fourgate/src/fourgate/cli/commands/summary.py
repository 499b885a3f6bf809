"""`fourgate summary`: what the logs say, as a page and as text or JSON."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

import click

from fourgate.cli.overview.guards import guards_of, tools_of
from fourgate.cli.overview.history import stored_logs
from fourgate.cli.wiring import every_server
from fourgate.core import FourgateError
from fourgate.core.drift import Decision
from fourgate.core.files import one_line
from fourgate.core.tools import Coverage
from fourgate.report import Summary, summarize, with_rotated, write_summary_page
from fourgate.system import state_dir


@click.command("summary")
@click.argument("logs", metavar="[LOG]...", nargs=-1, type=click.Path(path_type=Path))
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    default="fourgate-summary.html",
    show_default=True,
    help="Where to write the page.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the counts as JSON.")
def command(logs: tuple[Path, ...], out: Path, as_json: bool) -> None:
    """Count the verdicts in the logs, and write them as one page.

    A LOG is a file from `guard --log`, or the guard's captured stderr. Without one, every log in
    Fourgate's state folder is read.
    """
    summary = summarize(part for log in logs or _stored_logs() for part in _parts_of(log))
    summary.coverage = _coverage(summary.servers)
    write_summary_page(summary, out)
    if as_json:
        json.dump(summary.as_json(), sys.stdout, indent=2, sort_keys=True)
        click.echo()
    else:
        click.echo("\n".join([*_lines(summary), f"page: {one_line(str(out))}"]))


def _stored_logs() -> list[Path]:
    if logs := stored_logs():
        return logs
    raise FourgateError(
        f"{state_dir() / 'logs'}: no *.jsonl log here. Name one that `fourgate guard --log PATH` "
        "wrote: fourgate summary PATH"
    )


def _parts_of(log: Path) -> list[Path]:
    """The log itself is among them even if it is no file, so that its fault is named."""
    return list(dict.fromkeys([log, *with_rotated(log)]))


def _coverage(labels: set[str]) -> dict[str, Coverage]:
    """Of the wired servers that have these labels."""
    guards = (guard for guard in guards_of(every_server()[0]) if guard.label in labels)
    return {guard.label: found for guard in guards if (found := tools_of(guard).coverage)}


def _lines(summary: Summary) -> Iterator[str]:
    totals, gate = summary.totals, summary.gate
    yield (
        f"fourgate summary: {summary.calls} protected calls  "
        f"PASS {totals['pass']}  FAIL {totals['fail']}  UNKNOWN {totals['unknown']}"
    )
    if summary.period:
        yield f"period: {' to '.join(summary.period)}"
    if ms := summary.latency:
        yield f"added latency: p50 {ms.p50_ms} ms, p95 {ms.p95_ms} ms ({ms.samples} calls)"
    if gate.totals:
        decisions = "  ".join(f"{decision} {gate.totals[decision]}" for decision in Decision)
        yield f"gate: {decisions}  calls held {gate.held_calls}"
    notes = {
        "hint, successes that looked like errors": summary.hints["error_like_success"].total(),
        "hint, possible duplicates": summary.hints["possible_duplicate"].total(),
        "hint, writes that had already landed": summary.hints["already_written"].total(),
        "hint, retries of a write that had a result": summary.hints["retry_answered"].total(),
        "hint, empty successes": summary.silent_empty.total(),
        "hint, writes without a contract": summary.hints["uncontracted_write"].total(),
        "skipped lines": summary.skipped_lines,
        "records of other kinds": summary.other_records,
        "records with an impossible time": summary.undated_records,
    }
    yield from (f"{label}: {count}" for label, count in notes.items() if count)
