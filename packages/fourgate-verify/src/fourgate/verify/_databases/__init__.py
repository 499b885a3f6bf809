"""Connections to SQL databases that cannot write, for the `sql` read-back and the SQL packs."""
