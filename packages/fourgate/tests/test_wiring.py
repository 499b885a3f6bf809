import asyncio
import json
import os
import random
import re
import stat
from pathlib import Path

import click
import pytest
from mcp import Client, StdioServerParameters

from fourgate.system import state_dir
from fourgate.verify import find_packs
from support.configs import (
    CODEX,
    CURSOR,
    GEMINI,
    URL,
    VSCODE,
    config,
    edit,
    flag,
    fourgate,
    sample,
    servers,
    unwire,
    wire,
)
from support.remote import Bridge
from support.rig import contract, tool

ARGUMENTS = ["-y", "server@1", "--token=planted-argument", "C:\\Users/zoë"]
PASSED = {
    "SETTINGS/Claude/claude_desktop_config.json": None,
    "~/.claude.json": "${READ_TOKEN:-}",
    ".mcp.json": "${READ_TOKEN:-}",
    "~/.cursor/mcp.json": "${env:READ_TOKEN}",
    ".cursor/mcp.json": "${env:READ_TOKEN}",
    "SETTINGS/Code/User/mcp.json": "${env:READ_TOKEN}",
    ".vscode/mcp.json": "${env:READ_TOKEN}",
    "~/.codex/config.toml": None,
    ".codex/config.toml": None,
    "~/.gemini/settings.json": "${READ_TOKEN}",
    ".gemini/settings.json": "${READ_TOKEN}",
}
both_formats = pytest.mark.parametrize("place", [CURSOR, CODEX])

pytestmark = pytest.mark.usefixtures("own_home")


@pytest.mark.parametrize("place", PASSED)
def test_each_clients_file_is_found_wired_and_restored(place, contracts):
    path = config(place)
    output = wire("files", "time", *contracts)
    files, time = servers(path).values()
    assert Path(files["command"]).is_absolute() and Path(files["command"]).is_file()
    assert files["args"][-6:] == ["--", "npx", *ARGUMENTS]
    assert time["args"][-2:] == ["--", "mcp-time"]
    assert flag(files, "--log") == str(state_dir() / "logs" / f"{flag(files, '--server')}.jsonl")
    assert files["env"].get("READ_TOKEN") == PASSED[place]
    assert files.get("env_vars") == (["READ_TOKEN"] if "codex" in place else None)
    assert ("READ_TOKEN cannot be passed by name" in output) == ("desktop" in place)
    assert all(text in path.read_text("utf-8") for text in ("stays", "pinned", "the package"))
    unwire()
    assert path.read_bytes() == sample(place).encode()


@both_formats
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("bom", "encoding"),
    [("\ufeff", "utf-8"), ("\ufeff", "utf-16-le"), ("\ufeff", "utf-16-be"), ("", "utf-16-le")],
)
def test_a_file_as_windows_saves_it_gives_the_same_result(place, newline, bom, encoding, contracts):
    def saved(text):
        return (bom + text.replace("\n", newline)).encode(encoding)

    path = config(place)
    wire("files", "time", *contracts)
    clean = path.read_bytes().decode()
    config(place, saved(sample(place)))
    wire("files", "time", *contracts)
    assert path.read_bytes() == saved(clean)
    unwire()
    assert path.read_bytes() == saved(sample(place))


@pytest.mark.parametrize(
    "text",
    [
        '[mcp_servers]\na = {command="x"}\nb = { command = "y", args = [ \'1\' ] } # c\n',
        'mcp_servers.a.command = "x"\nmcp_servers.b.command = "y"\nother = 1\n',
        '[mcp_servers.a]\ncommand="x"\n[z]\nq=1\n[mcp_servers.b]\ncommand="y"\n'
        '[mcp_servers.a.env]\nK="v"',
        'x = """\n[mcp_servers.a]\n"""\n[mcp_servers.a]\ncommand="x"\n[mcp_servers.b]\ncommand="y"',
        '[mcp_servers]\na.command = "x"\n[mcp_servers.b]\ncommand="y"\n\n# about z\n[z]\n',
        '[mcp_servers.a]\r\n  command = "x"\n  args = []\n  env_vars = ["K"]\r\n'
        '[mcp_servers."b"]\ncommand = "y"',
    ],
)
def test_every_toml_layout_is_restored(text, contracts):
    path = config(CODEX, text)
    wire("a", "b", *contracts)
    assert all("READ_TOKEN" in entry["env_vars"] for entry in servers(path).values())
    unwire()
    assert path.read_bytes() == text.encode()


def test_the_official_client_starts_a_guarded_server_from_the_entry(rig, api, tmp_path):
    path = config(CURSOR, {"crm": {"command": rig.server[0], "args": rig.server[1:]}})
    wire("crm", "--mode", "enforce", *rig.protect(create=contract(api.url)))

    async def create():
        # As bare as a desktop client's: no PATH to speak of, and no FOURGATE_STATE_DIR.
        launch = StdioServerParameters(**servers(path)["crm"], env={"PATH": str(tmp_path)})
        async with Client(launch) as client:
            return (await client.call_tool("create", {"title": "A"})).content[0].text

    assert "record_missing" in asyncio.run(create())
    rig.serve([tool(description="Makes a record, and then another.")])
    assert "contract_drift" in asyncio.run(create())
    assert "PASS 0  FAIL 1" in fourgate("summary")
    assert "1 to review" in fourgate("pins", "list")


@both_formats
def test_wiring_again_changes_nothing_or_updates_in_place(place, contracts):
    path = config(place)
    wire("files", "--mode", "enforce", *contracts)
    wire()
    once, first = path.read_bytes(), servers(path)["files"]
    assert "Nothing to change" in wire()
    assert path.read_bytes() == once
    wire("--posture", "monitor", "--posture", "files=strict")
    files, time = servers(path).values()
    assert (flag(files, "--posture"), flag(time, "--posture")) == ("strict", "monitor")
    assert files["args"].count("guard") == 1
    for kept in ("--mode", "--contracts", "--server"):
        assert flag(files, kept) == flag(first, kept) is not None
    unwire("files")
    assert "guard" in servers(path)["time"]["args"]
    unwire()
    assert path.read_bytes() == sample(place).encode()


def test_other_contracts_take_the_old_credential_out(contracts, rig):
    path = config(CURSOR)
    wire("time", *contracts)
    wire("time", *rig.protect(create=contract("https://api.example.com", token_env="NEW")))
    assert servers(path)["time"]["env"] == {"NEW": "${env:NEW}"}


@both_formats
@pytest.mark.parametrize("old", ["server@1", "stays", "planted-value", "mcp-time", "pinned"])
def test_unwire_keeps_an_edit_made_in_between(place, old, contracts):
    path = config(place)
    wire("files", "time", *contracts)
    edit(path, old, "edited")
    unwire()
    # Only the quotes of a rewritten TOML command may differ.
    assert path.read_text("utf-8").replace("'npx'", '"npx"') == sample(place).replace(
        old, "edited"
    ).replace("'npx'", '"npx"')


@pytest.mark.parametrize("has_receipts", [True, False])
def test_unwire_works_after_the_client_rewrote_the_file(contracts, has_receipts, monkeypatch):
    path = config(CURSOR)
    expected = servers(path)
    wire("files", "time", *contracts)
    rewritten = servers(path)
    for each in (expected, rewritten):
        each["files"]["env"]["MINE"] = "1"
        each["new"] = {"command": "new"}
    config(CURSOR, rewritten)
    if not has_receipts:
        monkeypatch.setenv("FOURGATE_STATE_DIR", "elsewhere")
    unwire()
    assert servers(path) == expected


def test_a_credential_added_by_hand_is_pointed_out_on_unwiring(contracts):
    path = config("SETTINGS/Claude/claude_desktop_config.json")
    wire("files", *contracts)
    edit(path, '"env": {', '"env": {"READ_TOKEN": "planted-read", ')
    assert "READ_TOKEN is a read-back credential" in unwire()


def test_labels_are_valid_distinct_and_stable():
    names = ["db", "DB", "d b", "d-b", "../../x", "名前", "-", "n" * 200]
    group = {"mcpServers": {name: {"command": "x"} for name in names}}
    text = json.dumps(group | {"projects": {"/a": group, "/b": group}})

    def labels():
        paths = [config("~/.claude.json", text), config(".mcp.json", json.dumps(group))]
        wire()
        return re.findall('"--server", "(.*?)"', "".join(path.read_text() for path in paths))

    first = labels()
    assert len({label.lower() for label in first}) == 4 * len(names)
    assert all(re.fullmatch("[A-Za-z0-9_][A-Za-z0-9_-]{0,63}", label) for label in first)
    assert labels() == first
    assert "Wrote" in unwire(first[0]) and "1 server would" in fourgate("wire", "--dry-run")


def test_a_copied_entry_gets_its_own_label_and_a_renamed_one_keeps_its_pins():
    path = config(CURSOR)
    wire()
    files, time = servers(path).values()
    config(CURSOR, {"copy": files, "files": files, "clock": time})
    wire()
    copy, *others = servers(path).values()
    assert flag(copy, "--server").startswith("copy-") and others == [files, time]


def test_a_guard_set_up_by_hand_is_changed_only_when_named():
    mine = {"command": "fourgate", "args": ["guard", "--frozen", "--mode=enforce", "npx", "x"]}
    inside = {"command": "docker", "args": ["run", "image", "fourgate", "guard", "--", "x"]}
    path = config(CURSOR, {"mine": mine, "inside": inside})
    assert "set up by hand" in wire() and "through another program" in unwire()
    assert servers(path) == {"mine": mine, "inside": inside}
    wire("--posture", "mine=strict")
    expected = "-E -P -m fourgate guard --frozen --mode enforce --posture strict -- npx x"
    assert servers(path)["mine"]["args"] == expected.split()
    unwire("mine")
    assert servers(path)["mine"] == {"command": "npx", "args": ["x"]}


def remote(reference, **keys):
    headers = {"authorization": f"Bearer {reference % 'TOKEN'}", "X-Org": reference % "ORG"}
    return {"r": {**keys, "headers": headers, "timeout": 5}}


REMOTE_TOML = f"""[mcp_servers.r]
url = '{URL}' # ours
bearer_token_env_var = "TOKEN"
tool_timeout_sec = 5

[mcp_servers.r.env_http_headers]
X-Org = "ORG"
"""
REMOTES = {
    CURSOR: remote("${env:%s}", url=URL),
    VSCODE: remote("${env:%s}", type="http", url=URL),
    ".mcp.json": remote("${%s}", type="http", url=URL),
    GEMINI: remote("$%s", httpUrl=URL),
    "~/.gemini/settings.json": remote("${%s}", url=URL),
    CODEX: REMOTE_TOML,
}


@pytest.mark.parametrize("place", REMOTES)
def test_a_remote_entry_with_variables_is_wired_and_restored(place):
    path = config(place, REMOTES[place])
    original, value = path.read_bytes(), servers(path)
    wire()
    entry = servers(path)["r"]
    header = "X-Org=ORG?" if place == CODEX else "X-Org=ORG"
    assert entry["args"][-6:] == ["--url", URL, "--token-env", "TOKEN", "--header", header]
    assert {*(entry.get("env") or entry["env_vars"])} >= {"ORG", "TOKEN"}
    assert not re.search("url|header|bearer", " ".join(entry), re.IGNORECASE)
    assert entry.get("type", "stdio") == "stdio"
    wire("--posture", "strict")
    unwire()
    assert path.read_bytes() == original
    wire()
    edit(path, '"guard"', '"guard", "--frozen"')
    unwire()
    assert servers(path) == value


COMMENTED = {
    CODEX: f"""# stays
[mcp_servers.r] # stays
# stays
url = '{URL}' # away
tool_timeout_sec = 5 # stays

[mcp_servers.r.env_http_headers]
X-Key = "KEY"

# away
[profiles.a] # stays
""",
    VSCODE: """{"servers": {"r": {
  // stays
  "url": "URL", // stays
  "headers": {
    // away
    "X-Key": "${env:KEY}"
  }
}}}""".replace("URL", URL),
}


@pytest.mark.parametrize("place", COMMENTED)
def test_only_the_comments_of_a_remote_entrys_own_keys_are_away_while_it_is_wired(place):
    path = config(place, COMMENTED[place])
    wire()
    assert re.findall("stays|away", path.read_text()) == re.findall("stays", COMMENTED[place])
    unwire()
    assert path.read_text() == COMMENTED[place]


@pytest.mark.parametrize("place", REMOTES)
def test_a_remote_entry_is_rebuilt_from_its_edited_flags(place):
    path = config(place, REMOTES[place])
    wire()
    edit(path, "mcp.example.com", "new.example.com")
    entry = servers(path)["r"]
    unwire()
    assert "command" not in servers(path)["r"]
    wire()
    assert servers(path)["r"] | {"type": "stdio"} == entry | {"type": "stdio"}


@pytest.mark.parametrize(
    ("place", "entry", "reason"),
    [
        (CURSOR, {"url": URL, "headers": {"Authorization": "Bearer planted"}}, "not just a var"),
        (".mcp.json", {"url": URL, "headers": {"X-Key": "${K:-planted}"}}, "not just a variable"),
        (VSCODE, {"type": "sse", "url": URL}, "SSE"),
        (CURSOR, {"url": URL + "/sse"}, "SSE"),
        (GEMINI, {"url": URL, "type": "sse"}, "SSE"),
        (GEMINI, {"httpUrl": URL, "oauth": {"clientSecret": "planted"}}, "not just a variable"),
        (GEMINI, {"httpUrl": URL, "oauth": {"tokenUrl": "planted"}}, "would be lost: tokenurl"),
        (".mcp.json", {"url": URL, "headersHelper": "planted"}, '"headersHelper" would be lost'),
        (CURSOR, {"url": "http://example.com/planted"}, "only https"),
        (CURSOR, {"url": "https://me:planted@example.com"}, "only https"),
        (CURSOR, {"url": URL + "/${env:KEY}"}, "holds a variable"),
        (CODEX, f'[mcp_servers.r]\nurl="{URL}"\nhttp_headers={{K="planted"}}', "literal values"),
        (CURSOR, {"command": "npx server --token planted"}, "Move them to args"),
        (CURSOR, {"command": "x", "args": "planted"}, "list of strings"),
        (CURSOR, {"command": "x", "env": ["planted"]}, "should be an object"),
        (CURSOR, {"url": URL, "headers": {"Accept": "${env:A}", "Key": "${env:K}"}}, "transport"),
        (CURSOR, {"command": "x", "env": {"A=B": "planted"}}, "no variable can have"),
        (CURSOR, {}, "neither a command nor a URL"),
        (VSCODE, {"command": "x", "sandboxEnabled": True}, "sandbox"),
        (VSCODE, {"command": "node", "dev": {"debug": {"type": "node"}}}, "dev.debug"),
    ],
)
def test_an_entry_that_cannot_be_wired_whole_is_left_alone(place, entry, reason):
    path = config(place, entry if place == CODEX else {"r": entry})
    original = path.read_bytes()
    assert reason in wire() and reason in wire("r", status=1)
    assert path.read_bytes() == original


def test_a_remote_entry_without_credentials_is_wired_only_when_named():
    path = config(CURSOR, {"r": {"url": URL, "headers": {"X-Org": "${env:ORG}"}}})
    assert "OAuth" in wire()
    wire("r")
    assert flag(servers(path)["r"], "--url") == URL
    assert "already wired" in wire()


def test_the_official_client_reaches_a_remote_server_from_the_entry(rig):
    async def create(entry):
        env = {"TOKEN": "planted"}  # Codex would leave the header of an unset ORG out, too
        launch = StdioServerParameters(command=entry["command"], args=entry["args"], env=env)
        async with Client(launch) as client:
            return await client.call_tool("create", {"title": "A"})

    with Bridge(rig, "--token", "planted") as bridge:
        path = config(CODEX, REMOTE_TOML.replace(URL, bridge.url))
        wire()
        assert asyncio.run(create(servers(path)["r"])).structured_content == {"id": "1"}


def test_a_remote_servers_token_cannot_be_the_read_credential(contracts):
    config(CODEX, REMOTE_TOML.replace("TOKEN", "READ_TOKEN"))
    assert "the server's credential" in wire("r", *contracts, status=1)


def test_a_pack_takes_its_settings_from_the_entry_and_not_from_the_shell(monkeypatch, tmp_path):
    monkeypatch.setenv("MEMORY_FILE_PATH", str(tmp_path / "shell.jsonl"))
    own = {"command": "x", "env": {"MEMORY_FILE_PATH": "${workspaceFolder}/graph.jsonl"}}
    path = config(VSCODE, {"own": own, "none": {"command": "x"}})
    assert "Set MEMORY_FILE_PATH" in wire("own", "none", "--pack", "memory", status=1)
    assert flag(servers(path)["own"], "--pack") == "memory"
    assert servers(path)["none"] == {"command": "x"}
    assert 'Did you mean "memory"?' in wire("own", "--pack", "memroy", status=1)


@both_formats
def test_a_packs_read_token_is_passed_by_name_and_stays_so(place, monkeypatch):
    path = config(place)
    monkeypatch.setenv("FOURGATE_GITHUB_TOKEN", "planted-read")
    assert "+ pass FOURGATE_GITHUB_TOKEN by name" in wire("time", "--pack", "github")
    monkeypatch.delenv("FOURGATE_GITHUB_TOKEN")
    assert "Nothing to change" in wire("time")
    assert b"planted-read" not in path.read_bytes()


def test_a_pack_of_your_own_is_wired_by_its_path(monkeypatch):
    own = config("packs/mine.json", find_packs()["git"].read_bytes())
    monkeypatch.setenv("FOURGATE_PACKS", "packs")
    path = config(CURSOR)
    wire("time", "--pack", "mine")
    assert flag(servers(path)["time"], "--pack") == str(own.absolute())


def test_nothing_is_written_without_consent():
    path = config(CURSOR)
    assert "+ run " in fourgate("wire", "--dry-run", "--yes")
    assert "give --yes" not in fourgate("wire", answer="n\n", status=1)
    assert "give --yes" in fourgate("wire", status=1)
    assert path.read_bytes() == sample(CURSOR).encode() and not [*state_dir().iterdir()]
    assert "Wrote" in fourgate("wire", answer="y\n")


def test_a_file_that_changed_after_the_preview_is_refused(monkeypatch):
    first, second = config(CURSOR), config(GEMINI)
    monkeypatch.setattr(click, "confirm", lambda *_: edit(second, "stays", "edited") or True)
    assert "changed since the preview" in fourgate("wire", status=2)
    assert "guard" not in first.read_text("utf-8") + second.read_text("utf-8")


@pytest.mark.skipif(os.name == "nt", reason="POSIX modes and links")
def test_links_and_modes_are_kept_and_backups_are_private():
    target, link = config("dotfiles/cursor.json"), config(CURSOR)
    link.unlink()
    link.symlink_to(target.absolute())
    target.chmod(0o440)
    assert "read-only" in wire(status=2)
    target.chmod(0o640)
    wire()
    [backup] = (state_dir() / "backups").iterdir()
    wire("--posture", "strict")
    assert link.is_symlink() and stat.S_IMODE(target.stat().st_mode) == 0o640
    assert [*target.parent.iterdir()] == [target]
    assert backup.read_bytes() == sample(CURSOR).encode()
    assert not any(path.stat().st_mode & 0o077 for path in state_dir().rglob("*"))


def test_config_and_client_narrow_the_choice(contracts):
    cursor, codex, other = config(CURSOR), config(CODEX), config("other.json")
    wire("--client", "codex")
    assert "--client" in wire("time", "--config", other, *contracts)
    wire("time", "--config", other, "--client", "gemini")
    assert servers(other)["time"]["env"] == {"READ_TOKEN": "${READ_TOKEN}"}
    assert "args" in servers(codex)["time"] and "args" not in servers(cursor)["time"]


@pytest.mark.parametrize(
    ("words", "fault"),
    [
        (["flies"], 'no server is called "flies". Found: files, time.'),
        (["--posture", "flies=strict"], "no server is called"),
        (["time", "--posture", "files=strict"], "has a setting but is not chosen"),
        (["--mode", "files=loud"], "'shadow', 'enforce'"),
        (["--contracts", "x.json"], "name the server"),
        (["files", "--contracts", "x.json"], "x.json: cannot be read"),
        (["--config", "none.json"], "none.json: cannot be read"),
        (["--config", "."], "not a regular file"),
        (["--client", "gemini"], "no MCP server in"),
    ],
)
def test_a_bad_request_writes_nothing(words, fault):
    path = config(CURSOR)
    assert fault in wire(*words, status=2)
    assert path.read_bytes() == sample(CURSOR).encode()


BROKEN = {
    "line 2 column 1": (GEMINI, '{"a": "planted"\n"b": 1}'),
    "stands twice": (GEMINI, '{"a": 1, "a": 2}'),
    "not a client's config": (GEMINI, "[]"),
    "Save the file as UTF-8": (GEMINI, b'{"a": "\xe9"}'),
    "limit of 100": (GEMINI, "[" * 100_000),
    "not valid TOML": (CODEX, "a = planted"),
    "nested too deeply": (CODEX, "a = " + "[" * 100_000),
    "larger than the limit": (CODEX, "#" * 300_000),
}


@pytest.mark.parametrize("fault", BROKEN)
def test_a_broken_file_is_named_and_the_others_are_still_wired(fault):
    broken, good = config(*BROKEN[fault]), config(CURSOR)
    output = wire(status=2)
    assert fault in output and str(broken) in output
    assert "guard" in servers(good)["time"]["args"]


def test_a_name_cannot_drive_the_terminal():
    config(CURSOR, {"a\x1b[2J\nb": {"command": "x\x1b[2J"}})
    assert "a\\x1b[2J\\nb" in wire()


ODD_MEMBERS = {
    "command": ["npx", "npx", "npx", "", 1, "fourgate", "/a\0b"],
    "args": [
        [],
        ["a", "--"],
        ["guard", "--url"],
        ["guard", "--log", "~nobody-at-all/x", "--pack", "--", "x"],
        ["guard", "--url", "[", "--log"],
        None,
        [1],
    ],
    "env": [{}, {"READ_TOKEN": "planted"}, {"A": 1}, None],
    "env_vars": [[], [{"name": "A"}], [[]], 1],
    "envFile": ["absent", "\0", ".", 1],
    "oauth": [False, {}, {"scopes": [1]}, {"callbackPort": "x"}, "yes"],
    "type": ["stdio", "http", []],
    "url": [URL, "https://[", "", {}],
    "httpUrl": [URL, None],
    "headers": [{}, {"X-Key": "${env:K}"}, {"X-Key": None}, []],
}


@pytest.mark.parametrize("seed", range(5))
def test_any_entry_is_left_alone_or_restored_byte_for_byte(seed, contracts):
    rng = random.Random(seed)
    entries = {}
    for number in range(100):
        keys = {rng.choice(["command", "url"]), *rng.sample([*ODD_MEMBERS], rng.randrange(4))}
        entries[f"s{number}"] = {key: rng.choice(ODD_MEMBERS[key]) for key in sorted(keys)}
    path = config(CURSOR, json.dumps({"mcpServers": entries}, indent=rng.choice([None, 1, "\t"])))
    original = path.read_bytes()
    named = [name for name, entry in entries.items() if entry.get("command") != "fourgate"]
    assert "Wrote" in wire(*named, *contracts, status=1)
    wire("--mode", "enforce")
    assert len(json.loads(fourgate("status", "--json"))["servers"]) == len(entries)
    unwire()
    assert path.read_bytes() == original
