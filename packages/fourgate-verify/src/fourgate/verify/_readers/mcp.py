"""The `mcp` read-back: what a read tool's response says."""

import json
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import ClassVar, Literal

from fourgate.core import (
    Attempt,
    DocumentReadback,
    Doubt,
    Gap,
    Index,
    Json,
    JsonObject,
    LastingDoubt,
    Name,
    Outcome,
    Reason,
    Resource,
    Values,
    blocks_of,
    fill,
    loads_exactly,
    names_in,
    text_of,
)
from fourgate.verify._checks.threads import in_thread_if_large


class McpReadback(DocumentReadback):
    """Call a read tool of the same server, which is weaker evidence than a separate path."""

    evidence: ClassVar[Literal["same_server"]] = "same_server"

    type: Literal["mcp"]
    tool: Name
    arguments: JsonObject = {}
    missing_text: Name | None = None

    @property
    def locators(self) -> list[str]:
        return [*names_in(self.arguments), *super().locators]

    @property
    def tool_call(self) -> tuple[str, Json]:
        return self.tool, self.arguments

    def record_named(self, values: Values, client_roots: Sequence[str]) -> Resource:
        return (self.tool, json.dumps(fill([self.arguments, self.where], values), sort_keys=True))

    async def read(self, values: Values, attempt: Attempt) -> Outcome:
        arguments, call_tool = fill(self.arguments, values), attempt.call.call_tool
        if call_tool is None:
            raise LastingDoubt(Reason.READBACK_TOOL_FAILED)

        def index_of(response: JsonObject) -> Index | Gap:
            document = document_in(response, self)
            return document if isinstance(document, Gap) else Index(self, document)

        async def ask() -> Index | Gap:
            response = await call_tool(self.tool, arguments)
            return await in_thread_if_large(partial(index_of, response), response)

        index = await attempt.once((id(self), json.dumps(arguments)), ask)
        if isinstance(index, Gap):
            return self.judge_missing()
        found = index.find(values)
        return await in_thread_if_large(partial(index.judge, found, values), found, values)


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
            if isinstance(document := loads_exactly(text), dict | list):
                return document
    return {"text": "\n".join(texts)}
