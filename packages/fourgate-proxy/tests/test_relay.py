"""The relay's logic, with lists of frames: no process and no sleep."""

import json

import pytest

from fourgate.core import Failed, Passed, Reason
from support.desk import Desk, call, reply, request, success
from support.rig import STATELESS, tool, verdict_in

MISSING = Failed(Reason.RECORD_MISSING)


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path).listed()


def test_a_protected_reply_waits_for_its_verdict_and_passes_unchanged(desk):
    desk.client(call(1))
    frame = b'{ "id":1,"result":{"content":[]} }\r\n'
    desk.server(frame)
    assert desk.to_client == []
    desk.verdict(Passed())
    assert desk.to_client == [frame]
    assert desk.reasons == ["postcondition_satisfied"]


def test_1_and_quoted_1_are_different_requests(desk):
    desk.client(call(1), request("1", "ping"))
    desk.server(reply("1", {}))
    assert (desk.checks, desk.heard) == ([], [reply("1", {})])
    desk.server(success(1))
    assert len(desk.checks) == 1


@pytest.mark.parametrize(("sent", "echoed"), [(1, "1"), ("1", 1), (1, 1.0)])
def test_a_response_in_the_other_spelling_is_still_checked(desk, sent, echoed):
    desk.client(call(sent))
    desk.server(success(echoed))
    desk.verdict(MISSING)
    assert verdict_in(desk.heard[0]["result"])


@pytest.mark.parametrize("stray", [2, True, None, " 1", [1]])
def test_a_response_that_matches_nothing_is_not_forwarded(desk, stray):
    desk.client(call(1))
    desk.server(success(stray))
    assert (desk.heard, desk.checks) == ([], [])
    assert "matches no request" in desk.warnings[0]


def test_an_error_without_an_id_is_forwarded(desk):
    error = {"jsonrpc": "2.0", "id": None, "error": {"code": -32600, "message": "Invalid"}}
    desk.server(error)
    assert desk.heard == [error]


def test_a_server_request_that_reuses_a_pending_id_is_not_its_response(desk):
    desk.client(call(1))
    desk.server(request(1, "roots/list"))
    desk.client(reply(1, {"roots": []}))
    assert desk.heard == [request(1, "roots/list")]
    assert desk.sent == [call(1), reply(1, {"roots": []})]
    assert desk.checks == []
    desk.server(success(1))
    desk.verdict(MISSING)
    assert desk.reasons == ["record_missing"]


def test_a_result_cannot_slip_by_dressed_as_a_request(desk):
    desk.client(call(1))
    desk.server(success(1) | {"method": "ping"})
    assert (desk.heard, len(desk.checks)) == ([], 1)


def test_two_calls_under_one_id_are_both_unknown_and_both_answered(desk):
    desk.client(call(1), call(1))
    desk.server(success(1), success(1))
    assert desk.reasons == ["request_id_reused"] * 2
    assert desk.heard == [success(1)] * 2


def test_a_call_sent_as_a_notification_is_gated_and_recorded(desk):
    silent, unknown = ({k: v for k, v in call(0, n).items() if k != "id"} for n in ("create", "x"))
    desk.client(silent, unknown)
    desk.list_tools()
    assert [m for m in desk.sent if m["method"] == "tools/call"] == [silent]
    assert (desk.reasons, desk.heard) == (["no_response"], [])


def test_a_result_that_follows_a_cancellation_is_still_checked(desk):
    desk.client(call(1), {"method": "notifications/cancelled", "params": {"requestId": 1}})
    desk.server(success(1))
    desk.wait(10)
    desk.verdict(MISSING)
    assert desk.reasons == ["record_missing"]


def test_a_call_cancelled_before_it_is_sent_never_reaches_the_server(tmp_path):
    desk = Desk(tmp_path)
    desk.client(call(1), {"method": "notifications/cancelled", "params": {"requestId": 1}})
    desk.list_tools()
    assert [m["method"] for m in desk.sent] == ["tools/list", "notifications/cancelled"]
    assert desk.reasons == []


def test_an_untouched_batch_passes_byte_for_byte(desk):
    asked = json.dumps([call(1), request(2, "ping")], indent=None).encode() + b" \n"
    answered = json.dumps([reply(2, {}), success(1)]).encode() + b"\r\n"
    desk.client(asked)
    desk.server(answered)
    desk.verdict(Passed())
    assert (desk.to_server, desk.to_client) == ([asked], [answered])


def test_a_fail_in_a_batch_changes_that_member_only(desk):
    desk.client([call(1), request(2, "ping")])
    sibling = b'{"id" : 2,"result":{"n":1.50,"s":"\xff ] ,"}}'
    desk.server(b"[ " + sibling + b" , " + json.dumps(success(1)).encode() + b" ]\n")
    desk.verdict(MISSING)
    assert sibling in desk.to_client[0]
    assert verdict_in(desk.heard[0][1]["result"])


def test_a_held_call_is_taken_out_of_its_batch(desk):
    desk.client([call(1, "hidden"), request(2, "ping")])
    desk.list_tools()
    assert desk.sent[-1] == [request(2, "ping")]
    assert verdict_in(desk.heard[0][0]["result"])["kind"] == "contract_drift"


def test_input_required_is_followed_to_one_outcome(desk):
    asks = {"resultType": "input_required", "requestState": "x"}
    desk.client(call(1, _meta=STATELESS))
    desk.server(reply(1, asks))
    assert (desk.heard, desk.reasons) == ([reply(1, asks)], [])
    desk.client(call(2, _meta=STATELESS, requestState="x", inputResponses={}))
    desk.server(success(2, resultType="complete"))
    desk.verdict(MISSING)
    desk.end()
    assert desk.reasons == ["record_missing"]
    assert desk.heard[1]["result"]["resultType"] == "complete"


@pytest.mark.parametrize(
    "handle",
    [{"resultType": "input_required", "requestState": "x"}, {"resultType": "task", "taskId": "t"}],
)
def test_a_call_that_is_never_followed_up_gets_its_record_at_the_end(desk, handle):
    desk.client(call(1))
    desk.server(reply(1, handle))
    desk.end()
    assert desk.reasons == ["call_unfinished"]


def test_a_handshake_task_is_judged_by_its_result_each_time_it_is_fetched(desk):
    desk.client(call(1, task={}))
    desk.server(reply(1, {"task": {"taskId": "t", "status": "working"}}))
    desk.client(request(2, "tasks/get", taskId="t"), request(3, "tasks/result", taskId="t"))
    desk.server(reply(2, {"taskId": "t", "status": "completed"}), success(3))
    desk.verdict(MISSING)
    desk.client(request(4, "tasks/result", taskId="t"))
    desk.server(success(4))
    desk.end()
    assert [bool(verdict_in(m["result"])) for m in desk.heard] == [False, False, True, True]
    assert desk.reasons == ["record_missing"]


def test_a_stateless_task_is_judged_whether_polled_or_notified(desk):
    done = {"taskId": "t", "status": "completed", "result": success(0)["result"]}
    desk.client(call(1, _meta=STATELESS))
    desk.server(reply(1, {"resultType": "task", "taskId": "t", "status": "working"}))
    desk.client(request(2, "tasks/get", taskId="t"))
    desk.server({"method": "notifications/tasks", "params": done}, reply(2, done))
    assert desk.checks[0].response["result"] == done["result"]
    desk.verdict(MISSING)
    assert verdict_in(desk.heard[1]["params"]["result"])
    assert verdict_in(desk.heard[2]["result"]["result"])
    assert (desk.reasons, desk.checks) == (["record_missing"], [])


@pytest.mark.parametrize(
    ("status", "reason"), [("failed", "not_success_result"), ("cancelled", "call_cancelled")]
)
def test_a_task_that_ends_badly_is_unknown(desk, status, reason):
    desk.client(call(1))
    desk.server(reply(1, {"resultType": "task", "taskId": "t", "status": status}))
    assert desk.reasons == [reason]


def test_structured_content_is_not_repeated_when_a_block_holds_it(desk):
    desk.client(call(1))
    desk.server(success(1, content=[{"type": "text", "text": '{\n "id": "1"\n}'}]))
    desk.verdict(MISSING)
    assert len(desk.heard[0]["result"]["content"]) == 2


@pytest.mark.parametrize("odd", [b'"\xff\xfe"', b"NaN", b'"\\ud800"'])
def test_a_frame_that_only_a_lenient_parser_reads_is_still_inspected(desk, odd):
    desk.client(call(1))
    desk.server(b'\xef\xbb\xbf{"id":1,"result":{"content":[],"x":' + odd + b"}}\n")
    desk.verdict(MISSING)
    assert verdict_in(desk.heard[0]["result"])


def test_a_flood_of_writes_waits_for_checks_but_other_traffic_does_not(desk):
    desk.client(*(call(n) for n in range(100)), request("p", "ping"))
    assert len(desk.sent) == 64 + 1
    desk.server(success(0))
    desk.verdict(Passed())
    assert desk.sent[-1] == call(64)


def test_calls_that_the_server_sits_on_do_not_hold_up_later_ones(desk):
    desk.client(*(call(n) for n in range(100)))
    desk.wait(1)
    assert desk.sent == [call(n) for n in range(100)]


def test_the_list_is_not_fetched_on_every_call_whatever_its_ttl(tmp_path):
    desk = Desk(tmp_path).listed(ttlMs=0)
    desk.client(call(1), call(2))
    desk.wait(1.5)
    desk.client(call(3))
    assert [m["method"] for m in desk.sent] == ["tools/call", "tools/call", "tools/list"]


def test_a_list_overtaken_by_a_change_is_fetched_again(tmp_path):
    desk = Desk(tmp_path)
    desk.client(call(1))
    desk.server({"method": "notifications/tools/list_changed"})
    desk.list_tools()
    assert [m["method"] for m in desk.sent] == ["tools/list", "tools/list"]


def test_a_list_that_never_ends_or_never_comes_holds_the_call(tmp_path):
    desk = Desk(tmp_path)
    desk.client(call(1))
    desk.list_tools([tool()], nextCursor="again")
    desk.list_tools([], nextCursor="again")
    desk.client(call(2))
    desk.wait(31)
    assert [verdict_in(m["result"])["kind"] for m in desk.heard] == ["server_unavailable"] * 2
    assert all(message["method"] == "tools/list" for message in desk.sent)


def test_a_busy_server_is_given_time_to_list(desk):
    desk.client(call(1))
    desk.wait(31)
    desk.client(call(2))
    desk.wait(60)
    desk.list_tools()
    assert desk.sent[-1] == call(2)
