"""One server as the learner knows it during a session: its reads, its limits and its ids."""

import asyncio
import time
from collections import deque
from collections.abc import Awaitable, Callable
from typing import TypeAlias

from fourgate.core import FourgateError, JsonObject, Reason
from fourgate.core.files import MIB
from fourgate.core.readbacks import Doubt
from fourgate.proxy._jsonrpc.message import object_at
from fourgate.proxy.learning._answers import Answer
from fourgate.proxy.learning._formats import LearnedFile, Read
from fourgate.proxy.learning._reads import Reply
from fourgate.proxy.learning._store import LearnedStore
from fourgate.proxy.learning._writes import Write

# Gives the whole JSON-RPC response. It is empty if the call cannot be made.
CallTool: TypeAlias = Callable[[str, JsonObject], Awaitable[JsonObject]]

READ_SECONDS = 3.0
PAUSE_SECONDS = 1.0  # before a read is repeated
LONGEST_ANSWER = 4 * MIB
MAX_READS_AT_ONCE = 8
MAX_IDS_KEPT, MAX_VALUES_KEPT = 2000, 1000
FIRST_BACK_OFF_SECONDS, LONGEST_BACK_OFF_SECONDS = 60.0, 3600.0


class Server:
    """What all the writes of one session share. With no `store`, nothing is saved."""

    def __init__(
        self, call_tool: CallTool, store: LearnedStore | None, warn: Callable[[str], None]
    ) -> None:
        self.queue_is_long = False  # the last delayed write was never seen to land
        self._call_tool, self._store, self._warn = call_tool, store, warn
        self._room = asyncio.Semaphore(MAX_READS_AT_ONCE)
        self._sent_by_record: dict[str, frozenset[int]] = {}
        # The hashes of values that a write took, and that its read did not give back.
        self.rewritten: deque[int] = deque(maxlen=MAX_IDS_KEPT)
        # The hashes of values that were added when they stood there already. Some reads list
        # such twins once, and then look the same after one of them is deleted.
        self.twins: deque[int] = deque(maxlen=MAX_IDS_KEPT)
        self.last_replies: dict[str, Reply] = {}  # of each write whose reply names a new entry
        self._back_off = FIRST_BACK_OFF_SECONDS
        self._quiet_until = 0.0

    @property
    def is_backing_off(self) -> bool:
        return time.monotonic() < self._quiet_until

    @property
    def can_learn(self) -> bool:
        """Whether to search. What cannot be saved would be searched for again without end."""
        return self._store is not None and not self.is_backing_off

    def heed(self, answer: Answer) -> None:
        """If the server says to slow down, read nothing for a while: twice as long each time."""
        if answer.says_slow_down and not self.is_backing_off:
            self._quiet_until = time.monotonic() + self._back_off
            self._back_off = min(2 * self._back_off, LONGEST_BACK_OFF_SECONDS)

    async def read(self, tool: str, arguments: JsonObject) -> Answer:
        """Raises Doubt if there is no answer."""
        if self.is_backing_off:
            raise Doubt(Reason.READBACK_RATE_LIMITED)
        try:
            async with asyncio.timeout(READ_SECONDS), self._room:
                response = await self._call_tool(tool, arguments)
        except TimeoutError:
            raise Doubt(Reason.READBACK_TIMEOUT) from None
        result = object_at(response, "result")
        if not response or "task" in result or result.get("resultType", "complete") != "complete":
            raise Doubt(Reason.READBACK_TOOL_FAILED)
        self.heed(answer := Answer(response))
        if answer.says_slow_down:
            raise Doubt(Reason.READBACK_RATE_LIMITED)
        if len(answer.text) > LONGEST_ANSWER:
            raise Doubt(Reason.READBACK_TOO_LARGE)
        return answer

    def sent_earlier(
        self, read: Read, arguments: JsonObject, write: Write
    ) -> frozenset[int] | None:
        """The values of the earlier calls whose reply named this record. This call joins them."""
        if not read.needs_reply:
            return None
        record = f"{read.tool} {arguments}"
        earlier = self._sent_by_record.pop(record, None)
        sent = frozenset(hash(value.data) for value in write.values[:MAX_VALUES_KEPT])
        has_room = earlier is not None and len(earlier) < MAX_VALUES_KEPT
        self._sent_by_record[record] = sent.union(earlier or ()) if has_room else sent
        if len(self._sent_by_record) > MAX_IDS_KEPT:
            del self._sent_by_record[next(iter(self._sent_by_record))]
        return earlier

    async def save(self, change: Callable[[LearnedFile], LearnedFile]) -> None:
        try:
            if self._store:
                await asyncio.to_thread(self._store.edit, change)
        except FourgateError as error:
            self._store = None
            self._warn(f"{error} Nothing more is learned in this session.")
