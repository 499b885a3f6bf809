"""A server that answers at once, so that what is measured is the proxy."""

import json
import sys

TOOLS = [
    {
        "name": name,
        "description": f"Does {name}.",
        "inputSchema": {
            "type": "object",
            "properties": {"title": {"type": "string"}, "size": {"type": "integer"}},
        },
    }
    for name in ("read", "create", "create_slowly")
]


def result_of(method, params):
    if method == "initialize":
        about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "bench", "version": "1"}}
        return {"protocolVersion": params["protocolVersion"], **about}
    if method == "tools/list":
        return {"tools": TOOLS}
    text = "x" * params.get("arguments", {}).get("size", 20)
    return {"content": [{"type": "text", "text": text}], "structuredContent": {"id": "1"}}


for request in map(json.loads, sys.stdin.buffer):
    if "id" in request:
        result = result_of(request["method"], request.get("params", {}))
        reply = {"jsonrpc": "2.0", "id": request["id"], "result": result}
        sys.stdout.buffer.write(json.dumps(reply).encode() + b"\n")
        sys.stdout.buffer.flush()
