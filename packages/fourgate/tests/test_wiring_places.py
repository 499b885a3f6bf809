"""Where `wire` finds servers, and the entries that other files make unsafe to change."""

import json
import tomllib
from pathlib import Path

import pytest

from fourgate.cli.wiring import jsonc
from support.configs import CODEX, URL, config, fourgate, put, servers, unwire, wire

NOTES = {"command": "notes-server", "args": ["--token=planted"]}
USER_CODEX = "~/.codex/config.toml"

pytestmark = pytest.mark.usefixtures("own_home")


def is_wired(path):
    return '"guard"' in Path(path).expanduser().read_text("utf-8")


OPENCODE = """{
  "$schema": "https://opencode.ai/config.json",
  "mcp": {
    // stays
    "mine": {
      "type": "local",
      "command": ["node", "main.js", "--token=planted"],
      "environment": {"KEY": "planted-value"},
      "enabled": true,
    },
    "alone": {"type": "local", "command": ["server"]},
    "hosted": {"type": "remote", "url": "URL", "headers": {"Authorization": "Bearer {env:TOKEN}"}},
    "open": {"type": "remote", "url": "URL", "oauth": false},
    "inherited": {"enabled": false}
  }
}
""".replace("URL", URL)


@pytest.mark.parametrize(
    "place", ["opencode.json", ".opencode/opencode.jsonc", "~/.config/opencode/opencode.jsonc"]
)
def test_opencode_is_wired_in_its_own_spelling_and_restored(place):
    path = config(place, OPENCODE)
    assert "inherited" not in wire()
    mine, alone, hosted, unlocked, _ = jsonc.parse(path.read_text()).value["mcp"].values()
    assert mine["command"][-4:] == ["--", "node", "main.js", "--token=planted"]
    assert mine.keys() == {"type", "command", "environment", "enabled"}
    assert alone["command"][-2:] == ["--", "server"]
    assert hosted["command"][hosted["command"].index("--token-env") + 1] == "TOKEN"
    assert (hosted["type"], hosted["environment"]) == ("local", {"TOKEN": "{env:TOKEN}"})
    assert unlocked.keys() == {"type", "command"}
    assert "Nothing to change" in wire()
    unwire()
    assert path.read_text() == OPENCODE


def test_opencode_2_has_its_servers_a_level_deeper():
    path = put("opencode.json", {"mcp": {"servers": {"a": {"type": "local", "command": ["x"]}}}})
    wire("a")
    assert json.loads(path.read_text())["mcp"]["servers"]["a"]["command"][-2:] == ["--", "x"]


@pytest.mark.parametrize("command", ["node main.js", [], [1], None])
def test_an_opencode_command_that_is_no_list_of_words_is_left_alone(command):
    path = put("opencode.json", {"mcp": {"a": {"type": "local", "command": command}}})
    assert "left alone" in wire() and not is_wired(path)


def test_files_in_parent_folders_profiles_and_moved_homes_are_found(tmp_path, monkeypatch):
    monkeypatch.setenv("GEMINI_CLI_HOME", str(tmp_path / "moved"))
    monkeypatch.setenv("OPENCODE_CONFIG", str(tmp_path / "custom.json"))
    paths = [
        config(".mcp.json", {"a": NOTES}),
        config(CODEX, '[mcp_servers.b]\ncommand = "x"\n'),
        config("~/.codex/work.config.toml", '[mcp_servers.c]\ncommand = "x"\n'),
        config(str(tmp_path / "moved/.gemini/settings.json"), {"d": NOTES}),
        put(tmp_path / "custom.json", {"mcp": {"e": {"type": "local", "command": ["x"]}}}),
    ]
    paths = [path.absolute() for path in paths]
    Path("deep/inside").mkdir(parents=True)
    monkeypatch.chdir("deep/inside")
    wire()
    assert all(map(is_wired, paths))
    unwire()
    assert not any(map(is_wired, paths))


def claude_plugin(entry, enabled=True, file=".mcp.json", nested=True):
    root = Path("~/.claude/plugins/cache/shop/kit/1.0.0").expanduser()
    installs = [{"scope": "user", "installPath": str(root)}]
    put(
        "~/.claude/plugins/installed_plugins.json",
        {"version": 2, "plugins": {"kit@shop": installs}},
    )
    put("~/.claude/settings.json", {"enabledPlugins": {"kit@shop": enabled}})
    return put(root / file, {"mcpServers": {"notes": entry}} if nested else {"notes": entry})


def codex_plugin():
    config(USER_CODEX, '[plugins."kit@shop"]\nenabled = true\n')
    root = Path("~/.codex/plugins/cache/shop/kit/1.0.0")
    put(root / ".codex-plugin/plugin.json", {"name": "kit", "mcpServers": "./servers.json"})
    return put(root / "servers.json", {"mcpServers": {"notes": NOTES}})


def gemini_extension(folder="~/.gemini/extensions/kit"):
    return put(f"{folder}/gemini-extension.json", {"name": "kit", "mcpServers": {"notes": NOTES}})


def linked_extension():
    source = {"type": "link", "source": str(Path("source").absolute())}
    put("~/.gemini/extensions/kit/.gemini-extension-install.json", source)
    return gemini_extension("source")


@pytest.mark.parametrize(
    "install",
    [
        lambda: claude_plugin(NOTES),
        lambda: claude_plugin(NOTES, nested=False),
        lambda: claude_plugin(NOTES, file=".claude-plugin/plugin.json"),
        codex_plugin,
        gemini_extension,
        linked_extension,
    ],
)
def test_a_plugins_server_is_named_with_the_reason_and_its_file_is_not_touched(install):
    path = install()
    assert "notes: left alone: it belongs to the" in wire()
    assert " kit" in wire("notes", status=1)
    assert not is_wired(path)


def test_a_disabled_plugin_or_extension_brings_no_server(tmp_path):
    claude_plugin(NOTES, enabled=False)
    gemini_extension()
    rule = f"!{tmp_path.as_posix()}/*"  # Gemini CLI writes forward slashes on Windows too
    put("~/.gemini/extensions/extension-enablement.json", {"kit": {"overrides": [rule]}})
    assert "no MCP server" in wire(status=2)


def test_an_entry_of_the_same_name_stands_in_for_an_extensions_server():
    gemini_extension()
    path = config("~/.gemini/settings.json", {"notes": NOTES})
    assert "left alone" not in wire() and is_wired(path)


@pytest.mark.parametrize(
    "twin", [NOTES, {"type": "http", "url": URL, "headers": {"X-Key": "${KEY}"}}]
)
@pytest.mark.parametrize("words", [[], ["--config", ".mcp.json"]])
def test_an_entry_that_hides_a_plugins_twin_is_wired_only_once_the_plugin_is_off(twin, words):
    claude_plugin(twin)
    path = config(".mcp.json", {"mine": twin, "other": {"command": "x"}})
    assert "mine: left alone: the plugin kit@shop has the same server" in wire(*words)
    assert servers(path)["mine"] == twin and "guard" in servers(path)["other"]["args"]
    put(".claude/settings.local.json", {"enabledPlugins": {"kit@shop": False}})
    wire(*words)
    assert "guard" in servers(path)["mine"]["args"]


def test_a_twin_is_known_through_the_plugins_own_folder():
    root = claude_plugin({"command": "node", "args": ["${CLAUDE_PLUGIN_ROOT}/main.js"]}).parent
    path = config(".mcp.json", {"mine": {"command": "node", "args": [f"{root}/main.js"]}})
    assert "has the same server" in wire() and not is_wired(path)


LOCAL = '[mcp_servers.s]\ncommand = "node"\nargs = ["main.js", "planted"]\n'
HOSTED = f'[mcp_servers.s]\nurl = "{URL}"\nbearer_token_env_var = "TOKEN"\n'


def what_codex_runs(*paths):
    entry = {}
    for path in paths:
        entry |= tomllib.loads(path.read_text())["mcp_servers"]["s"]
    return entry


@pytest.mark.parametrize("place", [CODEX, "~/.codex/work.config.toml", "../elsewhere/" + CODEX])
@pytest.mark.parametrize(
    ("lower", "upper"),
    [
        (LOCAL, 'args = ["other.js"]'),
        (LOCAL, 'command = "bun"'),
        (HOSTED, 'url = "https://other.example.com/mcp"'),
        (HOSTED, 'env_http_headers = {X-Org = "ORG"}'),
    ],
)
def test_codex_entries_that_make_one_launch_together_are_left_alone(place, lower, upper):
    elsewhere = json.dumps(str(Path("../elsewhere").resolve()))
    user = config(USER_CODEX, f'{lower}[projects.{elsewhere}]\ntrust_level = "trusted"\n')
    layer = config(place, f"[mcp_servers.s]\n{upper}\n")
    before = what_codex_runs(user, layer)
    assert "Codex merges it with the entry in" in wire()
    assert "Codex merges it" in wire("s", "--config", user, status=1)
    assert what_codex_runs(user, layer) == before and not is_wired(user)


@pytest.mark.parametrize(
    ("upper", "server"),
    [
        ('env = {LEVEL = "debug"}', ["node", "main.js", "planted"]),
        ("enabled = true", ["node", "main.js", "planted"]),
        ('command = "bun"\nargs = ["other.js"]', ["bun", "other.js"]),
    ],
)
def test_codex_entries_that_merge_soundly_are_guarded(upper, server):
    paths = config(USER_CODEX, LOCAL), config(CODEX, f"[mcp_servers.s]\n{upper}\n")
    before = [path.read_bytes() for path in paths]
    assert "left alone" not in wire()
    words = what_codex_runs(*paths)["args"]
    assert words[words.index("--") + 1 :] == server and "guard" in words
    unwire()
    assert [path.read_bytes() for path in paths] == before


def test_two_codex_commands_with_no_args_are_wired_together_or_not_at_all():
    user = config(USER_CODEX, '[mcp_servers.s]\ncommand = "one"\n')
    project = config(CODEX, '[mcp_servers.s]\ncommand = "two"\n')
    assert "Codex merges it" in fourgate("wire", "--yes", "--config", user)
    wire()
    assert what_codex_runs(user, project)["args"][-2:] == ["--", "two"]
