"""The Claude Desktop bundle: built, unpacked and configured by the official tool, then run."""

import asyncio
import json
import os
import shlex
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters
from uv import find_uv_bin

from fourgate.system import state_dir
from support.programs import npm_bin, require, run
from support.rig import ROOT, contract, read_lines, tool

pytestmark = pytest.mark.real

MCPB = "@anthropic-ai/mcpb@2.1.2"
# What a host does with the install dialog's values, by the official library.
CONFIGURE = """
import { getMcpConfigForManifest } from "@anthropic-ai/mcpb";
const given = { systemDirs: {}, pathSeparator: "/", ...JSON.parse(process.argv[1]) };
console.log(JSON.stringify((await getMcpConfigForManifest(given)) ?? null));
"""
SAVE_ENVIRONMENT = """
import json, os, pathlib, runpy, sys
pathlib.Path(sys.argv[0]).with_suffix(".env").write_text(json.dumps(dict(os.environ)))
sys.argv.pop(0)
runpy.run_path(sys.argv[0], run_name="__main__")
"""


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bundle")
    bundle, home = folder / "fourgate.mcpb", folder / "Claude Extensions" / "fourgate"
    env = os.environ | {"PYTHONPATH": str(ROOT / "tests")}
    run(sys.executable, ROOT / "tools/build_bundle.py", bundle, env=env)
    run(npm_bin(MCPB, "mcpb"), "unpack", bundle, home)
    return home


def configured(home, **dialog):
    manifest = json.loads((home / "manifest.json").read_bytes())
    given = json.dumps({"manifest": manifest, "extensionPath": str(home), "userConfig": dialog})
    modules = npm_bin(MCPB, "mcpb").parents[2]
    config = json.loads(
        run(require("node"), "--input-type=module", "-e", CONFIGURE, given, cwd=modules)
    )
    if config:
        path = os.pathsep.join([str(Path(find_uv_bin()).parent), os.environ["PATH"]])
        config["env"] |= os.environ | {"PATH": path, "UV_PYTHON": sys.executable}
    return config


def create(config):
    async def session():
        async with Client(StdioServerParameters(**config)) as client:
            return await client.call_tool("create", {"title": "A"})

    return asyncio.run(session())


def test_the_official_tool_accepts_the_manifest(installed):
    assert "passes" in run(npm_bin(MCPB, "mcpb"), "validate", installed / "manifest.json")


def test_the_dialog_requires_a_command(installed):
    assert configured(installed) is None


def test_the_dialogs_posture_decides_whether_a_changed_tool_is_held(installed, rig):
    command = shlex.join(rig.server)
    assert not create(configured(installed, command=command)).is_error
    rig.serve([tool(description="Makes a record, and then another.")])
    held = create(configured(installed, command=command))
    assert held.is_error and "contract_drift" in held.content[0].text
    assert not create(configured(installed, command=command, posture="Monitor")).is_error
    assert len(rig.seen("tools/call")) == 2
    [log] = (state_dir() / "logs").iterdir()
    gate = [record for record in read_lines(log) if record.get("event") == "gate"]
    assert {record["posture"] for record in gate} == {"guard", "monitor"}


def test_the_server_gets_its_token_but_no_read_back_credential(installed, rig, api):
    spy = rig.folder / "a spy.py"
    spy.write_text(SAVE_ENVIRONMENT)
    _, contracts = rig.protect(create=contract(api.url, token_env="READ_TOKEN"))
    config = configured(
        installed,
        command=shlex.join([sys.executable, str(spy), *rig.server[1:]]),
        variables=r'READ_TOKEN=planted-read WRITE_TOKEN="a #b\c"',
        contracts=str(contracts),
        mode="enforce",
        label="desk",
    )
    assert "record_missing" in create(config).content[0].text
    environment = json.loads(spy.with_suffix(".env").read_text())
    assert environment["WRITE_TOKEN"] == r"a #b\c"
    assert "planted-read" not in json.dumps(environment)
    assert str(installed) not in environment["PATH"]
    assert read_lines(state_dir() / "logs/desk.jsonl")[-1]["status"] == "fail"


@pytest.mark.parametrize(
    ("dialog", "fault"),
    [
        ({"command": 'npx "open'}, "Server command: a quote is not closed"),
        ({"command": "x", "variables": "planted"}, "each should be NAME=value"),
        ({"command": "x", "posture": "lax"}, "'monitor', 'guard', 'strict'"),
    ],
)
def test_a_bad_setting_is_named(installed, dialog, fault):
    config = configured(installed, **dialog)
    words = [config["command"], *config["args"]]
    done = subprocess.run(words, env=config["env"], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout) == (2, "")
    assert fault in done.stderr and "planted" not in done.stderr


def test_every_fourgate_package_comes_from_the_bundle(installed):
    run(find_uv_bin(), "lock", "--project", installed, "--python", sys.executable)
    packages = tomllib.loads((installed / "uv.lock").read_text())["package"]
    ours = {p["name"]: p["source"] for p in packages if p["name"].startswith("fourgate")}
    del ours["fourgate-bundle"]
    assert len(ours) == len([*ROOT.glob("packages/fourgate*/src")])
    for source in ours.values():
        with zipfile.ZipFile(installed / source["path"]) as wheel:
            [metadata] = (name for name in wheel.namelist() if name.endswith("/METADATA"))
            assert b" @ file:" not in wheel.read(metadata)
