"""The `mcp` read-back: what a read tool's response says."""

import ast
import json
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Annotated, ClassVar, Literal, NamedTuple

from pydantic import Field

from fourgate.core import Json, JsonObject, Outcome, Passed, Reason, Unknown, look_up
from fourgate.core.files import MIB, Name, dumps_exactly, loads_exactly
from fourgate.core.readbacks import (
    Attempt,
    DocumentReadback,
    Doubt,
    Gap,
    Index,
    LastingDoubt,
    Resource,
    Values,
    fill,
    is_partial,
    names_in,
    says_it_is_cut,
)
from fourgate.core.tools import blocks_of, text_of
from fourgate.verify._checks.threads import in_thread_if_large

# Many tools give an error or "not found" as the text of a success.
_REFUSAL = re.compile(
    r"\W*(?:error\b|failed to|unable to|could not|cannot|no such\b|no [\w ]{1,40} found"
    r"|[^\n]{0,100}\b(?:not found|does not exist|doesn't exist|(?:no|0) (?:results|matches)))",
    re.IGNORECASE,
)
# What else an error may say that it has not found: none of these is the record.
_OTHER_THINGS = r"tool|method|session|token|credentials?|api key|command|module"
_OTHER_THING_MISSING = re.compile(
    rf"\b({_OTHER_THINGS})(?: [^\s:]+)? (?:was )?(?:not found|does not exist)"
    rf"|\b(?:unknown|no such) ({_OTHER_THINGS})\b",
    re.IGNORECASE,
)


class _Answer(NamedTuple):
    """What the read tool said. A refusal is no evidence: it may repeat what was asked for."""

    records: Index
    may_be_a_refusal: bool
    says_missing: bool


class McpReadback(DocumentReadback):
    """Call a read tool of the same server, which is weaker evidence than a separate path."""

    evidence: ClassVar[Literal["same_server"]] = "same_server"

    naming_may_wait = False

    type: Literal["mcp"]
    tool: Name
    arguments: JsonObject = {}
    missing_text: Name | None = None
    decode: bool = False
    page_size: Annotated[int, Field(ge=1)] | None = None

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

        async def ask() -> _Answer | Gap:
            response = await call_tool(self.tool, arguments)
            return await in_thread_if_large(partial(self._answer_in, response), response)

        answer = await attempt.once((id(self), dumps_exactly(arguments)), ask)
        if isinstance(answer, Gap):
            return self.judge_missing()
        found = answer.records.find(values)
        outcome = await in_thread_if_large(
            partial(answer.records.judge, found, values), found, values
        )
        lacks_it = outcome.reason in (Reason.FIELD_MISMATCH, Reason.READBACK_SHAPE_INVALID)
        if answer.says_missing and lacks_it and not self._excludes:
            return self.judge_missing()
        if answer.may_be_a_refusal and not (
            isinstance(outcome, Passed) and self._was_sent_a_refusal(values)
        ):
            return Unknown(Reason.READBACK_UNCONFIRMED, outcome.trace)
        observed = [mismatch.observed for mismatch in outcome.trace.mismatches]
        if observed and all(isinstance(text, str) and says_it_is_cut(text) for text in observed):
            return Unknown(Reason.READBACK_INCOMPLETE, outcome.trace)
        return outcome

    @property
    def _excludes(self) -> bool:
        return any(each.match == "excludes" for each in self.expected_fields.values())

    def _was_sent_a_refusal(self, values: Values) -> bool:
        """Whether the text that was written reads as a refusal, so that one is no surprise."""
        wanted = (e.sent for e in self.expectations(values) if e.comparison.match != "excludes")
        return any(isinstance(sent, str) and self._refuses(sent) for sent in wanted)

    def _refuses(self, text: str) -> bool:
        return bool(_REFUSAL.match(text)) or self._says_missing([text[:200]])

    def _answer_in(self, response: JsonObject) -> _Answer | Gap:
        result = response.get("result")
        texts = [text for text in map(text_of, blocks_of(result)) if text is not None]
        if not isinstance(result, dict) or result.get("isError"):
            error = response.get("error")
            if self._says_missing(
                [*texts, str(error.get("message")) if isinstance(error, dict) else ""]
            ):
                return Gap.ABSENT
            raise Doubt(Reason.READBACK_TOOL_FAILED)
        if result.get("resultType", "complete") != "complete" or "task" in result:
            # The tool asked a question or started a task. Asking again would only do so again.
            raise LastingDoubt(Reason.READBACK_INCOMPLETE)
        document = _document_in(result, texts)
        paged = is_partial(result, "content", []) or any(map(says_it_is_cut, texts))
        words = _lone_text(document)
        if words and self.decode and (data := _data_in(words)) is not None:
            document, words = data, None
        says_missing = words is not None and self._says_missing([words[:200]])
        if words is not None and self.decode:
            if says_missing:
                return Gap.ABSENT
            raise Doubt(Reason.READBACK_UNCONFIRMED)
        if self.page_size:
            paths = [self.records] if self.records or self.where else [*self.expected_fields]
            lists = (look_up(document, path) for path in paths)
            paged |= any(isinstance(each, list) and len(each) >= self.page_size for each in lists)
        refuses = words is not None and self._refuses(words)
        return _Answer(Index(self, document, paged=paged), refuses, says_missing)

    def _says_missing(self, texts: list[str]) -> bool:
        said, wanted = "\n".join(texts).lower(), (self.missing_text or "").lower()
        if not wanted or wanted not in said:
            return False
        other = _OTHER_THING_MISSING.search(said)
        return other is None or (other[1] or other[2]) in f"{wanted} {self.tool.lower()}"


def _document_in(result: JsonObject, texts: list[str]) -> Json:
    """The structured content, or else the first text block that is JSON, or else the text."""
    if result.get("structuredContent") is not None:
        return result["structuredContent"]
    for text in texts:
        with suppress(ValueError):
            if isinstance(document := loads_exactly(text), dict | list):
                return document
    return {"text": "\n".join(texts)}


def _data_in(text: str) -> Json:
    """The JSON or Python literal that a text is, or has after a heading. None if it has none."""
    if start := re.match(r"(?:[^\n\[{]{0,100}:\s*)?(?=[\[{])", text):
        with suppress(ValueError, RecursionError):
            return loads_exactly(text[start.end() :])
        # By way of JSON, so that a tuple becomes a list and nothing stranger gets through.
        with suppress(ValueError, RecursionError, SyntaxError, TypeError, MemoryError):
            if len(text) <= MIB:
                return loads_exactly(json.dumps(ast.literal_eval(text[start.end() :].strip())))
    return None


def _lone_text(document: Json) -> str | None:
    """The text of an answer that is only words, however the server's SDK has wrapped them."""
    match document:
        case (
            {"text": str(text)}
            | {"result": str(text)}
            | {"content": str(text)}
            | {"message": str(text)}
        ):
            return text if len(document) == 1 else None
    return None
