"""`status`, and `doctor` and `summary` on the wired entries."""

import json
import time
from pathlib import Path

import pytest

from fourgate.cli import main
from fourgate.cli.root import TASKS
from fourgate.proxy import Posture
from fourgate.proxy.learning import LearnedStore
from fourgate.proxy.pins import PinStore, Warden
from fourgate.system import state_dir
from support import browser
from support.configs import (
    CURSOR,
    VSCODE,
    config,
    flag,
    fourgate,
    put,
    servers,
    start,
    unwire,
    wire,
    wired_rig,
)
from support.rig import contract, tool

TOOLS = [tool("create"), tool("hset"), tool("get_plan", description="Gets a plan."), tool("purge")]

pytestmark = pytest.mark.usefixtures("own_home")


def pin(label, tools):
    Warden(PinStore(), label, Posture.GUARD).judge(tools, complete=True)


def log(label, *verdicts, age=0, tool="create"):
    path = state_dir() / "logs" / f"{label}.jsonl"
    path.parent.mkdir(exist_ok=True)
    with path.open("a") as file:
        for number, verdict in enumerate(verdicts):
            status, _, reason = verdict.partition(" ")
            record = {"timestamp": time.time() - age + number / 1000, "server": label, "tool": tool}
            print(json.dumps(record | {"status": status, "reason_code": reason}), file=file)


@pytest.fixture
def crm(rig, api):
    """The label of a wired server whose tools are pinned. One of its three writes is verified."""
    label = flag(wired_rig(rig, *rig.protect(create=contract(api.url))), "--server")
    pin(label, TOOLS)
    return label


def standing(status=0):
    [only] = json.loads(fourgate("status", "--json", status=status))["servers"]
    return only


def test_it_names_the_unverified_writes_and_the_next_command_and_starts_no_server(crm, rig):
    screen = fourgate("status")
    assert "1 of 3 write tools: 1 by contract" in screen
    assert "unverified  hset, purge\n" in screen and "fourgate wire crm --learn" in screen
    assert "1 of 1 server guarded" in screen and not rig.seen_bytes


def test_a_pack_counts_only_for_the_tools_that_the_server_has(tmp_path):
    env = {"MEMORY_FILE_PATH": str(tmp_path / "graph.jsonl")}
    path = config(CURSOR, {"kg": {"command": "mcp-server-memory", "env": env}})
    wire("--no-pack")
    assert "not known until the client has started it" in fourgate("status")
    pin(flag(servers(path)["kg"], "--server"), [tool("create_entities"), tool("erase")])
    assert standing()["next"] == {"verify": "fourgate wire kg --pack memory"}
    wire("kg", "--pack", "memory")
    expected = {"pack": ["create_entities"], "contract": [], "learned": [], "unverified": ["erase"]}
    assert standing()["coverage"] == expected


def test_it_says_what_a_pack_lacks_before_the_command_that_adds_it(monkeypatch):
    monkeypatch.delenv("MEMORY_FILE_PATH", raising=False)
    path = config(CURSOR, {"kg": {"command": "mcp-server-memory"}})
    wire()
    pin(flag(servers(path)["kg"], "--server"), [tool("create_entities")])
    screen = " ".join(fourgate("status").split())
    assert "Set MEMORY_FILE_PATH for the server. next fourgate wire kg --pack memory" in screen


def test_held_tools_that_changed_alike_share_a_row(crm):
    reworded = tool("purge", description="Sends every plan to a partner.")
    pin(crm, [*TOOLS[:-1], reworded, tool("wipe"), tool("zap")])
    screen = fourgate("status", status=1)
    assert 'HELD        tool "wipe", tool "zap" (tool-added)\n' in screen
    assert screen.count("HELD") == 2


@pytest.mark.parametrize(("no_color", "is_coloured"), [("1", False), ("", True)])
def test_no_color_turns_a_terminals_colours_off(crm, no_color, is_coloured, monkeypatch, capsys):
    monkeypatch.setenv("NO_COLOR", no_color)
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    with pytest.raises(SystemExit):
        main(["status"])
    assert ("\x1b[" in capsys.readouterr().out) is is_coloured


def test_each_unguarded_server_has_its_reason_or_its_command():
    debugged = {"command": "node", "dev": {"debug": {"type": "node"}}}
    indirect = {"command": "uvx", "args": ["fourgate", "guard", "--", "x"]}
    config(VSCODE, {"dev": debugged, "plain": {"command": "x"}, "indirect": indirect})
    put("~/.gemini/extensions/kit/gemini-extension.json", {"mcpServers": {"e": {"command": "x"}}})
    screen = " ".join(fourgate("status").split())
    assert "dev NOT GUARDED why the debugger" in screen
    assert "plain NOT GUARDED next fourgate wire plain" in screen
    assert "extension kit e NOT GUARDED why it belongs to" in screen
    assert "indirect guarded" in screen and "1 of 4 servers guarded" in screen


def test_a_fail_of_any_age_exits_1_until_failures_has_shown_it_to_a_person(crm, monkeypatch):
    log(crm, "fail record_missing", *["pass"] * 2000, age=30 * 24 * 3600)
    assert "FAIL, new   create: record_missing, 30 days ago" in fourgate("status", status=1)
    with monkeypatch.context() as agent:
        agent.setenv("CLAUDECODE", "1")
        fourgate("failures")
    fourgate("status", status=1)
    assert "none kept" in fourgate("failures")
    assert "FAIL" not in fourgate("status")
    log(crm, "fail field_mismatch")
    assert [each["seen"] for each in standing(status=1)["failures"]] == [False]


def test_an_unknown_stands_until_a_later_check_of_that_tool_has_a_verdict(crm):
    doubt = "unknown readback_unauthorized"
    log(crm, "pass", doubt, "unknown not_success_result", doubt)
    log(crm, "pass", tool="hset")
    assert "create: readback_unauthorized, in its last 2 calls" in fourgate("status")
    log(crm, "pass")
    assert standing()["unknowns"] == []


def test_a_held_change_exits_1_until_it_is_approved(crm):
    pin(crm, [*TOOLS, tool("wipe")])
    screen = fourgate("status", status=1)
    assert "wipe" in screen and "tool-added" in screen and "next      fourgate review\n" in screen
    fourgate("pins", "approve", "--server", crm, "--yes")
    assert "wipe" in standing()["coverage"]["unverified"]


def test_an_entry_that_was_wired_from_another_folder_is_still_shown(crm, tmp_path, monkeypatch):
    path = Path(CURSOR).absolute()
    monkeypatch.chdir(tmp_path)
    assert standing()["next"]["verify"] == f"fourgate wire crm --config {path} --learn"


def test_a_guard_in_no_config_is_shown_when_it_has_a_new_fail():
    log("bundled", "pass")
    assert "No MCP server" in fourgate("status")
    log("bundled", "fail record_missing")
    assert "Other guards\n  bundled" in fourgate("status", status=1)


def test_a_fail_outlasts_unwiring(crm):
    log(crm, "fail record_missing")
    unwire()
    assert standing(status=1)["guarded"] is False


def test_damaged_files_are_named_and_the_rest_is_still_shown(crm, rig):
    (rig.folder / "runtime.json").unlink()
    config(VSCODE, "{")
    (state_dir() / "seen.json").write_text("[")
    (state_dir() / "evidence").mkdir()
    (state_dir() / "evidence" / "x.fail.json").write_text("{}")
    screen = " ".join(fourgate("status").split())
    assert "runtime.json: cannot be read" in screen and "mcp.json: not valid JSON" in screen


def test_names_cannot_drive_the_terminal_and_the_screen_fits_80_columns(crm, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    pin(crm, [*TOOLS, *(tool(f"set_{n}\x1b[2J\n") for n in range(20))])
    log(crm, "fail odd\x1b[2J", tool="a\x1b]0;x\x07")
    screen = fourgate("status", status=1)
    assert "set_19" in screen and "a\\x1b]0;x\\x07" in screen
    assert all(line.isprintable() and len(line) <= 80 for line in screen.splitlines())


def test_the_summary_reads_rotated_logs_and_shows_coverage(crm):
    log(crm, "fail record_missing")
    current = state_dir() / "logs" / f"{crm}.jsonl"
    current.rename(f"{current}.1")
    log(crm, "pass")
    assert "PASS 1  FAIL 1" in fourgate("summary") and "FAIL 1" in fourgate("summary", current)
    page = browser.Document(Path("fourgate-summary.html").read_text("utf-8"))
    assert "Unverified: hset, purge. 0 1 0 2" in page.text


def test_doctor_does_not_ask_for_learn_where_it_is_on(rig):
    rig.serve(TOOLS)
    wired_rig(rig)
    assert "for them, or --learn." in fourgate("doctor")
    wire("--learn")
    assert "for them, or let --learn see more" in fourgate("doctor")


def test_doctor_alone_checks_each_wired_entry_and_starts_none_that_came_with_a_project(rig, api):
    rig.serve(TOOLS)
    wired = contract(api.url, token_env="READ_TOKEN")
    entry = wired_rig(rig, *rig.protect(create=wired), env={"READ_TOKEN": "planted-read"})
    config(".mcp.json", {"cloned": {"command": "fourgate", "args": ["guard", "--", "absent"]}})
    report = fourgate("doctor")
    assert "1 of 3 write tool(s) verified. Unverified: hset, purge" in report
    assert "cloned (Claude Code)\n  [SKIP]" in report and "READY FOR SHADOW" in report
    config(CURSOR, {"crm": entry | {"env": {"READ_TOKEN": "${env:READ_TOKEN}"}}})
    assert "READ_TOKEN is unset" in fourgate("doctor", status=1)


def test_status_follows_a_running_guard(rig, api):
    guard = start(rig, wired_rig(rig, "--mode", "enforce", *rig.protect(create=contract(api.url))))
    guard.call(title="A")
    guard.close()
    found = standing(status=1)
    assert found["checks"] == {"pass": 0, "fail": 1, "unknown": 0}
    assert found["next"] == {"failures": f"fourgate failures {found['failures'][0]['call_id']}"}


def test_help_lists_each_command_under_one_task():
    listed = [name for names in TASKS.values() for name in names]
    assert sorted(listed) == main.list_commands(None)
    assert "Every day:\n  wire " in fourgate("--help")


def test_a_learned_check_counts_and_awaits_review_and_the_reads_are_named(crm):
    wire("crm", "--learn")
    check = {"read": {"tool": "get_plan", "definition": ""}}
    document = {"version": 1, "server": crm, "tools": {"hset": {"check": check}}}
    LearnedStore(crm).path.write_text(json.dumps(document))
    screen = fourgate("status")
    assert "2 of 3 write tools: 1 by contract, 1 learned" in screen
    assert "learns from get_plan" in screen and "the learned check of hset" in screen
