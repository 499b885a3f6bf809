"""What doctor and preflight have to say."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, TypeAlias

from fourgate.core import FourgateError
from fourgate.core.files import one_line
from fourgate.proxy import Command, ServerNotStarted, Target
from fourgate.scan.redaction import Redactor

Level: TypeAlias = Literal["OK", "INFO", "SKIP", "WARN", "FAIL"]
MAX_MESSAGE = 1000


@dataclass(frozen=True, slots=True)
class Note:
    level: Level
    message: str
    mend: str = ""  # for each WARN and FAIL


@dataclass(frozen=True, slots=True)
class Finding:
    """A note under its topic, redacted and safe to print."""

    topic: str
    level: Level
    message: str
    mend: str


def server_fault(error: FourgateError, target: Target) -> Note:
    if not isinstance(target, Command):
        mend = "Check the server's address, and the variables that hold its credentials."
    elif isinstance(error, ServerNotStarted):
        mend = "Install it, or give its full path."
    else:
        mend = "Run the server's command by hand, in this environment, and mend what it reports."
    return Note("FAIL", str(error), mend)


def findings(topic: str, notes: Iterable[Note], redactor: Redactor) -> list[Finding]:
    def shown(text: str) -> str:
        return one_line(redactor.text(text, MAX_MESSAGE))

    return [Finding(shown(topic), n.level, shown(n.message), shown(n.mend)) for n in notes]
