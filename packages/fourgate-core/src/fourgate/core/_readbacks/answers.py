"""Signs that an answer is not the whole truth: an error, an empty envelope, or one page of many."""

import re
from collections.abc import Iterator

from fourgate.core._files.json_files import Json, JsonObject
from fourgate.core._matching.numbers import as_decimal
from fourgate.core._matching.paths import parents_of

# Keys are compared in lower case, with everything but their letters left out.
_MORE_FOLLOWS = (
    r"(?:odata)?next(?:cursor|page|pagetoken|pageurl|token|link|url|offset|marker|recordsurl|range)?"
    r"|has(?:more|next|nextpage)|more|(?:is)?truncated|incomplete(?:results)?|(?:is)?partial"
    r"|continuation(?:token)?|lastevaluatedkey|more(?:results|records|itemsincollection)"
)
# Beside a list of records these say so too. In a record they may mean something else.
_MORE_RECORDS_FOLLOW = ("cursor", "after", "offset", "timedout")
_IS_ALL = ("islast", "islastpage", "done", "complete", "iscomplete", "jobcomplete")
_UNFINISHED = ("pending", "queued", "running", "processing", "inprogress", "working", "indexing")
_PAGE_SIZES = {"maxresults", "startat", "limit", "offset", "page", "perpage", "pagesize"}
_COUNT = r"total(?:count|results|items|size|records|rows|hits)|odatacount"
_BARE_COUNTS = ("total", "count")
_PAGING_KEYS = ("meta", "metadata", "responsemetadata", "pagination", "paging", "pageinfo", "links")
_PAYLOAD_KEYS = ("data", "result", "results", "items", "records", "rows", "value", "values", "hits")
_DELETED_KEYS = ("deleted", "isdeleted", "deletedat", "archived", "trashed", "intrash")
_DELETED = (
    r"(?:is|in)?(?:(?:soft)?deleted|deleting|archived|trash(?:ed)?|removed|cancell?ed)(?:at|on)?"
    r"|deletiontimestamp"
)
_ERROR_KEYS = ("error", "errors", "errormessages", "errorcode")
_REFUSAL = r"(?i)not found|does(?: not|n't) exist|unauthorized|forbidden"
_CUT_TEXT = (
    r"(?im)[\[(<.\u2026][^\n\[(<.]{0,40}\btruncated\b(?!\W*false)|^(?:output|results?) truncated\b"
    r"|(?:\.\.\.|\u2026|[\[(]) ?(?:and |\+)?\d+ more\b"
    r"|(?<!no )\bmore (?:results|items) (?:are )?available"
    r"|\b(?:showing|page) (?:the |first |\d+(?:-| to ))*(\d+) (?:\w+ )?of (?!\1\b)\d"
)


def reports_error(record: Json) -> bool:
    """A null beside an error, as in {"data": null, "errors": [...]}, is a read that failed."""
    if not isinstance(record, dict):
        return False
    members = _by_plain_key(record)
    refused = members.get("ok") is False or members.get("success") is False
    if refused or any(map(members.get, _ERROR_KEYS)):
        return True
    said = str(members.get("message") or members.get("detail"))[:200]
    return not _is_named(members) and bool(_state(members) == "error" or re.search(_REFUSAL, said))


def is_blank(answer: Json) -> bool:
    """Whether an answer shows no record, as {"data": null} and {"results": [], "page": 1} do."""
    if not isinstance(answer, dict):
        return all(map(is_blank, answer)) if isinstance(answer, list) else not answer
    members = _by_plain_key(answer)
    if members.get("found") is False or members.get("exists") is False:
        return True
    payloads = [members[key] for key in _PAYLOAD_KEYS if key in members]
    return all(map(is_blank, payloads if payloads and not _is_named(members) else answer.values()))


def _is_named(members: JsonObject) -> bool:
    """Whether this is a record, and not the envelope around one."""
    return any(key.endswith(("id", "name", "key")) and key != "requestid" for key in members)


def _state(members: JsonObject) -> str:
    state = members.get("status") or members.get("state")
    return _plain(state) if isinstance(state, str) else ""


def is_marked_deleted(record: Json) -> bool:
    """Many systems keep a deleted record, and only mark it."""
    return isinstance(record, dict) and any(map(_by_plain_key(record).get, _DELETED_KEYS))


def may_be_deleted(record: Json) -> bool:
    """Whether it has any mark that some system leaves for a delete, such as a cancelled state."""
    if not isinstance(record, dict):
        return False
    members = _by_plain_key(record)
    marks = [_state(members), *(key for key, value in members.items() if value)]
    inner = [*members.values()] if len(members) == 1 else map(members.get, ("data", "metadata"))
    return any(re.fullmatch(_DELETED, each) for each in marks) or any(map(may_be_deleted, inner))


def is_partial(document: Json, path: str, shown: Json, *, is_search: bool = False) -> bool:
    """Whether the document says that `shown`, the list or text at `path`, is only a part.

    A bare `total` or `count` is heeded only in a search or beside a page's size: in a record it may
    be a price.
    """
    notes = [note for parent in parents_of(document, path) for note in _notes_in(parent)]
    if isinstance(shown, str):
        return any(key.endswith("truncated") and value is True for key, value in notes)
    is_page = is_search or any(key in _PAGE_SIZES for key, _ in notes)
    counts = (v for k, v in notes if re.fullmatch(_COUNT, k) or (is_page and k in _BARE_COUNTS))
    return (
        any(re.fullmatch(_MORE_FOLLOWS, key) and value and value != "0" for key, value in notes)
        or any(_exceeds(count, len(shown)) for count in counts)
        or any(key in ("totalpages", "pagecount") and _exceeds(value, 1) for key, value in notes)
        or (is_page and _is_unfinished(dict(notes)))
    )


def _exceeds(count: Json, shown: int) -> bool:
    number = as_decimal(count.get("value") if isinstance(count, dict) else count)
    return number is not None and number.is_finite() and number > shown


def _is_unfinished(notes: JsonObject) -> bool:
    # A cursor is a text. A number under such a key says where this page began.
    leads_on = (notes.get(key) for key in _MORE_RECORDS_FOLLOW)
    return (
        any(each is True or (isinstance(each, str) and each.strip("0")) for each in leads_on)
        or any(notes.get(key) is False for key in _IS_ALL)
        or _state(notes) in _UNFINISHED
    )


def _notes_in(parent: JsonObject) -> Iterator[tuple[str, Json]]:
    """The members of an object, and those of its members in which APIs describe their paging."""
    for key, value in _by_plain_key(parent).items():
        yield key, value
        if key in _PAGING_KEYS and isinstance(value, dict):
            yield from _by_plain_key(value).items()


def says_it_is_cut(text: str) -> bool:
    """Whether a text begins or ends with a note such as "[truncated]" or "Showing 10 of 50"."""
    return any(re.search(_CUT_TEXT, each) for each in (text[:200], text[-200:]))


def _plain(key: str) -> str:
    return re.sub("[^a-z]", "", key.lower())


def _by_plain_key(members: JsonObject) -> JsonObject:
    return {_plain(key): value for key, value in members.items()}
