import json
import shutil
from functools import reduce
from operator import getitem

import pytest

from fourgate.core import ConfigError, Contracts, load_contracts
from fourgate.core.files import MIB, validate_document
from fourgate.core.readbacks import load_readback
from fourgate.core.records import OutcomeRecord
from support.readbacks import SAMPLES, argument, contract, corpus, http, readback

REMOVE = object()
TEXT = (SAMPLES / "runtime.json").read_text()


def load_with(place, value):
    """The sample, with one value below `tools` changed."""
    document = json.loads(TEXT)
    *parents, key = place
    holder = reduce(getitem, parents, document["tools"])
    if value is REMOVE:
        del holder[key]
    else:
        holder[key] = value
    return validate_document(document, Contracts, "runtime.json", folder=SAMPLES)


def places(value, above=()):
    keys = value if isinstance(value, dict) else range(len(value) if type(value) is list else 0)
    for key in keys:
        yield (*above, key)
        yield from places(value[key], (*above, key))


def test_version_1_loads_from_any_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    contracts = load_contracts(SAMPLES / "runtime.json")
    ticket = contracts.for_call("create_ticket", {})
    assert ticket.check == load_readback(SAMPLES / "readback.json")
    assert (ticket.timeout_ms, ticket.recovery) == (1500, "retry_once")
    assert contracts.for_call("Create_ticket", {}) is None
    assert contracts.credentials == {
        *("TICKETS_ADMIN_TOKEN", "TICKETS_READ_TOKEN", "TICKETS_USER"),
        *("GITHUB_READ_TOKEN", "IMAP_PASSWORD"),
    }


def test_files_written_by_0_3_0_load():
    tool = load_contracts(corpus("v0.3/runtime.json")).tools["create_issue"]
    [case] = json.loads(corpus("v0.3/scan.json").read_text())["cases"]
    assert tool.check == load_readback(corpus("v0.3/readback.json")) == readback(**case["readback"])
    assert tool.credentials == {"READBACK_TOKEN"}
    for line in corpus("v0.3/outcomes.jsonl").read_bytes().splitlines(keepends=True):
        assert OutcomeRecord.model_validate_json(line).line() == line


@pytest.mark.parametrize("python", ["{python}", "python3", "/opt/venv/bin/python3.12", "py.exe"])
@pytest.mark.parametrize(("key", "extra"), [("verifier", {}), ("readback", {"type": "command"})])
def test_the_credential_in_a_verify_http_file_is_known(python, key, extra):
    command = [python, "-m", "fourgate.verify_http", str(SAMPLES / "readback.json")]
    tool = contract(
        extract={"id": argument("id"), "subject": argument("subject")},
        allowed_failure_reasons=["record_missing"],
        **{key: {"command": command, "timeout_ms": 900, **extra}},
    )
    assert (tool.credentials, tool.timeout_ms) == ({"TICKETS_READ_TOKEN"}, 900)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
def test_a_file_saved_on_windows_means_the_same(tmp_path, encoding):
    folder = shutil.copytree(SAMPLES, tmp_path / "copy")
    clean = load_contracts(folder / "runtime.json")
    for file in folder.iterdir():
        file.write_text(f"\n{file.read_text()}\n", encoding, newline="\r\n")
    assert load_contracts(folder / "runtime.json") == clean


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (b"", "not valid JSON at line 1, column 1"),
        (b'{\n"a": }', "not valid JSON at line 2"),
        (b'{"a": "\xe9"}', "Save the file as UTF-8"),
        (b'{"tools": {"a": 1, "a": 2}}', '"a" stands twice'),
        (b"[]", "top level: should be a JSON object"),
        (b'{"contract_version": 2}', "contract_version: should be 1"),
        (b"[" * 100_000, "nested too deeply"),
        (b" " * (4 * MIB + 1), "limit of 4 MiB"),
        (None, "cannot be read"),
    ],
    ids=range(9),
)
def test_an_unreadable_file_is_named(tmp_path, content, problem):
    if content is not None:
        (tmp_path / "runtime.json").write_bytes(content)
    with pytest.raises(ConfigError, match=f"runtime.json: .*{problem}"):
        load_contracts(tmp_path / "runtime.json")


@pytest.mark.parametrize(
    ("place", "value", "problem"),
    [
        ("create_ticket.verifier.timeout", 1, 'unknown key. Did you mean "timeout_ms"?'),
        ("create_ticket.verifier.timeout_ms", REMOVE, "this key is required."),
        ("create_ticket.verifier.timeout_ms", 2001, "should be less than or equal to 2000."),
        ("create_ticket.verifier.timeout_ms", "5", "should be a valid integer."),
        ("create_ticket.verifier.cwd", "nowhere", "is not a folder."),
        ("create_ticket.verifier.command", ["py", "-m", "fourgate.verify_http"], "one argument"),
        ("create_ticket.allowed_failure_reasons", REMOVE, "list the reasons"),
        ("create_ticket.allowed_failure_reasons", [], "list at least one reason."),
        ("create_ticket.extract.id.pattern", "(a)", '"parse": "regex" go together.'),
        ("delete_ticket.readback.type", "htp", "should be one of 'command', '"),
        ("delete_ticket.readback.type", REMOVE, "this key is required."),
        ("delete_ticket.readback.timeout_ms", 2001, "at most 2000 ms."),
        ("delete_ticket.readback.token_env", "tok-3n", "the name of an environment variable"),
        ("delete_ticket.readback.url_template", "https://a.example/{id", "has a brace"),
        ("delete_ticket.readback.expected_fields", {"a": "id"}, "compares no fields"),
        ("delete_ticket.readback.auth.prefix", "x", "does not belong"),
        ("delete_ticket.readback.auth", {"scheme": "header"}, "needs exactly one of: header."),
        ("send_mail.readback.timeout_ms", "5", "should be a valid integer."),
        ("send_mail.readback.command", "check", "should be a valid list."),
        ("send_mail.readback.command", REMOVE, "this key is required."),
        ("open_issue.record_id_field", "numbr", 'not extracted. Did you mean "number"?'),
        ("open_issue.readback.expected_fields", {}, "name a field to compare"),
        ("open_issue.extract.number.pattern", "(", "not a regular expression"),
        ("open_issue.extract.number.group", 2, "the pattern has no group 2."),
        ("open_issue", {"extract": {"a": argument("a")}}, 'either "readback" or "verifier"'),
    ],
)
def test_an_error_names_the_place_and_the_mend(place, value, problem):
    with pytest.raises(ConfigError) as error:
        load_with(place.split("."), value)
    assert str(error.value).startswith(f"runtime.json: tools.{place}: ")
    assert problem in str(error.value)


@pytest.mark.parametrize(
    ("keys", "problem"),
    [
        ({"missing_statuses": [404, 403]}, "missing_statuses.1: 403 means no access"),
        ({"missing_statuses": [500]}, "missing_statuses.0: should be less"),
        ({"headers": {"X-Api-Key": "s3cret"}}, "headers.X-Api-Key: looks like a credential"),
        ({"headers": {"Host": "a"}}, "headers.Host: this header belongs to the connection"),
        ({"headers": {"A": "1", "a": "2"}}, "headers.a: is already set"),
        ({"headers": {"A": "s3cret\n"}}, "headers.A: should hold only printable ASCII"),
        ({"auth": {"$schema": "x"}}, 'auth: needs "token_env"'),
        ({"url_template": "https://me:s3cret@a.example/"}, "cannot hold credentials"),
    ],
)
def test_an_unsafe_request_is_refused_without_quoting_a_secret(keys, problem):
    with pytest.raises(ConfigError, match=problem) as error:
        http("https://api.example.com", **keys)
    assert "s3cret" not in str(error.value)


@pytest.mark.parametrize(
    "value",
    [REMOVE, None, True, -1, 1.5, "", "\x00\x1b[2J", "\ud800", "9" * 5000, [[]], {"\ud800\x1b": 1}],
    ids=range(11),
)
def test_a_wrong_value_anywhere_gives_a_printable_error_and_no_traceback(value):
    messages = []
    for place in places(json.loads(TEXT)["tools"]):
        try:
            load_with(place, value)
        except ConfigError as error:
            messages += str(error).split("\n")
    assert messages
    assert all(line.isprintable() and line.startswith("runtime.json: ") for line in messages)
