"""Fourgate's decisions: contracts, comparison and verdicts. Tool drift is in `core.drift`."""

from fourgate.core._contracts.baseline import (
    Baseline,
    blocks_of,
    is_silent_empty,
    load_baseline,
    text_of,
)
from fourgate.core._contracts.contract import Contract
from fourgate.core._contracts.contracts_file import Contracts, load_contracts
from fourgate.core._contracts.pack import Pack, Setting
from fourgate.core._contracts.selectors import Selector, Sources
from fourgate.core._contracts.templates import TEMPLATE_NAME, fill, fill_text, names_in
from fourgate.core._contracts.unchanged import Unchanged
from fourgate.core._files.atomic import write_atomically
from fourgate.core._files.decimals import SpelledFloat, dumps_exactly, exact_float, loads_exactly
from fourgate.core._files.errors import ConfigError, FourgateError
from fourgate.core._files.json_files import MIB, Json, JsonObject, parse_json, read_json
from fourgate.core._files.models import (
    LocalPath,
    Name,
    Printable,
    Spec,
    Variable,
    fault,
    load_document,
    nearest,
    validate_document,
)
from fourgate.core._files.text import one_line, visible
from fourgate.core._matching.agreement import Agreement
from fourgate.core._matching.comparison import Comparison, Match
from fourgate.core._matching.edits import Overlap
from fourgate.core._matching.paths import Gap, join_path, look_up, split_path
from fourgate.core._readbacks.answers import is_marked_deleted, is_partial, says_it_is_cut
from fourgate.core._readbacks.base import (
    Attempt,
    CallContext,
    Connection,
    EarlierWrite,
    Readback,
    Resource,
    Values,
)
from fourgate.core._readbacks.command import MAX_DELAY_MS, VerifierCommand
from fourgate.core._readbacks.document import DocumentReadback, Index
from fourgate.core._readbacks.record import RecordReadback
from fourgate.core._readbacks.types import AnyReadback, ReadbackFile, load_readback
from fourgate.core._readbacks.urls import PLACEHOLDER, check_url, fill_url, is_loopback
from fourgate.core._results.log_records import (
    GateRecord,
    Hint,
    HintRecord,
    Mode,
    ObserveRecord,
    OutcomeRecord,
    Record,
    SilentEmptyRecord,
)
from fourgate.core._results.outcomes import (
    Doubt,
    Failed,
    LastingDoubt,
    Mismatch,
    Outcome,
    Passed,
    Recovery,
    Status,
    Trace,
    Unknown,
)
from fourgate.core._results.reasons import Reason
from fourgate.core._results.scan_report import (
    NOT_RUN,
    TOOL_NOT_DISCOVERED,
    Evidence,
    FieldDifference,
    ScanReport,
    ScanRow,
)
from fourgate.core._servers.identity import ServerIdentity, identify
from fourgate.core._tools.coverage import Coverage
from fourgate.core._tools.effects import (
    hands_back_a_record,
    is_write,
    names_a_change,
    only_looks,
    reports_on_something_else,
    words_of,
)
from fourgate.core._tools.error_replies import is_error_as_success
from fourgate.core._tools.parameters import Parameter, branches

__all__ = [
    "MAX_DELAY_MS",
    "MIB",
    "NOT_RUN",
    "PLACEHOLDER",
    "TEMPLATE_NAME",
    "TOOL_NOT_DISCOVERED",
    "Agreement",
    "AnyReadback",
    "Attempt",
    "Baseline",
    "CallContext",
    "Comparison",
    "ConfigError",
    "Connection",
    "Contract",
    "Contracts",
    "Coverage",
    "DocumentReadback",
    "Doubt",
    "EarlierWrite",
    "Evidence",
    "Failed",
    "FieldDifference",
    "FourgateError",
    "Gap",
    "GateRecord",
    "Hint",
    "HintRecord",
    "Index",
    "Json",
    "JsonObject",
    "LastingDoubt",
    "LocalPath",
    "Match",
    "Mismatch",
    "Mode",
    "Name",
    "ObserveRecord",
    "Outcome",
    "OutcomeRecord",
    "Overlap",
    "Pack",
    "Parameter",
    "Passed",
    "Printable",
    "Readback",
    "ReadbackFile",
    "Reason",
    "Record",
    "RecordReadback",
    "Recovery",
    "Resource",
    "ScanReport",
    "ScanRow",
    "Selector",
    "ServerIdentity",
    "Setting",
    "SilentEmptyRecord",
    "Sources",
    "Spec",
    "SpelledFloat",
    "Status",
    "Trace",
    "Unchanged",
    "Unknown",
    "Values",
    "Variable",
    "VerifierCommand",
    "blocks_of",
    "branches",
    "check_url",
    "dumps_exactly",
    "exact_float",
    "fault",
    "fill",
    "fill_text",
    "fill_url",
    "hands_back_a_record",
    "identify",
    "is_error_as_success",
    "is_loopback",
    "is_marked_deleted",
    "is_partial",
    "is_silent_empty",
    "is_write",
    "join_path",
    "load_baseline",
    "load_contracts",
    "load_document",
    "load_readback",
    "loads_exactly",
    "look_up",
    "names_a_change",
    "names_in",
    "nearest",
    "one_line",
    "only_looks",
    "parse_json",
    "read_json",
    "reports_on_something_else",
    "says_it_is_cut",
    "split_path",
    "text_of",
    "validate_document",
    "visible",
    "words_of",
    "write_atomically",
]
