"""The official client, through the guard, to a server that writes to a real Gitea."""

import json
import sys
from pathlib import Path

import anyio
import pytest
from mcp import Client, StdioServerParameters

from support.gitea import REPOSITORY, running_gitea
from support.quick_start import inherited

pytestmark = pytest.mark.real

ROOT = Path(__file__).resolve().parents[1]
ISSUE = {"title": " Login is broken ", "body": "Since Monday.", "labels": ["P1", "bug"]}


@pytest.fixture(scope="module")
def gitea(tmp_path_factory):
    with running_gitea(tmp_path_factory.mktemp("gitea")) as gitea:
        yield gitea


@pytest.fixture
def call(gitea, tmp_path):
    """Makes one call in a session of its own. Gives the result and the outcome records."""
    contracts, log = tmp_path / "runtime.json", tmp_path / "outcomes.jsonl"
    example = (ROOT / "examples/gitea/runtime.json").read_text()
    contracts.write_text(example.replace("http://127.0.0.1:3000", gitea.url))
    guard = ["-m", "fourgate", "guard", "--contracts", contracts, "--mode", "enforce", "--log", log]
    words = [*guard, "--", sys.executable, ROOT / "fixtures/servers/gitea_server.py"]
    usual = inherited() | {
        "GITEA_URL": gitea.url,
        "GITEA_REPOSITORY": REPOSITORY,
        "GITEA_TOKEN": gitea.write_token,
        "GITEA_READ_TOKEN": gitea.read_token,
        "FOURGATE_STATE_DIR": str(tmp_path),
    }

    async def session(tool, arguments, env):
        launch = StdioServerParameters(command=sys.executable, args=[*map(str, words)], env=env)
        async with Client(launch) as client:
            return await client.call_tool(tool, arguments)

    def call(tool, arguments, **env):
        result = anyio.run(session, tool, arguments, usual | env)
        text = log.read_text()
        assert not any(private in text for private in (gitea.read_token, "Login", "Monday"))
        records = [json.loads(line) for line in text.splitlines()]
        return result, [(r["status"], r["reason_code"]) for r in records if "status" in r]

    return call


def issues(gitea):
    return gitea.call("GET", f"repos/{REPOSITORY}/issues", gitea.read_token).json()


def verdict_in(result):
    assert result.is_error
    assert result.structured_content is None
    tag, verdict = result.content[0].text.split(" ", 1)
    assert tag == "[FOURGATE]"
    return json.loads(verdict)


@pytest.mark.parametrize("arguments", [ISSUE, {"title": "Login is broken"}])
def test_a_good_issue_passes(gitea, call, arguments):
    result, outcomes = call("create_issue", arguments)
    assert outcomes == [("pass", "postcondition_satisfied")]
    assert not result.is_error
    titles = {issue["number"]: issue["title"] for issue in issues(gitea)}
    assert titles[result.structured_content["number"]] == "Login is broken"


def test_a_wrong_read_token_is_unknown_and_the_reply_goes_through(call):
    result, outcomes = call("create_issue", ISSUE, GITEA_READ_TOKEN="0" * 40)
    assert outcomes == [("unknown", "readback_unauthorized")]
    assert not result.is_error
    assert result.structured_content["number"] > 0


def test_a_write_that_never_happened_fails(gitea, call):
    before = issues(gitea)
    result, outcomes = call("create_issue", ISSUE, GITEA_PRETEND="1")
    assert outcomes == [("fail", "record_missing")]
    assert verdict_in(result)["evidence"]["reason_code"] == "record_missing"
    assert issues(gitea) == before


def test_labels_that_gitea_drops_in_silence_fail(gitea, call):
    result, outcomes = call("create_issue", ISSUE, GITEA_TOKEN=gitea.outsider_token)
    assert outcomes == [("fail", "field_mismatch")]
    assert verdict_in(result)["evidence"]["mismatched_fields"] == ["labels.*.name"]


def test_the_read_token_is_hidden_from_the_server_and_cannot_write(gitea, call):
    result, _ = call("list_settings", {})
    assert result.structured_content["result"] == ["GITEA_REPOSITORY", "GITEA_TOKEN", "GITEA_URL"]
    answer = gitea.call("POST", f"repos/{REPOSITORY}/issues", gitea.read_token, {"title": "A"})
    assert answer.status_code == 403
