"""The relay: frames, results and timers go in, and actions come out.

It pairs requests with responses, hands each tool call to the `LifeCycle` and each definition to
the `Gate`, and passes everything else straight to the other side.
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
    SUBSCRIPTION_ACKNOWLEDGED,
    TASK_NOTIFICATIONS,
    TASK_REQUESTS,
    Era,
    error_response,
    folders_in,
)
from fourgate.proxy._jsonrpc.message import Batch, Message, Send, is_json_rpc
from fourgate.proxy._jsonrpc.pending import Pending, Request
from fourgate.proxy._relay.actions import Action
from fourgate.proxy._relay.drift.gate import Gate
from fourgate.proxy._relay.outcome.life_cycle import LifeCycle
from fourgate.proxy._relay.outcome.states import State
from fourgate.proxy._relay.state import RelayState
from fourgate.proxy._settings import Settings

P = ParamSpec("P")

# How long a cancelled call's verdict waits for a result that may already be on its way.
LATE_REPLY_SECONDS = 2.0
MAX_NOISE_SHOWN = 8192
_CR = ord("\r")


class Relay:
    """Decides what happens to every message of one session. It does no I/O and never waits.

    Each public method is one event, and returns the actions that the engine must carry out.
    """

    def __init__(
        self, settings: Settings, review_command: str, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._state = RelayState(settings.contracts, clock)
        self._gate = Gate(self._state, settings, review_command)
        self._calls = LifeCycle(self._state, settings, self._gate)
        self._behind_greeting: list[Message] = []
        self.replies = 0  # how many responses have come, as a sign of progress

    def from_client(self, frame: Frame) -> list[Action]:
        state = self._state
        if unreadable := self._route(frame, "client", state.to_server, self._client_said):
            self._refuse(unreadable, state.to_client, state.to_server, state.asked_of_client)
        return self._actions()

    def from_server(self, frame: Frame) -> list[Action]:
        state = self._state
        if isinstance(frame, Unanswered):
            self._give_up(frame)
        elif unreadable := self._route(frame, "server", state.to_client, self._server_said):
            self._refuse(unreadable, state.to_server, state.to_client, state.asked_of_server)
        return self._actions()

    def resume(self, then: Callable[P, None], *args: P.args, **kwargs: P.kwargs) -> list[Action]:
        """Go on from an action that the engine has carried out."""
        then(*args, **kwargs)
        while self._behind_greeting and not self._gate.is_judging_greeting:
            self._behind_greeting.pop(0).forward()
        return self._actions()

    def call_read_tool(
        self, era: Era, tool: str, arguments: Json, then: Callable[[JsonObject], None]
    ) -> tuple[Request | None, list[Action]]:
        """Call a tool for a read-back. `then` gets the response: an empty one if there is none."""
        if tool not in self._state.definitions:
            then({})
            return None, []
        params = {"name": tool, "arguments": arguments}
        request = self._state.ask_server(
            era, "tools/call", params, lambda reply: then(reply.body), lambda _: then({})
        )
        return request, self._actions()

    def forget(self, request: Request) -> None:
        """Stop waiting for the response to a request of Fourgate's own."""
        self._state.asked_of_server.cancel(request.id)

    def client_declared(self, greeting: JsonObject) -> None:
        """What the client is and can do, in the form of the params of `initialize`."""
        self._gate.approvals.client_declared(greeting)

    def client_left(self, *, reads_replies: bool) -> list[Action]:
        """No more will come from the client. It may or may not still be reading."""
        self._calls.client_left(reads_replies=reads_replies)
        self._gate.approvals.client_left()
        return self._actions()

    def server_ended(self, reason: Reason = Reason.NO_RESPONSE) -> list[Action]:
        """No more will come from the server. Checks that are under way go on."""
        self._calls.withdraw_unsent()
        self._state.asked_of_server.abandon(reason)
        self._calls.abandon_unfinished()
        return self._actions()

    def give_up_on_verdicts(self, reason: Reason) -> list[Action]:
        """Give each call that has reached the server its record now, and let its reply pass."""
        self._calls.give_up_on_verdicts(reason)
        return self._actions()

    @property
    def open_calls(self) -> int:
        return len(self._calls.open)

    @property
    def unsent_calls(self) -> int:
        return self._calls.unsent_count

    @property
    def is_checking(self) -> bool:
        return bool(self._calls.unjudged)

    @property
    def keeps_calls_waiting(self) -> bool:
        """Whether a check is running that an unsent call waits for, or that asks the server."""
        if self.unsent_calls:
            return self.is_checking
        return not self._calls.unjudged.keys().isdisjoint(self._calls.asking_server)

    @property
    def needs_server_input(self) -> bool:
        """Whether Fourgate may still have to send the server a call, or a read for a check."""
        return bool(self.unsent_calls or self._calls.asking_server)

    @property
    def server_owes_client(self) -> bool:
        return self._state.server_owes_client

    @property
    def longest_delay(self) -> float:
        """The longest that any call which is now at the server was kept waiting on its way."""
        at_server = (call for call in self._calls.open if call.state is State.SENT)
        return max(((c.sent_at or c.arrived_at) - c.arrived_at for c in at_server), default=0.0)

    def _actions(self) -> list[Action]:
        if self._calls.open:
            self._calls.advance()
        actions, self._state.actions = self._state.actions, []
        return actions

    def _route(
        self, frame: Frame, sender: str, send: Send, handle: Callable[[Message], None]
    ) -> Unreadable | None:
        document = parse(frame)
        if isinstance(document, Unreadable):
            self._state.warn(f"a message from the {sender} {document.fault}, and was not forwarded")
            return document
        assert isinstance(frame, bytes)
        if _CR in frame:
            frame = as_one_line(frame)
        if isinstance(document, dict):
            messages = [Message(document, frame, send)]
        else:
            messages = Batch(document, frame, send).members if document else []
        if not messages:
            self._show_noise(frame, sender, is_whole=document is not None)
        for message in messages:
            if is_json_rpc(message.body):
                handle(message)
            else:
                message.drop()
                self._show_noise(message.frame, sender, is_whole=True)
        return None

    def _show_noise(self, frame: bytes, sender: str, *, is_whole: bool) -> None:
        """Move a line that is no message, such as a server's log line, to stderr."""
        text = frame[:MAX_NOISE_SHOWN].decode(errors="replace").strip()
        if not (is_whole and sender == "server") and '{"' in text:
            # It is probably a damaged message, with the values of a call in it.
            text = text.partition('{"')[0] + f"... ({len(frame)} bytes)"
        if text:
            self._state.warn(f"not a message, from the {sender}: {text}")

    def _client_said(self, message: Message) -> None:
        body = message.body
        method = body.get("method")
        if method == "tools/call":
            if self._calls.lets_pass(message):
                self._state.asked_of_server.add(Request(body["id"], method))
                message.forward()
            else:
                self._calls.arrive(message)
                self._gate.approvals.take_answer_from(message)
        elif method is None and "id" in body:
            self._pair_response(message, self._state.asked_of_client, "client")
        else:
            if "id" in body:
                on_reply = self._on_reply(str(method), message)
                self._state.asked_of_server.add(Request(body["id"], str(method), on_reply))
            elif method == "notifications/cancelled":
                self._cancel(message.params.get("requestId"))
            message.forward()

    def _on_reply(self, method: str, request: Message) -> Callable[[Message], None]:
        if method == "tools/list":
            return self._gate.on_list_reply(request.params)
        if method in ("initialize", "server/discover"):
            self.client_declared(request.params)
            return self._gate.on_greeting_reply()
        if method in TASK_REQUESTS:
            return self._calls.on_task_reply(method, request.params)
        if method == "subscriptions/listen":
            self._gate.announcements.subscribed(request)
            return self._gate.announcements.subscription_ended
        return Message.forward

    def _cancel(self, request_id: Json) -> None:
        self._calls.cancel(request_id)
        pending = self._state.asked_of_server
        if request := pending.cancel(request_id):
            # The write may have happened all the same, and its result may be on the way.
            self._state.later(LATE_REPLY_SECONDS, pending.stop_waiting_for, request)

    def _server_said(self, message: Message) -> None:
        body = message.body
        method = body.get("method")
        # A client may take anything with a result for a response, whatever else it has.
        if "result" in body or ("id" in body and (method is None or "error" in body)):
            self._pair_response(message, self._state.asked_of_server, "server")
            return
        if method in TASK_NOTIFICATIONS:
            self._calls.task_notified(message)
            return
        if method == SUBSCRIPTION_ACKNOWLEDGED and "id" not in body:
            self._gate.announcements.acknowledged(message)
            return
        if "id" in body:
            on_reply = self._note_roots if method == "roots/list" else Message.forward
            self._state.asked_of_client.add(Request(body["id"], str(method), on_reply))
        elif method == "notifications/cancelled":
            self._server_cancelled(message.params.get("requestId"))
        elif method == LIST_CHANGED:
            self._gate.list_changed()
        if self._gate.is_judging_greeting:
            self._behind_greeting.append(message)  # a client is not ready for it until then
        else:
            message.forward()

    def _server_cancelled(self, request_id: Json) -> None:
        """It withdraws a request of its own, or else ends a subscription, which has no response."""
        state = self._state
        if not state.asked_of_client.cancel(request_id) and any(
            (each.id, each.method) == (request_id, "subscriptions/listen")
            for each in state.asked_of_server
        ):
            state.asked_of_server.take(request_id)

    def _note_roots(self, reply: Message) -> None:
        self._state.client_roots = folders_in(reply.result) or self._state.client_roots
        reply.forward()

    def _pair_response(self, response: Message, pending: Pending, sender: str) -> None:
        body = response.body
        if request := pending.take(body.get("id")):
            self.replies += not request.own
            request.on_reply(response)
        elif body.get("id") is None and "result" not in body:
            response.forward()  # an error about a request whose id could not be read
        else:
            self._state.warn(f"a response from the {sender} matches no request; not forwarded")
            response.drop()

    def _give_up(self, frame: Unanswered) -> None:
        state = self._state
        if not frame.ids:
            state.warn(f"a message may have been lost: {frame.cause}")
        for request in filter(None, map(state.asked_of_server.take, frame.ids)):
            # The probe is how a client finds out that a server is of the handshake era.
            if request.method != "server/discover":
                state.warn(f"{request.method} failed: {frame.text}")
            request.fault = frame.cause
            request.on_lost(frame.reason)
            if not request.own:
                text = f"Fourgate has no response to give: {frame.text}"
                state.to_client(encode(error_response(request.id, INTERNAL_ERROR, text)))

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
