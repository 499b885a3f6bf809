"""Values that a schema is likely to accept, the plainest first."""

import math
from collections.abc import Callable, Iterator
from itertools import chain, cycle, islice

from fourgate.core._files.json_files import Json
from fourgate.core.drift._json_values import Steps
from fourgate.core.drift._schema.document import Node
from fourgate.core.drift._schema.shape_reader import ShapeReader
from fourgate.core.drift._schema.shapes import Shape

MAX_LENGTH = 100_001
MAX_ITEMS = 1001
_UUID = "00000000-0000-4000-8000-000000000000"
_FORMATS = {
    "date": "2000-01-01",
    "date-time": "2000-01-01T00:00:00Z",
    "time": "00:00:00Z",
    "duration": "P1D",
    "email": "a@example.com",
    "hostname": "example.com",
    "ipv4": "192.0.2.1",
    "ipv6": "2001:db8::1",
    "uri": "https://example.com/",
    "url": "https://example.com/",
    "uuid": _UUID,
}
_TEXTS = ("a", "b", "A", "1", "", "a b", "-", "A1", "a/b", "/a", "#000000", "1.0.0")
_LENGTHS = (2, 3, 4, 6, 7, 8, 16, 24, 32, 40, 64)


class Sampler:
    """`near` are numbers worth trying as a value or as a length."""

    def __init__(
        self, reader: ShapeReader, accepts: Callable[[Json, Json], bool], near: list[float]
    ) -> None:
        self.reader, self.accepts = reader, accepts
        self.near = [number + step for number in near for step in (0, 1, -1)]
        self._plainest: dict[tuple[int, ...], list[Json]] = {}

    def reaching(self, node: Node, steps: Steps) -> Iterator[Json]:
        """Valid values that are as plain as can be, but vary at the end of `steps`."""
        if not steps:
            yield from self._valid(node, vary=True)
            return
        step = steps[0]
        for shape in self.reader.shapes(node):
            if shape.type == ("array" if isinstance(step, int) else "object"):
                length = max(int(shape.range.low[0]), step + 1 if isinstance(step, int) else 0, 0)
                for base in self._containers(shape, length):
                    for value in self.reaching(shape.member(step), steps[1:]):
                        filled = base.copy()
                        filled[step] = value
                        yield filled

    def _valid(self, node: Node, *, vary: bool) -> Iterator[Json]:
        generated = (v for shape in self.reader.shapes(node) for v in self._of(shape, vary))
        for value in chain(generated, _suggested(node)):
            self.reader.budget.spend(5)
            if all(self.accepts(value, schema) for schema in node):
                yield value

    def _plain(self, node: Node) -> list[Json]:
        """One valid value, or none."""
        key = tuple(map(id, node))
        if key not in self._plainest:
            self._plainest[key] = []  # a recursive schema must take its way out
            self._plainest[key] = list(islice(self._valid(node, vary=False), 1))
        return self._plainest[key]

    def _of(self, shape: Shape, vary: bool) -> Iterator[Json]:
        if shape.values is not None:
            yield from shape.values.values()
        elif shape.type == "null":
            yield None
        elif shape.type == "number":
            yield from filter(shape.admits, self._numbers(shape))
        elif shape.type == "string":
            yield from filter(shape.admits, self._texts(shape))
        else:
            for length in self._lengths(shape, MAX_ITEMS) if vary else [shape.range.low[0]]:
                yield from self._containers(shape, int(length))
            if vary or shape.rules:
                yield from self._variations(shape)

    def _numbers(self, shape: Shape) -> Iterator[float]:
        ends = [end for end, _ in shape.range if abs(end) != math.inf]
        multiples = [rule.written for rule in shape.rules if rule.keyword == "multipleOf"]
        for number in (1, 0, 2, -1, *self.near, *ends):
            yield from (number, number + 1, number - 1, number + 0.5, number - 0.5)
            yield from ((number // step + up) * step for step in multiples for up in (0, 1))
        if len(ends) == 2:
            yield sum(ends) / 2

    def _texts(self, shape: Shape) -> Iterator[str]:
        formats = [rule.literal for rule in shape.rules if rule.keyword == "format"]
        yield from (_FORMATS[name] for name in formats if name in _FORMATS)
        yield from _TEXTS
        for length in self._lengths(shape, MAX_LENGTH):
            self.reader.budget.spend(length // 100)
            yield from (letter * length for letter in "aA1")
        if shape.rules:
            yield from _FORMATS.values()
            yield from (letter * length for length in _LENGTHS for letter in "aA1")

    def _lengths(self, shape: Shape, most: int) -> list[int]:
        wanted = (shape.range.low[0], 1, 2, *self.near, shape.range.high[0])
        return list(dict.fromkeys(int(n) for n in wanted if n <= most and shape.range.holds(n)))

    def _containers(self, shape: Shape, length: int) -> Iterator[Json]:
        """The plainest arrays or objects with at least `length` members."""
        self.reader.budget.spend(shape.size + length)
        steps: list[str | int] = list(range(length))
        if shape.type == "object":
            names = chain(sorted(shape.required), shape.members, (f"k{i}" for i in range(length)))
            steps = list(dict.fromkeys(names))[: max(length, len(shape.required))]
        members = [self._plain(shape.member(step)) for step in steps]
        if not all(members):
            return
        values = [member[0] for member in members]
        yield dict(zip(steps, values, strict=True)) if shape.type == "object" else values
        if shape.type == "array" and length > 1 and shape.rules and not shape.members:
            distinct = {repr(v): v for v in islice(self._valid(shape.rest, vary=True), 3 * length)}
            yield list(islice(cycle(distinct.values()), length))

    def _variations(self, shape: Shape) -> Iterator[Json]:
        """The plainest container, with one member added or replaced."""
        steps = [*shape.members, "k"] if shape.type == "object" else [0]
        least = max(int(shape.range.low[0]), shape.type == "array")
        for base in islice(self._containers(shape, least), 1):
            for step in steps:
                node = shape.member(step)
                others = (v for s in self.reader.shapes(node) for v in self._scalars(s))
                for value in chain(self._plain(node), others):
                    varied = base.copy()
                    varied[step] = value
                    yield varied

    def _scalars(self, shape: Shape) -> Iterator[Json]:
        if shape.type not in ("array", "object"):
            yield from islice(self._of(shape, vary=False), 8)


def _suggested(node: Node) -> Iterator[Json]:
    for schema in node:
        if isinstance(schema, dict):
            if "default" in schema:
                yield schema["default"]
            if isinstance(schema.get("examples"), list):
                yield from schema["examples"]
