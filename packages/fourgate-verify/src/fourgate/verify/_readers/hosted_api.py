"""GET from a hosted API: follow a record that moved, and keep away once told to slow down."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from urllib.parse import urlsplit

import httpx

from fourgate.core import Reason
from fourgate.core.readbacks import Attempt, LastingDoubt, Trace
from fourgate.verify._readers.web import Answer, get, pool_for

MAX_MOVES = 3
# What GitHub asks for when it names no time itself.
USUAL_PAUSE = 60
LONGEST_PAUSE = 3600


@dataclass
class _Pause:
    """When one credential may next be used. The server may share it, and so its rate limit."""

    until: float = 0

    async def aclose(self) -> None:
        """Nothing is open. The verifier keeps this between checks as it does a connection."""


async def get_record(url: str, headers: Mapping[str, str], attempt: Attempt) -> Answer:
    pool = await pool_for(url, attempt)
    pause = await attempt.connection((urlsplit(url)[:2], headers.get("Authorization")), _Pause)
    if time.monotonic() < pause.until:
        raise LastingDoubt(Reason.READBACK_RATE_LIMITED, Trace(url=url))
    answer = await get(pool, url, headers)
    for _ in range(MAX_MOVES):
        if not (moved := _moved_to(answer)):
            break
        answer = await get(pool, moved, headers)
    if seconds := _seconds_to_wait(answer):
        pause.until = time.monotonic() + min(seconds, LONGEST_PAUSE)
        raise LastingDoubt(Reason.READBACK_RATE_LIMITED, trace_of(answer))
    return answer


def message_of(answer: Answer) -> str:
    """The text of an error, in lower case."""
    return str(answer.json.get("message", "")).lower() if isinstance(answer.json, dict) else ""


def trace_of(answer: Answer) -> Trace:
    return Trace(url=str(answer.url), status=answer.status, body=answer.json)


def _seconds_to_wait(answer: Answer) -> float:
    if answer.status not in (403, 429):
        return 0
    after, reset = (answer.headers.get(name, "") for name in ("retry-after", "x-ratelimit-reset"))
    is_used_up = answer.headers.get("x-ratelimit-remaining") == "0"
    if after.isdecimal():
        return float(after)
    if is_used_up and reset.isdecimal():
        return max(float(reset) - time.time(), 1)
    is_limited = is_used_up or answer.status == 429 or "rate limit" in message_of(answer)
    return USUAL_PAUSE if is_limited else 0


def _moved_to(answer: Answer) -> str | None:
    """Where a 301 points, if the credential may go there too."""
    if answer.status != 301 or "location" not in answer.headers:
        return None
    try:
        target = answer.url.join(answer.headers["location"])
    except (httpx.InvalidURL, ValueError):
        return None
    same_origin = (target.scheme, target.netloc) == (answer.url.scheme, answer.url.netloc)
    return str(target) if same_origin and not target.userinfo else None
