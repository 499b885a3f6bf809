"""Finding a few records in a large JSON Lines file, without parsing all the others."""

import json
import re
from collections import defaultdict

from fourgate.core import (
    MIB,
    Json,
    JsonObject,
    Values,
    fill_text,
    loads_exactly,
    names_in,
    split_path,
)

# Below this size, parsing every line takes a few milliseconds, and also finds a broken one.
LARGE = MIB // 4
_VALUE = rb'\s*+:\s*+(?:"([^"\\]*+)"|("(?:[^"\\]++|\\.)*+"|-?\d[\d.eE+-]*+))'


def parse_lines(data: bytes) -> list[Json]:
    lines = data.decode(json.detect_encoding(data)).split("\n")
    return [loads_exactly(line) for line in lines if line.strip()]


class LinesByValue:
    """Where each value of one key stands in a file, found in one pass over its bytes."""

    def __init__(self, data: bytes, key: str, template: str) -> None:
        self._data, self._template = data, template
        self._places: defaultdict[bytes, list[int]] = defaultdict(list)
        for found in re.finditer(b'"%s"%s' % (key.encode(), _VALUE), data):
            plain = found[1] if found[2] is None else _bytes("{v}", {"v": loads_exactly(found[2])})
            self._places[plain].append(found.start())
        # The two ends show whether the file is JSON Lines at all, and whether it was cut off.
        self._ends = {0, len(data) - 1}

    @classmethod
    def of(cls, data: bytes, where: JsonObject) -> "LinesByValue | None":
        """None if the file is small, or if `where` has no key that is worth searching for."""
        if len(data) < LARGE or not json.detect_encoding(data).startswith("utf-8"):
            return None
        for path, template in where.items():
            key = "".join(split_path(path)[-1:])
            varies = isinstance(template, str) and any(names_in(template))
            if varies and re.fullmatch("[A-Za-z_][A-Za-z0-9_-]*", key):
                return cls(data, key, template)
        return None

    def candidates(self, values: Values) -> list[Json]:
        """The records that may have the wanted value, and the file's first and last."""
        places = [*self._places.get(_bytes(self._template, values), ()), *self._ends]
        starts = sorted({self._data.rfind(b"\n", 0, place) + 1 for place in places})
        lines = (self._data[start : self._data.find(b"\n", start) + 1 or None] for start in starts)
        return parse_lines(b"".join(lines))


def _bytes(template: str, values: Values) -> bytes:
    return fill_text(template, values).encode(errors="surrogatepass")
