"""What an API's answer says about a record."""

import re
from dataclasses import replace
from functools import partial

from fourgate.core import Json, Outcome, Reason
from fourgate.core.readbacks import Doubt, LastingDoubt, RecordReadback, Trace, Values, is_partial
from fourgate.verify._checks.threads import in_thread_if_large
from fourgate.verify._readers.web import Answer

_NEXT_PAGE = re.compile(r'rel="?next\b', re.IGNORECASE)


async def judge_answer(
    readback: RecordReadback, answer: Answer, values: Values, *, missing: bool
) -> Outcome:
    body = answer.json
    if missing and answer.status != 429:
        return _traced(readback.judge_missing(), answer, body)
    if answer.status == 200 and (isinstance(body, dict) or (isinstance(body, list) and body)):
        judge = partial(readback.judge, body, values, paged=_is_one_page(answer, body))
        outcome = await in_thread_if_large(judge, body, values)
        return _traced(outcome, answer, body)
    raise doubt_about(answer, body)


def _is_one_page(answer: Answer, body: Json) -> bool:
    """Whether the headers say that more follows, in a link or as `X-Total-Count` and its like."""
    notes = {name.lower().removeprefix("x-"): value for name, value in answer.headers.items()}
    if _NEXT_PAGE.search(notes.get("link", "")):
        return True
    return isinstance(body, list) and is_partial(notes, "list", body, is_search=True)


def doubt_about(answer: Answer, body: Json) -> Doubt:
    trace = Trace(url=str(answer.url), status=answer.status, body=body)
    told_to_wait = (
        answer.headers.get("retry-after", "0") != "0"
        or answer.headers.get("x-ratelimit-remaining") == "0"
    )
    if answer.status in (403, 429) and told_to_wait:
        return LastingDoubt(Reason.READBACK_RATE_LIMITED, trace)
    if answer.status == 429:
        return Doubt(Reason.READBACK_RATE_LIMITED, trace)
    if answer.status in (401, 403):
        return LastingDoubt(Reason.READBACK_UNAUTHORIZED, trace)
    if answer.status >= 500:
        return Doubt(Reason.READBACK_SERVER_ERROR, trace)
    if answer.status == 200 and body is None:
        return Doubt(Reason.READBACK_ERROR, trace)
    return Doubt(Reason.READBACK_UNCONFIRMED, trace)


def _traced(outcome: Outcome, answer: Answer, body: Json) -> Outcome:
    trace = replace(outcome.trace, url=str(answer.url), status=answer.status, body=body)
    return replace(outcome, trace=trace)
