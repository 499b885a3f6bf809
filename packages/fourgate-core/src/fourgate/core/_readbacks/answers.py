"""Signs that an answer is not the whole truth: an error, an empty envelope, or one page of many."""

import re
from collections.abc import Iterator

from fourgate.core._files.json_files import Json, JsonObject
from fourgate.core._matching.paths import parents_of

# Keys are compared in lower case, with everything but their letters left out.
_MORE_FOLLOWS = re.compile(
    r"(?:odata)?next(?:cursor|page|pagetoken|pageurl|token|link|url|offset|marker|recordsurl|range)?"
    r"|has(?:more|next|nextpage)|more|(?:is)?truncated|incomplete(?:results)?|(?:is)?partial"
    r"|continuation(?:token)?|lastevaluatedkey"
)
_COUNT = re.compile(r"total(?:count|results|items|size|records|rows|hits)|odatacount")
_BARE_COUNTS = ("total", "count")
_PAGING_KEYS = ("meta", "metadata", "responsemetadata", "pagination", "paging", "pageinfo", "links")
_PAYLOAD_KEYS = ("data", "result", "results", "items", "records", "rows", "value", "values", "hits")
_DELETED_KEYS = ("deleted", "isdeleted", "deletedat", "archived", "trashed", "intrash")
_CUT_TEXT = re.compile(r"[\[(<.\u2026][^\n\[(<.]{0,40}\btruncated\b(?!\W*false)", re.IGNORECASE)


def reports_error(record: Json) -> bool:
    """A null beside an error, as in {"data": null, "errors": [...]}, is a read that failed."""
    if not isinstance(record, dict):
        return False
    refused = record.get("ok") is False or record.get("success") is False
    return refused or bool(record.get("error") or record.get("errors"))


def is_blank(answer: Json) -> bool:
    """Whether an answer shows no record, as {"data": null} and {"results": [], "page": 1} do."""
    if not isinstance(answer, dict):
        return all(map(is_blank, answer)) if isinstance(answer, list) else not answer
    members = _by_plain_key(answer)
    if members.get("found") is False or members.get("exists") is False:
        return True
    payloads = [members[key] for key in _PAYLOAD_KEYS if key in members]
    is_named = any(key.endswith(("id", "name", "key")) and key != "requestid" for key in members)
    return all(map(is_blank, payloads if payloads and not is_named else answer.values()))


def is_marked_deleted(record: Json) -> bool:
    """Many systems keep a deleted record, and only mark it."""
    return isinstance(record, dict) and any(map(_by_plain_key(record).get, _DELETED_KEYS))


def is_partial(document: Json, path: str, shown: Json, *, is_search: bool = False) -> bool:
    """Whether the document says that `shown`, the list or text at `path`, is only a part.

    A bare `total` or `count` is heeded only in a search: in a record it may be a price.
    """
    notes = [note for parent in parents_of(document, path) for note in _notes_in(parent)]
    if isinstance(shown, str):
        return any(key.endswith("truncated") and value is True for key, value in notes)
    counts = (v for k, v in notes if _COUNT.fullmatch(k) or (is_search and k in _BARE_COUNTS))
    more = any(_MORE_FOLLOWS.fullmatch(key) and value and value != "0" for key, value in notes)
    return more or any(type(count) is int and count > len(shown) for count in counts)


def _notes_in(parent: JsonObject) -> Iterator[tuple[str, Json]]:
    """The members of an object, and those of its members in which APIs describe their paging."""
    for key, value in _by_plain_key(parent).items():
        yield key, value
        if key in _PAGING_KEYS and isinstance(value, dict):
            yield from _by_plain_key(value).items()


def says_it_is_cut(text: str) -> bool:
    """Whether a text ends with a note such as "[output truncated]"."""
    return _CUT_TEXT.search(text[-200:]) is not None


def _by_plain_key(members: JsonObject) -> JsonObject:
    return {re.sub("[^a-z]", "", key.lower()): value for key, value in members.items()}
