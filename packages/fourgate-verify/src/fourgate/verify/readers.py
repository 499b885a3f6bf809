"""One look at the system of record, whichever kind it is."""

import json
from collections.abc import Awaitable, Callable, Hashable, Mapping
from functools import cached_property, partial
from typing import TYPE_CHECKING, assert_never
from urllib.parse import urlsplit

import anyio
import anyio.to_thread

from fourgate.core import (
    Check,
    Doubt,
    FileReadback,
    Gap,
    GithubIssueReadback,
    HttpReadback,
    Index,
    McpReadback,
    Outcome,
    Reason,
    SqlReadback,
    Values,
    VerifierCommand,
    fill,
    fill_text,
)
from fourgate.verify import files, tools
from fourgate.verify.command import run_command
from fourgate.verify.context import CallContext
from fourgate.verify.retry import LastingDoubt
from fourgate.verify.work import by_size, in_thread

if TYPE_CHECKING:
    from fourgate.verify.web import Pool


class Pools:
    """The HTTP connections, by origin."""

    def __init__(self) -> None:
        self._pools: dict[tuple[str, str], Pool] = {}

    @cached_property
    def _opening(self) -> "anyio.Lock":
        # Making a lock loads anyio's backend, which a guard's start-up should not wait for.
        return anyio.Lock()

    async def of(self, readback: HttpReadback | GithubIssueReadback) -> "Pool":
        url = readback.url_template if isinstance(readback, HttpReadback) else readback.base_url
        origin = urlsplit(url)[:2]
        if origin not in self._pools:
            async with self._opening:
                if origin not in self._pools:
                    self._pools[origin] = await anyio.to_thread.run_sync(_open_pool, url)
        return self._pools[origin]

    async def aclose(self) -> None:
        for pool in self._pools.values():
            await pool.aclose()


def _open_pool(url: str) -> "Pool":
    # httpx takes a tenth of a second to import, which a guard's start-up should not wait for.
    from fourgate.verify.web import Pool

    try:
        return Pool(url)
    except (OSError, ValueError, ImportError) as error:
        # The environment names a certificate file or a proxy that cannot be used.
        raise LastingDoubt(Reason.READBACK_UNREACHABLE) from error


class Reader:
    """Serves one attempt. A document that many items of a batch look into is fetched once."""

    def __init__(self, pools: Pools, environ: Mapping[str, str], context: CallContext) -> None:
        self._pools, self._environ, self._context = pools, environ, context
        self._documents: dict[Hashable, Index | Gap | Doubt] = {}
        self._fetching: dict[Hashable, anyio.Lock] = {}

    async def read(self, check: Check, values: Values) -> Outcome:
        """Raises Doubt."""
        match check:
            case VerifierCommand():
                overlapped = {"FOURGATE_OVERLAPPED": "1" if self._context.overlap else ""}
                return await run_command(check, values, {**self._environ, **overlapped})
            case HttpReadback() | GithubIssueReadback():
                pool = await self._pools.of(check)
                from fourgate.verify.apis import read_api

                return await read_api(pool, check, values, self._environ)
            case SqlReadback():
                from fourgate.verify.sql import read_rows

                rows = await in_thread(partial(read_rows, check, values, self._environ))
                return await by_size(partial(check.judge_among, rows, values), rows, values)
            case FileReadback():
                path = fill_text(check.path, values)
                fetch = partial(in_thread, partial(self._file, check, path))
                index = await self._once((id(check), path), fetch)
            case McpReadback():
                arguments = json.dumps(fill(check.arguments, values))
                index = await self._once((id(check), arguments), partial(self._tool, check, values))
            case _:
                assert_never(check)
        found = [] if isinstance(index, Gap) else index.find(values)
        return await by_size(partial(check.judge_among, found, values), found, values)

    async def _once(
        self, key: Hashable, fetch: Callable[[], Awaitable[Index | Gap]]
    ) -> Index | Gap:
        async with self._fetching.setdefault(key, anyio.Lock(fast_acquire=True)):
            if key not in self._documents:
                try:
                    self._documents[key] = await fetch()
                except Doubt as doubt:
                    self._documents[key] = doubt
        if isinstance(document := self._documents[key], Doubt):
            raise document
        return document

    def _file(self, readback: FileReadback, path: str) -> Index | Gap:
        document = files.fetch(readback, path, self._context.client_roots)
        return document if isinstance(document, Gap) else Index(readback, document)

    async def _tool(self, readback: McpReadback, values: Values) -> Index | Gap:
        if self._context.call_tool is None:
            raise LastingDoubt(Reason.READBACK_TOOL_FAILED)
        response = await self._context.call_tool(readback.tool, fill(readback.arguments, values))

        def index() -> Index | Gap:
            document = tools.document_in(response, readback)
            return document if isinstance(document, Gap) else Index(readback, document)

        return await by_size(index, response)
