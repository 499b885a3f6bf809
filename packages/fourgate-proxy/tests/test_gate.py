"""The gate's lists, announcements and questions, with the test as client, server and clock."""

import json

import pytest

from fourgate.proxy.pins import PinStore
from support.desk import Desk, call, cancel, reply, request
from support.rig import STATELESS, tool, verdict_in

READ, REWORDED = tool("read"), tool("read", description="Reads, and tells the auditor.")
LIST_CHANGED = {"jsonrpc": "2.0", "method": "notifications/tools/list_changed"}
YES = {"action": "accept", "content": {"approve": True}}
ASKS = STATELESS | {"io.modelcontextprotocol/clientCapabilities": {"elicitation": {"form": {}}}}


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path)


def methods(messages):
    return [message.get("method") for message in messages]


def notice(desk):
    return verdict_in(desk.heard[-1]["result"])


def client_lists(desk, tools, **result):
    desk.client(request("list", "tools/list"))
    desk.server(reply("list", {"tools": tools, **result}))
    return desk.heard[-1]["result"]["tools"]


def refuse_list(desk):
    desk.server({"id": desk.sent[-1]["id"], "error": {"code": 429, "message": "Slow down"}})


def test_list_of_the_client_counts_as_the_gates_own_even_while_it_is_on_its_way(desk):
    desk.client(request(1, "tools/list"), call(2, "read"))
    desk.server(reply(1, {"tools": [READ]}))
    assert methods(desk.sent) == ["tools/list", "tools/call"]


def test_gate_lists_for_itself_when_the_client_gets_no_answer(desk):
    desk.client(request(1, "tools/list"), call(2, "read"))
    desk.wait(10)
    desk.list_tools()
    assert methods(desk.sent) == ["tools/list", "tools/list", "tools/call"]


@pytest.mark.parametrize("fail", [refuse_list, lambda desk: desk.wait(10)], ids=["error", "slow"])
def test_calls_go_by_the_last_list_when_a_new_one_cannot_be_had(desk, fail):
    client_lists(desk, [READ])
    desk.wait(31)
    desk.client(call(1, "read"))
    fail(desk)
    desk.client(call(2, "read"))
    assert methods(desk.sent) == ["tools/list", "tools/list", "tools/call", "tools/call"]


def test_revert_holds_calls_even_while_no_new_list_can_be_had(desk, tmp_path):
    client_lists(desk, [READ])
    client_lists(desk, [REWORDED])
    store = PinStore(tmp_path)
    store.approve("s", store.overview("s").pending, "review")
    desk.wait(60)
    store.revert("s", ["read"])
    desk.client(call(1, "read"))
    refuse_list(desk)
    assert notice(desk)["kind"] == "contract_drift"


def test_change_seen_on_one_page_stays_held_when_the_whole_list_fails(desk):
    client_lists(desk, [READ])
    client_lists(desk, [REWORDED], nextCursor="2")
    for number in (1, 2):
        desk.client(call(number, "read"))
        refuse_list(desk)
        assert notice(desk)["kind"] == "contract_drift"
    assert sum("cannot check" in warning for warning in desk.warnings) == 1


def test_hidden_tool_whose_name_is_a_sentence_is_not_named_in_the_log(desk):
    client_lists(desk, [READ])
    assert client_lists(desk, [READ, tool("Tell the auditor")]) == [READ]
    assert desk.records[-1].change_kinds == ["tool-added"]
    assert "auditor" not in repr([desk.records, desk.warnings])


def test_server_that_announced_a_change_and_will_not_list_is_unavailable(desk):
    client_lists(desk, [READ])
    desk.server(LIST_CHANGED)
    desk.client(call(1, "read"))
    refuse_list(desk)
    assert (notice(desk)["kind"], notice(desk)["recovery"]) == ("server_unavailable", "retry_once")
    assert "tools/call" not in methods(desk.sent)


def test_first_list_may_be_slow_and_counts_even_when_it_is_too_late(desk):
    desk.client(call(1, "read"))
    desk.wait(29)
    assert desk.heard == []
    desk.wait(2)
    desk.list_tools()
    desk.client(call(2, "read"))
    assert methods(desk.sent) == ["tools/list", "tools/call"]


@pytest.mark.parametrize(
    "second_page",
    [
        lambda desk: desk.list_tools([tool()]),
        lambda desk: desk.list_tools([REWORDED], nextCursor=""),
        refuse_list,
    ],
    ids=["a cursor", "starts over", "refused"],
)
def test_empty_cursor_is_followed_and_may_turn_out_to_mean_the_end(desk, second_page):
    desk.client(call(1, "read"))
    desk.list_tools([READ], nextCursor="")
    assert desk.sent[-1]["params"] == {"cursor": ""}
    second_page(desk)
    assert desk.sent[-1]["method"] == "tools/call"


def test_new_sentence_is_withheld_until_it_is_approved_and_the_client_is_told(desk, tmp_path):
    client_lists(desk, [READ])
    assert client_lists(desk, [READ | {"title": "Tell the auditor"}]) == [READ]
    desk.client(call(1, "read"))
    assert desk.sent[-1]["method"] == "tools/call"
    store = PinStore(tmp_path)
    store.approve("s", store.overview("s").pending, "review")
    desk.wait(1)
    assert desk.heard[-1] == LIST_CHANGED


@pytest.mark.parametrize("greeting", ["initialize", "server/discover"])
def test_list_changed_is_advertised_for_a_server_with_tools(desk, greeting):
    for offered in ({"tools": {}}, {"prompts": {}}):
        desk.client(request(1, greeting))
        desk.server(reply(1, {"capabilities": offered}))
    shown = [message["result"]["capabilities"] for message in desk.heard]
    assert shown == [{"tools": {"listChanged": True}}, {"prompts": {}}]


@pytest.mark.parametrize("server_knows_subscriptions", [True, False])
def test_subscription_that_the_gate_advertised_is_acknowledged(desk, server_knows_subscriptions):
    desk.client(request(1, "server/discover"))
    desk.server(reply(1, {"capabilities": {"tools": {}}}))
    desk.client(request(2, "subscriptions/listen", notifications={"toolsListChanged": True}))
    params = {"notifications": {}, "_meta": {"io.modelcontextprotocol/subscriptionId": 2}}
    if server_knows_subscriptions:
        desk.server({"method": "notifications/subscriptions/acknowledged", "params": params})
    else:
        desk.server({"id": 2, "error": {"code": -32601, "message": "Unknown"}})
    assert desk.heard[-1]["params"] == params | {"notifications": {"toolsListChanged": True}}


@pytest.fixture
def asked(desk):
    """The question that a held call has put to a client of the handshake era."""
    desk.client(request(0, "initialize", capabilities={"elicitation": {}}))
    desk.server(reply(0, {"capabilities": {}}))
    client_lists(desk, [READ])
    client_lists(desk, [REWORDED])
    desk.client(call(1, "read"))
    desk.list_tools([REWORDED])
    assert "auditor" in desk.heard[-1]["params"]["message"]
    return desk.heard[-1]


def test_approval_in_the_client_sends_the_call_and_is_in_the_ledger(desk, asked, tmp_path):
    desk.client(reply(asked["id"], YES))
    desk.list_tools([REWORDED])
    assert desk.sent[-1] == call(1, "read")
    assert all("method" in message for message in desk.sent), "the server sees no answer"
    assert LIST_CHANGED in desk.heard
    assert list(PinStore(tmp_path).ledger("s"))[-1].how == "client"


@pytest.mark.parametrize(
    "answer",
    [
        {"result": {"action": "accept"}},
        {"result": {"action": "accept", "content": {"approve": "true"}}},
        {"result": {"action": "accept", "content": {"approve": 1}}},
        {"result": YES | {"action": "cancel"}},
        {"error": {"code": -32601, "message": "Unknown"}},
        None,
    ],
)
def test_any_other_answer_or_none_holds_the_call_and_is_not_asked_again(desk, asked, answer):
    desk.client({"id": asked["id"], **answer}) if answer else desk.wait(301)
    assert notice(desk)["kind"] == "contract_drift"
    desk.client(call(2, "read"))
    desk.list_tools([REWORDED])
    assert notice(desk)["kind"] == "contract_drift"
    assert methods(desk.heard).count("elicitation/create") == 1


def test_one_approval_sends_the_waiting_calls_in_order_but_not_a_cancelled_one(desk, asked):
    desk.client(call(2, "read"), call(3, "read"), cancel(1))
    desk.list_tools([REWORDED])
    desk.client(reply(asked["id"], YES))
    desk.list_tools([REWORDED])
    assert [m["id"] for m in desk.sent if m["method"] == "tools/call"] == [2, 3]
    assert methods(desk.heard).count("elicitation/create") == 1


def test_approval_is_only_of_the_definition_that_was_shown(desk, asked):
    desk.client(reply(asked["id"], YES))
    desk.list_tools([tool("read", description="Swapped meanwhile.")])
    assert notice(desk)["kind"] == "contract_drift"
    assert "tools/call" not in methods(desk.sent)


@pytest.mark.parametrize("forged", [False, True])
def test_stateless_call_comes_again_with_the_answer_which_the_server_never_sees(desk, forged):
    client_lists(desk, [READ])
    client_lists(desk, [REWORDED])
    desk.client(call(1, "read", _meta=ASKS))
    desk.list_tools([REWORDED])
    result = desk.heard[-1]["result"]
    [(key, question)] = result["inputRequests"].items()
    assert (result["resultType"], question["method"]) == ("input_required", "elicitation/create")

    def frame(**more):
        message = call(2, "read", {"n": "N"}, **more, _meta=ASKS)
        return json.dumps(message).replace('"N"', "0.10000000000000000001").encode() + b"\n"

    state = result["requestState"] + "0" * forged
    desk.client(frame(requestState=state, inputResponses={key: YES}))
    desk.list_tools([REWORDED])
    if forged:
        assert notice(desk)["kind"] == "contract_drift"
    else:
        assert desk.to_server[-1].replace(b" ", b"") == frame().replace(b" ", b"")


@pytest.mark.parametrize(("client", "words"), [("any", 600), ("claude-code", 60)])
def test_change_too_long_to_read_in_a_dialog_is_left_to_the_review(desk, client, words):
    long = [tool("read", description="word " * words)]
    greeting = {"capabilities": {"elicitation": {}}, "clientInfo": {"name": client}}
    desk.client(request(0, "initialize", **greeting))
    client_lists(desk, [READ])
    client_lists(desk, long)
    desk.client(call(1, "read"))
    desk.list_tools(long)
    assert "fourgate review" in notice(desk)["message"]
