import json
from pathlib import Path

import pytest

VERDICT = {
    "timestamp": 1767225600,
    "server": "s",
    "tool": "t",
    "mode": "enforce",
    "status": "fail",
    "reason_code": "record_missing",
}


@pytest.fixture
def sample():
    return Path(__file__).parent / "samples" / "log-v1.jsonl"


@pytest.fixture
def log(tmp_path):
    """Writes a log. Text is a line as it stands; a dictionary is a FAIL with those changes."""

    def write(*lines):
        path = tmp_path / "log.jsonl"
        texts = (line if isinstance(line, str) else json.dumps(VERDICT | line) for line in lines)
        path.write_text("\n".join(texts), encoding="utf-8")
        return path

    return write
