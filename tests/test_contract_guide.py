"""The examples of docs/contracts.md load, and doctor understands the keys that they use."""

import json

import pytest

from fourgate.core.files import validate_document
from fourgate.core.readbacks import Selector
from support.commands import fourgate
from support.manual import blocks
from support.readbacks import argument, contract, readback
from support.rig import tool

EXAMPLES = [json.loads(text) for kind, text in blocks("docs/contracts.md") if kind == "json"]


@pytest.mark.parametrize("example", [each for each in EXAMPLES if "tools" not in each])
def test_each_example_loads(example):
    if "source" in example:
        assert validate_document(example, Selector, "the guide").path == example["path"]
    elif "extract" in example:
        assert contract(**example).check.type == example["readback"]["type"]
    else:
        assert readback(**example).type == example["type"]


def test_doctor_knows_defaults_escaped_dots_and_what_must_stay_unchanged(rig):
    [written] = [json.loads(json.dumps(each)) for each in EXAMPLES if "unchanged" in each]
    written["extract"]["id"] = argument("@odata\\.id")
    written["readback"]["missing_statuses"] = [404]
    written["readback"]["expected_fields"]["bcc"]["match"] = "contains"
    properties = {name: {} for name in ("@odata.id", "title", "bcc")}
    schema = {"type": "object", "properties": properties, "required": ["@odata.id"]}
    rig.serve([tool(inputSchema=schema)])
    done = fourgate(
        "doctor", "--json", "--log", rig.log, *rig.protect(create=written), "--", *rig.server
    )
    found = [(each["level"], each["message"]) for each in json.loads(done.stdout)["findings"]]
    assert ("OK", "a call must leave alone: title, attendees") in found
    assert [each for each in found if each[0] in ("WARN", "FAIL")] == [
        ("WARN", '"bcc" is not compared with its empty default by "contains"')
    ]
