"""The calls of the server's own tools that might show the record, as `--learn` would find them."""

from collections.abc import Iterator, Mapping

from fourgate.core import ConfigError, Json, JsonObject
from fourgate.core.files import nearest
from fourgate.core.tools import Parameter, is_write, only_looks
from fourgate.proxy import learning
from fourgate.scan.draft.brief import Brief
from fourgate.scan.draft.marks import Write
from fourgate.scan.draft.routes import RECORD_ID, Read, free_name
from fourgate.scan.draft.values import Value, locators


class ReadTools:
    """Turns the learning engine's candidates for one write into read-backs."""

    def __init__(self, tools: Mapping[str, JsonObject], brief: Brief, write: Write) -> None:
        self._tools, self._params, self._write = _allowed(tools, brief), brief.params, write
        # A --param is offered to the engine as if it were one more argument.
        self._call = learning.Write(tools[brief.tool], brief.params | write.arguments)

    def reads(self, result: JsonObject | None, ids: list[Value]) -> Iterator[Read]:
        """The likeliest first. With the write's `result`, those that use it lead."""
        reply = learning.Reply(result, self._call) if result else None
        candidates = learning.candidate_reads(self._call, self._tools)
        if reply:
            candidates[:0] = learning.candidate_reads(self._call, self._tools, reply)[:6]
        # A search proves no absence.
        found = (
            self._read(each, reply, ids) for each in candidates if not learning.is_search(each)
        )
        return filter(None, found)

    def _read(
        self, candidate: learning.Read, reply: learning.Reply | None, ids: list[Value]
    ) -> Read | None:
        given: JsonObject = {}
        values: dict[str, Value] = {}
        # The reply's id names the record, or else the last argument that the read must have.
        needed = [path for path in candidate.addresses if not candidate.arguments[path].optional]
        needed.sort(key=lambda path: candidate.arguments[path].kind != "argument")
        for path, source in candidate.arguments.items():
            if source.kind == "constant" or source.name in self._params:
                given[path] = self._params.get(source.name, source.value)
            elif value := self._value(source, reply, ids):
                name = RECORD_ID if [path] == needed[-1:] else free_name(value.name, values)
                values[name], given[path] = value, f"{{{name}}}"
            elif not source.optional:
                return None
        parameters = Parameter.root(self._tools[candidate.tool])
        fixed = {name: value for name, value in self._params.items() if name in parameters.members}
        readback: JsonObject = {
            "type": "mcp",
            "tool": candidate.tool,
            "arguments": learning.nested(fixed | given, parameters),
        }
        if limits := learning.limits_of(candidate, parameters):
            readback["page_size"] = min(limits.values())
        return Read.of(readback, values)

    def _value(
        self, source: learning.Source, reply: learning.Reply | None, ids: list[Value]
    ) -> Value | None:
        """The same value, with the selector that finds it in any call."""
        found: Json = learning.value_at(source, self._call, reply)
        if source.kind == "argument":
            offered = [x for x in locators(self._write) if source.name.endswith(x.selector["path"])]
        else:
            offered = [each for each in ids if each.in_reply]
        return next((each for each in offered if str(each.value) == str(found)), None)


def _allowed(tools: Mapping[str, JsonObject], brief: Brief) -> dict[str, JsonObject]:
    """The named read tool, or else those that only look."""
    if name := brief.read_tool:
        if name not in tools:
            raise ConfigError(f'--read-tool: no tool "{name}". {nearest(name, [*tools])}')
        if is_write(tools[name]):
            raise ConfigError(f'--read-tool: "{name}" may write, and would be called repeatedly.')
        return {name: tools[name]}
    if looking := {name: tool for name, tool in tools.items() if only_looks(tool)}:
        return looking
    raise ConfigError(
        "the server has no tool that only looks. Name the read with --readback-url, --openapi or "
        "--read-tool."
    )
