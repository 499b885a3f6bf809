"""Verdicts, their reasons, and the records and reports that hold them."""
