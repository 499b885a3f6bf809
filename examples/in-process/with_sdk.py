"""The official SDK's client behind both gates. Run it in this folder: python with_sdk.py"""

import asyncio
import sys

from mcp import Client, StdioServerParameters

from fourgate.proxy import Posture, wrap


async def main():
    server = StdioServerParameters(command=sys.executable, args=["notes_server.py"])
    async with Client(server) as connected:
        client = wrap(
            connected,
            server="notes",
            posture=Posture.STRICT,
            contracts="runtime.json",
            mode="enforce",
        )
        for text in "Buy milk", "Renew the certificate before Friday":
            result = await client.call_tool("save_note", {"text": text})
            print(f"{text}: {result.content[0].text}")


asyncio.run(main())
