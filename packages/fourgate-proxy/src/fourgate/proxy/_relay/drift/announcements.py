"""Telling the client that the list of tools which the gate shows it has changed."""

from fourgate.core import Json, JsonObject
from fourgate.proxy._jsonrpc.framing import encode
from fourgate.proxy._jsonrpc.mcp import (
    LIST_CHANGED,
    METHOD_NOT_FOUND,
    SUBSCRIPTION_ACKNOWLEDGED,
    SUBSCRIPTION_KEY,
    notification,
)
from fourgate.proxy._jsonrpc.message import Message, object_at
from fourgate.proxy._jsonrpc.pending import Request
from fourgate.proxy._relay.state import RelayState

LISTEN = "subscriptions/listen"
_TOOLS = {"toolsListChanged": True}


class Announcements:
    """Sends `list_changed`, and makes sure that the client expects it from this server."""

    def __init__(self, state: RelayState) -> None:
        self._state = state
        self._subscriptions: list[Json] = []
        self._stands_in = False  # whether the gate has advertised what the server does not
        self.is_stateless = False

    def advertise(self, greeting: JsonObject) -> bool:
        """Add `listChanged` to a greeting that lacks it, since some clients heed none otherwise."""
        tools = object_at(greeting, "capabilities").get("tools")
        if not isinstance(tools, dict) or tools.get("listChanged") is True:
            return False
        tools["listChanged"] = self._stands_in = True
        return True

    def announce(self) -> None:
        """In the stateless era nothing comes unasked, so it goes to each subscription."""
        if not self.is_stateless:
            self._state.to_client(encode(notification(LIST_CHANGED)))
        for subscription in self._open_subscriptions():
            self._notify(subscription, LIST_CHANGED, {})

    def subscribed(self, request: Message) -> None:
        if object_at(request.params, "notifications").get("toolsListChanged"):
            self._subscriptions = [*self._open_subscriptions(), request.body["id"]]

    def acknowledged(self, message: Message) -> None:
        """Forward the server's list of what it will send, with what the gate will send added."""
        params = message.params
        agreed = object_at(params, "notifications")
        is_ours = object_at(params, "_meta").get(SUBSCRIPTION_KEY) in self._subscriptions
        if self._stands_in and is_ours and not agreed.get("toolsListChanged"):
            message.replace(message.body | {"params": params | {"notifications": agreed | _TOOLS}})
        else:
            message.forward()

    def subscription_ended(self, reply: Message) -> None:
        """If the server knows no subscriptions, serve the one that the gate led the client to."""
        subscription = reply.body.get("id")
        is_unknown = object_at(reply.body, "error").get("code") == METHOD_NOT_FOUND
        if self._stands_in and is_unknown and subscription in self._subscriptions:
            reply.drop()
            self._state.asked_of_server.add(Request(subscription, LISTEN))
            self._notify(subscription, SUBSCRIPTION_ACKNOWLEDGED, {"notifications": _TOOLS})
        else:
            reply.forward()

    def _notify(self, subscription: Json, method: str, params: JsonObject) -> None:
        params = params | {"_meta": {SUBSCRIPTION_KEY: subscription}}
        self._state.to_client(encode(notification(method, params)))

    def _open_subscriptions(self) -> list[Json]:
        still_open = [r.id for r in self._state.asked_of_server if r.method == LISTEN]
        return [each for each in self._subscriptions if each in still_open]
