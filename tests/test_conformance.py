"""The official conformance suite's scored client scenarios, through `guard --url`."""

import os
import shlex
import subprocess
import sys

import pytest
import yaml

from support.oauth import BROWSER
from support.programs import conda_bin, npm_bin
from support.rig import ROOT

pytestmark = pytest.mark.real

CLIENT = shlex.join([sys.executable, str(ROOT / "tests/support/conformance_client.py")])
# Left alone, the suite listens on every address.
LOOPBACK_ONLY = ROOT / "fixtures/servers/loopback_only.cjs"


@pytest.mark.timeout(1800)
@pytest.mark.parametrize(
    ("revision", "sign_ins", "others"), [("2025-11-25", 14, 4), ("2026-07-28", 25, 7)]
)
def test_every_scored_client_scenario_passes(tmp_path, revision, sign_ins, others):
    suite = npm_bin("@modelcontextprotocol/conformance@0.2.0-alpha.12", "conformance").resolve()
    requirements = suite.parents[1] / "requirements" / f"{revision}.yaml"
    scenarios = yaml.safe_load(requirements.read_bytes())["client"]
    assert sum(name.startswith("auth/") for name in scenarios) == sign_ins
    assert len(scenarios) == sign_ins + others
    command = [conda_bin("nodejs=22", "node"), "--require", LOOPBACK_ONLY, suite, "client"]
    command += ["--command", CLIENT, "--spec-version", revision, "--timeout", "120000"]
    failures = []
    for number, scenario in enumerate(scenarios):
        env = os.environ | {"BROWSER": BROWSER, "FOURGATE_STATE_DIR": str(tmp_path / str(number))}
        done = subprocess.run(
            [*command, "--scenario", scenario],
            cwd=tmp_path,
            env=env,
            capture_output=True,
            encoding="utf-8",
            check=False,
        )
        if done.returncode:
            failures.append(f"{scenario}:\n{done.stdout}{done.stderr}")
    assert not failures, "\n".join(failures)
