"""One table of scenarios, through stdio, HTTP and `wrap()`, in both eras, with the SDK's client."""

from contextlib import asynccontextmanager
from dataclasses import dataclass, field

import mcp
import pytest
from mcp.client.stdio import stdio_client

from support.api import Reply
from support.clients import parameters, wire, wrapped
from support.remote import Bridge, guard_command
from support.rig import contract, tool, verdict_in

pytestmark = pytest.mark.anyio


@dataclass
class Scenario:
    outcome: tuple | None  # the one outcome record; None if the call must not reach the server
    notice: str | None = None  # what the model is told
    gate: list = field(default_factory=list)  # the gate's records after the first pin
    stored: Reply = field(default_factory=lambda: Reply(200, {"title": "A"}))
    orders: dict = field(default_factory=dict)
    readback: dict = field(default_factory=dict)
    served: dict = field(default_factory=tool)
    mode: str = "enforce"
    posture: str = "guard"
    approve: bool = False


PASS, FAILED, HELD = ("pass", "postcondition_satisfied"), "outcome_failed", "contract_drift"
REWORDED, RETITLED = tool(description="Makes a record, and more."), tool(title="Create")
WIDER = tool()
WIDER["inputSchema"]["properties"]["body"] = {"type": "string"}
DENIED = [("change", "DENY"), ("held_call", "DENY")]

SCENARIOS = {
    "pass": Scenario(PASS),
    "record missing": Scenario(("fail", "record_missing"), FAILED, stored=Reply(404)),
    "field differs": Scenario(
        ("fail", "field_mismatch"), FAILED, stored=Reply(200, {"title": "B"})
    ),
    "record not deleted": Scenario(
        ("fail", "record_present"), FAILED, readback={"expect": "absent", "expected_fields": {}}
    ),
    "read-back fails": Scenario(("unknown", "readback_server_error"), stored=Reply(500)),
    "no record id": Scenario(
        ("unknown", "success_without_record_id"), orders={"result": {"content": []}}
    ),
    "tool error": Scenario(
        ("unknown", "not_success_result"), orders={"result": {"content": [], "isError": True}}
    ),
    "shadow": Scenario(("fail", "record_missing"), stored=Reply(404), mode="shadow"),
    "held drift": Scenario(None, HELD, DENIED, served=REWORDED),
    "monitored drift": Scenario(
        PASS, gate=[("change", "ALLOW")], served=REWORDED, posture="monitor"
    ),
    "benign drift": Scenario(PASS, gate=[("change", "ALLOW")], served=WIDER),
    "unproven drift under strict": Scenario(
        None,
        HELD,
        [("change", "REVIEW"), ("held_call", "REVIEW")],
        served=RETITLED,
        posture="strict",
    ),
    "approval": Scenario(PASS, gate=DENIED, served=REWORDED, approve=True),
}


@pytest.fixture
def anyio_backend():
    return "asyncio"


def _client(command, era):
    return mcp.Client(stdio_client(parameters(command)), mode=era)


def _flags(chosen):
    return [f"--{name}={value}" for name, value in chosen.items()]


def through_stdio(rig, era, chosen):
    return _client(rig.command(*_flags(chosen)), era)


@asynccontextmanager
async def through_http(rig, era, chosen):
    with Bridge(rig) as bridge:
        async with _client(guard_command(rig, bridge.url, *_flags(chosen)), era) as client:
            yield client


@pytest.mark.parametrize("era", ["legacy", "auto"])
@pytest.mark.parametrize("path", [through_stdio, through_http, wrapped])
@pytest.mark.parametrize("name", SCENARIOS)
async def test_same_verdict_on_every_path(rig, api, name, path, era):
    case = SCENARIOS[name]
    # The pins come from one path, so the others must agree with it on what has changed.
    async with wrapped(rig, era) as client:
        await client.list_tools()
    rig.serve([case.served])
    api.answer = lambda _: case.stored
    _, contracts = rig.protect(create=contract(api.url, timeout_ms=2000, **case.readback))
    chosen = {"contracts": contracts, "mode": case.mode, "posture": case.posture}

    async with path(rig, era, chosen) as client:
        assert (client.protocol_version == "2026-07-28") == (era == "auto")
        result = wire(await client.call_tool("create", {"title": "A"} | case.orders))
        if case.approve:
            assert verdict_in(result)["kind"] == HELD
            assert rig.review("approve", "--yes").returncode == 0
            result = wire(await client.call_tool("create", {"title": "A"}))
        shown = wire(await client.list_tools())["tools"]

    assert (verdict_in(result) or {}).get("kind") == case.notice
    assert shown == [tool() if case.notice == HELD else case.served]
    assert rig.outcomes() == ([case.outcome] if case.outcome else [])
    assert len(rig.seen("tools/call")) == bool(case.outcome)
    gate = [(record["occasion"], record["decision"]) for record in rig.records("gate")]
    assert gate == [("first_pin", "ALLOW"), *case.gate]
