"""Arguments that prove a break."""

from fourgate.core.documents import JsonObject
from fourgate.core.drift.kinds import Change


def witness(old: JsonObject | None, new: JsonObject | None, change: Change) -> JsonObject | None:
    return None
