"""The commands on the pages about wiring, status and failures."""

import os
import sysconfig
from pathlib import Path

import pytest

from support.configs import CURSOR, config, flag, move_home, servers, start, wired_rig
from support.manual import runs, sh
from support.rig import contract, tool, verdict_in

pytestmark = pytest.mark.skipif(os.name != "posix", reason="the commands are for a POSIX shell")


@pytest.fixture(autouse=True)
def _own_home(tmp_path, monkeypatch):
    move_home(tmp_path, monkeypatch)
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    monkeypatch.setenv("COLUMNS", "80")


@runs(
    "docs/clients.md",
    preview="--dry-run",
    wire="fourgate wire  ",
    verify="wire github",
    postures="--posture",
    unwire="fourgate unwire",
)
@pytest.mark.slow
def test_wiring_from_preview_to_unwire(rig, api, preview, wire, verify, postures, unwire):
    config("runtime.json", rig.protect(create=contract(api.url))[1].read_bytes())
    entry = {"command": rig.server[0], "args": rig.server[1:]}
    path = config(CURSOR, {"github": entry, "billing": entry})
    before = path.read_bytes()
    assert "billing" in sh(preview.code())
    assert path.read_bytes() == before

    for command in (wire, verify, postures):
        sh(command.code(), typed="y\n")
    assert [flag(each, "--posture") for each in servers(path).values()] == ["monitor", "strict"]

    guard = start(rig, servers(path)["github"])
    assert verdict_in(guard.call(title="Lost"))["kind"] == "outcome_failed"
    guard.close()
    assert "create: record_missing" in sh("fourgate status", status=1)
    sh(unwire.code(), typed="y\n")
    assert path.read_bytes() == before


@runs("docs/status.md", failures="fourgate failures", recheck="--recheck", notify="--notify")
@pytest.mark.slow
def test_a_failure_is_shown_as_on_the_page_and_then_as_mended(rig, api, failures, recheck, notify):
    set_plan = {
        "extract": {name: {"source": "arguments", "path": name} for name in ("id", "plan")},
        "readback": contract(api.url)["readback"]
        | {"url_template": api.url + "/customers/{id}", "expected_fields": {"plan": "plan"}},
    }
    rig.serve([tool("set_plan")])
    api.records["/customers/42"] = {"plan": "basic"}
    guard = start(rig, wired_rig(rig, *rig.protect(set_plan=set_plan)))
    guard.call("set_plan", id="42", plan="gold")
    guard.close()
    failures.assert_prints(sh(failures.code()))
    api.records["/customers/42"] = {"plan": "gold"}
    assert "PASS, mended" in sh(recheck.code())
    sh(notify.code(), typed="y\n")
    assert "TEAM_ALERTS" in servers(Path(CURSOR))["crm"]["env"]


@runs("README.md", wire="fourgate wire  ", status="fourgate status")
def test_the_first_five_minutes(rig, wire, status):
    path = config(CURSOR, {"notes": {"command": rig.server[0], "args": rig.server[1:]}})
    sh(wire.code(), typed="y\n")
    guard = start(rig, servers(path)["notes"])
    assert verdict_in(guard.call(title="A")) is None
    assert guard.close() == 0
    shown = sh(status.code())
    assert all(word in shown for word in ("notes", "unverified", "create"))
