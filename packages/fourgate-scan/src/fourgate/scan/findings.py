"""What doctor and preflight have to say."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, TypeAlias

from fourgate.core import one_line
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


def findings(topic: str, notes: Iterable[Note], redactor: Redactor) -> list[Finding]:
    def shown(text: str) -> str:
        return one_line(redactor.text(text, MAX_MESSAGE))

    return [Finding(shown(topic), n.level, shown(n.message), shown(n.mend)) for n in notes]
