"""Replacing a file in one step, so that no reader and no crash ever meets half of it."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path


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
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
