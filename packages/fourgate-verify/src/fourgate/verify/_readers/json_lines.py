"""Finding a few records in a large JSON Lines file, without parsing all the others."""

import json
import re
import threading
from collections import defaultdict

from fourgate.core import Json, JsonObject
from fourgate.core.files import MIB, loads_exactly
from fourgate.core.readbacks import Values, fill_text, names_in, split_path

# Below this size, parsing every line takes a few milliseconds, and also finds a broken one.
LARGE = MIB // 4
_VALUE = rb'\s*+:\s*+(?:"([^"\\]*+)"|("(?:[^"\\]++|\\.)*+"|-?\d[\d.eE+-]*+))'
# A name that JSON spells in one way only can be searched for as it is. That is some ten times
# quicker than a table of all the names, which a large batch or any other name needs.
_ONE_SPELLING = re.compile(rb"[A-Za-z][A-Za-z0-9 _.,:@-]*")
_ESCAPED_ASCII = re.compile(rb"\\u00(?:2[0cdeCDE]|3[0-9aA]|[4-7])")
_MOST_SEARCHES = 3


def parse_lines(data: bytes) -> list[Json]:
    lines = data.decode(json.detect_encoding(data)).split("\n")
    return [loads_exactly(line) for line in lines if line.strip()]


class LinesByValue:
    """Finds the lines of a file in which one key may have a given value."""

    def __init__(self, data: bytes, key: str, template: str) -> None:
        self._data, self._key, self._template = data, key, template
        self._searches_left = 0 if _ESCAPED_ASCII.search(data) else _MOST_SEARCHES
        # Each value's first place, and its others. A list for each would take twice as long.
        self._first: dict[bytes, int] | None = None
        self._others: defaultdict[bytes, list[int]] = defaultdict(list)
        self._lock = threading.Lock()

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
        # The two ends show whether the file is JSON Lines at all, and whether it was cut off.
        places = [0, *self._places(_bytes(self._template, values)), len(self._data) - 1]
        starts = sorted({self._data.rfind(b"\n", 0, place) + 1 for place in places})
        lines = (self._data[start : self._data.find(b"\n", start) + 1 or None] for start in starts)
        return parse_lines(b"".join(lines))

    def _places(self, value: bytes) -> list[int]:
        with self._lock:
            if self._searches_left and self._first is None and _ONE_SPELLING.fullmatch(value):
                self._searches_left -= 1
                return [
                    found.start() for found in re.finditer(re.escape(b'"%s"' % value), self._data)
                ]
            if self._first is None:
                self._first = self._first_places()
            return [self._first[value], *self._others[value]] if value in self._first else []

    def _first_places(self) -> dict[bytes, int]:
        first: dict[bytes, int] = {}
        for found in re.finditer(b'"%s"%s' % (self._key.encode(), _VALUE), self._data):
            plain = found[1] if found[2] is None else _bytes("{v}", {"v": loads_exactly(found[2])})
            if first.setdefault(plain, place := found.start()) != place:
                self._others[plain].append(place)
        return first


def _bytes(template: str, values: Values) -> bytes:
    return fill_text(template, values).encode(errors="surrogatepass")
