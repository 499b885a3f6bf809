"""Frames and orders of events that no well-behaved peer produces."""

import json

import pytest

from fourgate.core import Failed, Passed, Reason
from support.desk import Desk, call, cancel, reply, request, success
from support.rig import tool, verdict_in

MISSING = Failed(Reason.RECORD_MISSING)


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path).listed()


def nested(depth):
    return b"[" * depth + b"]" * depth


def test_a_failed_reply_of_any_depth_gets_its_notice_or_an_error(desk):
    for depth in range(790, 1000):
        desk.client(call(depth))
        desk.server(b'{"id":%d,"result":{"structuredContent":%s}}\n' % (depth, nested(depth - 2)))
        if desk.checks:
            desk.verdict(MISSING)
        assert (b"outcome_failed" if depth <= 800 else b"too deeply") in desk.to_client.pop()
    assert len(desk.reasons) == 210


@pytest.mark.parametrize("key", [b"id", b"method"])
def test_an_envelope_of_any_depth_does_not_raise(desk, key):
    for depth in range(790, 1000):
        frame = b'{"id":1,"method":"ping","%s":%s}' % (key, nested(depth))
        desk.client(frame + b"\n", b"[" + frame + b"]\n")
    assert len(desk.to_server) == 10 + 9


def test_a_number_past_the_range_of_a_float_is_still_json_after_a_notice(desk):
    desk.client(call(1))
    desk.server(b'{"id":1,"result":{"_meta":{"n":-1e999,"s":"\\" Infinity"}}}\n')
    desk.verdict(MISSING)
    result = json.loads(desk.to_client[0], parse_constant=pytest.fail)["result"]
    assert result["_meta"] == {"n": float("-inf"), "s": '" Infinity'}


def test_a_ttl_past_the_range_of_a_float_is_the_shortest(tmp_path):
    desk = Desk(tmp_path).listed(ttlMs=-(10**400))
    desk.client(call(1))
    assert desk.sent == [call(1)]


def test_a_record_that_the_server_prints_is_not_taken_for_a_response(desk):
    desk.client(call(5))
    desk.server({"id": 5, "title": "A"}, success(5))
    desk.verdict(Passed())
    assert (desk.heard, desk.reasons) == ([success(5)], ["postcondition_satisfied"])


def test_a_late_reply_to_a_cancelled_call_is_no_evidence_for_the_next_under_its_id(desk):
    desk.client(call(1), cancel(1), call(1))
    desk.server(success(1))
    assert (desk.checks, desk.reasons) == ([], ["call_cancelled", "request_id_reused"])


def test_a_message_cannot_hide_between_carriage_returns(desk):
    """Many line readers end a line at a lone CR, which JSON takes for white space."""
    hidden = json.dumps(reply(1, {"tools": [tool("new")]})).encode()
    frame = b'{"method":"notifications/x","params":\r ' + hidden + b"\r}\r\n"
    desk.client(request(1, "tools/list"))
    desk.server(frame)
    assert hidden not in [line.strip() for line in desk.to_client[0].splitlines()]
    assert desk.heard == [json.loads(frame)]


@pytest.mark.parametrize("side", ["client", "server"])
@pytest.mark.parametrize("start", [b"", b"[", b"Listening"])
def test_a_cut_message_is_not_quoted(desk, side, start):
    getattr(desk, side)(start + json.dumps(call(1, arguments={"k": "private"})).encode()[:-2])
    assert desk.warnings
    assert "private" not in desk.warnings[0]


def test_a_batch_does_not_wait_for_ever_for_a_list(tmp_path):
    desk = Desk(tmp_path)
    desk.client([request(1, "ping"), call(2)])
    desk.wait(11)
    assert desk.sent[-1] == [request(1, "ping")]
    desk.server([reply(1, {})])
    desk.wait(21)
    assert verdict_in(desk.heard[-1]["result"])["kind"] == "server_unavailable"


def test_an_unreadable_batch_of_requests_is_refused_to_its_sender(desk):
    desk.server(request(7, "roots/list"))
    desk.client(b'[{"id":1,"method":"ping","params":' + nested(5000) + b"}]\n")
    assert (desk.sent, desk.heard[-1]["id"]) == ([], None)
    assert "too deeply" in desk.heard[-1]["error"]["message"]


def test_a_retry_with_input_outlives_the_cancellation_of_the_request_before_it(tmp_path):
    desk = Desk(tmp_path, resources=["{title}"]).listed()
    desk.client(call(1), cancel(1))
    desk.server(reply(1, {"resultType": "input_required", "requestState": "x"}))
    retry = call(3, requestState="x")
    desk.client(call(2), retry)
    desk.wait(3)
    desk.server(success(2))
    desk.verdict(Passed())
    assert desk.sent[-1] == retry


def test_a_resource_of_a_million_steps_still_takes_its_turn(tmp_path):
    desk = Desk(tmp_path, resources=["{title}"]).listed()
    desk.client(call(1, arguments={"title": "a/" * 10**6}), call(2, arguments={"title": "a"}))
    assert [message["id"] for message in desk.sent] == [1]


def test_a_path_of_a_million_steps_is_not_resolved(tmp_path):
    readback = {"type": "file", "path": "{title}", "roots": [str(tmp_path)], "expect": "exists"}
    desk = Desk(tmp_path, resources=["{title}"], readback=readback).listed()
    desk.client(call(1, arguments={"title": "a/" * 4 * 10**6}))
    assert len(desk.sent) == 1


def test_a_call_cannot_hide_in_a_batch_within_a_batch(desk):
    desk.client([[call(1, "hidden")], request(2, "ping")])
    assert desk.sent == [[request(2, "ping")]]
