"""Writes to whole keys, and to the members of hashes, sets and sorted sets."""

import json
import struct
from abc import abstractmethod
from decimal import Decimal
from typing import Any

from pydantic import Field

from fourgate.core import Failed, Json, Outcome, Passed, Reason
from fourgate.core.readbacks import LastingDoubt, Mismatch, Resource
from fourgate.verify._packs.redis.keys import Keys, KeyWrite, Sighting
from fourgate.verify._packs.stores import (
    Reply,
    verdict_on,
    verdict_on_no_match,
    verdict_on_removal,
)

MISSING = Failed(Reason.RECORD_MISSING)


def is_stored_as(sent: Json, stored: bytes) -> bool:
    """Whether these bytes are the value. The server respells numbers, and objects even in text."""
    if isinstance(sent, str) and sent.encode() == stored:
        return True
    if type(sent) is int and stored == b"%d" % sent:
        return True
    try:
        if isinstance(sent, bool):
            return stored in (str(sent).encode(), b"%d" % sent)
        if isinstance(sent, int | float):  # "007" and "1e3" are older texts, and no number sent
            spellings = {repr(sent), repr(float(sent)), *([f"{sent:.0f}"] if sent % 1 == 0 else [])}
            return stored.decode() in spellings and sent == type(sent)(Decimal(stored.decode()))
        wanted = exact_json(sent if isinstance(sent, str) else json.dumps(sent))
        return isinstance(wanted, dict) and wanted == exact_json(stored)
    except (ValueError, ArithmeticError):
        return False


def exact_json(text: str | bytes) -> Json:
    """Parsed so that == tells true from 1, and sees digits that a float would lose."""

    def number(digits: str) -> tuple[Decimal]:
        return (Decimal(digits),)

    return json.loads(text, parse_int=number, parse_float=number, parse_constant=str.encode)


def shown(stored: bytes) -> str:
    return stored.decode(errors="backslashreplace")


def verdict_on_value(sent: Json, stored: bytes | None) -> Outcome:
    if stored is None:
        return MISSING
    is_same = is_stored_as(sent, stored)
    return verdict_on([] if is_same else [Mismatch("value", sent, shown(stored))])


class Removal(KeyWrite):
    """A delete. `look` says whether the thing is there."""

    @abstractmethod
    def says_removed(self, reply: str) -> bool: ...

    def compare(self, keys: Keys, before: Sighting, after: Sighting, reply: Reply) -> Outcome:
        reported = self.says_removed(reply.text)
        return verdict_on_removal(was_there=before.held, is_there=after.held, reported=reported)


class Set(KeyWrite):
    """Sets a string, with a time to live or with none."""

    value: Any
    expiration: int | None = None

    @property
    def lifetime(self) -> int | None:
        return self.expiration or None

    @property
    def changes(self) -> int:
        return 1

    def look(self, keys: Keys) -> Any:
        return _outline(keys, self.name)

    def compare(self, keys: Keys, before: Sighting, after: Sighting, reply: Reply) -> Outcome:
        outcome = verdict_on_value(self.value, keys.ask("GET", self.name))
        if isinstance(outcome, Passed) and not (self.lifetime or after.lives_forever):
            return verdict_on([Mismatch("time to live", None, after.milliseconds_left / 1000)])
        return outcome


class Delete(Removal):
    """Deletes a key of any type."""

    def look(self, keys: Keys) -> Any:
        return _outline(keys, self.name)

    def says_removed(self, reply: str) -> bool:
        return not reply.startswith("Key ")

    def compare(self, keys: Keys, before: Sighting, after: Sighting, reply: Reply) -> Outcome:
        # An application fills its cache again as soon as it misses a key.
        is_new = after.held != before.held or after.milliseconds_left > before.milliseconds_left
        if after.exists and is_new:
            raise LastingDoubt(Reason.EFFECT_UNCLEAR)
        return super().compare(keys, before, after, reply)


class Expire(KeyWrite):
    """Gives a key a time to live."""

    expire_seconds: int

    @property
    def lifetime(self) -> int:
        return self.expire_seconds

    @property
    def changes(self) -> int:
        return 1

    def look(self, keys: Keys) -> None:
        """Only the time to live matters, which is seen for every key."""

    def compare(self, keys: Keys, before: Sighting, after: Sighting, reply: Reply) -> Outcome:
        if before.exists or after.exists:
            return Passed() if after.exists else MISSING
        return verdict_on_no_match(reported=not reply.text.startswith("Key "))


class Rename(KeyWrite):
    """Moves a key to another name."""

    name: str = Field(validation_alias="old_key")
    new_key: str

    @property
    def names(self) -> list[str]:
        return [self.name, self.new_key]

    def look(self, keys: Keys) -> Any:
        return _outline(keys, self.name)

    def compare(self, keys: Keys, before: Sighting, after: Sighting, reply: Reply) -> Outcome:
        if not before.exists:
            return verdict_on_no_match(reported=True)
        moved = _outline(keys, self.new_key)
        if moved is None:
            return MISSING
        if moved != before.held and not after.exists:  # it may have grown before it was moved
            raise LastingDoubt(Reason.EFFECT_UNCLEAR)
        if not after.exists or self.new_key == self.name:
            return Passed()
        if after.held != before.held:  # another program has used the old name again
            raise LastingDoubt(Reason.EFFECT_UNCLEAR)
        return Failed(Reason.RECORD_PRESENT)


_SIZES = {b"hash": "HLEN", b"list": "LLEN", b"set": "SCARD", b"zset": "ZCARD", b"stream": "XLEN"}


def _outline(keys: Keys, name: str) -> tuple[Any, ...] | None:
    """Enough of a key to know it again, at a cost that does not grow with its size."""
    kind = keys.ask("TYPE", name)
    if kind == b"string":
        return kind, keys.ask("STRLEN", name), keys.ask("GETRANGE", name, 0, 4095)
    return None if kind == b"none" else (kind, kind in _SIZES and keys.ask(_SIZES[kind], name))


class MemberWrite(KeyWrite):
    """A write to one member of a key, which does not get in the way of one to another member."""

    member: str

    def record(self) -> Resource:
        return (self.name, self.member) if self.lifetime is None else (self.name,)


class HashSet(MemberWrite):
    """Sets a field of a hash."""

    member: str = Field(validation_alias="key")
    value: Any
    expire_seconds: int | None = None

    @property
    def lifetime(self) -> int | None:
        return self.expire_seconds

    def look(self, keys: Keys) -> Any:
        return keys.ask("HGET", self.name, self.member)

    def compare(self, keys: Keys, before: Sighting, after: Sighting, reply: Reply) -> Outcome:
        return verdict_on_value(self.value, after.held)


class VectorSet(MemberWrite):
    """Sets a field of a hash to a vector's bytes."""

    member: str = Field("vector", validation_alias="vector_field")
    vector: list[float]

    def look(self, keys: Keys) -> Any:
        return keys.ask("HGET", self.name, self.member)

    def compare(self, keys: Keys, before: Sighting, after: Sighting, reply: Reply) -> Outcome:
        if after.held is None:
            return MISSING
        try:
            is_same = after.held == struct.pack(f"<{len(self.vector)}f", *self.vector)
        except OverflowError:  # the server stores such a number as infinity
            is_same = False
        return verdict_on([] if is_same else [Mismatch("vector", self.vector, after.held.hex())])


class HashDelete(MemberWrite, Removal):
    """Deletes a field of a hash."""

    member: str = Field(validation_alias="key")

    def look(self, keys: Keys) -> bool:
        return bool(keys.ask("HEXISTS", self.name, self.member))

    def says_removed(self, reply: str) -> bool:
        return not reply.endswith(f"not found in hash '{self.name}'.")


class SetAdd(MemberWrite):
    """Adds a member to a set."""

    member: str = Field(validation_alias="value")
    expire_seconds: int | None = None

    @property
    def lifetime(self) -> int | None:
        return self.expire_seconds

    def look(self, keys: Keys) -> bool:
        return bool(keys.ask("SISMEMBER", self.name, self.member))

    def compare(self, keys: Keys, before: Sighting, after: Sighting, reply: Reply) -> Outcome:
        return Passed() if after.held else MISSING


class SetRemove(MemberWrite, Removal):
    """Removes a member from a set."""

    member: str = Field(validation_alias="value")

    def look(self, keys: Keys) -> bool:
        return bool(keys.ask("SISMEMBER", self.name, self.member))

    def says_removed(self, reply: str) -> bool:
        return not reply.endswith(f"not found in set '{self.name}'.")


class SortedAdd(MemberWrite):
    """Gives a member of a sorted set its score."""

    score: float
    expiration: int | None = None

    @property
    def lifetime(self) -> int | None:
        return self.expiration or None

    def look(self, keys: Keys) -> Any:
        return keys.ask("ZSCORE", self.name, self.member)

    def compare(self, keys: Keys, before: Sighting, after: Sighting, reply: Reply) -> Outcome:
        if after.held is None:
            return MISSING
        is_same = after.held == self.score
        return verdict_on([] if is_same else [Mismatch("score", self.score, after.held)])


class SortedRemove(MemberWrite, Removal):
    """Removes a member from a sorted set."""

    def look(self, keys: Keys) -> bool:
        return keys.ask("ZSCORE", self.name, self.member) is not None

    def says_removed(self, reply: str) -> bool:
        return not reply.startswith("Member ")
