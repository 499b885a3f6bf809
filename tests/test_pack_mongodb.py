"""The mongodb pack against mongodb-mcp-server and a real MongoDB."""

import random

import pytest
from pymongo import MongoClient

from fourgate.core.readbacks import Overlap
from fourgate.core.tools import is_write
from fourgate.verify import resources_of
from support.pack_coverage import assert_pack_accounts_for
from support.programs import conda_bin, npm_bin
from support.stores import PASS, TEXTS, arguments_of, backend, checked, free_port, started

pytestmark = pytest.mark.real

HERE = {"connectionId": "preconfigured", "database": "shop"}
ITEMS = {**HERE, "collection": "items"}
VALUES = [
    *TEXTS,
    *(0, -1, 2**40, 0.1, 1e300, True, None, [], {}, [1, [2, {"a": None}]], {"b": 1, "a": {"c": 2}}),
    {"$oid": "65f1a2b3c4d5e6f708192a3b"},
    {"$date": "2027-03-01T09:30:00.123456+02:00"},
    {"$date": "2027-03-01T09:30:00"},
    {"$date": "2027-03-01"},
    {"$date": {"$numberLong": "-99999999999999"}},
    {"$numberLong": "9007199254740993"},
    {"$numberDecimal": "19.90"},
    {"$numberDouble": "NaN"},
    {"$binary": {"base64": "AQID", "subType": "00"}},
    {"$uuid": "3b241101-e2bb-4255-8caf-4136c566a962"},
    {"$regularExpression": {"pattern": "^a", "options": "i"}},
    {"$timestamp": {"t": 5, "i": 1}},
    {"$ref": "others", "$id": 1},
]


@pytest.fixture(scope="module")
def port(tmp_path_factory):
    port, folder = free_port(), tmp_path_factory.mktemp("mongodb")
    command = [conda_bin("mongodb=8.3", "mongod"), "--dbpath", folder, "--auth", "--nounixsocket"]
    local = ["--bind_ip", "127.0.0.1", "--port", port, "--setParameter", "ttlMonitorEnabled=false"]
    with backend([*command, *local], port, folder):
        with MongoClient("127.0.0.1", port) as first:
            first.admin.command("createUser", "agent", pwd="agent-secret", roles=["root"])
        with MongoClient(url_of(port)) as admin:
            admin.admin.command("createUser", "reader", pwd="pw", roles=["readAnyDatabase"])
        yield port


def url_of(port, login="agent:agent-secret"):
    return f"mongodb://{login}@127.0.0.1:{port}/"


@pytest.fixture(scope="module")
def running(port, tmp_path_factory):
    program = npm_bin("mongodb-mcp-server@2.1.1", "mongodb-mcp-server")
    quiet = ["--telemetry", "disabled", "--loggers", "stderr"]
    launch = [str(program), url_of(port), *quiet, "--disabledTools", "atlas,atlas-local,assistant"]
    with started(launch, HOME=str(tmp_path_factory.mktemp("home")), DO_NOT_TRACK="1") as server:
        yield launch, server


@pytest.fixture
def shop(port):
    with MongoClient(url_of(port)) as client:
        client.drop_database("shop")
        yield client.shop


@pytest.fixture
def pack(running, shop, port):
    """It reads as a user who cannot write."""
    with checked("mongodb", *running, FOURGATE_MONGODB_URL=url_of(port, "reader:pw")) as pack:
        yield pack


def updates(value):
    yield {"$set": {"changed": [value], "deep.er.still": 1, "tags.0": "first"}}
    yield {"$inc": {"n": 2, "fresh": 0.1}, "$currentDate": {"seen": True}}
    yield {"$mul": {"n": 1.5}, "$unset": {"value": ""}}
    yield {"$min": {"n": -5}, "$max": {"top": {"$date": "2030-01-01T00:00:00Z"}}}
    yield {"$rename": {"changed": "moved.here"}}
    yield {"$push": {"tags": "b"}}
    yield {"$push": {"tags": {"$each": ["c", "d", "e"], "$position": -1, "$slice": -5}}}
    yield {"$addToSet": {"tags": {"$each": ["b", "z", "z"]}}}
    yield {"$pull": {"tags": {"$in": ["c", "q"]}, "lines": {"sku": "x"}}}
    yield {"$pullAll": {"tags": ["d"]}}
    yield {"$pop": {"tags": -1}}
    yield {"$inc": {"lines.$[].count": 1}}


def documents(name, rng):
    lines = [{"sku": "x", "count": 1}, {"sku": "y", "count": 2}]
    batch = {"batch": name, "n": 1, "tags": ["a", "b"], "lines": lines}
    ids = [{}, {}, {"_id": name}, {"_id": {"of": name}}]
    yield (
        "insert-many",
        {**ITEMS, "documents": [i | batch | {"value": rng.choice(VALUES)} for i in ids]},
    )
    yield "insert-many", {**ITEMS, "documents": [{"all": VALUES}]}
    for update in updates(rng.choice(VALUES)):
        query = rng.choice([{"batch": name}, {"batch": {"$regex": f"^{name}$"}, "n": {"$lt": 99}}])
        yield "update-many", {**ITEMS, "filter": query, "update": update}
    for key in ("_id", "code"):
        query = {key: f"new {name}", "$and": [{"a.b": {"$eq": 1}}], "n": 4, "old": {"$ne": 1}}
        update = {"$inc": {"n": 1}, "$setOnInsert": {"made": rng.choice(VALUES)}}
        yield "update-many", {**ITEMS, "filter": query, "update": update, "upsert": True}
    yield "update-many", {**ITEMS, "filter": {"batch": name}, "update": {"$set": {"batch": "old"}}}
    yield "delete-many", {**ITEMS, "filter": {"batch": "old"}}


def catalog(name, rng):
    base = {**HERE, "database": name}
    first, second = {**base, "collection": "first"}, {**base, "collection": "second é"}
    keys = rng.choice([{"a": 1, "b": -1}, {"n": 1, "title": "text"}, {"a": "hashed"}])
    yield "create-collection", first
    yield "create-index", {**first, "name": "i", "definition": [{"type": "classic", "keys": keys}]}
    yield "create-index", {**first, "definition": [{"type": "classic", "keys": {"z": 1}}]}
    yield "drop-index", {**first, "indexName": "i", "type": "classic"}
    rows = {"$documents": [{"_id": n, "kind": n % 2} for n in range(5)]}
    yield "aggregate-db", {**base, "pipeline": [rows, {"$merge": {"into": "first"}}]}
    totals = {"$group": {"_id": "$kind", "total": {"$sum": 1}}}
    yield "aggregate", {**first, "pipeline": [totals, {"$out": "totals"}]}
    yield "rename-collection", {**first, "newName": "second é"}
    yield "drop-collection", second
    yield "drop-database", base


def each_tool(name, rng):
    return [*documents(name, rng), *catalog(name, rng)]


def test_the_pack_accounts_for_each_write_tool_and_argument(pack):
    covered = pack.contracts.tools
    tools = [tool for tool in pack.server.tools if is_write(tool) or tool["name"] in covered]
    assert_pack_accounts_for("mongodb", tools, compared_in_code=arguments_of("mongodb"))


def test_varied_healthy_writes_pass(pack):
    rng = random.Random(1)
    calls = [call for n in range(25) for call in documents(f"r{n}", rng)]
    pack.assert_healthy([*calls, *(call for n in range(6) for call in catalog(f"r{n}", rng))])


def test_each_swallowed_call_fails(pack):
    rng = random.Random(2)
    tried = pack.assert_each_is_caught(each_tool("first", rng), each_tool("second", rng))
    assert tried == pack.contracts.tools.keys()


def test_an_integer_that_the_server_rounds_fails(pack):
    big = {"n": 9007199254740993}
    assert pack.call("insert-many", {**ITEMS, "documents": [big]}) == "fail field_mismatch"
    assert (
        pack.call("update-many", {**ITEMS, "update": {"$set": {"m": big}}}) == "fail field_mismatch"
    )


def test_a_second_index_that_the_server_leaves_out_fails(pack):
    both = [{"type": "classic", "keys": {key: 1}} for key in "ab"]
    assert pack.call("create-index", {**ITEMS, "definition": both}) == "fail record_missing"


def test_dropping_what_was_not_there_fails(pack, shop):
    shop.items.insert_one({})
    assert pack.call("drop-collection", {**HERE, "collection": "Items"}) == "fail nothing_to_change"


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("insert-many", {"documents": [{"a": 1}]}),
        ("insert-many", {"documents": [{"_id": 5, "a": 1}]}),
        ("update-many", {"update": {"$inc": {"n": 1}}}),
        ("update-many", {"update": {"$push": {"tags": "a"}}}),
        ("update-many", {"filter": {"k": 1}, "update": {"$set": {"k": 2}}, "upsert": True}),
    ],
)
def test_a_swallowed_repeat_is_not_passed_on_the_first_one(pack, shop, tool, arguments):
    shop.items.insert_one({})
    assert pack.call(tool, ITEMS | arguments) == PASS
    assert pack.swallow(tool, ITEMS | arguments) == "fail state_unchanged"


def test_an_update_that_cannot_be_worked_out_fails_only_if_nothing_changed(pack, shop):
    shop.items.insert_one({"lines": [{"sku": "x", "count": 1}]})
    call = {**ITEMS, "filter": {"lines.sku": "x"}, "update": {"$inc": {"lines.$.count": 1}}}
    assert pack.call("update-many", call) == "unknown effect_unclear"
    assert pack.swallow("update-many", call) == "fail state_unchanged"


def test_a_document_that_a_ttl_index_may_have_taken_is_neither_lost_nor_deleted(pack, shop):
    def expires():
        shop.items.delete_many({})

    def dated(year):
        return {**ITEMS, "documents": [{"at": {"$date": f"{year}-01-01T00:00:00Z"}}]}

    shop.items.create_index("at", expireAfterSeconds=60)
    assert pack.call("insert-many", dated(2001), meanwhile=expires) == "unknown record_expired"
    assert pack.call("insert-many", dated(2201), meanwhile=expires) == "fail record_missing"
    assert pack.call("insert-many", dated(2001)) == PASS
    assert pack.call("delete-many", ITEMS) == "unknown record_expired"


def test_a_reply_that_admits_to_no_match_is_no_failure(pack):
    assert pack.call("delete-many", ITEMS) == "unknown nothing_written"
    assert (
        pack.call("update-many", {**ITEMS, "update": {"$set": {"a": 1}}})
        == "unknown nothing_written"
    )


def test_a_write_through_another_connection_is_unknown(pack, port):
    reply = pack.server.call("connect", {"connectionString": url_of(port)})
    other = ITEMS | reply["result"]["structuredContent"]
    assert pack.call("insert-many", {**other, "documents": [{}]}) == "unknown store_uncertain"


def test_code_in_a_filter_is_never_run_and_a_reading_pipeline_is_no_write(pack, shop):
    shop.items.insert_one({})
    pack.call("delete-many", {**ITEMS, "filter": {"a": 1}})
    assert (
        pack.swallow("delete-many", {**ITEMS, "filter": {"$where": "true"}})
        == "unknown effect_unclear"
    )
    assert pack.contracts.for_call("aggregate", {**ITEMS, "pipeline": [{"$match": {}}]}) is None


def test_more_matches_than_are_read_can_still_fail(pack, shop):
    shop.items.insert_many({"n": n} for n in range(5100))
    assert (
        pack.call("update-many", {**ITEMS, "update": {"$set": {"a": 1}}})
        == "unknown readback_too_large"
    )
    assert (
        pack.swallow("update-many", {**ITEMS, "update": {"$set": {"a": 2}}})
        == "fail state_unchanged"
    )
    assert pack.call("delete-many", ITEMS) == PASS


def test_overlapping_calls_are_not_judged_against_each_other(pack, shop):
    def resources(tool, arguments):
        return resources_of(pack.contracts.for_call(tool, arguments), arguments, ())

    assert resources("drop-database", HERE) == {("mongodb", "shop")}
    renamed = resources("rename-collection", {**ITEMS, "newName": "a/b"})
    assert renamed == {("mongodb", "shop", "items"), ("mongodb", "shop", "a/b")}
    assert resources("aggregate", {**ITEMS, "pipeline": [{"$out": "o"}]}) == {
        ("mongodb", "shop", "o")
    }
    shop.items.insert_one({})
    counted = pack.call(
        "update-many", {**ITEMS, "update": {"$inc": {"n": 1}}}, overlap=Overlap.OTHERS
    )
    assert counted == "unknown calls_overlapped"


def test_it_signs_in_as_the_server_does_unless_it_has_its_own_address(running, shop, port):
    with checked("mongodb", *running) as pack:
        assert pack.call("create-collection", ITEMS) == PASS
    with checked("mongodb", *running, FOURGATE_MONGODB_URL=url_of(port, "reader:secret")) as pack:
        assert pack.call("create-collection", ITEMS) == "unknown readback_unauthorized"
        assert "secret" not in repr((pack.outcome.trace, pack.contracts))


def test_an_upsert_starts_from_the_one_choice_that_its_filter_leaves(pack, shop):
    upsert = {"filter": {"n": {"$in": [5]}}, "update": {"$inc": {"n": 1}}, "upsert": True}
    assert pack.call("update-many", ITEMS | upsert) == PASS
    assert shop.items.find_one()["n"] == 6


def test_a_change_of_type_that_the_reply_counts_must_show(pack, shop):
    shop.items.insert_one({"n": 1})
    as_decimal, as_long = (
        ITEMS | {"update": {"$set": {"n": {kind: "1"}}}}
        for kind in ("$numberDecimal", "$numberLong")
    )
    assert pack.call("update-many", as_decimal) == PASS
    assert pack.swallow("update-many", as_long) == "unknown effect_unclear"


def test_a_compound_id_that_the_server_reorders_is_not_missing(pack, shop):
    inserted = ITEMS | {"documents": [{"_id": {"b": 1, "2": 2}}]}
    assert pack.call("insert-many", inserted) == "unknown effect_unclear"
    assert [*shop.items.find_one()["_id"]] == ["2", "b"]


def test_an_empty_timestamp_that_the_database_fills_in_is_no_mismatch(pack, shop):
    empty = {"$timestamp": {"t": 0, "i": 0}}
    assert pack.call("insert-many", ITEMS | {"documents": [{"at": empty, "in": [empty]}]}) == PASS
    assert shop.items.find_one()["at"].time > 0
    for update in ({"filter": {}}, {"filter": {"n": 1}, "upsert": True}):
        assert pack.call("update-many", ITEMS | update | {"update": {"$set": {"b": empty}}}) == PASS
