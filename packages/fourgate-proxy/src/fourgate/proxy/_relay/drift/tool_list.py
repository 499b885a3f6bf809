"""The gate's own listing of the tools: every page, and again when it may be out of date."""

import math
from collections.abc import Callable

from fourgate.core import MIB, Json, Reason
from fourgate.proxy._jsonrpc.mcp import Era, Pages
from fourgate.proxy._jsonrpc.message import Message
from fourgate.proxy._jsonrpc.pending import Request
from fourgate.proxy._relay.state import RelayState

SHORTEST_TTL = 1.0
USUAL_TTL = 30.0
LONGEST_TTL = 300.0
PATIENCE = 10.0
MAX_RESTARTS = 3
MAX_LIST_BYTES = 64 * MIB


class ToolList:
    """Fetches the server's tools for the gate, and knows whether the last list is still fresh."""

    def __init__(
        self,
        state: RelayState,
        on_list: Callable[[list[Json]], None],
        on_fault: Callable[[str], None],
    ) -> None:
        self._state, self._on_list, self._on_fault = state, on_list, on_fault
        self._era: Era | None = None
        self._fresh_until = self._next_unprompted = -math.inf
        self._asked: Request | None = None
        self._pages, self._ttl = Pages(), LONGEST_TTL
        self._overtaken = self._due = False
        self._restarts = self._size = 0
        self.is_slow = False  # the list that is being fetched has outlasted our patience once

    @property
    def is_fresh(self) -> bool:
        return self._state.clock() < self._fresh_until

    @property
    def is_busy(self) -> bool:
        return self._asked is not None

    def refresh(self, era: Era) -> None:
        """List the tools, unless that is under way. One of the two callbacks follows."""
        self._era = era
        if not self.is_busy:
            self._restarts = 0
            self._start()

    def list_changed(self) -> None:
        self._fresh_until, self._overtaken = -math.inf, True
        if self.is_busy or self._due or self._era is None:
            return
        # Spaced out, because a server may announce a change each time it is listed.
        wait = self._next_unprompted - self._state.clock()
        self._due = True
        if wait > 0:
            self._state.later(wait, self._refresh_unprompted)
        else:
            self._refresh_unprompted()

    def _refresh_unprompted(self) -> None:
        self._due, self._next_unprompted = False, self._state.clock() + SHORTEST_TTL
        if self._era and not self.is_fresh:
            self.refresh(self._era)

    def _start(self) -> None:
        self._pages, self._ttl, self._overtaken = Pages(), LONGEST_TTL, False
        self._size, self.is_slow = 0, False
        self._ask()

    def _ask(self) -> None:
        def on_reply(reply: Message) -> None:
            if self._asked is request:
                self._take_page(reply)

        def on_lost(reason: Reason) -> None:
            if self._asked is request:
                self._fail(request.fault or "no readable answer to tools/list came from the server")

        def on_timeout() -> None:
            if self._asked is not request:
                return
            if self._state.server_owes_client:
                # A server that does one thing at a time is not at fault for being busy.
                self._state.later(PATIENCE, on_timeout)
                self.is_slow = True
            else:
                self._state.asked_of_server.cancel(request.id)
                self._fail(f"the server did not list its tools within {PATIENCE:.0f} seconds")

        era, params = self._era or Era(), self._pages.params
        self._asked = request = self._state.ask_server(era, "tools/list", params, on_reply, on_lost)
        self._state.later(PATIENCE, on_timeout)

    def _take_page(self, reply: Message) -> None:
        self._size += len(reply.frame)
        if self._size > MAX_LIST_BYTES:
            self._fail(f"the server's list of tools is over {MAX_LIST_BYTES // MIB} MiB")
            return
        try:
            self._pages.add(reply.result)
        except ValueError as error:
            self._fail(str(error))
            return
        self._ttl = min(self._ttl, _seconds(reply.result.get("ttlMs")))
        if self._pages.cursor:
            self._ask()
        elif self._overtaken and self._restarts < MAX_RESTARTS:
            self._restarts += 1
            self._start()
        else:
            self._asked = None
            self._fresh_until = -math.inf if self._overtaken else self._state.clock() + self._ttl
            self._on_list(self._pages.tools)

    def _fail(self, fault: str) -> None:
        self._asked, self._fresh_until = None, -math.inf
        self._on_fault(fault)


def _seconds(ttl_ms: Json) -> float:
    if type(ttl_ms) not in (int, float):
        return USUAL_TTL
    return max(SHORTEST_TTL, float(min(max(ttl_ms, 0), LONGEST_TTL * 1000)) / 1000)
