"""Retries of writes in doubt, with lists of frames: no process and no sleep."""

import json

import pytest

from fourgate.core import Failed, Passed, Reason, Unknown
from fourgate.core.records import HintRecord
from fourgate.proxy._relay.actions import RecallWrite, WriteStatus
from support.desk import Desk, call, cancel, reply, request, success
from support.rig import tool, verdict_in

MISSING = Failed(Reason.RECORD_MISSING)
TOOLS = [
    *(tool(), tool("send"), tool("get", description="Gets it.")),
    tool("put", annotations={"idempotentHint": True}),
]
BY_TITLE = {
    "extract": {"title": {"source": "arguments", "path": "title"}},
    "readback": {
        "type": "http",
        "url_template": "https://api.example.com/{title}",
        "expected_fields": {"title": "title"},
    },
}
SENT = {"content": [{"type": "text", "text": "Sent."}]}
TOOL_ERROR = {"content": [{"type": "text", "text": "timed out"}], "isError": True}


def desk_for(folder, mode="enforce", **keys):
    return Desk(folder, mode, **keys).listed(tools=TOOLS, ttlMs=300_000)


def sent(desk):
    return [message["id"] for message in desk.sent if message["method"] == "tools/call"]


def answer_to(desk, request_id):
    [result] = [m["result"] for m in desk.heard if m.get("id") == request_id]
    return result


def notice_to(desk, request_id):
    return verdict_in(answer_to(desk, request_id))["kind"]


def hints(desk):
    found = [record.hint for record in desk.records if isinstance(record, HintRecord)]
    return [hint for hint in found if hint != "uncontracted_write"]


@pytest.mark.parametrize("result_comes_first", [True, False])
def test_a_retry_is_answered_with_the_first_result_and_a_further_repeat_is_sent(
    tmp_path, result_comes_first
):
    desk = desk_for(tmp_path)
    desk.client(call(1, "send"), cancel(1))
    desk.wait(5)
    steps = [lambda: desk.server(reply(1, SENT)), lambda: desk.client(call(2, "send"))]
    for step in steps if result_comes_first else reversed(steps):
        step()
    assert (answer_to(desk, 2), sent(desk)) == (SENT, [1])
    desk.client(call(3, "send"))
    assert (sent(desk), hints(desk)) == ([1, 3], ["retry_answered"])


def test_a_retry_that_waits_for_the_first_result_holds_up_no_other_call(tmp_path):
    desk = desk_for(tmp_path)
    desk.client(call(1, "send"), cancel(1), call(2, "send"), call(3, "get"))
    assert (sent(desk), desk.heard) == ([1, 3], [])


def test_a_retry_that_is_cancelled_too_leaves_the_doubt_for_the_next(tmp_path):
    desk = desk_for(tmp_path)
    desk.client(call(1, "send"), cancel(1), call(2, "send"), cancel(2), call(3, "send"))
    desk.server(reply(1, SENT))
    assert (answer_to(desk, 3), sent(desk)) == (SENT, [1])


@pytest.mark.parametrize("server_says", [None, {"code": 0, "message": "Request cancelled"}])
def test_with_nothing_known_a_retry_is_warned_once_and_then_sent(tmp_path, server_says):
    desk = desk_for(tmp_path)
    desk.client(call(1, "send"), cancel(1), call(2, "send"))
    if server_says:
        desk.server({"jsonrpc": "2.0", "id": 1, "error": server_says})
    else:
        desk.wait(10)
    assert (notice_to(desk, 2), sent(desk)) == ("possible_duplicate", [1])
    desk.client(call(3, "send"))
    assert sent(desk) == [1, 3]


def test_a_result_that_comes_after_the_warning_still_answers_the_next_retry(tmp_path):
    desk = desk_for(tmp_path)
    desk.client(call(1, "send"), cancel(1), call(2, "send"))
    desk.wait(10)
    desk.server(reply(1, SENT))
    desk.client(call(3, "send"))
    assert (answer_to(desk, 3), sent(desk)) == (SENT, [1])


def test_a_repeat_that_may_undo_a_later_write_is_never_silently_dropped(tmp_path):
    desk = desk_for(tmp_path)
    desk.client(call(1, "send", {"theme": "dark"}), cancel(1), call(2, "send", {"theme": "light"}))
    desk.server(reply(1, SENT), reply(2, SENT))
    desk.client(call(3, "send", {"theme": "dark"}), call(4, "send", {"theme": "dark"}))
    assert notice_to(desk, 3) == "possible_duplicate"
    assert answer_to(desk, 3)["content"][1:] == SENT["content"]
    assert sent(desk) == [1, 2, 4]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (call(1, "get"), call(2, "get")),
        (call(1, "put"), call(2, "put")),
        (call(1, "send", {"to": "a"}), call(2, "send", {"to": "b"})),
        (call(1, "send", {"n": 1}), call(2, "send", {"n": True})),
    ],
)
def test_reads_idempotent_tools_and_other_arguments_are_no_retries(tmp_path, first, second):
    desk = desk_for(tmp_path)
    desk.client(first, cancel(1), second)
    assert sent(desk) == [1, 2]


def test_the_order_of_the_arguments_does_not_matter(tmp_path):
    desk = desk_for(tmp_path)
    desk.client(call(1, "send", {"a": 1, "b": 2}), cancel(1), call(2, "send", {"b": 2, "a": 1}))
    assert sent(desk) == [1]


@pytest.mark.parametrize("result", [SENT, TOOL_ERROR])
def test_a_repeat_after_a_result_that_the_client_got_is_deliberate(tmp_path, result):
    desk = desk_for(tmp_path)
    desk.client(call(1, "send"))
    desk.server(reply(1, result))
    desk.client(cancel(1), call(2, "send"))
    assert sent(desk) == [1, 2]


def test_a_twin_that_was_sent_before_the_client_gave_up_is_no_retry(tmp_path):
    desk = desk_for(tmp_path, resources=["all"])
    desk.client(call(1), call(2), cancel(1))
    desk.wait(2)
    assert sent(desk) == [1, 2]


def test_a_doubt_lasts_ten_minutes(tmp_path):
    desk = desk_for(tmp_path)
    desk.client(call(1, "send"), cancel(1))
    desk.wait(601)
    desk.remembered.clear()
    desk.client(call(2, "send"))
    desk.list_tools(TOOLS)
    assert sent(desk) == [1, 2]


@pytest.mark.parametrize(
    ("found", "notice"),
    [
        (Passed(), "already_written"),
        (MISSING, None),
        (Unknown(Reason.READBACK_TIMEOUT), "possible_duplicate"),
    ],
)
def test_a_contract_decides_on_the_retry_of_another_guards_write(tmp_path, found, notice):
    desk = desk_for(tmp_path, **BY_TITLE)
    desk.remembered["create", repr({"title": "A"})] = WriteStatus.IN_DOUBT
    desk.client(call(1), call(2, "get"))
    assert (sent(desk), desk.checks[0].response) == ([], None)
    desk.verdict(found)
    assert sent(desk) == ([2] if notice else [1, 2])
    assert [verdict_in(message["result"])["kind"] for message in desk.heard] == [notice] * bool(
        notice
    )
    assert desk.reasons == []


def test_a_reply_that_the_client_gave_up_on_during_its_check_answers_the_retry(tmp_path):
    desk = desk_for(tmp_path)
    desk.client(call(1))
    desk.server(success(1))
    desk.client(cancel(1), call(2))
    desk.verdict(MISSING)
    assert (notice_to(desk, 2), sent(desk)) == ("outcome_failed", [1])
    assert desk.reasons == ["record_missing"]


@pytest.mark.parametrize(
    "error", [{"result": TOOL_ERROR}, {"error": {"code": -32603, "message": "timed out"}}]
)
def test_an_error_for_a_write_that_landed_says_so_and_its_retries_are_not_sent(tmp_path, error):
    desk = desk_for(tmp_path, **BY_TITLE)
    desk.client(call(1))
    desk.server({"jsonrpc": "2.0", "id": 1, **error})
    desk.verdict(Passed())
    assert all(word in json.dumps(desk.heard[0]) for word in ("already_written", "timed out"))
    for retry in (2, 3):
        desk.client(call(retry))
        desk.verdict(Passed())
        assert notice_to(desk, retry) == "already_written"
    assert (sent(desk), desk.reasons) == ([1], ["not_success_result"])


def test_a_real_error_passes_unchanged_and_its_retry_is_sent(tmp_path):
    desk = desk_for(tmp_path, **BY_TITLE)
    desk.client(call(1))
    desk.server(reply(1, TOOL_ERROR))
    desk.verdict(MISSING)
    desk.client(call(2))
    assert (desk.heard, sent(desk)) == ([reply(1, TOOL_ERROR)], [1, 2])


def test_in_shadow_every_retry_is_sent_and_only_the_log_hears_of_it(tmp_path):
    desk = desk_for(tmp_path, "shadow", **BY_TITLE)
    desk.client(call(1, "send"), cancel(1), call(2, "send"), call(3))
    desk.server(reply(3, TOOL_ERROR))
    desk.verdict(Passed())
    assert (sent(desk), desk.heard) == ([1, 2, 3], [reply(3, TOOL_ERROR)])
    assert hints(desk) == ["possible_duplicate", "already_written"]


def test_a_write_is_on_record_before_it_is_sent_and_off_it_once_answered(tmp_path):
    desk = desk_for(tmp_path)
    desk.slow = RecallWrite
    batch = json.dumps([call(1, "send"), call(2, "get")]).encode() + b" \n"
    desk.client(batch, request(3, "ping"))
    assert desk.sent == [request(3, "ping")]
    desk.catch_up()
    assert (desk.to_server[1:], [*desk.remembered.values()]) == ([batch], [WriteStatus.UNDER_WAY])
    desk.server(reply(1, SENT))
    assert [*desk.remembered.values()] == [None]


def test_a_write_that_is_withdrawn_unsent_leaves_no_doubt(tmp_path):
    desk = desk_for(tmp_path)
    desk.slow = RecallWrite
    desk.client(call(1, "send"), cancel(1))
    desk.catch_up()
    assert (sent(desk), [*desk.remembered.values()]) == ([], [None])


def test_a_repeat_is_not_answered_from_memory_while_a_write_ahead_of_it_is_unsent(tmp_path):
    exists = {"type": "http", "url_template": "https://api.example.com/{title}", "expect": "exists"}
    desk = desk_for(tmp_path, readback=exists, before={})
    desk.client(call(1, "send"), cancel(1))
    desk.server(reply(1, SENT))
    desk.client(call(2), call(3, "send"))
    desk.verdict([MISSING])
    assert (sent(desk), notice_to(desk, 3)) == ([1, 2], "possible_duplicate")


def test_a_write_that_comes_after_a_waiting_retry_does_not_cost_it_the_first_result(tmp_path):
    desk = desk_for(tmp_path)
    desk.client(call(1, "send"), cancel(1), call(2, "send"), call(3, "send", {"to": "b"}))
    desk.server(reply(1, SENT))
    assert (sent(desk), answer_to(desk, 2)) == ([1, 3], SENT)


def test_of_two_repeats_at_once_the_second_is_sent_and_keeps_its_place(tmp_path):
    desk = desk_for(tmp_path)
    desk.client(call(1, "send"), cancel(1), call(2, "send"), call(3, "send"), call(4, "get"))
    desk.server(reply(1, SENT))
    assert (sent(desk), answer_to(desk, 2)) == ([1, 3, 4], SENT)


def test_a_repeat_is_sent_although_the_state_folder_still_had_the_settled_doubt(tmp_path):
    desk = desk_for(tmp_path)
    desk.client(call(1, "send"), cancel(1))
    desk.server(reply(1, SENT))
    desk.slow = RecallWrite
    desk.client(call(2, "send"), call(3, "send"))
    desk.remembered = ReadOnly(desk.remembered)
    desk.catch_up()
    assert (sent(desk), answer_to(desk, 2)) == ([1, 3], SENT)


class ReadOnly(dict):
    def __setitem__(self, key, value):
        pass


def test_an_error_that_the_cancellation_may_have_caused_does_not_answer_the_retry(tmp_path):
    desk = desk_for(tmp_path, **BY_TITLE)
    desk.client(call(1), cancel(1))
    desk.server(reply(1, TOOL_ERROR))
    desk.verdict(MISSING)
    desk.client(call(2))
    desk.verdict(MISSING)
    desk.client(call(3, "send"), cancel(3), call(4, "send"))
    desk.server(reply(3, TOOL_ERROR))
    assert (sent(desk), notice_to(desk, 4)) == ([1, 2, 3], "possible_duplicate")
    assert answer_to(desk, 4)["content"][1:] == TOOL_ERROR["content"]


def test_a_retry_that_waits_while_an_error_proves_to_have_landed_is_not_sent(tmp_path):
    desk = desk_for(tmp_path, **BY_TITLE)
    desk.client(call(1), cancel(1), call(2))
    desk.server(reply(1, TOOL_ERROR))
    desk.verdict(Passed())
    desk.verdict(Passed())
    assert (sent(desk), notice_to(desk, 2)) == ([1], "already_written")


def test_a_doubt_that_another_guard_has_settled_withholds_nothing_here(tmp_path):
    desk = desk_for(tmp_path, **BY_TITLE)
    desk.remembered["create", repr({"title": "A"})] = WriteStatus.IN_DOUBT
    desk.client(call(1))
    desk.verdict(Passed())
    desk.remembered.clear()
    desk.client(call(2))
    assert (notice_to(desk, 1), sent(desk)) == ("already_written", [2])


def test_a_batch_behind_a_waiting_call_does_not_hold_up_its_other_messages(tmp_path):
    desk = desk_for(tmp_path, **BY_TITLE)
    desk.remembered["create", repr({"title": "A"})] = WriteStatus.IN_DOUBT
    desk.client(call(1), [call(2, "get"), request(3, "ping")])
    assert desk.sent == [[request(3, "ping")]]
