"""Rows of labelled text for a terminal. Whatever a server or a record holds stays text."""

import shutil
import textwrap
import time
from pathlib import Path

import click

from fourgate.core.files import one_line

LABEL_WIDTH = 12
MAX_WIDTH = 100


def echo_row(label: str, text: str, colour: str | None = None, *, indent: int = 4) -> None:
    """A row of prose, wrapped to the terminal."""
    width = min(shutil.get_terminal_size().columns, MAX_WIDTH) - indent - LABEL_WIDTH
    lines = textwrap.wrap(
        one_line(text), max(width, 20), break_long_words=False, break_on_hyphens=False
    )
    echo_whole(label, lines, colour, indent=indent)


def echo_whole(label: str, lines: list[str], colour: str | None = None, *, indent: int = 4) -> None:
    """Lines that a person may want to copy, and that are therefore not wrapped."""
    for number, line in enumerate(lines):
        head = click.style(f"{'' if number else label:<{LABEL_WIDTH}}", fg=colour)
        click.echo(f"{' ' * indent}{head}{one_line(line)}")


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def ago(timestamp: float) -> str:
    seconds = time.time() - timestamp
    for length, unit in [(24 * 3600, "day"), (3600, "hour"), (60, "minute")]:
        if seconds >= length:
            return f"{counted(int(seconds // length), unit)} ago"
    return "just now"


def short_path(path: Path) -> str:
    for folder, name in [(Path.home(), "~"), (Path.cwd(), ".")]:
        if path.is_relative_to(folder):
            return str(Path(name, path.relative_to(folder)))
    return str(path)
