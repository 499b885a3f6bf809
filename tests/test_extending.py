"""The outside package of docs/extending.md, really installed, behind a real guard."""

import dbm
import sys

import pytest

from support.manual import block, runs
from support.programs import run
from support.rig import contract, tool

PAGE = "docs/extending.md"


@runs(PAGE, module="class DbmReadback")
def test_an_installed_package_verifies_writes_and_is_loaded_only_when_named(rig, api, module):
    uv = pytest.importorskip("uv").find_uv_bin()
    pytest.importorskip("hatchling")
    source, site, loaded = (rig.folder / name for name in ("source", "site", "loaded"))
    (source / "fourgate_dbm").mkdir(parents=True)
    (source / "pyproject.toml").write_text(block(PAGE, "build-system"))
    (source / "fourgate_dbm/pack.json").write_text(block(PAGE, "pack_version"))
    tell = f"open({str(loaded)!r}, 'w').close()\n"
    (source / "fourgate_dbm/__init__.py").write_text(module.code() + tell)
    offline = ["--offline", "--no-build-isolation", "--no-cache", "--python", sys.executable]
    run(uv, "pip", "install", *offline, "--target", site, source)
    env = {"PYTHONPATH": str(site), "DBM_FILE": str(rig.folder / "store")}
    rig.serve([tool("put"), tool("create")])

    other = rig.start("--pack", "git", *rig.protect(create=contract(api.url)), env=env)
    assert (other.close(), loaded.exists()) == (0, False)

    with dbm.open(env["DBM_FILE"], "c") as store:
        store["kept"] = "1"
    guard = rig.start("--pack", "dbm", "--mode", "enforce", env=env)
    for key in ("kept", "lost"):
        guard.call("put", key=key, value="1")
    assert (guard.close(), loaded.exists()) == (0, True)
    assert rig.outcomes() == [("pass", "postcondition_satisfied"), ("fail", "record_missing")]
