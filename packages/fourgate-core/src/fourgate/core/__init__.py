"""Fourgate's decisions: contracts, comparison and verdicts. Tool drift is in `core.drift`."""

from fourgate.core.baseline import Baseline, blocks_of, is_silent_empty, load_baseline, text_of
from fourgate.core.comparison import Comparison
from fourgate.core.contracts import Contract
from fourgate.core.documents import MIB, Json, JsonObject, parse_json, read_json
from fourgate.core.edits import Overlap
from fourgate.core.errors import ConfigError, FourgateError
from fourgate.core.expectations import RecordReadback, Values
from fourgate.core.http_readbacks import Auth, GithubIssueReadback, HttpReadback
from fourgate.core.packs import Pack, Setting
from fourgate.core.paths import Gap, look_up
from fourgate.core.readbacks import (
    MAX_DELAY_MS,
    Check,
    Readback,
    ReadbackFile,
    VerifierCommand,
    load_readback,
)
from fourgate.core.reasons import Reason
from fourgate.core.records import (
    GateRecord,
    HintRecord,
    Mode,
    ObserveRecord,
    OutcomeRecord,
    Record,
    SilentEmptyRecord,
)
from fourgate.core.runtime import Contracts, load_contracts
from fourgate.core.scan_reports import (
    NOT_RUN,
    TOOL_NOT_DISCOVERED,
    Evidence,
    FieldDifference,
    ScanReport,
    ScanRow,
)
from fourgate.core.search_readbacks import FileReadback, Index, McpReadback, SqlReadback
from fourgate.core.selectors import Selector, Sources
from fourgate.core.spec import (
    Name,
    Spec,
    Variable,
    fault,
    load_document,
    nearest,
    validate_document,
)
from fourgate.core.templates import TEMPLATE_NAME, fill, fill_text
from fourgate.core.text import one_line, visible
from fourgate.core.urls import check_url, is_loopback
from fourgate.core.verdicts import (
    Doubt,
    Failed,
    Mismatch,
    Outcome,
    Passed,
    Recovery,
    Status,
    Trace,
    Unknown,
)

__all__ = [
    "MAX_DELAY_MS",
    "MIB",
    "NOT_RUN",
    "TEMPLATE_NAME",
    "TOOL_NOT_DISCOVERED",
    "Auth",
    "Baseline",
    "Check",
    "Comparison",
    "ConfigError",
    "Contract",
    "Contracts",
    "Doubt",
    "Evidence",
    "Failed",
    "FieldDifference",
    "FileReadback",
    "FourgateError",
    "Gap",
    "GateRecord",
    "GithubIssueReadback",
    "HintRecord",
    "HttpReadback",
    "Index",
    "Json",
    "JsonObject",
    "McpReadback",
    "Mismatch",
    "Mode",
    "Name",
    "ObserveRecord",
    "Outcome",
    "OutcomeRecord",
    "Overlap",
    "Pack",
    "Passed",
    "Readback",
    "ReadbackFile",
    "Reason",
    "Record",
    "RecordReadback",
    "Recovery",
    "ScanReport",
    "ScanRow",
    "Selector",
    "Setting",
    "SilentEmptyRecord",
    "Sources",
    "Spec",
    "SqlReadback",
    "Status",
    "Trace",
    "Unknown",
    "Values",
    "Variable",
    "VerifierCommand",
    "blocks_of",
    "check_url",
    "fault",
    "fill",
    "fill_text",
    "is_loopback",
    "is_silent_empty",
    "load_baseline",
    "load_contracts",
    "load_document",
    "load_readback",
    "look_up",
    "nearest",
    "one_line",
    "parse_json",
    "read_json",
    "text_of",
    "validate_document",
    "visible",
]
