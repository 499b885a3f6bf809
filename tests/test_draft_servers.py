"""Drafts from a real Gitea and the published memory server, used unedited in a guard."""

import json
import sys

import httpx
import pytest

from support.commands import fourgate
from support.gitea import REPOSITORY, running_gitea
from support.programs import npm_bin
from support.rig import ROOT, verdict_in

pytestmark = pytest.mark.real

GITEA_SERVER = [sys.executable, str(ROOT / "fixtures/servers/gitea_server.py")]


@pytest.fixture(scope="module")
def gitea(tmp_path_factory):
    with running_gitea(tmp_path_factory.mktemp("gitea")) as gitea:
        yield gitea


def draft(rig, tool, flags, server, env):
    usual = ["--tool", tool, "--confirm-test-account", "t", "--dir", rig.folder]
    return fourgate("draft", *usual, *flags, "--", *server, **env)


def call(rig, server, env, tool, **arguments):
    """Through a guard of its own. Gives the evidence of a FAIL, or else the logged status."""
    flags = ["--contracts", rig.folder / "runtime.json", "--mode", "enforce"]
    guard = rig.start(*flags, server=server, env=env)
    notice = verdict_in(guard.call(tool, **arguments))
    guard.close()
    return notice["evidence"] if notice else rig.outcomes()[-1][0]


@pytest.mark.parametrize("route", ["url", "openapi"])
def test_a_gitea_draft_works_with_no_edit(gitea, rig, route):
    def count():
        return len(gitea.call("GET", f"repos/{REPOSITORY}/issues", gitea.read_token).json())

    env = {"GITEA_URL": gitea.url, "GITEA_REPOSITORY": REPOSITORY}
    env |= {"GITEA_TOKEN": gitea.write_token, "GITEA_READ_TOKEN": gitea.read_token}
    flags = ["--token-env", "GITEA_READ_TOKEN", "--arg-json", 'labels=["bug"]']
    template, before = f"{gitea.url}/api/v1/repos/{REPOSITORY}/issues/{{record_id}}", count()
    if route == "url":
        flags += ["--readback-url", template]
    else:
        file = rig.folder / "swagger.v1.json"
        file.write_bytes(httpx.get(f"{gitea.url}/{file.name}", trust_env=False, timeout=60).content)
        flags += ["--openapi", file, "--base-url", gitea.url]
        early = draft(rig, "create_issue", flags, GITEA_SERVER, env)
        assert "--param owner=VALUE --param repo=VALUE" in early.stderr, early.stdout
        flags += ["--param", "owner=acme", "--param", "repo=app"]

    done = draft(rig, "create_issue", flags, GITEA_SERVER, env)
    assert done.returncode == 0, done.stdout + done.stderr
    assert count() == before + 1
    written = (rig.folder / "runtime.json").read_text()
    assert gitea.read_token not in done.stdout + done.stderr + written
    readback = json.loads(written)["tools"]["create_issue"]["readback"]
    assert readback["url_template"] == template
    assert [*readback["expected_fields"]] == ["title", "body", "labels.*.name"]

    def create(changes, **arguments):
        return call(rig, GITEA_SERVER, env | changes, "create_issue", **arguments)

    assert create({}, title=" Login is broken ") == "pass"
    assert create({}, title="A", body="B", labels=["p1", "bug"]) == "pass"
    dropped = create({"GITEA_TOKEN": gitea.outsider_token}, title="A", labels=["bug"])
    assert dropped["mismatched_fields"] == ["labels.*.name"]
    assert create({"GITEA_PRETEND": "1"}, title="A")["reason_code"] == "record_missing"


@pytest.mark.parametrize("flags", [[], ["--read-tool", "read_graph"]])
def test_a_memory_draft_catches_an_entity_that_is_skipped_in_silence(rig, flags):
    server = [str(npm_bin("@modelcontextprotocol/server-memory@2026.8.31", "mcp-server-memory"))]
    env = {"MEMORY_FILE_PATH": str(rig.folder / "memory.jsonl")}
    done = draft(rig, "create_entities", flags, server, env)
    assert done.returncode == 0, done.stdout + done.stderr
    assert len((rig.folder / "memory.jsonl").read_text().splitlines()) == 2

    def create(*pairs):
        entities = [{"name": n, "entityType": "city", "observations": seen} for n, seen in pairs]
        return call(rig, server, env, "create_entities", entities=entities)

    assert create(("Oslo", ["cold"]), ("Lima", [])) == "pass"
    assert create(("Rome", ["old"]), ("Oslo", ["wet"]))["mismatched_fields"] == ["observations"]
