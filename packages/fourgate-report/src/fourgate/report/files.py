"""Writing a report so that only its owner can read it, and never in part."""

import os
from collections.abc import Iterable
from pathlib import Path

from fourgate.core import FourgateError
from fourgate.core.files import write_atomically


def write_private(path: Path, text: str, *, inputs: Iterable[Path] = ()) -> None:
    """Replace `path` in one step with a file of mode 0600, unless it is one of `inputs`."""
    try:
        if path.exists():
            if any(source.exists() and path.samefile(source) for source in inputs):
                raise FourgateError(f"{path}: the report would replace its input. Choose another.")
            # Renaming over a device or a pipe would remove it.
            if not path.is_file():
                raise FourgateError(f"{path}: not a regular file. Name a file for the report.")
        Path(os.path.realpath(path)).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_atomically(path, text.encode())
    except OSError as error:
        raise FourgateError(f"{path}: cannot be written: {error.strerror}.") from error
