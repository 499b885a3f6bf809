"""`fourgate-verify` and `python -m fourgate.verify_http`: one read-back, from the shell."""

import json
import sys
from pathlib import Path

import click

from fourgate.core import ConfigError, Failed, FourgateError, JsonObject, Outcome, Unknown
from fourgate.core.files import MIB, parse_json, visible
from fourgate.core.readbacks import load_readback
from fourgate.verify._checks.verifier import verify

EXIT_STATUS = {"pass": 0, "fail": 1, "unknown": 3}
readback_argument = click.argument("readback", type=click.Path(path_type=Path))


@click.command(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="fourgate-verify", message="fourgate-verify %(version)s")
@readback_argument
@click.argument("pairs", nargs=-1, metavar="[NAME=VALUE]...")
def main(readback: Path, pairs: tuple[str, ...]) -> None:
    """Read one write back as the file READBACK describes, and print the verdict as JSON.

    Give the values as NAME=VALUE, or as one JSON object on stdin.
    Exits 0 for PASS, 1 for FAIL, 3 for UNKNOWN and 2 for bad input.
    """
    outcome = _run(readback, pairs)
    click.echo(json.dumps(_reply(outcome), sort_keys=True))
    sys.exit(EXIT_STATUS[outcome.status])


@click.command()
@readback_argument
def verifier_protocol(readback: Path) -> None:
    """Act as a contract's verifier command, for the read-back in the file READBACK.

    Exits 0 for PASS and for FAIL, 1 for UNKNOWN and 2 for bad input.
    """
    outcome = _run(readback, ())
    if isinstance(outcome, Unknown):
        click.echo(f"{outcome.reason}: {outcome.reason.meaning}", err=True)
        sys.exit(1)
    click.echo(json.dumps(_reply(outcome), sort_keys=True))


def _run(path: Path, pairs: tuple[str, ...]) -> Outcome:
    try:
        readback, values = load_readback(path), _values(pairs)
        if missing := sorted(readback.fields - values.keys()):
            click.echo(visible(f"No value was given for: {', '.join(missing)}"), err=True)
        return verify(readback, values)
    except FourgateError as error:
        click.echo(visible(str(error)), err=True)
        sys.exit(error.exit_status)


def _values(pairs: tuple[str, ...]) -> JsonObject:
    if not all("=" in pair for pair in pairs):
        raise ConfigError("write each value as NAME=VALUE.")
    if pairs:
        return dict(pair.split("=", 1) for pair in pairs)
    values = parse_json(sys.stdin.buffer.read(MIB + 1), "stdin", limit=MIB)
    if not isinstance(values, dict):
        raise ConfigError('stdin: should be one JSON object, such as {"record_id": "17"}.')
    return values


def _reply(outcome: Outcome) -> JsonObject:
    if isinstance(outcome, Unknown):
        return {"status": outcome.status, "reason_code": outcome.reason}
    if not isinstance(outcome, Failed):
        return {"status": outcome.status}
    trace = outcome.trace
    evidence: JsonObject = {"attempts": trace.attempts}
    if trace.status:
        evidence |= {"method": "GET", "status": trace.status}
    if outcome.mismatched_fields:
        evidence |= {
            "checked_fields": trace.compared,
            "mismatched_fields": outcome.mismatched_fields,
        }
    return {"status": outcome.status, "reason_code": outcome.reason, "evidence": evidence}
