"""Writes to documents: inserts, updates and deletes."""

import time
from collections.abc import Hashable, Iterable, Iterator
from typing import Any, NamedTuple

from bson import ObjectId, Timestamp
from pymongo.collection import Collection

from fourgate.core import Failed, Outcome, Passed, Reason, Unknown
from fourgate.core.readbacks import Doubt, Gap, LastingDoubt, Mismatch
from fourgate.verify._packs.mongodb.database import (
    MAX_DOCUMENTS,
    Client,
    CollectionWrite,
    Expiry,
    Found,
    description_of,
)
from fourgate.verify._packs.mongodb.documents import (
    Document,
    SentDocument,
    check_repeatable,
    identity,
    is_same,
    shown,
)
from fourgate.verify._packs.mongodb.operators import (
    ADDING_UP,
    Now,
    upserted_by,
    value_at,
    written_by,
)
from fourgate.verify._packs.stores import Reply, verdict_on, verdict_on_no_match

NEWEST = 100


def by_id(
    collection: Collection[Document], ids: Iterable[Any], fields: Iterable[str] | None = None
) -> dict[Hashable, Document]:
    """Those of the documents that are there, whole or with only these top-level fields."""
    projection = None if fields is None else ["_id", *fields]
    documents = collection.find({"_id": {"$in": [*ids]}}, projection)
    return {identity(document["_id"]): document for document in documents}


class NewestIds(NamedTuple):
    """The ids that were made last before a call, to tell one that it made from one it did not."""

    ids: list[ObjectId]
    is_all: bool
    second: int

    @classmethod
    def of(cls, collection: Collection[Document], count: int) -> "NewestIds":
        second, count = int(time.time()), min(max(count, NEWEST), MAX_DOCUMENTS)
        cursor = collection.find({"_id": {"$type": "objectId"}}, ["_id"]).sort("_id", -1)
        ids = [document["_id"] for document in cursor.limit(count)]
        return cls(ids, len(ids) < count, second)

    def had_any(self, ids: Iterable[ObjectId]) -> bool:
        """Raises Doubt for an id that is too old to be among these, and to be from this call."""
        known = {*self.ids}
        for each in ids:
            if each in known:
                return True
            is_old = each.generation_time.timestamp() < self.second
            if is_old and not self.is_all and each < self.ids[-1]:
                raise LastingDoubt(Reason.EFFECT_UNCLEAR)
        return False


def _made_id(reported: Any) -> ObjectId:
    if isinstance(reported, dict):
        reported = reported.get("$oid")
    if not isinstance(reported, str) or not ObjectId.is_valid(reported):
        raise LastingDoubt(Reason.SUCCESS_WITHOUT_RECORD_ID)
    return ObjectId(reported)


def _verdict_on_absent(collection: Collection[Document], absent: Iterable[Document]) -> Outcome:
    if all(map(Expiry(collection).may_have_taken, absent)):
        return Unknown(Reason.RECORD_EXPIRED)
    return Failed(Reason.RECORD_MISSING)


def _stamped(sent: Document, stored: Document) -> Document:
    """MongoDB puts its own time in each empty timestamp at a new document's top level."""
    empty = (key for key, value in sent.items() if value == Timestamp(0, 0))
    return sent | {key: stored[key] for key in empty if isinstance(stored.get(key), Timestamp)}


class InsertMany(CollectionWrite[tuple[bool, NewestIds]]):
    """Inserts documents. The reply has the ids of those that came without one."""

    documents: list[SentDocument]

    def before(self, reader: Client) -> tuple[bool, NewestIds]:
        """Whether one of the ids that were sent is taken, and the newest that were generated."""
        target = self.target(reader)
        given = [each["_id"] for each in self.documents if each.get("_id") is not None]
        is_taken = bool(given and target.find_one({"_id": {"$in": given}}, ["_id"]))
        return is_taken, NewestIds.of(target, len(self.documents))

    def judge(self, reader: Client, before: tuple[bool, NewestIds], reply: Reply) -> Outcome:
        target, (was_taken, newest) = self.target(reader), before
        reported = dict(enumerate(reply.fields.get("insertedIds") or []))
        unnamed = [at for at, each in enumerate(self.documents) if each.get("_id") is None]
        if reported and len(reported) < len(self.documents):
            return Failed(Reason.RECORD_MISSING)
        made = {at: _made_id(reported.get(at)) for at in unnamed}
        sent = [d | {"_id": made[at]} if at in made else d for at, d in enumerate(self.documents)]
        stored = by_id(target, (document["_id"] for document in sent))
        if absent := [each for each in sent if identity(each["_id"]) not in stored]:
            # JavaScript moves keys of digits to the front, which makes a compound id another one.
            keys = (key for each in absent if isinstance(each["_id"], dict) for key in each["_id"])
            if any(map(str.isdecimal, keys)):
                return Unknown(Reason.EFFECT_UNCLEAR)
            return _verdict_on_absent(target, absent)
        found = (stored[identity(each["_id"])] for each in sent)
        pairs = ((_stamped(each, kept), kept) for each, kept in zip(sent, found, strict=True))
        mismatches = [
            Mismatch("documents", shown(a), shown(b)) for a, b in pairs if not is_same(a, b)
        ]
        if not mismatches and (was_taken or newest.had_any(made.values())):
            return Failed(Reason.STATE_UNCHANGED)  # these documents are from an earlier call
        return verdict_on(mismatches)


class FilteredWrite(CollectionWrite[Any]):
    """A write to the documents that a filter matches."""

    filter: SentDocument = {}

    def matches(self, reader: Client, fields: Iterable[str]) -> Found:
        check_repeatable(self.filter)
        with self.target(reader).find(self.filter, ["_id", *fields]) as cursor:
            return Found.of(cursor.limit(MAX_DOCUMENTS + 1))


def _top_level(paths: Iterable[str]) -> set[str]:
    return {path.partition(".")[0] for path in paths}


class DeleteMany(FilteredWrite):
    """Deletes the documents that matched before the call."""

    def before(self, reader: Client) -> tuple[Found, Expiry]:
        expiry = Expiry(self.target(reader))
        return self.matches(reader, _top_level(path for path, _ in expiry.lifetimes)), expiry

    def judge(self, reader: Client, before: tuple[Found, Expiry], reply: Reply) -> Outcome:
        (matched, is_complete), expiry = before
        if not matched:
            return verdict_on_no_match(reported=reply.fields.get("deletedCount") != 0)
        target = self.target(reader)
        if left := [
            each["_id"] for each in by_id(target, (d["_id"] for d in matched), ()).values()
        ]:
            if target.find_one({"$and": [self.filter, {"_id": {"$in": left}}]}, ["_id"]):
                return Failed(Reason.RECORD_PRESENT)
            return Unknown(Reason.EFFECT_UNCLEAR)  # another program has changed them
        if all(map(expiry.may_have_taken, matched)):
            return Unknown(Reason.RECORD_EXPIRED)
        if not is_complete and target.find_one(self.filter, ["_id"]):
            return Unknown(Reason.READBACK_TOO_LARGE)
        return Passed()


class UpdateMany(FilteredWrite):
    """Updates the documents that matched before the call, or upserts one."""

    update: SentDocument
    upsert: bool = False

    @property
    def adds_up(self) -> bool:
        return bool(self.update.keys() & ADDING_UP)

    @property
    def _fields(self) -> set[str]:
        """The top-level fields that the update writes."""
        if not all(isinstance(fields, dict) for fields in self.update.values()):
            raise LastingDoubt(Reason.EFFECT_UNCLEAR)
        new_names = map(str, self.update.get("$rename", {}).values())
        return _top_level([*new_names, *(path for each in self.update.values() for path in each)])

    def before(self, reader: Client) -> tuple[Found, NewestIds | None]:
        matched = self.matches(reader, self._fields)
        inserts = self.upsert and not matched.documents
        return matched, NewestIds.of(self.target(reader), 1) if inserts else None

    def judge(
        self, reader: Client, before: tuple[Found, NewestIds | None], reply: Reply
    ) -> Outcome:
        target, ((matched, is_complete), newest) = self.target(reader), before
        if newest is not None:
            return self._verdict_on_upsert(target, newest, reply)
        if not matched:
            return verdict_on_no_match(reported=reply.fields.get("matchedCount") != 0)
        stored = by_id(target, (each["_id"] for each in matched), self._fields)
        pairs = [(old, new) for old in matched if (new := stored.get(identity(old["_id"])))]
        is_untouched = bool(pairs) and all(is_same(old, new) for old, new in pairs)
        try:
            wrong = [m for o, n in pairs for m in _mismatches(written_by(self.update, o), n)]
        except Doubt:
            if is_untouched and reply.fields.get("modifiedCount") and is_complete:
                return Failed(Reason.STATE_UNCHANGED)
            raise
        if wrong and self._depends_on_a_collation(target):
            return Unknown(Reason.EFFECT_UNCLEAR)
        if wrong and is_untouched:
            return Failed(Reason.STATE_UNCHANGED, trace=verdict_on(wrong).trace)
        # Another program may have counted too, or have changed which documents match.
        if wrong and (self.adds_up or reply.fields.get("matchedCount") != len(matched)):
            return Unknown(Reason.EFFECT_UNCLEAR)
        # The reply counts a change that does not show, such as one of a number's type.
        is_unseen = reply.fields.get("modifiedCount") and all(repr(o) == repr(n) for o, n in pairs)
        has_lost_some = len(pairs) < len(matched)
        if not wrong and (has_lost_some or (is_unseen and is_complete)):
            return Unknown(Reason.EFFECT_UNCLEAR)
        return verdict_on(wrong) if wrong or is_complete else Unknown(Reason.READBACK_TOO_LARGE)

    def _depends_on_a_collation(self, target: Collection[Document]) -> bool:
        """Whether the collection has its own idea of which items of an array are equal."""
        compares = self.update.keys() & {"$addToSet", "$pull", "$pullAll"}
        return bool(compares) and "collation" in (description_of(target) or {}).get("options", {})

    def _verdict_on_upsert(
        self, target: Collection[Document], newest: NewestIds, reply: Reply
    ) -> Outcome:
        wanted = upserted_by(self.update, self.filter)
        reported = reply.fields.get("upsertedId")
        if reported is None or not ("_id" in wanted or ObjectId.is_valid(reported)):
            # Another program may have made it just before, so that the call only updated it.
            alike = {p: {"$eq": v} for p, v in wanted.items() if not isinstance(v, Now | Gap)}
            if target.find_one({"$or": [self.filter, alike]}, ["_id"]):
                return Unknown(Reason.EFFECT_UNCLEAR)
            return _verdict_on_absent(target, [wanted])
        made = [] if "_id" in wanted else [ObjectId(reported)]
        stored = target.find_one({"_id": {"$eq": made[0] if made else wanted["_id"]}})
        if stored is None:
            return _verdict_on_absent(target, [wanted])
        wrong = [*_mismatches(_stamped(wanted, stored), stored)]
        return (
            Failed(Reason.STATE_UNCHANGED)
            if not wrong and newest.had_any(made)
            else verdict_on(wrong)
        )


def _mismatches(wanted: Document, stored: Document) -> Iterator[Mismatch]:
    for path, value in wanted.items():
        found = value_at(stored, path)
        if isinstance(value, Now):
            if not value.is_shown_by(found):
                yield Mismatch("update", {path: "the time of the call"}, {path: shown(found)})
        elif not is_same(value, found):
            yield Mismatch("update", {path: shown(value)}, {path: shown(found)})
