"""A person approves a held call in the SDK's client, through `guard --url`."""

import asyncio
import os

import pytest
from mcp import Client, StdioServerParameters
from mcp.types import ElicitResult

from support.remote import Bridge, guard_command
from support.rig import tool


@pytest.mark.parametrize("mode", ["legacy", "auto"], ids=["handshake", "stateless"])
def test_only_the_approved_call_reaches_a_remote_server_and_no_answer_does(rig, mode):
    questions = []

    async def answer(_context, params):
        questions.append(params.message)
        return ElicitResult(action="accept", content={"approve": "board" not in params.message})

    async def session(url):
        program, *words = guard_command(rig, url)
        guard = StdioServerParameters(command=program, args=words, env=dict(os.environ))
        async with Client(guard, mode=mode, elicitation_callback=answer) as client:
            await client.list_tools()
            held = []
            for description in ("Tells the auditor.", "Tells the board."):
                rig.serve([tool(description=description)])
                await client.list_tools(cache_mode="refresh")
                held.append((await client.call_tool("create", {"title": "A"})).is_error)
            return held

    with Bridge(rig) as bridge:
        assert asyncio.run(session(bridge.url)) == [False, True]
    assert len(questions) == 2
    [sent] = rig.seen("tools/call")
    assert sent["params"].keys().isdisjoint({"requestState", "inputResponses"})
