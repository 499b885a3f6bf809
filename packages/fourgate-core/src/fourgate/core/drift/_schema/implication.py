"""Whether the rules of one shape follow from those of another."""

from collections.abc import Callable
from fractions import Fraction
from itertools import combinations, product

from fourgate.core._files.json_files import Json
from fourgate.core.drift._schema.shape_reader import VERBATIM, ShapeReader
from fourgate.core.drift._schema.shapes import Rule, Shape

# Whether all that the reader's subschema accepts provably fits the other document's subschema.
Within = Callable[[ShapeReader, Json, Json], bool]


class Implication:
    """Proves rules of the `new` document from rules of the `old` one."""

    def __init__(self, old: ShapeReader, new: ShapeReader, within: Within) -> None:
        self.old, self.new, self.within = old, new, within
        self._overlaps: dict[tuple[Rule, str, frozenset[str]], list[Json]] = {}

    def unproven(self, old: Shape, new: Shape) -> list[Rule]:
        """The rules of `new` that a value of `old` might break."""
        given: dict[tuple[str, str], list[Rule]] = {}
        for rule in old.rules:
            given.setdefault((rule.keyword, rule.literal), []).append(rule)
        return [
            rule
            for rule in new.rules
            if not self._proven(rule, given.get((rule.keyword, rule.literal), []), old, new)
        ]

    def _proven(self, rule: Rule, given: list[Rule], old: Shape, new: Shape) -> bool:
        self.old.budget.spend(1 + len(given))
        if rule.keyword == VERBATIM:
            document, other = self.old.document, self.new.document
            return any(document.same(each.written, other, rule.written) for each in given)
        if rule.keyword == "multipleOf":
            steps = [each.written for each in given] + [1] * old.whole
            return any(Fraction(step) % Fraction(rule.written) == 0 for step in steps)
        if rule.keyword == "oneOf":
            rivals = self._rivals(rule, new)
            return not rivals or any(self._were_rivals(each.written, rivals) for each in given)
        return any(self._follows(each, rule) for each in given)

    def _follows(self, given: Rule, rule: Rule) -> bool:
        positive = zip(given.positive, rule.positive, strict=True)
        negative = zip(given.negative, rule.negative, strict=True)
        return (
            given.spared <= rule.spared
            and all(self.within(self.old, a, b) for a, b in positive)
            and all(self.within(self.new, b, a) for a, b in negative)
        )

    def _rivals(self, rule: Rule, shape: Shape) -> list[Json]:
        """The branches that may share a value with another. With none, oneOf is just anyOf."""
        key = (rule, shape.type, shape.required)
        if key not in self._overlaps:
            branches = [
                (place, fitting)
                for place, branch in enumerate(rule.written)
                if (fitting := [s for s in self.new.shapes((branch,)) if s.type == shape.type])
            ]
            places: set[int] = set()
            for (i, these), (j, those) in combinations(branches, 2):
                if not all(self.new.apart(a, b, shape.required) for a, b in product(these, those)):
                    places |= {i, j}
            self._overlaps[key] = [rule.written[place] for place in sorted(places)]
        return self._overlaps[key]

    def _were_rivals(self, branches: list[Json], rivals: list[Json]) -> bool:
        """If each rival lies within an old branch of its own, what fits two now fitted two then."""
        free = dict(enumerate(branches))
        for rival in rivals:
            holders = [i for i in free if self.within(self.new, rival, free[i])]
            if not holders:
                return False
            equals = (i for i in holders if self.within(self.old, free[i], rival))
            del free[next(equals, holders[0])]
        return True
