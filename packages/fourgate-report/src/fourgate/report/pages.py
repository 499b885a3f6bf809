"""Rendering the pages."""

from collections import Counter
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from fourgate.core import FourgateError
from fourgate.core.files import one_line
from fourgate.report.chart import plot
from fourgate.report.explanations import explain_kind, explain_reason
from fourgate.report.files import write_private
from fourgate.report.summary import END_OF_TIME, Summary, commonest


def write_summary_page(summary: Summary, path: Path | str) -> None:
    """Write `summary` as one private HTML file. Raises FourgateError rather than replace a log."""
    path = Path(path)
    # In `--out *.jsonl` the shell makes the first log the output, and so not an input.
    if path.suffix == ".jsonl":
        raise FourgateError(f"{path}: that is a log's name. Give the page a name ending in .html.")
    chart = plot(summary.by_day) if summary.by_day else None
    write_private(path, render("summary.html", summary=summary, chart=chart), inputs=summary.logs)


def render(template: str, **values: object) -> str:
    """A page from templates/. Every value is shown as text, with hidden characters spelled out."""
    environment = Environment(
        loader=PackageLoader("fourgate.report"),
        autoescape=True,
        finalize=_shown,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(commonest=commonest, worst_first=_worst_first, number="{:,}".format)
    environment.filters["minute"] = _minute
    environment.globals.update(explain_kind=explain_kind, explain_reason=explain_reason)
    return environment.get_template(template).render(values)


def _shown(value: object) -> object:
    if isinstance(value, float):
        return round(value, 2)
    return value if isinstance(value, Markup) else one_line(str(value))


def _minute(timestamp: float) -> str:
    if not 0 <= timestamp < END_OF_TIME:
        return "at an impossible time"
    return f"{datetime.fromtimestamp(timestamp, UTC):%Y-%m-%d %H:%M} UTC"


def _worst_first(table: Mapping[str, Counter[str]], *keys: str) -> list[tuple[str, Counter[str]]]:
    return sorted(table.items(), key=lambda row: ([-row[1][key] for key in keys], row[0]))
