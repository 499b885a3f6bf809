"""The `http` and `github_issue` read-backs: what an API's answer says about a record."""

import json
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import httpx

from fourgate.core import (
    Doubt,
    GithubIssueReadback,
    HttpReadback,
    Json,
    Outcome,
    Passed,
    Reason,
    RecordReadback,
    Trace,
    Values,
)
from fourgate.verify.credentials import auth_headers
from fourgate.verify.retry import LastingDoubt
from fourgate.verify.web import Answer, Pool, get
from fourgate.verify.work import by_size

GITHUB_HEADERS = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}
MAX_TRANSFERS = 3


async def read_api(
    pool: Pool,
    readback: HttpReadback | GithubIssueReadback,
    values: Values,
    environ: Mapping[str, str],
) -> Outcome:
    if isinstance(readback, GithubIssueReadback):
        return await _read_github_issue(pool, readback, values, environ)
    url = readback.url(values)
    credential = auth_headers(readback.token_env, readback.auth, environ)
    answer = await get(pool, url, readback.headers | credential)
    return await _judge(readback, answer, values, missing=readback.means_missing(answer.status))


async def _read_github_issue(
    pool: Pool, readback: GithubIssueReadback, values: Values, environ: Mapping[str, str]
) -> Outcome:
    url = readback.url(values)
    headers = GITHUB_HEADERS | auth_headers(readback.token_env, None, environ)
    answer = await get(pool, url, headers)
    for _ in range(MAX_TRANSFERS):
        if not (moved := _transferred_to(answer)):
            break
        answer = await get(pool, moved, headers)
    body = _parsed(answer)
    # 404 also means no access, and 410 also means a retired API version or issues turned off.
    message = str(body.get("message")) if isinstance(body, dict) else ""
    deleted = answer.status == 410 and "deleted" in message.lower()
    missing = deleted or (answer.status == 404 and readback.missing_is_fail)
    outcome = await _judge(readback, answer, values, missing=missing)
    if isinstance(outcome, Passed) and isinstance(body, dict) and body.get("pull_request"):
        # Pull requests are served here too: right for an edit, but not for a new issue.
        raise LastingDoubt(Reason.READBACK_UNCONFIRMED, outcome.trace)
    return outcome


def _transferred_to(answer: Answer) -> str | None:
    """Where a 301 points, if the credential may go there too."""
    if answer.status != 301 or "location" not in answer.headers:
        return None
    try:
        target = answer.url.join(answer.headers["location"])
    except (httpx.InvalidURL, ValueError):
        return None
    same_origin = (target.scheme, target.netloc) == (answer.url.scheme, answer.url.netloc)
    return str(target) if same_origin and not target.userinfo else None


async def _judge(
    readback: RecordReadback, answer: Answer, values: Values, *, missing: bool
) -> Outcome:
    body = _parsed(answer)
    if missing and answer.status != 429:
        return _traced(readback.judge_missing(), answer, body)
    if answer.status == 200 and (isinstance(body, dict) or (isinstance(body, list) and body)):
        outcome = await by_size(partial(readback.judge, body, values), body, values)
        return _traced(outcome, answer, body)
    raise _doubt(answer, body)


def _doubt(answer: Answer, body: Json) -> Doubt:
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


def _parsed(answer: Answer) -> Json:
    try:
        return json.loads(answer.body)
    except (ValueError, RecursionError):
        return None


def _traced(outcome: Outcome, answer: Answer, body: Json) -> Outcome:
    trace = replace(outcome.trace, url=str(answer.url), status=answer.status, body=body)
    return replace(outcome, trace=trace)
