"""Writes to databases, collections and indexes."""

from typing import Any

from pydantic import Field

from fourgate.core import Failed, JsonObject, Outcome, Passed, Reason
from fourgate.core.readbacks import LastingDoubt, Mismatch
from fourgate.verify._packs.mongodb.database import (
    Client,
    CollectionWrite,
    DatabaseWrite,
    description_of,
)
from fourgate.verify._packs.mongodb.documents import Document, shown
from fourgate.verify._packs.stores import Reply, verdict_on, verdict_on_removal


class CreateCollection(CollectionWrite[None]):
    """Makes a collection."""

    def before(self, reader: Client) -> None:
        """MongoDB accepts a collection that is there already, so that makes no difference."""

    def judge(self, reader: Client, before: None, reply: Reply) -> Outcome:
        return Passed() if description_of(self.target(reader)) else Failed(Reason.RECORD_MISSING)


class DropCollection(CollectionWrite[bool]):
    """Drops a collection. The server reports success also for one that was not there."""

    def before(self, reader: Client) -> bool:
        return description_of(self.target(reader)) is not None

    def judge(self, reader: Client, before: bool, reply: Reply) -> Outcome:
        return verdict_on_removal(was_there=before, is_there=self.before(reader))


class DropDatabase(DatabaseWrite[bool]):
    """Drops a database, which exists for as long as it has a collection."""

    def before(self, reader: Client) -> bool:
        return bool(reader[self.database].list_collection_names())

    def judge(self, reader: Client, before: bool, reply: Reply) -> Outcome:
        return verdict_on_removal(was_there=before, is_there=self.before(reader))


class RenameCollection(CollectionWrite[Any]):
    """Renames a collection within its database."""

    new_name: str = Field(alias="newName")

    def before(self, reader: Client) -> Any:
        return self._uuid(reader, self.collection)

    def judge(self, reader: Client, before: Any, reply: Reply) -> Outcome:
        if before is None:
            return Failed(Reason.NOTHING_TO_CHANGE)
        is_moved = self._uuid(reader, self.new_name) == before
        return Passed() if is_moved else Failed(Reason.RECORD_MISSING)

    def _uuid(self, reader: Client, name: str) -> Any:
        """A collection keeps this when it is renamed within its database."""
        if (description := description_of(reader[self.database][name])) is None:
            return None
        if "uuid" not in description.get("info", {}):
            raise LastingDoubt(Reason.READBACK_SHAPE_INVALID)
        return description["info"]["uuid"]


class IndexWrite(CollectionWrite[Any]):
    """A write to an index."""

    def indexes(self, reader: Client, kind: str) -> dict[str, Document]:
        if kind != "classic":  # Atlas Search makes and drops its indexes in its own time
            raise LastingDoubt(Reason.EFFECT_UNCLEAR)
        return {index["name"]: dict(index) for index in self.target(reader).list_indexes()}


class CreateIndex(IndexWrite):
    """Makes an index."""

    name: str | None = None
    definition: list[JsonObject] = Field(min_length=1)

    def before(self, reader: Client) -> None:
        """MongoDB accepts an index that is there already, so that makes no difference."""

    def judge(self, reader: Client, before: None, reply: Reply) -> Outcome:
        """The server makes only the first of the definitions, so any other is missing."""
        for position, definition in enumerate(self.definition):
            indexes = self.indexes(reader, definition.get("type", "classic"))
            keys = definition.get("keys", {})
            if self.name and position == 0:
                if (named := indexes.get(self.name)) and not _has_keys(named, keys):
                    return verdict_on([Mismatch("definition", keys, shown(named["key"]))])
                indexes = {self.name: named} if named else {}
            if not any(_has_keys(index, keys) for index in indexes.values()):
                return Failed(Reason.RECORD_MISSING)
        return Passed()


def _has_keys(index: Document, keys: JsonObject) -> bool:
    """A text index lists its text fields as weights, and two fixed keys in their place."""
    texts = {path for path, kind in keys.items() if kind == "text"}
    others = [(path, kind) for path, kind in keys.items() if kind != "text"]
    listed = [(path, kind) for path, kind in index["key"].items() if path not in ("_fts", "_ftsx")]
    return listed == others and texts == {*index.get("weights", ())}


class DropIndex(IndexWrite):
    """Drops an index or, for `*`, all but the one on `_id`."""

    index_name: str = Field(alias="indexName")
    type: str = "classic"

    def before(self, reader: Client) -> bool:
        names = self.indexes(reader, self.type).keys()
        return bool(names - {"_id_"}) if self.index_name == "*" else self.index_name in names

    def judge(self, reader: Client, before: bool, reply: Reply) -> Outcome:
        return verdict_on_removal(was_there=before, is_there=self.before(reader))
