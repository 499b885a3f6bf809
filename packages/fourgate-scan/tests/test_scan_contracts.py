import json
import re

import pytest
from jsonschema import Draft202012Validator

from fourgate.core import ConfigError
from fourgate.core.records import ScanReport
from fourgate.scan import load_scan
from support.commands import case, scan_file
from support.readbacks import SAMPLES, corpus
from support.rig import ROOT

URL = "https://api.example.com"


def schema(name):
    text = (ROOT / f"specs/schemas/{name}.schema.json").read_text()
    return Draft202012Validator(json.loads(text))


@pytest.mark.parametrize(
    "path",
    [SAMPLES / "scan.json", SAMPLES.parent / "scan_demo.json", ROOT / "examples/github/scan.json"],
)
def test_the_samples_load_and_fit_the_schema(path):
    assert load_scan(path).cases
    schema("scan").validate(json.loads(path.read_text()))


def test_a_file_from_0_3_0_loads():
    contract = load_scan(corpus("v0.3/scan.json"))
    assert contract.credentials == {"READBACK_TOKEN"}
    assert contract.cases[0].outcome_contract.timeout_ms == 1500


def test_the_specs_examples_load(tmp_path):
    page = (ROOT / "specs/scan.md").read_text(encoding="utf-8")
    contract, report = re.findall(r"```json\n(.*?)```", page, re.DOTALL)
    (tmp_path / "scan.json").write_text(contract)
    assert load_scan(tmp_path / "scan.json").write_tools == ["create_issue"]
    assert json.loads(ScanReport.model_validate_json(report).text()) == json.loads(report)
    schema("scan-report").validate(json.loads(report))


def test_a_readback_takes_priority_and_the_verifiers_secrets_stay_secret(tmp_path):
    both = case(URL, token_env="A", auth={"scheme": "basic", "username_env": "B"})
    both["outcome_contract"]["verifier"] = {"command": ["x"], "timeout_ms": 1, "secret_env": ["C"]}
    contract = load_scan(scan_file(tmp_path, ["server"], [both]))
    outcome_contract = contract.cases[0].outcome_contract
    assert (outcome_contract.check.type, outcome_contract.timeout_ms) == ("http", 5000)
    assert contract.credentials == {"A", "B", "C"}


@pytest.mark.parametrize(
    ("place", "value", "message"),
    [
        ("write_tools", ["creat"], 'cases.0.tool: "create" is not in write_tools. Did you mean'),
        ("write_tools", ["create", "create"], "write_tools: a name stands twice"),
        ("cases", [], "cases: List should have at least 1 item"),
        ("server.test_account", " ", "server.test_account: should name the disposable account"),
        ("server.transport", "pipe", "server.transport: should be 'stdio'"),
        ("server.command", ["a\0"], "server.command.0: "),
        ("server.timeout_ms", 1, 'unknown key. Did you mean "call_timeout_ms"?'),
        ("cases.0.readback.url_template", "ftp://x", "cases.0.readback.url_template: should be"),
        ("cases.0.readback", None, 'needs either "readback" or "verifier"'),
        ("cases.0.readback.expected_fields", {"title": "titel"}, '"titel" is not extracted'),
        ("cases.0.outcome_contract", [], "cases.0.outcome_contract: should be a JSON object"),
    ],
)
def test_a_fault_is_named_once_with_its_place(tmp_path, place, value, message):
    path = scan_file(tmp_path, ["server"], [case(URL)])
    parent = document = json.loads(path.read_text())
    *steps, key = place.split(".")
    for step in steps:
        parent = parent[int(step) if step.isdigit() else step]
    parent[key] = value
    path.write_text(json.dumps(document))
    with pytest.raises(ConfigError) as raised:
        load_scan(path)
    [line] = str(raised.value).splitlines()
    assert message in line
