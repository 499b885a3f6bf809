"""Where each client keeps its config files."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import click

from fourgate.cli.wiring import documents
from fourgate.cli.wiring.clients import (
    CLAUDE_CODE,
    CLAUDE_DESKTOP,
    CODEX,
    CURSOR,
    DESKTOP_FILE,
    GEMINI,
    OPENCODE,
    VSCODE,
    Client,
)
from fourgate.core import ConfigError

CODEX_PROJECT_FILE = ".codex/config.toml"
OPENCODE_FILES = ("opencode.json", "opencode.jsonc")


class Place(NamedTuple):
    """A config file."""

    client: Client | None  # None if the file itself must tell
    path: Path
    project: Path | None = None  # the folder that it is for, unless it is for every folder


def claude_home() -> Path:
    return _moved("CLAUDE_CONFIG_DIR", Path.home() / ".claude")


def codex_home() -> Path:
    return _moved("CODEX_HOME", Path.home() / ".codex")


def gemini_home() -> Path:
    return _moved("GEMINI_CLI_HOME", Path.home()) / ".gemini"


def known_places() -> Iterator[Place]:
    """Each client's files that apply in the current folder. A later file overrides an earlier."""
    here = Path.cwd()
    above = [*reversed(here.parents), here]
    repository = max((n for n, each in enumerate(above) if _exists(each / ".git")), default=0)
    project_files: dict[Client, tuple[list[Path], Iterable[str]]] = {
        CLAUDE_CODE: (above, [".mcp.json"]),
        CURSOR: ([here], [".cursor/mcp.json"]),
        VSCODE: ([here], [".vscode/mcp.json"]),
        CODEX: (above[repository:], [CODEX_PROJECT_FILE]),
        GEMINI: ([here], [".gemini/settings.json"]),
        OPENCODE: (
            above[repository:],
            [*OPENCODE_FILES, *(f".opencode/{name}" for name in OPENCODE_FILES)],
        ),
    }
    for client, paths in _user_files().items():
        folders, names = project_files.get(client, ([], []))
        places = [Place(client, path) for path in paths]
        places += [Place(client, folder / name, folder) for folder in folders for name in names]
        yield from (place for place in places if _is_file(place.path))


def codex_projects() -> Iterator[Place]:
    """The files of all the projects that Codex knows, wherever they are."""
    with suppress(ConfigError):
        projects = documents.load(codex_home() / "config.toml").value.get("projects")
        for name, _ in sorted(documents.objects_in(projects), key=lambda project: project[0]):
            if _is_file(path := Path(name, CODEX_PROJECT_FILE)):
                yield Place(CODEX, path, Path(name))


def _user_files() -> dict[Client, list[Path]]:
    home, settings = Path.home(), Path(click.get_app_dir("any")).parent
    opencode = _moved("XDG_CONFIG_HOME", home / ".config") / "opencode"
    opencode_folders = [opencode, home / ".opencode", _moved("OPENCODE_CONFIG_DIR", opencode)]
    return {
        CLAUDE_DESKTOP: [
            settings / "Claude" / DESKTOP_FILE,
            *home.glob(f"AppData/Local/Packages/Claude_*/LocalCache/Roaming/Claude/{DESKTOP_FILE}"),
        ],
        CLAUDE_CODE: [_moved("CLAUDE_CONFIG_DIR", home) / ".claude.json"],
        CURSOR: [home / ".cursor/mcp.json"],
        VSCODE: [
            path
            for user in (settings / "Code/User", settings / "Code - Insiders/User")
            for path in (user / "mcp.json", *sorted(user.glob("profiles/*/mcp.json")))
        ],
        CODEX: [codex_home() / "config.toml", *sorted(codex_home().glob("*.config.toml"))],
        GEMINI: [gemini_home() / "settings.json"],
        OPENCODE: [
            opencode / "config.json",
            *(folder / name for folder in opencode_folders for name in OPENCODE_FILES),
            _moved("OPENCODE_CONFIG", opencode / "config.json"),
        ],
    }


def _moved(variable: str, default: Path) -> Path:
    return Path(os.environ.get(variable) or default).absolute()


# Path's own methods raise in a folder that we may not enter.
_exists, _is_file = os.path.exists, os.path.isfile
