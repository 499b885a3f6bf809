"""A pack: the contracts for a known server, with settings found from how it is started."""

import re
from collections.abc import Mapping
from typing import Annotated, Literal

from pydantic import Field

from fourgate.core._files.errors import ConfigError
from fourgate.core._files.json_files import Json, JsonObject
from fourgate.core._files.models import Name, Spec, Variable, nearest

_SETTING = re.compile(r"\$\{(\w+)\}")


class Setting(Spec):
    """Where to find a value: a flag of the server's, then a variable, then a default."""

    kind: Literal["text", "path", "absolute_path", "folders", "credential", "github_api"] = "text"
    flags: list[Name] = []
    env: list[Variable] = []
    server_env: list[Variable] = []
    default: str | None = None


class Trial(Spec):
    """What a pack was run against."""

    server: Name
    version: Name
    mock: str | None = None


class Pack(Spec):
    """A pack file. Its `tools` are those of runtime.json, with ${name} for a setting."""

    pack_version: Literal[1]
    tested_against: list[Trial] = []
    settings: dict[Annotated[str, Field(pattern=r"^\w+$")], Setting] = {}
    tools: Annotated[JsonObject, Field(min_length=1)]

    def tools_with(self, settings: Mapping[str, Json]) -> JsonObject:
        def value(name: str) -> Json:
            if name not in settings:
                raise ConfigError(f'"{name}" is not a setting. {nearest(name, [*settings])}')
            return settings[name]

        def filled(part: Json) -> Json:
            if isinstance(part, dict):
                return {key: filled(member) for key, member in part.items()}
            if isinstance(part, list):
                return [filled(member) for member in part]
            if not isinstance(part, str):
                return part
            whole = _SETTING.fullmatch(part)
            return value(whole[1]) if whole else _SETTING.sub(lambda m: str(value(m[1])), part)

        return {tool: filled(contract) for tool, contract in self.tools.items()}
