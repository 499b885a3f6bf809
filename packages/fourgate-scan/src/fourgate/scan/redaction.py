"""Which credentials the operator's tools hide from what they print."""

import os
from collections.abc import Collection

from fourgate.core.redaction import MAX_LINE, REDACTED, Redactor
from fourgate.proxy import Remote, Target

__all__ = ["MAX_LINE", "REDACTED", "Redactor", "for_terminal"]


def for_terminal(variables: Collection[str] = (), target: Target | None = None) -> Redactor:
    """For the operator's own screen, where a path with the working folder hidden is no help."""
    if isinstance(target, Remote):
        variables = [*variables, *target.variables]
    return Redactor(variables, {name: value for name, value in os.environ.items() if name != "PWD"})
