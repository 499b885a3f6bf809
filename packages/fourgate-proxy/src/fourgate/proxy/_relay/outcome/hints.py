"""Hints about tools that have no contract. They are never verdicts, and change no reply."""

import re

from fourgate.core import HintRecord, Json, JsonObject, blocks_of, text_of
from fourgate.proxy._jsonrpc.message import object_at
from fourgate.proxy._relay.state import Link

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_WRITING = re.compile(
    "add|append|apply|archive|assign|cancel|close|commit|copy|create|delete|drop|edit|insert|merge"
    "|modify|move|patch|post|publish|push|put|remove|rename|replace|reset|save|send|set|submit"
    "|update|upload|upsert|write"
)
_READING = re.compile("describe|fetch|find|get|list|query|read|retrieve|search|show|view")
_ERROR = re.compile(
    r"\s*(?:(?:\w+ ){0,2}error\s*:|failed to |unable to |could not "
    r'|\{[^{]*?(?:"error"\s*:\s*(?:true|"[^"]|\{)|"(?:object|status)"\s*:\s*"error"'
    r'|"(?:ok|success)"\s*:\s*false|"status(?:_?code)?"\s*:\s*"?[45]\d\d\b))',
    re.IGNORECASE,
)
_OPENING = 300


def writes(tool: JsonObject) -> bool:
    """By its annotations if it has any, or else by the verb in its name."""
    hints = object_at(tool, "annotations")
    if hints.keys() & {"readOnlyHint", "destructiveHint"}:
        return not hints.get("readOnlyHint")
    words = [word.lower() for word in _WORD.findall(str(tool.get("name"))[:200])]
    verb = next((w for w in words if _WRITING.fullmatch(w) or _READING.fullmatch(w)), "")
    return _WRITING.fullmatch(verb) is not None


def looks_like_error(result: Json) -> bool:
    first = next(iter(blocks_of(result)), None)
    return _ERROR.match((text_of(first) or "")[:_OPENING]) is not None and not result.get("isError")


class Hints:
    """Logs each hint once for a tool, so that unprotected calls do not wait for the disk."""

    def __init__(self, link: Link, label: str) -> None:
        self._link, self._label = link, label
        self._writers: dict[str, bool] = {}
        self._error_like: set[str] = set()

    def answered(self, tool: str, result: Json) -> None:
        if tool not in self._writers:
            definition = self._link.definitions.get(tool)
            if definition is None:
                return
            self._writers[tool] = writes(definition)
            if self._writers[tool]:
                self._link.log(HintRecord(server=self._label, tool=tool, hint="uncontracted_write"))
        if self._writers[tool] and tool not in self._error_like and looks_like_error(result):
            self._error_like.add(tool)
            self._link.log(HintRecord(server=self._label, tool=tool, hint="error_like_success"))
