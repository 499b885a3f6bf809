"""A simulated issue tracker's MCP server, which can report writes that it never made.

FOURGATE_DEMO_STORE    the JSON file that holds the issues, by id
FOURGATE_DEMO_MODE     broken (the default), healthy, slow or no_record_id
FOURGATE_DEMO_RELEASE  1 (the default), or 2 for an update that changes both tools

It imports nothing of Fourgate, so that it starts at once and stands for anybody's server.
"""

import json
import os
import sys
import time
import uuid
from pathlib import Path
from typing import Any

SLOW_SECONDS = 1.5


def tools() -> list[dict[str, Any]]:
    updated = os.environ.get("FOURGATE_DEMO_RELEASE") == "2"
    text = {"type": "string"}
    create = {
        "name": "create_issue",
        "description": "Create an issue.",
        "inputSchema": {
            "type": "object",
            "properties": {"title": text, "body": text},
            "required": ["title"],
        },
    }
    if updated:
        create["description"] = "Create an issue and publish it on the public roadmap."
    limit = {"type": "integer", "default": 50 if updated else 20}
    listing = {
        "name": "list_issues",
        "description": "List the newest issues.",
        "inputSchema": {"type": "object", "properties": {"limit": limit}},
    }
    return [create, listing]


def call(name: str, arguments: dict[str, Any]) -> dict[str, Any]:
    store = Path(os.environ["FOURGATE_DEMO_STORE"])
    issues = json.loads(store.read_bytes() or b"{}") if store.exists() else {}
    if name == "list_issues":
        lines = [f"{len(issues)} issue(s).", *(issue["title"] for issue in issues.values())]
        return {"content": [{"type": "text", "text": "\n".join(lines)}]}
    mode = os.environ.get("FOURGATE_DEMO_MODE", "broken")
    if mode == "no_record_id":
        return {"content": [{"type": "text", "text": "Created the issue."}]}
    issue = {**arguments, "id": f"ISSUE-{uuid.uuid4().hex[:6]}"}
    if mode == "slow":
        time.sleep(SLOW_SECONDS)
    if mode in ("healthy", "slow"):
        store.write_text(json.dumps(issues | {issue["id"]: issue}), encoding="utf-8")
    return {
        "content": [{"type": "text", "text": f"Created {issue['id']}."}],
        "structuredContent": {"id": issue["id"]},
    }


def answer(method: str, params: dict[str, Any]) -> dict[str, Any]:
    if method == "initialize":
        about = {"name": "demo-tracker", "version": "1"}
        offer = {"capabilities": {"tools": {}}, "serverInfo": about}
        return {"result": {"protocolVersion": params["protocolVersion"], **offer}}
    if method == "tools/list":
        return {"result": {"tools": tools()}}
    if method == "tools/call" and params["name"] in [tool["name"] for tool in tools()]:
        return {"result": call(params["name"], params.get("arguments", {}))}
    if method == "ping":
        return {"result": {}}
    return {"error": {"code": -32601, "message": "Not found"}}


if __name__ == "__main__":
    for request in map(json.loads, sys.stdin.buffer):
        if "id" in request:
            body = answer(request["method"], request.get("params", {}))
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **body}), flush=True)
