"""Where the gates attach to the official SDK's `ClientSession`, in 1.x and in 2.x.

They sit below its typed layer and its middleware, at the one place that every request passes.
There a result is still the JSON that the server sent, so a tool pins as it does behind the CLI.
The SDK has no public hook at that depth; all use of its private names is in this folder.
"""

import asyncio
import sys
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from datetime import timedelta
from functools import partial
from types import SimpleNamespace
from typing import Any

from fourgate.core import Json, JsonObject, Reason
from fourgate.proxy._inprocess.adapter import Embedded
from fourgate.proxy._jsonrpc.mcp import LIST_CHANGED, TASK_NOTIFICATIONS
from fourgate.proxy._jsonrpc.message import object_at
from fourgate.proxy._runtime.log import LogWriter
from fourgate.proxy._settings import Settings

CONNECTION_CLOSED = -32000


class Hooks(ABC):
    """Both gates on one session. The engine starts on first use and ends with the session."""

    TIMED_OUT: int

    def __init__(self, session: Any, settings: Settings, log: LogWriter) -> None:
        self._session, self._settings, self._log = session, settings, log
        self._embedded: Embedded | None = None
        self._intercept_requests()
        # The SDK offers roots to the server whenever the callback is not its default.
        self._list_roots = session._list_roots_callback
        if getattr(self._list_roots, "__name__", "") != "_default_list_roots_callback":
            session._list_roots_callback = self._give_roots

    @abstractmethod
    def _intercept_requests(self) -> None: ...

    @abstractmethod
    def _intercept_notifications(self) -> None: ...

    @abstractmethod
    def _error(self, name: str, code: int, message: str) -> Exception: ...

    @abstractmethod
    async def ask(self, method: str, params: JsonObject) -> JsonObject: ...

    @abstractmethod
    def announce(self, method: str, params: JsonObject | None) -> None: ...

    @abstractmethod
    def _context(self, request_id: Json) -> Any:
        """What the SDK gives a callback along with a request."""

    @property
    def can_elicit(self) -> bool:
        callback = self._session._elicitation_callback
        modes = getattr(self._session, "_elicitation_capabilities", None)
        has_forms = modes is None or modes.form is not None or modes.url is None
        return has_forms and getattr(callback, "__name__", "") != "_default_elicitation_callback"

    async def elicit(self, request_id: Json, params: JsonObject) -> JsonObject:
        request = {"method": "elicitation/create", "params": params}
        typed = sys.modules["mcp.types"].ElicitRequest.model_validate(request).params
        answer = await self._session._elicitation_callback(self._context(request_id), typed)
        result: JsonObject = answer.model_dump(by_alias=True, mode="json")
        return result

    def why_unanswered(self, error: Exception) -> Reason | None:
        code = getattr(getattr(error, "error", None), "code", None)
        if code == self.TIMED_OUT:
            return Reason.CALL_CANCELLED
        # The server's answer is a plain MCPError, but in some releases so is a closed connection.
        closed = (code, str(error)) == (CONNECTION_CLOSED, "Connection closed")
        answered = type(error).__name__ in ("MCPError", "McpError") and not closed
        return None if answered else Reason.NO_RESPONSE

    def timeout_error(self, method: str) -> Exception:
        return self._error("RequestTimeoutError", self.TIMED_OUT, f"Request {method!r} timed out")

    def closed_error(self) -> Exception:
        return self._error("ConnectionClosedError", CONNECTION_CLOSED, "Connection closed")

    async def settle(self) -> None:
        if self._embedded:
            await self._embedded.settle()

    async def _give_roots(self, context: Any) -> Any:
        result = await self._list_roots(context)
        self._started().roots_given(result.model_dump(by_alias=True, mode="json"))
        return result

    def _started(self) -> Embedded:
        if self._embedded is None:
            session = self._session
            if getattr(session, "_task_group", None) is None:
                raise RuntimeError("The session is not open. Use it inside its `async with`.")
            self._embedded = Embedded(self._settings, self._log, self)
            session._task_group = _Lingering(session._task_group, self._embedded)
            self._intercept_notifications()
        return self._embedded

    async def _request(
        self,
        method: str,
        params: JsonObject,
        send: Callable[[], Awaitable[JsonObject]],
        timeout: float | None,
        request_id: Json = None,
    ) -> JsonObject:
        # The SDK adds the trace context further down, where the engine would not see it.
        if telemetry := self._log.telemetry:
            params = params | {"_meta": telemetry.current_trace() | object_at(params, "_meta")}
        return await self._started().request(method, params, send, timeout, request_id)


class _Lingering:
    """The session's task group, made to close the engine before the session ends.

    An `async with` that is under way has already looked up the session's `__aexit__`. That cancels
    this group and then awaits it, so the cancellation is put off until the checks are done.
    """

    cancel_scope = SimpleNamespace(cancel=lambda: None)

    def __init__(self, group: Any, embedded: Embedded) -> None:
        self._group, self._embedded = group, embedded

    def __getattr__(self, name: str) -> Any:
        return getattr(self._group, name)

    async def __aexit__(self, *exc_info: object) -> Any:
        try:
            await self._embedded.settle()
        except asyncio.CancelledError as error:
            await self._leave(type(error), error, error.__traceback__)
            raise
        return await self._leave(*exc_info)

    async def _leave(self, *exc_info: object) -> Any:
        try:
            await self._embedded.close()
        finally:
            self._group.cancel_scope.cancel()
            suppressed = await self._group.__aexit__(*exc_info)
        return suppressed


class Sdk2(Hooks):
    """The hooks for SDK 2.x, where a dispatcher sends every request."""

    TIMED_OUT = -32001

    def _intercept_requests(self) -> None:
        session, self._greeted = self._session, False
        self._dispatcher, self._adopt = session._dispatcher, session.adopt
        self._send = self._dispatcher.send_raw_request
        self._dispatcher.send_raw_request, session.adopt = self._send_raw_request, self._adopted
        if greeting := session.initialize_result or session.discover_result:
            self._judge_greeting(greeting)

    async def _send_raw_request(
        self, method: str, params: Any, opts: Any = None, **options: Any
    ) -> JsonObject:
        send, given = partial(self._send, method, params, opts, **options), opts or {}
        # A subscription's notifications name it by the id that the SDK chose for it.
        known_as = given.get("request_id") if method == "subscriptions/listen" else None
        timeout = given.get("timeout")
        result = await self._request(method, dict(params or {}), send, timeout, known_as)
        self._greeted |= method in ("initialize", "server/discover")
        return result

    def _adopted(self, greeting: Any) -> None:
        self._adopt(greeting)
        if not self._greeted:
            self._judge_greeting(greeting)

    def _judge_greeting(self, greeting: Any) -> None:
        # A client that is fixed to one protocol version makes up an empty greeting.
        if greeting.instructions is not None or greeting.capabilities.tools is not None:
            greeting.instructions = self._started().shown_instructions(greeting.instructions)

    def _intercept_notifications(self) -> None:
        def intercept(method: str, params: Any) -> bool:
            if method == LIST_CHANGED:
                self._started().notified(method, params, delivered=True)
            elif method in TASK_NOTIFICATIONS:  # one may hold a result, which waits for its verdict
                self._started().notified(method, params, delivered=False)
                return True
            return bool(self._session._intercept_notification(method, params))

        self._dispatcher._on_notify_intercept = intercept

    async def ask(self, method: str, params: JsonObject) -> JsonObject:
        session, request = self._session, {"method": method, "params": params}
        opts: dict[str, Any] = {"headers": {}}
        session._stamp(request, opts)
        if hasattr(session, "_headers_for_params"):  # in early 2.x the stamp adds these
            opts["headers"] |= session._headers_for_params(request, params, None)
        result: JsonObject = await self._send(method, params, opts)
        return result

    def announce(self, method: str, params: JsonObject | None) -> None:
        session = self._session
        if not session._intercept_notification(method, params):
            session._task_group.start_soon(session._on_notify, None, method, params)

    def _context(self, request_id: Json) -> Any:
        context = sys.modules["mcp.client.session"].ClientRequestContext
        return context(session=self._session, request_id=request_id)

    def _error(self, name: str, code: int, message: str) -> Exception:
        errors = sys.modules["mcp.shared.exceptions"]
        error: Exception = getattr(errors, name, errors.MCPError)(code=code, message=message)
        return error


class Sdk1(Hooks):
    """The hooks for SDK 1.x, where `send_request` sends every request."""

    TIMED_OUT = 408
    _UNPARSED = SimpleNamespace(model_validate=lambda result: result)

    def _intercept_requests(self) -> None:
        self._types = sys.modules["mcp.types"]
        self._send, self._session.send_request = self._session.send_request, self._send_request

    async def _send_request(
        self,
        request: Any,
        result_type: Any,
        request_read_timeout_seconds: timedelta | None = None,
        *args: Any,
        **options: Any,
    ) -> Any:
        timeout = request_read_timeout_seconds
        send = partial(self._send, request, self._UNPARSED, timeout, *args, **options)
        if timeout is None:
            timeout = self._session._session_read_timeout_seconds
        seconds = None if timeout is None else timeout.total_seconds()
        data = request.model_dump(by_alias=True, mode="json", exclude_none=True)
        result = await self._request(data["method"], object_at(data, "params"), send, seconds)
        return result_type.model_validate(result)

    def _intercept_notifications(self) -> None:
        received = self._session._received_notification

        async def intercept(notification: Any) -> None:
            if notification.root.method == LIST_CHANGED:
                self._started().notified(LIST_CHANGED, None, delivered=True)
            await received(notification)

        self._session._received_notification = intercept

    async def ask(self, method: str, params: JsonObject) -> JsonObject:
        request = SimpleNamespace(model_dump=lambda **_: {"method": method, "params": params})
        result: JsonObject = await self._send(request, self._UNPARSED)
        return result

    def announce(self, method: str, params: JsonObject | None) -> None:
        message = self._types.ServerNotification.model_validate({"method": method})
        self._session._task_group.start_soon(self._session._handle_incoming, message)

    def _context(self, request_id: Json) -> Any:
        context = sys.modules["mcp.shared.context"].RequestContext
        return context(request_id, meta=None, session=self._session, lifespan_context=None)

    def _error(self, name: str, code: int, message: str) -> Exception:
        data = self._types.ErrorData(code=code, message=message)
        error: Exception = sys.modules["mcp.shared.exceptions"].McpError(data)
        return error
