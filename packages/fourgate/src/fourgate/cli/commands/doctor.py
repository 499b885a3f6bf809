"""`fourgate doctor`: whether a guard with these arguments would work."""

import json
import sys
from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from typing import Any

import click

from fourgate.cli.options import TAKES_A_COMMAND, guard_options, load_settings
from fourgate.cli.target import target_options
from fourgate.core import ConfigError
from fourgate.proxy import Settings, Target
from fourgate.scan import Finding, diagnose


@click.command("doctor", context_settings=TAKES_A_COMMAND)
@guard_options
@click.option("--json", "as_json", is_flag=True, help="Print the findings as JSON.")
@target_options
def command(target: Target | None, as_json: bool, **options: Any) -> None:
    """Check guard's arguments, with no tool called and no file written.

    The server, if one is named, is started only to list its tools. Exits 1 if any line is FAIL.
    """
    settings: Settings | ConfigError
    try:
        settings = load_settings(target, options)
    except ConfigError as error:
        settings = error
    findings = diagnose(settings, target)
    levels = Counter(finding.level for finding in findings)
    problems, warnings = levels["FAIL"], levels["WARN"]
    if as_json:
        rows = [
            {"section": each.topic, "level": each.level, "message": each.message, "mend": each.mend}
            for each in findings
        ]
        counts = {"ready": not problems, "problems": problems, "warnings": warnings}
        click.echo(json.dumps({"doctor_version": 1, **counts, "findings": rows}, indent=2))
    else:
        click.echo("\n".join(_lines(findings)).encode("ascii", "backslashreplace").decode())
        ready = f"READY FOR SHADOW ({warnings} warning(s))"
        click.echo(f"Verdict: {f'NOT READY: {problems} problem(s)' if problems else ready}")
    sys.exit(1 if problems else 0)


def _lines(findings: list[Finding]) -> Iterator[str]:
    for section, group in groupby(findings, lambda finding: finding.topic):
        yield section
        for finding in group:
            yield f"  [{finding.level:^4}] {finding.message}"
            if finding.mend:
                yield f"         Mend: {finding.mend}"
        yield ""
