"""A success whose whole reply is an error."""

import json
import re
from collections.abc import Iterator

from fourgate.core._contracts.baseline import blocks_of, text_of
from fourgate.core._files.json_files import Json, JsonObject

# An error is short. Anything longer is a document, which is not worth parsing on a call's path.
_LONGEST_ERROR = 20_000
_NO_ERROR = r"none|null|nil|undefined|false|0|n/a|no errors?|ok|success"
_PLAIN_ERROR = (
    r"(?i)"
    r"(?:(?:unexpected |unhandled |(?!(?:no|without|last|new|sent|set|wrote|standard|\w*ed) )\w+ )"
    r"{0,2}(?!terror)\w*(?:error|exception)(?: occurred)?(?: code)?(?: \(?-?\d+\)?)?\]? ?:"
    rf"\s*(?!(?:{_NO_ERROR})(?!\w)|-?\d+\.\d+(?![.\d]))\S+"
    r"|traceback \(most recent|an? (?:\w+ )?error (?:has )?occurred)"
)
# These also open reports of a setback that the tool got over.
_SETBACK = (
    r"(?i)error (?:\w+ing|while|during|in|from)\b(?=[^\n]*:)"
    r"|(?:failed to|unable to|could not|cannot) \w+"
)
_GOT_OVER = (
    r"(?i)\b(?:but|instead|however|anyway|successfully|so|falling back)\b"
    r"|[,;.:\n]\s*(?:creat|sav|add|updat|us)(?:ed|ing)\b"
)
# A line or sentence that says that some of the work was done, as in the report of a batch.
_PARTLY_DONE = (
    r"(?im)(?:^|\. )[^\w\n]{0,6}(?:[1-9]\d* (?:\w+ )?)?"
    r"(?:successfully|succeeded|added|created|deleted|imported|inserted|moved|removed|saved|sent"
    r"|stored|updated|uploaded|wrote)\b(?!\W{1,3}0\b)"
)
_WENT_WELL = r"(?i)ok|success\w*|partial\w*|done|(?:complet|creat|updat)ed\w*|20[0-7]"
_STATUS_KEY = r"(?:http)?status(?:code)?|code|object|result|type"
_ERROR_KEY = (
    r"(?:err|exception|request|trace|correlation|documentation|docs?url|help|retry|stack)\w*"
    r"|message|msg|details?|reason|title|description|hint|suggestions?|timestamp|ok|success"
    r"|warnings?|tool|operation"
)


def is_error_as_success(result: Json, arguments: JsonObject) -> bool:
    """Whether a write's result claims success although all that it holds is an error.

    Words that the call itself sent are no evidence: a reply may only be repeating them.
    """
    if not isinstance(result, dict) or result.get("isError"):
        return False
    parts: list[Json] = [text_of(block) for block in blocks_of(result)]
    if structured := result.get("structuredContent"):
        parts.append(structured)
    return bool(parts) and all(_is_error(part, arguments) for part in parts)


def _is_error(part: Json, arguments: JsonObject) -> bool:
    if isinstance(part, str) and len(part) <= _LONGEST_ERROR:
        if not part.lstrip().startswith(("{", "[", '"')):
            return _is_error_text(part, arguments)
        try:
            part = json.loads(part)
        except (ValueError, RecursionError):
            return _is_error_text(part, arguments)
    if isinstance(part, dict) and part.keys() in ({"result"}, {"content"}):
        [inner] = part.values()  # how SDKs wrap a plain return value
        if isinstance(inner, str) and _is_error(inner, arguments):
            return True
        part = inner if isinstance(inner, dict) else part
    return isinstance(part, dict) and _is_error_object(part, arguments)


def _is_error_text(text: str, arguments: JsonObject) -> bool:
    text = re.sub(r"^\W+", "", text)
    opening = re.match(_PLAIN_ERROR, text[:300])
    if not opening and not re.search(_GOT_OVER, text):
        opening = re.match(_SETBACK, text[:300])
    if not opening or re.search(_PARTLY_DONE, text):
        return False
    said = opening[0].casefold()
    sent = (value.casefold() for value in _scalars(arguments) if isinstance(value, str))
    return not any(said in value or (len(value) > 4 and said.startswith(value)) for value in sent)


def _is_error_object(reply: JsonObject, arguments: JsonObject) -> bool:
    members = {re.sub(r"[\W_]", "", key).lower(): value for key, value in reply.items()}
    signs = {key: value for key, value in members.items() if _signals_error(key, value)}
    claims = (members.get(key) not in (None, False, "false") for key in ("ok", "success"))
    if not signs or any(claims) or re.match(_PARTLY_DONE, str(members.get("message"))):
        return False
    only_statuses = all(re.fullmatch(_STATUS_KEY, key) for key in signs)
    if "id" in members and "message" not in members and only_statuses:
        return False  # a record whose own status or type is "error"
    sent = set(_scalars(arguments))
    for key, value in members.items():
        if re.fullmatch(_STATUS_KEY, key):
            is_record = isinstance(value, dict | list) or bool(re.fullmatch(_WENT_WELL, str(value)))
        else:
            is_record = not re.fullmatch(_ERROR_KEY, key) and not sent.issuperset(_scalars(value))
        if value and is_record:
            return False
    # A `false` that was sent explains the reply's only if it was sent under the same name.
    return any(
        key not in arguments if isinstance(sign, bool) else not sent.issuperset(_scalars(sign))
        for key, sign in signs.items()
    )


def _signals_error(key: str, value: Json) -> bool:
    if key in ("error", "errors", "iserror"):
        said = (str(each).lower() for each in _scalars(value) if each)
        return not all(re.fullmatch(_NO_ERROR, each) for each in said)
    if key in ("ok", "success"):
        return value is False
    is_http_error = "status" in key and re.fullmatch(r"[45]\d\d", str(value)) is not None
    return re.fullmatch(_STATUS_KEY, key) is not None and (value == "error" or is_http_error)


def _scalars(document: Json) -> Iterator[Json]:
    waiting = [document]
    while waiting:
        value = waiting.pop()
        if isinstance(value, dict | list):
            waiting.extend(value.values() if isinstance(value, dict) else value)
        else:
            yield value
