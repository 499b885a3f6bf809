"""Clients' config files in a scratch home, and the commands that read and edit them."""

import json
import os
import re
import tomllib
from pathlib import Path

import click
from click.testing import CliRunner

from fourgate.cli import main, signin
from fourgate.cli.agent_shell import AGENT_VARIABLES
from fourgate.cli.wiring import jsonc
from fourgate.core import FourgateError
from fourgate.core.files import is_loopback
from support.notifications import Desktop
from support.rig import Guard

CURSOR, CODEX, VSCODE = ".cursor/mcp.json", ".codex/config.toml", ".vscode/mcp.json"
GEMINI, URL = ".gemini/settings.json", "https://mcp.example.com/planted-path"
# No output may show a word that holds "planted".
JSON = """{
  // planted-comment stays
  "KEY": {
    "files": {
      "command": "npx", // pinned
      "args": [
        // the package
        "-y", "server@1", "--token=planted-argument",
        "C:\\\\Users\\/zoë"
      ],
      "env": {"WRITE_TOKEN": "planted-value"},
    },
    /* no arguments */
    "time": {"command": "mcp-time"}
  }
}
"""
TOML = """model = "o3"  # planted-comment stays

[mcp_servers.files]
command = 'npx'  # pinned
args = [
  # the package
  "-y", "server@1", "--token=planted-argument",
  'C:\\Users/zoë',
]

[mcp_servers.files.env]
WRITE_TOKEN = "planted-value"

[mcp_servers.time]
command = "mcp-time"

[projects."/srv/app"]
trust_level = "trusted"
"""

MOVERS = [
    "XDG_CONFIG_HOME",
    "CODEX_HOME",
    "CLAUDE_CONFIG_DIR",
    "GEMINI_CLI_HOME",
    "OPENCODE_CONFIG",
    "OPENCODE_CONFIG_DIR",
]


def move_home(folder, monkeypatch):
    """Make `folder`/home the home, and `folder`/project the current folder.

    A wired guard notifies the desktop, so this also puts a stand-in there, and gives it.
    """
    desktop = Desktop(folder / "desktop")
    monkeypatch.setenv("PATH", str(desktop.folder), prepend=os.pathsep)
    for name in [*MOVERS, *AGENT_VARIABLES]:
        monkeypatch.delenv(name, raising=False)
    for name in ("HOME", "USERPROFILE", "APPDATA"):
        monkeypatch.setenv(name, str(folder / "home"))
    real_sign_in = signin.sign_in

    def sign_in_on_loopback(remote, **options):
        if not is_loopback(remote.url):
            raise FourgateError("no test contacts that host.")
        return real_sign_in(remote, **options)

    monkeypatch.setattr(signin, "sign_in", sign_in_on_loopback)
    (folder / "project").mkdir()
    monkeypatch.chdir(folder / "project")
    return desktop


def key_of(place):
    return "servers" if re.search("vscode|Code", str(place)) else "mcpServers"


def sample(place):
    return TOML if place.endswith(".toml") else JSON.replace("KEY", key_of(place))


def config(place, content=None):
    if isinstance(content, dict):
        content = json.dumps({key_of(place): content}, indent=2)
    content = sample(place) if content is None else content
    settings = str(Path(click.get_app_dir("any")).parent)
    path = Path(place.replace("SETTINGS", settings)).expanduser()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def servers(path, encoding="utf-8"):
    text = path.read_text(encoding).removeprefix("\ufeff")
    if path.suffix == ".toml":
        return tomllib.loads(text)["mcp_servers"]
    return jsonc.parse(text).value[key_of(path)]


def flag(entry, name):
    return entry["args"][entry["args"].index(name) + 1] if name in entry["args"] else None


def fourgate(*given, status=0, answer=None):
    result = CliRunner().invoke(main, [*map(str, given)], input=answer, catch_exceptions=False)
    assert result.exit_code == status, result.output
    assert "planted" not in result.output
    return result.output


def wire(*given, **options):
    return fourgate("wire", "--yes", *given, **options)


def unwire(*given, **options):
    return fourgate("unwire", "--yes", *given, **options)


def edit(path, old, new):
    assert old.encode() in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(old.encode(), new.encode()))


def put(place, value):
    """A JSON file that holds exactly `value`."""
    return config(str(place), json.dumps(value, indent=2))


def words(entry):
    return [entry["command"], *entry["args"]]


def start(rig, entry):
    """A client of a wired entry, which has listed its tools."""
    command, env = words(entry), entry.get("env", {})
    if command[1] == "-E" and not any(name.startswith("PYTHON") for name in env):
        del command[1]  # it would keep the tests' timers from the guard
    guard = Guard(command, rig.folder, stateless=False, env=env)
    rig.guards.append(guard)
    guard.greet()
    guard.tools()
    return guard


def wired_rig(rig, *options, name="crm", place=CURSOR, **keys):
    """The rig's server as the one entry of a config, wired with these options."""
    path = config(place, {name: {"command": rig.server[0], "args": rig.server[1:], **keys}})
    wire(name, *options)
    return servers(path)[name]
