"""Build the Claude Desktop bundle. Usage: build_bundle.py OUT.mcpb, with tests/ on PYTHONPATH.

The bundle carries Fourgate's own wheels, which are pure Python. Their dependencies are compiled
for each platform, so the `uv` server type installs them on the user's machine at the first start.
"""

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

import tomlkit
from uv import find_uv_bin

from fourgate.cli.version import VERSION
from support.programs import npm_bin, run

ROOT = Path(__file__).resolve().parents[1]
MCPB = "@anthropic-ai/mcpb@2.1.2"


def project(wheels: list[Path], python: str) -> str:
    """A pyproject.toml that takes each wheel from its file, at a version that no index serves."""
    files = {tuple(wheel.name.split("-")[:2]): wheel.name for wheel in wheels}
    return tomlkit.dumps(
        {
            "project": {
                "name": "fourgate-bundle",
                "version": VERSION,
                "requires-python": python,
                "dependencies": [f"{name}=={version}" for name, version in files],
            },
            "tool": {
                "uv": {
                    "package": False,
                    "sources": {name: {"path": f"wheels/{f}"} for (name, _), f in files.items()},
                }
            },
        }
    )


def stage(folder: Path) -> None:
    build = ["build", "--all-packages", "--wheel", "--out-dir", folder / "wheels"]
    run(find_uv_bin(), *build, cwd=ROOT, env=os.environ | {"FOURGATE_RELEASE": "1"})
    manifest = json.loads((ROOT / "bundle/manifest.json").read_bytes())
    manifest["version"] = VERSION.partition("+")[0]
    wheels, python = sorted(folder.glob("wheels/*.whl")), manifest["compatibility"]["runtimes"]
    (folder / "manifest.json").write_text(json.dumps(manifest, indent=2), encoding="utf-8")
    (folder / "pyproject.toml").write_text(project(wheels, python["python"]), encoding="utf-8")
    for file in ("bundle/server.py", "LICENSE"):
        shutil.copy(ROOT / file, folder)


def main(out: Path) -> None:
    mcpb = npm_bin(MCPB, "mcpb")
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as name:
        stage(Path(name))
        print(run(mcpb, "validate", Path(name, "manifest.json")).strip())
        run(mcpb, "pack", name, out)
    print(f"{out}: {out.stat().st_size // 1024} KiB")


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
