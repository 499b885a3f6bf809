"""Sending tool calls in the order in which they came, although each is a request of its own.

A call that is refused for its token is written again with a new one. So a call with a new token
also waits for the earlier calls that carry an older one, until the server has let them in.
"""

import asyncio
import math
from collections import OrderedDict
from typing import Any

import anyio

from fourgate.proxy._transports.http.failures import CONNECT_SECONDS

# A refusal comes at once. A call that has had none in this time is taken to be running.
REFUSAL_SECONDS = 5.0


class CallOrder:
    """The calls that the server has not let in. They connect side by side, and write in turn."""

    def __init__(self) -> None:
        self._places: OrderedDict[Place, None] = OrderedDict()
        self._latest_token: str | None = None
        self._token_number = 0

    def join(self) -> "Place":
        place = Place(self)
        self._places[place] = None
        return place

    def leave(self, place: "Place") -> None:
        self._places.pop(place, None)
        self.wake_the_next()

    def number_of(self, token: str | None) -> int:
        """A number that is higher for each new token."""
        self._token_number += token != self._latest_token
        self._latest_token = token
        return self._token_number

    def wake_the_next(self) -> None:
        oldest_token = math.inf
        for place in self._places:
            if not place.is_written:
                if place.token_number <= oldest_token:
                    place.wake()
                return
            oldest_token = min(oldest_token, place.token_number)


class Place:
    """One call's place in that order."""

    def __init__(self, order: CallOrder) -> None:
        self._order = order
        self._turn: asyncio.Event | None = None  # while it is connected, and waits to write
        self._timer: asyncio.TimerHandle | None = None
        self._is_writing = self.is_written = False
        self.token_number = math.inf

    def will_carry(self, token: str | None) -> None:
        self.token_number = self._order.number_of(token)

    async def trace(self, event: str, details: dict[str, Any]) -> None:
        """For httpx's `trace` extension, which reports each step of sending a request."""
        # A request with another method is the CONNECT that opens a tunnel through a proxy.
        if event.endswith("send_request_headers.started") and details["request"].method == b"POST":
            self._turn = asyncio.Event()
            self._order.wake_the_next()
            if not self._turn.is_set():
                with anyio.move_on_after(CONNECT_SECONDS):
                    await self._turn.wait()
            self._is_writing = True
        elif self._is_writing and event.endswith("send_request_body.complete"):
            self._is_writing, self.is_written = False, True
            self._timer = asyncio.get_running_loop().call_later(REFUSAL_SECONDS, self._is_running)
            self._order.wake_the_next()

    def wake(self) -> None:
        if self._turn:
            self._turn.set()

    def refused(self) -> None:
        """It will be written again, ahead of the later calls that have not been written yet."""
        self._stop_timer()
        self._is_writing = self.is_written = False

    def leave(self) -> None:
        self._stop_timer()
        self._order.leave(self)

    def _is_running(self) -> None:
        self.token_number = math.inf
        self._order.wake_the_next()

    def _stop_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
