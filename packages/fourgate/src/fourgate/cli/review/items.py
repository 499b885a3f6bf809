"""What a review is made of. Each source of things to approve gives its own as items."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from fourgate.core.drift import Line, Risk


class Answer(NamedTuple):
    """One way to settle an item: its words in the prompt, and what it does."""

    words: str
    act: Callable[[], None]


@dataclass(frozen=True, slots=True)
class Item:
    """One thing that awaits a person. Its texts must be safe to print."""

    server: str
    # Such as: tool "search"
    title: str
    # What sort of thing it is, and what holds until it is approved. The overview counts by these.
    summary: str
    meanwhile: str
    # The worst is shown first.
    risk: Risk
    # Everything that an approval would trust.
    describe: Callable[[], Iterable[Line]]
    # By the letter that is typed. "y" approves; "n", "e", "a" and "q" are the review's own.
    # An item with no answers is only shown.
    answers: Mapping[str, Answer] = field(default_factory=dict)
    # The items of a server that have the same shape are asked about together. None stands alone.
    shape: Hashable = None
