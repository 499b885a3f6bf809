"""The session's latest protected calls, since one of them may explain what a later one finds."""

from collections import deque

from fourgate.core.readbacks import EarlierWrite, Resource
from fourgate.proxy._relay.outcome.overlaps import share_a_resource
from fourgate.proxy._relay.outcome.states import Call

MAX_CALLS = 64
MAX_REQUEST_BYTES = 64 * 1024  # so that the history stays small, whatever is written


class History:
    """Keeps each call's resources, arguments and verdict, for `CallContext.earlier_writes`."""

    def __init__(self) -> None:
        self._writes: deque[tuple[set[Resource], EarlierWrite]] = deque(maxlen=MAX_CALLS)

    def add(self, call: Call) -> None:
        if call.turn and call.outcome and len(call.request.frame) <= MAX_REQUEST_BYTES:
            write = EarlierWrite(call.tool, call.arguments, call.outcome, call.turn.contract)
            self._writes.append((call.turn.resources, write))

    def before(self, call: Call) -> list[EarlierWrite]:
        """The calls on the same resources, oldest first. Only a `before` read has use for them."""
        if not (call.turn and call.turn.contract.before):
            return []
        ours = call.turn.resources
        return [write for theirs, write in self._writes if share_a_resource(ours, theirs)]
