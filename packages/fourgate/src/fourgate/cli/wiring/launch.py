"""The command line of a wired entry."""

import re
import shutil
import sys
import sysconfig
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self, TypeAlias

import click

from fourgate.cli.options import guard_options, load_settings
from fourgate.cli.wiring.clients import Unfit, expanded
from fourgate.core import FourgateError, JsonObject
from fourgate.proxy import Command, Remote, Target

Flags: TypeAlias = dict[str, list[str]]  # a switch has no values

_FOURGATE = re.compile(r"(.*[/\\])?fourgate(\.exe)?", re.IGNORECASE)


@click.command()
@guard_options
def _guard(**options: Any) -> None:
    """Stands in for `guard`, so that its flags are read here as they are there."""


_SWITCHES = {flag for p in _guard.params if getattr(p, "is_flag", False) for flag in p.opts}


@dataclass(frozen=True)
class Launch:
    flags: Flags
    server: tuple[str, ...]  # empty for a remote server

    @classmethod
    def of(cls, entry: JsonObject) -> Self | None:
        """How an entry runs the guard, or None if it does not."""
        words = words_of(entry)
        pairs = enumerate(pairwise(words))
        at = next((i for i, (a, b) in pairs if b == "guard" and _FOURGATE.fullmatch(a)), None)
        if at is None:
            return None
        if at and words[1:at] not in (["-m"], ["-P", "-m"]):
            raise Unfit("it already runs the guard, through another program")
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

    def words(self) -> list[str]:
        server = ["--", *self.server] if self.server else []
        return [*_fourgate(), "guard", *spelled(self.flags), *server]

    @property
    def token(self) -> str | None:
        return next(reversed(self.flags.get("--token-env", [])), None)

    @property
    def headers(self) -> dict[str, str]:
        """Each header's variable."""
        return dict(header.partition("=")[::2] for header in self.flags.get("--header", []))

    @property
    def remote_variables(self) -> set[str]:
        return {*self.headers.values(), *filter(None, [self.token])}

    def credentials(self, environment: Mapping[str, str]) -> set[str]:
        """The variables of its read-backs. Raises FourgateError if the guard would not start."""
        try:
            context = _guard.make_context("guard", spelled(self.only("--contracts", "--pack")))
        except click.UsageError as error:
            raise FourgateError(error.format_message()) from error
        target: Target
        if self.server:
            target = Command(tuple(map(expanded, self.server)))
        else:
            target = Remote(self.flags["--url"][-1], self.token, self.headers)
        return load_settings(target, context.params, environment).credentials


def words_of(entry: JsonObject) -> list[str]:
    """The command and its arguments, or nothing for a remote entry."""
    if "command" not in entry:
        return []
    command, arguments = entry["command"], entry.get("args", [])
    if not isinstance(command, str) or not command:
        raise Unfit("its command should be the name of a program")
    if not isinstance(arguments, list) or not all(isinstance(word, str) for word in arguments):
        raise Unfit("its args should be a list of strings")
    return [command, *arguments]


def spelled(flags: Flags) -> list[str]:
    words = []
    for flag, values in flags.items():
        words += [word for value in values for word in (flag, value)] or [flag]
    return words


def _fourgate() -> list[str]:
    """This installation by its absolute path, since a client's PATH is not the shell's."""
    script = shutil.which("fourgate", path=sysconfig.get_path("scripts"))
    # -P keeps a project's own `fourgate` folder from being imported in its place.
    return [script] if script else [sys.executable, "-P", "-m", "fourgate"]
