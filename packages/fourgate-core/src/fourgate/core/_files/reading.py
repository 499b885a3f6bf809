"""Reading a file within a limit of size, with errors that name the file and the cause."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import IO, AnyStr

from fourgate.core._files.errors import ConfigError

MIB = 1024 * 1024
_PIECE = 64 * 1024


def read_file(path: Path, limit: int) -> bytes:
    """All of a file of at most `limit` bytes. Raises ConfigError."""
    # In pieces, since one read sets aside all that it asks for, and Windows is slow to do that.
    with read_errors(path), path.open("rb") as file:
        data = b"".join(islice(iter(lambda: file.read(_PIECE), b""), limit // _PIECE + 1))
    if len(data) > limit:
        raise too_large(path, limit)
    return data


def lines_within(file: IO[AnyStr], limit: int) -> Iterator[AnyStr | None]:
    """Each line of a file of any length. None stands for a line that is longer than `limit`."""
    while line := file.readline(limit + 1):
        is_too_long = False
        while len(line) > limit and line[-1:] not in ("\n", b"\n"):
            is_too_long, line = True, file.readline(limit + 1)
        yield None if is_too_long else line


def too_large(source: Path | str, limit: int) -> ConfigError:
    return ConfigError(f"{source}: larger than the limit of {limit / MIB:g} MiB.")


@contextmanager
def read_errors(source: Path | str) -> Iterator[None]:
    """Turn what can go wrong in reading text of any format into a ConfigError."""
    try:
        yield
    except OSError as error:
        raise ConfigError(f"{source}: cannot be read: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        fault = f"byte {error.start} is not valid {error.encoding}"
        raise ConfigError(f"{source}: {fault}. Save the file as UTF-8.") from error
    except RecursionError as error:
        raise ConfigError(f"{source}: nested too deeply.") from error
