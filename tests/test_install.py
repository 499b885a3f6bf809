"""Each way to install that docs/install.md gives, tried outside the checkout."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from hatchling.metadata.core import ProjectMetadata
from hatchling.plugin.manager import PluginManager
from uv import find_uv_bin

from support.api import Api
from support.programs import run, venv_bin

pytestmark = pytest.mark.install

ROOT = Path(__file__).resolve().parents[1]
MEMBERS = sorted(path.parent.name for path in ROOT.glob("packages/fourgate-*/pyproject.toml"))
VERSIONS = {
    name: ProjectMetadata(str(folder), PluginManager()).version
    for name, folder in {"fourgate": ROOT, **{m: ROOT / "packages" / m for m in MEMBERS}}.items()
}

IMPORT_EVERYTHING = """
import importlib, pkgutil, sys
package = importlib.import_module(sys.argv[1])
for module in pkgutil.walk_packages(package.__path__, package.__name__ + "."):
    if not (module.name.endswith("__main__") or module.name.startswith(tuple(sys.argv[2:]))):
        importlib.import_module(module.name)
print(package.__file__)
"""

LIST_INSTALLED = """
import importlib.metadata, json
print(json.dumps({d.name.lower(): d.version for d in importlib.metadata.distributions()}))
"""

VERIFY_IN_PYTHON = """
import asyncio, pathlib, sys
from fourgate.verify import averify, load_readback, verify
readback, values = load_readback(pathlib.Path("readback.json")), {"id": sys.argv[1], "title": "Hi"}
print(verify(readback, values).status, asyncio.run(averify(readback, values)).status)
"""


class Venv:
    """A new environment. Its commands run in the current folder."""

    def __init__(self, home, *options):
        self.home = home
        run(find_uv_bin(), "venv", "--no-project", "--python", sys.executable, *options, home)

    def run(self, program, *arguments, **options):
        return run(venv_bin(self.home, program), *arguments, **options)

    def uv_install(self, *arguments):
        # Without --no-sources, uv links the siblings to their folders in place of installing them.
        run(find_uv_bin(), "pip", "install", "--no-sources", "--python", self.home, *arguments)

    def pip_install(self, *arguments):
        self.run("pip", "install", "--no-compile", *arguments)

    def installed(self):
        return json.loads(self.run("python", "-c", LIST_INSTALLED))

    def ours(self):
        return {name: version for name, version in self.installed().items() if name in VERSIONS}


@pytest.fixture(autouse=True)
def outside_the_checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FOURGATE_STATE_DIR", str(tmp_path / "state"))
    for name in ("PYTHONPATH", "VIRTUAL_ENV", "FOURGATE_RELEASE"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def venv(tmp_path):
    return Venv(tmp_path / "venv")


@pytest.fixture
def pip_venv(tmp_path):
    return Venv(tmp_path / "venv", "--seed")


@pytest.fixture(scope="session")
def clone(tmp_path_factory):
    """A git repository of the tracked files, as they stand in the work tree."""
    folder = tmp_path_factory.mktemp("clone")
    for name in run("git", "ls-files", "-z", cwd=ROOT).split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    # A git hook's GIT_DIR would turn these commands on the real repository.
    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    env["GIT_CONFIG_GLOBAL"] = os.devnull
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for step in (["init"], ["add", "--all"], ["commit", "--message", "Snapshot"]):
        run(*git, *step, cwd=folder, env=env)
    return folder


@pytest.fixture(scope="session")
def dist(clone):
    run(sys.executable, "-m", "nox", "-s", "release", cwd=clone)
    return clone / "dist"


@pytest.fixture(scope="session")
def decoys(tmp_path_factory):
    """The URL of an index with a namesake of each package: at our version, and at a later one."""
    index = tmp_path_factory.mktemp("index")
    for name, ours in VERSIONS.items():
        (index / name).mkdir()
        wheels = [decoy(index / name, version) for version in (ours.partition("+")[0], "99.0")]
        links = "".join(f'<a href="{wheel}">{wheel}</a>' for wheel in wheels)
        (index / name / "index.html").write_text(f"<!doctype html>{links}")
    return index.as_uri()


def decoy(folder, version):
    stem = f"{folder.name.replace('-', '_')}-{version}"
    files = {
        "METADATA": f"Metadata-Version: 2.1\nName: {folder.name}\nVersion: {version}\n",
        "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "RECORD": "",
    }
    with zipfile.ZipFile(folder / f"{stem}-py3-none-any.whl", "w") as wheel:
        for name, text in files.items():
            wheel.writestr(f"{stem}.dist-info/{name}", text)
    return Path(wheel.filename).name


def assert_demo_runs(venv):
    assert venv.ours() == VERSIONS
    assert "mcp" not in venv.installed()
    venv.run("fourgate", "demo", "--out", "demo")
    [page] = Path("demo").glob("*.html")
    assert "record_missing" in page.read_text("utf-8")
    printed = venv.run("python", "-m", "fourgate", "summary", "demo/demo-outcomes.jsonl", "--json")
    assert json.loads(printed)["totals"] == {"pass": 1, "fail": 2, "unknown": 1}


def assert_verifies_alone(venv):
    assert venv.ours() == {name: VERSIONS[name] for name in ("fourgate-core", "fourgate-verify")}
    assert "jinja2" not in venv.installed()
    with Api() as api:
        api.records["/issues/1"] = {"title": "Hi"}
        readback = {
            "type": "http",
            "url_template": api.url + "/issues/{id}",
            "expected_fields": {"title": "title"},
            "missing_statuses": [404],
            "attempts": 1,
            "timeout_ms": 2000,
        }
        Path("readback.json").write_text(json.dumps(readback))
        for record, status, exit_status in [("1", "pass", 0), ("2", "fail", 1)]:
            assert venv.run("python", "-c", VERIFY_IN_PYTHON, record).split() == [status, status]

            values = json.dumps({"id": record, "title": "Hi"})
            reply = venv.run("python", "-m", "fourgate.verify_http", "readback.json", input=values)
            assert json.loads(reply)["status"] == status

            command = [venv_bin(venv.home, "fourgate-verify"), "readback.json"]
            done = subprocess.run(command, input=values.encode(), capture_output=True, check=False)
            assert (done.returncode, json.loads(done.stdout)["status"]) == (exit_status, status)
        assert [request.path for request in api.requests] == ["/issues/1"] * 4 + ["/issues/2"] * 4


def test_demo_runs_after_pip_installs_a_git_url_and_passes_over_decoys(pip_venv, clone, decoys):
    pip_venv.pip_install("--extra-index-url", decoys, f"git+{clone.as_uri()}")
    assert_demo_runs(pip_venv)


def test_demo_runs_after_pip_installs_the_wheels_and_passes_over_decoys(pip_venv, dist, decoys):
    [wheel] = dist.glob("fourgate-*.whl")
    pip_venv.pip_install("--extra-index-url", decoys, "--find-links", dist, wheel)
    assert_demo_runs(pip_venv)


def test_demo_runs_after_uv_installs_a_checkout_and_passes_over_decoys(venv, clone, decoys):
    venv.uv_install("--index", decoys, clone)
    assert_demo_runs(venv)


def test_verifier_works_alone_from_a_git_url(pip_venv, clone, decoys):
    url = f"git+{clone.as_uri()}#subdirectory=packages/fourgate-verify"
    pip_venv.pip_install("--extra-index-url", decoys, url)
    assert_verifies_alone(pip_venv)


def test_verifier_works_alone_from_its_folder(venv, clone):
    venv.uv_install(clone / "packages/fourgate-verify")
    assert_verifies_alone(venv)


@pytest.mark.parametrize("member", MEMBERS)
def test_package_installs_alone_and_all_of_it_imports(venv, clone, member):
    venv.uv_install(clone / "packages" / member)
    need_extras = [f"fourgate.verify._packs.{name}." for name in ("excel", "mongodb", "redis")]
    need_extras.append("fourgate.proxy._runtime.telemetry")
    source = venv.run("python", "-c", IMPORT_EVERYTHING, member.replace("-", "."), *need_extras)
    assert Path(source.strip()).is_relative_to(venv.home)
    assert "fourgate" not in venv.installed()


@pytest.mark.parametrize(("name", "extras"), [("proxy", "otel"), ("verify", "excel,mongodb,redis")])
def test_with_its_extras_all_of_a_package_imports(venv, clone, name, extras):
    venv.uv_install(f"{clone}/packages/fourgate-{name}[{extras}]")
    source = venv.run("python", "-c", IMPORT_EVERYTHING, f"fourgate.{name}")
    assert Path(source.strip()).is_relative_to(venv.home)


def test_wheel_without_its_siblings_fails_where_a_plain_name_gets_a_decoy(
    pip_venv, dist, decoys, monkeypatch
):
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    [wheel] = dist.glob("fourgate_report-*.whl")
    with pytest.raises(AssertionError, match="No matching distribution found for fourgate-core"):
        pip_venv.pip_install("--index-url", decoys, wheel)
    assert pip_venv.ours() == {}

    pip_venv.pip_install("--index-url", decoys, "fourgate-core")
    assert pip_venv.ours() == {"fourgate-core": "99.0"}


def test_release_is_one_wheel_for_each_package_and_names_no_folder(dist, clone):
    built = {path.name for path in dist.iterdir()} - {".gitignore"}
    assert built == {f"{n.replace('-', '_')}-{v}-py3-none-any.whl" for n, v in VERSIONS.items()}
    for name in built:
        with zipfile.ZipFile(dist / name) as wheel:
            assert "fourgate/__init__.py" not in wheel.namelist()  # it would hide the siblings
            assert not [file for file in wheel.namelist() if bytes(clone) in wheel.read(file)]
