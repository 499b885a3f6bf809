"""`guard --url` in front of servers that others wrote."""

import asyncio
import json
import os
import sys

import pytest
from mcp import Client, StdioServerParameters
from mcp.types import ElicitResult

from support.programs import npm_bin, require
from support.remote import Bridge, Served, guard_at, guard_command
from support.rig import ROOT, STATELESS, contract, eventually, tool, verdict_in

SERVERS = ROOT / "fixtures" / "servers"
both_eras = pytest.mark.parametrize("stateless", [False, True], ids=["handshake", "stateless"])
PASS, FAIL = ("pass", "postcondition_satisfied"), ("fail", "record_missing")


@pytest.fixture
def enforce(rig, api):
    api.records["/records/1"] = {"title": "A"}
    return [*rig.protect(create=contract(api.url)), "--mode", "enforce"]


def sdk_server(*flags):
    return Served(sys.executable, SERVERS / "sdk_http.py", *flags)


def text(result):
    return result["content"][0]["text"]


@pytest.mark.parametrize(("mode", "version"), [("legacy", "2025-11-25"), ("auto", "2026-07-28")])
def test_the_sdks_client_reaches_the_sdks_server_through_both_gates(rig, enforce, mode, version):
    progress = []

    async def on_progress(done, total, _message):
        progress.append((done, total))

    async def on_question(_context, _params):
        return ElicitResult(action="accept", content={"name": "Ada"})

    async def session(url):
        program, *words = guard_command(rig, url, *enforce)
        guard = StdioServerParameters(command=program, args=words, env=dict(os.environ))
        async with Client(guard, mode=mode, elicitation_callback=on_question) as client:
            assert client.protocol_version == version
            made = await client.call_tool(
                "create", {"title": "A", "record_id": "1"}, progress_callback=on_progress
            )
            assert made.structured_content == {"id": "1"}
            lost = await client.call_tool("create", {"title": "A", "record_id": "2"})
            assert lost.is_error and "outcome_failed" in lost.content[0].text
            assert (await client.call_tool("greet")).content[0].text == "Hello, Ada"
            found = await client.call_tool("locate", {"region": " Zürich"})
            assert found.content[0].text == " Zürich"
            await client.call_tool("reword")
            await client.list_tools()
            held = await client.call_tool("locate", {"region": "x"})
            assert held.is_error and "contract_drift" in held.content[0].text

    with sdk_server() as server:
        asyncio.run(session(server.url))
    assert progress == [(1, 2), (2, 2)]
    assert rig.outcomes() == [PASS, FAIL]


@both_eras
def test_the_sdks_server_is_guarded_when_it_answers_in_json(rig, enforce, stateless):
    with sdk_server("--json") as server:
        guard = guard_at(rig, server.url, *enforce, stateless=stateless)
        assert verdict_in(guard.call(title="A", record_id="1")) is None
        assert verdict_in(guard.call(title="A", record_id="2"))["kind"] == "outcome_failed"


@both_eras
def test_a_cancellation_stops_the_sdks_tool(rig, stateless):
    with sdk_server() as server:
        guard = guard_at(rig, server.url, stateless=stateless)
        call = guard.start_call("wait")
        eventually(lambda: text(guard.call("history")) == "began")
        guard.notify("notifications/cancelled", requestId=call)
        eventually(lambda: text(guard.call("history")) == "began ended")
    assert "Fourgate" not in json.dumps(guard.others)


def test_a_subscription_to_the_sdks_server_makes_the_gate_look_again(rig):
    with sdk_server() as server:
        guard = guard_at(rig, server.url, stateless=True)
        guard.send("subscriptions/listen", {"notifications": {"toolsListChanged": True}})
        assert guard.receive()["method"] == "notifications/subscriptions/acknowledged"
        guard.start_call("reword")
        while guard.receive().get("method") != "notifications/tools/list_changed":
            pass
        assert verdict_in(guard.call("locate", region="x"))["kind"] == "contract_drift"
        assert guard.close() == 0


def test_under_monitor_the_first_call_has_its_parameter_header(rig):
    with sdk_server() as server:
        guard = guard_at(rig, server.url, "--posture", "monitor", stateless=True, greet=False)
        assert text(guard.call("locate", region="eu")) == "eu"


def everything(**env):
    program = npm_bin("@modelcontextprotocol/server-everything@2026.8.31", "mcp-server-everything")
    # Left alone, it listens on every address.
    preload = ["--require", SERVERS / "loopback.cjs"]
    node = [require("node"), *preload, program.resolve(), "streamableHttp"]
    return Served(*node, env=os.environ | env)


def greet(guard, **capabilities):
    client = {"name": "test", "version": "1"}
    guard.ask(
        "initialize", protocolVersion="2025-11-25", capabilities=capabilities, clientInfo=client
    )
    guard.notify("notifications/initialized")


@pytest.mark.real
def test_server_everything_is_guarded_with_its_progress_and_its_requests(rig, api):
    api.records["/records/here"] = {"title": "here"}
    echo = contract(api.url)
    echo["extract"] = {key: {"source": "arguments", "path": "message"} for key in echo["extract"]}
    with everything() as server:
        guard = guard_at(rig, server.url, *rig.protect(echo=echo), "--mode", "enforce", greet=False)
        assert "error" in guard.reply_to(guard.send("server/discover", {"_meta": STATELESS}))
        greet(guard, sampling={})
        assert text(guard.call("echo", message="here")) == "Echo: here"
        assert verdict_in(guard.call("echo", message="gone"))["kind"] == "outcome_failed"

        slow = {"name": "trigger-long-running-operation", "arguments": {"duration": 1, "steps": 3}}
        guard.ask("tools/call", **slow, _meta={"progressToken": "p"})
        steps = [m["params"] for m in guard.others if m["method"] == "notifications/progress"]
        assert [step["progress"] for step in steps] == [1, 2, 3]

        call = guard.start_call("trigger-sampling-request", prompt="Hi")
        while (question := guard.receive()).get("method") != "sampling/createMessage":
            pass
        sample = {"role": "assistant", "model": "m", "content": {"type": "text", "text": "Sampled"}}
        answer = {"jsonrpc": "2.0", "id": question["id"], "result": sample}
        guard.write(json.dumps(answer).encode() + b"\n")
        assert "Sampled" in text(guard.reply_to(call)["result"])
        assert guard.close() == 0

        # It offers a tool more to a client that can be asked questions.
        guard = guard_at(rig, server.url, greet=False)
        greet(guard, sampling={}, elicitation={})
        call = guard.start_call("trigger-elicitation-request")
        while (question := guard.receive()).get("method") != "elicitation/create":
            pass
        assert "Fourgate" in question["params"]["message"]  # the gate's question, not the server's
        answer = {"jsonrpc": "2.0", "id": question["id"], "result": {"action": "decline"}}
        guard.write(json.dumps(answer).encode() + b"\n")
        assert verdict_in(guard.reply_to(call)["result"])["kind"] == "contract_drift"
    assert rig.outcomes() == [PASS, FAIL]


@pytest.mark.real
def test_the_guard_outlives_a_restart_of_server_everything(rig):
    with everything() as first:
        guard = guard_at(rig, first.url)
        assert text(guard.call("echo", message="one")) == "Echo: one"
    with everything(LOOPBACK_PORT=first.port):
        assert guard.ask("ping") == {}
        assert text(guard.call("echo", message="two")) == "Echo: two"


@pytest.mark.real
def test_mcp_remote_can_stand_between_the_guard_and_a_url(rig, enforce, tmp_path):
    program = npm_bin("mcp-remote@0.18.3", "mcp-remote")
    home = tmp_path / "home"
    home.mkdir()
    env = {
        "HOME": str(home),
        "MCP_REMOTE_CONFIG_DIR": str(tmp_path / "mcp-auth"),
        "npm_config_cache": str(tmp_path / "npm"),
        "npm_config_update_notifier": "false",
    }
    # It opens a browser only after a 401, which this server never gives.
    with Bridge(rig) as bridge:
        npx = [require("npx"), "--offline", "--prefix", program.parents[2]]
        guard = rig.start(*enforce, server=[*npx, "mcp-remote", bridge.url], env=env)
        assert verdict_in(guard.call(title="A")) is None
        assert verdict_in(guard.call(title="A", id="2"))["kind"] == "outcome_failed"
        rig.serve([tool(description="Does something else.")])
        guard.tools()
        assert verdict_in(guard.call(title="A"))["kind"] == "contract_drift"
        guard.close()
    assert rig.outcomes() == [PASS, FAIL]
    assert not list(home.iterdir())
