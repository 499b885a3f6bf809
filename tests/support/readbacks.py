"""Read-backs and contracts built from plain values, and where the sample files are."""

import os
from pathlib import Path

import pytest

from fourgate.core import Contract
from fourgate.core.files import validate_document
from fourgate.core.readbacks import ReadbackFile

SAMPLES = Path(__file__).resolve().parents[2] / "fixtures/contracts/v1"


def corpus(name):
    if not os.environ.get("FOURGATE_CORPUS"):
        pytest.skip("FOURGATE_CORPUS is not set")
    return Path(os.environ["FOURGATE_CORPUS"], name)


def readback(**keys):
    """Keys given as None are left out."""
    present = {key: value for key, value in keys.items() if value is not None}
    return validate_document(present, ReadbackFile, "readback.json").root


def http(base_url, **keys):
    """One look at /issues/{id}, comparing its title, with time to spare on a loaded machine."""
    usual = {
        "type": "http",
        "url_template": base_url + "/issues/{id}",
        "expected_fields": {"title": "title"},
        "missing_statuses": [404],
        "attempts": 1,
        "timeout_ms": 10_000,
    }
    return readback(**usual | keys)


def contract(**keys):
    return validate_document(keys, Contract, "runtime.json")


def argument(path, **keys):
    return {"source": "arguments", "path": path, **keys}


def result(path, **keys):
    return {"source": "result", "path": f"result.{path}", **keys}


def response(*texts, **structured):
    content = [{"type": "text", "text": text} for text in texts]
    return {"id": 1, "result": {"content": content, "structuredContent": structured}}


def verdict(outcome):
    return f"{outcome.status} {outcome.reason}"
