"""Putting the guard in front of the servers in a client's config, and taking it out again."""

from fourgate.cli.wiring.dialog import carry_out, choice_options
from fourgate.cli.wiring.plan import Choice, Wishes

__all__ = ["Choice", "Wishes", "carry_out", "choice_options"]
