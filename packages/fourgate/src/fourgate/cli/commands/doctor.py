"""`fourgate doctor`: whether the wired guards, or one with these arguments, would work."""

import json
import sys
from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from typing import Any

import click
from click.core import ParameterSource

from fourgate.cli.options import TAKES_A_COMMAND, guard_options, load_settings
from fourgate.cli.overview.checkups import check_all
from fourgate.cli.overview.guards import guards_of
from fourgate.cli.target import target_options
from fourgate.cli.wiring import every_server
from fourgate.core import ConfigError
from fourgate.proxy import Target
from fourgate.scan import Finding, diagnose


@click.command("doctor", context_settings=TAKES_A_COMMAND)
@guard_options
@click.option("--json", "as_json", is_flag=True, help="Print the findings as JSON.")
@target_options
def command(target: Target | None, as_json: bool, **options: Any) -> None:
    """Check every wired entry, or these arguments of guard.

    It calls no tool and writes no file. A server is started only to list its tools. Exits 1 if any
    line is FAIL.
    """
    wired = [] if _has_arguments() else guards_of(every_server()[0])
    findings = check_all(wired) if wired else _diagnose(target, options)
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


def _has_arguments() -> bool:
    ctx = click.get_current_context()
    given = (
        ctx.get_parameter_source(p.name or "") for p in ctx.command.params if p.name != "as_json"
    )
    return ParameterSource.COMMANDLINE in given


def _diagnose(target: Target | None, options: dict[str, Any]) -> list[Finding]:
    try:
        settings = load_settings(target, options)
    except ConfigError as error:
        return diagnose(error, target)
    return diagnose(settings, target)


def _lines(findings: list[Finding]) -> Iterator[str]:
    for section, group in groupby(findings, lambda finding: finding.topic):
        yield section
        for finding in group:
            yield f"  [{finding.level:^4}] {finding.message}"
            if finding.mend:
                yield f"         Mend: {finding.mend}"
        yield ""
