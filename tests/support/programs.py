"""The outside programs that `real` tests run. A missing one fails the test, never skips it."""

import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from filelock import FileLock
from uv import find_uv_bin

CACHE = (Path(__file__).resolve().parents[2] / ".tools" / "cache").resolve()

# Install scripts are where npm packages phone home, and no server under test needs one.
NPM_FLAGS = ["--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier"]


def require(program: str) -> Path:
    """Where `program` is on PATH."""
    found = shutil.which(program)
    assert found, f"{program} is not on PATH. Install it, as .ci/run does."
    return Path(found)


def npm_bin(package_at_version: str, binary: str) -> Path:
    """A program from an npm package, such as `name@1.2.3`, which is installed on first use."""
    return _program(npm_modules(package_at_version) / ".bin", binary)


def npm_modules(package_at_version: str) -> Path:
    """The node_modules folder that holds this package, which is installed on first use."""

    def install(home: Path) -> None:
        run(require("npm"), "install", "--prefix", home, *NPM_FLAGS, package_at_version)

    return _installed(["npm", package_at_version], install) / "node_modules"


def pypi_bin(
    requirements: str | Sequence[str],
    binary: str,
    *,
    python: str = "",
    overrides: Sequence[str] = (),
) -> Path:
    """A program from an environment of its own, in which `requirements` are installed once.

    `python` is a version to use in place of the tests' own, and `overrides` replace what the
    packages themselves require.
    """
    wanted = [requirements] if isinstance(requirements, str) else sorted(requirements)

    def install(home: Path) -> None:
        interpreter = conda_bin(f"python={python}", "python") if python else sys.executable
        run(find_uv_bin(), "venv", "--no-project", "--python", interpreter, home)
        (home / "overrides.txt").write_text("\n".join(overrides))
        # Inside the checkout, uv would otherwise put this workspace in place of a namesake.
        options = ["--no-sources", "--overrides", home / "overrides.txt", "--python", home]
        run(find_uv_bin(), "pip", "install", *options, *wanted)

    # An environment's scripts name its folder, so one that has moved is installed again.
    key = ["pypi", str(CACHE), python or sys.version, *wanted, *overrides]
    return venv_bin(_installed(key, install), binary)


def conda_bin(requirement: str, binary: str) -> Path:
    """A program from a conda-forge package, such as `name=1.2`, which is installed on first use."""

    def install(home: Path) -> None:
        channel = ["--override-channels", "--channel", "conda-forge"]
        run(require("micromamba"), "create", "-qy", "--prefix", home, *channel, requirement)

    return _program(_installed(["conda", requirement], install) / "bin", binary)


def venv_bin(venv: Path, binary: str) -> Path:
    """A program in a virtual environment."""
    return _program(venv / ("Scripts" if os.name == "nt" else "bin"), binary)


def run(*command: str | Path, **options) -> str:
    """What a command prints. If it fails, so does the test, with all of its output."""
    done = subprocess.run(command, capture_output=True, encoding="utf-8", check=False, **options)
    assert done.returncode == 0, f"{command} exited {done.returncode}:\n{done.stdout}{done.stderr}"
    return done.stdout


def _installed(key: list[str], install: Callable[[Path], None]) -> Path:
    home = CACHE / f"{key[0]}-{hashlib.sha256(repr(key).encode()).hexdigest()[:16]}"
    finished = home / ".installed"
    CACHE.mkdir(parents=True, exist_ok=True)
    with FileLock(home.with_suffix(".lock")):
        if not finished.exists():
            shutil.rmtree(home, ignore_errors=True)
            install(home)
            finished.touch()
    return home


def _program(folder: Path, binary: str) -> Path:
    found = shutil.which(binary, path=folder)
    assert found, f"{folder} has no program called {binary}."
    return Path(found)
