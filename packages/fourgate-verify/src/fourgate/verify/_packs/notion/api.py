"""Reading from Notion's API, and reading a call's arguments as Notion's server does."""

import json
from collections.abc import AsyncGenerator
from contextlib import suppress

from fourgate.core import Json, JsonObject, Reason
from fourgate.core.files import loads_exactly
from fourgate.core.readbacks import Attempt, LastingDoubt, Values
from fourgate.verify._packs.web_checks import Call, RecordMissing, WebPackReadback, body_of
from fourgate.verify._readers.credentials import auth_headers
from fourgate.verify._readers.hosted_api import trace_of
from fourgate.verify._readers.web import Answer

VERSION = "2025-09-03"
# Notion allows a token three requests a second on average, and the server may share this one.
MAX_READS = 12
SERVERS_HEADERS, SERVERS_TOKEN = "OPENAPI_MCP_HEADERS", "NOTION_TOKEN"
_PARENTS = {"page_id": "pages", "database_id": "databases", "data_source_id": "data_sources"}


class NotionCall(Call):
    """A call to Notion's server."""

    def __init__(self, readback: WebPackReadback, values: Values, attempt: Attempt) -> None:
        super().__init__(readback, values, attempt)
        self.arguments = decoded(self.arguments)
        self._reads = 0

    async def get(self, path: str, *, version: str = VERSION, **names: Json) -> JsonObject:
        """The record at `path`. Raises Doubt, also for 404: it may only not be shared."""
        answer = await self._ask(path, version, names)
        if answer.status == 404:
            raise LastingDoubt(Reason.CONTAINER_NOT_VISIBLE, trace_of(answer))
        record: JsonObject = body_of(answer)
        return record

    async def get_new(self, path: str) -> JsonObject:
        """The record that the call made. Whoever sees its parent sees it too, if it exists."""
        answer = await self._ask(path, VERSION, {})
        parent = self.arguments.get("parent") or {}
        if answer.status == 404 and (key := next(filter(parent.get, _PARENTS), None)):
            await self.get(f"/{_PARENTS[key]}/{{parent}}", parent=parent[key])
            raise RecordMissing(trace_of(answer))
        return await self.get(path)

    async def children(self, block_id: str) -> AsyncGenerator[JsonObject, None]:
        """The blocks directly under a page or a block, in order."""
        path = "/blocks/{block}/children?page_size=100"
        page = await self.get(path, block=block_id)
        while True:
            for block in page["results"]:
                yield block
            if not page["has_more"]:
                return
            cursor = page["next_cursor"]
            page = await self.get(path + "&start_cursor={cursor}", block=block_id, cursor=cursor)

    async def _ask(self, path: str, version: str, names: Values) -> Answer:
        self._reads += 1
        if self._reads > MAX_READS:
            raise LastingDoubt(Reason.READBACK_INCOMPLETE)
        headers = {"Notion-Version": version, **self._credential()}
        return await self.answer(f"/v1{path}", headers, names)

    def _credential(self) -> dict[str, str]:
        """The token that the server uses, unless Fourgate has one of its own."""
        if self.token_env != SERVERS_HEADERS:
            return auth_headers(self.token_env, None, self.environ)
        with suppress(ValueError, AttributeError):
            for name, value in json.loads(self.environ.get(SERVERS_HEADERS, "")).items():
                if name.lower() == "authorization":
                    token = value.strip().partition(" ")[2]
                    return auth_headers(SERVERS_TOKEN, None, {SERVERS_TOKEN: token})
        return auth_headers(SERVERS_TOKEN, None, self.environ)


def decoded(value: Json) -> Json:
    """The server takes a text that holds a JSON object or list for that value, at any depth."""
    if isinstance(value, dict):
        return {key: decoded(member) for key, member in value.items()}
    if isinstance(value, list):
        return [decoded(item) for item in value]
    if isinstance(value, str) and value.lstrip().startswith(("{", "[", '"')):
        with suppress(ValueError):
            if isinstance(inner := decoded(loads_exactly(value)), dict | list):
                return inner
    return value


def plain_id(value: str) -> str:
    """Notion takes an id with or without its dashes."""
    return value.replace("-", "").lower()
