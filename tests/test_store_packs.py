"""The redis, mongodb and excel packs, as far as they can be tested without their servers."""

import json
import zipfile
from functools import partial

import openpyxl
import pytest
from openpyxl.utils.datetime import MAC_EPOCH

from fourgate.core import ConfigError
from fourgate.core.readbacks import Doubt
from fourgate.verify import load_pack, packs_that_fit, resources_of
from fourgate.verify._packs import stores
from fourgate.verify._packs.redis.writes import WRITES as REDIS_WRITES
from support.readbacks import response, verdict
from support.stores import PASS, checked

REDIS = "uvx --from redis-mcp-server@latest redis-mcp-server"
MONGODB = "npx -y mongodb-mcp-server@latest"
UNCERTAIN = "store_uncertain"


def options(pack, launch, environ):
    _, contract = next(load_pack(pack, launch.split(), environ).each())
    try:
        return contract.check.options(environ)
    except Doubt as doubt:
        return doubt.reason


@pytest.mark.parametrize(
    ("launch", "environ", "wanted"),
    [
        (REDIS, {}, {"host": "127.0.0.1", "port": 6379, "db": 0}),
        (f"{REDIS} --url rediss://u:p%40@h:1/2", {}, {"ssl": True, "password": "p%40", "db": 2}),
        (f"{REDIS} --url=redis://h?db=4", {"REDIS_PWD": "p"}, {"db": 4, "password": "p"}),
        (f"{REDIS} --host h --port 7 --ssl", {}, {"host": "h", "port": 7, "ssl": True}),
        (f"python liar.py c -- {REDIS} --db 5", {}, {"db": 5}),
        ("uv --directory /x run src/main.py", {"REDIS_HOST": "h"}, {"host": "h"}),
        (
            f"{REDIS} --db 5",
            {"FOURGATE_REDIS_URL": "redis://r:p%40@h"},
            {"db": 5, "password": "p@"},
        ),
        ("docker run -i mcp/redis", {"FOURGATE_REDIS_URL": "redis://h/1"}, {"host": "h", "db": 1}),
        (f"{REDIS} --db 5", {"FOURGATE_REDIS_URL": "redis://h/1"}, UNCERTAIN),
        (REDIS, {"REDIS_HOST": "ignored-by-this-release"}, UNCERTAIN),
        ("docker run -i mcp/redis redis-mcp-server --url redis://localhost", {}, UNCERTAIN),
        ("sudo docker run -i mcp/redis redis-mcp-server", {}, UNCERTAIN),
        ("./start.sh", {}, UNCERTAIN),
        ("./redis-mcp-server.sh", {}, UNCERTAIN),
        ("", {}, UNCERTAIN),
    ],
)
def test_redis_is_found_where_the_server_finds_it(launch, environ, wanted):
    found = options("redis", launch, environ)
    assert (found if wanted is UNCERTAIN else {key: found[key] for key in wanted}) == wanted


def test_the_servers_password_is_not_sent_to_fourgates_own_address():
    found = options("redis", f"{REDIS} --password p", {"FOURGATE_REDIS_URL": "redis://other"})
    assert "password" not in found


@pytest.mark.parametrize(
    ("launch", "environ", "wanted"),
    [
        (MONGODB, {"MDB_MCP_CONNECTION_STRING": "mongodb://e"}, "mongodb://e"),
        (f"{MONGODB} mongodb://p", {"MDB_MCP_CONNECTION_STRING": "mongodb://e"}, "mongodb://p"),
        (f"{MONGODB} --connectionString mongodb+srv://f", {}, "mongodb+srv://f"),
        ("node /m/mongodb-mcp-server/dist/index.js mongodb://p", {}, "mongodb://p"),
        (
            f"{MONGODB} mongodb://h/mongodb-mcp-server",
            {"MDB_MCP_CONNECTION_STRING": "mongodb://e"},
            "mongodb://h/mongodb-mcp-server",
        ),
        ("docker run -i mcp/mongodb", {"FOURGATE_MONGODB_URL": "mongodb://o"}, "mongodb://o"),
        ("docker run -i mcp/mongodb", {"MDB_MCP_CONNECTION_STRING": "mongodb://e"}, UNCERTAIN),
        (f"{MONGODB} other:1/db", {"MDB_MCP_CONNECTION_STRING": "mongodb://e"}, UNCERTAIN),
        (f"{MONGODB} mongodb://p --port 5", {}, UNCERTAIN),
        (f"{MONGODB} --config c.json", {}, UNCERTAIN),
    ],
)
def test_mongodb_is_found_where_the_server_finds_it(launch, environ, wanted):
    found = options("mongodb", launch, environ)
    assert (found if wanted is UNCERTAIN else found["host"]) == wanted


@pytest.mark.parametrize(
    ("pack", "tool", "arguments", "url"),
    [
        ("redis", "delete", {"key": "k"}, "redis://u:secret@h:no-port"),
        ("mongodb", "drop-database", {"database": "d"}, "mongodb://u:sec@ret@h:no-port"),
    ],
)
def test_a_malformed_address_is_unknown_and_is_withheld_from_the_server(pack, tool, arguments, url):
    variable = f"FOURGATE_{pack.upper()}_URL"
    with checked(pack, ["./start.sh"], **{variable: url}) as checks:
        found = checks.around(tool, {**arguments, "connectionId": "preconfigured"}, response)
        assert (found, checks.contracts.credentials) == ("unknown readback_unreachable", {variable})
    assert load_pack(pack, ["./start.sh"], {}).credentials == set()


@pytest.mark.parametrize(
    ("pack", "launch"),
    [("redis", REDIS), ("mongodb", MONGODB), ("excel", "uvx excel-mcp-server stdio")],
)
def test_a_pack_fits_its_server_and_names_the_extra_that_it_lacks(pack, launch, monkeypatch):
    assert packs_that_fit(launch.split(), environ={}) == [pack]
    monkeypatch.setattr(stores, "find_spec", lambda name: None)
    with pytest.raises(ConfigError, match=f'its "{pack}" extra') as error:
        load_pack(pack, [*launch.split(), "--password", "secret"], {})
    assert "secret" not in str(error.value)


class ScriptedModules:
    """Answers as Redis's JSON and search modules are documented to. No package has them."""

    def __init__(self, **answers):
        self.answers = {name.replace("_", ".", 1): answer for name, answer in answers.items()}

    def ask(self, command, *words, **_):
        return self.answers.get(command, -1)

    def watch(self, names):
        """No other program writes here."""


def judged(tool, arguments, before, after, text):
    write = REDIS_WRITES[tool].model_validate(arguments)
    return verdict(write.judge(after, write.before(before), stores.Reply(response(text)["result"])))


@pytest.mark.parametrize(("left", "wanted"), [([1, 2], PASS), ([1, 1, 2], "fail record_present")])
def test_a_deleted_array_item_is_told_from_the_equal_one_that_takes_its_place(left, wanted):
    before, after = (ScriptedModules(JSON_GET=json.dumps([each])) for each in ([1, 1, 2], left))
    assert judged("json_del", {"name": "k", "path": "$.a[0]"}, before, after, "Deleted ") == wanted


def test_a_json_value_below_a_missing_parent_is_not_set():
    nothing, call = ScriptedModules(JSON_GET="[]"), {"name": "k", "path": "$.a.b", "value": "1"}
    assert judged("json_set", call, nothing, nothing, "JSON value set") == "fail record_missing"


def test_a_vector_index_must_be_new_and_as_sent():
    field = [b"identifier", b"vector", b"type", b"VECTOR", b"dim", 4, b"distance_metric", b"COSINE"]
    info = [b"index_definition", [b"prefixes", [b"doc:"]], b"attributes", [field]]
    none, one = ScriptedModules(FT__LIST=[]), ScriptedModules(FT__LIST=[b"i"], FT_INFO=info)
    create = partial(judged, "create_vector_index_hash", text="created")
    assert create({"index_name": "i", "dim": 4}, none, one) == PASS
    assert create({"index_name": "i", "dim": 8}, none, one) == "fail field_mismatch"
    assert create({"index_name": "i", "dim": 4}, none, none) == "fail record_missing"
    assert create({"index_name": "i", "dim": 4}, one, one) == "fail state_unchanged"


@pytest.fixture
def excel(tmp_path):
    with checked("excel", ["excel-mcp-server", "stdio", f"--allow-dir={tmp_path}"]) as checks:
        yield checks


def write_range(excel, rows, save, path="b.xlsx"):
    call = {"path": path, "sheet": "Sheet", "at": "A1", "rows": rows}
    return excel.around("write_range", call, lambda: save() or response("{}"))


def test_two_spellings_of_a_workbooks_path_are_one_resource(excel, tmp_path):
    [contract] = excel.contracts.of("delete_sheet")
    for path in ("b.xlsx", "x/../b.xlsx", str(tmp_path / "b.xlsx")):
        found = resources_of(contract, {"path": path, "sheet": "S"}, ())
        assert found == {(tmp_path.resolve() / "b.xlsx").parts}


@pytest.mark.parametrize("path", ["../b.xlsx", "b.txt"])
def test_a_file_that_the_server_would_refuse_is_not_read(excel, path):
    assert write_range(excel, [[1]], lambda: None, path) == "unknown readback_outside_roots"


def test_workbooks_in_a_container_are_read_only_where_the_operator_says(tmp_path):
    launch = ["docker", "run", "-i", "image", "excel-mcp-server", "--allow-dir", "/data"]
    save = partial(openpyxl.Workbook().save, tmp_path / "b.xlsx")
    with checked("excel", launch) as excel:
        assert write_range(excel, [[None]], save) == "unknown store_uncertain"
    (tmp_path / "b.xlsx").unlink()
    with checked("excel", launch, FOURGATE_EXCEL_DIR=str(tmp_path)) as excel:
        assert write_range(excel, [[None]], save) == PASS


def test_a_file_that_is_no_workbook_is_unknown(excel, tmp_path):
    def save():
        (tmp_path / "b.xlsx").write_bytes(b"PK no archive")

    assert write_range(excel, [[1]], save) == "unknown readback_shape_invalid"


def test_a_workbook_as_other_programs_save_it_is_read(excel, tmp_path):
    """It has prefixed tags, cells without names, texts in runs, and dates that count from 1904."""
    sheet = """<x:worksheet xmlns:x="http://schemas.openxmlformats.org/spreadsheetml/2006/main">
      <x:sheetData><x:row><x:c t="inlineStr"><x:is><x:r><x:t>a</x:t></x:r><x:r><x:t>b</x:t></x:r>
      <x:rPh><x:t>guide</x:t></x:rPh></x:is></x:c><x:c><x:v>1E+2</x:v></x:c></x:row>
      <x:row spans="1:2" r="2"><x:c r="B2"><x:v>366</x:v></x:c></x:row>
      </x:sheetData></x:worksheet>"""

    def save():
        book = openpyxl.Workbook()
        book.epoch = MAC_EPOCH
        book.save(tmp_path / "plain.xlsx")
        with (
            zipfile.ZipFile(tmp_path / "plain.xlsx") as plain,
            zipfile.ZipFile(tmp_path / "b.xlsx", "w") as other,
        ):
            for name in plain.namelist():
                other.writestr(name, sheet if name.endswith("sheet1.xml") else plain.read(name))

    assert write_range(excel, [["ab", 100], [None, "1905-01-01"]], save) == PASS
    assert write_range(excel, [["ab", "100"]], save) == "fail field_mismatch"
