"""The one way to a verdict, shared by the guard, scans and the standalone verifier."""

import os
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Self
from urllib.parse import urlsplit

import anyio
import anyio.to_thread

from fourgate.core import (
    Contract,
    Doubt,
    Failed,
    GithubIssueReadback,
    HttpReadback,
    Json,
    JsonObject,
    Outcome,
    Passed,
    Readback,
    Reason,
    Unknown,
    Values,
    VerifierCommand,
)
from fourgate.verify.command import run_command
from fourgate.verify.retry import read_until_sure

if TYPE_CHECKING:
    from fourgate.verify.web import Pool


class Verifier:
    """Runs checks, concurrently if asked, on connections that it keeps until it is closed."""

    def __init__(self, environ: Mapping[str, str] = os.environ) -> None:
        self._environ = environ
        self._clients: dict[tuple[str, str], Pool] = {}
        self._opening = anyio.Lock()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        for client in self._clients.values():
            await client.aclose()

    async def warm_up(self, checks: Iterable[Readback | VerifierCommand]) -> None:
        """Do the slow preparation now, and not on the first call's clock. Contacts nothing."""
        for check in checks:
            if isinstance(check, HttpReadback | GithubIssueReadback):
                with suppress(Doubt):  # each check meets it again, and reports it
                    await self._client(check)

    async def check(
        self, contract: Contract, arguments: Json, response: JsonObject, *, limit_ms: int = 10_000
    ) -> Outcome:
        """The verdict on one call, given its arguments and its whole JSON-RPC response."""
        limit = anyio.current_time() + limit_ms / 1000
        await self.warm_up([contract.check])
        deadline = min(limit, anyio.current_time() + contract.timeout_ms / 1000)
        try:
            values = await _extract(contract, arguments, response, deadline)
        except Doubt as doubt:
            return Unknown(doubt.reason)
        outcome = await self._read_back(contract.check, values, deadline)
        names = tuple(sorted(values))
        match outcome:
            case Passed():
                return replace(outcome, checked_fields=names)
            case Failed() if contract.allows(outcome.reason):
                return replace(outcome, checked_fields=names, recovery=contract.recovery)
            case Failed():
                return Unknown(Reason.VERIFIER_MALFORMED, outcome.trace)
        return outcome

    async def read_back(self, readback: Readback, values: Values) -> Outcome:
        """The verdict on one write, given the values that a contract would have extracted."""
        if not isinstance(readback, VerifierCommand) and readback.fields - values.keys():
            return Unknown(Reason.REQUIRED_FIELD_MISSING)
        await self.warm_up([readback])
        deadline = anyio.current_time() + readback.timeout_ms / 1000
        outcome = await self._read_back(readback, values, deadline)
        if isinstance(outcome, Unknown):
            return outcome
        return replace(outcome, checked_fields=tuple(sorted(values)))

    async def _read_back(
        self, check: Readback | VerifierCommand, values: Values, deadline: float
    ) -> Outcome:
        try:
            if isinstance(check, VerifierCommand):
                return await run_command(check, values, self._environ, deadline)
            return await read_until_sure(await self._attempt(check, values), check, deadline)
        except Doubt as doubt:
            return Unknown(doubt.reason)
        except RecursionError:
            return Unknown(Reason.READBACK_TOO_LARGE)

    async def _attempt(
        self, readback: HttpReadback | GithubIssueReadback, values: Values
    ) -> Callable[[], Awaitable[Outcome]]:
        client, url = await self._client(readback), readback.url(values)
        from fourgate.verify import apis

        if isinstance(readback, HttpReadback):
            return partial(apis.read_http, client, readback, url, values, self._environ)
        return partial(apis.read_github_issue, client, readback, url, values, self._environ)

    async def _client(self, readback: HttpReadback | GithubIssueReadback) -> "Pool":
        url = readback.url_template if isinstance(readback, HttpReadback) else readback.base_url
        origin = urlsplit(url)[:2]
        if origin not in self._clients:
            async with self._opening:
                if origin not in self._clients:
                    self._clients[origin] = await anyio.to_thread.run_sync(_open_client, url)
        return self._clients[origin]


async def _extract(
    contract: Contract, arguments: Json, response: JsonObject, deadline: float
) -> Values:
    values = partial(contract.values, arguments, response)
    if not any(selector.parse for selector in contract.extract.values()):
        return values()
    # Searching a long text must hold up neither other traffic nor the verdict.
    with anyio.CancelScope(deadline=deadline):
        return await anyio.to_thread.run_sync(values, abandon_on_cancel=True)
    raise Doubt(Reason.SELECTOR_TIMEOUT)


def _open_client(url: str) -> "Pool":
    # httpx takes a tenth of a second to import, which a guard's start-up should not wait for.
    from fourgate.verify.web import Pool

    try:
        return Pool(url)
    except (OSError, ValueError, ImportError) as error:
        # The environment names a certificate file or a proxy that cannot be used.
        raise Doubt(Reason.READBACK_UNREACHABLE) from error


async def averify(readback: Readback, values: Values) -> Outcome:
    """Read one write back. For many, keep a `Verifier`, which reuses its connections."""
    async with Verifier() as verifier:
        return await verifier.read_back(readback, values)


def verify(readback: Readback, values: Values) -> Outcome:
    """`averify`, for code that has no event loop."""
    return anyio.run(averify, readback, values)
