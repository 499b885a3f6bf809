"""Reads a write back from its system of record: PASS, FAIL or UNKNOWN."""
