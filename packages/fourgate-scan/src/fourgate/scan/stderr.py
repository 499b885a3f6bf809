"""A server's last words, kept in memory: they may hold a credential, so not even in a temp file."""

import os
import threading
from dataclasses import replace
from typing import Self

from fourgate.core.files import MIB
from fourgate.proxy import Command, Target
from fourgate.scan.redaction import Redactor

KEPT_BYTES = MIB // 4
SHOWN_LINES = 10
DRAIN_SECONDS = 1.0


class StderrCapture:
    """Connect to `target` inside the block. Afterwards, `last_lines` has the end of its stderr."""

    def __init__(self, target: Target) -> None:
        self._kept, self._cut = b"", False
        reading, self._writing = os.pipe()
        self._reader = threading.Thread(target=self._read, args=(reading,), daemon=True)
        self.target = target
        if isinstance(target, Command):
            self.target = replace(target, stderr=self._writing)

    def __enter__(self) -> Self:
        self._reader.start()
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self._writing)
        self._reader.join(DRAIN_SECONDS)

    def _read(self, descriptor: int) -> None:
        with open(descriptor, "rb", buffering=0) as pipe:
            while chunk := pipe.read(KEPT_BYTES):
                self._cut |= len(self._kept) + len(chunk) > KEPT_BYTES
                self._kept = (self._kept + chunk)[-KEPT_BYTES:]

    def last_lines(self, redactor: Redactor) -> list[str]:
        # Redacted as one text, because a credential may span lines.
        lines = redactor.text(self._kept.decode(errors="replace"), 16 * MIB).splitlines()
        whole = lines[1:] if self._cut else lines
        return [redactor.line(line) for line in whole if line.strip()][-SHOWN_LINES:]
