"""The normal form of a schema: a union of shapes, each of one JSON type."""

import math
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from fourgate.core._files.json_files import Json
from fourgate.core.drift._schema.document import Node, joined


class Range(NamedTuple):
    """A number's limits, or a length's. Each end is (limit, nudge), where the nudge of an
    exclusive end points inwards, so that plain tuple order says which end is the tighter."""

    low: tuple[float, int] = (-math.inf, 0)
    high: tuple[float, int] = (math.inf, 0)

    def meet(self, other: "Range") -> "Range":
        return Range(max(self.low, other.low), min(self.high, other.high))

    def holds(self, number: float) -> bool:
        return self.low <= (number, 0) <= self.high

    @property
    def empty(self) -> bool:
        return self.low > self.high

    def whole(self) -> "Range":
        """The same integers, between inclusive ends."""
        (low, above), (high, below) = self
        if low != -math.inf:
            low = math.floor(low) + 1 if above else math.ceil(low)
        if high != math.inf:
            high = math.ceil(high) - 1 if below else math.floor(high)
        return Range((low, 0), (high, 0))


@dataclass(frozen=True, slots=True, eq=False)
class Rule:
    """A constraint that is matched with its like, not taken apart.

    Of two rules with one keyword and literal, the second accepts all that the first does if its
    `positive` subschemas and its `spared` names are no narrower, and its `negative` ones no wider.
    """

    keyword: str
    written: Json
    literal: str = ""
    positive: Node = ()
    negative: Node = ()
    spared: frozenset[str] = frozenset()


@dataclass(frozen=True, slots=True, eq=False)
class Shape:
    """The values of one JSON type that a schema accepts."""

    type: str  # never "integer": that is a number which is `whole`
    whole: bool = False
    values: dict[str, Json] | None = None  # by identity
    range: Range = Range()  # noqa: RUF009
    rules: tuple[Rule, ...] = ()
    # Properties by name or leading items by place, and the schema of all the others.
    members: dict[str | int, Node] = field(default_factory=dict)
    rest: Node = ()
    required: frozenset[str] = frozenset()

    def member(self, step: str | int) -> Node:
        return self.members.get(step, self.rest)

    def admits(self, value: Json) -> bool:
        """Whether a value of this type is within the range. Rules and members are not asked."""
        if self.type == "number":
            return self.range.holds(value) and not (self.whole and value % 1)
        return self.type in ("null", "boolean") or self.range.holds(len(value))

    def meet(self, other: "Shape") -> "Shape | None":
        """The shape of what both accept, unless that is plainly nothing."""
        values = other.values if self.values is None else self.values
        if values is not None and other.values is not None:
            values = {key: value for key, value in values.items() if key in other.values}
        steps = {**self.members, **other.members}
        return Shape(
            self.type,
            self.whole or other.whole,
            values,
            self.range.meet(other.range),
            tuple(dict.fromkeys(self.rules + other.rules)),
            {step: joined(self.member(step), other.member(step)) for step in steps},
            joined(self.rest, other.rest),
            self.required | other.required,
        ).settled()

    def settled(self) -> "Shape | None":
        """With its limits folded into its values, or None if no value is left."""
        if self.values is not None:
            values = {key: value for key, value in self.values.items() if self.admits(value)}
            return replace(self, values=values, range=Range(), whole=False) if values else None
        if self.range.empty or (self.whole and self.range.whole().empty):
            return None
        return replace(self, range=self.range.whole()) if self.whole else self

    @property
    def size(self) -> int:
        return 1 + sum(map(len, (self.values or (), self.rules, self.members, self.required)))


def type_of(value: Json) -> str:
    names = {bool: "boolean", str: "string", list: "array", dict: "object", type(None): "null"}
    return names.get(type(value), "number")
