"""Any command line names a server, and any config is wired and restored, or left alone."""

import socket

import pytest
from click.testing import CliRunner

from fourgate.cli import main
from fourgate.core._servers import launchers
from fourgate.core.tools import identify
from fourgate.proxy.pins import PinStore, pin_key
from support.configs import move_home, put
from support.fuzz import ODD, mutated, words_in

LAUNCH_WORDS = [
    *(word for name in launchers.LAUNCHERS for word in name.split()),
    *(*launchers.SHELLS, *launchers.WRAPPERS, *launchers.BRIDGES, *launchers.FOLDER_OPTIONS),
    *("--", "-c", "/c", "-m", "-y", "--from", "-p", "--package=", "A=b", "cd", "&&", ";", "'"),
    *("a.py", "@a/b@1", "file:", "git+ssh://", "npm:", "~/", "http://", "https://u:p@[::1]:443/?k"),
    # No system can pass a program these two.
    *(each for each in ODD if isinstance(each, str) and not {"\0", "\ud800"} & {*each}),
]


@pytest.mark.slow
def test_any_command_line_has_an_identity_and_a_safe_key(chance, tmp_path):
    for _ in range(700):
        launch = chance.choices(LAUNCH_WORDS, k=chance.randint(1, 6))
        if chance.random() < 0.3:
            launch = ["sh", "-c", " ".join(launch)]
        assert isinstance(identify(launch, tmp_path).short_name, str)
        key = pin_key(None, launch, tmp_path)
        assert key.isascii() and PinStore(tmp_path).path(key).parent == tmp_path


LOCAL = {"command": "no-such-server", "args": ["--token=planted"], "env": {"KEY": "planted"}}
REMOTE = {"url": "https://mcp.invalid/planted", "headers": {"Authorization": "Bearer ${TOKEN}"}}
OAUTH = {"clientId": "c", "clientSecret": "${SECRET}", "scopes": ["a"], "callbackPort": 9}
CONFIGS = {
    "opencode.json": {
        "mcp": {
            "a": {"type": "local", "command": ["no-such-server", "x"], "environment": {"K": "v"}},
            "servers": {"b": {"type": "remote", "url": REMOTE["url"], "oauth": False}},
        }
    },
    "~/.claude.json": {
        "mcpServers": {"c": LOCAL, "d": {"type": "http", "url": REMOTE["url"], "oauth": OAUTH}},
        "projects": {"/project": {"mcpServers": {"c": LOCAL | {"cwd": "."}}}},
    },
    ".gemini/settings.json": {"mcpServers": {"e": {"httpUrl": REMOTE["url"]}, "f": REMOTE}},
    ".vscode/mcp.json": {"servers": {"g": LOCAL | {"envFile": "${workspaceFolder}/.env"}}},
    "~/.claude/settings.json": {"enabledPlugins": {"notes@market": True}},
    "~/.claude/plugins/installed_plugins.json": {
        "plugins": {"notes@market": [{"installPath": "p"}]}
    },
    "p/.claude-plugin/plugin.json": {"mcpServers": ["more.json", {"h": LOCAL}]},
    "p/more.json": {"mcpServers": {"i": REMOTE}},
    "~/.gemini/extensions/x/gemini-extension.json": {"mcpServers": {"j": LOCAL}},
    "~/.gemini/extensions/x/.gemini-extension-install.json": {"type": "local", "source": "p"},
    "~/.gemini/extensions/extension-enablement.json": {"x": {"overrides": ["!/a/*"]}},
}


@pytest.fixture
def _own_home(tmp_path, monkeypatch):
    move_home(tmp_path, monkeypatch)
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: pytest.fail("it went online"))


def run(*words):
    result = CliRunner().invoke(main, words, catch_exceptions=False)
    assert result.output.replace("\n", "").isprintable()
    return result.output


@pytest.mark.usefixtures("_own_home")
@pytest.mark.parametrize("word", ["a\0", "\ud800"])
def test_a_command_that_no_system_can_start_is_left_alone(word):
    entries = {"a": {"command": word}, "b": {"command": "node", "args": [word]}}
    before = (path := put(".mcp.json", {"mcpServers": entries})).read_bytes()
    run("wire", "--yes")
    run("status")
    assert path.read_bytes() == before


@pytest.mark.usefixtures("_own_home")
def test_a_damaged_config_is_wired_and_restored_or_left_alone(chance):
    words = [word for word in words_in([*CONFIGS.values()]) if "planted" not in word]
    for _ in range(3):
        configs = dict(CONFIGS)
        for place in chance.choices([*CONFIGS], k=4):
            configs[place] = mutated(chance, configs[place], words)
        files = {path: path.read_bytes() for path in map(put, configs, configs.values())}
        assert "planted" not in run("wire", "--yes")
        assert "planted" not in run("status")
        run("unwire", "--yes")
        assert {path: path.read_bytes() for path in files} == files
