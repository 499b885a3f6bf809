"""The hatch metadata hook that every package shares: siblings never come from an index.

Anyone can register a sibling's name on a public index, so a plain requirement could install a
stranger's code. From a checkout, each sibling is a direct reference to its folder. With
FOURGATE_RELEASE=1 it is pinned to its `+src` version, which no public index can serve.
"""

import os
import tomllib
from pathlib import Path
from typing import Any

from hatchling.metadata.plugin.interface import MetadataHookInterface

PACKAGES = Path(__file__).resolve().parent.parent / "packages"


def requirement(sibling: str) -> str:
    folder = PACKAGES / sibling
    if os.environ.get("FOURGATE_RELEASE") != "1":
        return f"{sibling} @ {folder.as_uri()}"
    project = tomllib.loads((folder / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    return f"{sibling}=={project['version']}"


class SiblingsHook(MetadataHookInterface):
    def update(self, metadata: dict[str, Any]) -> None:
        siblings = [requirement(name) for name in self.config["siblings"]]
        metadata["dependencies"] = [*siblings, *self.config["requires"]]
