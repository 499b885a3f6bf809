"""The redis pack against redis-mcp-server and a real Redis."""

import gc
import json
import random
import threading
from contextlib import contextmanager

import pytest
from fakeredis import TcpFakeServer
from redis import Redis

from fourgate.core.readbacks import Overlap
from fourgate.core.tools import is_write
from fourgate.verify import resources_of
from support.pack_coverage import assert_pack_accounts_for
from support.programs import conda_bin, pypi_bin
from support.rig import FOURGATE, eventually, read_lines
from support.stores import PASS, TEXTS, arguments_of, backend, checked, free_port, started

pytestmark = pytest.mark.real

NEED_MODULES = {"json_set", "json_del", "create_vector_index_hash"}


@contextmanager
def redis_server(*flags):
    program = pypi_bin(["redis-mcp-server==0.5.1", "mcp==1.30.0"], "redis-mcp-server")
    launch = [str(program), *flags]
    with started(launch, MCP_DOCS_SEARCH_URL="") as server:
        yield launch, server


@pytest.fixture(scope="module")
def port(tmp_path_factory):
    port = free_port()
    command = [conda_bin("redis-server=8.8.0", "redis-server"), "--bind", "127.0.0.1"]
    with backend([*command, "--port", port, "--save", ""], port, tmp_path_factory.mktemp("redis")):
        yield port


@pytest.fixture(scope="module")
def running(port):
    with Redis("127.0.0.1", port) as admin:
        admin.execute_command("ACL SETUSER agent on >agent-secret ~* +@all")
        admin.execute_command("ACL SETUSER reader on >p@ss ~* +@read +@connection +info")
    with redis_server("--url", f"redis://agent:agent-secret@127.0.0.1:{port}/3") as running:
        yield running


@pytest.fixture
def redis(port):
    with Redis("127.0.0.1", port, db=3) as redis:
        redis.flushall()
        yield redis


@pytest.fixture
def pack(running, redis, port):
    """It reads as the user that the manual recommends."""
    own = f"redis://reader:p%40ss@127.0.0.1:{port}"
    with checked("redis", *running, FOURGATE_REDIS_URL=own) as pack:
        yield pack


def each_tool(name, rng):
    """Calls that each change something."""
    text, other = (f"{each}{rng.choice(TEXTS)}" for each in ("a", "b"))
    value = rng.choice([*TEXTS, 7, -2.5, 10**25, 1e21, '{"a":1,  "b":[1.50,null]}', {"k": "é"}])
    number, life = rng.choice([3, 0.1, -7e-9, 2**53]), rng.choice([None, None, 600, "900"])
    yield "set", {"key": f"s:{name}", "value": value, "expiration": life}
    yield "expire", {"name": f"s:{name}", "expire_seconds": 5000}
    yield "rename", {"old_key": f"s:{name}", "new_key": f"t/{name}"}
    yield "delete", {"key": f"t/{name}"}
    hashed = {"name": f"h:{name}", "key": text}
    yield "hset", {**hashed, "value": rng.choice([other, number]), "expire_seconds": life}
    yield "set_vector_in_hash", {"name": f"h:{name}", "vector": [rng.random(), number]}
    yield "hdel", hashed
    yield "sadd", {"name": f"m:{name}", "value": text, "expire_seconds": life}
    yield "srem", {"name": f"m:{name}", "value": text}
    yield "zadd", {"key": f"z:{name}", "member": text, "score": number, "expiration": life}
    yield "zrem", {"key": f"z:{name}", "member": text}
    for pushed in (other, text, text, number, text, other):
        yield rng.choice(["lpush", "rpush"]), {"name": f"l:{name}", "value": pushed, "expire": life}
    yield "lpush", {"name": f"l:{name}", "value": "Error: file not found"}
    yield "rpush", {"name": f"l:{name}", "value": other}
    yield "lrem", {"name": f"l:{name}", "element": text, "count": rng.choice([-2, -1, 0, 1, 2, 9])}
    yield "lpop", {"name": f"l:{name}"}
    yield "rpop", {"name": f"l:{name}"}
    group = {"key": f"x:{name}", "group_name": text}
    yield "xgroup_create", {**group, "start_id": rng.choice(["$", "0", "5-1"])}
    yield "xadd", {"key": f"x:{name}", "fields": {text: other, "n": number}, "expiration": life}
    yield "xgroup_destroy", group


def test_the_pack_accounts_for_each_write_tool_and_argument(pack):
    covered = pack.contracts.tools
    tools = [tool for tool in pack.server.tools if is_write(tool) or tool["name"] in covered]
    assert_pack_accounts_for("redis", tools, compared_in_code=arguments_of("redis"))


def test_varied_healthy_writes_pass(pack):
    rng = random.Random(1)
    pack.assert_healthy(call for n in range(24) for call in each_tool(f"{n} é", rng))


def test_each_swallowed_call_fails(pack, redis):
    rng = random.Random(2)
    tried = pack.assert_each_is_caught(each_tool("first", rng), each_tool("second", rng))

    def pending(entry_id):
        redis.xadd("jobs", {"n": 1}, id=entry_id)
        redis.xreadgroup("workers", "w", {"jobs": ">"})
        yield "xack", {"key": "jobs", "group_name": "workers", "entry_ids": [entry_id, "9-9"]}
        yield "xdel", {"key": "jobs", "entry_id": entry_id}

    redis.xgroup_create("jobs", "workers", mkstream=True)
    tried |= pack.assert_each_is_caught(pending("1-1"), pending("2"))
    assert tried == pack.contracts.tools.keys() - NEED_MODULES


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("rpush", {"name": "k", "value": "same"}),
        ("xadd", {"key": "k", "fields": {"a": "same"}}),
    ],
)
def test_a_swallowed_repeat_is_not_passed_on_the_first_one(pack, tool, arguments):
    assert [pack.call(tool, arguments), pack.call(tool, arguments)] == [PASS, PASS]
    assert pack.swallow(tool, arguments) == "fail record_missing"


def test_a_time_to_live_from_an_earlier_call_is_no_evidence(pack, redis):
    arguments = {"key": "k", "value": "v", "expiration": 600}
    pack.call("set", arguments)
    redis.expire("k", 500)
    assert pack.swallow("set", arguments) == "fail field_mismatch"
    assert pack.swallow("set", {"key": "k", "value": "v"}) == "fail field_mismatch"


def test_a_key_whose_time_ran_out_is_neither_lost_nor_deleted(pack, redis):
    def runs_out():
        eventually(lambda: not redis.exists("k"))
        return pack.replies.get("delete")

    arguments = {"key": "k", "value": "v", "expiration": 1}
    assert pack.call("set", arguments, meanwhile=runs_out) == "unknown record_expired"
    redis.set("k", "v")
    assert pack.call("delete", {"key": "k"}) == PASS
    redis.set("k", "v", px=1000)
    assert pack.around("delete", {"key": "k"}, runs_out).startswith(("unknown", "fail nothing"))


def test_a_job_that_a_worker_takes_at_once_is_not_a_lost_push(pack, redis):
    found = pack.call("rpush", {"name": "q", "value": "job"}, meanwhile=lambda: redis.lpop("q"))
    assert found == "unknown effect_unclear"
    added = {"key": "s", "fields": {"a": "1"}}
    found = pack.call("xadd", added, meanwhile=lambda: redis.xtrim("s", 0, approximate=False))
    assert found == "unknown effect_unclear"


def test_a_cache_that_fills_itself_again_is_not_a_lost_delete(pack, redis):
    redis.set("k", "v", ex=500)
    found = pack.call("delete", {"key": "k"}, meanwhile=lambda: redis.set("k", "v", ex=600))
    assert found == "unknown effect_unclear"


def test_a_reply_that_admits_to_no_match_is_no_failure(pack, redis):
    for tool, arguments in [
        ("delete", {"key": "k"}),
        ("expire", {"name": "k", "expire_seconds": 9}),
        ("hdel", {"name": "k", "key": "f"}),
        ("srem", {"name": "k", "value": "v"}),
        ("zrem", {"key": "k", "member": "v"}),
        ("lpop", {"name": "k"}),
        ("lrem", {"name": "k", "count": 0, "element": "v"}),
        ("xdel", {"key": "k", "entry_id": "1-1"}),
        ("xack", {"key": "k", "group_name": "g", "entry_ids": ["1-1"]}),
    ]:
        assert pack.call(tool, arguments) == "unknown nothing_written", tool
    redis.set("k", "v")
    pack.call("delete", {"key": "k"})
    assert pack.swallow("delete", {"key": "K"}) == "fail nothing_to_change"


@pytest.mark.parametrize(
    ("refusal", "undo"),
    [
        ("CONFIG SET maxmemory 1", "CONFIG SET maxmemory 0"),
        ("ACL SETUSER agent -@write", "ACL SETUSER agent +@all"),
        ("SET k of-another-type", "DEL k"),
    ],
)
def test_a_write_that_redis_refuses_fails(pack, redis, refusal, undo):
    redis.execute_command(*refusal.split())
    try:
        assert pack.call("hset", {"name": "k", "key": "f", "value": 1}) == "fail error_as_success"
        renamed = pack.call("rename", {"old_key": "none", "new_key": "b"})
        assert renamed == "fail error_as_success"
    finally:
        redis.execute_command(*undo.split())


def test_overlapping_calls_are_not_judged_against_each_other(pack, redis):
    def resources(tool, **arguments):
        return resources_of(pack.contracts.for_call(tool, arguments), arguments, ())

    assert resources("hset", name="h", key="f", value=1) == {("redis", "h", "f")}
    assert resources("hset", name="h", key="f", value=1, expire_seconds=9) == {("redis", "h")}
    assert resources("rename", old_key="a/b", new_key="h") == {("redis", "a/b"), ("redis", "h")}
    others = {"overlap": Overlap.OTHERS}
    assert pack.call("set", {"key": "k", "value": "1"}, **others) == PASS
    assert pack.swallow("set", {"key": "k", "value": "2"}, **others) == "unknown calls_overlapped"
    assert pack.call("rpush", {"name": "l", "value": "1"}, **others) == "unknown calls_overlapped"


def test_it_signs_in_as_the_server_does_and_sends_nothing_that_writes(running, redis):
    with checked("redis", *running) as pack:
        for tool, arguments in each_tool("k", random.Random(3)):
            assert pack.call(tool, arguments) == PASS
        changes = redis.info("persistence")["rdb_changes_since_last_save"]
        for tool, arguments in each_tool("k", random.Random(3)):
            pack.swallow(tool, arguments)
        assert redis.info("persistence")["rdb_changes_since_last_save"] == changes
        assert "agent-secret" not in repr(pack.contracts) + pack.contracts.model_dump_json()


def test_a_wrong_password_is_unknown_and_is_not_shown(running, redis, port):
    own = f"redis://reader:wrong-secret@127.0.0.1:{port}"
    with checked("redis", *running, FOURGATE_REDIS_URL=own) as pack:
        assert pack.call("set", {"key": "k", "value": "v"}) == "unknown readback_unauthorized"
        assert "secret" not in repr(pack.outcome.trace)


def test_a_guard_checks_pushes_that_come_at_once_and_keeps_the_password(running, redis, tmp_path):
    log = tmp_path / "log.jsonl"
    flags = ["--pack", "redis", "--mode", "enforce", "--evidence", "--log", str(log)]
    state = {"FOURGATE_STATE_DIR": str(tmp_path), "MCP_DOCS_SEARCH_URL": ""}
    with started([*FOURGATE, "guard", *flags, "--", *running[0]], **state) as guard:
        guard.call("set", {"key": "k", "value": "v"})  # the first check may wait for imports
        guard.call_at_once("rpush", [{"name": "l", "value": "Error: file not found"}] * 5)
        guard.call("lpop", {"name": "l"})
        refused = guard.call("rpush", {"name": "k", "value": "v"})
    statuses = [record["status"] for record in read_lines(log) if "status" in record]
    assert statuses[1:] == [*["pass"] * 6, "fail"]
    assert "error_as_success" in refused["result"]["content"][0]["text"]
    assert not any(b"agent-secret" in f.read_bytes() for f in tmp_path.rglob("*") if f.is_file())


def test_a_cluster_is_read_through_its_own_client(tmp_path):
    port = free_port()
    command = [conda_bin("redis-server=8.8.0", "redis-server"), "--bind", "127.0.0.1"]
    cluster = ["--port", port, "--cluster-enabled", "yes", "--cluster-port", free_port()]
    cluster += ["--cluster-announce-ip", "127.0.0.1"]
    with backend([*command, *cluster], port, tmp_path), Redis("127.0.0.1", port) as node:
        node.execute_command("CLUSTER ADDSLOTSRANGE", 0, 16383)
        eventually(lambda: node.cluster("INFO")["cluster_state"] == "ok")
        with (
            redis_server("--port", str(port), "--cluster-mode") as running,
            checked("redis", *running) as pack,
        ):
            for tool, arguments in each_tool("{slot}", random.Random(4)):
                assert pack.call(tool, arguments) == PASS, tool


def test_json_documents_against_a_stand_in_for_the_module():
    def calls(name):
        document = json.dumps({"a": [1, 1, 2], "b": {"c": True}})
        yield "json_set", {"name": name, "path": "$", "value": document, "expire_seconds": 600}
        yield "json_set", {"name": name, "path": "$.b.c", "value": "1"}
        yield "json_set", {"name": name, "path": "$.b.c", "value": "plain text"}
        yield "json_del", {"name": name, "path": "$.b"}
        yield "json_del", {"name": name}

    with TcpFakeServer(("127.0.0.1", 0)) as fake:
        fake.daemon_threads = True
        threading.Thread(target=fake.serve_forever, daemon=True).start()
        url = f"redis://127.0.0.1:{fake.server_address[1]}"
        with redis_server("--url", url) as running, checked("redis", *running) as pack:
            pack.assert_each_is_caught(calls("first"), calls("second"))
        fake.shutdown()


@pytest.mark.parametrize(
    ("older", "sent"), [("007", 7), ("1e3", 1000), ("1.50", 1.5), ("0.10000000000000000001", 0.1)]
)
def test_an_older_text_with_the_same_amount_is_not_the_number_sent(pack, redis, older, sent):
    assert pack.call("set", {"key": "k", "value": sent}) == PASS
    redis.set("k", older)
    assert pack.swallow("set", {"key": "k", "value": sent}) == "fail field_mismatch"


@pytest.fixture
def as_server(running, redis):
    """It signs in as the server does, which is the default."""
    with checked("redis", *running) as pack:
        yield pack


@pytest.mark.parametrize("reading", ["pack", "as_server"])
def test_a_swallowed_write_of_what_was_there_is_no_pass(request, reading, redis):
    pack = request.getfixturevalue(reading)
    for tool, arguments in [
        ("set", {"key": "k", "value": True}),
        ("hset", {"name": "h", "key": "f", "value": True}),
    ]:
        assert [pack.call(tool, arguments), pack.call(tool, arguments)] == [PASS, PASS]
        assert pack.swallow(tool, arguments) == "unknown already_so"
    assert [redis.get("k"), redis.hget("h", "f")] == [b"1", b"1"]


@pytest.mark.parametrize(
    ("reading", "tool", "arguments", "other"),
    [
        ("pack", "set", {"key": "k", "value": "mine"}, "SET k theirs"),
        ("pack", "hset", {"name": "k", "key": "f", "value": "mine"}, "HSET k f theirs"),
        ("as_server", "set", {"key": "k", "value": "mine"}, "SET k theirs"),
        ("as_server", "set", {"key": "k", "value": "mine"}, "DEL k"),
        ("as_server", "set", {"key": "k", "value": "mine", "expiration": 600}, "EXPIRE k 90"),
        ("as_server", "zadd", {"key": "k", "member": "m", "score": 1}, "ZINCRBY k 1 m"),
        ("as_server", "sadd", {"name": "k", "value": "m"}, "SPOP k"),
        ("as_server", "hdel", {"name": "old", "key": "f"}, "HSET old f v"),
        ("as_server", "rename", {"old_key": "old", "new_key": "k"}, "DEL k"),
    ],
)
def test_what_another_program_writes_next_is_no_failure(
    request, redis, reading, tool, arguments, other
):
    pack = request.getfixturevalue(reading)
    redis.hset("old", "f", "v")
    found = pack.call(tool, arguments, meanwhile=lambda: redis.execute_command(*other.split()))
    assert found == "unknown effect_unclear"


@pytest.mark.parametrize("reading", ["pack", "as_server"])
def test_a_lost_or_altered_write_still_fails(request, reading, redis):
    pack, arguments = request.getfixturevalue(reading), {"key": "k", "value": "mine"}
    pack.call("set", {"key": "first", "value": "v"})

    def instead(*commands):
        for command in commands:
            redis.execute_command(*command.split())
        return pack.replies["set"]

    busy = ["SET other 1", "SET other 2", "DEL other"]
    assert pack.around("set", arguments, lambda: instead(*busy)) == "fail record_missing"
    assert pack.around("set", arguments, lambda: instead("SET k min")) == "fail field_mismatch"


def test_calls_that_get_no_check_keep_no_connection(as_server, redis):
    arguments = {"key": "k", "value": "v"}
    as_server.call("set", arguments)
    connected = redis.info("clients")["connected_clients"]
    for _ in range(20):
        as_server.around("set", arguments, lambda: {"result": {"isError": True}})
    gc.collect()
    eventually(lambda: redis.info("clients")["connected_clients"] <= connected + 2)
    assert as_server.call("set", arguments) == PASS
