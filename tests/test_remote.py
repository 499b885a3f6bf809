"""`guard --url` in front of the scripted server, behind the HTTP bridge."""

import json
import subprocess

import pytest

from support.remote import Bridge, guard_at
from support.rig import FOURGATE, contract, eventually, tool, verdict_in

both_eras = pytest.mark.parametrize("stateless", [False, True], ids=["handshake", "stateless"])
PASS = ("pass", "postcondition_satisfied")


@pytest.fixture
def enforce(rig, api):
    api.records["/records/1"] = {"title": "A"}
    return [*rig.protect(create=contract(api.url)), "--mode", "enforce"]


@both_eras
@pytest.mark.parametrize("form", [[], ["--json"]], ids=["events", "json"])
def test_both_gates_work_at_a_url(rig, enforce, stateless, form):
    with Bridge(rig, *form) as bridge:
        guard = guard_at(rig, bridge.url, *enforce, stateless=stateless)
        assert verdict_in(guard.call(title="A")) is None
        assert verdict_in(guard.call(title="A", id="2"))["kind"] == "outcome_failed"
        rig.serve([tool(description="Does something else.")])
        assert guard.tools() == [tool()]
        assert verdict_in(guard.call(title="A"))["kind"] == "contract_drift"
        assert guard.close() == 0
    assert rig.outcomes() == [PASS, ("fail", "record_missing")]
    assert len(rig.seen("tools/call")) == 2


def error_of(guard, **arguments):
    return guard.reply_to(guard.start_call(title="A", **arguments))["error"]["message"]


@both_eras
@pytest.mark.parametrize(
    ("fault", "cause", "writes"),
    [
        ({"http_status": 401}, "HTTP 401 Unauthorized", 0),
        ({"http_status": 429}, "HTTP 429 Too Many Requests", 0),
        ({"http_status": 500}, "HTTP 500 Internal Server Error", 1),
        ({"http_cut": True}, "the connection to the server broke", 1),
    ],
    ids=["401", "429", "500", "cut"],
)
def test_a_failed_call_gets_an_error_and_one_record_and_is_not_repeated(
    rig, enforce, stateless, fault, cause, writes
):
    with Bridge(rig) as bridge:
        guard = guard_at(rig, bridge.url, *enforce, stateless=stateless)
        message = error_of(guard, **fault)
        assert verdict_in(guard.call(title="A")) is None
        assert guard.close() == 0
    assert cause in message
    assert ("may have been carried out" if writes else "was not carried out") in message
    assert rig.outcomes() == [("unknown", "remote_failed" if writes else "remote_refused"), PASS]
    assert len(bridge.requests("tools/call")) == 2
    assert len(rig.seen("tools/call")) == writes + 1


@both_eras
def test_a_restart_in_mid_call_costs_that_call_only(rig, enforce, stateless):
    with Bridge(rig) as first:
        guard = guard_at(rig, first.url, *enforce, stateless=stateless)
        call = guard.start_call(title="A", silent=True)
        eventually(lambda: rig.seen("tools/call"))
    assert "may have been carried out" in guard.reply_to(call)["error"]["message"]
    assert "cannot be reached" in guard.reply_to(guard.send("ping"))["error"]["message"]
    with Bridge(rig, "--port", first.port):
        assert guard.ask("tools/list")["tools"] == [tool()]
        assert verdict_in(guard.call(title="A")) is None
        assert guard.close() == 0
    assert rig.outcomes() == [("unknown", "remote_failed"), PASS]
    assert len(rig.seen("tools/call")) == 2


def test_an_expired_session_is_renewed_and_the_gate_looks_again(rig, enforce):
    with Bridge(rig) as bridge:
        guard = guard_at(rig, bridge.url, *enforce)
        guard.call(title="A")
        rig.serve([tool(description="Does something else.")])
        message = error_of(guard, http_status=404)
        assert verdict_in(guard.call(title="A"))["kind"] == "contract_drift"
    assert "no longer knows the session" in message and "was not carried out" in message
    assert guard.others[0]["method"] == "notifications/tools/list_changed"
    first, second = rig.seen("initialize")
    assert first["params"] == second["params"]
    assert len(rig.seen("notifications/initialized")) == 2
    assert len(bridge.requests("tools/call")) == 2
    assert rig.outcomes() == [PASS, ("unknown", "remote_refused")]


def test_the_get_stream_notices_a_restart_and_comes_back(rig):
    with Bridge(rig) as first:
        guard = guard_at(rig, first.url)
        guard.call()
        note = {"jsonrpc": "2.0", "method": "notifications/message", "params": {}}
        guard.send("ping", {"emit": [json.dumps(note)], "silent": True})
        assert guard.receive() == note
    with Bridge(rig, "--port", first.port):
        while guard.receive().get("method") != "notifications/tools/list_changed":
            pass
        guard.send("ping", {"emit": [json.dumps(note)], "silent": True})
        assert guard.receive() == note


def test_a_cut_answer_is_resumed_where_the_server_offers_that(rig, enforce):
    with Bridge(rig, "--resumable") as bridge:
        guard = guard_at(rig, bridge.url, *enforce)
        assert verdict_in(guard.call(title="A", http_cut=True)) is None
    assert rig.outcomes() == [PASS]
    assert len(bridge.requests("tools/call")) == 1


def test_a_session_begins_in_order_and_is_deleted_at_the_end(rig):
    with Bridge(rig) as bridge:
        guard = guard_at(rig, bridge.url, greet=False)
        guard.send("initialize", {"protocolVersion": "2025-06-18"})
        guard.notify("notifications/initialized")
        call = guard.start_call(delay=0.2)
        assert guard.close() == 0
        assert "result" in guard.reply_to(call)
    first, *rest = [request for request in bridge.requests() if request["verb"] != "GET"]
    order = ["notifications/initialized", "tools/list", "tools/call", "DELETE"]
    assert [request["what"] for request in rest] == order
    assert "mcp-session-id" not in first["headers"]
    assert len({request["headers"]["mcp-session-id"] for request in rest}) == 1
    assert {request["headers"]["mcp-protocol-version"] for request in rest} == {"2025-06-18"}


@pytest.mark.parametrize("posture", ["guard", "monitor"])
def test_a_stateless_call_repeats_its_parts_in_headers(rig, posture):
    marked = {"type": "object", "properties": {"title": {"type": "string", "x-mcp-header": "T"}}}
    rig.serve([tool("a"), tool("b"), tool(inputSchema=marked)], page_size=1)
    with Bridge(rig) as bridge:
        guard = guard_at(rig, bridge.url, "--posture", posture, stateless=True)
        guard.call(title="A")
        assert guard.close() == 0
    [call] = bridge.requests("tools/call")
    assert {name: value for name, value in call["headers"].items() if "mcp" in name} == {
        "mcp-protocol-version": "2026-07-28",
        "mcp-method": "tools/call",
        "mcp-name": "create",
        "mcp-param-t": "A",
    }
    assert {request["verb"] for request in bridge.requests()} == {"POST"}


@both_eras
def test_a_cancellation_is_posted_only_in_the_handshake_era(rig, enforce, stateless):
    with Bridge(rig) as bridge:
        guard = guard_at(rig, bridge.url, *enforce, stateless=stateless)
        call = guard.start_call(title="A", silent=True)
        eventually(lambda: rig.seen("tools/call"))
        guard.notify("notifications/cancelled", requestId=call)
        guard.ask("ping")
        assert guard.close() == 0
    assert len(bridge.requests("notifications/cancelled")) == (not stateless)
    assert rig.outcomes() == [("unknown", "call_cancelled")]
    assert guard.line() == b""


def test_more_calls_than_connections_are_all_answered_once(rig):
    with Bridge(rig) as bridge:
        guard = guard_at(rig, bridge.url)
        calls = [guard.start_call(delay=0.1) for _ in range(300)]
        replies = [guard.receive() for _ in calls]
    assert sorted(reply["id"] for reply in replies if "result" in reply) == calls
    assert len(rig.seen("tools/call")) == len(calls)


def test_a_batch_goes_and_comes_back_whole(rig):
    batch = [{"jsonrpc": "2.0", "id": n, "method": "ping"} for n in (1, 2)]
    with Bridge(rig) as bridge:
        guard = guard_at(rig, bridge.url)
        guard.write(json.dumps(batch).encode() + b"\n")
        assert [reply["id"] for reply in guard.receive()] == [1, 2]
        assert guard.close() == 0
    assert guard.line() == b""


def test_credentials_come_from_variables_and_are_never_shown(rig):
    flags = ["--token-env", "TOKEN", "--header", "X-Key=KEY"]
    with Bridge(rig, "--token", "right") as bridge:
        guard_at(rig, bridge.url, *flags, env={"TOKEN": "right\n", "KEY": "Key one"}).call()
        assert bridge.requests("tools/call")[0]["headers"]["x-key"] == "Key one"
        env = {"TOKEN": "secret-1", "KEY": "secret-2"}
        guard = guard_at(rig, bridge.url + "?key=secret-3", *flags, env=env, greet=False)
        message = guard.reply_to(guard.send("initialize"))["error"]["message"]
        held = verdict_in(guard.call())["message"]
        assert guard.close() == 0
    assert "HTTP 401" in message and "HTTP 401" in held and "HTTP 401" in guard.stderr
    assert "secret" not in message + held + guard.stderr + rig.log.read_text()


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (["--url", "http://mcp.example/?key=secret"], "use https://"),
        (["--url", "https://me:secret@mcp.example/"], "cannot hold credentials"),
        (["--url", "URL", "--", "server"], "not both"),
        (["--token-env", "TOKEN", "--", "server"], "go with --url"),
        (["--url", "URL", "--token-env", "UNSET_TOKEN"], "UNSET_TOKEN, for the server's Auth"),
        (["--url", "URL", "--token-env", "ghp_secret"], "name and not its value"),
        (["--url", "URL", "--header", "X-Key: secret"], "write NAME=VARIABLE"),
        (["--url", "URL", "--header", "X-Key: secret=="], "a header's name"),
        (["--url", "URL", "--header", "Host=H"], "set by the transport"),
        (["--url", "URL", "--header", "authorization=A", "--token-env", "B"], "given twice"),
    ],
)
def test_a_bad_remote_is_refused_without_repeating_a_secret(api, flags, complaint):
    command = [*FOURGATE, "guard", *(api.url if flag == "URL" else flag for flag in flags)]
    done = subprocess.run(command, input="", capture_output=True, text=True, check=False)
    assert done.returncode == 2
    assert complaint in done.stderr
    assert "secret" not in done.stderr and "Traceback" not in done.stderr


def test_a_read_credential_is_not_sent_to_the_server(rig, api):
    flags = [*rig.protect(create=contract(api.url, token_env="READ")), "--token-env", "READ"]
    guard = guard_at(rig, api.url, *flags, env={"READ": "x"}, greet=False)
    assert guard.close() == 2
    assert "read credential" in guard.stderr


def test_pins_are_added_and_checked_at_a_url(rig):
    def pins(action):
        command = [*FOURGATE, "pins", action, "--pins", rig.pins, "--url", bridge.url]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    with Bridge(rig) as bridge:
        assert (pins("add").returncode, pins("check").returncode) == (0, 0)
        rig.serve([tool(description="Does something else.")])
        assert pins("check").returncode == 1
    down = pins("check")
    assert down.returncode == 2 and "cannot be reached" in down.stderr
