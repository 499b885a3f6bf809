"""Keeping a whole list of the server's tools: the client's, or else one that the gate fetches."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

from fourgate.core import Json, JsonObject, Reason
from fourgate.core.files import MIB
from fourgate.proxy._jsonrpc.mcp import Era, Pages
from fourgate.proxy._jsonrpc.message import Message
from fourgate.proxy._relay.state import RelayState

SHORTEST_TTL = 1.0
USUAL_TTL = 30.0
LONGEST_TTL = 300.0
# After a failure, how long calls go by the last list before the server is asked again.
REST_SECONDS = 5.0
# How long a call waits for a page if there is an earlier list to go by, and if there is none.
PATIENCE = 10.0
LONG_PATIENCE = 30.0
MAX_RESTARTS = 3
MAX_LIST_BYTES = 64 * MIB


@dataclass(eq=False, slots=True)
class _Listing:
    """One pass through the pages of the list, by the client or by the gate."""

    began: int  # its place in the order of events
    restarts: int = 0
    pages: Pages = field(default_factory=Pages)
    ttl: float = LONGEST_TTL
    size: int = 0

    def add(self, reply: Message) -> None:
        """Raises ValueError, with a cause that can stand in a notice."""
        self.size += len(reply.frame)
        if self.size > MAX_LIST_BYTES:
            raise ValueError(f"the server's list of tools is over {MAX_LIST_BYTES // MIB} MiB")
        self.pages.add(reply.result)
        self.ttl = min(self.ttl, _seconds(reply.result.get("ttlMs")))


class ToolList:
    """Knows whether the last whole list is still fresh, and fetches another when asked.

    `on_list` gets each list that the gate fetched itself, and `on_fault` the cause of a failure.
    """

    def __init__(
        self,
        state: RelayState,
        on_list: Callable[[list[Json]], None],
        on_fault: Callable[[str], None],
    ) -> None:
        self._state, self._on_list, self._on_fault = state, on_list, on_fault
        self._era: Era | None = None
        self._own: _Listing | None = None
        self._clients: _Listing | None = None
        self._fresh_until = self._next_unprompted = self._client_is_late_at = -math.inf
        # The moments when the last whole list was begun, and when a change was last announced.
        self._began = self._changed_at = 0
        self._refresh_is_due = False
        # The moment when the last attempt ended, until the server announces a change.
        self.settled_at = 0
        # Why calls cannot go by any list.
        self.fault: str | None = None
        # Whether the list that is being fetched has outlasted our patience once.
        self.is_slow = False

    @property
    def is_fresh(self) -> bool:
        return self._state.clock() < self._fresh_until

    def refresh(self, era: Era) -> None:
        """List the tools, unless the gate or the client is doing that."""
        self._era = era
        if self._own is None and not self._client_is_listing():
            self._start()

    def settle(self) -> None:
        """Let the waiting calls go by the last list, once it is judged.

        That holds even if a change was announced meanwhile: some servers announce one after
        every list.
        """
        self.settled_at, self.fault = self._state.next_moment(), None

    def expire(self) -> None:
        """Have the next call wait for a new list."""
        self._fresh_until, self.settled_at = -math.inf, 0

    def list_changed(self) -> None:
        self.expire()
        self._changed_at = self._state.next_moment()
        if self._own or self._refresh_is_due or self._era is None:
            return
        # Spaced out, because a server may announce a change each time it is listed.
        wait = self._next_unprompted - self._state.clock()
        self._refresh_is_due = True
        if wait > 0:
            self._state.later(wait, self._refresh_unprompted)
        else:
            self._refresh_unprompted()

    def client_asks(self, params: JsonObject) -> Callable[[Message], list[Json] | None]:
        """Follow a tools/list of the client's. Its reply gives every tool, if it ends the list."""
        cursor = params.get("cursor")
        if cursor is None:
            self._clients = _Listing(self._state.next_moment())
            self._client_is_late_at = self._state.clock() + PATIENCE
            self._state.later(PATIENCE, _look_again)
        listing = self._clients

        def take_page(reply: Message) -> list[Json] | None:
            if listing is None or listing.pages.ended or cursor != listing.pages.cursor:
                return None
            try:
                listing.add(reply)
            except ValueError:
                return None
            if not listing.pages.ended or listing.pages.ended_by_mistake:
                return None
            self._take(listing)
            return listing.pages.tools

        return take_page

    def _client_is_listing(self) -> bool:
        """A second request would only slow the server down, or use up its rate limit."""
        asked = (r for r in self._state.asked_of_server if r.method == "tools/list" and not r.own)
        return self._state.clock() < self._client_is_late_at and any(asked)

    def _refresh_unprompted(self) -> None:
        self._refresh_is_due, self._next_unprompted = False, self._state.clock() + SHORTEST_TTL
        if self._era and not self.is_fresh:
            self.refresh(self._era)

    def _start(self, restarts: int = 0) -> None:
        self._own, self.is_slow = _Listing(self._state.next_moment(), restarts), False
        self._ask(self._own)

    def _ask(self, listing: _Listing) -> None:
        size = listing.size

        def on_lost(_: Reason) -> None:
            cause = request.fault or "no readable answer to tools/list came from the server"
            self._fail(listing, cause)

        def on_timeout(waited: float) -> None:
            if self._own is not listing or listing.size != size:
                return
            self.is_slow = True
            # A server that does one thing at a time is not at fault for being busy.
            is_busy = self._state.server_owes_client
            if not self._has_a_list and (is_busy or waited < LONG_PATIENCE):
                self._state.later(PATIENCE, on_timeout, waited + PATIENCE)
                return
            self._state.asked_of_server.cancel(request.id)
            self._fail(listing, f"the server did not list its tools within {waited:.0f} seconds")

        def on_reply(reply: Message) -> None:
            self._take_page(listing, reply)

        era, params = self._era or Era(), listing.pages.params
        request = self._state.ask_server(era, "tools/list", params, on_reply, on_lost)
        self._state.later(PATIENCE, on_timeout, PATIENCE)

    def _take_page(self, listing: _Listing, reply: Message) -> None:
        """A page that comes after the gate gave up still counts, unless a newer list came first."""
        try:
            listing.add(reply)
        except ValueError as error:
            self._fail(listing, str(error))
            return
        is_awaited = listing is self._own
        if listing.began < self._began:
            self._own = None if is_awaited else self._own
        elif not listing.pages.ended:
            self._ask(listing)
        elif listing.began > self._changed_at or (is_awaited and listing.restarts == MAX_RESTARTS):
            self._own = None if is_awaited else self._own
            self._take(listing)
            self._on_list(listing.pages.tools)
        elif is_awaited:
            self._start(listing.restarts + 1)

    def _take(self, listing: _Listing) -> None:
        self._began, self._fresh_until = listing.began, -math.inf
        if self._has_a_list:
            self._fresh_until = self._state.clock() + listing.ttl
            self.settle()

    @property
    def _has_a_list(self) -> bool:
        """Whether there is a whole list that the server has not since declared out of date."""
        return self._began > self._changed_at

    def _fail(self, listing: _Listing, cause: str) -> None:
        if listing is not self._own:
            return
        self._own, self.settled_at = None, self._state.next_moment()
        if self._has_a_list:
            self._fresh_until = max(self._fresh_until, self._state.clock() + REST_SECONDS)
        else:
            self.fault = cause
        self._on_fault(cause)


def _look_again() -> None:
    """Nothing to do: after any event, the calls that wait are screened again."""


def _seconds(ttl_ms: Json) -> float:
    if isinstance(ttl_ms, bool) or not isinstance(ttl_ms, int | float):
        return USUAL_TTL
    return max(SHORTEST_TTL, float(min(max(ttl_ms, 0), LONGEST_TTL * 1000)) / 1000)
