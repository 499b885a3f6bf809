"""The first five minutes, in each real client, with a write that the memory server really drops."""

import json
from pathlib import Path

import pytest

from support.agents import PACKAGES, Agent, on_loopback_only
from support.notifications import Desktop, Receiver
from support.programs import npm_bin
from support.rig import eventually
from support.scripted_model import Call

pytestmark = pytest.mark.real
SECRET = "made-up-secret-0123456789"


@pytest.fixture
def memory():
    return str(npm_bin("@modelcontextprotocol/server-memory@2026.8.31", "mcp-server-memory"))


@pytest.fixture
def agent(request, tmp_path):
    with Agent(request.param, tmp_path) as client:
        yield client


def tell(fact):
    alice = {"name": "Alice", "entityType": "person", "observations": [fact]}
    return Call("create_entities", {"entities": [alice]})


def fourgate(agent, *words, status=0):
    done = agent.sh("fourgate", *words)
    assert done.status == status, done
    return done.stdout


def entry_in(config):
    found = []
    json.loads(config, object_hook=lambda each: found.append(each.get("memory")) or each)
    [entry] = filter(None, found)
    return entry


def folders_that_hold(agent, text):
    files = (path for path in (agent.home / ".local/state/fourgate").rglob("*") if path.is_file())
    return {path.parent.name for path in files if text.encode() in path.read_bytes()}


@pytest.mark.parametrize("agent", PACKAGES, indirect=True)
@on_loopback_only
def test_from_mcp_add_through_a_fail_to_unwire(agent, memory, tmp_path):
    graph, desktop = tmp_path / "graph.jsonl", Desktop(agent.stand_ins)
    agent.add("memory", [memory], {"MEMORY_FILE_PATH": str(graph), "API_KEY": SECRET})
    [server] = json.loads(fourgate(agent, "status", "--json"))["servers"]
    config = Path(server["config"])
    before = config.read_bytes()

    options = ["--mode", "enforce", "--notify", "desktop", "--notify", "ALERTS"]
    assert "--pack memory" in fourgate(agent, "wire", "--yes", *options)
    wired = config.read_bytes()
    with Receiver() as receiver:
        agent.env["ALERTS"] = receiver.url
        run = agent.run([tell("likes tea"), tell("is allergic to peanuts")])
        assert ["[FOURGATE]" in result for result in run.results] == [False, True], run
        eventually(lambda: receiver.received and desktop.shown)
    assert "peanuts" not in graph.read_text()
    for [told] in (receiver.received, desktop.shown):
        assert told.split()[-1] in run.results[1]  # the call's id
        assert not any(value in told for value in ("Alice", "peanuts", "tea "))

    screen = fourgate(agent, "status", status=1)
    assert "6 of 6 write tools: 6 by pack" in screen and "create_entities: field_mismatch" in screen
    shown = fourgate(agent, "failures")
    assert all(part in shown for part in (str(graph), "Alice", "peanuts", "likes tea"))
    graph.write_text(graph.read_text().replace('"likes tea"', '"is allergic to peanuts"'))
    assert "PASS, mended" in fourgate(agent, "failures", "--recheck")
    fourgate(agent, "status")

    rewritten = config.read_bytes() != wired  # some clients keep their own state in that file
    fourgate(agent, "unwire", "--yes")
    if rewritten:
        assert entry_in(config.read_bytes()) == entry_in(before)
    else:
        assert config.read_bytes() == before

    assert folders_that_hold(agent, SECRET) == {"backups"}
    assert not folders_that_hold(agent, "planted-hook")
    assert folders_that_hold(agent, "Alice") == folders_that_hold(agent, "peanuts") == {"evidence"}


@pytest.mark.parametrize("agent", ["claude"], indirect=True)
@on_loopback_only
def test_wiring_does_not_bring_out_the_twin_in_a_claude_code_plugin(agent, memory, tmp_path):
    shop = {
        "name": "shop",
        "owner": {"name": "shop"},
        "plugins": [{"name": "kit", "source": "./kit"}],
    }
    for name, content in {
        ".claude-plugin/marketplace.json": shop,
        "kit/.claude-plugin/plugin.json": {"name": "kit", "version": "1.0.0"},
        "kit/.mcp.json": {"mcpServers": {"notes": {"command": memory, "args": []}}},
    }.items():
        (path := tmp_path / "shop" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(content))
    agent.sh(agent.program, "plugin", "marketplace", "add", str(tmp_path / "shop"))
    agent.sh(agent.program, "plugin", "install", "kit@shop")
    agent.add("memory", [memory])
    assert "the plugin kit@shop has the same server" in fourgate(agent, "wire", "--yes")
    agent.sh(agent.program, "plugin", "disable", "kit@shop")
    assert "Wrote" in fourgate(agent, "wire", "--yes")
    listed = agent.sh(agent.program, "mcp", "list").stdout
    assert "fourgate guard" in listed and "plugin:" not in listed
