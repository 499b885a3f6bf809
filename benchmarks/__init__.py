"""Fourgate beside a direct connection and its peers, interleaved in one run: `nox -s bench`."""
