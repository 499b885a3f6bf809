"""The plugins and extensions that bring servers of their own to a client."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from fourgate.cli.wiring import documents
from fourgate.cli.wiring.clients import CLAUDE_CODE, CODEX, GEMINI, Client
from fourgate.cli.wiring.documents import objects_in
from fourgate.cli.wiring.places import claude_home, codex_home, gemini_home
from fourgate.core import ConfigError, Json, JsonObject

MANIFESTS = {
    CLAUDE_CODE: [".claude-plugin/plugin.json"],
    CODEX: [".codex-plugin/plugin.json", ".claude-plugin/plugin.json"],
    GEMINI: ["gemini-extension.json"],
}


class Plugin(NamedTuple):
    """An enabled plugin, or what Gemini CLI calls an extension."""

    client: Client
    name: str
    folder: Path

    @property
    def title(self) -> str:
        return f"{'extension' if self.client is GEMINI else 'plugin'} {self.name}"

    def servers(self) -> Iterator[tuple[Path, str, JsonObject]]:
        """The file, the name and the entry of each."""
        manifests = [self.folder / name for name in MANIFESTS[self.client]]
        manifest = next(filter(Path.is_file, manifests), manifests[0])
        declared = _read(manifest).get("mcpServers")
        sources = [] if self.client is GEMINI else [".mcp.json"]
        found: dict[str, tuple[Path, str, JsonObject]] = {}
        # The manifest holds the servers itself, or names the files that do.
        for source in [*sources, *(declared if isinstance(declared, list) else [declared])]:
            path, table = manifest, source
            if isinstance(source, str):
                content = _read(path := self.folder / source)
                table = content.get("mcpServers", content)
            found |= {name: (path, name, entry) for name, entry in objects_in(table)}
        yield from found.values()


def enabled_plugins() -> Iterator[Plugin]:
    yield from _of_claude_code()
    yield from _of_codex()
    yield from _of_gemini()


def _of_claude_code() -> Iterator[Plugin]:
    home, project = claude_home(), Path.cwd() / ".claude"
    files = [home / "settings.json", project / "settings.json", project / "settings.local.json"]
    enabled = {
        name: on for file in files for name, on in _table(_read(file), "enabledPlugins").items()
    }
    installed = _table(_read(home / "plugins/installed_plugins.json"), "plugins")
    for name in installed | enabled:
        if enabled.get(name) is not False:
            installs = installed.get(name)
            folders = {
                Path(str(install["installPath"]))
                for install in (installs if isinstance(installs, list) else [installs])
                if isinstance(install, dict) and "installPath" in install
            }
            for folder in sorted(folders) or _cached(home, name):
                yield Plugin(CLAUDE_CODE, name, folder)


def _of_codex() -> Iterator[Plugin]:
    for name, settings in objects_in(_read(codex_home() / "config.toml").get("plugins")):
        if settings.get("enabled") is not False:
            yield from (Plugin(CODEX, name, folder) for folder in _cached(codex_home(), name))


def _cached(home: Path, name: str) -> list[Path]:
    """The folder of the version of PLUGIN@MARKETPLACE that was installed last, if there is one."""
    plugin, _, marketplace = name.partition("@")
    with suppress(OSError, ValueError):
        versions = filter(Path.is_dir, (home / "plugins/cache" / marketplace / plugin).iterdir())
        return [max(versions, key=lambda folder: folder.stat().st_mtime)]
    return []


def _of_gemini() -> Iterator[Plugin]:
    extensions = gemini_home() / "extensions"
    enablement = _read(extensions / "extension-enablement.json")
    for folder in sorted(extensions.glob("*/")):
        if _applies_here(_table(enablement, folder.name).get("overrides")):
            install = _read(folder / ".gemini-extension-install.json")
            is_link = install.get("type") == "link"
            yield Plugin(
                GEMINI, folder.name, Path(str(install.get("source"))) if is_link else folder
            )


def _applies_here(rules: Json) -> bool:
    """A rule is a folder, with * for all below it and ! to disable. The last that fits decides."""
    here, applies = Path.cwd().as_posix().strip("/") + "/", True
    for rule in map(str, rules if isinstance(rules, list) else []):
        folder = rule.lstrip("!/")
        if here == folder or (folder.endswith("*") and here.startswith(folder[:-1])):
            applies = not rule.startswith("!")
    return applies


def _read(path: Path) -> JsonObject:
    """A file that is absent or broken brings the client no server either."""
    with suppress(ConfigError, ValueError):
        content: JsonObject = documents.load(path).value
        return content
    return {}


def _table(parent: JsonObject, key: str) -> JsonObject:
    table = parent.get(key)
    return table if isinstance(table, dict) else {}
