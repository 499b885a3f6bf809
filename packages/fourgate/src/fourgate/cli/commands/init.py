"""`fourgate init`: a first read-back, contract and scan for one tool."""

import os
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from fourgate.cli import authoring
from fourgate.cli.options import TAKES_A_COMMAND, server_option
from fourgate.core import JsonObject
from fourgate.core.files import one_line
from fourgate.scan import Starter, Written, write_starter

FIRST_TEXT = "result.content.0.text"


@click.command("init", context_settings=TAKES_A_COMMAND)
@click.option("--tool", required=True, metavar="NAME", help="The tool whose writes to verify.")
@click.option(
    "--test-account", required=True, metavar="LABEL", help="The account that a scan writes to."
)
@click.option("--id-path", metavar="PATH", help="Where the response has the record's id.")
@click.option("--id-regex", metavar="REGEX", help="Or: its first group, in the first text block.")
@click.option("--id-json-field", metavar="FIELD", help="Or: this field of the JSON in that block.")
@click.option(
    "--readback-url", required=True, metavar="URL", help="Where to GET {record_id} as JSON."
)
@authoring.pairs_option(
    "--expect",
    "RESPONSE_PATH=ARG_PATH",
    "A field of the record, and the argument that it should equal. Repeatable.",
    required=True,
)
@authoring.pairs_option("--arg", "NAME=TEXT", "An argument for the scan.")
@authoring.pairs_option("--arg-json", "NAME=JSON", "One that is not text.")
@authoring.auth_options
@click.option(
    "--missing-status",
    type=int,
    multiple=True,
    metavar="CODE",
    help="A status that proves the record absent, such as 404. Repeatable.",
)
@server_option
@authoring.folder_options
# Not target_options, whose --token-env is the server's credential and not the reader's.
@click.argument("launch", nargs=-1, type=click.UNPROCESSED, metavar="-- CMD...")
def command(folder: Path, **given: Any) -> None:
    """Write readback.json, runtime.json and scan.json for one tool.

    It takes no secret, starts nothing and contacts nothing.
    """
    starter = Starter(
        tool=given["tool"],
        test_account=given["test_account"],
        record_id=_record_id(given["id_path"], given["id_regex"], given["id_json_field"]),
        readback_url=given["readback_url"],
        expect=authoring.unique("--expect", given["expect"]),
        arguments=authoring.arguments(given),
        launch=given["launch"],
        token_env=given["token_env"],
        auth=authoring.auth(given),
        missing_statuses=given["missing_status"],
    )
    written = write_starter(starter, folder, authoring.existing(given))
    click.echo("\n".join(map(one_line, _next_steps(written, folder.absolute(), given["server"]))))


def _record_id(path: str | None, regex: str | None, field: str | None) -> JsonObject:
    match path, regex, field:
        case str(), None, None if path.startswith("result."):
            return {"path": path}
        case str(), None, None:
            raise click.UsageError('--id-path starts with "result.": result.structuredContent.id')
        case None, str(), None:
            return {"path": FIRST_TEXT, "parse": "regex", "pattern": regex}
        case None, None, str():
            return {"path": FIRST_TEXT, "parse": "embedded_json", "field": field}
    raise click.UsageError("give exactly one of --id-path, --id-regex and --id-json-field.")


def _next_steps(written: Written, folder: Path, label: str | None) -> Iterator[str]:
    """The paths are absolute, because a client starts the guard in a folder of its own choice."""
    server, log = written.scan.server, str(folder / "outcomes.jsonl")
    named = ["--server", label] if label else []
    guard = ["--contracts", str(folder / "runtime.json"), *named, "--log", log]
    scan = [str(folder / "scan.json"), "--confirm-test-account", server.test_account, *named]
    yield from (f"Wrote {file}" for file in written.files)
    yield from ("", "Next:")
    for words in (
        ["doctor", *guard, "--", *server.command],
        ["scan", *scan, "--report-dir", "fourgate-report"],
        ["guard", *guard, "--", *server.command],
        ["summary", log],
    ):
        yield f"  fourgate {shlex.join(words)}"
    yield from ("", "The scan really writes, so point the server at a disposable account.")
    yield "Give the guard line to your client, in place of the server's command."
    for name in sorted(written.scan.credentials):
        if not os.environ.get(name):
            yield f"{name} is not set. Set it before doctor, scan and guard."
