"""The `mcp` read-back: what a read tool's response says."""

import json
from contextlib import suppress

from fourgate.core import Doubt, Gap, Json, JsonObject, McpReadback, Reason, blocks_of, text_of


def document_in(response: JsonObject, readback: McpReadback) -> Json | Gap:
    """The structured content, or else the first text block that is JSON, or else the text."""
    result = response.get("result")
    texts = [text for text in map(text_of, blocks_of(result)) if text is not None]
    if not isinstance(result, dict) or result.get("isError"):
        error = response.get("error")
        said = "\n".join([*texts, str(error.get("message")) if isinstance(error, dict) else ""])
        if readback.missing_text and readback.missing_text.lower() in said.lower():
            return Gap.ABSENT
        raise Doubt(Reason.READBACK_TOOL_FAILED)
    if result.get("structuredContent") is not None:
        return result["structuredContent"]
    for text in texts:
        with suppress(ValueError):
            if isinstance(document := json.loads(text), dict | list):
                return document
    return {"text": "\n".join(texts)}
