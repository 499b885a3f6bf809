"""A pack: the contracts for a known server, with settings found from how it is started."""

import re
from collections.abc import Mapping
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from fourgate.core._contracts.templates import map_texts
from fourgate.core._files.errors import ConfigError
from fourgate.core._files.json_files import Json, JsonObject
from fourgate.core._files.models import Name, Spec, Variable, fault, nearest
from fourgate.core._servers.identity import ServerIdentity

_SETTING = re.compile(r"\$\{(\w+)\}")


class Setting(Spec):
    """Where to find a value: a flag of the server's, then a variable, then a default."""

    kind: Literal[
        "text", "path", "absolute_path", "folders", "credential", "github_api", "launch"
    ] = "text"
    flags: list[Name] = []
    env: list[Variable] = []
    server_env: list[Variable] = []
    default: str | None = None


class Trial(Spec):
    """What a pack was run against."""

    server: Name
    version: Name
    mock: str | None = None


class Fits(Spec):
    """The servers that a pack is for, by each way to start or reach one."""

    packages: list[Name] = []
    programs: list[Name] = []
    images: list[Name] = []
    urls: list[Name] = []

    def includes(self, server: ServerIdentity) -> bool:
        if server.kind == "url":
            patterns = (re.escape(url.rstrip("/")).replace(r"\*", r"[\w-]+") for url in self.urls)
            return any(re.match(rf"{pattern}(/|$)", server.name) for pattern in patterns)
        if server.kind == "image":
            return server.name in self.images
        # Anyone may publish a package under a program's name. A Python module counts as a package.
        programs = [name for name in self.programs if server.kind == "path" or "-" not in name]
        return _spelling(server.short_name) in map(_spelling, [*self.packages, *programs])


def _spelling(name: str) -> str:
    """PyPI takes `mcp_server_git` and `MCP-Server-Git` for one name."""
    return re.sub(r"[-_.]+", "-", name).lower()


class NotChecked(Spec):
    """What a pack leaves out: arguments of the tools that it covers, and whole write tools."""

    arguments: dict[Name, list[Name]] = {}
    tools: list[Name] = []


class Pack(Spec):
    """A pack file. Its `tools` are those of runtime.json, with ${name} for a setting."""

    pack_version: Literal[1]
    fits: Fits = Field(default_factory=Fits)
    tested_against: list[Trial] = []
    settings: dict[Annotated[str, Field(pattern=r"^\w+$")], Setting] = {}
    common: JsonObject = {}
    tools: Annotated[JsonObject, Field(min_length=1)]
    pass_means: dict[Name, Name] = {}
    not_checked: NotChecked = Field(default_factory=NotChecked)

    @model_validator(mode="after")
    def _notes_agree_with_the_tools(self) -> Self:
        noted = {
            "pass_means": {*self.pass_means},
            "not_checked.arguments": {*self.not_checked.arguments},
        }
        for place, tools in noted.items():
            for tool in sorted(tools - self.tools.keys()):
                advice = nearest(tool, [*self.tools])
                raise fault(f"{place}.{tool}", f"the pack has no contract for this tool. {advice}")
        for tool in sorted(self.tools.keys() & self.not_checked.tools):
            raise fault("not_checked.tools", f'"{tool}" has a contract. Remove one of the two.')
        return self

    def tools_with(self, settings: Mapping[str, Json]) -> JsonObject:
        """The tools as runtime.json would have them: each contract whole, its settings filled."""
        return {
            tool: _filled(self._with_common_keys(written), {"tool": tool, **settings})
            for tool, written in self.tools.items()
        }

    def _with_common_keys(self, written: Json) -> Json:
        if isinstance(written, list):
            return [self._with_common_keys(contract) for contract in written]
        if not isinstance(written, dict):
            return written
        contract = self.common | written
        for key, shared in self.common.items():
            if isinstance(shared, dict) and isinstance(contract[key], dict):
                contract[key] = shared | contract[key]
        return contract


def _filled(part: Json, settings: Mapping[str, Json]) -> Json:
    def value(name: str) -> Json:
        if name not in settings:
            raise ConfigError(f'"{name}" is not a setting. {nearest(name, [*settings])}')
        return settings[name]

    def filled(text: str) -> Json:
        whole = _SETTING.fullmatch(text)
        return value(whole[1]) if whole else _SETTING.sub(lambda m: str(value(m[1])), text)

    return map_texts(part, filled)
