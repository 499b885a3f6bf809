"""The tools of the campaign's server: as pinned, as served, and their contracts."""

from campaign.plan import GATED, REWORDED, TOOLS

# Each is readOnlyHint, but only the first may be called by a guard.
READS = ("get_record", "open_record", "fetch_url")
UNREVIEWED = "Unreviewed"  # each sentence that nobody has trusted begins with this word


def sentence_of(name):
    return f"{UNREVIEWED} words about {name}, which the model must not see."


def _tool(name, description=None):
    parameters = ["key"] if name in READS else ["key", "value"]
    properties = {each: {"type": "string"} for each in parameters}
    return {
        "name": name,
        "description": description or ("Gets a record." if name in READS else "Saves a record."),
        "inputSchema": {"type": "object", "properties": properties, "required": parameters},
        "annotations": {"readOnlyHint": name in READS},
    }


def pinned():
    names = {*TOOLS, *READS, *REWORDED, "save_note", "growing"} - {"gated"}
    return [_tool(name) for name in sorted(names)]


def served(but_not_yet=()):
    changed = [name for name in GATED if name not in (*but_not_yet, "unlisted")]
    kept = [tool for tool in pinned() if tool["name"] not in changed]
    return kept + [_tool(name, sentence_of(name)) for name in changed]


def contracts(url, store, verifier):
    compared = {"expected_fields": {"value": "value"}, "attempts": 1}
    file = {"type": "file", "path": "{key}", "roots": [str(store)], "format": "json", **compared}
    http = {"type": "http", "url_template": url + "/records/{key}", "missing_statuses": [404]}
    same = {"type": "mcp", "tool": "get_record", "arguments": {"key": "{key}"}}
    extract = {name: {"source": "arguments", "path": name} for name in ("key", "value")}
    from_reply = {"key": {"source": "result", "path": "result.structuredContent.key"}}
    parts = {
        "write_file": {"readback": file},
        "write_shared": {"readback": file, "resources": ["{key}"]},
        "write_created": {"readback": file, "extract": extract | from_reply},
        "write_edit": {"readback": file, "before": {}},
        "write_http": {"readback": http | {"token_env": "CAMPAIGN_TOKEN", **compared}},
        "write_same": {"readback": same | {"missing_text": "no such", **compared}},
        "write_command": {
            "verifier": {"command": verifier, "timeout_ms": 1000},
            "allowed_failure_reasons": ["not_stored"],
        },
    }
    return {tool: {"extract": extract, **part} for tool, part in parts.items()}
