"""The GETs of an OpenAPI 3 or Swagger 2 file that are likeliest to return a tool's record."""

from collections.abc import Collection, Iterator
from pathlib import Path
from urllib.parse import quote, urlsplit

import yaml

from fourgate.core import ConfigError, Json, JsonObject, look_up
from fourgate.core.files import MIB, check_url, read_file, read_json
from fourgate.core.tools import branches, names_a_change
from fourgate.scan.draft.names import words
from fourgate.scan.draft.routes import SLOT

MAX_FILE = 32 * MIB


class OpenApi:
    """Only paths are taken from the file. The host is always that of `base_url`."""

    def __init__(self, path: Path, base_url: str) -> None:
        is_yaml = path.suffix.lower() in (".yaml", ".yml")
        self._root = _read_yaml(path) if is_yaml else read_json(path, limit=MAX_FILE)
        if not isinstance(look_up(self._root, "paths"), dict):
            raise ConfigError(f'{path}: has no "paths", so it is not an OpenAPI or Swagger file.')
        try:
            given = urlsplit(check_url(base_url))
            stated = self._root.get("basePath") or look_up(self._root, "servers.0.url")
            prefix = urlsplit(stated).path if isinstance(stated, str) else ""
        except ValueError as error:
            raise ConfigError(f"--base-url, or the file's own: {error}.") from None
        prefix = given.path.strip("/") or ("" if "{" in prefix else prefix.strip("/"))
        self._base = f"{given.scheme}://{given.netloc}/{prefix}".rstrip("/")

    def templates(self, tool: str, arguments: Collection[str]) -> list[str]:
        """URL templates, the likeliest first."""
        nouns = {word for word in words(tool) if not names_a_change(word)}
        scored = []
        for path, operation in self._gets():
            fixed = [step for step in SLOT.sub("", path.partition("?")[0]).split("/") if step]
            subject = {*words("".join(fixed[-1:]))}
            score = 4 * len(nouns & subject) / max(len(subject), 1)
            score += len(nouns & {*words(" ".join(fixed))})
            returned = len({*arguments} & self._returned(operation))
            if score or returned:
                scored.append((not score, -score - returned, len(fixed), self._base + path))
        # A likeness of fields alone counts only if no path names the tool's subject.
        scored.sort()
        return [template for unnamed, *_, template in scored if unnamed == scored[0][0]]

    def _gets(self) -> Iterator[tuple[str, JsonObject]]:
        """Those that end in a parameter, as the address of one record does, and name no action."""
        for path, item in self._root["paths"].items():
            if not (isinstance(get := look_up(item, "get"), dict) and str(path).startswith("/")):
                continue
            listed = [x for each in (item, get) for x in _listed(each.get("parameters"))]
            parameters = branches(self._root, listed)
            names = [
                x.get("name") for x in parameters if x.get("in") == "query" and x.get("required")
            ]
            query = "&".join(f"{quote(str(name))}={{{name}}}" for name in dict.fromkeys(names))
            template = f"{path}?{query}" if query else path
            acts = names_a_change(SLOT.sub(" ", path))
            if template.removesuffix(".json").rstrip("/").endswith("}") and not acts:
                yield template, get

    def _returned(self, operation: JsonObject) -> set[str]:
        """The names of the members of a 200's body."""
        responses = operation.get("responses")
        good = responses.get("200", responses.get(200)) if isinstance(responses, dict) else None
        schemas = [
            look_up(response, place)
            for response in branches(self._root, [good])
            for place in ("schema", "content.application/json.schema")
        ]
        members = (each.get("properties") for each in branches(self._root, schemas))
        return {name for each in members if isinstance(each, dict) for name in each}


def _listed(value: Json) -> list[Json]:
    return value if isinstance(value, list) else []


def _read_yaml(path: Path) -> Json:
    try:
        return yaml.safe_load(read_file(path, MAX_FILE))
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise ConfigError(f"{path}: not valid YAML: {' '.join(str(error).split())}.") from error
