"""`fourgate summary`: what the logs say, as a page and as text or JSON."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

import click

from fourgate.core import FourgateError, one_line
from fourgate.core.drift import Decision
from fourgate.report import Summary, summarize, write_summary_page


@click.command()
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
    """Count the verdicts in guard logs, and write them as one HTML page.

    A LOG is a file from `guard --log`, or the guard's captured stderr. Without one, every log in
    Fourgate's state folder is read.
    """
    summary = summarize(logs or _stored_logs())
    write_summary_page(summary, out)
    if as_json:
        json.dump(summary.as_json(), sys.stdout, indent=2, sort_keys=True)
        click.echo()
    else:
        click.echo("\n".join([*_lines(summary), f"page: {one_line(str(out))}"]))


def _stored_logs() -> list[Path]:
    from fourgate.system import state_dir

    folder = state_dir() / "logs"
    if logs := sorted(folder.glob("*.jsonl")):
        return logs
    raise FourgateError(
        f"{folder}: no *.jsonl log here. Name one that `fourgate guard --log PATH` wrote: "
        "fourgate summary PATH"
    )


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
        "hint, empty successes": summary.silent_empty.total(),
        "hint, writes without a contract": summary.hints["uncontracted_write"].total(),
        "skipped lines": summary.skipped_lines,
        "records of other kinds": summary.other_records,
        "records with an impossible time": summary.undated_records,
    }
    yield from (f"{label}: {count}" for label, count in notes.items() if count)
