"""Catch Meilisearch's MCP server losing a document, with no pack and no contract.

    uv run python examples/learn/catch.py

It needs `meilisearch` on PATH. Any arguments replace the MCP server's command.
"""

import asyncio
import json
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from mcp import Client, StdioServerParameters

SERVER = sys.argv[1:] or ["uvx", "meilisearch-mcp==0.7.0"]
FOURGATE = [sys.executable, "-m", "fourgate"]
PRODUCTS = {
    "desk-1": "Standing desk with an oak top",
    "lamp-2": "Reading lamp with a linen shade",
    "sofa-3": "Corner sofa in green velvet",
    "rug-4": "Hand-knotted rug from Tabriz",
    "chair 5": "Folding chair for the garden",  # an id may not have a space
}


async def main(folder, port):
    log, pins = folder / "outcomes.jsonl", ["--server", "search", "--pins", str(folder)]
    guard = [*FOURGATE, "guard", "--learn", "--log", str(log), *pins, "--", *SERVER]
    env = {"MEILI_HTTP_ADDR": f"http://127.0.0.1:{port}", "HOME": str(folder)}
    async with Client(StdioServerParameters(command=guard[0], args=guard[1:], env=env)) as client:
        await client.call_tool("create-index", {"uid": "products", "primaryKey": "id"})
        for key, name in PRODUCTS.items():
            arguments = {"indexUid": "products", "documents": [{"id": key, "name": name}]}
            result = await client.call_tool("add-documents", arguments)
            print(f"add-documents {key!r}: {'error' if result.is_error else 'success'}")
        # The guard reads a queued write again for a while before it gives up on it.
        deadline = time.monotonic() + 60
        while log.read_text().count('"status"') < 2 and time.monotonic() < deadline:
            await asyncio.sleep(0.1)
    for record in map(json.loads, log.read_text().splitlines()):
        if "status" in record:
            print("verdict:", record["status"].upper(), record["reason_code"], flush=True)
    subprocess.run([*FOURGATE, "learned", "list", *pins], check=True)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


with tempfile.TemporaryDirectory() as scratch:
    port = free_port()
    command = ["meilisearch", "--no-analytics", "--http-addr", f"127.0.0.1:{port}"]
    with subprocess.Popen(command, cwd=scratch, stderr=subprocess.DEVNULL) as database:
        try:
            while database.poll() is None and not is_listening(port):
                time.sleep(0.1)
            asyncio.run(main(Path(scratch), port))
        finally:
            database.kill()
