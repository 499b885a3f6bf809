"""The operator's commands, for a server at a URL."""

import json

import pytest

from fourgate.core import ConfigError
from fourgate.scan import load_scan
from support.commands import case, fourgate, scan, scan_file, verdicts
from support.remote import Bridge


def http_scan(folder, cases, **server):
    path = scan_file(folder, None, cases, transport="http", **server)
    document = json.loads(path.read_text())
    del document["server"]["command"]
    path.write_text(json.dumps(document))
    return path


def test_a_scan_reaches_a_url_and_shows_none_of_its_credentials(rig, api):
    api.records["/records/1"] = {"title": "A"}
    echo = {"content": [{"type": "text", "text": "first-value second-value"}], "isError": True}
    orders = [{}, {"id": "2"}, {"result": echo}, {"http_status": 500}, {}]
    with Bridge(rig, "--token", "first-value") as bridge:
        server = {"url": bridge.url, "token_env": "ONE", "headers": {"X-Team": "TWO"}}
        path = http_scan(rig.folder, [case(api.url, each) for each in orders], **server)
        done = scan(path, ONE="first-value", TWO="second-value")
    assert verdicts(done) == [
        "PASS postcondition_satisfied",
        "FAIL record_missing",
        "UNKNOWN not_success_result",
        "UNKNOWN remote_failed",
        "UNKNOWN not_run",
    ]
    assert [r["headers"]["x-team"] for r in bridge.requests("tools/call")] == ["second-value"] * 4
    assert "-value" not in done.stdout + done.stderr


@pytest.mark.parametrize(
    ("server", "message"),
    [
        ({}, "server.url: this key is required"),
        ({"url": "http://mcp.example/"}, "server: the server's URL: use https://"),
        ({"url": "https://mcp.example/", "headers": {"A": "b c"}}, "server.headers.A: should be"),
    ],
)
def test_a_fault_in_an_http_server_is_named_with_its_place(tmp_path, server, message):
    with pytest.raises(ConfigError, match=message):
        load_scan(http_scan(tmp_path, [case("https://api.example")], **server))


def test_preflight_and_doctor_reach_a_url(rig):
    with Bridge(rig, "--token", "right") as bridge:
        flags = ["--url", bridge.url, "--token-env", "ONE"]
        for command in ("preflight", "doctor"):
            assert fourgate(command, *flags, ONE="right").returncode == 0
            refused = fourgate(command, *flags, ONE="wrong")
            assert refused.returncode != 0 and "HTTP 401" in refused.stdout
