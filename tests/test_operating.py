"""The manual's steps and the CI example, run as they are written."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import anyio
import pytest
from mcp import Client, StdioServerParameters
from uv import find_uv_bin

from support.commands import verdicts
from support.gitea import REPOSITORY, running_gitea
from support.programs import require, run
from support.rig import ROOT

WORKFLOW = ROOT / "examples/ci/fourgate-scan.yml"
WRITE, READ = "write-0123456789", "read-0123456789"

# Stands in for `docker run` of GitHub's server. Its reply tells which token it was given.
MOCK_GITHUB = """\
import json, os, sys
assert "FOURGATE_READBACK_TOKEN" not in os.environ
issue = {"id": "9001", "url": "https://github.example/acme/app/issues/17"}
texts = [json.dumps(issue), "as " + os.environ["GITHUB_PERSONAL_ACCESS_TOKEN"]]
results = {
    "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}},
    "tools/list": {"tools": [{"name": "issue_write", "inputSchema": {"type": "object"}}]},
    "tools/call": {"content": [{"type": "text", "text": text} for text in texts]},
}
for request in map(json.loads, sys.stdin):
    if "id" in request:
        result = results.get(request["method"])
        body = {"result": result} if result else {"error": {"code": -32601, "message": "no"}}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **body}), flush=True)
"""


def bash(script, cwd, env):
    command = [require("bash"), "-eo", "pipefail", "-c", script]
    return subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True, check=False)


def with_path(*folders):
    return os.environ | {"PATH": os.pathsep.join([*map(str, folders), os.environ["PATH"]])}


@pytest.mark.real
def test_the_guide_leads_from_nothing_to_a_summary_against_gitea(tmp_path):
    page = (ROOT / "docs/operating.md").read_text(encoding="utf-8")
    blocks = re.findall(r"```bash\n(.*?)```", page, re.DOTALL)
    commands = re.findall(r"(?m)^fourgate (?:.*\\\n)*.*", "".join(blocks))
    step = {command.split()[1]: command for command in reversed(commands)}
    (work := tmp_path / "work").mkdir()
    (work / "fixtures").symlink_to(ROOT / "fixtures")
    (tmp_path / "gitea").mkdir()
    with running_gitea(tmp_path / "gitea") as gitea:
        env = with_path(Path(sys.executable).parent) | {
            "GITEA_URL": gitea.url,
            "GITEA_REPOSITORY": REPOSITORY,
            "GITEA_TOKEN": gitea.write_token,
            "GITEA_READ_TOKEN": gitea.read_token,
        }
        done = {name: bash(step[name], work, env) for name in ("init", "doctor", "scan")}
        assert [each.returncode for each in done.values()] == [0, 0, 0], done
        assert done["doctor"].stdout.endswith("READY FOR SHADOW (0 warning(s))\n")
        done["lost"] = bash(step["scan"], work, env | {"GITEA_PRETEND": "1"})
        assert verdicts(done["lost"]) == ["FAIL record_missing"]

        async def agent(**more):
            program, *words = shlex.split(step["guard"].replace("\\\n", ""))
            launch = StdioServerParameters(command=program, args=words, cwd=work, env=env | more)
            async with Client(launch) as client:
                await client.call_tool("create_issue", {"title": "From the agent"})

        anyio.run(agent)
        anyio.run(lambda: agent(GITEA_PRETEND="1"))
        issues = gitea.call("GET", f"repos/{REPOSITORY}/issues", gitea.read_token).json()
    assert sorted(issue["title"] for issue in issues) == ["Fourgate scan test", "From the agent"]
    done["summary"] = bash(step["summary"], work, env)
    assert "2 protected calls  PASS 1  FAIL 1  UNKNOWN 0" in done["summary"].stdout
    files = [*work.glob("fourgate-*/*"), work / "fourgate-summary.html"]
    everything = str(done) + "".join(file.read_text(encoding="utf-8") for file in files)
    assert gitea.read_token not in everything
    assert gitea.write_token not in everything


@pytest.mark.real
def test_the_workflow_passes_actionlint():
    assert run(require("actionlint"), WORKFLOW) == ""


def run_step(name, cwd, env, context):
    """One `run` step of the workflow, with its `env` filled in from `context`."""
    step = WORKFLOW.read_text().split(f"- name: {name}\n")[1].split("\n      - ")[0]
    settings, _, script = step.partition("run: ")
    own = {key: context[value] for key, value in re.findall(r"(\w+): \$\{\{ (\S+) }}", settings)}
    return bash(" ".join(script.removeprefix(">-").split()), cwd, env | own)


@pytest.fixture
def github(tmp_path, api):
    """A repository that holds the GitHub template, and the context of a dispatch there."""
    text = (ROOT / "examples/github/scan.json").read_text()
    contract = json.loads(text.replace("YOUR-OWNER", "acme").replace("YOUR-REPO", "app"))
    contract["cases"][0]["readback"] |= {"base_url": api.url, "attempts": 1}
    (tmp_path / "my scan.json").write_text(json.dumps(contract))
    (tmp_path / "docker").write_text(f"#!{sys.executable}\n{MOCK_GITHUB}")
    (tmp_path / "docker").chmod(0o755)
    sent = contract["cases"][0]["arguments"]
    api.records["/repos/acme/app/issues/17"] = sent | {"labels": [{"name": "Bug"}]}
    return {
        "inputs.contract": "my scan.json",
        "inputs.test_account": "acme/app",
        "secrets.FOURGATE_MCP_WRITE_TOKEN": WRITE,
        "secrets.FOURGATE_READBACK_TOKEN": READ,
        "vars.FOURGATE_GIT_URL": ROOT.as_uri(),
    }


@pytest.mark.skipif(os.name != "posix", reason="the workflow runs on Linux")
@pytest.mark.parametrize(
    ("stored", "reason"),
    [({}, "postcondition_satisfied"), ({"labels": []}, "field_mismatch"), (None, "record_missing")],
)
def test_the_workflow_scans_the_github_template(tmp_path, api, github, stored, reason):
    address, issue = api.records.popitem()
    if stored is not None:
        api.records[address] = issue | stored
    done = run_step("Scan", tmp_path, with_path(tmp_path, Path(sys.executable).parent), github)
    assert (done.returncode, done.stdout) == (int(stored != {}), ""), done.stderr
    [artifact] = re.findall(r"path: (\S+)", WORKFLOW.read_text())
    reports = {file.suffix: file.read_text("utf-8") for file in (tmp_path / artifact).iterdir()}
    assert json.loads(reports[".json"])["cases"][0]["reason_code"] == reason
    assert [request.headers["Authorization"] for request in api.requests] == [f"Bearer {READ}"]
    assert "0123456789" not in str(reports) + done.stderr


@pytest.mark.install
def test_the_workflow_installs_the_fourgate_that_it_then_runs(tmp_path, github):
    run(find_uv_bin(), "venv", "--no-project", "--seed", "--python", sys.executable, tmp_path / "v")
    env = with_path(tmp_path, tmp_path / "v/bin")
    for name in ("Install Fourgate", "Scan"):
        done = run_step(name, tmp_path, env, github)
        assert done.returncode == 0, done
    assert (tmp_path / "v/bin/fourgate").exists()
