"""A contract's `verifier` key: a program that gives the verdict."""

import os
import re
from itertools import dropwhile
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field, ValidationInfo

from fourgate.core._files.models import Spec, Variable, fault

# The longest that a reply may wait for its check.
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
