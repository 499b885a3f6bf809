"""The schemas and the manual, against the code that they describe."""

import json
import re
import runpy
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

from fourgate.core import Contract, Contracts
from fourgate.core.files import validate_document
from fourgate.core.readbacks import ReadbackFile, Selector
from support.readbacks import SAMPLES, corpus

ROOT = Path(__file__).resolve().parents[1]


def validator(name):
    schema = json.loads((ROOT / f"specs/schemas/{name}.schema.json").read_text())
    Draft202012Validator.check_schema(schema)
    return Draft202012Validator(schema)


def examples_in(page):
    text = (ROOT / page).read_text(encoding="utf-8")
    blocks = re.findall(r"```json\n(.*?)```", text, re.DOTALL)
    assert blocks
    return [json.loads(block) for block in blocks]


def test_generated_files_are_current():
    files = runpy.run_path(str(ROOT / "tools/generate.py"))["generated"]()
    stale = [path for path, text in files.items() if (ROOT / path).read_text("utf-8") != text]
    assert not stale, "Run: uv run python tools/generate.py"


@pytest.mark.parametrize(
    ("name", "file"),
    [
        ("contracts", SAMPLES / "runtime.json"),
        ("contracts", ROOT / "examples/gitea/runtime.json"),
        ("readback", SAMPLES / "readback.json"),
        ("baseline", SAMPLES / "baseline.json"),
    ],
)
def test_a_schema_accepts_its_sample_but_no_unknown_key(name, file):
    sample = json.loads(file.read_text())
    validator(name).validate(sample | {"$schema": "any"})
    assert not validator(name).is_valid(sample | {"unknown": 1})


def test_the_schemas_accept_files_written_by_0_3_0():
    validator("contracts").validate(json.loads(corpus("v0.3/runtime.json").read_text()))
    validator("readback").validate(json.loads(corpus("v0.3/readback.json").read_text()))
    for line in corpus("v0.3/outcomes.jsonl").read_text().splitlines():
        validator("outcome-record").validate(json.loads(line))


@pytest.mark.parametrize("page", ["docs/contracts.md", "docs/verifier.md"])
def test_the_manuals_examples_load(page):
    models = {"tools": Contracts, "extract": Contract, "type": ReadbackFile, "source": Selector}
    for example in examples_in(page):
        [model] = [model for key, model in models.items() if key in example]
        validate_document(example, model, page)


def test_the_log_example_fits_its_schema():
    validator("outcome-record").validate(examples_in("specs/log.md")[0])
