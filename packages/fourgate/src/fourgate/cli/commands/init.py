"""`fourgate init`: a first read-back, contract and scan for one tool."""

import os
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from fourgate.cli.options import PATH, TAKES_A_COMMAND, server_option
from fourgate.core import JsonObject, one_line, parse_json
from fourgate.scan import Starter, Written, write_starter

Pairs = list[tuple[str, str]]
FIRST_TEXT = "result.content.0.text"


def _pairs(_ctx: click.Context, param: click.Parameter, words: tuple[str, ...]) -> Pairs:
    pairs = [word.partition("=") for word in words]
    if not all(name and equals for name, equals, _ in pairs):
        raise click.BadParameter(f"write each one as {param.metavar}.")
    return [(name, value) for name, _, value in pairs]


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
@click.option(
    "--expect",
    required=True,
    multiple=True,
    metavar="RESPONSE_PATH=ARG_PATH",
    callback=_pairs,
    help="A field of the record, and the argument that it should equal. Repeatable.",
)
@click.option(
    "--arg", multiple=True, metavar="NAME=TEXT", callback=_pairs, help="An argument for the scan."
)
@click.option(
    "--arg-json", multiple=True, metavar="NAME=JSON", callback=_pairs, help="One that is not text."
)
@click.option("--token-env", metavar="NAME", help="The variable that holds the read credential.")
@click.option(
    "--auth",
    type=click.Choice(["bearer", "header", "basic"]),
    help="How it is sent.  [default: bearer]",
)
@click.option("--auth-header", metavar="HEADER", help="The header, for --auth header.")
@click.option("--username-env", metavar="NAME", help="The user's variable, for --auth basic.")
@click.option(
    "--missing-status",
    type=int,
    multiple=True,
    metavar="CODE",
    help="A status that proves the record absent, such as 404. Repeatable.",
)
@server_option
@click.option(
    "--dir", "folder", type=PATH, default="fourgate-config", show_default=True, help="Write here."
)
@click.option("--add", is_flag=True, help="Add the tool to the set in that folder.")
@click.option("--force", is_flag=True, help="Replace the set in that folder.")
# Not target_options, whose --token-env is the server's credential and not the reader's.
@click.argument("launch", nargs=-1, type=click.UNPROCESSED, metavar="-- CMD...")
def command(folder: Path, add: bool, force: bool, **given: Any) -> None:
    """Write readback.json, runtime.json and scan.json for one tool.

    It takes no secret, starts nothing and contacts nothing.
    """
    if add and force:
        raise click.UsageError("give --add or --force, not both.")
    parsed = [(n, parse_json(os.fsencode(v), f"--arg-json {n}")) for n, v in given["arg_json"]]
    starter = Starter(
        tool=given["tool"],
        test_account=given["test_account"],
        record_id=_record_id(given["id_path"], given["id_regex"], given["id_json_field"]),
        readback_url=given["readback_url"],
        expect=_unique("--expect", given["expect"]),
        arguments=_unique("--arg", given["arg"] + parsed),
        launch=given["launch"],
        token_env=given["token_env"],
        auth=_auth(given["auth"], given["auth_header"], given["username_env"], given["token_env"]),
        missing_statuses=given["missing_status"],
    )
    written = write_starter(starter, folder, "add" if add else "replace" if force else "keep")
    click.echo("\n".join(map(one_line, _next_steps(written, folder.absolute(), given["server"]))))


def _unique(flag: str, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    names = [name for name, _ in pairs]
    if twice := [name for name in names if names.count(name) > 1]:
        raise click.UsageError(one_line(f'{flag}: "{twice[0]}" is given twice. Keep one.'))
    return dict(pairs)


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


def _auth(
    scheme: str | None, header: str | None, username_env: str | None, token_env: str | None
) -> JsonObject | None:
    if scheme and not token_env:
        raise click.UsageError("--auth needs --token-env.")
    if (scheme == "header") != (header is not None):
        raise click.UsageError("--auth header and --auth-header go together.")
    if (scheme == "basic") != (username_env is not None):
        raise click.UsageError("--auth basic and --username-env go together.")
    if scheme == "header":
        return {"scheme": scheme, "header": header}
    return {"scheme": scheme, "username_env": username_env} if scheme == "basic" else None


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
