import json
import shlex

import pytest

from fourgate.core import load_contracts
from fourgate.scan import load_scan
from support.commands import SAVES, fourgate, snapshot, verdicts
from support.readbacks import SAMPLES, corpus
from support.rig import tool

USUAL = {
    "--tool": "create_issue",
    "--test-account": "disposable-demo",
    "--id-path": "result.structuredContent.id",
    "--readback-url": "https://api.example.com/issues/{record_id}",
    "--expect": "title=title",
    "--arg": "title=FOURGATE-SCAN-TEST",
    "--token-env": "READBACK_TOKEN",
    "--missing-status": "404",
}


def init(folder, changes=None, *more, server=("python", "your_server.py"), **env):
    flags = [f"{k}={v}" for k, v in (USUAL | (changes or {})).items() if v is not None]
    return fourgate("init", *flags, *more, "--", *server, cwd=folder, **env)


def written(folder, name):
    return json.loads((folder / "fourgate-config" / name).read_bytes())


def test_the_files_are_those_of_0_3_0_but_for_a_fixed_protocol(tmp_path):
    assert init(tmp_path).returncode == 0
    for name in ("readback.json", "runtime.json", "scan.json"):
        theirs = json.loads(corpus(f"v0.3/{name}").read_bytes())
        theirs.get("server", {}).pop("protocol_version", None)
        assert written(tmp_path, name) == theirs


def test_the_scan_contract_is_that_of_the_sample(tmp_path):
    init(tmp_path)
    assert written(tmp_path, "scan.json") == json.loads((SAMPLES / "scan.json").read_bytes())


def test_the_printed_commands_run_from_anywhere_for_two_tools(rig, api):
    rig.serve([tool("create_issue"), tool("edit/issue")])
    api.records["/1"] = {"title": "FOURGATE-SCAN-TEST"}
    local = {"--readback-url": api.url + "/{record_id}", "--dir": "my config", "--server": "s"}
    init(rig.folder, local, server=[*rig.server[:2], rig.script.name])
    done = init(rig.folder, local | {"--tool": "edit/issue"}, "--add", server=[])
    assert (rig.seen_bytes, api.connections) == (b"", 0)
    assert "READBACK_TOKEN is not set" in done.stdout
    lines = [shlex.split(x)[1:] for x in done.stdout.splitlines() if x.startswith("  fourgate")]
    assert [words[0] for words in lines] == ["doctor", "scan", "guard", "summary"]
    (elsewhere := rig.folder / "elsewhere").mkdir()
    doctor, scan = (fourgate(*words, cwd=elsewhere, READBACK_TOKEN="0123") for words in lines[:2])
    assert doctor.returncode == 0
    assert "protected tools: create_issue, edit/issue" in doctor.stdout
    assert verdicts(scan) == ["PASS postcondition_satisfied"] * 2


@pytest.mark.parametrize(
    ("changes", "selector", "auth"),
    [
        (
            {"--id-regex": r"#(\d+)", "--auth": "header", "--auth-header": "X-Api-Key"},
            {"parse": "regex", "pattern": r"#(\d+)"},
            {"scheme": "header", "header": "X-Api-Key"},
        ),
        (
            {"--id-json-field": "a.id", "--auth": "basic", "--username-env": "WHO"},
            {"parse": "embedded_json", "field": "a.id"},
            {"scheme": "basic", "username_env": "WHO"},
        ),
    ],
)
def test_the_other_ids_and_schemes(tmp_path, changes, selector, auth):
    nested = ["--arg-json", 'fields={"n": 1}', "--expect", "n=fields.n"]
    assert init(tmp_path, changes | {"--id-path": None}, *nested).returncode == 0
    extract = written(tmp_path, "runtime.json")["tools"]["create_issue"]["extract"]
    assert extract["record_id"] == {"source": "result", "path": "result.content.0.text"} | selector
    assert extract["fields_n"] == {"source": "arguments", "path": "fields.n"}
    assert written(tmp_path, "readback.json")["auth"] == auth


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"--id-regex": "(a)"}, "exactly one of"),
        ({"--id-path": "id"}, 'starts with "result."'),
        ({"--id-path": None, "--id-regex": "("}, "not a regular expression"),
        ({"--readback-url": "https://a.example/"}, "put {record_id}"),
        ({"--readback-url": "http://a.example/{record_id}"}, "use https://"),
        ({"--readback-url": "https://a.example/{record_id}/{x}"}, '"x" is not extracted'),
        ({"--expect": "title=name"}, 'no argument has the path "name"'),
        ({"--expect": "id=record_id", "--arg": "record_id=1"}, "which is taken"),
        ({"--expect": "title"}, "RESPONSE_PATH=ARG_PATH"),
        ({"--arg-json": "title=1"}, "given twice"),
        ({"--arg-json": "n={"}, "not valid JSON"),
        ({"--auth": "basic"}, "--username-env"),
        ({"--missing-status": "401"}, "401 means no access"),
        ({"--test-account": " "}, "disposable account"),
        ({"--token-env": "ghp_" + "Zq7" * 12}, "looks like a credential"),
        ({"--arg": "title=by Zq7-x9-w"}, "looks like a credential"),
        ({"--token-env": "Zq7-x9"}, "not its value"),
        ({"--readback-url": "https://a.example/{record_id}?k=Zq7-x9-w"}, "like a credential"),
    ],
)
def test_on_a_fault_nothing_is_written(tmp_path, changes, words):
    done = init(tmp_path, changes, READBACK_TOKEN="Zq7-x9-w")
    assert (done.returncode, snapshot(tmp_path)) == (2, {})
    assert words in done.stderr
    assert "Zq7" not in done.stderr


@pytest.mark.parametrize("flag", ["--token-env", "--username-env"])
@pytest.mark.parametrize(
    ("value", "env"),
    [
        ("hunter2", {"ANY": "hunter2"}),
        ("e3b0c44298fc1c149afbf4c8996fb92427ae41e4", {}),
        ("key_hVqTzXwLbNcRkPdYsGmA", {}),
        ("AKIAIOSFODNN7EXAMPLE", {}),
    ],
)
def test_a_value_in_place_of_a_variables_name_is_refused_unseen(tmp_path, flag, value, env):
    done = init(tmp_path, {"--auth": "basic", "--username-env": "WHO", flag: value}, **env)
    assert (done.returncode, snapshot(tmp_path)) == (2, {})
    assert 'with no "$"' in done.stderr
    assert value not in done.stdout + done.stderr


@pytest.mark.parametrize("name", ["S3_READONLY_TOKEN_FOR_STAGING_2", "giteaReadbackToken"])
def test_a_long_name_need_not_be_set(tmp_path, name):
    assert init(tmp_path, {"--token-env": name}).returncode == 0


def test_an_existing_set_is_kept_unless_forced(tmp_path):
    init(tmp_path)
    before, other = snapshot(tmp_path), {"--tool": "other"}
    for refused in (
        init(tmp_path, other),
        init(tmp_path, None, "--add"),
        init(tmp_path, other | {"--test-account": "live"}, "--add"),
        init(tmp_path, other, "--add", server=["another"]),
    ):
        assert (refused.returncode, snapshot(tmp_path)) == (2, before)
    assert init(tmp_path, other, "--force").returncode == 0
    assert list(written(tmp_path, "runtime.json")["tools"]) == ["other"]


@pytest.mark.parametrize("save", SAVES)
def test_a_tool_is_added_however_the_set_was_saved(tmp_path, save):
    init(tmp_path)
    folder = tmp_path / "fourgate-config"
    for path in folder.iterdir():
        path.write_bytes(SAVES[save](path.read_text()))
    assert init(tmp_path, {"--tool": "other"}, "--add").returncode == 0
    assert list(load_contracts(folder / "runtime.json").tools) == ["create_issue", "other"]
    assert load_scan(folder / "scan.json").write_tools == ["create_issue", "other"]


def test_a_program_or_module_is_not_taken_for_a_folder_of_its_name(tmp_path):
    for name in ("python", "package", "data"):
        (tmp_path / name).mkdir()
    init(tmp_path, server=["python", "-m", "package", "data"])
    command = written(tmp_path, "scan.json")["server"]["command"]
    assert command == ["python", "-m", "package", str(tmp_path / "data")]
