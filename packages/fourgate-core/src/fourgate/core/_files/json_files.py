"""Reading a JSON file as people save it."""

import json
from collections import Counter
from itertools import islice
from pathlib import Path
from typing import Any, TypeAlias

from fourgate.core._files.decimals import exact_float
from fourgate.core._files.errors import ConfigError

Json: TypeAlias = Any
JsonObject: TypeAlias = dict[str, Any]

MIB = 1024 * 1024
_PIECE = 64 * 1024


def read_past(path: Path, limit: int) -> bytes:
    """A whole file, or a little more than `limit` bytes of it. Raises OSError."""
    # In pieces, since one read sets aside all that it asks for, and Windows is slow to do that.
    with path.open("rb") as file:
        return b"".join(islice(iter(lambda: file.read(_PIECE), b""), limit // _PIECE + 1))


def read_json(path: Path, *, limit: int = 4 * MIB) -> Json:
    """The document in a UTF-8, UTF-16 or UTF-32 file of at most `limit` bytes."""
    try:
        data = read_past(path, limit)
    except OSError as error:
        raise ConfigError(f"{path}: cannot be read: {error.strerror}.") from error
    return parse_json(data, str(path), limit=limit)


def parse_json(data: bytes, source: str, *, limit: int = 4 * MIB) -> Json:
    """Like `read_json`, for bytes in hand. `source` names them in an error."""
    if len(data) > limit:
        raise ConfigError(f"{source}: larger than the limit of {limit // MIB} MiB.")
    try:
        return json.loads(data, object_pairs_hook=_unique_keys, parse_float=exact_float)
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        raise ConfigError(f"{source}: not valid JSON at {place}: {error.msg}.") from error
    except UnicodeDecodeError as error:
        fault = f"byte {error.start} is not valid {error.encoding}"
        raise ConfigError(f"{source}: {fault}. Save the file as UTF-8.") from error
    except RecursionError as error:
        raise ConfigError(f"{source}: nested too deeply.") from error
    except ValueError as error:
        raise ConfigError(f"{source}: {error}.") from error


def _unique_keys(pairs: list[tuple[str, Json]]) -> JsonObject:
    # A repeated key would silently drop the first value, which may be a whole contract.
    members = dict(pairs)
    if len(members) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"the key {json.dumps(key)} stands twice in one object. Keep one")
    return members
