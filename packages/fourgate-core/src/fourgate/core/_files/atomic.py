"""Replacing a file in one step, so that no reader and no crash ever meets half of it."""

import os
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

_WAITS_FOR_READERS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1) if sys.platform == "win32" else ()


def write_atomically(
    path: Path,
    data: bytes,
    *,
    mode: int = 0o600,
    only_writer: bool = False,
    before_replacing: Callable[[Path], None] | None = None,
) -> None:
    """Give `path`, or the file that it links to, exactly these bytes. Raises OSError.

    `before_replacing` is given the finished draft. It may adjust it, or raise to stop the write.
    A caller that holds a lock is the `only_writer`, and so also clears a draft that a crash left.
    """
    target = Path(os.path.realpath(path))
    suffix = "" if only_writer else f".{os.urandom(6).hex()}"
    draft = target.with_name(f".{target.name[:200]}{suffix}.tmp")
    try:
        draft.unlink(missing_ok=True)
        with open(draft, "xb", opener=partial(os.open, mode=mode)) as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if before_replacing:
            before_replacing(draft)
        _replace(draft, target)
    finally:
        draft.unlink(missing_ok=True)


def _replace(draft: Path, target: Path) -> None:
    """Windows refuses while any program has the file open, as another guard may for a moment."""
    for seconds in _WAITS_FOR_READERS:
        try:
            draft.replace(target)
            return
        except PermissionError:
            time.sleep(seconds)
    draft.replace(target)
