"""The command line of a wired entry."""

import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self, TypeAlias

import click

from fourgate.cli.commands import guard
from fourgate.cli.options import guard_options, load_settings
from fourgate.cli.wiring.clients import Unfit
from fourgate.core import FourgateError, JsonObject
from fourgate.proxy import Command, Remote, Settings

Flags: TypeAlias = dict[str, list[str]]  # a switch has no values

# This installation, by its absolute path: a client's PATH is not the shell's. With -E the guard
# ignores the PYTHONPATH and its like that are meant for the server, and still passes them on.
# With -P a project's own `fourgate` folder is not imported in our place.
FOURGATE = [sys.executable, "-E", "-P", "-m", "fourgate"]

REMOTE_FLAGS = ("--url", "--token-env", "--header")

_PROGRAM = re.compile(r"(.*[/\\])?fourgate(\.exe)?", re.IGNORECASE)


class GuardedIndirectly(Unfit):
    """An entry starts the guard through a program such as docker, so its settings are unknown."""


@click.command()
@guard_options
def _guard(**options: Any) -> None:
    """Stands in for `guard`, so that its flags are read here as they are there."""


_SWITCHES = {flag for p in guard.command.params if getattr(p, "is_flag", False) for flag in p.opts}


@dataclass(frozen=True)
class Launch:
    """The guard's flags, and the command of the server behind it."""

    flags: Flags
    server: tuple[str, ...]  # empty for a remote server

    @classmethod
    def of(cls, entry: JsonObject) -> Self | None:
        """How an entry runs the guard, or None if it does not."""
        words = words_of(entry)
        pairs = enumerate(pairwise(words))
        at = next((i for i, (a, b) in pairs if b == "guard" and _PROGRAM.fullmatch(a)), None)
        if at is None:
            return None
        if at and not re.fullmatch("(-[EIP] )*-m", " ".join(words[1:at])):
            raise GuardedIndirectly("it already runs the guard, through another program")
        flags: Flags = {}
        rest = words[at + 2 :]
        while rest and rest[0].startswith("--") and (word := rest.pop(0)) != "--":
            flag, joined, value = word.partition("=")
            values = flags.setdefault(flag, [])
            if flag not in _SWITCHES and (joined or rest):
                values.append(value if joined else rest.pop(0))
        if not (rest or flags.get("--url")) or (rest and "--url" in flags):
            raise Unfit("its guard needs either --url or a command after --")
        return cls(flags, tuple(rest))

    @property
    def label(self) -> str | None:
        return next(reversed(self.flags.get("--server", [])), None)

    @property
    def by_hand(self) -> bool:
        """Whether it lacks the label and the log that `wire` gives."""
        label, logs = self.label or "", self.flags.get("--log", [])
        own_log = any(log.endswith(f"{label}.jsonl") for log in logs)
        return not (own_log and re.search("-[0-9a-f]{8}$", label))

    def only(self, *flags: str) -> Flags:
        return {flag: self.flags[flag] for flag in flags if flag in self.flags}

    @property
    def arguments(self) -> list[str]:
        """All that follows `guard`, with the server last."""
        target = self.only(*REMOTE_FLAGS)
        own = {flag: values for flag, values in self.flags.items() if flag not in target}
        return [*spelled(own | target), *(["--", *self.server] if self.server else [])]

    def words(self) -> list[str]:
        return [*FOURGATE, "guard", *self.arguments]

    @property
    def url(self) -> str:
        """Empty for a local server."""
        return self.flags.get("--url", [""])[-1]

    @property
    def token(self) -> str | None:
        return next(reversed(self.flags.get("--token-env", [])), None)

    @property
    def headers(self) -> dict[str, str]:
        """Each header's variable."""
        return {name: variable.removesuffix("?") for name, variable in self._headers.items()}

    @property
    def _headers(self) -> dict[str, str]:
        return dict(header.partition("=")[::2] for header in self.flags.get("--header", []))

    @property
    def remote(self) -> Remote:
        """Raises ConfigError if the guard would refuse its flags."""
        return Remote(self.url, self.token, self._headers)

    @property
    def remote_variables(self) -> set[str]:
        return {*self.headers.values(), *filter(None, [self.token])}

    def settings(self, environment: Mapping[str, str]) -> Settings:
        """Its contracts and notifications. Raises FourgateError if the guard would not start."""
        flags = self.only("--contracts", "--pack", "--notify")
        try:
            context = _guard.make_context("guard", spelled(flags))
        except click.UsageError as error:
            raise FourgateError(error.format_message()) from error
        target = Command(self.server) if self.server else self.remote
        return load_settings(target, context.params, environment)


def words_of(entry: JsonObject) -> list[str]:
    """The command and its arguments, or nothing for a remote entry."""
    if "command" not in entry:
        return []
    command, arguments = entry["command"], entry.get("args", [])
    if not isinstance(command, str) or not command:
        raise Unfit("its command should be the name of a program")
    if not isinstance(arguments, list) or not all(isinstance(word, str) for word in arguments):
        raise Unfit("its args should be a list of strings")
    if any(re.search(r"[\0\ud800-\udfff]", word) for word in (command, *arguments)):
        raise Unfit("its command holds a null character or a lone surrogate, and cannot be started")
    return [command, *arguments]


def spelled(flags: Flags) -> list[str]:
    words = []
    for flag, values in flags.items():
        words += [word for value in values for word in (flag, value)] or [flag]
    return words
