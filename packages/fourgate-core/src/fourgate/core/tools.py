"""What can be told of a server and its tools with no contract: which it is, and what they do."""

from fourgate.core._contracts.baseline import (
    Baseline,
    blocks_of,
    is_silent_empty,
    load_baseline,
    text_of,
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
    "Baseline",
    "Coverage",
    "Parameter",
    "ServerIdentity",
    "blocks_of",
    "branches",
    "hands_back_a_record",
    "identify",
    "is_error_as_success",
    "is_silent_empty",
    "is_write",
    "load_baseline",
    "names_a_change",
    "only_looks",
    "reports_on_something_else",
    "text_of",
    "words_of",
]
