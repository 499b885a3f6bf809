"""The messages that Fourgate itself sends, in the era that the other side speaks."""

import re
from typing import NamedTuple

from fourgate.core import Json, JsonObject
from fourgate.proxy._jsonrpc.message import object_at

HANDSHAKE_VERSION = "2025-11-25"
STATELESS_VERSION = "2026-07-28"

VERSION_KEY = "io.modelcontextprotocol/protocolVersion"
CAPABILITIES_KEY = "io.modelcontextprotocol/clientCapabilities"
CLIENT_KEY = "io.modelcontextprotocol/clientInfo"
SUBSCRIPTION_KEY = "io.modelcontextprotocol/subscriptionId"

LIST_CHANGED = "notifications/tools/list_changed"
SUBSCRIPTION_ACKNOWLEDGED = "notifications/subscriptions/acknowledged"
TASK_REQUESTS = ("tasks/get", "tasks/result", "tasks/cancel")
TASK_NOTIFICATIONS = ("notifications/tasks", "notifications/tasks/status")

_LOCAL_FILE = re.compile(r"file:(?://(?:localhost)?|(?!//))(/[^?#]*).*", re.IGNORECASE)

INVALID_REQUEST = -32600
METHOD_NOT_FOUND = -32601
INTERNAL_ERROR = -32603


class Era(NamedTuple):
    """In the stateless era each request carries `meta`; in the handshake era there is none."""

    meta: JsonObject | None = None

    @classmethod
    def of(cls, params: JsonObject) -> "Era":
        """The era of the request with these params."""
        meta = object_at(params, "_meta")
        if VERSION_KEY not in meta:
            return cls()
        return cls({k: meta[k] for k in (VERSION_KEY, CAPABILITIES_KEY, CLIENT_KEY) if k in meta})

    def request(self, request_id: Json, method: str, params: JsonObject) -> JsonObject:
        params = {**params, "_meta": self.meta} if self.meta else params
        return {"jsonrpc": "2.0", "id": request_id, "method": method, "params": params}

    def response(self, request_id: Json, result: JsonObject) -> JsonObject:
        result = {"resultType": "complete", **result} if self.meta else result
        return {"jsonrpc": "2.0", "id": request_id, "result": result}


def notification(method: str, params: JsonObject | None = None) -> JsonObject:
    return {"jsonrpc": "2.0", "method": method} | ({"params": params} if params else {})


def error_response(request_id: Json, code: int, message: str) -> JsonObject:
    return {"jsonrpc": "2.0", "id": request_id, "error": {"code": code, "message": message}}


def folders_in(roots_result: JsonObject) -> list[str]:
    """The local folders in a client's answer to roots/list."""
    roots = roots_result.get("roots")
    uris = (
        [str(root.get("uri")) for root in roots if isinstance(root, dict)]
        if isinstance(roots, list)
        else []
    )
    return [_folder(local[1]) for uri in uris if (local := _LOCAL_FILE.fullmatch(uri))]


def _folder(url_path: str) -> str:
    from urllib.request import url2pathname

    # VS Code escapes the colon after a drive letter, which hides the drive from `url2pathname`.
    return url2pathname(re.sub("^(/[A-Za-z])%3[Aa]", r"\1:", url_path))


class Pages:
    """Gathers the pages of one tool list."""

    MAX_PAGES = 10_000

    def __init__(self) -> None:
        self.tools: list[Json] = []
        self.cursor: Json = None
        self.ended = False
        # Whether the last page was no page at all, but the answer to a cursor that meant "no more".
        self.ended_by_mistake = False
        self._seen: set[str] = set()

    @property
    def params(self) -> JsonObject:
        """The params of the request for the next page."""
        return {} if self.cursor is None else {"cursor": self.cursor}

    def add(self, result: JsonObject) -> None:
        """Take in a page, or the empty result of an error. Raises ValueError."""
        tools, cursor = result.get("tools"), result.get("nextCursor")
        is_repeat = repr(cursor) in self._seen
        # An empty cursor is a cursor. But some servers send one for "no more", and then take it
        # for the first page or refuse it.
        if self.cursor == "" and (is_repeat or not isinstance(tools, list)):
            self.ended = self.ended_by_mistake = True
            return
        if not isinstance(tools, list):
            raise ValueError("the server did not answer tools/list with a list of tools")
        if is_repeat or len(self._seen) >= self.MAX_PAGES:
            raise ValueError("the server's list of tools never ends")
        self.tools += tools
        self.cursor, self.ended = cursor, cursor is None
        self._seen.add(repr(cursor))
