"""Aggregations that end in `$out` or `$merge`, and so write their result to a collection."""

from collections import Counter
from typing import TypeAlias

from pydantic import Field
from pymongo.collection import Collection

from fourgate.core import Failed, Outcome, Passed, Reason, Unknown
from fourgate.core.readbacks import LastingDoubt, Resource
from fourgate.verify._packs.mongodb.changes import by_id
from fourgate.verify._packs.mongodb.database import (
    MAX_DOCUMENTS,
    Client,
    DatabaseWrite,
    Expiry,
    Found,
)
from fourgate.verify._packs.mongodb.documents import (
    Document,
    SentDocument,
    check_repeatable,
    identity,
    is_same,
)
from fourgate.verify._packs.stores import Reply

# The documents that a call should write, and those that were in their place before it.
Rehearsal: TypeAlias = tuple[list[Document], list[Document]]

# Stages that only read, and whose result does not depend on when they run.
_READING = {
    *("$addFields", "$bucket", "$count", "$documents", "$facet", "$graphLookup", "$group"),
    *("$limit", "$lookup", "$match", "$project", "$redact", "$replaceRoot", "$replaceWith", "$set"),
    *("$setWindowFields", "$skip", "$sort", "$sortByCount", "$unionWith", "$unset", "$unwind"),
}
_UNORDERED = {"$group", "$bucket", "$sortByCount", "$graphLookup", "$facet", "$setWindowFields"}
_USUAL_MERGE = {
    "on": ("_id", ["_id"]),
    "whenMatched": ("merge", "replace"),
    "whenNotMatched": ("insert",),
}


class Aggregate(DatabaseWrite[Rehearsal]):
    """Judged by running the stages before the last one, which only read, ahead of the call."""

    collection: str | None = None  # none for a pipeline on the database itself
    pipeline: list[SentDocument] = Field(min_length=1)

    def record(self) -> Resource:
        last = self.pipeline[-1]
        merge = last.get("$merge")
        into = last.get("$out", merge.get("into") if isinstance(merge, dict) else merge)
        into = into if isinstance(into, dict) else {"coll": into}
        database, collection = into.get("db", self.database), into.get("coll")
        if not isinstance(database, str) or not isinstance(collection, str):
            raise LastingDoubt(Reason.EFFECT_UNCLEAR)
        return (database, collection)

    def before(self, reader: Client) -> Rehearsal:
        *stages, last = self.pipeline
        options = last["$merge"] if isinstance(last.get("$merge"), dict) else {}
        is_usual = all(options.get(key, each[0]) in each for key, each in _USUAL_MERGE.items())
        if not is_usual or not all(stage.keys() <= _READING for stage in stages):
            raise LastingDoubt(Reason.EFFECT_UNCLEAR)
        check_repeatable(stages)
        database = reader[self.database]
        source = database if self.collection is None else database[self.collection]
        with source.aggregate([*stages, {"$limit": MAX_DOCUMENTS + 1}]) as cursor:
            results = _all_of(Found.of(cursor))
        if not self._replaces and not all("_id" in each for each in results):
            raise LastingDoubt(Reason.EFFECT_UNCLEAR)
        return results, self._stored(reader, results)

    def judge(self, reader: Client, before: Rehearsal, reply: Reply) -> Outcome:
        results, earlier = before
        stored = self._stored(reader, results)
        if self._shows(stored, results):
            return Passed() if results or self._replaces else Unknown(Reason.NOTHING_WRITTEN)
        if any(map(Expiry(self._target(reader)).may_have_taken, results)):
            return Unknown(Reason.RECORD_EXPIRED)
        # A second run may order a group's items in another way, so a difference proves no loss.
        is_lost = is_same(stored, earlier) and (len(stored) != len(results) or not self._may_vary)
        return Failed(Reason.STATE_UNCHANGED) if is_lost else Unknown(Reason.EFFECT_UNCLEAR)

    @property
    def _replaces(self) -> bool:
        return "$out" in self.pipeline[-1]

    @property
    def _may_vary(self) -> bool:
        return any(stage.keys() & _UNORDERED for stage in self.pipeline)

    def _target(self, reader: Client) -> Collection[Document]:
        database, collection = self.record()
        return reader[database][collection]

    def _stored(self, reader: Client, results: list[Document]) -> list[Document]:
        if not self._replaces:
            return [*by_id(self._target(reader), (each["_id"] for each in results)).values()]
        with self._target(reader).find() as cursor:
            return _all_of(Found.of(cursor.limit(MAX_DOCUMENTS + 1)))

    def _shows(self, stored: list[Document], results: list[Document]) -> bool:
        if not self._replaces:
            held = {identity(each["_id"]): each for each in stored}
            pairs = ((held.get(identity(each["_id"]), {}), each) for each in results)
            return all(is_same(document | result, document) for document, result in pairs)
        if not any("_id" in each for each in results):  # the database gave each one an id
            stored = [{k: v for k, v in each.items() if k != "_id"} for each in stored]
        return Counter(map(identity, stored)) == Counter(map(identity, results))


def _all_of(found: Found) -> list[Document]:
    if not found.is_complete:
        raise LastingDoubt(Reason.READBACK_TOO_LARGE)
    return found.documents
