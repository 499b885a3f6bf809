"""What guards share through the state folder: turns at a resource, and writes in doubt."""

import json
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import anyio
import mcp
import pytest
from mcp.client.stdio import stdio_client

from fourgate.proxy import wrap
from support import timers
from support.api import Reply
from support.clients import parameters
from support.programs import npm_bin
from support.remote import Bridge, guard_command
from support.rig import FOURGATE, contract, eventually, read_lines, verdict_in

MEMORY = "@modelcontextprotocol/server-memory@2026.8.31", "mcp-server-memory"


@pytest.fixture
def anyio_backend():
    return "asyncio"


def state(name):
    return sorted(Path(os.environ["FOURGATE_STATE_DIR"]).glob(f"{name}/*.json"))


def taking_turns(rig, api):
    api.records["/records/1"] = {"title": "A"}
    keys = contract(api.url) | {"resources": ["{place}"]}
    keys["extract"]["place"] = {"source": "arguments", "path": "place"}
    return [*rig.protect(create=keys), "--mode", "enforce"]


def places_seen(rig):
    return [call["params"]["arguments"]["place"] for call in rig.seen("tools/call")]


@pytest.mark.parametrize(("held", "wanted"), [("a", "a"), ("a", "a/b"), ("a/b", "a")])
def test_a_write_waits_for_another_guards_turn_until_that_guard_is_killed(rig, api, held, wanted):
    holder, waiter = (rig.start(*taking_turns(rig, api)) for _ in range(2))
    holder.start_call(title="A", place=held, silent=True)
    eventually(lambda: places_seen(rig))
    waiter.call(title="A", place="a2")
    waiting = waiter.start_call(title="A", place=wanted)
    eventually(lambda: len(state("turns")) == 2)
    waiter.ask("ping")
    assert places_seen(rig) == [held, "a2"]
    holder.process.kill()
    assert verdict_in(waiter.reply_to(waiting)["result"]) is None
    assert waiter.close() == 0
    assert state("turns") == []


@pytest.mark.skipif(os.name != "posix", reason="it suspends a process")
@pytest.mark.timers(stuck_turn=0.5)
def test_a_guard_that_is_stuck_in_its_turn_is_passed(rig, api):
    # With the short timer, the holder might give up its turn before it is suspended.
    holder = rig.start(*taking_turns(rig, api), env={timers.VARIABLE: timers.stretched()})
    waiter = rig.start(*taking_turns(rig, api))
    holder.start_call(title="A", place="a", silent=True)
    eventually(lambda: places_seen(rig))
    holder.process.send_signal(signal.SIGSTOP)
    try:
        assert verdict_in(waiter.call(title="A", place="a")) is None
        assert eventually(lambda: not state("turns"))
    finally:
        holder.process.kill()


def test_with_no_usable_state_folder_writes_still_go_through(rig, api):
    (rig.folder / "a-file").touch()
    guard = rig.start(*taking_turns(rig, api), env={"FOURGATE_STATE_DIR": f"{rig.folder}/a-file"})
    assert [verdict_in(guard.call(title="A", place="a")) for _ in range(2)] == [None] * 2
    assert guard.close() == 0
    assert guard.stderr.count("within this guard only") == 1


@pytest.mark.real
@pytest.mark.parametrize(("guards", "writes"), [(4, 50), (10, 1)])
def test_guards_on_one_memory_file_lose_no_write(rig, guards, writes):
    file, server = rig.folder / "memory.jsonl", [str(npm_bin(*MEMORY))]

    def session(number):
        flags = ["--pack", "memory", "--mode", "enforce"]
        guard = rig.start(*flags, server=server, env={"MEMORY_FILE_PATH": str(file)})
        for n in range(writes):
            entity = {"name": f"{number}-{n}", "entityType": "note", "observations": []}
            guard.start_call("create_entities", entities=[entity])
        assert not any(guard.receive()["result"].get("isError") for _ in range(writes))
        return guard.close()

    with ThreadPoolExecutor(guards) as pool:
        assert [*pool.map(session, range(guards))] == [0] * guards
    assert len({entity["name"] for entity in read_lines(file)}) == guards * writes
    assert "fail" not in {status for status, _ in rig.outcomes()}


@pytest.mark.parametrize("ending", ["killed", "terminated", "server dies", "client dies"])
def test_a_write_in_doubt_is_not_repeated_unawares_through_a_new_guard(rig, ending):
    arguments = {"title": "private-value", "silent": True}
    first = rig.start("--mode", "enforce")
    first.start_call(**arguments)
    eventually(lambda: rig.seen("tools/call"))
    {
        "killed": first.process.kill,
        "terminated": first.process.terminate,
        "server dies": lambda: first.send("ping", {"exit": 1}),
        "client dies": first.process.stdin.close,
    }[ending]()
    first.process.wait(60)
    [entry] = state("retries")
    assert "private-value" not in entry.read_text()

    notice = verdict_in(rig.start("--mode", "enforce").call(**arguments))
    assert (notice["kind"], len(rig.seen("tools/call"))) == ("possible_duplicate", 1)
    rig.start("--mode", "enforce").start_call(**arguments)
    assert eventually(lambda: len(rig.seen("tools/call")) == 2)


def test_a_doubt_about_one_server_withholds_nothing_from_the_same_program_on_other_data(rig):
    def start(database):
        command = [*FOURGATE, "guard", "--mode", "enforce", "--", *rig.server, database]
        rig.command = lambda *_, **__: command
        return rig.start()

    for count, database in enumerate(["a.db", "b.db"], start=1):
        guard = start(database)
        guard.start_call(title="A", silent=True)
        eventually(lambda count=count: len(rig.seen("tools/call")) == count)
        guard.process.kill()
        guard.process.wait(60)
    assert verdict_in(start("a.db").call(title="A", silent=True))["kind"] == "possible_duplicate"


def test_a_write_that_was_answered_is_forgotten_even_if_its_guard_is_killed_at_once(rig):
    for _ in range(2):
        guard = rig.start("--mode", "enforce")
        assert verdict_in(guard.call(title="A")) is None
        guard.process.kill()
    assert (len(rig.seen("tools/call")), state("retries")) == (2, [])


@pytest.mark.anyio
@pytest.mark.parametrize("path", ["stdio", "url", "wrap"])
@pytest.mark.timers(first_try=0.5)
async def test_a_timeout_and_a_retry_from_the_official_client_make_one_write(rig, api, path):
    """The server makes the write at once, and never gets round to saying so."""
    keys = contract(api.url)
    keys["extract"]["record_id"] = {"source": "arguments", "path": "title"}
    _, contracts = rig.protect(create=keys)
    api.answer = lambda _: api_reply(rig)
    flags = ["--contracts", contracts, "--mode", "enforce"]
    with Bridge(rig) as bridge:
        command = {
            "stdio": rig.command(*flags),
            "url": guard_command(rig, bridge.url, *flags),
            "wrap": rig.server,
        }[path]
        async with mcp.Client(stdio_client(parameters(command))) as client:
            if path == "wrap":
                wrap(client, server="s", contracts=contracts, mode="enforce", pins=rig.pins)
            arguments = {"title": "A", "silent": True}
            async with anyio.create_task_group() as first_try:
                first_try.start_soon(client.call_tool, "create", arguments)
                await anyio.to_thread.run_sync(eventually, lambda: rig.seen("tools/call"))
                first_try.cancel_scope.cancel()
            retry = await client.call_tool("create", arguments)
    assert "already_written" in retry.content[0].text
    assert len(rig.seen("tools/call")) == 1


def api_reply(rig):
    return Reply(200, {"title": "A"}) if rig.seen("tools/call") else Reply(404)


@pytest.mark.anyio
async def test_a_write_that_wrap_gives_up_on_during_its_check_is_not_made_again(rig, api):
    checking, given_up = threading.Event(), threading.Event()
    api.answer = lambda _: checking.set() or (given_up.wait(60) and Reply(200, {"title": "A"}))
    _, contracts = rig.protect(create=contract(api.url))
    async with mcp.Client(stdio_client(parameters(rig.server))) as client:
        wrap(client, server="s", contracts=contracts, mode="enforce", pins=rig.pins)
        async with anyio.create_task_group() as first_try:
            first_try.start_soon(client.call_tool, "create", {"title": "A"})
            await anyio.to_thread.run_sync(checking.wait, 60)
            first_try.cancel_scope.cancel()
        given_up.set()
        retry = await client.call_tool("create", {"title": "A"})
    assert (retry.content[0].text, len(rig.seen("tools/call"))) == ("Created.", 1)


def late_result(request_id, **more):
    """Params that make the server answer a call which it has left open."""
    result = {"content": [{"type": "text", "text": "Created."}], **more}
    return {"emit": [json.dumps({"jsonrpc": "2.0", "id": request_id, "result": result})]}


def test_a_result_that_comes_over_http_seconds_after_the_cancellation_answers_the_retry(rig):
    with Bridge(rig) as bridge:
        command = guard_command(rig, bridge.url, "--mode", "enforce")
        rig.command = lambda *_, **__: command
        guard = rig.start()
        first = guard.start_call(title="A", silent=True)
        eventually(lambda: rig.seen("tools/call"))
        guard.notify("notifications/cancelled", requestId=first)
        second = guard.start_call(title="A", silent=True)
        guard.ask("ping", delay=5)  # longer than the guard keeps a cancelled read's stream open
        guard.send("ping", late_result(first))
        retry = guard.reply_to(second)["result"]
        guard.close()
    assert (retry["content"][0]["text"], len(rig.seen("tools/call"))) == ("Created.", 1)


@pytest.mark.anyio
async def test_a_slow_servers_first_result_answers_the_official_clients_retry(rig):
    async def tell_server(params):
        request = mcp.types.Request[dict, str](method="test/orders", params=params)
        await client.session.send_request(request, mcp.types.EmptyResult)

    async def answer_the_first_try():
        await anyio.wait_all_tasks_blocked()
        await tell_server(late_result(rig.seen("tools/call")[1]["id"], resultType="complete"))

    command = rig.command("--mode", "enforce")
    async with mcp.Client(stdio_client(parameters(command))) as client:
        await client.call_tool("create", {"title": "first, so that the gate has its list"})
        arguments = {"title": "A", "silent": True}
        while len(rig.seen("tools/call")) < 2:  # a call that times out unsent is withdrawn
            with pytest.raises(mcp.MCPError, match="timed out"):
                await client.call_tool("create", arguments, read_timeout_seconds=1)
            await tell_server({})  # by its answer, the server has read all that came before
        async with anyio.create_task_group() as group:
            group.start_soon(answer_the_first_try)
            retry = await client.call_tool("create", arguments)
    assert (retry.content[0].text, len(rig.seen("tools/call"))) == ("Created.", 2)
