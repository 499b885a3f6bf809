"""Finding packs and their settings. The published servers are in tests/test_packs.py."""

import json
import subprocess

import pytest

from fourgate.core import ConfigError
from fourgate.verify import load_pack
from support.rig import FOURGATE, contract, tool, verdict_in


def readback_of(pack, name, launch, **environ):
    return load_pack(pack, launch, environ).of(name)[0].check


def test_packs_lists_each_with_what_it_was_run_against():
    listing = subprocess.run(
        [*FOURGATE, "packs"], capture_output=True, text=True, check=True
    ).stdout
    names = [line.split()[0] for line in listing.splitlines() if not line.startswith(" ")]
    assert names == ["filesystem", "git", "github", "memory", "notion", "sqlite"]
    assert listing.count("mock") >= 2


def test_settings_come_from_the_servers_own_command_line(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder in "abc":
        (tmp_path / folder).mkdir()
    launch = ["npm", "--prefix", "a", "exec", "server", "b", str(tmp_path / "gone"), "c"]
    assert readback_of("filesystem", "write_file", launch).roots == [
        str(tmp_path / f) for f in "bc"
    ]
    launch = ["uv", "--directory", "a", "run", "server", "--db-path=my.db"]
    assert readback_of("sqlite", "write_query", launch).command[-1] == str(tmp_path / "a/my.db")
    launch = ["env", f"MEMORY_FILE_PATH={tmp_path}/{{g}}", "server"]
    assert readback_of("memory", "create_entities", launch).roots == [str(tmp_path / "{g}")]


@pytest.mark.parametrize(
    ("host", "api"),
    [
        ("", "https://api.github.com"),
        ("https://acme.ghe.com", "https://api.acme.ghe.com"),
        ("git.example.com", "https://git.example.com/api/v3"),
    ],
)
def test_the_github_api_follows_the_servers_host(host, api):
    assert readback_of("github", "issue_write", ["server"], GITHUB_HOST=host).base_url == api


@pytest.mark.parametrize(
    ("pack", "launch", "environ", "error"),
    [
        ("memry", ["server"], {}, 'Did you mean "memory"'),
        ("memory", ["server"], {}, "Set MEMORY_FILE_PATH"),
        ("memory", ["server"], {"MEMORY_FILE_PATH": "graph.jsonl"}, "not an absolute path"),
        ("filesystem", ["docker", "run", "image", "/tmp"], {}, "same file system"),
    ],
)
def test_a_pack_that_would_look_in_the_wrong_place_is_refused(pack, launch, environ, error):
    with pytest.raises(ConfigError, match=error):
        load_pack(pack, launch, environ)


def test_a_separate_read_token_is_withheld_and_the_servers_own_is_not():
    own = {"GITHUB_PERSONAL_ACCESS_TOKEN": "w"}
    assert load_pack("github", [], own).credentials == set()
    assert load_pack("github", [], own | {"FOURGATE_GITHUB_TOKEN": "r"}).credentials == {
        "FOURGATE_GITHUB_TOKEN"
    }


def test_the_github_pack_catches_dropped_labels(rig, api):
    rig.serve([tool("issue_write")])
    env = {"GITHUB_HOST": api.url, "GITHUB_PERSONAL_ACCESS_TOKEN": "t"}
    guard = rig.start("--pack", "github", "--mode", "enforce", env=env)
    issue = {
        "title": "A",
        "body": None,
        "labels": [{"name": "Bug"}],
        "milestone": None,
        "state": "open",
    }
    api.records["/api/v3/repos/acme/app/issues/7"] = issue
    text = json.dumps({"id": "9001", "url": "https://github.com/acme/app/issues/7"})
    call = {"owner": "acme", "repo": "app", "result": {"content": [{"type": "text", "text": text}]}}
    create, update = (
        call | {"method": "create", "title": "A"},
        call | {"method": "update", "issue_number": 7},
    )
    assert (
        verdict_in(guard.call("issue_write", **create, labels=["bug"], body="", milestone=0))
        is None
    )
    dropped = verdict_in(guard.call("issue_write", **create, labels=["bug", "p1"], milestone=2))
    assert dropped["evidence"]["mismatched_fields"] == ["labels.*.name", "milestone.number"]
    assert verdict_in(guard.call("issue_write", **update, state="closed"))
    assert [status for status, _ in rig.outcomes()] == ["pass", "fail", "fail"]


def test_a_users_own_pack_is_found_by_name(rig, api):
    pack = {
        "pack_version": 1,
        "settings": {"api": {"env": ["MY_API"]}},
        "tools": {"create": contract("${api}")},
    }
    (rig.folder / "mine.json").write_text(json.dumps(pack), encoding="utf-16")
    guard = rig.start("--pack", "mine", env={"FOURGATE_PACKS": str(rig.folder), "MY_API": api.url})
    guard.call(title="A")
    guard.close()
    assert rig.outcomes() == [("fail", "record_missing")]
