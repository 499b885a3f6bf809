"""`fourgate preflight`: how well any server keeps to the protocol."""

import json
import sys
from collections import Counter

import click

from fourgate.cli.options import TAKES_A_COMMAND
from fourgate.cli.target import required, target_options
from fourgate.proxy import Command, Target
from fourgate.scan import preflight


@click.command("preflight", context_settings=TAKES_A_COMMAND)
@click.option(
    "--probe",
    "probes",
    multiple=True,
    metavar="TOOL",
    help="Really call this tool, with valid, malformed and edge-case arguments. Repeatable.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the findings as JSON.")
@target_options
def command(target: Target | None, probes: tuple[str, ...], as_json: bool) -> None:
    """Check a server's handshake, its stdout and its tool definitions.

    No tool is called unless --probe names it, and nothing is uploaded. Exits 1 on any FAIL.
    """
    target = required(target)
    name = target.summary
    match target:
        case Command([script] | [script, "--json"]) if script.endswith(".py"):
            # 0.3.0 took a Python script in place of a command, and its flag after it.
            as_json |= len(target.launch) == 2
            target, name = Command(["{python}", script]), script
    findings = preflight(target, probes)
    levels = Counter(finding.level for finding in findings)
    counts = {"passed": levels["OK"], "failed": levels["FAIL"], "warnings": levels["WARN"]}
    unsure = "review_warnings" if levels["WARN"] else "all_clear"
    result = "not_safe_to_ship" if levels["FAIL"] else unsure
    rows = [
        {
            "level": "PASS" if each.level == "OK" else each.level,
            "check": each.topic,
            "message": each.message,
            "mend": each.mend,
        }
        for each in findings
    ]
    if as_json:
        report = {"server": name, "result": result, "counts": counts, "findings": rows}
        click.echo(json.dumps(report, indent=2))
    else:
        for row in rows:
            click.echo(f"[{row['level']}] {row['check']}: {row['message']}")
            if row["mend"]:
                click.echo(f"       Mend: {row['mend']}")
        click.echo(f"{result}: {', '.join(f'{n} {word}' for word, n in counts.items())}")
    sys.exit(1 if levels["FAIL"] else 0)
