"""The requests that one side has sent and the other has not yet answered."""

import json
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass

from fourgate.core import Json, Reason
from fourgate.proxy._jsonrpc.message import Message

MAX_CANCELLED = 1024


def _ignore(reason: Reason) -> None:
    """Most requests leave nothing to record."""


@dataclass(eq=False, slots=True)
class Request:
    """A request that is waiting for its response, and what to do when that comes or is lost."""

    id: Json
    method: str
    on_reply: Callable[[Message], None] = Message.forward
    on_lost: Callable[[Reason], None] = _ignore  # may be followed by a late reply
    own: bool = False  # Fourgate sent it, so the client must not hear of it
    fault: str | None = None  # why it was lost, where the transport can say


def key_of(request_id: Json) -> Hashable:
    """1 and "1" are different ids; 1 and 1.0 are the same; true is neither."""
    is_plain = type(request_id) in (int, str) or isinstance(request_id, float)
    return request_id if is_plain else (json.dumps(request_id),)


def _other_spelling(request_id: Json) -> Hashable:
    if type(request_id) is int:
        return str(request_id)
    if type(request_id) is str and request_id.removeprefix("-").isdecimal():
        return int(request_id) if len(request_id) < 40 else None
    return None


class Pending:
    """Pairs each response from one side with the request that it answers."""

    def __init__(self) -> None:
        self._open: dict[Hashable, list[Request]] = {}
        # A cancelled request may never be answered, so only the latest are remembered.
        self._cancelled: dict[Hashable, Request] = {}

    def __iter__(self) -> Iterator[Request]:
        """The requests that still expect an answer."""
        return (request for requests in self._open.values() for request in requests)

    def add(self, request: Request) -> None:
        key = key_of(request.id)
        twins = self._open.setdefault(key, [])
        twins.append(request)
        if key in self._cancelled:
            # Its late reply, if one comes, would be taken for this request's.
            self._cancelled.pop(key).on_lost(Reason.CALL_CANCELLED)
            request.on_lost(Reason.REQUEST_ID_REUSED)
        if len(twins) > 1:
            for twin in twins[-2:]:
                twin.on_lost(Reason.REQUEST_ID_REUSED)

    def take(self, response_id: Json) -> Request | None:
        """The request that a response with this id answers. It is then no longer pending."""
        return self._take(key_of(response_id)) or self._take(_other_spelling(response_id))

    def cancel(self, request_id: Json) -> Request | None:
        request = self.take(request_id)
        if request:
            self._cancelled[key_of(request.id)] = request
            if len(self._cancelled) > MAX_CANCELLED:
                self._cancelled.pop(next(iter(self._cancelled))).on_lost(Reason.CALL_CANCELLED)
        return request

    def stop_waiting_for(self, request: Request) -> None:
        """Give up on a cancelled request, unless it was answered after all."""
        if self._cancelled.get(key_of(request.id)) is request:
            request.on_lost(Reason.CALL_CANCELLED)

    def abandon(self, reason: Reason) -> list[Request]:
        """Give up on every request. Returns those that still expected an answer."""
        expecting, cancelled = list(self), list(self._cancelled.values())
        self._open, self._cancelled = {}, {}
        for request in cancelled:
            request.on_lost(Reason.CALL_CANCELLED)
        for request in expecting:
            request.on_lost(reason)
        return expecting

    def _take(self, key: Hashable) -> Request | None:
        twins = self._open.get(key)
        if twins is None:
            return self._cancelled.pop(key, None)
        if len(twins) == 1:
            del self._open[key]
        return twins.pop(0)
