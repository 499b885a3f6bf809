"""Drafting a contract from one marked write and the read that shows it."""

from fourgate.scan.draft.brief import Brief
from fourgate.scan.draft.drafter import Drafter

__all__ = ["Brief", "Drafter"]
