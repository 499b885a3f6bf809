"""The variables that an entry gives its program, as far as they can be known without the client."""

import os
import re
from contextlib import suppress
from pathlib import Path

from fourgate.cli.wiring.clients import Unfit
from fourgate.core import JsonObject

# What VS Code asks the user for when it starts the server.
INPUT = re.compile(r"\$\{input:[^{}]+\}")
_REFERENCE = re.compile(r"(?:\$\{(?:env:)?|\{env:)(\w+)(?::-([^${}]*))?\}")


def expanded(text: str, folder: Path, **more: str) -> str:
    """A value as a client that works in `folder` would fill it in. What is not known stays."""
    known = {**os.environ, "workspaceFolder": str(folder), "userHome": str(Path.home()), **more}
    return _REFERENCE.sub(lambda found: known.get(found[1]) or found[2] or found[0], text)


def is_unfilled(text: str) -> bool:
    """Whether an expanded value is still nothing but a reference."""
    return bool(_REFERENCE.fullmatch(text))


def variables_of(entry: JsonObject, folder: Path) -> dict[str, str]:
    """The values that an entry sets or passes on. Its `env` overrides its `envFile`."""
    if any(not name or "=" in name or "\0" in name for name in names_in(entry)):
        raise Unfit("its env holds a name that no variable can have")
    given = {name: f"${{{name}}}" for name in names_in(entry)} | entry.get("env", {})
    own = {name: expanded(str(value), folder) for name, value in given.items()}
    return from_env_file(entry, folder) | own


def from_env_file(entry: JsonObject, folder: Path) -> dict[str, str]:
    if isinstance(name := entry.get("envFile"), str):
        from dotenv import dotenv_values

        with suppress(OSError, ValueError):  # the client will say what is wrong with the file
            path = folder / expanded(name, folder)
            values = dotenv_values(path, interpolate=False, encoding="utf-8-sig")
            return {name: value for name, value in values.items() if value is not None}
    return {}


def names_in(entry: JsonObject) -> set[str]:
    """The variables that the entry itself names."""
    env, listed = entry.get("env", {}), entry.get("env_vars", [])
    if not isinstance(env, dict) or not isinstance(listed, list):
        raise Unfit("its env should be an object, and its env_vars a list")
    return {*env, *(str(item.get("name") if isinstance(item, dict) else item) for item in listed)}
