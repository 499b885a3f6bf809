"""What a guard's settings were made from, so that its next start can tell if they still hold."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from fourgate.core.readbacks import VerifierCommand
from fourgate.proxy import Settings
from fourgate.verify import pack_file


class WatchedEnvironment(Mapping[str, str]):
    """The process's environment, with a note of each variable that was asked for."""

    def __init__(self) -> None:
        self.asked_for: set[str] = set()

    def __getitem__(self, name: str) -> str:
        self.asked_for.add(name)
        return os.environ[name]

    def __iter__(self) -> Iterator[str]:
        return iter(os.environ)

    def __len__(self) -> int:
        return len(os.environ)


def files_behind(settings: Settings, options: dict[str, Any]) -> Iterator[Path]:
    """Each file that was read, and each place where a new file would take a pack's name."""
    yield from filter(None, [*options["contracts"], options["baseline"]])
    own_folders = filter(None, os.environ.get("FOURGATE_PACKS", "").split(os.pathsep))
    yield from (Path(folder, f"{name}.json") for folder in own_folders for name in options["packs"])
    yield from map(pack_file, options["packs"])
    for _, contract in settings.contracts.each() if settings.contracts else ():
        written = contract.readback or contract.verifier
        if isinstance(written, VerifierCommand) and written.readback_file:
            yield written.readback_file
