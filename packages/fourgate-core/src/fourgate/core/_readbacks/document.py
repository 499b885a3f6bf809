"""Looking for a record in a document that holds many."""

import json
from collections import defaultdict

from fourgate.core._contracts.templates import fill, names_in, whole
from fourgate.core._files.json_files import Json, JsonObject
from fourgate.core._matching.numbers import is_number
from fourgate.core._matching.paths import Gap, look_up
from fourgate.core._readbacks.answers import is_partial, reports_error
from fourgate.core._readbacks.base import Values
from fourgate.core._readbacks.record import RecordReadback
from fourgate.core._results.outcomes import Doubt, Outcome
from fourgate.core._results.reasons import Reason


class DocumentReadback(RecordReadback):
    """The document is the record; or, with `records` or `where`, it holds a list of them."""

    records: str = ""
    where: JsonObject = {}

    @property
    def locators(self) -> list[str]:
        return [*names_in(self.where)]


class Index:
    """A document's records by their `where` values, so that a large batch is still linear."""

    def __init__(self, readback: DocumentReadback, document: Json, *, paged: bool = False) -> None:
        """`paged` says that the document is known to be only a part of the answer."""
        self._readback, self._where = readback, readback.where
        is_list = readback.records or self._where
        records = look_up(document, readback.records) if is_list else [document]
        if not isinstance(records, list):
            raise Doubt(Reason.READBACK_SHAPE_INVALID, unclear_fields=(readback.records or ".",))
        self._paged = paged or is_partial(document, readback.records, records, is_search=True)
        self._records: defaultdict[str, list[Json]] = defaultdict(list)
        for record in records:
            self._records[_key([look_up(record, path) for path in self._where])].append(record)
        self._proves_absence = not reports_error(document) and _searchable(records, self._where)

    def find(self, values: Values) -> list[Json]:
        """Raises Doubt if there is no such record, and the document may just not show it."""
        found = self._records.get(_key(fill([*self._where.values()], values)), [])
        if not (found or self._proves_absence):
            paths = tuple(self._where) or (self._readback.records,)
            raise Doubt(Reason.READBACK_SHAPE_INVALID, unclear_fields=paths)
        return found

    def judge(self, found: list[Json], values: Values) -> Outcome:
        """The verdict on what `find` gave."""
        return self._readback.judge_among(found, values, paged=self._paged)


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
    texts = [repr(value) if is_number(value) else value for value in map(whole, values)]
    return json.dumps(texts, sort_keys=True, default=lambda gap: [None, gap.name])
