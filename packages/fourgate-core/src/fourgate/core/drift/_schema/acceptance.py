"""How the values that a schema accepts have changed.

Every old shape must fit inside one new shape. What cannot be proven to fit is a break.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import TypeAlias

from fourgate.core._files.json_files import Json
from fourgate.core.drift._json_values import ANY_NAME, one_or_all
from fourgate.core.drift._kinds import Change, Risk
from fourgate.core.drift._kinds import ChangeKind as Kind
from fourgate.core.drift._schema.document import MAX_DEPTH, Node, Undiffable, joined
from fourgate.core.drift._schema.implication import Implication
from fourgate.core.drift._schema.limits import diff_limits, diff_rules, diff_types
from fourgate.core.drift._schema.shape_reader import ShapeReader
from fourgate.core.drift._schema.shapes import Shape
from fourgate.core.drift._schema.unions import as_either_or, as_removed_branch, placed_in_branches

_Pair: TypeAlias = tuple["Differ", tuple[int, ...], tuple[int, ...]]


@dataclass(frozen=True, slots=True)
class Acceptance:
    """The changes in what a schema accepts, and a way to ask about parts of the two documents."""

    changes: list[Change]
    _backwards: "Differ"

    def had(self, new: list[Json], old: list[Json]) -> bool:
        """Whether it is proven that the `old` subschemas accept all that the `new` ones do."""
        return _benign(self._backwards.compare(joined(new), joined(old)))


def diff_acceptance(old: ShapeReader, new: ShapeReader, *also: Json) -> Acceptance:
    """The changes between two documents, for values that fit `also` too. Paths are left empty."""

    def within(reader: ShapeReader, part: Json, whole: Json) -> bool:
        return _benign(provers[reader].compare(joined([part]), joined([whole])))

    forward, back, memory = Implication(old, new, within), Implication(new, old, within), Memory()
    provers = {
        old: Differ(forward, back, memory, exact=True),
        new: Differ(back, forward, memory, exact=True),
    }
    differ = Differ(forward, back, memory, exact=False)
    changes = differ.compare((old.document.root, *also), (new.document.root, *also))
    return Acceptance(changes, provers[new])


@dataclass(slots=True)
class Memory:
    """The comparisons that are finished or under way, which lets recursive schemas end."""

    done: dict[_Pair, list[Change]] = field(default_factory=dict)
    # The pairs being compared. One that is met inside itself is taken to fit, and marked true.
    open: dict[_Pair, bool] = field(default_factory=dict)


class Differ:
    """Compares what two subschemas accept.

    An `exact` differ looks only at values. The other kind also looks at parameters: to drop one is
    a break even where any name is accepted, and to declare an optional one is not.
    """

    def __init__(
        self, forward: Implication, back: Implication, memory: Memory, *, exact: bool
    ) -> None:
        self.old, self.new, self.budget = forward.old, forward.new, forward.old.budget
        self.forward, self.back, self.memory, self.exact = forward, back, memory, exact

    def compare(self, old: Node, new: Node) -> list[Change]:
        self.budget.spend(2 + len(old) + len(new))
        pair = (self, tuple(map(id, old)), tuple(map(id, new)))
        done, opened = self.memory.done, self.memory.open
        if pair in done:
            return done[pair]
        if pair in opened:
            opened[pair] = True
            return []
        opened[pair], known = False, len(done)
        try:
            changes = [] if self._same(old, new) else list(self._unions(old, new))
        except Undiffable as why:
            changes = [Change(Kind.DEEP_SCHEMA_UNDIFFABLE, detail=str(why))]
        if opened.pop(pair) and not _benign(changes):
            # All that was settled meanwhile took this pair to fit.
            while len(done) > known:
                done.popitem()
        # A shared definition is reported in full once, or a graph would unfold into a tree.
        done[pair] = list({change.kind: change for change in reversed(changes)}.values())
        return changes

    def _same(self, old: Node, new: Node) -> bool:
        was, now = self.old.document, self.new.document
        return not (old or new) or (was.dialect == now.dialect and was.same(old, now, new))

    def _unions(self, old: Node, new: Node) -> Iterator[Change]:
        if len(self.memory.open) > MAX_DEPTH:
            raise Undiffable(f"nested more than {MAX_DEPTH} levels deep")
        before, after = self.old.shapes(old), self.new.shapes(new)
        unused, lost, found = dict.fromkeys(after), [], {}
        for shape in before:
            self.budget.spend(1 + len(after) // 4)
            # A branch that has no partner yet is the likeliest one.
            if fitting := [s for s in {**unused, **dict.fromkeys(after)} if s.type == shape.type]:
                partner, found[shape] = self._closest(shape, fitting, before)
                unused.pop(partner, None)
                if partner.required > shape.required:
                    # The other halves of a new "this or that is required" widen nothing.
                    unused = {s: None for s in unused if not _only_demands_more(s, shape)}
            else:
                lost.append(shape)
        yield from placed_in_branches(found, self.old.tags)
        yield from diff_types(before, after, lost, list(unused))

    def _closest(
        self, shape: Shape, fitting: list[Shape], siblings: list[Shape]
    ) -> tuple[Shape, list[Change]]:
        if len(fitting) > 1:
            tags = self.old.tags(shape)
            fitting = [s for s in fitting if not _clash(tags, self.new.tags(s))] or fitting
            self.budget.spend(len(fitting))
        tried = []
        for other in fitting:
            if not (changes := list(self._shapes(shape, other, siblings))):
                return other, []
            tried.append((other, changes))
        partner, changes = min(tried, key=lambda each: _gravity(each[1]))
        if self.exact or _benign(changes):
            return partner, changes
        if self._stands_in(partner, shape, siblings):
            return partner, as_removed_branch(changes, self.old.tags(shape))
        # A branch that another old branch has become is no alternative for this one.
        taken = {each.required for each in siblings if each is not shape}
        choices = [each for each in fitting if each is partner or each.required not in taken]
        return partner, as_either_or(changes, shape, choices)

    def _stands_in(self, partner: Shape, shape: Shape, siblings: list[Shape]) -> bool:
        """Whether `shape` is a removed branch, and `partner` another that was there all along."""
        if len(siblings) < 2:
            return False
        self.budget.spend(len(siblings))
        tags = self.new.tags(partner)
        return _clash(self.old.tags(shape), tags) and tags in map(self.old.tags, siblings)

    def _shapes(self, old: Shape, new: Shape, siblings: list[Shape]) -> Iterator[Change]:
        self.budget.spend(10 + old.size + new.size)
        yield from diff_limits(old, new)
        dropped = [] if self.exact else self.back.unproven(new, old)
        yield from diff_rules(old, self.forward.unproven(old, new), dropped)
        if old.type == "array":
            for place in range(max(len(old.members), len(new.members)) + 1):
                if place < old.range.high[0]:
                    yield from self._member(old, new, place)
        elif old.type == "object":
            for name in dict.fromkeys([*old.members, *new.members, *sorted(old.required)]):
                yield from self._parameter(old, new, str(name), siblings)
            yield from _requirements(old, new)
            yield from self._undeclared(old, new)

    def _parameter(
        self, old: Shape, new: Shape, name: str, siblings: list[Shape]
    ) -> Iterator[Change]:
        if not self.exact and name in old.members and name not in new.members:
            yield Change(Kind.REMOVED_PARAM, steps=(name,))
        elif self.exact or name in old.members or name in old.required:
            yield from self._member(old, new, name)
        elif name not in new.required:
            yield Change(Kind.ADDED_OPTIONAL_PARAM, after=_written(new, name), steps=(name,))
            # The name is not quite new if a map's schema or another branch already spoke of it.
            self.budget.spend(len(siblings))
            known = (name in s.members and not self.old.apart(old, s) for s in siblings)
            if old.rest or old.values or _patterned(old) or any(known):
                yield from (c for c in self._member(old, new, name) if not _benign([c]))

    def _undeclared(self, old: Shape, new: Shape) -> Iterator[Change]:
        was_open, is_open = bool(self.old.shapes(old.rest)), bool(self.new.shapes(new.rest))
        if was_open and not is_open:
            at_root = len(self.memory.open) == 1
            stray = (at_root or old.members) and not (old.rest or _patterned(old))
            kind = Kind.ADDITIONAL_PROPERTIES_CLOSED if stray else Kind.CONSTRAINT_NARROWED
            yield Change(kind, after={"additionalProperties": False})
        elif is_open and not was_open:
            yield Change(Kind.CONSTRAINT_WIDENED, before={"additionalProperties": False})
        else:
            yield from self._below(ANY_NAME, self.compare(old.rest, new.rest))

    def _member(self, old: Shape, new: Shape, step: str | int) -> list[Change]:
        return self._below(step, self.compare(old.member(step), new.member(step)))

    def _below(self, step: str | int, changes: list[Change]) -> list[Change]:
        self.budget.spend(3 * len(changes))
        return [replace(change, steps=(step, *change.steps)) for change in changes]


def _requirements(old: Shape, new: Shape) -> Iterator[Change]:
    for name in sorted(new.required - old.required):
        if name in old.members:
            yield Change(Kind.REQUIRED_SET_EXPANDED, steps=(name,))
        else:
            yield Change(Kind.ADDED_REQUIRED_PARAM, after=_written(new, name), steps=(name,))
    for name in sorted(old.required - new.required):
        if name in new.members or name not in old.members:
            yield Change(Kind.PARAM_MADE_OPTIONAL, steps=(name,))


def _only_demands_more(new: Shape, old: Shape) -> bool:
    return new.required > old.required and new.members.keys() == old.members.keys()


def _written(shape: Shape, name: str) -> Json:
    return one_or_all(shape.members.get(name, ()))


def _patterned(shape: Shape) -> bool:
    return any(rule.keyword == "patternProperties" for rule in shape.rules)


def _clash(tags: dict[str, str], others: dict[str, str]) -> bool:
    return any(others.get(name, tag) != tag for name, tag in tags.items())


def _benign(changes: Iterable[Change]) -> bool:
    return all(change.kind.risk is Risk.BENIGN for change in changes)


def _gravity(changes: list[Change]) -> tuple[int, int]:
    return max(change.kind.risk.rank for change in changes), len(changes)
