"""Reading a JSON file as people save it."""

import json
from collections import Counter
from pathlib import Path
from typing import Any, TypeAlias

from fourgate.core._files.decimals import exact_float
from fourgate.core._files.errors import ConfigError
from fourgate.core._files.reading import MIB, read_errors, read_file, too_large

Json: TypeAlias = Any
JsonObject: TypeAlias = dict[str, Any]


def read_json(path: Path, *, limit: int = 4 * MIB) -> Json:
    """The document in a UTF-8, UTF-16 or UTF-32 file of at most `limit` bytes."""
    return parse_json(read_file(path, limit), str(path), limit=limit)


def parse_json(data: bytes, source: str, *, limit: int = 4 * MIB) -> Json:
    """Like `read_json`, for bytes in hand. `source` names them in an error."""
    if len(data) > limit:
        raise too_large(source, limit)
    try:
        with read_errors(source):
            return json.loads(data, object_pairs_hook=_unique_keys, parse_float=exact_float)
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        raise ConfigError(f"{source}: not valid JSON at {place}: {error.msg}.") from error
    except ValueError as error:
        raise ConfigError(f"{source}: {error}.") from error


def _unique_keys(pairs: list[tuple[str, Json]]) -> JsonObject:
    # A repeated key would silently drop the first value, which may be a whole contract.
    members = dict(pairs)
    if len(members) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"the key {json.dumps(key)} stands twice in one object. Keep one")
    return members
