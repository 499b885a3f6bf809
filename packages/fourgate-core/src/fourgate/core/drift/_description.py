"""Changes put into lines for a person, for a terminal or for a client's dialog."""

import re
from collections.abc import Iterable, Iterator
from difflib import SequenceMatcher

from fourgate.core._files.json_files import Json, JsonObject
from fourgate.core.drift._kinds import Change, ChangeKind, Risk
from fourgate.core.drift._lines import Line, Span, printable, quoted
from fourgate.core.drift._outline import outline_schema, outline_tool
from fourgate.core.drift._witness.search import witness

# Each search for a witness is bounded, and so must be their number.
MAX_WITNESSES = 25
# Matching words takes quadratic time, so longer texts are shown as replaced whole.
MAX_WORDS_MATCHED = 2000
CONTEXT_WORDS = 8

_NEW_SCHEMAS = (
    ChangeKind.ADDED_OPTIONAL_PARAM,
    ChangeKind.ADDED_REQUIRED_PARAM,
    ChangeKind.OUTPUT_SCHEMA_ADDED,
)


def with_witnesses(
    old: JsonObject | None, new: JsonObject | None, changes: Iterable[Change]
) -> Iterator[tuple[Change, JsonObject | None]]:
    searches = 0
    for change in changes:
        searches += change.kind.risk is Risk.BREAKING
        yield change, witness(old, new, change) if searches <= MAX_WITNESSES else None


def describe(
    old: JsonObject | None, new: JsonObject | None, changes: Iterable[Change]
) -> Iterator[Line]:
    """Each change with what was and what is, and its witness. No new text is cut short."""
    last_witness = None
    for change, arguments in with_witnesses(old, new, changes):
        kind, place = change.kind, ": ".join(filter(None, [change.path, change.detail]))
        heading = f" ({kind.risk}) {printable(place)}".rstrip()
        yield Line(1, (Span(kind.value, kind.risk), Span(heading)))
        if kind is ChangeKind.TOOL_ADDED and isinstance(change.after, dict):
            yield from outline_tool(change.after)
        elif kind in _NEW_SCHEMAS and change.after is not None:
            yield from outline_schema(change.after)
        else:
            yield from describe_values(change.before, change.after)
        if arguments is not None and quoted(arguments) != last_witness:
            last_witness = quoted(arguments)
            yield Line(2, (Span(f"accepted before, rejected now: {last_witness}", "aside"),))


def describe_values(before: Json, after: Json) -> Iterator[Line]:
    """Two texts as one, with the words that changed marked. Other values one above the other."""
    if isinstance(before, dict) and isinstance(after, dict) and len(before) == len(after) == 1:
        [(key, was)], [(other_key, now)] = before.items(), after.items()
        if key == other_key and isinstance(was, str) and isinstance(now, str) and " " in now:
            yield Line(2, (Span(f"{quoted(key)}: "), *_changed_words(was, now)))
            return
    if isinstance(before, bool) and isinstance(after, bool):
        before, after = quoted(before), quoted(after)
    if before and after and isinstance(before, str) and isinstance(after, str):
        yield Line(2, tuple(_changed_words(before, after)))
        return
    yield from (Line(2, (Span(f"- {text}", "removed"),)) for text in _lines(before))
    yield from (Line(2, (Span(f"+ {text}", "added"),)) for text in _lines(after))


def _lines(value: Json) -> list[str]:
    if isinstance(value, str):
        return [printable(line) for line in value.split("\n") if line]
    return [] if value is None else [quoted(value)]


def _changed_words(before: str, after: str) -> Iterator[Span]:
    """As `git diff --word-diff` writes them, so that they can be told apart without colour."""
    old, new = (re.findall(r"[^ \t\r\n]+", text) for text in (before, after))
    steps = [("replace", 0, len(old), 0, len(new))]
    if max(len(old), len(new)) <= MAX_WORDS_MATCHED:
        matcher = SequenceMatcher(None, old, new, autojunk=len(new) > MAX_WORDS_MATCHED / 4)
        # A text that was mostly rewritten reads better whole than in scraps.
        if matcher.ratio() >= 0.4:
            steps = list(matcher.get_opcodes())
    for place, (operation, old_start, old_end, start, end) in enumerate(steps):
        if place:
            yield Span(" ")
        if operation == "equal":
            yield Span(_words(_context(new[start:end], place > 0, place < len(steps) - 1)))
            continue
        if old_start < old_end:
            yield Span(f"[-{_words(old[old_start:old_end])}-]", "removed")
        if start < end:
            yield Span(f"{{+{_words(new[start:end])}+}}", "added")


def _context(words: list[str], follows_change: bool, precedes_change: bool) -> list[str]:
    """Of a long run of unchanged words, only those next to a change."""
    if len(words) <= 3 * CONTEXT_WORDS:
        return words
    head = words[:CONTEXT_WORDS] if follows_change else []
    return [*head, "...", *(words[-CONTEXT_WORDS:] if precedes_change else [])]


def _words(words: list[str]) -> str:
    # A server must not be able to write the marks itself, and pass new words off as removed.
    return re.sub(r"\[(?=-)|-(?=\])|\{(?=\+)|\+(?=\})", r"\g<0>\\", printable(" ".join(words)))
