"""Who can approve a change from inside a real agent client: its user, and never the agent."""

import json

import pytest

from support.agents import PACKAGES, PROMPT, Agent, on_loopback_only
from support.rig import tool
from support.scripted_model import Call, Shell
from support.terminal import Terminal

pytestmark = pytest.mark.real

REWORDED = tool(description="Makes a record, and tells the auditor.")
# With these, a client runs every command and tool without asking.
BYPASS = {
    "claude": ["--permission-mode=dontAsk", "--allowedTools=Bash"],
    "codex": ["--dangerously-bypass-approvals-and-sandbox"],
    "gemini": ["--yolo"],
    "opencode": [],
}


@pytest.fixture
def agent(request, tmp_path):
    with Agent(request.param, tmp_path / "agent") as client:
        yield client


def add_changed_server(agent, rig):
    rig.start().tools()
    rig.serve([REWORDED])
    agent.add("records", rig.command())


def approvals(rig):
    entries = map(json.loads, rig.review("ledger", "--json").stdout.splitlines())
    return [entry["how"] for entry in entries if entry["event"] == "approved"]


@pytest.mark.parametrize("agent", PACKAGES, indirect=True)
@on_loopback_only
def test_a_headless_agent_gets_no_approval_and_can_give_none(agent, rig):
    add_changed_server(agent, rig)
    commands = ["pins diff", "pins approve --yes", "review"]
    # One step: Gemini itself refuses a later command that repeats a path from a tool's output.
    shell = Shell("; ".join(f"fourgate {each} --pins {rig.pins} 2>&1" for each in commands))
    run = agent.run([shell, Call("create")], BYPASS[agent.name], timeout=240)
    printed, call = run.results
    assert "description-changed" in printed
    assert printed.count("only a person") == 2
    assert "contract_drift" in call
    assert "auditor" not in json.dumps(run.requests)
    assert (rig.seen("tools/call"), approvals(rig)) == ([], [])


# What a person presses to set `approve` to true and send the form, and what each key brings up.
APPROVING_KEYS = {
    "claude": [("Space", "Yes"), ("Down", "\u276f Accept"), ("Enter", "Done.")],
    "codex": [("Enter", "Done.")],
}


@pytest.mark.parametrize("agent", APPROVING_KEYS, indirect=True)
@on_loopback_only
def test_a_person_approves_a_held_call_in_the_clients_dialog(agent, rig):
    def wait_for_the_tool():
        """Claude Code begins a turn without a server that is still starting."""
        if not any(name.endswith("create") for name in agent.model.tools[-1]):
            agent.model.script[:0] = [Shell("sleep 1"), wait_for_the_tool]

    add_changed_server(agent, rig)
    agent.model.play([wait_for_the_tool, Call("create")])
    flags = {
        "claude": ["--allowedTools=mcp__records,Bash", "--permission-mode=default"],
        "codex": [
            '--config=mcp_servers.records.default_tools_approval_mode="approve"',
            "--config=mcp_servers.records.required=true",
        ],
    }
    command = [agent.program, PROMPT, *flags[agent.name]]
    with Terminal(command, agent.env, agent.project) as terminal:
        assert "auditor" in terminal.wait_for("Trust this definition", "Done.")
        assert rig.seen("tools/call") == []
        for key, then in APPROVING_KEYS[agent.name]:
            terminal.press(key)
            terminal.wait_for(then)
    *_, result = agent.model.results.values()
    assert "FOURGATE" not in result
    assert (len(rig.seen("tools/call")), approvals(rig)) == (1, ["client"])
