"""The sqlite and postgres packs against the published servers, with nothing but --pack."""

import sys
from collections import Counter
from contextlib import contextmanager

import pytest

from support.commands import fourgate
from support.pack_coverage import assert_pack_accounts_for
from support.postgres import PASSWORD
from support.programs import pypi_bin
from support.rig import eventually, read_lines
from support.sql import TOOLS, postgres_database, sqlite_database
from support.sql_statements import SCHEMA, Statements
from support.stores import PASS, started

pytestmark = pytest.mark.real

LOST = "fail state_unchanged"
NO_MATCH = "fail nothing_to_change"
NO_CHANGE = "unknown no_change_expected"


@pytest.fixture
def sqlite(tmp_path):
    server = pypi_bin(["mcp-server-sqlite==2025.4.25", "mcp<2"], "mcp-server-sqlite")
    with sqlite_database(tmp_path / "test.db") as database:
        database.launch = [str(server), "--db-path", database.address]
        yield database


@pytest.fixture
def postgres(cluster):
    wanted, overrides = ["postgres-mcp==0.3.0", "mcp<2"], ["pglast>=7.2,<8"]
    server = pypi_bin(wanted, "postgres-mcp", python="3.12", overrides=overrides)
    with postgres_database(cluster) as database:
        database.launch = [str(server), database.address]
        yield database


@pytest.fixture(params=TOOLS)
def db(request):
    return request.getfixturevalue(request.param)


@contextmanager
def guarded(db, folder, mode):
    """Gives a function that sends SQL through a guard, and one that gives so many verdicts."""
    log = folder / "log.jsonl"
    guard = [sys.executable, "-m", "fourgate", "guard", "--pack", db.dialect, "--mode", mode]

    def verdicts(count):
        def found():
            records = [record for record in read_lines(log) if "status" in record]
            return len(records) >= count and [f"{r['status']} {r['reason_code']}" for r in records]

        return eventually(found)

    with started(
        [*guard, "--log", log, "--", *db.launch], FOURGATE_STATE_DIR=str(folder)
    ) as server:
        yield (lambda sql: server.call(db.tool, {db.argument: sql})), verdicts
    assert PASSWORD not in log.read_text()


def assert_verdicts(db, folder, mode, expected):
    """`expected` has each statement in turn, with its verdict or None."""
    wanted = [verdict for _, verdict in expected if verdict]
    with guarded(db, folder, mode) as (send, verdicts):
        for sql, _ in expected:
            send(sql)
        assert verdicts(len(wanted)) == wanted


@pytest.mark.parametrize("mode", ["shadow", "enforce"])
def test_the_sqlite_servers_silent_successes_are_caught(sqlite, tmp_path, mode):
    expected = [
        ("CREATE TABLE t (id INTEGER PRIMARY KEY AUTOINCREMENT, v)", PASS),
        ("INSERT INTO t VALUES (1, 'a')", PASS),
        ("REPLACE INTO t VALUES (1, 'b')", LOST),
        ("-- a note\nINSERT INTO t VALUES (2, 'c')", LOST),
        ("INSERT INTO t VALUES (1, 'd')", "fail error_as_success"),
        ("WITH x AS (SELECT 1) SELECT * FROM x", None),
        ("UPDATE t SET v = 'é' WHERE id = 1", PASS),
        ("DELETE FROM t WHERE id = 9", NO_MATCH),
        ("INSERT INTO t VALUES (3, hex(randomblob(16)))", PASS),
        ("DELETE FROM t WHERE id = 3", PASS),
        ("ALTER TABLE t ADD w", PASS),
    ]
    assert_verdicts(sqlite, tmp_path, mode, expected)
    assert sqlite.ask("SELECT * FROM t") == [(1, "é", None)]


@pytest.mark.parametrize("mode", ["shadow", "enforce"])
def test_the_postgres_servers_silent_successes_are_caught(postgres, tmp_path, mode):
    expected = [
        ("CREATE TABLE t (id serial PRIMARY KEY, v text)", PASS),
        ("INSERT INTO t (v) VALUES ('a') RETURNING id", PASS),
        ("SELECT * FROM t", None),
        ("SELECT misspelled FROM t", None),
        ("UPDATE t SET v = 'b' WHERE id = 9", NO_MATCH),
        ("BEGIN", NO_CHANGE),
        ("INSERT INTO t VALUES (nextval('t_id_seq'), 'stays')", PASS),
        ("ROLLBACK", "fail rollback_ignored"),
        ("INSERT INTO t VALUES (1, 'd')", "fail error_as_success"),
    ]
    assert_verdicts(postgres, tmp_path, mode, expected)
    assert postgres.ask("SELECT * FROM t ORDER BY id") == [(1, "a"), (2, "stays")]


def test_healthy_writes_pass_and_swallowed_ones_fail(db):
    db.run(SCHEMA[db.dialect])
    healthy, swallowed = Counter(), Counter()
    with started(db.launch) as server:
        db.checks.server = server
        for sql in Statements(db.dialect, 7, db.ask).take(1000 if db.dialect == "sqlite" else 500):
            creates = db.dialect == "sqlite" and sql.startswith("CREATE TABLE")
            call = ("create_table" if creates else db.tool, {db.argument: sql})
            lost = db.checks.swallow(*call) if call[0] in db.checks.replies else None
            made = db.checks.call(*call)
            assert lost != PASS, sql
            assert not made.startswith("fail"), sql
            healthy[made] += 1
            swallowed[call[0], lost] += made == PASS
    print(dict(healthy), dict(swallowed))
    assert healthy[PASS] >= 0.95 * healthy.total()
    assert sum(swallowed[tool, LOST] for tool in db.checks.replies) >= 0.95 * healthy[PASS]
    assert all(swallowed[tool, LOST] for tool in db.checks.contracts.tools)


def test_the_pack_accounts_for_the_servers_write_tools(db):
    writes = {"sqlite": ["write_query", "create_table", "append_insight"], "postgres": [db.tool]}
    with started(db.launch) as server:
        tools = [tool for tool in server.tools if tool["name"] in writes[db.dialect]]
    assert len(tools) == len(writes[db.dialect])
    compared = {tool["name"]: [db.argument] for tool in tools}
    assert_pack_accounts_for(db.dialect, tools, compared_in_code=compared)


def test_doctor_finds_the_pack_ready_and_shows_no_password(db, tmp_path):
    done = fourgate("doctor", "--pack", db.dialect, "--log", tmp_path / "log", "--", *db.launch)
    assert done.returncode == 0, done.stdout
    assert PASSWORD not in done.stdout + done.stderr
