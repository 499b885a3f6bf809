"""Finding a pack, and its settings in the server's own command line and environment."""

import os
from collections.abc import Mapping, Sequence
from importlib.metadata import entry_points
from importlib.util import find_spec
from pathlib import Path

from fourgate.core import ConfigError, Contracts, Json, Pack, Setting
from fourgate.core.files import load_document, nearest, validate_document
from fourgate.core.tools import identify
from fourgate.verify._packs.github.address import github_api
from fourgate.verify._packs.launch import absolute_path, flag_value, runs_elsewhere, variable_value

BUILT_IN_PACKS = Path(__file__).parent
ENTRY_POINT_GROUP = "fourgate.packs"
PACK_FILE = "pack.json"


def find_packs(environ: Mapping[str, str] = os.environ) -> dict[str, Path]:
    """Each pack's file, by name: from FOURGATE_PACKS, or else built in, or else installed."""
    installed = {
        entry.name: file
        for entry in entry_points(group=ENTRY_POINT_GROUP)
        if (file := _pack_in(entry.module))
    }
    return installed | _packs_in_folders(environ)


def _packs_in_folders(environ: Mapping[str, str]) -> dict[str, Path]:
    packs = {file.parent.name: file for file in sorted(BUILT_IN_PACKS.glob(f"*/{PACK_FILE}"))}
    for folder in filter(None, reversed(environ.get("FOURGATE_PACKS", "").split(os.pathsep))):
        packs |= {file.stem: file for file in sorted(Path(folder).glob("*.json"))}
    return packs


def _pack_in(package: str) -> Path | None:
    """The pack in a package's folder. Only its top level is looked up, so none of its code runs."""
    top, *below = package.split(".")
    spec = find_spec(top)
    folders = (spec and spec.submodule_search_locations) or ()
    files = (Path(folder, *below, PACK_FILE) for folder in folders)
    return next(filter(Path.is_file, files), None)


def packs_that_fit(
    launch: Sequence[str], cwd: Path | None = None, environ: Mapping[str, str] = os.environ
) -> list[str]:
    """The names of the packs for the server that a command line starts, or that a lone URL names.

    Such a pack may still lack a setting, which `load_pack` reports.
    """
    server = identify(launch, cwd)
    packs = sorted(find_packs(environ).items())
    return [name for name, file in packs if load_document(file, Pack).fits.includes(server)]


def pack_file(name: str, environ: Mapping[str, str] = os.environ) -> Path:
    """The file of a pack that is given by name, or as a .json file."""
    if name.endswith(".json"):
        return Path(name)
    packs = _packs_in_folders(environ)
    if name not in packs:  # a look through all that is installed is slow
        packs = find_packs(environ)
    if name not in packs:
        raise ConfigError(f'no pack is called "{name}". {nearest(name, [*packs])}')
    return packs[name]


def load_pack(
    name: str, launch: Sequence[str], environ: Mapping[str, str] = os.environ
) -> Contracts:
    """The contracts of a pack, given by name or as a .json file, for the server started so."""
    file = pack_file(name, environ)
    pack, folder = load_document(file, Pack), file.absolute().parent
    try:
        found = {key: _find(setting, launch, environ) for key, setting in pack.settings.items()}
        tools = pack.tools_with({"here": str(folder), **found})
    except ConfigError as error:
        raise ConfigError(f"pack {name}: {error}") from None
    shared = [variable for setting in pack.settings.values() for variable in setting.server_env]
    document = {"contract_version": 1, "tools": tools, "shared_env": shared}
    return validate_document(document, Contracts, str(file), folder=folder).as_pack(name)


def _find(setting: Setting, launch: Sequence[str], environ: Mapping[str, str]) -> Json:
    variables = [*setting.env, *setting.server_env]
    if setting.kind == "credential" and variables:
        unset = variables[-1] if setting.default is None else setting.default
        return next((name for name in variables if environ.get(name)), unset)
    if setting.kind == "launch":
        return [*launch]
    is_local = setting.kind in ("path", "absolute_path", "folders")
    if is_local and runs_elsewhere(launch):
        raise ConfigError("it reads the server's files, so both must run on the same file system.")
    if setting.kind == "folders":
        return _folders(launch)
    given = [
        *(flag_value(flag, launch) for flag in setting.flags),
        *(variable_value(name, launch, environ) for name in variables),
    ]
    if setting.kind == "github_api":
        return github_api(next(filter(None, given), None), setting.default, launch)
    value = next(filter(None, given), setting.default)
    mend = f"Set {' or '.join([*setting.flags, *variables])} for the server"
    if value is None:
        raise ConfigError(f"{setting.description or 'a setting'} is not known. {mend}.")
    if setting.kind == "absolute_path" and not Path(value).is_absolute():
        raise ConfigError(f"{value} is not an absolute path. {mend} to one.")
    return absolute_path(value, launch) if is_local else value


def _folders(launch: Sequence[str]) -> list[str]:
    """The folders at the end of the command line. Earlier ones belong to its launcher."""
    folders: list[str] = []
    for word in reversed(launch[1:]):
        path = absolute_path(word, launch)
        if word.startswith("-") or os.path.isfile(path):  # noqa: PTH113
            break
        if os.path.isdir(path):  # noqa: PTH112
            folders.insert(0, path)
        elif not Path(os.path.expanduser(word)).is_absolute():  # noqa: PTH111
            break
    return folders
