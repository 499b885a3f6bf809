"""Writes to lists. A list is often a queue, which other programs change at any moment."""

from abc import abstractmethod
from typing import Any, ClassVar, NamedTuple

from fourgate.core import Failed, Outcome, Passed, Reason
from fourgate.core.readbacks import LastingDoubt, Mismatch
from fourgate.verify._packs.redis.keys import Keys, KeyWrite, Sighting
from fourgate.verify._packs.redis.values import MISSING, is_stored_as, shown
from fourgate.verify._packs.stores import Reply, verdict_on, verdict_on_no_match

MAX_NEW_ITEMS = 1000
MAX_SEARCHED = 100_000  # Redis answers nobody else while it searches a list

_LIST_WRITES = (
    *("lpush", "rpush", "lpushx", "rpushx", "linsert", "lrem", "ltrim", "lpop", "rpop", "lmpop"),
    *("blpop", "brpop", "blmpop", "lmove", "blmove", "rpoplpush", "brpoplpush"),
)


class Traffic(NamedTuple):
    """Redis's own count of the commands that change any list."""

    of_this_kind: int
    of_other_kinds: int
    waiting_clients: int


class Queue(NamedTuple):
    """A list's length, the part of it that a call is about, and the traffic so far."""

    length: int
    part: Any
    traffic: Traffic | None


class ListWrite(KeyWrite):
    """A write whose evidence is how the list has changed, since it may hold a value many times."""

    command: ClassVar[str]

    @property
    def adds_up(self) -> bool:
        return True

    @property
    def _is_left(self) -> bool:
        return self.command.startswith("l")

    def part(self, keys: Keys, length: int) -> Any:
        return keys.ask("LINDEX", self.name, 0 if self._is_left else -1)

    @abstractmethod
    def change(self, keys: Keys, before: Queue, after: Queue, reply: Reply) -> Outcome: ...

    def look(self, keys: Keys) -> Queue:
        length = keys.ask("LLEN", self.name) or 0
        return Queue(length, self.part(keys, length), self._traffic(keys))

    def compare(self, keys: Keys, before: Sighting, after: Sighting, reply: Reply) -> Outcome:
        outcome = self.change(keys, before.held, after.held, reply)
        if isinstance(outcome, Failed) and _may_be_undone(before.held, after.held):
            raise LastingDoubt(Reason.EFFECT_UNCLEAR)
        return outcome

    def has_changed(self, before: Sighting, after: Sighting) -> bool:
        return bool(before.held[:2] != after.held[:2])  # the traffic is about all lists

    def _traffic(self, keys: Keys) -> Traffic | None:
        if (statistics := keys.statistics()) is None:
            return None
        calls = {n: statistics.get(f"cmdstat_{n}", {}).get("calls", 0) for n in _LIST_WRITES}
        own = calls.pop(self.command)
        return Traffic(own, sum(calls.values()), statistics.get("blocked_clients", 0))


def _may_be_undone(before: Queue, after: Queue) -> bool:
    """Whether the call may have run, and another program have changed the list straight after."""
    old, new = before.traffic, after.traffic
    if old is None or new is None:
        # With no counts, only a backlog that nobody has touched shows that nobody is at work.
        return not before.length or before[:2] != after[:2]
    return new.of_this_kind != old.of_this_kind and new[1:] != old[1:]


class Push(ListWrite):
    """Adds an item at one end."""

    value: Any
    expire: int | None = None

    @property
    def lifetime(self) -> int | None:
        return self.expire or None

    def change(self, keys: Keys, before: Queue, after: Queue, reply: Reply) -> Outcome:
        added = after.length - before.length
        if added <= 0:
            return MISSING
        if added > MAX_NEW_ITEMS:
            raise LastingDoubt(Reason.READBACK_TOO_LARGE)
        # On the right, an item keeps its index while others are pushed after it.
        first = 0 if self._is_left else before.length
        items = keys.ask("LRANGE", self.name, first, first + added - 1) or []
        if any(is_stored_as(self.value, item) for item in items):
            return Passed()
        if keys.ask("LLEN", self.name) != after.length:
            raise LastingDoubt(Reason.EFFECT_UNCLEAR)
        return verdict_on([Mismatch("value", self.value, [shown(item) for item in items])])


class Pop(ListWrite):
    """Takes the item at one end, and answers with it."""

    def change(self, keys: Keys, before: Queue, after: Queue, reply: Reply) -> Outcome:
        says_empty = reply.text == f"List '{self.name}' is empty or does not exist."
        if not before.length:
            return verdict_on_no_match(reported=not says_empty)
        if after.length >= before.length:
            return Failed(Reason.RECORD_PRESENT)
        # The server reports an empty text that it popped as an empty list.
        is_handed_over = reply.text == shown(before.part) or (says_empty and not before.part)
        if after.length == before.length - 1 and is_handed_over:
            return Passed()
        raise LastingDoubt(Reason.EFFECT_UNCLEAR)


class LeftPush(Push):
    """A push at the list's head."""

    command = "lpush"


class RightPush(Push):
    """A push at the list's tail."""

    command = "rpush"


class LeftPop(Pop):
    """A pop at the list's head."""

    command = "lpop"


class RightPop(Pop):
    """A pop at the list's tail."""

    command = "rpop"


class ListRemove(ListWrite):
    """Removes some of an element: from the tail if `count` is negative, and all if it is 0."""

    command = "lrem"

    count: int
    element: str | int | float

    def part(self, keys: Keys, length: int) -> list[int]:
        """The places of the element."""
        if length > MAX_SEARCHED:
            raise LastingDoubt(Reason.READBACK_TOO_LARGE)
        return keys.ask("LPOS", self.name, str(self.element), "COUNT", 0) or []

    def change(self, keys: Keys, before: Queue, after: Queue, reply: Reply) -> Outcome:
        if not before.part:
            return verdict_on_no_match(reported=reply.text.startswith("Removed "))
        removed = min(abs(self.count) or len(before.part), len(before.part))
        if self.count < 0:
            kept = before.part[:-removed]
        else:
            kept = [place - removed for place in before.part[removed:]]
        if after.part == kept:
            return Passed()
        if len(after.part) > len(kept):
            return Failed(Reason.RECORD_PRESENT)
        raise LastingDoubt(Reason.EFFECT_UNCLEAR)
