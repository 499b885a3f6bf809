"""The read-backs that look for a record in a file, a database or the server's own read tool."""

import json
import os
import re
from collections import defaultdict
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, ClassVar, Literal, Self

from pydantic import AfterValidator, ValidationInfo, model_validator

from fourgate.core.comparison import Match
from fourgate.core.documents import Json, JsonObject
from fourgate.core.expectations import RecordReadback, Values, reports_error
from fourgate.core.paths import Gap, look_up
from fourgate.core.reasons import Reason
from fourgate.core.spec import Name, Variable, fault
from fourgate.core.templates import fill, names_in, whole
from fourgate.core.verdicts import Doubt


def _from_the_files_folder(path: str, info: ValidationInfo) -> str:
    return str(Path(info.context or Path.cwd(), os.path.expanduser(path)))  # noqa: PTH111


LocalPath = Annotated[Name, AfterValidator(_from_the_files_folder)]


class DocumentReadback(RecordReadback):
    """The document is the record; or, with `where`, it holds a list to look for the record in."""

    records: str = ""
    where: JsonObject = {}

    @property
    def locators(self) -> list[str]:
        return [*names_in(self.where)]


class Index:
    """A document's records by their `where` values, so that a large batch is still linear."""

    def __init__(self, readback: DocumentReadback, document: Json) -> None:
        self._where = readback.where
        records = look_up(document, readback.records) if self._where else [document]
        if not isinstance(records, list):
            raise Doubt(Reason.READBACK_SHAPE_INVALID)
        self._records: defaultdict[str, list[Json]] = defaultdict(list)
        for record in records:
            self._records[_key([look_up(record, path) for path in self._where])].append(record)
        self._proves_absence = not reports_error(document) and _searchable(records, self._where)

    def find(self, values: Values) -> list[Json]:
        """Raises Doubt if there is no such record, and the document may just not show it."""
        found = self._records.get(_key(fill([*self._where.values()], values)), [])
        if not (found or self._proves_absence):
            raise Doubt(Reason.READBACK_SHAPE_INVALID)
        return found


def _searchable(records: list[Json], where: JsonObject) -> bool:
    """Whether some record has every path, among those that no fixed value rules out, if any."""
    fixed = {path: _key([value]) for path, value in where.items() if not any(names_in(value))}
    lacking = False
    for record in records:
        held = {path: v for path in where if (v := look_up(record, path)) is not Gap.ABSENT}
        if all(_key([held[path]]) == fixed[path] for path in fixed.keys() & held):
            if len(held) == len(where):
                return True
            lacking = True
    return not lacking


def _key(values: list[Json]) -> str:
    """Names match exactly, except that an id may be a number on one side and text on the other."""
    texts = [str(value) if type(value) is int else value for value in map(whole, values)]
    return json.dumps(texts, sort_keys=True, default=lambda gap: [None, gap.name])


class FileReadback(DocumentReadback):
    """Read a file below one of `roots`."""

    default_match: ClassVar[Match] = "exact"

    type: Literal["file"]
    path: Name
    roots: list[LocalPath]
    client_roots: bool = False
    format: Literal["text", "json", "jsonl", "digest", "folder"] = "text"

    @model_validator(mode="after")
    def _can_be_found(self) -> Self:
        if not (self.roots or self.client_roots):
            raise fault("roots", "name at least one folder that may be read.")
        if self.where and self.format not in ("json", "jsonl"):
            raise fault("where", 'needs "format": "json" or "jsonl".')
        return self

    def _is_blank(self, record: Json) -> bool:
        return not record  # an empty file or folder is there all the same

    @property
    def locators(self) -> list[str]:
        return [*names_in(self.path), *super().locators]


class McpReadback(DocumentReadback):
    """Call a read tool of the same server, which is weaker evidence than a separate path."""

    type: Literal["mcp"]
    tool: Name
    arguments: JsonObject = {}
    missing_text: Name | None = None

    @property
    def locators(self) -> list[str]:
        return [*names_in(self.arguments), *super().locators]


class SqlReadback(RecordReadback):
    """Run one read-only query. Each row is a record."""

    type: Literal["sql"]
    query: Name
    sqlite: LocalPath | None = None
    postgres_env: Variable | None = None

    @model_validator(mode="after")
    def _names_one_database(self) -> Self:
        if (self.sqlite is None) == (self.postgres_env is None):
            raise fault("", 'needs either "sqlite" or "postgres_env", and not both.')
        if self.postgres_env and find_spec("psycopg") is None:
            raise fault("postgres_env", 'needs the "postgres" extra. Install Fourgate with it.')
        if any([*names_in(quoted)] for quoted in re.findall("'[^']*'", self.query)):
            raise fault("query", "a {name} is a bound parameter. Take it out of the quotes.")
        return self

    @property
    def locators(self) -> list[str]:
        return [*names_in(self.query)]

    @property
    def credentials(self) -> list[str]:
        return [self.postgres_env] if self.postgres_env else []
