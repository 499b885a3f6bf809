"""Packs: ready-made contracts for known servers. Each built-in pack is one folder here."""
