"""What two answers of one read, before and after a write, show of the values that it sent."""

from collections.abc import Callable
from functools import cached_property
from typing import Literal, NamedTuple

from fourgate.core import JsonObject
from fourgate.proxy.learning._answers import Answer, State, plain_words
from fourgate.proxy.learning._formats import Read, Role, Source
from fourgate.proxy.learning._reads import Reply, value_at
from fourgate.proxy.learning._writes import STATE, Traits, Value, Write, spelling_traits
from fourgate.proxy.pins._names import fingerprint

# Each value costs a pass over both answers, so this keeps the cost in line with their size.
MAX_VALUES = 400
RECORD = "(record)"


class Sighting(NamedTuple):
    """How one value stands in the two answers."""

    value: Value
    change: int  # positive if it stands there more often than before, and negative if less
    was_there: bool
    is_there: bool
    is_exact: bool  # False if only its words were found, without their case, signs or markup


class Evidence:
    """One write, and one read's answers around it."""

    def __init__(
        self,
        write: Write,
        reply: Reply,
        read: Read,
        arguments: JsonObject,
        before: Answer | None,
        after: Answer,
        sent_earlier: frozenset[int] | None = None,
        last_reply: Reply | None = None,
    ) -> None:
        """A record that the reply names has no `before`. If an earlier reply named it too,
        `sent_earlier` has the hashes of that call's values, which prove nothing about this one.
        `last_reply` is that of the tool's previous call.
        """
        self.write, self.reply, self.read, self.arguments = write, reply, read, arguments
        self.before, self.after, self.sent_earlier = before, after, sent_earlier
        self.last_reply = last_reply
        self.addresses = {
            path: found
            for path in read.addresses
            if (found := value_at(read.arguments[path], write, reply)) is not None
        }
        self._sightings: dict[Value, Sighting] = {}

    def with_answer(self, after: Answer) -> "Evidence":
        """The same, with a later answer."""
        known = self.write, self.reply, self.read, self.arguments, self.before
        return Evidence(*known, after, self.sent_earlier, self.last_reply)

    @cached_property
    def values(self) -> list[Value]:
        """The values to look for. A read may repeat its own arguments, so those are left out."""
        asked = [plain_words(str(address)) for address in self.addresses.values()]
        longest = max(map(len, asked), default=0)

        def is_own(text: str) -> bool:
            if not asked or len(text) > 2 * longest:
                return True
            words = plain_words(text)
            # With no answer from before, even a part of what was asked could pass for news.
            return not any(words == each if self.before else words in each for each in asked)

        texts = ((each, str(each.data).strip()) for each in self.write.values)
        values = (each for each, text in texts if text and is_own(text))
        implied = [self.write.state] if self.before and self.write.state else []
        return [*dict.fromkeys(values), *implied]

    @property
    def record(self) -> Literal["created", "removed"] | None:
        """What became of the record as a whole."""
        if self.before is None:
            return None
        if self.after.has_record and not self.before.has_record:
            return "created"
        was_found = self.before.state is State.FOUND
        return "removed" if was_found and self.after.state is not State.FOUND else None

    @property
    def is_unchanged(self) -> bool:
        return self.before is not None and self.before.text == self.after.text

    def sighting(self, value: Value) -> Sighting:
        if value not in self._sightings:
            self._sightings[value] = self._sight(value)
        return self._sightings[value]

    def id_sighting(self, source: Source) -> Sighting | None:
        """How the id at this place in the reply stands in the answers. None if it has none."""
        found = value_at(source, self.write, self.reply)
        return None if found is None else self.sighting(Value(RECORD, "id", found))

    def roles(self) -> dict[str, Role]:
        """What this call alone says of each argument."""
        roles: dict[str, Role] = {}
        for value in self.values[:MAX_VALUES]:
            if value.path == STATE:
                # It is no argument, and has a role only if it shows in a record that stays in view.
                stays = "removed" not in (self.record, *roles.values())
                if stays and self.sighting(value).change > 0:
                    roles[STATE] = "added"
                continue
            seen = self.sighting(value)
            role: Role = "kept" if seen.is_there else "hidden"
            if seen.change < 0 and not value.is_choice:
                role = "removed"
            elif seen.change > 0 and seen.is_there:
                # What a delete adds to is a bin or a journal, which is not its effect.
                role = "hidden" if self.write.removes else "added"
            roles[value.path] = stronger(role, roles.get(value.path, role))
        return roles

    def traits(self) -> Traits:
        """The call's traits, and those of the record that it wrote."""
        traits = self.write.traits()
        if self.before is None or not self.before.has_record:
            for path, address in self.addresses.items():
                traits[f"({path})"] = spelling_traits(address)
        if self.before and not self.before.has_record:
            traits[RECORD].add("was absent")
        was_found = self.before is not None and self.before.state is State.FOUND
        if was_found and self.addresses and self.write.may_spare_a_record:
            traits[RECORD].add("was there")
        if self.before and self.before.state is State.REFUSED:
            traits[RECORD].add("was refused")
        if self.after.state is State.REFUSED:
            traits[RECORD].add("is refused")
        return traits

    def place(self) -> str:
        """A digest of where the call's values stood before it. Of a batch, the first item's."""
        named = (each for each in reversed(self.values) if each.is_distinctive)
        firsts = {each.path: each for each in named if self.sighting(each).was_there}
        values = [firsts[path] for path in sorted(firsts)]
        return fingerprint(self.before.place_of(values) if self.before and values else "")[:4]

    def is_absent(self, value: Value) -> bool:
        """Whether most of a value is missing, in any spelling."""
        lines = _lines(value)[:MAX_VALUES]
        found = sum(len(str(line.data)) for line in lines if self.after.count_words(line))
        return not self.sighting(value).is_there and 2 * found < len(str(value.data))

    def _sight(self, value: Value) -> Sighting:
        if value.path == STATE:
            return self._sight_state(value)
        before, after = self._counts(value, Answer.count)
        if not value.is_distinctive:
            # A small number or a flag turns up anywhere, and counts only beside its own name.
            was, now = self._counts(value, lambda answer, _: answer.count(value, labelled=True))
            if isinstance(value.data, bool) or value.is_id:
                before, after = was, now
            return Sighting(value, now - was, before > 0, after > 0, is_exact=True)
        if before or after:
            return Sighting(value, after - before, before > 0, after > 0, is_exact=True)
        lines = [line for line in _lines(value) if line.is_distinctive]
        # A system may number, indent or split a text's lines.
        if 1 < len(lines) <= 2 * MAX_VALUES - len(self._sightings):
            seen = [self.sighting(line) for line in lines]
            changes = [each.change for each in seen]
            return Sighting(
                value,
                max(changes) if max(changes) > 0 else min(changes),
                all(each.was_there for each in seen),
                all(each.is_there for each in seen),
                all(each.is_exact for each in seen),
            )
        before, after = self._counts(value, Answer.count_words)
        return Sighting(value, after - before, before > 0, after > 0, is_exact=False)

    def _sight_state(self, state: Value) -> Sighting:
        names = {str(each.data) for each in self.write.values}
        before, after = self._counts(state, lambda answer, _: answer.count_state(state, names))
        # A record that never had a state may not say that it is off.
        is_off = not (state.data or self.after.count_state(state._replace(data=True), names))
        return Sighting(state, after - before, before > 0, after > 0 or is_off, is_exact=True)

    def _counts(self, value: Value, count: Callable[[Answer, Value], int]) -> tuple[int, int]:
        after = count(self.after, value)
        if self.before:
            return after if self.is_unchanged else count(self.before, value), after
        was_there = value.is_id or hash(value.data) in (self.sent_earlier or ())
        return after if was_there else 0, after


def stronger(one: Role, other: Role) -> Role:
    """The role of an argument that has played both."""
    order: list[Role] = ["added", "removed", "hidden", "kept"]
    return min(one, other, key=order.index)


def _lines(value: Value) -> list[Value]:
    return [value._replace(data=line) for line in str(value.data).splitlines() if line.strip()]
