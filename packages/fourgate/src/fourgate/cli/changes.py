"""Printing the description of a change, in colour where there is a terminal."""

from collections.abc import Iterable

from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from fourgate.core.drift import Line, Risk

STYLES = {
    "plain": "",
    "title": "bold",
    "aside": "dim",
    "removed": "red",
    "added": "green",
    Risk.BREAKING: "bold red",
    Risk.DANGEROUS: "bold red",
    Risk.INCONCLUSIVE: "bold yellow",
    Risk.UNPROVEN: "bold cyan",
    Risk.BENIGN: "bold green",
}


def plain_console() -> Console:
    """A console that reads no markup into what it prints, since much of that is a server's."""
    return Console(markup=False, emoji=False, highlight=False)


def echo_lines(lines: Iterable[Line]) -> None:
    """Long lines wrap at their own depth in a terminal, and stay whole in a pipe."""
    console = plain_console()
    for line in lines:
        text = Text.assemble(*((span.text, STYLES[span.role]) for span in line.spans))
        if console.is_terminal:
            console.print(Padding.indent(text, 2 * line.depth))
        else:
            console.print(Text("  " * line.depth) + text, soft_wrap=True)
