"""The `fourgate` command."""

from fourgate.cli.root import main

__all__ = ["main"]
