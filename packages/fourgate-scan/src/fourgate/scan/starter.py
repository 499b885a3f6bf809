"""Init: a first read-back, contract and scan for one tool, written only if all three load."""

import json
import os
import re
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from fourgate.core import ConfigError, Contracts, JsonObject, load_contracts, look_up
from fourgate.core.files import read_json, validate_document
from fourgate.core.readbacks import Gap, ReadbackFile
from fourgate.scan.contracts import ScanContract, StdioServer, load_scan
from fourgate.scan.redaction import REDACTED, Redactor

RUNTIME, SCAN = "runtime.json", "scan.json"
# A longer word in a variable's name must read as words.
MAX_ODD_WORD = 15
_WORDS = re.compile(r"(?![0-9a-fA-F]+$)(?=.{,31}$)(?:[A-Z]+|(?:[A-Z]?[a-z]{2,}+)+)\d*")


@dataclass(frozen=True, kw_only=True)
class Starter:
    tool: str
    test_account: str
    record_id: JsonObject  # its selector, less the source
    readback_url: str
    expect: dict[str, str]  # a path in the record, to a path in the arguments
    arguments: JsonObject
    launch: Sequence[str] = ()
    token_env: str | None = None
    auth: JsonObject | None = None
    missing_statuses: Sequence[int] = ()


class _StdioScan(ScanContract):
    server: StdioServer


@dataclass(frozen=True)
class Written:
    files: list[Path]
    scan: _StdioScan


def write_starter(
    starter: Starter, folder: Path, existing: Literal["keep", "replace", "add"] = "keep"
) -> Written:
    """Write the three files, or add the tool to those in `folder`. On any fault, write nothing."""
    name = f"readback-{_identifier(starter.tool)}.json" if existing == "add" else "readback.json"
    _refuse_secrets(starter)
    documents = _documents(starter, name)
    _check_readback_and_contract(documents, name)
    if existing == "add":
        documents |= _joined(starter, documents, folder)
    if not documents[SCAN]["server"]["command"]:
        raise ConfigError("give the server's command after --.")
    scan = validate_document(documents[SCAN], _StdioScan, SCAN, folder=folder.absolute())
    for file in {"keep": [*documents], "add": [name], "replace": []}[existing]:
        if os.path.lexists(folder / file):
            raise ConfigError(
                f"{folder / file} exists, so nothing was written. Use --add for another tool, "
                "--force to replace the set, or --dir for another folder."
            )
    write_all(documents, folder)
    return Written([folder / file for file in documents], scan)


def _documents(starter: Starter, readback_file: str) -> dict[str, JsonObject]:
    if "{record_id}" not in starter.readback_url:
        raise ConfigError("--readback-url: put {record_id} where the record's id goes.")
    extract = _selectors(starter)
    given = {
        "token_env": starter.token_env,
        "auth": starter.auth,
        "missing_statuses": list(starter.missing_statuses),
    }
    readback = {
        "type": "http",
        "url_template": starter.readback_url,
        "expected_fields": {path: _identifier(sent) for path, sent in starter.expect.items()},
        **{key: value for key, value in given.items() if value},
        "attempts": 3,
        "interval_ms": 250,
        "timeout_ms": 1500,
    }
    credentials = validate_document(readback, ReadbackFile, readback_file).root.credentials
    verifier = {
        "command": ["{python}", "-m", "fourgate.verify_http", readback_file],
        "cwd": ".",
        "timeout_ms": 2000,
        **({"secret_env": credentials} if credentials else {}),
    }
    reasons = ["field_mismatch", *(["record_missing"] if starter.missing_statuses else [])]
    contract = {
        "extract": extract,
        "verifier": verifier,
        "allowed_failure_reasons": reasons,
        "recovery": "stop",
    }
    server = {
        "transport": "stdio",
        "command": from_anywhere(starter.launch),
        "test_account": starter.test_account,
        "call_timeout_ms": 10_000,
    }
    case = {
        "tool": starter.tool,
        "arguments": starter.arguments,
        "outcome_contract": {"record_id_field": "record_id", "extract": extract},
        "readback": readback,
    }
    return {
        readback_file: readback,
        RUNTIME: {"contract_version": 1, "tools": {starter.tool: contract}},
        SCAN: {"scan_version": 1, "server": server, "write_tools": [starter.tool], "cases": [case]},
    }


def _selectors(starter: Starter) -> JsonObject:
    extract = {"record_id": {"source": "result", **starter.record_id}}
    for path in starter.expect.values():
        if isinstance(look_up(starter.arguments, path), Gap):
            raise ConfigError(f'--expect: no argument has the path "{path}". Give it with --arg.')
        name, selector = _identifier(path), {"source": "arguments", "path": path}
        if extract.setdefault(name, selector) != selector:
            raise ConfigError(
                f'--expect: "{path}" would be extracted as "{name}", which is taken. '
                "Leave it out here, and add it to the files by hand."
            )
    return extract


def _identifier(text: str) -> str:
    return re.sub("[^A-Za-z0-9_]", "_", text)


def from_anywhere(launch: Sequence[str]) -> list[str]:
    """The command with its relative paths made absolute, because a scan runs in another folder."""
    words = list(launch)
    for place, word in enumerate(launch):
        # A program on PATH, or a module, may share its name with a folder here.
        is_name = launch[place - 1] == "-m" if place else Path(word).name == word
        if not is_name and os.access(word, os.F_OK):
            words[place] = str(Path(word).absolute())
    return words


def _refuse_secrets(starter: Starter) -> None:
    token = os.environ.get(starter.token_env or "", "")
    url = starter.readback_url.replace("{record_id}", "")
    words = [starter.token_env, *(starter.auth or {}).values(), url]
    # The scan's arguments may well hold a made-up password, so only the real token counts there.
    if token and token in json.dumps(starter.arguments):
        words.append(token)
    redactor = Redactor(environ={"TOKEN": token})
    names = [starter.token_env, (starter.auth or {}).get("username_env")]
    if any(REDACTED in redactor.text(word or "") for word in [*words, *starter.launch]) or any(
        map(_is_a_value, filter(None, names))
    ):
        raise ConfigError(
            "an option or the server's command holds what looks like a credential, so nothing "
            "was written. Keep it in an environment variable, and give only that variable's name, "
            'with no "$".'
        )


def _is_a_value(name: str) -> bool:
    """Whether what was given as a variable's name is rather its value, as after a stray "$"."""
    if name in os.environ:
        return False
    long_words = (word for word in name.split("_") if len(word) > MAX_ODD_WORD)
    return name in map(str.strip, os.environ.values()) or not all(map(_WORDS.fullmatch, long_words))


def _check_readback_and_contract(documents: dict[str, JsonObject], readback_file: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, readback_file).write_text(_text(documents[readback_file]), encoding="utf-8")
        validate_document(documents[RUNTIME], Contracts, RUNTIME, folder=Path(scratch))


def _joined(starter: Starter, new: dict[str, JsonObject], folder: Path) -> dict[str, JsonObject]:
    """The files in `folder` with the new tool added, and all else as it was."""
    contracts, server = load_contracts(folder / RUNTIME), load_scan(folder / SCAN).server
    if starter.tool in contracts.tools:
        raise ConfigError(f'{folder / RUNTIME}: "{starter.tool}" is there already. Edit it there.')
    if server.transport != "stdio":
        raise ConfigError(
            f"{folder / SCAN}: server: init cannot add to a URL's set. Edit it there."
        )
    launch = new[SCAN]["server"]["command"] or server.command
    if (starter.test_account, launch) != (server.test_account, server.command):
        raise ConfigError(
            f"{folder / SCAN}: server: this set is for another test account or command. "
            "Give the same ones, or use --dir for a set of its own."
        )
    runtime, scan = read_json(folder / RUNTIME), read_json(folder / SCAN)
    runtime["tools"] |= new[RUNTIME]["tools"]
    scan["write_tools"] = list(dict.fromkeys([*scan["write_tools"], starter.tool]))
    scan["cases"] += new[SCAN]["cases"]
    return {RUNTIME: runtime, SCAN: scan}


def write_all(documents: dict[str, JsonObject], folder: Path) -> None:
    """All the drafts come first, so that a full disk leaves no set half replaced."""
    if blocked := [folder / name for name in documents if (folder / name).is_dir()]:
        raise ConfigError(f"{blocked[0]} is a folder. Remove it, or use --dir for another place.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder, prefix=".fourgate-") as drafts:
            for name, document in documents.items():
                Path(drafts, name).write_text(_text(document), encoding="utf-8")
            for name in documents:
                Path(drafts, name).replace(folder / name)
    except OSError as error:
        raise ConfigError(f"{folder}: cannot be written: {error.strerror}.") from error


def _text(document: JsonObject) -> str:
    return json.dumps(document, indent=2) + "\n"
