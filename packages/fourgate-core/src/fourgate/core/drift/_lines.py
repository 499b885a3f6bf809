"""Lines for a person to read, in which a server's text stays text."""

import json
from typing import Literal, NamedTuple

from fourgate.core._files.json_files import Json
from fourgate.core._files.text import one_line
from fourgate.core.drift._kinds import Risk
from fourgate.core.drift._markers.hidden import reveal


class Span(NamedTuple):
    """A piece of a line, safe to print. Its `role` says how to colour it."""

    text: str
    role: Risk | Literal["plain", "removed", "added", "title", "aside"] = "plain"


class Line(NamedTuple):
    """One line of a description, `depth` levels in."""

    depth: int
    spans: tuple[Span, ...]

    def __str__(self) -> str:
        return "  " * self.depth + "".join(span.text for span in self.spans)


def printable(text: str) -> str:
    """A server's text on one line, with nothing in it hidden."""
    return one_line(reveal(text))


def quoted(value: Json) -> str:
    """A server's value as printable JSON."""
    try:
        return printable(json.dumps(value, ensure_ascii=False))
    except RecursionError:
        return "(nested too deeply to show)"
