"""Sending tool calls in the order in which they came, although each is a request of its own."""

import asyncio
from collections import OrderedDict
from typing import Any

import anyio

from fourgate.proxy._transports.http.failures import CONNECT_SECONDS


class CallOrder:
    """The calls that have not been written yet. They connect side by side, and write in turn."""

    def __init__(self) -> None:
        self._places: OrderedDict[Place, None] = OrderedDict()

    def join(self) -> "Place":
        place = Place(self)
        self._places[place] = None
        self._wake_the_first()
        return place

    def leave(self, place: "Place") -> None:
        self._places.pop(place, None)
        self._wake_the_first()

    def _wake_the_first(self) -> None:
        if self._places:
            next(iter(self._places)).is_first.set()


class Place:
    """One call's place in that order."""

    def __init__(self, order: CallOrder) -> None:
        self._order = order
        self._is_writing = False
        self.is_first = asyncio.Event()

    async def trace(self, event: str, details: dict[str, Any]) -> None:
        """For httpx's `trace` extension, which reports each step of sending a request."""
        # A request with another method is the CONNECT that opens a tunnel through a proxy.
        if event.endswith("send_request_headers.started") and details["request"].method == b"POST":
            if not self.is_first.is_set():
                with anyio.move_on_after(CONNECT_SECONDS):
                    await self.is_first.wait()
            self._is_writing = True
        elif self._is_writing and event.endswith("send_request_body.complete"):
            self.leave()

    def leave(self) -> None:
        self._order.leave(self)
