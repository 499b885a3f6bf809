"""Fourgate's decisions: contracts, comparison and verdicts.

Its other public parts are `drift`, `files`, `readbacks`, `records`, `redaction` and `tools`.
"""

from fourgate.core._contracts.contract import Contract
from fourgate.core._contracts.contracts_file import Contracts, load_contracts
from fourgate.core._contracts.pack import Pack, Setting
from fourgate.core._files.errors import ConfigError, FourgateError
from fourgate.core._files.json_files import Json, JsonObject
from fourgate.core._matching.comparison import Comparison
from fourgate.core._matching.paths import look_up
from fourgate.core._results.log_records import Mode
from fourgate.core._results.outcomes import Failed, Outcome, Passed, Status, Unknown
from fourgate.core._results.reasons import Reason

__all__ = [
    "Comparison",
    "ConfigError",
    "Contract",
    "Contracts",
    "Failed",
    "FourgateError",
    "Json",
    "JsonObject",
    "Mode",
    "Outcome",
    "Pack",
    "Passed",
    "Reason",
    "Setting",
    "Status",
    "Unknown",
    "load_contracts",
    "look_up",
]
