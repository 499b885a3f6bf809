"""What a connection to any SQL database offers."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Protocol, TypeAlias

from fourgate.core import Reason
from fourgate.core.readbacks import LastingDoubt

Row: TypeAlias = tuple[Any, ...]

MAX_TEXT = 32 * 1024 * 1024


class Answer(NamedTuple):
    """The names of a query's columns, and its rows."""

    columns: list[str]
    rows: list[Row]


class Reader(Protocol):
    """Runs queries that only read, until a deadline. It blocks, so use it in a thread."""

    def query(self, sql: str, bound: Sequence[Any], max_rows: int) -> Answer:
        """Raises Doubt if the query fails, or its answer is too large."""


def within_bounds(rows: Iterable[Row], max_rows: int) -> list[Row]:
    """The rows, fetched one at a time so that a large answer is refused before it is in memory."""
    taken: list[Row] = []
    text = 0
    for row in rows:
        taken.append(row)
        text += sum([len(value) for value in row if isinstance(value, str | bytes)])
        if len(taken) > max_rows or text > MAX_TEXT:
            raise LastingDoubt(Reason.READBACK_TOO_LARGE)
    return taken
