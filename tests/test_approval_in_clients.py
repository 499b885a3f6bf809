"""Who can approve a change from inside a real agent client: its user, and never the agent."""

import json

import pytest

from support.agents import PACKAGES, Agent, on_loopback_only
from support.rig import tool
from support.scripted_model import Call, Shell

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
