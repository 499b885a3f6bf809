"""`fourgate scan`: real writes against a test account, each one read back."""

import sys
from contextlib import suppress
from pathlib import Path

import click

from fourgate.cli.options import PATH, pins_option, server_option
from fourgate.core.files import one_line
from fourgate.proxy.pins import PinStore
from fourgate.report import prepare_report_folder, write_scan_reports
from fourgate.scan import Scan


@click.command("scan")
@click.argument("contract", type=PATH)
@click.option(
    "--confirm-test-account",
    "account",
    required=True,
    metavar="LABEL",
    help="The contract's test_account, to confirm that the writes may really be made.",
)
@click.option(
    "--report-dir", type=PATH, metavar="DIR", help="Also write JSON, HTML and JUnit XML here."
)
@server_option
@pins_option
def command(
    contract: Path, account: str, report_dir: Path | None, server: str | None, pins: Path | None
) -> None:
    """Make each write in a scan contract once, and read it back.

    The writes are real, so use a disposable account. The report goes to stdout as JSON.
    Exits 0 if every case is PASS, 1 if not, and 2 if the scan could not start.
    """
    scan = Scan(contract, account, _say)
    if report_dir:
        prepare_report_folder(report_dir)
    report = scan.run()
    _say("  ".join(f"{status} {report.count(status)}" for status in ("PASS", "FAIL", "UNKNOWN")))
    scan.release_drift(PinStore(pins), server)
    try:
        for path in write_scan_reports(report, report_dir, contract) if report_dir else ():
            _say(one_line(f"wrote {path}"))
    finally:
        click.echo(report.text(), nl=False)
    sys.exit(0 if report.passed else 1)


def _say(line: str) -> None:
    # After a hang-up there is no terminal, but the report must still be written.
    with suppress(OSError):
        click.echo(f"fourgate: {line}", err=True)
