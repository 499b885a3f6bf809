"""The ways to read a write back."""

import os
import re
from itertools import dropwhile
from pathlib import Path
from typing import Annotated, Literal, TypeAlias, get_args

from pydantic import AfterValidator, Field, RootModel, ValidationInfo, WithJsonSchema

from fourgate.core.http_readbacks import GithubIssueReadback, HttpReadback
from fourgate.core.search_readbacks import FileReadback, McpReadback, SqlReadback
from fourgate.core.spec import Spec, Variable, fault, load_document

MAX_DELAY_MS = 2000

_PYTHON = re.compile(r"\{python\}|(.*[/\\])?(py|python[\d.]*)(\.exe)?")


def _existing_folder(path: str, info: ValidationInfo) -> str:
    folder = Path(info.context or Path.cwd(), path)
    if not os.path.isdir(folder):  # noqa: PTH112 (Path.is_dir raises on an overlong name)
        raise fault("", f"{folder} is not a folder.")
    return str(folder)


class VerifierCommand(Spec):
    """A program that gets the extracted values and answers with a verdict."""

    command: Annotated[list[str], Field(min_length=1)]
    timeout_ms: Annotated[int, Field(ge=1, le=MAX_DELAY_MS)]
    cwd: Annotated[str, AfterValidator(_existing_folder)] | None = None
    secret_env: list[Variable] = []

    @property
    def fields(self) -> set[str]:
        """A command is given every value, and names none."""
        return set()

    @property
    def credentials(self) -> list[str]:
        return self.secret_env

    @property
    def readback_file(self) -> Path | None:
        """The file given to `python -m fourgate.verify_http`, if that is the command."""
        python, *words = self.command
        words = list(dropwhile(lambda word: word.startswith("-"), words))
        if not _PYTHON.fullmatch(python) or words[:1] != ["fourgate.verify_http"]:
            return None
        if len(words) != 2:
            raise ValueError("fourgate.verify_http takes one argument, the read-back file.")
        return Path(self.cwd or "", words[1])


class CommandReadback(VerifierCommand):
    """A verifier command, written as a read-back."""

    type: Literal["command"]
    timeout_ms: Annotated[int, Field(ge=1, le=MAX_DELAY_MS)] = MAX_DELAY_MS


Readback: TypeAlias = Annotated[
    HttpReadback | GithubIssueReadback | FileReadback | SqlReadback | McpReadback | CommandReadback,
    Field(discriminator="type"),
]
Check: TypeAlias = Readback | VerifierCommand

# A read-back as a contract's `before` and `also` write it: only the keys that differ.
Variant: TypeAlias = Annotated[Readback, WithJsonSchema({"type": "object"})]


# RootModel[Readback] would build its schema on import, and so on every start.
class ReadbackFile(RootModel, defer_build=True):  # type: ignore[type-arg]
    """readback.json"""

    root: Readback


def build_readbacks() -> None:
    """Build each type once. Left unbuilt, pydantic builds it anew in each model that holds it."""
    for model in get_args(get_args(Readback)[0]):
        model.model_rebuild()


def load_readback(path: Path | str) -> Readback:
    return load_document(Path(path), ReadbackFile).root
