import asyncio
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from fourgate.cli.demo.stage import Stage
from fourgate.cli.demo.story import Story
from fourgate.cli.options import PATH
from fourgate.core import FourgateError
from fourgate.report import summarize, write_summary_page


@click.command("demo")
@click.option(
    "--out",
    type=PATH,
    default="fourgate-demo",
    show_default=True,
    help="The folder for the log and the page.",
)
@click.option(
    "--pace", type=click.FloatRange(0, 10), default=0, help="Seconds to pause before each session."
)
def command(out: Path, pace: float) -> None:
    """Watch both gates at work on a simulated issue tracker. Needs no keys and no network."""
    log, page = out / "demo-outcomes.jsonl", out / "fourgate-demo-summary.html"
    try:
        out.mkdir(parents=True, exist_ok=True)
        log.write_bytes(b"")
    except OSError as error:
        raise FourgateError(f"{out}: cannot be written: {error.strerror}.") from error
    with TemporaryDirectory(prefix="fourgate-demo-") as scratch:
        story = Story(Stage(Path(scratch), log), pace)
        asyncio.run(story.tell())
    if story.surprises:
        sys.exit("\n".join(["\nSelf-check failed:", *story.surprises]))
    write_summary_page(summarize([log]), page)
    click.echo(f"\nSelf-check passed. Log: {log}  Summary page: {page}")
