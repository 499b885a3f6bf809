"""Overlapping writes, the state before a call and settle windows, with no process and no sleep."""

import random

import pytest

from fourgate.core import Failed, Passed, Reason
from fourgate.core.readbacks import Overlap
from fourgate.proxy._relay.actions import ReadBefore, Verify
from support.desk import Desk, call, cancel, reply, request, success
from support.rig import verdict_in

MISSING = Failed(Reason.RECORD_MISSING)
EXISTS = {"type": "http", "url_template": "https://api.example.com/{title}", "expect": "exists"}


def desk_for(folder, mode, **keys):
    return Desk(folder, mode, resources=["{title}"], **keys).listed()


def write(request_id, resource="a"):
    return call(request_id, arguments={"title": resource})


def sent(desk):
    return [m.get("id") for m in desk.sent if m["method"] in ("tools/call", "ping")]


def test_in_enforce_calls_on_one_resource_go_one_at_a_time_and_no_call_overtakes(tmp_path):
    desk = desk_for(tmp_path, "enforce")
    desk.client(
        write(1), write(2), write(3, "a/b"), write(4, "ab"), call(5, "read"), request(6, "ping")
    )
    assert sent(desk) == [1, 6]
    desk.server(success(1))
    assert sent(desk) == [1, 6]
    desk.verdict(Passed())
    assert sent(desk) == [1, 6, 2]
    desk.server(success(2))
    desk.verdict(Passed())
    assert sent(desk) == [1, 6, 2, 3, 4, 5]


def test_a_hung_call_does_not_block_the_queue_for_good(tmp_path):
    desk = desk_for(tmp_path, "enforce")
    desk.client(write(1), write(2))
    desk.wait(11)
    desk.server(success(2))
    assert desk.checks[0].context.overlap


def test_a_queued_call_that_is_cancelled_is_never_sent_and_has_no_record(tmp_path):
    desk = desk_for(tmp_path, "enforce")
    desk.client(write(1), write(2), write(3), cancel(2))
    desk.server(success(1))
    desk.verdict(Passed())
    desk.end()
    assert sent(desk) == [1, 3]
    assert desk.reasons == ["postcondition_satisfied", "no_response"]


def test_a_call_that_waits_for_input_gives_up_its_turn(tmp_path):
    desk = desk_for(tmp_path, "enforce")
    desk.client(write(1), write(2))
    desk.server(reply(1, {"resultType": "input_required", "requestState": "x"}))
    assert sent(desk) == [1, 2]
    desk.client(call(3, arguments={"title": "a"}, requestState="x"), cancel(3))
    assert desk.reasons == ["call_unfinished"]


def test_two_calls_of_one_batch_do_not_wait_for_each_other_for_ever(tmp_path):
    desk = desk_for(tmp_path, "enforce")
    desk.client([write(1), write(2)])
    desk.server(success(1))
    desk.verdict(Passed())
    assert desk.sent == [write(1), write(2)]


def test_in_shadow_overlapping_calls_are_judged_once_all_have_answered(tmp_path):
    desk = desk_for(tmp_path, "shadow")
    desk.client(write(1), write(2), write(3, "other"))
    desk.server(success(1), success(3))
    assert (sent(desk), len(desk.heard)) == ([1, 2, 3], 2)
    assert [check.context.overlap for check in desk.checks] == [Overlap.NONE]
    desk.server(success(2))
    assert [check.context.overlap for check in desk.checks] == [Overlap.NONE, *[Overlap.OTHERS] * 2]


def test_in_shadow_a_later_write_does_not_turn_an_earlier_one_into_a_fail(tmp_path):
    desk = desk_for(tmp_path, "shadow")
    desk.client(write(1))
    desk.server(success(1))
    desk.client(write(2))
    assert sent(desk) == [1]
    desk.wait(1)
    assert sent(desk) == [1, 2]
    desk.verdict(MISSING)
    assert desk.reasons == ["calls_overlapped"]


def test_the_state_is_read_before_the_call_and_calls_keep_their_order(tmp_path):
    desk = desk_for(tmp_path, "shadow", readback=EXISTS, before={})
    desk.client(write(1), write(2))
    assert [type(job) for job in desk.checks] == [ReadBefore] * 2
    desk.verdict([MISSING], index=1)
    assert sent(desk) == []
    desk.verdict([Passed()])
    desk.server(success(1), success(2))
    assert sent(desk) == [1, 2]
    assert [job.context.before for job in desk.checks] == [[Passed()], [MISSING]]


def test_with_a_settle_window_the_reply_goes_at_the_deadline_and_the_record_follows(tmp_path):
    desk = desk_for(tmp_path, "enforce", settle_ms=60_000)
    desk.client(write(1, "slow"), write(2, "quick"))
    desk.server(success(1), success(2))
    desk.verdict(MISSING, index=1)
    assert verdict_in(desk.heard[0]["result"])
    desk.wait(2)
    assert (desk.heard[1], len(desk.reasons)) == (success(1), 1)
    desk.wait(30)
    desk.verdict(MISSING)
    assert (len(desk.heard), desk.reasons) == (2, ["record_missing"] * 2)
    assert desk.records[-1].gate_ms == 2000


@pytest.mark.parametrize("mode", ["shadow", "enforce"])
@pytest.mark.parametrize("seed", range(15))
def test_in_any_order_of_events_each_sent_call_gets_one_record_and_one_reply(tmp_path, mode, seed):
    chance = random.Random(seed)
    desk = desk_for(tmp_path, mode, readback=EXISTS, before={})
    answered, cancelled, calls = set(), set(), 0

    def advance():
        open_calls = [n for n in sent(desk) if n not in answered]
        if desk.checks and chance.random() < 0.6:
            index = chance.randrange(len(desk.checks))
            desk.verdict(Passed() if isinstance(desk.checks[index], Verify) else [Passed()], index)
        elif open_calls:
            answered.add(n := chance.choice(open_calls))
            desk.server(success(n))
        return bool(desk.checks or set(sent(desk)) - answered or desk.relay.unsent_calls)

    for _ in range(120):
        roll = chance.random()
        if roll < 0.3:
            desk.client(write(calls := calls + 1, chance.choice(["a", "a/x", "a/y", "b"])))
        elif roll < 0.35 and calls:
            cancelled.add(n := chance.randint(1, calls))
            desk.client(cancel(n))
        elif roll < 0.4 and desk.now < 20:
            desk.wait(chance.choice([0.3, 1, 9]))
        else:
            advance()
    assert not all(advance() for _ in range(1000))
    assert set(range(1, calls + 1)) - cancelled <= answered
    assert sorted(m["id"] for m in desk.heard) == sorted(sent(desk))
    assert len(desk.reasons) == len(answered)
