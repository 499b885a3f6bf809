"""Telling the operator something from outside the relay, on any thread."""

import os
from contextlib import suppress

from fourgate.core.files import one_line


def warn(text: str) -> None:
    with suppress(OSError):
        os.write(2, f"fourgate: {one_line(text)}\n".encode())
