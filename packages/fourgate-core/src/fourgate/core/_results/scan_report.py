"""fourgate-report.json: what a scan found. Its values are redacted before they get here."""

import json
from typing import Literal

from pydantic import BaseModel, ConfigDict

from fourgate.core._files.json_files import Json

# The reasons that only a scan gives, both for a write that was never sent.
NOT_RUN = "not_run"
TOOL_NOT_DISCOVERED = "tool_not_discovered"


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class FieldDifference(_Part):
    path: str
    expected: Json
    observed: Json


class Evidence(_Part):
    """The call, its answer, and what the system of record showed."""

    request: Json
    tool_response: Json
    readback: Json


class ScanRow(_Part):
    """The verdict on one case."""

    tool: str
    status: Literal["PASS", "FAIL", "UNKNOWN"]
    reason_code: str
    detail: str | None = None
    attempts: int | None = None
    checked_fields: list[str] = []
    mismatched_fields: list[FieldDifference] = []
    evidence: Evidence | None = None
    repro_steps: list[str] = []


class ScanReport(_Part):
    """One row for each case, in the order of the scan contract."""

    scan_version: Literal[1]
    test_account: str
    generated_at_utc: str
    cases: list[ScanRow]

    def count(self, status: str) -> int:
        return sum(row.status == status for row in self.cases)

    @property
    def passed(self) -> bool:
        return self.count("PASS") == len(self.cases)

    def text(self) -> str:
        """As ASCII JSON, without the keys that do not apply to a row."""
        return json.dumps(self.model_dump(exclude_defaults=True), indent=2, sort_keys=True) + "\n"
