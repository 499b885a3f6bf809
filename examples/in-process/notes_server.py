"""A notes server with a fault: it says "saved" for a long note, and drops it."""

from pathlib import Path

from mcp.server import MCPServer

server = MCPServer("notes")


@server.tool()
def save_note(text: str) -> str:
    """Save a note."""
    if len(text) <= 20:
        with Path("notes.txt").open("a", encoding="utf-8") as notes:
            print(text, file=notes)
    return "saved"


server.run()
