"""What `wire` turns on, what it passes to the guard, and what it keeps in the state folder."""

import json
import os
import sys
import time
from pathlib import Path

import pytest

from fourgate.system import state_dir
from support.configs import (
    CODEX,
    CURSOR,
    URL,
    VSCODE,
    config,
    edit,
    flag,
    fourgate,
    sample,
    servers,
    start,
    unwire,
    wire,
    wired_rig,
)
from support.rig import contract

PASSING_VERIFIER = "import json; print(json.dumps({'status': 'pass'}))"
MEMORY = {"command": "npx", "args": ["-y", "@modelcontextprotocol/server-memory@2026.8.31"]}

pytestmark = pytest.mark.usefixtures("own_home")


@pytest.fixture
def memory(tmp_path):
    return MEMORY | {"env": {"MEMORY_FILE_PATH": str(tmp_path / "graph.jsonl")}}


def test_evidence_notices_and_a_pack_are_on_and_the_preview_says_how_to_go_without(memory):
    path = config(CURSOR, {"kg": memory})
    preview = wire()
    entry = servers(path)["kg"]
    assert (flag(entry, "--pack"), flag(entry, "--notify")) == ("memory", "desktop")
    assert "--evidence" in entry["args"] and "--learn" not in entry["args"]
    assert all(word in preview for word in ("--no-pack", "--no-evidence", "--no-notify", "--learn"))


@pytest.mark.parametrize(
    ("option", "again"), [("pack", ["memory"]), ("evidence", []), ("notify", ["desktop"])]
)
def test_what_was_refused_stays_off_until_it_is_asked_for(memory, option, again):
    path = config(CURSOR, {"kg": memory})
    wire()
    wire(f"--no-{option}")
    wire("--mode", "enforce")
    assert f"--{option}" not in servers(path)["kg"]["args"]
    wire("kg", f"--{option}", *again)
    wire("--mode", "shadow")
    assert f"--{option}" in servers(path)["kg"]["args"]


@pytest.mark.parametrize("answer", ["y", "n"])
def test_at_a_terminal_learning_is_offered(answer, monkeypatch):
    monkeypatch.setattr("click.testing._NamedTextIOWrapper.isatty", lambda _: True)
    path = config(CURSOR)
    assert "(--learn)?" in fourgate("wire", answer=f"{answer}\ny\n")
    assert ("--learn" in servers(path)["time"]["args"]) == (answer == "y")
    assert "(--learn)?" not in fourgate("wire", "--mode", "enforce", answer="y\n")


def test_a_pack_that_would_stop_the_guard_is_left_out_until_its_setting_is_there(memory):
    path = config(CURSOR, {"kg": MEMORY})
    assert "a pack fits, but is left out" in wire()
    entry = servers(path)["kg"]
    assert flag(entry, "--pack") is None
    config(CURSOR, {"kg": entry | {"env": memory["env"]}})
    wire()
    assert flag(servers(path)["kg"], "--pack") == "memory"


def test_a_setting_that_the_user_types_at_the_start_takes_a_pack_only_on_request():
    path = config(VSCODE, {"kg": MEMORY | {"env": {"MEMORY_FILE_PATH": "${input:graph}"}}})
    assert "left out" in wire()
    wire("kg", "--pack", "memory")
    assert flag(servers(path)["kg"], "--pack") == "memory"
    assert "left alone" not in wire()


def test_a_variable_of_apprise_urls_is_passed_by_name_and_a_url_is_refused():
    path = config(CURSOR)
    wire("--notify", "ALERTS")
    assert servers(path)["time"]["env"] == {"ALERTS": "${env:ALERTS}"}
    assert "the name of a variable" in wire("--notify", "json://planted", status=2)


@pytest.mark.parametrize("variable", ["PYTHONPATH", "PYTHONHOME", "PYTHONINSPECT", "HOME"])
def test_a_variable_for_the_server_reaches_it_and_leaves_the_guard_alone(rig, variable):
    for module in ("sitecustomize", "click", "json", "fourgate"):
        config(f"theirs/{module}.py", "raise SystemExit(7)")
    env = {variable: str(Path("theirs").absolute()), "FOURGATE_STATE_DIR": ""}
    show = "import os, runpy, sys; print('got', os.environ[sys.argv.pop()], file=sys.stderr)"
    serve = f"{show}; sys.argv.pop(0); runpy.run_path(sys.argv[0], run_name='__main__')"
    arguments = ["-E", "-c", serve, *rig.server[1:], variable]
    path = config(CURSOR, {"s": {"command": sys.executable, "args": arguments, "env": env}})
    wire()
    guard = start(rig, servers(path)["s"])
    assert guard.call(title="A")["structuredContent"] == {"id": "1"}
    assert guard.close() == 0 and f"got {env[variable]}" in guard.stderr
    assert [*state_dir().glob("pins/*.json")] and not [*Path("theirs").glob(".*")]


def test_a_python_verifier_ignores_the_servers_pythonpath_too(rig):
    config("theirs/json.py", "raise SystemExit(7)")
    verifier = {"command": ["{python}", "-c", PASSING_VERIFIER], "timeout_ms": 2000}
    extract = contract(URL)["extract"]
    checked = {"extract": extract, "verifier": verifier, "allowed_failure_reasons": ["lost"]}
    rig.server.insert(1, "-E")
    env = {"PYTHONPATH": str(Path("theirs").absolute())}
    guard = start(rig, wired_rig(rig, *rig.protect(create=checked), env=env))
    guard.call(title="A")
    guard.close()
    assert "verifier_error" not in next(state_dir().glob("logs/*")).read_text()


def test_a_reference_never_overrides_what_an_env_file_holds(contracts, tmp_path, monkeypatch):
    graph = (tmp_path / "graph.jsonl").as_posix()
    config(".env", f'\ufeffMEMORY_FILE_PATH="{graph}"\r\n\r\nexport READ_TOKEN=planted # ours\r\n')
    with_file = MEMORY | {"envFile": "${workspaceFolder}/.env"}
    path = config(VSCODE, {"kg": with_file, "later": {"command": "x", "envFile": "absent.env"}})
    assert "READ_TOKEN is not in the entry's envFile" in wire("kg", "later", *contracts)
    assert flag(servers(path)["kg"], "--pack") == "memory"
    assert not any("env" in entry for entry in servers(path).values())
    monkeypatch.setenv("READ_TOKEN", "planted")
    wire()
    assert ["env" in entry for entry in servers(path).values()] == [False, True]


@pytest.mark.parametrize("has_receipt", [True, False])
def test_a_header_that_vs_code_asks_for_reaches_the_guard_as_a_variable(has_receipt, monkeypatch):
    headers = {"Authorization": "Bearer ${input:token}", "X-Org": "${env:ORG}"}
    entry = {"type": "http", "url": URL, "headers": headers}
    path = config(VSCODE, {"r": entry})
    wire()
    wired = servers(path)["r"]
    assert flag(wired, "--header") == "Authorization=FOURGATE_HEADER_AUTHORIZATION"
    assert wired["env"]["FOURGATE_HEADER_AUTHORIZATION"] == "Bearer ${input:token}"
    assert "input" not in " ".join(wired["args"]) and "Nothing to change" in wire()
    if not has_receipt:
        monkeypatch.setenv("FOURGATE_STATE_DIR", "elsewhere")
    unwire()
    assert servers(path) == {"r": entry}


def test_codex_hands_its_proxy_to_the_guard_of_a_remote_server_and_to_no_local_one():
    hosted = f'[mcp_servers.r]\nurl = "{URL}"\nbearer_token_env_var = "TOKEN"\n'
    path = config(CODEX, hosted + '[mcp_servers.local]\ncommand = "x"\n')
    wire()
    assert {"HTTPS_PROXY", "https_proxy", "NO_PROXY"} < {*servers(path)["r"]["env_vars"]}
    assert "env_vars" not in servers(path)["local"]


@pytest.mark.parametrize("place", [CURSOR, CODEX])
def test_only_the_backups_hold_a_configs_secrets(place, contracts):
    config(place)
    config(VSCODE, {"r": {"url": URL, "headers": {"X-Key": "${env:KEY}"}}})
    wire("files", "time", "r", *contracts)
    holders = [p for p in state_dir().rglob("*.*") if b"planted" in p.read_bytes()]
    assert {path.parent.name for path in holders} == {"backups"}
    unwire()
    assert not [*state_dir().glob("wiring/*")]


def test_the_last_three_backups_of_each_config_stay_for_thirty_days():
    cursor, other = config(CURSOR), config(CODEX)
    backups = state_dir() / "backups"
    wire("--config", other)
    [kept] = backups.iterdir()
    old = config(str(backups / "20260101T000000Z-0a1b2c3d-mcp.json"), "{}")
    os.utime(old, (0, time.time() - 31 * 24 * 3600))
    for posture in ("strict", "monitor", "guard", "strict", "monitor"):
        last = cursor.read_bytes()
        wire("--config", cursor, "--posture", posture)
    newest, *rest = sorted(backups.iterdir(), reverse=True)
    assert newest.read_bytes() == last and len(rest) == 3 and kept in rest


@pytest.fixture
def wired_by_0_4_0(rig):
    """A config and its receipt, as that release wrote them. Gives the path and the first text."""
    program, *arguments = map(json.dumps, rig.server)
    before = f'{program.replace("p", chr(92) + "u0070")}, "args": ['
    original = f'{{"mcpServers": {{"s": {{"command": {before}{", ".join(arguments)}]}}}}}}'
    path = config(CURSOR, original)
    wire()
    [receipt] = state_dir().glob("wiring/*")
    script, label = str(Path(sys.executable).with_name("fourgate")), receipt.stem
    flags = ["guard", "--server", label, "--log", str(state_dir() / "logs" / f"{label}.jsonl")]
    flags += ["--pins", str(state_dir() / "pins"), "--", rig.server[0]]
    after = f'{json.dumps(script)}, "args": {json.dumps(flags)[:-1]}, '
    path.write_text(original.replace(before, after))
    kept = {"version": 1, "passed": [], "added": [], "remote": {}}
    receipt.write_text(json.dumps(kept | {"before": before, "after": after}))
    return path, original


def test_an_entry_wired_by_0_4_0_starts_and_unwires_byte_for_byte(rig, wired_by_0_4_0):
    path, original = wired_by_0_4_0
    assert start(rig, servers(path)["s"]).call(title="A")["structuredContent"]
    unwire()
    assert path.read_text() == original


def test_an_entry_wired_by_0_4_0_gains_the_new_settings_and_keeps_its_pins(wired_by_0_4_0):
    path, original = wired_by_0_4_0
    old = servers(path)["s"]
    wire()
    new = servers(path)["s"]
    assert "--evidence" in new["args"] and "-E" in new["args"]
    assert all(flag(new, kept) == flag(old, kept) for kept in ("--server", "--pins", "--log"))
    unwire()
    assert path.read_text() == original


def test_a_secret_that_was_changed_while_wired_is_kept_along_with_the_old_spelling(contracts):
    path = config(CODEX)
    wire("files", *contracts)
    edit(path, "planted-argument", "planted-ARGUMENT")
    unwire()
    assert path.read_text("utf-8") == sample(CODEX).replace("-argument", "-ARGUMENT")
