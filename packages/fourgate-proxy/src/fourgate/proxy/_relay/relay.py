"""The relay: frames, verdicts and timers in, actions out. It pairs requests with responses and
hands each message to the gate or the guard, or straight to the other side.
"""

import time
from collections.abc import Callable
from typing import ParamSpec

from fourgate.core import Json, JsonObject, Reason
from fourgate.proxy._jsonrpc.framing import (
    Frame,
    Unanswered,
    Unreadable,
    as_one_line,
    encode,
    parse,
)
from fourgate.proxy._jsonrpc.mcp import (
    INTERNAL_ERROR,
    INVALID_REQUEST,
    LIST_CHANGED,
    Era,
    error_response,
    folders_in,
)
from fourgate.proxy._jsonrpc.message import Batch, Passage, Send
from fourgate.proxy._jsonrpc.pending import Pending, Request, key_of
from fourgate.proxy._relay.actions import Action
from fourgate.proxy._relay.drift.gate import Gate
from fourgate.proxy._relay.outcome.call_tracker import TASK_NOTIFICATIONS, TASK_REQUESTS
from fourgate.proxy._relay.outcome.guard import OutcomeGuard
from fourgate.proxy._relay.state import Link, ToolRequest
from fourgate.proxy._settings import Settings
from fourgate.proxy.pins import Warden

P = ParamSpec("P")

LATE_REPLY_SECONDS = 2.0
MAX_NOISE_SHOWN = 8192
_CR = ord("\r")


class Relay:
    def __init__(
        self, settings: Settings, warden: Warden, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._link = Link(clock)
        self._guard = OutcomeGuard(self._link, settings)
        self._gate = Gate(self._link, settings, warden, self._guard.submit)
        self.replies = 0  # how many responses have come, as a sign of progress

    def from_client(self, frame: Frame) -> list[Action]:
        link = self._link
        if unreadable := self._route(frame, "client", link.to_server, self._client_said):
            self._refuse(unreadable, link.to_client, link.to_server, link.asked_of_client)
        return self._actions()

    def from_server(self, frame: Frame) -> list[Action]:
        link = self._link
        if isinstance(frame, Unanswered):
            self._give_up(frame)
        elif unreadable := self._route(frame, "server", link.to_client, self._server_said):
            self._refuse(unreadable, link.to_server, link.to_client, link.asked_of_server)
        return self._actions()

    def resume(self, then: Callable[P, None], *args: P.args, **kwargs: P.kwargs) -> list[Action]:
        """Go on from an action that the shell has carried out."""
        then(*args, **kwargs)
        return self._actions()

    def call_read_tool(
        self, era: Era, tool: str, arguments: Json, then: Callable[[JsonObject], None]
    ) -> tuple[Request | None, list[Action]]:
        """Call a tool for a read-back. `then` gets the response: an empty one if there is none."""
        if tool not in self._link.definitions:
            then({})
            return None, []
        params = {"name": tool, "arguments": arguments}
        request = self._link.ask(
            era, "tools/call", params, lambda reply: then(reply.message), lambda _: then({})
        )
        return request, self._actions()

    def forget(self, request: Request) -> None:
        """Stop waiting for the response to a request of Fourgate's own."""
        self._link.asked_of_server.cancel(request.id)

    def server_ended(self, reason: Reason = Reason.NO_RESPONSE) -> list[Action]:
        """No more will come from the server. Checks that are under way go on."""
        self._withdraw(list(self._link.unsent))
        self._link.asked_of_server.abandon(reason)
        self._guard.follower.abandon()
        return self._actions()

    def abandon_checks(self, reason: Reason) -> list[Action]:
        self._guard.abandon_checks(reason)
        return self._actions()

    @property
    def unsent_calls(self) -> int:
        return len(self._link.unsent)

    @property
    def is_checking(self) -> bool:
        return bool(self._guard.checking)

    @property
    def awaits_server(self) -> bool:
        return bool(self.unsent_calls or self._gate.lister.is_busy or self._link.server_owes_client)

    def _actions(self) -> list[Action]:
        actions, self._link.actions = self._link.actions, []
        return actions

    def _route(
        self, frame: Frame, sender: str, send: Send, handle: Callable[[Passage], None]
    ) -> Unreadable | None:
        document = parse(frame)
        if isinstance(document, Unreadable):
            self._link.warn(f"a message from the {sender} {document.fault}, and was not forwarded")
            return document
        assert isinstance(frame, bytes)
        if _CR in frame:
            frame = as_one_line(frame)
        if isinstance(document, dict):
            handle(Passage(document, frame, send))
        elif document and (members := Batch(document, frame, send).members):
            for member in members:
                handle(member)
        elif text := frame[:MAX_NOISE_SHOWN].decode(errors="replace").strip():
            # What looks like JSON is probably a damaged message, with values in it.
            words, *rest = text.split('{"', 1)
            omitted = f"... ({len(frame)} bytes)" if rest else ""
            self._link.warn(f"not a message, from the {sender}: {words}{omitted}")
        return None

    def _client_said(self, passage: Passage) -> None:
        message = passage.message
        method = message.get("method")
        if method == "tools/call":
            name = passage.params.get("name")
            request = ToolRequest(passage, name if isinstance(name, str) else "")
            self._link.unsent.add(request)
            self._gate.screen(request)
        elif method is None and "id" in message:
            self._answer(passage, self._link.asked_of_client, "client")
        else:
            if "id" in message:
                request_id, on_reply = message["id"], self._on_reply(str(method), passage)
                self._link.asked_of_server.add(Request(request_id, str(method), on_reply))
            elif method == "notifications/cancelled":
                self._cancel(passage.params.get("requestId"))
            passage.forward()

    def _on_reply(self, method: str, request: Passage) -> Callable[[Passage], None]:
        if method == "tools/list":
            return self._gate.on_list_reply(request.params)
        if method in ("initialize", "server/discover"):
            return self._gate.show_instructions
        if method in TASK_REQUESTS:
            return self._guard.follower.on_task_reply(method, request.params)
        if method == "subscriptions/listen":
            self._gate.subscribed(request)
        return Passage.forward

    def _cancel(self, request_id: Json) -> None:
        key = key_of(request_id)
        self._withdraw([r for r in self._link.unsent if key_of(r.passage.message.get("id")) == key])
        pending = self._link.asked_of_server
        if request := pending.cancel(request_id):
            # The write may have happened all the same, and its result may be on the way.
            self._link.later(LATE_REPLY_SECONDS, lambda: pending.stop_waiting_for(request))

    def _withdraw(self, requests: list[ToolRequest]) -> None:
        self._link.unsent.difference_update(requests)
        for request in requests:
            request.passage.drop()
            if request.on_withdrawn:
                request.on_withdrawn()

    def _server_said(self, passage: Passage) -> None:
        message = passage.message
        method = message.get("method")
        # A client may take anything with a result for a response, whatever else it has.
        if "result" in message or ("id" in message and (method is None or "error" in message)):
            self._answer(passage, self._link.asked_of_server, "server")
        elif method in TASK_NOTIFICATIONS:
            self._guard.follower.task_notified(passage)
        else:
            if "id" in message:
                on_reply = self._note_roots if method == "roots/list" else Passage.forward
                self._link.asked_of_client.add(Request(message["id"], str(method), on_reply))
            elif method == "notifications/cancelled":
                self._link.asked_of_client.cancel(passage.params.get("requestId"))
            elif method == LIST_CHANGED:
                self._gate.lister.list_changed()
            passage.forward()

    def _note_roots(self, passage: Passage) -> None:
        self._link.client_roots = folders_in(passage.result) or self._link.client_roots
        passage.forward()

    def _answer(self, passage: Passage, pending: Pending, sender: str) -> None:
        message = passage.message
        if "result" not in message and "error" not in message and "jsonrpc" not in message:
            # Such as a record that a server prints, whose id may happen to be a request's.
            self._link.warn(f"an object from the {sender} is not a message; not forwarded")
            passage.drop()
        elif request := pending.take(message.get("id")):
            self.replies += not request.own
            request.on_reply(passage)
        elif message.get("id") is None and "result" not in message:
            passage.forward()  # an error about a request whose id could not be read
        else:
            self._link.warn(f"a response from the {sender} matches no request; not forwarded")
            passage.drop()

    def _give_up(self, frame: Unanswered) -> None:
        link = self._link
        if not frame.ids:
            link.warn(f"a message may have been lost: {frame.cause}")
        for request in filter(None, map(link.asked_of_server.take, frame.ids)):
            # The probe is how a client finds out that a server is of the handshake era.
            if request.method != "server/discover":
                link.warn(f"{request.method} failed: {frame.text}")
            request.fault = frame.cause
            request.on_lost(frame.reason)
            if not request.own:
                text = f"Fourgate has no response to give: {frame.text}"
                link.to_client(encode(error_response(request.id, INTERNAL_ERROR, text)))

    def _refuse(self, frame: Unreadable, back: Send, onward: Send, pending: Pending) -> None:
        """Give an error to whoever would otherwise wait for ever for an unreadable frame."""
        text = f"Fourgate did not forward a message that {frame.fault}."
        frame_id = frame.id
        if frame.has_method:
            if frame_id is not None or frame.is_batch:
                back(encode(error_response(frame_id, INVALID_REQUEST, text)))
            return
        if frame_id is None:
            # It could have been the answer to any of them.
            waiting = [r for r in pending if r.method != "subscriptions/listen"]
            requests = [pending.take(request.id) for request in waiting]
        else:
            requests = [pending.take(frame_id)]
        for request in filter(None, requests):
            request.on_lost(Reason.RESPONSE_UNREADABLE)
            if not request.own:
                warning = f"{text} The request may have been carried out."
                onward(encode(error_response(request.id, INTERNAL_ERROR, warning)))
