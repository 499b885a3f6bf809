"""The records of a log, and the report of a scan."""

from fourgate.core._results.log_records import (
    GateRecord,
    Hint,
    HintRecord,
    ObserveRecord,
    OutcomeRecord,
    Record,
    SilentEmptyRecord,
)
from fourgate.core._results.scan_report import (
    NOT_RUN,
    TOOL_NOT_DISCOVERED,
    Evidence,
    FieldDifference,
    ScanReport,
    ScanRow,
)

__all__ = [
    "NOT_RUN",
    "TOOL_NOT_DISCOVERED",
    "Evidence",
    "FieldDifference",
    "GateRecord",
    "Hint",
    "HintRecord",
    "ObserveRecord",
    "OutcomeRecord",
    "Record",
    "ScanReport",
    "ScanRow",
    "SilentEmptyRecord",
]
