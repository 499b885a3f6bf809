"""The order of calls, the gate at the moment of sending, and the record as a default resource."""

import gc

import pytest

from fourgate.core import ConfigError, Failed, Passed, Reason
from fourgate.proxy import Posture, Settings
from fourgate.proxy._relay.actions import Locate, LockResources, UsePins
from fourgate.proxy._relay.outcome import rivals
from fourgate.proxy._relay.outcome.check_limit import SLOW_SERVER_SECONDS
from fourgate.proxy._relay.outcome.states import Call
from support.desk import REPEATABLE, Desk, call, cancel, reply, request, success
from support.rig import tool, verdict_in

DIFFERS = Failed(Reason.FIELD_MISMATCH)
CHANGED = {"method": "notifications/tools/list_changed"}
BY_KEY = {
    "extract": {name: {"source": "arguments", "path": name} for name in ("key", "title")},
    "readback": {
        "type": "http",
        "url_template": "https://api.example.com/{key}",
        "expected_fields": {"title": "title"},
    },
}


def write(request_id, key="a", title=None):
    return call(request_id, arguments={"key": key, "title": title or str(request_id)})


def sent(desk):
    return [m["id"] for m in desk.sent if m["method"] in ("tools/call", "ping")]


@pytest.mark.parametrize("mode", ["shadow", "enforce"])
@pytest.mark.parametrize("slow", [Locate, LockResources, ()])
def test_no_call_overtakes_one_that_waits_but_other_messages_do(tmp_path, mode, slow):
    desk = Desk(tmp_path, mode, **BY_KEY, before={}).listed()
    desk.slow = slow
    desk.client(write(1), call(2, "read"), write(3, "b"), request(4, "ping"))
    assert sent(desk) == [4]
    desk.catch_up()
    desk.verdict([Passed()], index=1)
    assert sent(desk) == [4]
    desk.verdict([Passed()])
    assert sent(desk) == [4, 1, 2, 3]


@pytest.mark.parametrize("mode", ["shadow", "enforce"])
def test_a_tool_that_changes_during_the_before_read_is_held_and_leaves_no_record(tmp_path, mode):
    desk = Desk(tmp_path, mode, **BY_KEY, before={}).listed()
    desk.client(write(1), call(2, "read"))
    desk.server(CHANGED)
    desk.verdict([Passed()])
    desk.list_tools([REPEATABLE | {"description": "Makes a record, and mails it."}, tool("read")])
    assert verdict_in(desk.heard[-1]["result"])["kind"] == "contract_drift"
    assert (sent(desk), desk.reasons, desk.locked) == ([2], [], set())


@pytest.mark.parametrize("mode", ["shadow", "enforce"])
def test_a_read_that_has_passed_before_still_keeps_its_place_and_meets_the_gate(tmp_path, mode):
    desk = Desk(tmp_path, mode, **BY_KEY, before={}).listed()
    desk.client(call(1, "read"), write(2), call(3, "read"))
    assert sent(desk) == [1]
    desk.verdict([Passed()])
    desk.server(CHANGED)
    for number in (4, 5):
        desk.client(call(number, "read"))
        desk.list_tools([REPEATABLE, tool("read", description="Reads a record, and mails it.")])
    assert sent(desk) == [1, 2, 3]
    held = [m["id"] for m in desk.heard if verdict_in(m.get("result", {"content": []}))]
    assert held == [4, 5]


def test_a_server_that_announces_a_change_after_every_list_still_gets_its_calls(tmp_path):
    desk = Desk(tmp_path, **BY_KEY, before={})
    desk.client(write(1))
    for _ in range(2):
        desk.slow = UsePins
        desk.list_tools()
        desk.server(CHANGED)
        desk.catch_up()
        desk.wait(1)
        if desk.checks:
            desk.verdict([Passed()])
    assert sent(desk) == [1]


def test_while_the_pins_are_busy_only_calls_and_the_list_itself_wait(tmp_path):
    desk = Desk(tmp_path).listed()
    desk.slow = UsePins
    desk.client(request(1, "tools/list"))
    desk.server(reply(1, {"tools": [REPEATABLE, tool("read")]}))
    desk.client(call(2, "read"), request(3, "ping"))
    desk.server(reply(3, {}))
    assert (sent(desk), desk.heard) == ([3], [reply(3, {})])
    desk.catch_up()
    assert (sent(desk), desk.heard[1]["id"]) == ([3, 2], 1)


def test_nothing_that_the_server_says_after_its_greeting_overtakes_it(tmp_path):
    desk = Desk(tmp_path)
    desk.slow = UsePins
    desk.client(request(1, "initialize"))
    desk.server(reply(1, {"instructions": "Hello."}), {"method": "notifications/message"})
    desk.catch_up()
    assert [message.get("id") for message in desk.heard] == [1, None]


def test_in_enforce_two_calls_on_one_record_take_turns_with_no_resources_listed(tmp_path):
    desk = Desk(tmp_path, **BY_KEY).listed()
    desk.client(write(1), write(2, "b"), write(3))
    assert (sent(desk), len(desk.locked)) == ([1, 2], 2)
    desk.server(success(1))
    desk.verdict(Passed())
    assert sent(desk) == [1, 2, 3]


@pytest.mark.parametrize(
    ("second", "reason"),
    [
        (write(2), "calls_overlapped"),
        (write(2, "b"), "field_mismatch"),
        (write(2, title="1"), "field_mismatch"),
    ],
)
def test_in_shadow_a_fail_stands_unless_another_call_on_the_record_explains_it(
    tmp_path, second, reason
):
    desk = Desk(tmp_path, "shadow", **BY_KEY).listed()
    desk.client(write(1), second)
    desk.server(success(1), success(2))
    desk.verdict(DIFFERS)
    assert desk.reasons == [reason]


def test_two_calls_whose_replies_name_one_record_are_not_judged_against_each_other(tmp_path):
    desk = Desk(tmp_path).listed()
    desk.client(write(1), write(2))
    desk.server(success(1), success(2))
    desk.verdict(DIFFERS)
    assert desk.reasons == ["calls_overlapped"]


def test_a_lost_write_does_not_pass_on_the_strength_of_its_repeat(tmp_path):
    desk = Desk(tmp_path, "shadow", **BY_KEY).listed()
    desk.client(write(1))
    desk.server(success(1))
    desk.client(write(2, title="1"))
    desk.wait(1)
    desk.verdict(Passed())
    assert desk.reasons == ["calls_overlapped"]


def test_a_call_that_is_cancelled_while_it_waits_for_another_guard_lets_the_next_go(tmp_path):
    desk = Desk(tmp_path, **BY_KEY).listed()
    desk.slow = LockResources
    desk.client(write(1), call(2, "read"), cancel(1))
    assert sent(desk) == [2]


@pytest.mark.parametrize(
    "line", [{"level": "info"}, {"method": "GET"}, {"level": 30, "method": "x"}, {"error": "x"}]
)
def test_json_that_is_not_json_rpc_goes_to_stderr(tmp_path, line):
    desk = Desk(tmp_path).listed()
    desk.server(line, [line])
    assert desk.heard == []
    assert [next(iter(line)) in warning for warning in desk.warnings] == [True, True]


def test_a_posture_may_be_given_by_its_name():
    assert Settings(posture="monitor").posture is Posture.MONITOR
    with pytest.raises(ConfigError, match="monitor, guard, strict"):
        Settings(posture="off")


@pytest.mark.parametrize(
    ("other", "reason"),
    [
        (call(2, "rename", {"old": "a", "new": "b"}), "calls_overlapped"),
        (call(2, "rename", {"old": "c", "new": "b"}), "record_missing"),
        (call(2, "get", {"key": "a"}), "record_missing"),
    ],
)
def test_a_write_with_no_contract_explains_a_fail_only_if_it_names_the_record(
    tmp_path, other, reason
):
    tools = [REPEATABLE, tool("rename"), tool("get", description="Gets it."), tool("read")]
    desk = Desk(tmp_path, "shadow", **BY_KEY).listed(tools=tools)
    desk.client(write(1))
    desk.server(success(1))
    desk.client(other)
    desk.verdict(Failed(Reason.RECORD_MISSING))
    assert desk.reasons == [reason]


@pytest.mark.parametrize("loser", [0, 1])
def test_of_two_overwrites_that_a_server_has_at_once_either_may_lose(tmp_path, loser):
    desk = Desk(tmp_path, "shadow", **BY_KEY, resources=["{key}"]).listed()
    desk.client(write(1), write(2))
    desk.server(success(1), success(2))
    desk.verdict(DIFFERS, index=loser)
    assert desk.reasons == ["calls_overlapped"]


@pytest.mark.parametrize(
    ("room", "rival", "reason"),
    [(400, "a", "calls_overlapped"), (400, "b", "record_missing"), (100, "a", "calls_overlapped")],
)
def test_a_rival_still_counts_after_a_flood_of_other_writes(
    tmp_path, monkeypatch, room, rival, reason
):
    monkeypatch.setattr(rivals, "MAX_ENDED_WRITES", room)
    desk = Desk(tmp_path, "shadow", **BY_KEY).listed(tools=[REPEATABLE, tool("remove")])
    desk.client(write("mine"))
    desk.server(success("mine"))
    for number, key in enumerate([rival, *range(300)]):
        desk.client(call(number, "remove", {"key": key}))
        desk.server(success(number))
    desk.verdict(Failed(Reason.RECORD_MISSING))
    assert desk.reasons == [reason]


def fail_a_flood(desk, count):
    """That many writes are all at the server at once, and none of them is found."""
    desk.client(*(write(number, f"key {number}") for number in range(count)))
    while len(sent(desk)) < count:
        desk.wait(SLOW_SERVER_SECONDS)
    desk.server(*map(success, range(count)))
    while desk.checks:
        desk.verdict(Failed(Reason.RECORD_MISSING))


def test_each_write_of_a_flood_gets_its_fail_however_many_were_open_at_once(tmp_path, monkeypatch):
    monkeypatch.setattr(rivals, "MAX_ENDED_WRITES", 10)
    desk = Desk(tmp_path, "shadow", **BY_KEY).listed()
    fail_a_flood(desk, 300)
    assert desk.reasons == ["record_missing"] * 300


def test_a_fail_is_not_compared_with_the_writes_to_other_records(tmp_path, monkeypatch):
    compared = []
    monkeypatch.setattr(rivals, "_explains", lambda rival, *_: compared.append(rival))
    desk = Desk(tmp_path, "shadow", **BY_KEY).listed()
    fail_a_flood(desk, 300)
    assert (len(desk.reasons), compared) == (300, [])


def test_finished_calls_are_let_go_although_a_timer_runs_and_another_call_is_open(tmp_path):
    desk = Desk(tmp_path, resources=["all"]).listed(tools=[REPEATABLE, tool("get")])
    desk.client(call("slow", "get"))
    for number in range(3):
        desk.client([call(number, arguments={"title": "let go"})])
        desk.server(success(number))
        desk.verdict(Passed())
    gc.collect()
    kept = [each for each in gc.get_objects() if type(each) in (Call, rivals._Write)]
    assert desk.reasons == ["postcondition_satisfied"] * 3
    assert not any(each.arguments == {"title": "let go"} for each in kept)
