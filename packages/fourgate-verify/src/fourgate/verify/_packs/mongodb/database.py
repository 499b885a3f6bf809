"""Reading MongoDB, and what every write to it has in common."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias, TypeVar

import bson
import pymongo
from bson.codec_options import DatetimeConversion
from bson.datetime_ms import DatetimeMS
from bson.errors import BSONError
from pydantic import Field, model_validator
from pymongo import errors
from pymongo.collection import Collection

from fourgate.core import Reason
from fourgate.core.files import MIB
from fourgate.core.readbacks import Doubt, LastingDoubt, Resource
from fourgate.verify._checks.threads import in_thread
from fourgate.verify._packs.mongodb.documents import Document, values_at
from fourgate.verify._packs.stores import Write

State = TypeVar("State")
Client: TypeAlias = "pymongo.MongoClient[Document]"

MAX_DOCUMENTS = 5000
MAX_BYTES = 32 * MIB
# The database's clock, which decides when a document expires, may be ahead of this machine's.
CLOCK_SLACK = 60
_REFUSED = (13, 18, 8000)  # not authorized, not authenticated, and Atlas's code for both


class MongodbStore:
    """A pool of connections to the primary. Only commands that read are sent on it."""

    def __init__(self, options: dict[str, Any], seconds: float) -> None:
        self._options, self._seconds = options, seconds

    @cached_property
    def _client(self) -> Client:
        try:
            return pymongo.MongoClient(
                **self._options,
                appname="fourgate",
                readPreference="primary",
                readConcernLevel="local",
                datetime_conversion=DatetimeConversion.DATETIME_MS,
            )
        except (ValueError, OSError):  # its message may quote a password
            raise LastingDoubt(Reason.READBACK_UNREACHABLE) from None

    @contextmanager
    def reading(self) -> Iterator[Client]:
        try:
            with pymongo.timeout(self._seconds):  # the database, too, then gives up on a query
                yield self._client
        except (errors.ServerSelectionTimeoutError, errors.ConfigurationError):
            raise Doubt(Reason.READBACK_UNREACHABLE) from None
        except errors.PyMongoError as error:
            if error.timeout:
                raise Doubt(Reason.READBACK_TIMEOUT) from None
            if isinstance(error, errors.ConnectionFailure):
                raise Doubt(Reason.READBACK_UNREACHABLE) from None
            if getattr(error, "code", None) in _REFUSED:
                raise LastingDoubt(Reason.READBACK_UNAUTHORIZED) from None
            raise LastingDoubt(Reason.READBACK_QUERY_FAILED) from None
        except (BSONError, OverflowError, UnicodeError):
            raise LastingDoubt(Reason.READBACK_SELECTOR_INVALID) from None

    async def aclose(self) -> None:
        if "_client" in vars(self):
            await in_thread(self._client.close)


class DatabaseWrite(Write[Client, State]):
    """A write through the connection that the server was started with."""

    connection_id: str | None = Field(None, alias="connectionId")
    database: str

    @model_validator(mode="after")
    def _uses_the_known_connection(self) -> "DatabaseWrite[State]":
        # Releases before 2 have no such argument, and let the agent switch databases unseen.
        if self.connection_id != "preconfigured":
            raise LastingDoubt(Reason.STORE_UNCERTAIN)
        return self

    def record(self) -> Resource:
        return (self.database,)


class CollectionWrite(DatabaseWrite[State]):
    """A write to one collection."""

    collection: str

    def record(self) -> Resource:
        return (self.database, self.collection)

    def target(self, client: Client) -> Collection[Document]:
        return client[self.database][self.collection]


def description_of(collection: Collection[Document]) -> Document | None:
    """The collection's entry in its database's catalog, or None if there is no such collection."""
    named = collection.database.list_collections(filter={"name": collection.name})
    return next((dict(entry) for entry in named), None)


class Found(NamedTuple):
    """The documents that a query gave, up to the limits."""

    documents: list[Document]
    is_complete: bool

    @classmethod
    def of(cls, cursor: Iterable[Document]) -> "Found":
        documents: list[Document] = []
        size = 0
        for document in cursor:
            size += len(bson.encode(document))
            if len(documents) == MAX_DOCUMENTS or size > MAX_BYTES:
                return cls(documents, is_complete=False)
            documents.append(document)
        return cls(documents, is_complete=True)


class Expiry:
    """The ways in which a collection drops documents by itself."""

    def __init__(self, collection: Collection[Document]) -> None:
        options = (description_of(collection) or {}).get("options", {})
        self._at_any_time = bool(options.get("capped") or "expireAfterSeconds" in options)
        self.lifetimes: list[tuple[str, float]] = [
            (next(iter(index["key"])), index["expireAfterSeconds"])
            for index in collection.list_indexes()
            if "expireAfterSeconds" in index
        ]

    def may_have_taken(self, document: Document) -> bool:
        return self._at_any_time or any(
            isinstance(date, DatetimeMS) and int(date) / 1000 + seconds < time.time() + CLOCK_SLACK
            for path, seconds in self.lifetimes
            for date in values_at(document, path)
        )
