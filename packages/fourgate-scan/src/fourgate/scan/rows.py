"""From a verdict to a row of the report. Whatever did not come from Fourgate is redacted here."""

import shlex
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from fourgate.core import Failed, Json, JsonObject, Outcome, Passed, Reason, Status
from fourgate.core.readbacks import Trace
from fourgate.core.records import Evidence, FieldDifference, ScanReport, ScanRow
from fourgate.scan.contracts import Case, ScanContract
from fourgate.scan.redaction import MAX_LINE, Redactor

_UPPER: dict[Status, Literal["PASS", "FAIL", "UNKNOWN"]] = {
    "pass": "PASS",
    "fail": "FAIL",
    "unknown": "UNKNOWN",
}


class Rows:
    def __init__(self, contract: ScanContract, path: Path) -> None:
        arguments = [case.arguments for case in contract.cases]
        variables = contract.credentials | contract.server.variables
        self.redactor = Redactor(variables, arguments=arguments)
        self._account, self._file = contract.server.test_account, path.name

    def report(self, rows: list[ScanRow]) -> ScanReport:
        return ScanReport(
            scan_version=1,
            test_account=self.redactor.text(self._account),
            generated_at_utc=datetime.now(UTC).isoformat(),
            cases=rows,
        )

    def unanswered(self, case: Case, reason: str, detail: str) -> ScanRow:
        """For a case that has no response: it was not sent, or it was not seen through."""
        return ScanRow(
            tool=self.redactor.text(case.tool),
            status="UNKNOWN",
            reason_code=str(reason),
            detail=self.redactor.text(detail, MAX_LINE) or None,
        )

    def answered(
        self, case: Case, outcome: Outcome, request: JsonObject, response: JsonObject
    ) -> ScanRow:
        text, hide, trace = self.redactor.text, self.redactor.json, outcome.trace
        is_ours = isinstance(outcome.reason, Reason)
        evidence = None
        if not isinstance(outcome, Passed):
            readback = hide(_readback(outcome.reason, trace))
            evidence = Evidence(
                request=hide(request), tool_response=hide(response), readback=readback
            )
        return ScanRow(
            tool=text(case.tool),
            status=_UPPER[outcome.status],
            reason_code=str(outcome.reason) if is_ours else text(outcome.reason),
            attempts=trace.attempts or None,
            checked_fields=[text(name) for name in trace.compared or _names(outcome)],
            mismatched_fields=[
                FieldDifference(
                    path=text(each.path),
                    expected=hide(each.expected, each.path),
                    observed=hide(each.observed, each.path),
                )
                for each in trace.mismatches
            ],
            evidence=evidence,
            repro_steps=self._steps() if isinstance(outcome, Failed) else [],
        )

    def _steps(self) -> list[str]:
        scan = shlex.join(["fourgate", "scan", self._file, "--confirm-test-account", self._account])
        return [
            "Point the server at the test account, and at no other: the scan really writes.",
            "Set the variables that hold the server's credential and the read credential.",
            self.redactor.text(f"In the contract's folder, run: {scan} --report-dir REPORT_DIR"),
            "Set the tool's response beside the read-back in the new report.",
        ]


def _names(outcome: Outcome) -> tuple[str, ...]:
    """What a verifier command was given. Of a missing record, no path was compared."""
    return () if outcome.trace.url else outcome.checked_fields


def _readback(reason: str, trace: Trace) -> Json:
    if reason is Reason.SUCCESS_WITHOUT_RECORD_ID:
        return {"reason_code": "readback_not_run_without_record_id"}
    if trace.url:
        return {"method": "GET", "url": trace.url, "status": trace.status, "body": trace.body}
    return trace.body
