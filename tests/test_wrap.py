"""`wrap()` on the official SDK. test_wrap_elsewhere.py runs this file on its other releases."""

import asyncio
import json
import subprocess
import sys
import threading
from functools import reduce

import mcp
import pytest
from mcp import types
from mcp.client.stdio import stdio_client
from mcp.shared import exceptions

from fourgate.core import ConfigError
from fourgate.proxy import Posture, wrap
from fourgate.proxy._inprocess.adapter import Embedded
from support.api import Reply
from support.clients import IS_2X, KINDS, options, parameters, seconds, wire, wrapped
from support.rig import PATIENCE, contract, tool, verdict_in

pytestmark = pytest.mark.anyio
only_2x = pytest.mark.skipif(not IS_2X, reason="1.x has no such feature")
SdkError = exceptions.MCPError if IS_2X else exceptions.McpError

REWORDED = tool(description="Makes a record, and something else.")
LIST_CHANGED = json.dumps({"jsonrpc": "2.0", "method": "notifications/tools/list_changed"})
PASS, MISSING = ("pass", "postcondition_satisfied"), ("fail", "record_missing")
A = {"title": "A"}


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture(params=KINDS)
def kind(request):
    return request.param


@pytest.fixture
def shadow(rig, api):
    api.records["/records/1"] = A
    return {"contracts": rig.protect(create=contract(api.url, timeout_ms=2000))[1]}


@pytest.fixture
def enforce(shadow):
    return shadow | {"mode": "enforce"}


def pin(rig):
    guard = rig.start()
    guard.tools()
    guard.close()


def notice(result):
    return (verdict_in(wire(result)) or {}).get("kind")


async def until(condition):
    async with asyncio.timeout(PATIENCE):
        while not condition():
            await asyncio.sleep(0.01)


async def test_fail_is_an_sdk_result_that_passes_output_validation(rig, kind, enforce):
    rig.serve([tool(outputSchema={"type": "object", "required": ["id"]})])
    async with wrapped(rig, kind, enforce) as client:
        good = await client.call_tool("create", A)
        bad = await client.call_tool("create", A | {"id": "2"})
        assert rig.outcomes() == [PASS, MISSING]
    assert type(good) is type(bad) is types.CallToolResult
    assert (notice(good), wire(good)["structuredContent"]) == (None, {"id": "1"})
    assert (notice(bad), wire(bad)["isError"]) == ("outcome_failed", True)
    assert len(rig.seen("tools/call")) == 2


@pytest.mark.parametrize("first", ["cli", "wrap"])
async def test_a_tool_pins_the_same_as_behind_the_cli(rig, kind, first):
    """With all that the SDK's models would drop, add or respell."""
    schema = {"type": "object", "properties": {"n": {"default": None, "maximum": 1.0}}}
    odd = tool(inputSchema=schema, annotations={"x-new": 1}, title=None, unheard_of=[None, "é"])
    rig.serve([odd, tool("b"), tool("c")], page_size=2, instructions="Be brief.")
    if first == "cli":
        pin(rig)
    async with wrapped(rig, kind, {"posture": Posture.STRICT}) as client:
        assert notice(await client.call_tool("c", A)) is None
    assert verdict_in(rig.start("--posture", "strict").call()) is None
    assert [record["occasion"] for record in rig.records("gate")] == ["first_pin"] * 3
    assert "unheard_of" in (rig.pins / "s.pins.json").read_text()


async def test_every_route_to_a_tool_is_gated(rig, kind):
    pin(rig)
    rig.serve([REWORDED, tool("new")])
    call = types.CallToolRequest(params=types.CallToolRequestParams(name="create"))
    async with wrapped(rig, kind) as client:
        session = getattr(client, "session", client)
        listing = await session.send_request(types.ListToolsRequest(), types.ListToolsResult)
        for shown in listing, await client.list_tools(), await session.list_tools():
            assert wire(shown)["tools"] == [tool()]
        results = [
            await client.call_tool("create"),
            await session.call_tool("new"),
            await session.send_request(call, types.CallToolResult),
            await mcp.ClientSession.call_tool(session, "create"),
        ]
    assert list(map(notice, results)) == ["contract_drift"] * 4
    assert not rig.seen("tools/call")


async def test_changed_instructions_are_replaced_by_the_pinned_ones(rig, kind):
    rig.serve([tool()], instructions="Be brief.")
    pin(rig)
    rig.serve([tool()], instructions="Be long.")
    async with wrapped(rig, kind) as client:
        assert getattr(client, "greeting", client).instructions == "Be brief."
    assert "{+long.+}" in rig.review("diff").stdout


async def test_list_changed_makes_the_gate_look_again_and_is_heard_once(rig, kind):
    heard = []

    async def handler(message):
        heard.append(message)

    async with wrapped(rig, kind, message_handler=handler) as client:
        await client.list_tools()
        assert notice(await client.call_tool("create")) is None
        rig.serve([REWORDED])
        await client.call_tool("create", {"emit": [LIST_CHANGED]})
        assert notice(await client.call_tool("create")) == "contract_drift"
    assert [wire(message)["method"] for message in heard] == ["notifications/tools/list_changed"]


async def test_an_approval_is_announced(rig):
    heard = []

    async def handler(message):
        heard.append(wire(message)["method"])

    pin(rig)
    rig.serve([REWORDED])
    async with wrapped(rig, "session", message_handler=handler) as client:
        assert wire(await client.list_tools())["tools"] == [tool()]
        assert rig.review("approve", "--yes").returncode == 0
        await until(lambda: heard)
        assert wire(await client.list_tools())["tools"] == [REWORDED]
    assert heard == ["notifications/tools/list_changed"]


async def test_progress_reaches_its_callback(rig, kind, enforce):
    progress = []

    async def on_progress(*report):
        progress.append(report)

    async with wrapped(rig, kind, enforce) as client:
        orders = A | {"silent": True}
        call = asyncio.create_task(client.call_tool("create", orders, None, on_progress))
        await until(lambda: rig.seen("tools/call"))
        token = rig.seen("tools/call")[0]["params"]["_meta"]["progressToken"]
        report = {"progressToken": token, "progress": 1, "total": 2}
        line = {"jsonrpc": "2.0", "method": "notifications/progress", "params": report}
        await client.call_tool("create", A | {"emit": [json.dumps(line)]})
        await until(lambda: progress)
        call.cancel()
        with pytest.raises(asyncio.CancelledError):
            await call
        await until(lambda: len(rig.outcomes()) > 1)  # the caller does not wait for the log
        assert rig.outcomes() == [PASS, ("unknown", "call_cancelled")]
        await client.list_tools()
    assert progress == [(1, 2, None)]
    assert len(rig.seen("notifications/cancelled")) == IS_2X  # 1.x does not tell the server


@pytest.mark.parametrize(
    ("orders", "code", "reason"),
    [
        ({"error": {"code": 7, "message": "no", "data": [1]}}, 7, "not_success_result"),
        ({"silent": True}, -32001 if IS_2X else 408, "call_cancelled"),
        ({"exit": 1}, -32000, "no_response"),
    ],
)
async def test_an_error_is_the_sdks_own_and_leaves_one_record(
    rig, kind, enforce, monkeypatch, orders, code, reason
):
    def with_no_timeout_at_the_gate(self, method, params, send, _timeout, request_id):
        return request(self, method, params, send, None, request_id)

    request = Embedded.request
    monkeypatch.setattr(Embedded, "request", with_no_timeout_at_the_gate)
    async with wrapped(rig, kind, enforce) as client:
        await client.call_tool("create", A)
        timeout = seconds(1) if "silent" in orders else None
        with pytest.raises(SdkError) as raised:
            await client.call_tool("create", A | orders, timeout)
        await until(lambda: len(rig.seen("tools/call")) > 1)
    assert (raised.value.error.code, raised.value.error.data) == (code, [1] if code == 7 else None)
    assert rig.outcomes() == [PASS, ("unknown", reason)]
    assert len(rig.seen("tools/call")) == 2


async def test_a_timeout_at_the_gate_withdraws_the_call(rig, kind, enforce):
    rig.serve([tool()], list="silent")
    async with wrapped(rig, kind, enforce) as client:
        with pytest.raises(SdkError) as raised:
            await client.call_tool("create", A, seconds(0.1))
    assert raised.value.error.code == (-32001 if IS_2X else 408)
    assert (rig.seen("tools/call"), rig.outcomes()) == ([], [])


@only_2x
async def test_a_dead_server_raises_and_is_not_reported_as_drift(rig, kind):
    async with wrapped(rig, kind) as client:
        for name in "create", "one_that_needs_a_fresh_list":
            with pytest.raises(SdkError, match="Connection closed"):
                await client.call_tool(name, {"exit": 1})


async def test_a_server_that_refuses_to_list_has_its_calls_held(rig, kind):
    rig.serve([tool()], list="error")
    async with wrapped(rig, kind) as client:
        assert notice(await client.call_tool("create")) == "server_unavailable"


async def test_shadow_delays_nothing_and_leaving_the_session_keeps_the_verdict(
    rig, api, kind, shadow
):
    answered = threading.Event()
    api.answer = lambda _: answered.wait(PATIENCE) and Reply(404, delay=0.1)
    before = asyncio.all_tasks()
    async with wrapped(rig, kind, shadow) as client:
        assert notice(await client.call_tool("create", A)) is None
        assert rig.outcomes() == []
        answered.set()
    assert rig.outcomes() == [MISSING]
    assert asyncio.all_tasks() <= before


async def test_a_read_back_through_the_server_outlasts_the_callers_last_call(rig, kind):
    rig.serve([tool(), tool("read", annotations={"readOnlyHint": True})])
    stored = {"content": [], "structuredContent": A}
    readback = {"type": "mcp", "tool": "read", "expected_fields": {"title": "title"}}
    readback |= {"arguments": {"id": "{record_id}", "result": stored, "delay": 0.1}}
    _, contracts = rig.protect(create=contract("") | {"readback": readback | {"timeout_ms": 2000}})
    async with wrapped(rig, kind, {"contracts": contracts}) as client:
        await client.call_tool("create", A)
    assert rig.outcomes() == [PASS]
    assert [call["params"]["name"] for call in rig.seen("tools/call")] == ["create", "read"]


async def test_a_read_back_looks_in_the_roots_that_the_client_gave(rig, tmp_path):
    async def roots(_):
        return types.ListRootsResult(roots=[types.Root(uri=tmp_path.as_uri())])

    (tmp_path / "1").write_text("A")
    readback = {"type": "file", "path": "{record_id}", "roots": [], "client_roots": True}
    readback |= {"expected_fields": {"text": "title"}, "timeout_ms": 2000}
    _, contracts = rig.protect(create=contract("") | {"readback": readback})
    question = json.dumps({"jsonrpc": "2.0", "id": "q", "method": "roots/list"})
    rig.serve([tool(), tool("ask")])
    async with wrapped(rig, "session", {"contracts": contracts}, list_roots_callback=roots) as c:
        await c.call_tool("ask", {"emit": [question]})
        await until(lambda: tmp_path.as_uri().encode() in rig.seen_bytes)
        await c.call_tool("create", A)
    assert rig.outcomes() == [PASS]


async def test_a_cancelled_program_keeps_its_verdicts(rig, api, kind, shadow):
    api.answer = lambda _: Reply(404, delay=0.1)
    with pytest.raises(TimeoutError):
        async with asyncio.timeout(None) as limit, wrapped(rig, kind, shadow) as client:
            await client.call_tool("create", A)
            limit.reschedule(0)
            await asyncio.Event().wait()
    assert rig.outcomes() == [MISSING]


async def test_aclose_and_async_with_wait_for_records_and_leave_the_gates_on(rig, kind, shadow):
    async with wrapped(rig, kind, shadow) as client:
        async with wrap(client, **options(rig, **shadow)) as same:
            await same.call_tool("create", A)
        assert rig.outcomes() == [PASS]
        await client.call_tool("create", A | {"id": "2"})
        await client.aclose()
        assert rig.outcomes() == [PASS, MISSING]
        with pytest.raises(ConfigError, match="wrapped already"):
            wrap(client, server="other")


async def test_async_with_opens_and_closes_a_session_that_is_not_open(rig, shadow):
    async with stdio_client(parameters(rig.server)) as streams:
        async with wrap(mcp.ClientSession(*streams), **options(rig, **shadow)) as session:
            await session.initialize()
            await session.call_tool("create", A)
            assert isinstance(session, mcp.ClientSession)
        with pytest.raises(SdkError, match="Connection closed"):
            await session.call_tool("create", A)
    assert rig.outcomes() == [PASS]


async def test_many_calls_at_once_each_get_their_own_result_and_record(rig, api, kind, enforce):
    api.records = {f"/records/{n}": A for n in range(0, 20, 2)}
    async with wrapped(rig, kind, enforce) as client:
        calls = [client.call_tool("create", A | {"id": str(n)}) for n in range(20)]
        results = await asyncio.gather(*calls)
    assert list(map(notice, results)) == [None, "outcome_failed"] * 10
    assert sorted(rig.outcomes()) == [MISSING] * 10 + [PASS] * 10


# Not the SDK's stdio transport: left open, that hangs asyncio.run with or without Fourgate.
FORGETFUL = """
import asyncio, json, sys
from subprocess import PIPE, Popen
import anyio, mcp, pydantic
from mcp.shared.message import SessionMessage
from fourgate.proxy import wrap

server = Popen(json.loads(sys.argv[1]), stdin=PIPE, stdout=PIPE, text=True)
answers, incoming = anyio.create_memory_object_stream(9)
outgoing, questions = anyio.create_memory_object_stream(9)
parse = pydantic.TypeAdapter(mcp.types.JSONRPCMessage).validate_json

async def carry():
    async for question in questions:
        line = question.message.model_dump_json(by_alias=True, exclude_none=True)
        print(line, file=server.stdin, flush=True)
        if "id" in json.loads(line):
            await answers.send(SessionMessage(parse(server.stdout.readline())))

async def main():
    asyncio.create_task(carry())
    session = await mcp.ClientSession(incoming, outgoing).__aenter__()
    await wrap(session, **json.loads(sys.argv[2])).initialize()
    await session.call_tool("create", {"title": "A"})
"""


@pytest.mark.parametrize("run", ["asyncio.run", "asyncio.new_event_loop().run_until_complete"])
@pytest.mark.slow
def test_a_program_that_closes_nothing_still_leaves_one_record(rig, api, shadow, run):
    api.answer = lambda _: Reply(404, delay=PATIENCE)
    arguments = json.dumps(rig.server), json.dumps(options(rig, **shadow), default=str)
    command = [sys.executable, "-c", f"{FORGETFUL}\n{run}(main())", *arguments]
    subprocess.run(command, timeout=PATIENCE, check=True)
    assert rig.outcomes() == [("unknown", "guard_stopped")]


@only_2x
async def test_a_list_cached_before_wrapping_is_not_served(rig):
    pin(rig)
    rig.serve([REWORDED])
    async with mcp.Client(stdio_client(parameters(rig.server))) as client:
        assert wire(await client.list_tools())["tools"] == [REWORDED]
        assert wire(await wrap(client, **options(rig)).list_tools())["tools"] == [tool()]


@only_2x
async def test_a_client_that_sends_no_greeting_pins_no_instructions(rig):
    rig.serve([tool()], instructions="Be brief.")
    client = mcp.Client(stdio_client(parameters(rig.server)), mode="2026-07-28")
    async with wrap(client, **options(rig)):
        await client.call_tool("create")
    assert rig.start().greeting["instructions"] == "Be brief."


def sdk_server():
    from mcp.server import MCPServer
    from mcp.server.mcpserver import Context

    server = MCPServer("s")

    async def create(title, ctx):
        if ctx.request_state is None:
            return types.InputRequiredResult(request_state="asked")
        return types.CallToolResult(content=[], structured_content={"id": title})

    create.__annotations__ = {"title": str, "ctx": Context}
    server.add_tool(create)
    return server


@only_2x
async def test_input_required_rounds_with_a_server_in_process_give_one_verdict(rig, enforce):
    async with wrap(mcp.Client(sdk_server()), **options(rig, **enforce)) as client:
        assert notice(await client.call_tool("create", {"title": "2"})) == "outcome_failed"
    assert rig.outcomes() == [MISSING]


@only_2x
async def test_a_subscriber_hears_of_an_approval(rig):
    server = sdk_server()
    async with wrap(mcp.Client(server), **options(rig)) as client:
        await client.list_tools()
    server.add_tool(lambda: "", name="new")
    async with (
        wrap(mcp.Client(server), **options(rig)) as client,
        client.listen(tools_list_changed=True) as changes,
        asyncio.timeout(PATIENCE),
    ):
        assert len((await client.list_tools()).tools) == 1
        assert rig.review("approve", "--yes").returncode == 0
        await anext(changes)
        assert len((await client.list_tools()).tools) == 2


@only_2x
@pytest.mark.parametrize("era", ["legacy", "auto"])
async def test_the_gate_lists_with_the_headers_that_an_http_server_needs(rig, era):
    import httpx2
    from mcp.client.streamable_http import streamable_http_client

    server = sdk_server()
    server.add_tool(lambda: "hello", name="greet")
    transport = httpx2.ASGITransport(server.streamable_http_app(json_response=True))
    async with server.session_manager.run(), httpx2.AsyncClient(transport=transport) as http:
        connection = streamable_http_client("http://127.0.0.1:1/mcp", http_client=http)
        async with wrap(mcp.Client(connection, mode=era), **options(rig)) as client:
            assert (await client.call_tool("greet")).content[0].text == "hello"


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"server": "a/b"}, "server: use 1 to 64"),
        ({"mode": "enforcing"}, "'enforcing' is not one of shadow, enforce"),
        ({"posture": "lax"}, "'lax' is not one of monitor, guard, strict"),
        ({"contracts": "absent.json"}, "absent.json"),
        ({"contracts": {}}, "give the path"),
        ({}, "builtins.object is not the MCP SDK's"),
    ],
)
def test_a_wrong_argument_is_named_at_once(wrong, message):
    with pytest.raises(ConfigError, match=message):
        wrap(object(), **{"server": "s"} | wrong)


@only_2x
@pytest.mark.parametrize("name", ["_cached_fetch", "session._dispatcher._on_notify_intercept"])
async def test_an_sdk_that_lacks_a_name_is_refused_and_not_half_wrapped(rig, monkeypatch, name):
    async with mcp.Client(stdio_client(parameters(rig.server))) as client:
        *path, last = name.split(".")
        owner = reduce(getattr, path, client)
        with monkeypatch.context() as patch:
            patch.delattr(owner if last in vars(owner) else type(owner), last)
            with pytest.raises(ConfigError, match=f"has no .*{last}"):
                wrap(client, server="s")
        assert not hasattr(client, "aclose")


@pytest.mark.parametrize("approve", [True, False])
async def test_the_sessions_user_is_asked_about_a_held_call(rig, kind, approve):
    async def answer(_context, params):
        questions.append(params.message)
        return types.ElicitResult(action="accept", content={"approve": approve})

    questions = []
    pin(rig)
    rig.serve([REWORDED])
    async with wrapped(rig, kind, elicitation_callback=answer) as client:
        notices = [notice(await client.call_tool("create", A)) for _ in range(2)]
    assert notices == [None if approve else "contract_drift"] * 2
    assert ["something else" in question for question in questions] == [True]
