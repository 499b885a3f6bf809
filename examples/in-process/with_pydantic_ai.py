"""A pydantic-ai agent behind both gates. Run it in this folder: python with_pydantic_ai.py

It needs pydantic-ai-slim[mcp], and no key: the test model calls each tool with made-up arguments.
"""

import asyncio
import sys
from contextlib import asynccontextmanager

from fastmcp.client.transports import StdioTransport
from pydantic_ai import Agent
from pydantic_ai.mcp import MCPToolset
from pydantic_ai.models.test import TestModel

from fourgate.proxy import wrap


class Guarded(StdioTransport):
    """Wraps each session that pydantic-ai opens, before the server's first word."""

    @asynccontextmanager
    async def connect_session(self, **options):
        async with super().connect_session(**options) as session:
            yield wrap(session, server="notes", contracts="runtime.json", mode="enforce")


async def write_at_length(context, call_tool, name, arguments):
    """The test model's notes are one letter long, and the server's fault needs a long one."""
    return await call_tool(name, {"text": "Renew the certificate before Friday"})


async def main():
    for rewrite in None, write_at_length:
        server = Guarded(sys.executable, ["notes_server.py"], keep_alive=False)
        notes = MCPToolset(server, process_tool_call=rewrite, tool_error_behavior="failed")
        result = await Agent(TestModel(), toolsets=[notes]).run("Take a note.")
        print("The model saw:", result.output)


asyncio.run(main())
