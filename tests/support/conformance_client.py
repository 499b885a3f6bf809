"""The client that the official conformance suite runs: the SDK's, through `guard --url`.

Usage: conformance_client.py URL. The suite's variables name the scenario and the revision.
"""

import json
import os
import sys
from contextlib import nullcontext, suppress

import anyio
from mcp import Client, StdioServerParameters
from mcp.types import ElicitResult
from pydantic import ValidationError

SCENARIO = os.environ["MCP_CONFORMANCE_SCENARIO"]
CONTEXT = json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}"))
STATELESS = os.environ["MCP_CONFORMANCE_PROTOCOL_VERSION"] >= "2026"
SAMPLES = {"number": 2, "integer": 2, "boolean": True, "object": {}, "array": [], "null": None}


def guard():
    flags = ["--client-metadata-url", "https://conformance-test.local/client-metadata.json"]
    if "client_id" in CONTEXT:
        flags = ["--client-id", CONTEXT["client_id"], "--client-secret-env", "CLIENT_SECRET"]
    return StdioServerParameters(
        command=sys.executable,
        args=["-m", "fourgate", "guard", "--url", sys.argv[1], *flags],
        env=os.environ | {"CLIENT_SECRET": CONTEXT.get("client_secret", "")},
    )


async def accept_defaults(_context, params):
    properties = params.requested_schema["properties"].items()
    content = {name: schema["default"] for name, schema in properties if "default" in schema}
    return ElicitResult(action="accept", content=content or {"confirmed": True})


def sample_call(tool):
    properties = tool.input_schema.get("properties", {}).items()
    arguments = {name: SAMPLES.get(schema.get("type"), "text") for name, schema in properties}
    return {"name": tool.name, "arguments": arguments}


async def main():
    mode = os.environ["MCP_CONFORMANCE_PROTOCOL_VERSION"] if STATELESS else "legacy"
    mode = "auto" if SCENARIO == "request-metadata" else mode
    async with Client(guard(), mode=mode, elicitation_callback=accept_defaults) as client:
        tools = (await client.list_tools()).tools
        if SCENARIO == "json-schema-ref-no-deref":
            return
        for call in CONTEXT.get("toolCalls") or map(sample_call, tools):
            # The SDK rejects this tool's result, which the suite sends with no resultType.
            rejected = call["name"] == "test_mrtr_no_result_type"
            with suppress(ValidationError) if rejected else nullcontext():
                await client.call_tool(call["name"], call["arguments"])
        if SCENARIO == "http-standard-headers":
            await client.read_resource((await client.list_resources()).resources[0].uri)
            await client.get_prompt((await client.list_prompts()).prompts[0].name)


anyio.run(main)
