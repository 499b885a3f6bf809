"""The dialogue of a review: an overview, and then one question for each item or group."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable

from rich.prompt import Prompt
from rich.table import Table
from rich.text import Text

from fourgate.cli.changes import STYLES, echo_lines, plain_console
from fourgate.cli.review.items import Item
from fourgate.core.drift import Line, Span


class Review:
    """Takes a person through the items, worst first. Each answer takes effect at once."""

    def __init__(self, items: Iterable[Item]) -> None:
        self._items = sorted(items, key=lambda item: -item.risk.rank)
        self._console = plain_console()
        groups: dict[Hashable, list[Item]] = defaultdict(list)
        for item in self._items:
            groups[item.server, id(item) if item.shape is None else item.shape].append(item)
        self._queue = list(groups.values())
        self._asked = self._settled = 0

    def run(self) -> int:
        """Returns how many items still await a person."""
        self._console.print(self._overview())
        try:
            while self._queue:
                self._ask_about(self._queue.pop(0))
        except (KeyboardInterrupt, EOFError):
            self._console.print()
        left = len(self._items) - self._settled
        self._console.print(f"\n{self._settled} approved, {left} left to review.", style="bold")
        return left

    def _overview(self) -> Table:
        table = Table(box=None, header_style="bold underline", pad_edge=False)
        for heading in ("server", "count", "change", "until approved"):
            table.add_column(heading, justify="right" if heading == "count" else "left")
        counts = Counter((i.server, i.summary, i.risk, i.meanwhile) for i in self._items)
        for (server, summary, risk, meanwhile), count in counts.items():
            table.add_row(server, str(count), Text(summary, STYLES[risk]), meanwhile)
        return table

    def _ask_about(self, group: list[Item]) -> None:
        self._show(group)
        letters = [letter for letter in group[0].answers if all(letter in i.answers for i in group)]
        if not letters:
            self._console.print("This cannot be approved as it is.", style="dim")
            return
        mixed = len({item.answers["y"].words for item in group}) > 1
        choices = {letter: "yes" if mixed else group[0].answers[letter].words for letter in letters}
        choices["n"] = "not now"
        if len(group) > 1:
            choices["e"] = "each in turn"
        if others := [g for g in self._queue if g[0].server == group[0].server and g[0].answers]:
            choices["a"] = "show all the rest"
        match letter := self._prompt(len(group), choices | {"q": "quit"}):
            case "q":
                self._queue.clear()
            case "e":
                self._queue[:0] = [[item] for item in group]
            case "a":
                self._queue = [each for each in self._queue if each not in others]
                self._queue.insert(0, [item for each in (group, *others) for item in each])
            case _ if letter in letters:
                for item in group:
                    item.answers[letter].act()
                    self._settled += 1

    def _show(self, group: list[Item]) -> None:
        """What all the items share is shown once, and so are items that read alike."""
        self._asked += 1
        progress = f"{self._asked} of {self._asked + len(self._queue)}"
        self._console.print()
        self._console.rule(
            Text(f"{group[0].server}, {progress}", "bold"), align="left", style="dim"
        )
        described = [_changes_of(item) for item in group]
        shared = set(described[0]).intersection(*described)
        titles: dict[tuple[Line, ...], list[str]] = defaultdict(list)
        for item, changes in zip(group, described, strict=True):
            own = (line for change in changes if change not in shared for line in change)
            titles[tuple(own)].append(item.title)
        if shared:
            common = (line for change in described[0] if change in shared for line in change)
            _echo_under([item.title for item in group], common)
        for lines, alike in titles.items():
            if lines or not shared:
                _echo_under(alike, lines)

    def _prompt(self, count: int, choices: dict[str, str]) -> str:
        legend = Text("  ").join(Text.assemble((k, "bold"), f" {v}") for k, v in choices.items())
        self._console.print(legend, style="dim")
        return Prompt.ask(
            Text(f"Approve these {count}?" if count > 1 else "Approve?", "bold"),
            console=self._console,
            choices=list(choices),
            default="n",
            case_sensitive=False,
            show_choices=False,
        )


def _changes_of(item: Item) -> list[tuple[Line, ...]]:
    """The item's description, cut before each heading."""
    changes: list[list[Line]] = []
    for line in item.describe():
        if line.depth <= 1 or not changes:
            changes.append([])
        changes[-1].append(line)
    return list(map(tuple, changes))


def _echo_under(titles: list[str], lines: Iterable[Line]) -> None:
    echo_lines([Line(0, (Span(", ".join(titles), "title"),)), *lines])
