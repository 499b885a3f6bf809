"""Writes to streams and their consumer groups."""

import re
from functools import partial
from typing import Any

from fourgate.core import Failed, JsonObject, Outcome, Passed, Reason
from fourgate.core.readbacks import LastingDoubt, Mismatch
from fourgate.verify._packs.redis.keys import Keys, KeyWrite, Sighting
from fourgate.verify._packs.redis.values import MISSING, Removal, is_stored_as, shown
from fourgate.verify._packs.stores import Reply, verdict_on, verdict_on_no_match

MAX_ACKNOWLEDGED = 1000
_NO_STREAM = ("no such key", "nogroup")


def _in_order(entry_id: str) -> tuple[int, int]:
    milliseconds, _, sequence = entry_id.partition("-")
    if not (milliseconds + sequence).isdecimal() or not milliseconds:
        raise LastingDoubt(Reason.READBACK_SELECTOR_INVALID)
    return int(milliseconds), int(sequence or 0)


def _entry(keys: Keys, stream: str, entry_id: str) -> dict[bytes, bytes] | None:
    whole_id = "{}-{}".format(*_in_order(entry_id))
    entries = keys.ask("XRANGE", stream, whole_id, whole_id)
    return entries[0][1] if entries else None


def _group(keys: Keys, stream: str, name: str) -> JsonObject | None:
    groups = keys.ask("XINFO GROUPS", stream, missing=_NO_STREAM) or []
    return next((group for group in groups if group["name"] == name.encode()), None)


class StreamAdd(KeyWrite):
    """Appends an entry, whose id is in the reply."""

    fields: JsonObject
    expiration: int | None = None

    @property
    def lifetime(self) -> int | None:
        return self.expiration or None

    def look(self, keys: Keys) -> tuple[int, int]:
        """The id of the newest entry. Every later one has a greater id."""
        newest = keys.ask("XREVRANGE", self.name, "+", "-", "COUNT", 1)
        return _in_order(newest[0][0].decode()) if newest else (0, 0)

    def compare(self, keys: Keys, before: Sighting, after: Sighting, reply: Reply) -> Outcome:
        if not (named := re.match(r"Successfully added entry (\d+-\d+)", reply.text)):
            raise LastingDoubt(Reason.SUCCESS_WITHOUT_RECORD_ID)
        if _in_order(named[1]) <= before.held:
            return MISSING
        if (stored := _entry(keys, self.name, named[1])) is None:
            stream = keys.ask("XINFO STREAM", self.name, missing=_NO_STREAM)
            if stream and _in_order(stream["last-generated-id"].decode()) >= _in_order(named[1]):
                raise LastingDoubt(Reason.EFFECT_UNCLEAR)  # a consumer may have deleted it
            return MISSING
        sent = {field.encode(): value for field, value in self.fields.items()}
        if sent.keys() == stored.keys() and all(is_stored_as(sent[f], stored[f]) for f in sent):
            return Passed()
        found = {shown(field): shown(value) for field, value in stored.items()}
        return verdict_on([Mismatch("fields", self.fields, found)])


class StreamDelete(Removal):
    """Deletes an entry."""

    entry_id: str

    def look(self, keys: Keys) -> bool:
        return _entry(keys, self.name, self.entry_id) is not None

    def says_removed(self, reply: str) -> bool:
        return not reply.startswith("Entry ")


class GroupCreate(KeyWrite):
    """Makes a consumer group."""

    group_name: str
    start_id: str = "$"

    def look(self, keys: Keys) -> Any:
        return _group(keys, self.name, self.group_name)

    def compare(self, keys: Keys, before: Sighting, after: Sighting, reply: Reply) -> Outcome:
        if after.held is None:
            return MISSING
        if before.held is not None:  # Redis refuses to make a group again
            return Failed(Reason.STATE_UNCHANGED)
        position = after.held["last-delivered-id"].decode()
        if self.start_id == "$" or after.held["consumers"]:
            return Passed()
        is_same = _in_order(position) == _in_order(self.start_id)
        return verdict_on([] if is_same else [Mismatch("start_id", self.start_id, position)])


class GroupDestroy(Removal):
    """Deletes a consumer group."""

    group_name: str

    def look(self, keys: Keys) -> bool:
        return _group(keys, self.name, self.group_name) is not None

    def says_removed(self, reply: str) -> bool:
        return not reply.startswith("Consumer group ")


class Acknowledge(KeyWrite):
    """Takes entries off a group's list of pending ones."""

    group_name: str
    entry_ids: list[str]

    def look(self, keys: Keys) -> set[str]:
        """Those of the entries that the group still waits for."""
        if len(self.entry_ids) > MAX_ACKNOWLEDGED:
            raise LastingDoubt(Reason.READBACK_TOO_LARGE)
        ids = {"{}-{}".format(*_in_order(each)) for each in self.entry_ids}
        pending = partial(keys.ask, "XPENDING", self.name, self.group_name, missing=_NO_STREAM)
        return {each for each in ids if pending(each, each, 1, parse_detail=True)}

    def compare(self, keys: Keys, before: Sighting, after: Sighting, reply: Reply) -> Outcome:
        if not before.held:
            reported = re.match(r"Successfully acknowledged [1-9]", reply.text)
            return verdict_on_no_match(reported=bool(reported))
        return Failed(Reason.RECORD_PRESENT) if before.held & after.held else Passed()
