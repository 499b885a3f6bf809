"""Preflight: how well any server keeps to the protocol. It needs no contract."""

import asyncio
import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from jsonschema import Draft202012Validator, SchemaError, validators

from fourgate.core import Json, JsonObject
from fourgate.core.drift import Examples, by_name, first_sight
from fourgate.core.files import nearest
from fourgate.core.tools import Parameter
from fourgate.proxy import Command, ServerError, Session, Target, connect
from fourgate.scan.findings import Finding, Note, findings, server_fault
from fourgate.scan.redaction import for_terminal
from fourgate.scan.stderr import StderrCapture

PROBE_SECONDS = 10.0
_USUAL_NAME = re.compile(r"[A-Za-z0-9_.-]{1,128}")


def preflight(target: Target, probes: Sequence[str] = ()) -> list[Finding]:
    """The findings on a server. The tools in `probes`, and no others, are really called."""
    redactor = for_terminal(target=target)
    with StderrCapture(target) as server:
        flight = _Flight(server.target)
        asyncio.run(flight.run(probes))
    if flight.crashed:
        flight.notes += [("stderr", Note("INFO", line)) for line in server.last_lines(redactor)]
    return [each for check, note in flight.notes for each in findings(check, [note], redactor)]


class _Flight:
    def __init__(self, target: Target) -> None:
        self._target = target
        self.notes: list[tuple[str, Note]] = []
        self.crashed = False
        self._sessions: list[Session] = []

    async def run(self, probes: Sequence[str]) -> None:
        tools = await self._inspect()
        for name in dict.fromkeys(probes):
            if name in tools:
                await self._probe(tools[name][0])
            else:
                mend = f"Name a listed tool. {nearest(name, [*tools])}".strip()
                self._note(f"tool_call:{name}", Note("FAIL", "no such tool is listed", mend))
        if noise := [line for session in self._sessions for line in session.noise]:
            message = f"stdout has lines that are not messages, such as: {noise[0]}"
            self._note("stdout_cleanliness", Note("FAIL", message, "Log to stderr."))
        elif self._sessions and isinstance(self._target, Command):
            self._note("stdout_cleanliness", Note("OK", "stdout held only messages"))

    async def _inspect(self) -> dict[str, list[JsonObject]]:
        check = "handshake"
        try:
            async with connect(self._target) as session:
                self._sessions.append(session)
                self._note(check, Note("OK", f"protocol {session.protocol_version}"))
                check = "tools_list"
                tools = await session.list_tools()
        except ServerError as error:
            self._fail(check, error)
            return {}
        self._note(check, Note("OK", f"{len(tools)} tool(s) listed"))
        self.notes += list(_definitions(tools)) or [("tool_definitions", Note("OK", "all valid"))]
        subjects = [("instructions", session.instructions), *by_name(tools).items()]
        self.notes += list(_markers(subjects)) or [("markers", Note("OK", "none found"))]
        return by_name(tools)

    async def _probe(self, tool: JsonObject) -> None:
        """Each tool has a server of its own, so that one crash does not fail the others."""
        name, check = tool["name"], "handshake"
        try:
            async with connect(self._target) as session:
                self._sessions.append(session)
                for label, arguments in _probes(tool.get("inputSchema")).items():
                    check = f"tool_call:{name}:{label}"
                    response = await session.call_tool(name, arguments, PROBE_SECONDS)
                    self._note(check, _answer(label, arguments, response))
                check = f"crash_recovery:{name}"
                await session.list_tools()
                self._note(check, Note("OK", "the server still answers"))
        except ServerError as error:
            self._fail(check, error)

    def _note(self, check: str, note: Note) -> None:
        self.notes.append((check, note))

    def _fail(self, check: str, error: ServerError) -> None:
        self.crashed = True
        self._note(check, server_fault(error, self._target))


def _definitions(tools: list[Json]) -> Iterator[tuple[str, Note]]:
    for place, tool in enumerate(tools, 1):
        if not by_name([tool]):
            note = Note("FAIL", "this entry has no name", 'List an object with a "name" string.')
            yield f"tool_definition:#{place}", note
    counts = Counter(name for tool in tools for name in by_name([tool]))
    for name, definitions in by_name(tools).items():
        if counts[name] > 1:
            message = f"{counts[name]} tools have this name"
            yield f"duplicate_tool:{name}", Note("FAIL", message, "Give each a name of its own.")
        for note in _faults(definitions[0]):
            yield f"tool_definition:{name}", note


def _faults(tool: JsonObject) -> Iterator[Note]:
    if not _USUAL_NAME.fullmatch(tool["name"]):
        mend = "Use 1 to 128 letters, digits, dots, hyphens or underscores."
        yield Note("WARN", "some clients refuse such a name", mend)
    for key, kind, words in (("description", str, "a string"), ("annotations", dict, "an object")):
        if not isinstance(tool.get(key), kind | None):
            yield Note("FAIL", f"{key} is not {words}", "Correct it, or leave it out.")
    schema = tool.get("inputSchema")
    if not isinstance(schema, dict) or schema.get("type") != "object":
        mend = 'Give it one with "type": "object".'
        yield Note("FAIL", "inputSchema is not the schema of an object", mend)
    for key in ("inputSchema", "outputSchema"):
        if tool.get(key) is not None and (problem := _schema_fault(tool[key])):
            yield Note("FAIL", f"{key} is not a JSON Schema: {problem}", "Correct the schema.")


def _schema_fault(schema: Json) -> str:
    if not isinstance(schema, dict):
        return "it should be an object"
    try:
        stated = {"$schema": str(schema.get("$schema"))}
        dialect = validators.validator_for(stated, default=Draft202012Validator)
        # Formats are off: Python would reject patterns that are valid in JavaScript.
        dialect.check_schema(schema, format_checker=None)  # type: ignore[call-arg]
    except SchemaError as error:
        return f"{error.json_path}: {error.message}"
    except RecursionError:
        return "it is nested too deeply"
    except ValueError:
        return "$schema should be a URI"
    return ""


def _markers(subjects: Sequence[tuple[str, Json]]) -> Iterator[tuple[str, Note]]:
    for name, offered in subjects:
        # No excerpt: it is lower-cased and cut, so a credential in it could not be recognised.
        for change in first_sight(offered):
            mend = "Read that text before a model does. The guard would hold it."
            yield f"markers:{name}", Note("FAIL", f"{change.kind} in: {change.after}", mend)


def _probes(schema: Json) -> dict[str, JsonObject]:
    root = schema if isinstance(schema, dict) else {}
    examples = Examples(root)
    valid = examples.plainest([*Parameter(root, [root]).members])
    if not valid:
        return {"valid": {}}

    def preferring(value: Json, kinds: tuple[type, ...], arguments: JsonObject) -> JsonObject:
        for name in [name for name, each in arguments.items() if type(each) in kinds]:
            if examples.accepts(changed := arguments | {name: value}):
                arguments = changed
        return arguments

    valid = preferring("test", (str,), valid)
    zeroed = preferring(0, (int, float), valid)
    first = next(iter(valid))
    wrong = 1 if isinstance(valid[first], str) else "test"
    probes = {"valid": valid, "malformed": valid | {first: wrong}}
    return probes if zeroed == valid else probes | {"edge_case": zeroed}


def _answer(label: str, arguments: JsonObject, response: JsonObject) -> Note:
    sent, result = json.dumps(arguments), response.get("result")
    refused = not isinstance(result, dict)
    if label == "malformed" and isinstance(result, dict) and not result.get("isError"):
        return Note("WARN", f"a wrong type was accepted: {sent}", "Validate the arguments.")
    if label != "malformed" and refused:
        message = f"a protocol error, {json.dumps(response.get('error'))}, for {sent}"
        return Note("FAIL", message, "Report a tool's own errors in a result with isError.")
    return Note("OK", f"answered {sent}")
