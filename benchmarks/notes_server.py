"""A server with one write, and one read whose answer has about as many bytes as its argument."""

import json
import sys

TEXT = {"type": "string"}
TOOLS = [
    {"name": "add_note", "inputSchema": {"properties": dict.fromkeys(["title", "body"], TEXT)}},
    {"name": "list_notes", "inputSchema": {"properties": {}}},
]
older = [
    {"id": n, "title": f"Note {n} of Zoë's", "body": 'It says "this".\n' * 3}
    for n in range(int(sys.argv[1]) // 135)
]
# Encoded once, so that the server's own time is small beside the guard's.
opening, newest = json.dumps(json.dumps(older)[:-1])[:-1], "]"

for request in map(json.loads, sys.stdin):
    params, result = request.get("params", {}), "{}"
    if request["method"] == "initialize":
        result = json.dumps({"protocolVersion": params["protocolVersion"], "capabilities": {}})
    elif request["method"] == "tools/list":
        result = json.dumps({"tools": TOOLS})
    elif params.get("name") == "add_note":
        newest = f", {json.dumps(params['arguments'])}]"
        result = '{"content": [{"type": "text", "text": "Added."}]}'
    elif params.get("name") == "list_notes":
        result = f'{{"content": [{{"type": "text", "text": {opening}{json.dumps(newest)[1:]}}}]}}'
    if "id" in request:
        print(f'{{"jsonrpc": "2.0", "id": {json.dumps(request["id"])}, "result": {result}}}')
        sys.stdout.flush()
