"""Catch the official memory server reporting a write that it dropped. Needs Node.

    uv run python examples/memory/catch.py

Any arguments replace the server's command.
"""

import asyncio
import json
import sys
import tempfile
from pathlib import Path

from mcp import Client, StdioServerParameters

SERVER = sys.argv[1:] or ["npx", "-y", "@modelcontextprotocol/server-memory@2026.8.31"]


async def remember(client, observation):
    entity = {"name": "Alice", "entityType": "person", "observations": [observation]}
    result = await client.call_tool("create_entities", {"entities": [entity]})
    print(f"\ncreate_entities: Alice {observation}")
    print(f"  error: {result.content[0].text}" if result.is_error else "  success")


async def main(folder):
    log = folder / "outcomes.jsonl"
    guard = ["guard", "--pack", "memory", "--mode", "enforce", "--log", str(log)]
    launch = StdioServerParameters(
        command=sys.executable,
        args=["-m", "fourgate", *guard, "--pins", str(folder), "--", *SERVER],
        env={"MEMORY_FILE_PATH": str(folder / "memory.jsonl")},
    )
    async with Client(launch) as client:
        await remember(client, "likes tea")
        await remember(client, "is allergic to peanuts")
    records = map(json.loads, log.read_text().splitlines())
    print("\nverdicts:", *(record["status"].upper() for record in records if "status" in record))
    print("on disk: ", (folder / "memory.jsonl").read_text())


with tempfile.TemporaryDirectory() as scratch:
    asyncio.run(main(Path(scratch)))
