"""Where each client keeps its servers, and how it spells an entry."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import click

from fourgate.core import JsonObject


class Unfit(Exception):
    """Why an entry is left alone. It never quotes a value, which may be a secret."""


@dataclass(frozen=True)
class Client:
    title: str
    key: str = "mcpServers"
    # How a string takes its value from the client's variable NAME. The first form is written.
    references: tuple[str, ...] = ()
    lists_variables: bool = False  # in `env_vars`, instead

    def reference(self, name: str) -> str:
        return self.references[0].replace("NAME", name)


CODEX = Client("Codex", "mcp_servers", lists_variables=True)
GEMINI = Client("Gemini CLI", references=("${NAME}", "$NAME"))
UNKNOWN = Client("an unknown client")
CLIENTS = {
    "claude-desktop": Client("Claude Desktop"),
    # Without the empty default, an unset variable would arrive as the reference's own text.
    "claude-code": Client("Claude Code", references=("${NAME:-}", "${NAME}")),
    "cursor": Client("Cursor", references=("${env:NAME}",)),
    "vscode": Client("VS Code", "servers", references=("${env:NAME}",)),
    "codex": CODEX,
    "gemini": GEMINI,
}
DESKTOP_FILE = "claude_desktop_config.json"


def known_files() -> Iterator[tuple[Client, Path]]:
    """The user's config files, and those of the project in the current folder."""
    home, here = Path.home(), Path.cwd()
    settings = Path(click.get_app_dir("any")).parent

    def moved(variable: str, default: Path) -> Path:
        return Path(os.environ.get(variable) or default)

    places = {
        "claude-desktop": [
            settings / "Claude" / DESKTOP_FILE,
            *home.glob(f"AppData/Local/Packages/Claude_*/LocalCache/Roaming/Claude/{DESKTOP_FILE}"),
        ],
        "claude-code": [moved("CLAUDE_CONFIG_DIR", home) / ".claude.json", here / ".mcp.json"],
        "cursor": [home / ".cursor/mcp.json", here / ".cursor/mcp.json"],
        "vscode": [
            settings / "Code/User/mcp.json",
            *sorted(settings.glob("Code/User/profiles/*/mcp.json")),
            here / ".vscode/mcp.json",
        ],
        "codex": [
            moved("CODEX_HOME", home / ".codex") / "config.toml",
            here / ".codex/config.toml",
        ],
        "gemini": [home / ".gemini/settings.json", here / ".gemini/settings.json"],
    }
    for name, paths in places.items():
        yield from ((CLIENTS[name], path) for path in paths if os.path.isfile(path))  # noqa: PTH113


def recognise(path: Path, document: JsonObject) -> Client:
    """The client that a file's name, folder or keys point to."""
    signs = {
        "codex": path.suffix.lower() == ".toml",
        "claude-desktop": path.name == DESKTOP_FILE,
        "cursor": path.parent.name == ".cursor",
        "gemini": path.parent.name == ".gemini",
        "claude-code": path.name in (".claude.json", ".mcp.json") or "projects" in document,
        "vscode": "servers" in document and "mcpServers" not in document,
    }
    return next((CLIENTS[name] for name, found in signs.items() if found), UNKNOWN)


def expanded(text: str) -> str:
    """A value as a client would fill it in, as far as that can be known here."""
    known = {**os.environ, "workspaceFolder": str(Path.cwd()), "userHome": str(Path.home())}
    reference = r"\$\{(?:env:)?(\w+)(?::-([^${}]*))?\}"
    return re.sub(reference, lambda found: known.get(found[1]) or found[2] or found[0], text)
