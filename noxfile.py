"""Every check, as `uv run nox`. The default sessions need only Python; `nox -l` lists the rest."""

import os
import re
import sys
import zipfile
from pathlib import Path

import nox

ROOT = Path(__file__).resolve().parent
PACKAGES = ["core", "verify", "proxy", "scan", "report"]

nox.needs_version = ">=2025.5.1"
nox.options.sessions = ["lint", "types", "layers", "tests"]
# `uv run` has already installed the workspace and the tools, so most sessions run right there.
nox.options.default_venv_backend = "none"

# Many tests only wait for a process or a timer, so each core gets two of them.
PARALLEL = ["-n", str(min(2 * (os.cpu_count() or 1), 8)), "--dist", "worksteal"]
# What conftest.py and tests/support import.
TEST_TOOLS = ["filelock", "hypothesis", "psutil", "pytest", "pytest-timeout", "trustme", "uv"]


def run(session: nox.Session, module: str, *arguments: str, **env: str) -> None:
    session.run(sys.executable, "-m", module, *arguments, env=env)


@nox.session
def lint(session: nox.Session) -> None:
    """Lint all code, and check its format."""
    run(session, "ruff", "check")
    run(session, "ruff", "format", "--check")


@nox.session
def types(session: nox.Session) -> None:
    """Check the source's types."""
    run(session, "mypy")


@nox.session
def layers(session: nox.Session) -> None:
    """Check that imports run one way, and that the source does not use the MCP SDK."""
    session.run("lint-imports", "--no-logo")


@nox.session
def tests(session: nox.Session) -> None:
    """Run the tests that need only Python. Arguments after -- go to pytest."""
    run(session, "pytest", *PARALLEL, *session.posargs)


@nox.session
def slow(session: nox.Session) -> None:
    """Run the tests that need only Python, but take several seconds each."""
    run(session, "pytest", *PARALLEL, "-m", "slow and not real", *session.posargs)


@nox.session(venv_backend="uv")
@nox.parametrize("name", [nox.param(name, id=name) for name in PACKAGES])
def alone(session: nox.Session, name: str) -> None:
    """Run a package's tests with only that package, and what it depends on, installed."""
    folder = f"packages/fourgate-{name}"
    project = nox.project.load_toml(f"{folder}/pyproject.toml")
    extras = ",".join(project["project"].get("optional-dependencies", []))
    siblings = project["tool"]["hatch"]["metadata"]["hooks"]["custom"]["siblings"]
    wanted = [f"{folder}[{extras}]", *(f"packages/{sibling}" for sibling in siblings)]
    session.install(*(f"--editable={each}" for each in wanted), *TEST_TOOLS)
    session.run("pytest", f"{folder}/tests", *session.posargs)


@nox.session
def install(session: nox.Session) -> None:
    """Install the packages in each documented way, outside the checkout, and use them."""
    run(session, "pytest", "-n", "2", "-m", "install", *session.posargs)


@nox.session
def real(session: nox.Session) -> None:
    """Run the tests that need Node, Chromium or a server program on PATH (see .ci/run)."""
    # A file's tests stay on one worker, so that the server they share starts once.
    run(session, "pytest", "-n", "auto", "--dist", "loadfile", "-m", "real", *session.posargs)


@nox.session
def wine(session: nox.Session) -> None:
    """Run the demo and some tests on Windows' Python, under Wine. After --: other tests to run."""
    run(session, "tools.wine", *session.posargs)


@nox.session
def bench(session: nox.Session) -> None:
    """Run the benchmarks. Arguments after -- go to them."""
    run(session, "benchmarks", *session.posargs, PYTHONPATH=str(ROOT / "tests"))


@nox.session
def campaign(session: nox.Session) -> None:
    """Run the long fault campaign, on Linux. After --: --calls N, --seed N or --round N."""
    run(session, "campaign", *session.posargs, PYTHONPATH="tests")


@nox.session(venv_backend="uv")
def mutate(session: nox.Session) -> None:
    """Mutate the code that decides verdicts, and show what its tests miss. Not on Windows."""
    packages = [f"packages/fourgate-{name}" for name in ("core", "verify", "proxy")]
    session.install(*packages, "hypothesis", "mutmut>=3.10", "pytest", "pytest-timeout")
    session.run("python", "tools/mutate.py", *session.posargs)


@nox.session
def release(session: nox.Session) -> None:
    """Build one wheel for each package into dist/, and check that none points at a folder."""
    build = ["build", "--all-packages", "--wheel", "--clear", "--out-dir", "dist"]
    run(session, "uv", *build, FOURGATE_RELEASE="1")
    for wheel in sorted((ROOT / "dist").glob("*.whl")):
        with zipfile.ZipFile(wheel) as archive:
            [metadata] = (name for name in archive.namelist() if name.endswith("-info/METADATA"))
            if found := re.search(
                r"(?m)^Requires-Dist:.*file://.*", archive.read(metadata).decode()
            ):
                wheel.unlink()
                session.error(f"{wheel.name} would work on this machine only: {found[0]}")


@nox.session
def mcpb(session: nox.Session) -> None:
    """Build the Claude Desktop bundle as dist/fourgate.mcpb, and validate it. Needs Node."""
    run(session, "tools.build_bundle", "dist/fourgate.mcpb", PYTHONPATH="tests")


@nox.session(venv_backend="uv", python=["3.11", "3.12", "3.13", "3.14"])
def versions(session: nox.Session) -> None:
    """Run the tests on another Python, such as `-s versions-3.13`."""
    session.install("--editable", ".", "--group", "dev")
    session.run("pytest", *PARALLEL, *session.posargs)


@nox.session(venv_backend="uv", python="3.11")
def lowest(session: nox.Session) -> None:
    """Run the tests on the lowest version of each dependency that the packages declare."""
    projects = [ROOT, *ROOT.glob("packages/fourgate-*")]
    session.install("--resolution", "lowest-direct", *(f"--editable={path}" for path in projects))
    # nox and the MCP SDK would raise those versions, so they stay out, as do tests of the SDK.
    dev = nox.project.dependency_groups(nox.project.load_toml("pyproject.toml"), "dev")
    session.install(*(tool for tool in dev if not re.match(r"(mcp|nox)\b", tool)))
    ignored = [
        f"--ignore={path}"
        for path in [*ROOT.glob("tests/**/*.py"), *ROOT.glob("packages/*/tests/**/*.py")]
        if re.search(r"(?m)^(from|import) mcp\b", path.read_text(encoding="utf-8"))
    ]
    left_out = [
        *("the_sdks_schemas", "the_sdks_server", "python_script_alone"),  # they start its server
        "generated_files_are_current",  # the JSON Schemas are as the latest pydantic spells them
    ]
    ignored += ["-k", f"not ({' or '.join(left_out)})"]
    session.run("pytest", *PARALLEL, *ignored, *session.posargs)
