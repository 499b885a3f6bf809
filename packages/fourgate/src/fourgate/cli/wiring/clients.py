"""The clients, and how each spells an entry."""

from dataclasses import dataclass
from pathlib import Path

from fourgate.core import JsonObject


class Unfit(Exception):
    """Why an entry is left alone. It never quotes a value, which may be a secret."""


@dataclass(frozen=True)
class Client:
    """A program that starts MCP servers from a config file."""

    name: str  # as given to --client
    title: str
    key: str = "mcpServers"
    # How a string takes its value from the client's variable NAME. The first form is written.
    references: tuple[str, ...] = ()
    lists_variables: bool = False  # in `env_vars`, instead
    merges_entries: bool = False  # entries of one name in several files, key by key
    local_type: str = "stdio"
    remote_type: str = "http"

    def reference(self, name: str) -> str:
        return self.references[0].replace("NAME", name)

    def read(self, written: JsonObject) -> JsonObject:
        """An entry in the usual spelling, with `command`, `args` and `env`."""
        return written

    def write(self, entry: JsonObject) -> JsonObject:
        """The reverse of `read`."""
        return entry


class Opencode(Client):
    """Has the arguments in `command`, which is a list, and calls `env` `environment`."""

    SWAPPED = {"environment": "env", "env": "environment"}

    def read(self, written: JsonObject) -> JsonObject:
        entry = self._swapped(written)
        match entry:
            case {"command": [program, *arguments]} if "args" not in entry:
                return entry | {"command": program, "args": arguments}
            case {"command": _}:
                return entry | {"command": None}  # which is refused as no program's name
        return entry

    def write(self, entry: JsonObject) -> JsonObject:
        written = self._swapped(entry)
        if "command" in written:
            written["command"] = [written["command"], *written.pop("args", [])]
        return written

    def _swapped(self, entry: JsonObject) -> JsonObject:
        return {self.SWAPPED.get(key, key): value for key, value in entry.items()}


CLAUDE_DESKTOP = Client("claude-desktop", "Claude Desktop")
# Without the empty default, an unset variable would arrive as the reference's own text.
CLAUDE_CODE = Client("claude-code", "Claude Code", references=("${NAME:-}", "${NAME}"))
CURSOR = Client("cursor", "Cursor", references=("${env:NAME}",))
VSCODE = Client("vscode", "VS Code", "servers", references=("${env:NAME}",))
CODEX = Client("codex", "Codex", "mcp_servers", lists_variables=True, merges_entries=True)
GEMINI = Client("gemini", "Gemini CLI", references=("${NAME}", "$NAME"))
OPENCODE = Opencode(
    "opencode",
    "opencode",
    "mcp",
    references=("{env:NAME}",),
    merges_entries=True,
    local_type="local",
    remote_type="remote",
)
UNKNOWN = Client("unknown", "an unknown client")
CLIENTS = {
    client.name: client
    for client in (CLAUDE_DESKTOP, CLAUDE_CODE, CURSOR, VSCODE, CODEX, GEMINI, OPENCODE)
}
DESKTOP_FILE = "claude_desktop_config.json"


def recognise(path: Path, document: JsonObject) -> Client:
    """The client that a file's name, folder or keys point to."""
    signs = {
        CODEX: path.suffix.lower() == ".toml",
        CLAUDE_DESKTOP: path.name == DESKTOP_FILE,
        CURSOR: path.parent.name == ".cursor",
        GEMINI: path.parent.name == ".gemini",
        CLAUDE_CODE: path.name in (".claude.json", ".mcp.json") or "projects" in document,
        VSCODE: "servers" in document and "mcpServers" not in document,
        OPENCODE: path.stem == "opencode" or "opencode" in str(document.get("$schema")),
    }
    return next((client for client, found in signs.items() if found), UNKNOWN)
