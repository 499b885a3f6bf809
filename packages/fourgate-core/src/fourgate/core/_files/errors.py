"""The faults that a user can mend. Each message names the place, the fault and the mend."""


class FourgateError(Exception):
    """A fault to show as a message, with no traceback."""

    exit_status = 2


class ConfigError(FourgateError):
    """A file or setting that cannot be used as it stands."""
