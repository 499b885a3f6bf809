"""The checks that `--learn` has found, as items for a review."""

from collections.abc import Iterator
from functools import partial

from fourgate.cli.review.items import Answer, Item
from fourgate.core.drift import Line, Risk, Span, printable, quoted
from fourgate.proxy.learning import LearnedStore, Lesson
from fourgate.proxy.pins import PinStore

_MEANING = (
    "Once approved, its FAIL reaches the model in enforce. The server's own read is weaker "
    "evidence than an independent one."
)


def learned_checks(store: PinStore, key: str) -> Iterator[Item]:
    learned = LearnedStore(key, store.directory)
    for name, lesson in learned.read().tools.items():
        if lesson.stage == "learned":
            yield Item(
                server=printable(key),
                title=f"the check of tool {quoted(name)}",
                summary="learned check",
                meanwhile="verdicts only logged",
                risk=Risk.BENIGN,
                describe=partial(_describe, name, lesson),
                answers={
                    "y": Answer("yes", partial(learned.approve, name, lesson)),
                    "d": Answer("drop it", partial(learned.drop, name)),
                },
            )


def _describe(name: str, lesson: Lesson) -> Iterator[Line]:
    yield Line(0, (Span(printable(name), "title"), Span(f": {printable(lesson.summary())}")))
    yield Line(1, (Span(_MEANING, "aside"),))
