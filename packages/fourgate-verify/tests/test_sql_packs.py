"""The sqlite and postgres packs, judged by what the database really holds."""

import sqlite3
from collections import Counter
from contextlib import closing
from pathlib import Path

import psycopg
import pytest

from fourgate.core.readbacks import Overlap
from fourgate.verify import load_pack
from support.sql import SUCCESS, TOOLS, postgres_database, sqlite_database
from support.sql_statements import SCHEMA, Statements
from support.stores import PASS, checked

LOST = "fail state_unchanged"
NO_MATCH = "fail nothing_to_change"
UNCLEAR = "unknown effect_unclear"
NO_CHANGE = "unknown no_change_expected"
OPEN = "unknown transaction_open"

START = """
CREATE TABLE t (id integer PRIMARY KEY, v text, n integer DEFAULT 5);
INSERT INTO t VALUES (1, 'a', 10), (2, 'b', 20);
CREATE TABLE loose (v text, n integer);
INSERT INTO loose VALUES ('a', 1), ('a', 1), (NULL, 2);
"""


@pytest.fixture
def lite(tmp_path):
    with sqlite_database(tmp_path / "a ?#b.db") as database:
        database.run(START)
        yield database


@pytest.fixture
def pg(cluster):
    with postgres_database(cluster) as database:
        database.run(START)
        yield database


@pytest.fixture(params=["lite", pytest.param("pg", marks=pytest.mark.real)])
def db(request):
    return request.getfixturevalue(request.param)


def assert_decided(db, script):
    """Each line is a FAIL when it is swallowed, and then a PASS. One after a + is only run."""
    wrong = {}
    for sql in script.strip().replace("\n            ", " ").splitlines():
        if sql.strip().startswith("+"):
            db.run(sql.strip()[1:])
        elif (verdicts := (db.swallowed(sql), db.honest(sql))) != (LOST, PASS):
            wrong[sql.strip()] = verdicts
    assert not wrong


@pytest.mark.parametrize("seed", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_generated_statements_get_no_wrong_verdict(db, seed):
    db.run(SCHEMA[db.dialect])
    verdicts = Counter()
    for sql in Statements(db.dialect, seed, db.ask).take(250):
        before, lost, made = db.dump(), db.swallowed(sql), db.honest(sql)
        assert lost != PASS, sql
        if db.dump() == before:
            assert lost != LOST, sql
            assert not made.startswith("fail") or made == NO_MATCH, sql
        else:
            assert lost != NO_MATCH, sql
            assert not made.startswith("fail"), sql
        verdicts.update([lost, made])
    print(dict(verdicts))
    assert verdicts[PASS] + verdicts[LOST] + verdicts[NO_MATCH] >= 0.9 * verdicts.total()


def test_writes_that_both_databases_know(db):
    assert_decided(
        db,
        """
        INSERT INTO loose VALUES ('a', 1)
        INSERT INTO t VALUES (3, 'c', 1) RETURNING id
        WITH x AS (SELECT 4 AS id) INSERT INTO t (id) SELECT id FROM x
        WITH t AS (SELECT 4 AS id) UPDATE t SET v = 'w' WHERE id IN (SELECT id FROM t)
        UPDATE loose SET n = n + 1 WHERE v = 'a'
        UPDATE loose SET v = 'was null' WHERE v IS NULL
        UPDATE t SET id = id + 10 WHERE id = 4
        UPDATE t SET (v, n) = (SELECT max(v), t.id FROM loose) WHERE id = 1
        UPDATE t SET v = 'x' WHERE v IS DISTINCT FROM 'x' AND id = 2 RETURNING *
        UPDATE t SET n = CAST('3' AS NUMERIC) / 2 * 2 WHERE id = 2
        UPDATE t SET v = CURRENT_TIMESTAMP WHERE id = 3
        INSERT INTO t VALUES (2, 'y', 1), (7, 'z', 1), (7, 'zz', 2) ON CONFLICT DO NOTHING
        INSERT INTO t (id) VALUES (2) ON CONFLICT (id) DO UPDATE SET n = excluded.n + t.n
        INSERT INTO t VALUES (2, CURRENT_TIMESTAMP, 99) ON CONFLICT (id)
            DO UPDATE SET v = excluded.v, n = excluded.n
        DELETE FROM loose WHERE n = 2 AND v = 'a'
        DELETE FROM t WHERE id = 3 AND v <= CAST(CURRENT_DATE AS text) || 'z'
        BEGIN; UPDATE t SET n = n - 1 WHERE id = 1; UPDATE t SET n = n + 1 WHERE id = 2; COMMIT
        DELETE FROM loose WHERE n = 77; DELETE FROM t WHERE id = 7; SELECT 1
        CREATE TABLE fresh (a integer, b text); INSERT INTO fresh VALUES (1, 'x'), (2, 'y')
        CREATE INDEX "By B" ON fresh (b)
        DROP INDEX "By B"
        ALTER TABLE fresh DROP COLUMN b
        CREATE VIEW seen AS SELECT * FROM fresh
        DROP VIEW IF EXISTS seen
        DELETE FROM fresh
        BEGIN; INSERT INTO fresh VALUES (1); END
        INSERT INTO fresh VALUES (2); INSERT INTO loose VALUES ('of', (SELECT max(a) FROM fresh))
        CREATE UNIQUE INDEX by_name ON t (lower(v)) WHERE n > 1000
        INSERT INTO t VALUES (20, 'Name', 1001) ON CONFLICT DO NOTHING
        INSERT INTO t VALUES (21, 'NAME', 1002) ON CONFLICT (lower(v)) WHERE n > 1000
            DO UPDATE SET n = excluded.n
        DELETE FROM t WHERE id = 20; INSERT INTO t (id, v) VALUES (22, 'in its place')
        DROP TABLE IF EXISTS fresh; CREATE TABLE fresh (c text)
        """,
    )


def test_writes_that_only_sqlite_knows(lite):
    assert_decided(
        lite,
        """
        REPLACE INTO t (id, v) VALUES (1, 'a')
        REPLACE INTO t VALUES (2, 'first', 1), (2, 'last', 2)
        INSERT INTO [T] (`V`, "n") VALUES ("a text in double quotes", '12.0')
        INSERT INTO main.t VALUES (NULL, 1.5, 'word'), (-4, x'00ff', 0x10)
        INSERT INTO t (v) VALUES (hex(randomblob(8)))
        INSERT INTO t (v) VALUES (datetime('now', '+1 day'))
        INSERT INTO t (id, n) VALUES (1, 1) ON CONFLICT (id) DO UPDATE SET n = n + 1
        UPDATE OR REPLACE t SET v = date() WHERE rowid = 1
        UPDATE loose SET rowid = 50 WHERE n = 2
        CREATE TABLE names (name TEXT PRIMARY KEY COLLATE NOCASE, x ANY) STRICT, WITHOUT ROWID
        INSERT INTO names VALUES ('Ann', '001')
        INSERT INTO names VALUES ('ANN', 2) ON CONFLICT (name) DO UPDATE SET x = excluded.x
        INSERT OR REPLACE INTO names VALUES ('ann', 3)
        CREATE TABLE counted (id INTEGER PRIMARY KEY AUTOINCREMENT)
        INSERT INTO counted VALUES (NULL)
        DELETE FROM sqlite_sequence WHERE name = 'counted'
        CREATE VIEW shown AS SELECT v FROM loose
        CREATE TRIGGER fill INSTEAD OF INSERT ON shown BEGIN INSERT INTO loose (v)
            VALUES (CASE WHEN 1 THEN new.v END); END;
        INSERT INTO shown VALUES ('through a view')
        DROP TRIGGER fill
        CREATE VIRTUAL TABLE search USING fts5(body)
        INSERT INTO search (body) VALUES ('some words')
        DELETE FROM search WHERE search MATCH 'words'
        CREATE VIRTUAL TABLE boxes USING rtree(id, low, high)
        INSERT INTO boxes VALUES (1, 1.5, 2.5)
        ANALYZE
        CREATE TABLE bare (a, b DEFAULT word)
        REPLACE INTO bare (a) VALUES (CAST(1 AS REAL)), (2)
        CREATE TABLE k (id INTEGER PRIMARY KEY, u UNIQUE, n)
        INSERT INTO k (u, n) VALUES ('a', 1), ('a', 2), ('b', 1)
            ON CONFLICT (u) DO UPDATE SET n = n + excluded.n
        INSERT INTO k VALUES (1, 'c', 0), (9, 'b', 0)
            ON CONFLICT (id) DO UPDATE SET n = 7 ON CONFLICT DO NOTHING
        UPDATE OR IGNORE k SET u = 'same'
        UPDATE k SET n = 7.0 WHERE n = 7
        INSERT INTO k (u) VALUES (CAST(x'ff' AS TEXT))
        CREATE TABLE lax (a UNIQUE ON CONFLICT IGNORE, b NOT NULL ON CONFLICT REPLACE DEFAULT 3)
        INSERT INTO lax VALUES (1, NULL), (1, 4)
        + INSERT INTO t VALUES (9223372036854775807, 'last', 0)
        INSERT INTO t (v) VALUES ('after the last rowid')
        """,
    )


@pytest.mark.real
def test_writes_that_only_postgres_knows(pg):
    assert_decided(
        pg,
        r"""
        CREATE TYPE mood AS ENUM ('low')
        ALTER TYPE mood ADD VALUE 'high'
        CREATE DOMAIN code AS char(4) CHECK (VALUE <> '')
        CREATE TABLE rich (id uuid PRIMARY KEY DEFAULT gen_random_uuid(), m mood, tags text[],
            doc json, at timestamptz DEFAULT now(), c code, raw bytea, ip inet, p point)
        INSERT INTO rich (m, tags, doc, c, raw, ip, p) VALUES ('high', ARRAY['a', 'b,c'],
            '{"a":  1}', 'ab', '\x00ff', '10.0.0.1', '(1,2)')
        INSERT INTO rich (id, at, tags) VALUES (gen_random_uuid(), 'now', '{}')
        INSERT INTO rich (at, doc) SELECT now(), to_json(i) FROM generate_series(1, 3) i
        UPDATE rich SET tags = array_append(tags, $x$it's; /* $x$), m = 'low' WHERE c = 'ab'
        UPDATE rich SET tags[1] = E'it\'s' /* a /* nested */ comment */ WHERE m = 'low'
        UPDATE ONLY public.t SET n = DEFAULT WHERE id = 1
        UPDATE t SET n = 100 + (random() * 1000)::int WHERE id = 2
        INSERT INTO t VALUES (5)
        INSERT INTO t VALUES (5, 'e') ON CONFLICT ON CONSTRAINT t_pkey DO UPDATE SET v = 'e'
        DELETE FROM loose USING t WHERE t.v = loose.v
        CREATE TABLE ids (id bigint GENERATED BY DEFAULT AS IDENTITY PRIMARY KEY, v text)
        INSERT INTO ids VALUES (1000, 'ahead of the sequence')
        INSERT INTO ids VALUES (DEFAULT, 'ahead of the sequence')
        CREATE TABLE parts (k int, v text) PARTITION BY LIST (k)
        CREATE TABLE part PARTITION OF parts DEFAULT
        INSERT INTO parts VALUES (1, 'a')
        UPDATE parts SET k = 2 WHERE k = 1
        CREATE VIEW shown AS SELECT id, v FROM t
        UPDATE shown SET v = 'through a view' WHERE id = 5
        INSERT INTO shown VALUES (6, 'f')
        CREATE OR REPLACE VIEW shown AS SELECT id, v FROM t WHERE id > 0
        CREATE SCHEMA "Other"
        CREATE TABLE "Other".t (id int)
        INSERT INTO "Other".t VALUES (1)
        CREATE INDEX ON loose (n)
        ALTER TABLE loose ADD UNIQUE (n), ADD CONSTRAINT big CHECK (n > 0), ALTER n TYPE bigint
        ALTER TABLE loose DROP CONSTRAINT big, ALTER COLUMN n SET NOT NULL
        ALTER TABLE loose ALTER n SET DEFAULT 1
        ALTER TABLE loose ENABLE ROW LEVEL SECURITY
        CREATE POLICY everyone ON loose USING (true)
        COMMENT ON COLUMN loose.n IS 'a number'
        CREATE FUNCTION same() RETURNS trigger AS $$ BEGIN RETURN NEW; END $$ LANGUAGE plpgsql
        CREATE TRIGGER same BEFORE INSERT OR UPDATE ON loose FOR EACH ROW EXECUTE FUNCTION same()
        DROP TRIGGER same ON loose
        DROP FUNCTION same()
        TRUNCATE TABLE loose, ids RESTART IDENTITY
        WITH new AS (INSERT INTO ids (v) VALUES ('parent') RETURNING id)
            INSERT INTO loose SELECT 'child', id FROM new
        WITH moved AS (DELETE FROM loose RETURNING v) INSERT INTO ids (v) SELECT v FROM moved
        WITH done AS (UPDATE t SET n = 8 WHERE id = 1 RETURNING id) SELECT count(*) FROM done
        SET LOCAL lock_timeout = 50; LOCK t; EXPLAIN ANALYZE UPDATE t SET n = 9 WHERE id = 1
        INSERT INTO t SELECT 30
        TRUNCATE ids; INSERT INTO ids (v) VALUES ('parent'), ('anew')
        INSERT INTO rich (at) VALUES ('now()')
        ALTER TYPE mood RENAME VALUE 'low' TO 'calm'
        ALTER TABLE parts DETACH PARTITION part
        ALTER TABLE parts ATTACH PARTITION part DEFAULT
        CREATE MATERIALIZED VIEW kept AS SELECT 1
        REFRESH MATERIALIZED VIEW kept
        CREATE ROLE analyst
        CREATE EXTENSION citext
        CREATE TABLE mail (address citext PRIMARY KEY, n int)
        INSERT INTO mail VALUES ('A@x', 1)
        INSERT INTO mail VALUES ('a@X', 2) ON CONFLICT (address) DO UPDATE SET n = excluded.n
        """,
    )


def test_a_where_clause_that_matches_no_row_says_so(db):
    assert db.honest("UPDATE t SET n = 1 WHERE v = 'A'") == NO_MATCH
    assert db.honest("DELETE FROM t WHERE id = 9") == NO_MATCH
    assert (
        db.honest("UPDATE t SET n = 1 WHERE id = 1; UPDATE loose SET n = 1 WHERE n = 9") == UNCLEAR
    )


def test_a_statement_with_nothing_to_do_is_neither_a_pass_nor_a_fail(db):
    db.run("DELETE FROM loose; CREATE VIEW shown AS SELECT 1")
    for sql in [
        "DELETE FROM loose",
        "INSERT INTO t VALUES (1, 'z', 0) ON CONFLICT DO NOTHING",
        "INSERT INTO loose SELECT v, n FROM t WHERE id = 9",
        "CREATE TABLE IF NOT EXISTS t (other text)",
        "CREATE TABLE IF NOT EXISTS shown (other text)",
        "DROP TABLE IF EXISTS absent",
    ]:
        assert (db.swallowed(sql), db.honest(sql)) == (NO_CHANGE, NO_CHANGE), sql


def test_setting_a_value_that_is_there_passes_only_if_the_row_shows_the_write(db):
    sql = "UPDATE t SET v = 'a' WHERE id = 1"
    assert db.swallowed(sql).startswith("unknown")
    assert db.honest(sql) == (PASS if db.dialect == "postgres" else NO_CHANGE)


def test_a_delete_of_rows_that_an_earlier_delete_took_with_it_is_no_fail(db):
    db.run("CREATE TABLE child (id integer REFERENCES t ON DELETE CASCADE)")
    db.run("INSERT INTO child VALUES (1)" + "; PRAGMA foreign_keys = on" * (db.dialect == "sqlite"))
    assert db.honest("DELETE FROM t WHERE id = 1") == PASS
    assert db.honest("DELETE FROM child WHERE id = 1") == NO_CHANGE


@pytest.mark.parametrize(
    ("link", "first", "then", "expected"),
    [
        ("c ON DELETE CASCADE", "DELETE FROM c WHERE id = 1", "DELETE FROM c", NO_CHANGE),
        ("t ON DELETE SET NULL", "DELETE FROM t", "UPDATE c SET up = NULL", NO_CHANGE),
        ("t ON UPDATE CASCADE", "UPDATE t SET id = id + 5", "UPDATE c SET up = 6", NO_CHANGE),
        ("c ON DELETE CASCADE", "DELETE FROM c WHERE id = 1", "UPDATE c SET id = 9", NO_MATCH),
    ],
)
def test_a_change_that_a_foreign_key_has_already_made_is_no_fail(db, link, first, then, expected):
    db.run(f"CREATE TABLE c (id integer PRIMARY KEY, up integer REFERENCES {link})")
    db.run("PRAGMA foreign_keys = on" if db.dialect == "sqlite" else "SELECT 1")
    db.run("INSERT INTO c VALUES (1, NULL), (2, 1)")
    assert db.honest(first) == PASS
    assert db.honest(f"{then} WHERE up = 1") == expected


def test_a_delete_from_an_unrelated_table_excuses_nothing(db):
    db.run("CREATE TABLE child (id integer REFERENCES t ON DELETE CASCADE)")
    assert db.honest("DELETE FROM loose WHERE n = 2") == PASS
    assert db.honest("DELETE FROM child WHERE id = 1") == NO_MATCH


def test_a_delete_that_a_trigger_has_already_made_is_no_fail(lite):
    lite.run("CREATE TRIGGER tidy AFTER DELETE ON t BEGIN DELETE FROM loose WHERE v = old.v; END")
    assert lite.honest("DELETE FROM t WHERE id = 1") == PASS
    assert lite.honest("DELETE FROM loose WHERE v = 'a'") == NO_CHANGE


@pytest.mark.parametrize(
    "making",
    [
        "CREATE TEMP TABLE t (id, v, n)",
        'CREATE TABLE IF NOT EXISTS temp."T" (id, v, n)',
        "CREATE TEMPORARY TABLE draft (id, v, n); ALTER TABLE draft RENAME TO t",
        "CREATE TEMP TRIGGER skip BEFORE INSERT ON t BEGIN SELECT RAISE(IGNORE); END",
    ],
)
def test_a_write_that_a_temporary_table_or_trigger_may_have_taken_is_no_fail(lite, making):
    lite.honest(making)
    for sql in ("INSERT INTO t VALUES (3, 'c', 1)", "UPDATE t SET v = 'd' WHERE id = 3"):
        assert lite.honest(sql) == "unknown temporary_table"
    assert lite.swallowed("INSERT INTO loose VALUES ('b', 3)") == LOST


@pytest.mark.parametrize(
    ("sent", "run"),
    [
        ("INSERT INTO t VALUES (3, 'long', 1)", "INSERT INTO t VALUES (3, 'lon', 1)"),
        ("INSERT INTO loose VALUES ('b', 1), ('b', 1)", "INSERT INTO loose VALUES ('b', 1)"),
        ("INSERT INTO loose VALUES ('a', 1)", "INSERT INTO loose VALUES ('other', 1)"),
        ("UPDATE t SET n = n + 1", "UPDATE t SET n = n + 1 WHERE id = 1"),
        ("UPDATE t SET n = n + 1", "UPDATE t SET n = n + 2"),
        ("UPDATE t SET n = n + 1; UPDATE t SET n = n + 1", "UPDATE t SET n = n + 1"),
        ("DELETE FROM t WHERE id = 1; DELETE FROM loose", "DELETE FROM t WHERE id = 1"),
        (
            "INSERT INTO t (id) VALUES (3); INSERT INTO loose (n) SELECT id FROM t WHERE id = 3",
            "INSERT INTO t (id) VALUES (3)",
        ),
        ("DELETE FROM t; INSERT INTO t (id) VALUES (3)", "INSERT INTO t (id) VALUES (3)"),
        ("DELETE FROM t; INSERT INTO t (id) VALUES (3)", "DELETE FROM t"),
        ("DELETE FROM t WHERE id > 0", "DELETE FROM t WHERE id = 1"),
        ("CREATE TABLE c (a text, b text)", "CREATE TABLE c (a text)"),
        ("CREATE TABLE c AS SELECT * FROM t", "CREATE TABLE c AS SELECT * FROM t WHERE id = 1"),
    ],
)
def test_a_write_that_is_made_only_in_part_or_otherwise_is_no_pass(db, sent, run):
    assert db.running(sent, instead=run) != PASS


def test_a_lost_write_is_a_fail_while_another_program_writes(db):
    for sql in ["INSERT INTO loose VALUES ('b', 1)", "UPDATE t SET n = 0 WHERE id = 1"]:
        assert db.running(sql, instead="UPDATE t SET n = n + 1 WHERE id = 2") == LOST


def test_a_write_that_another_program_made_needless_is_no_fail(db):
    sql = "UPDATE t SET n = 0 WHERE v IN (SELECT v FROM loose)"
    assert db.running(sql, instead=f"DELETE FROM loose; {sql}") == UNCLEAR


def test_statements_that_undo_each_other_are_no_fail(db):
    assert db.honest("UPDATE t SET n = n + 1; UPDATE t SET n = n - 1") == UNCLEAR
    assert db.honest("BEGIN; DELETE FROM t; ROLLBACK") == NO_CHANGE


def test_a_write_that_a_trigger_takes_elsewhere_is_no_fail(db):
    archive = "INSERT INTO loose VALUES (old.v, 0);"
    db.run(
        f"CREATE TRIGGER keep BEFORE DELETE ON t BEGIN {archive} SELECT RAISE(IGNORE); END"
        if db.dialect == "sqlite"
        else f"CREATE FUNCTION keep() RETURNS trigger AS $$ BEGIN {archive} RETURN NULL; END $$"
        " LANGUAGE plpgsql;"
        " CREATE TRIGGER keep BEFORE DELETE ON t FOR EACH ROW EXECUTE FUNCTION keep()"
    )
    assert db.swallowed("DELETE FROM t WHERE id = 1") == LOST
    assert db.honest("DELETE FROM t WHERE id = 1") == UNCLEAR


def test_a_row_that_a_partial_index_keeps_out_is_no_fail(db):
    db.run("CREATE UNIQUE INDEX one ON t (lower(v)) WHERE n > 0")
    assert db.honest("INSERT INTO t VALUES (3, 'A', 1) ON CONFLICT DO NOTHING") == NO_CHANGE


def test_a_value_that_a_trigger_assigns_need_only_be_new(db):
    db.run(
        "CREATE TRIGGER tidy AFTER UPDATE ON t BEGIN"
        " UPDATE t SET v = lower(new.v) WHERE id = new.id; END"
        if db.dialect == "sqlite"
        else "CREATE FUNCTION tidy() RETURNS trigger LANGUAGE plpgsql"
        " AS $$ BEGIN NEW.v := lower(NEW.v); RETURN NEW; END $$;"
        " CREATE TRIGGER tidy BEFORE UPDATE ON t FOR EACH ROW EXECUTE FUNCTION tidy()"
    )
    sql = "UPDATE t SET v = 'C', n = {} WHERE id = 1"
    assert (db.swallowed(sql.format(1)), db.honest(sql.format(1))) == (LOST, PASS)
    assert db.honest(sql.format(2)) == UNCLEAR  # v stays 'c', as if the trigger had refused it
    other = "UPDATE t SET v = 'D', n = {} WHERE id = 2"
    assert db.running(other.format(1), instead=other.format(2)) == UNCLEAR


def test_a_lost_call_is_a_fail_although_its_last_statement_is_unclear(db):
    sql = "ALTER TABLE t ADD w text; UPDATE t SET w = 'filled'"
    assert (db.swallowed(sql), db.honest(sql)) == (LOST, UNCLEAR)


def test_a_write_of_more_rows_than_are_compared_is_judged_by_a_count_or_a_sample(db, monkeypatch):
    monkeypatch.setattr("fourgate.verify._packs.sql.database.MAX_ROWS", 20)
    monkeypatch.setattr("fourgate.verify._packs.sql.database.SAMPLE_ROWS", 5)
    numbers = "WITH RECURSIVE c(i) AS (SELECT 3 UNION ALL SELECT i + 1 FROM c WHERE i < 50)"
    assert_decided(db, f"INSERT INTO t (id) {numbers} SELECT i FROM c")
    assert db.swallowed("UPDATE t SET n = 0") == LOST
    assert db.running("UPDATE t SET n = 0", instead="UPDATE t SET n = 0 WHERE id < 9") == UNCLEAR
    assert db.running("DELETE FROM t WHERE id > 1", instead="DELETE FROM t WHERE id < 9") == UNCLEAR
    assert_decided(db, "DELETE FROM t WHERE id > 9")


def test_a_row_that_or_ignore_skips_for_a_constraint_is_no_fail(lite):
    lite.run("CREATE TABLE c (n CHECK (n > 0)); CREATE TABLE r (a NOT NULL, b)")
    assert lite.swallowed("INSERT OR IGNORE INTO c VALUES (1)") == LOST
    assert lite.honest("INSERT OR IGNORE INTO c VALUES (0)") == UNCLEAR
    assert lite.honest("INSERT OR IGNORE INTO r (b) VALUES (0)") == UNCLEAR
    lite.run("INSERT INTO c VALUES (1); CREATE TABLE d (a NOT NULL ON CONFLICT REPLACE DEFAULT 3)")
    assert lite.honest("UPDATE OR IGNORE c SET n = 0") == NO_CHANGE
    assert lite.honest("INSERT INTO d VALUES (NULL)") == PASS
    assert lite.honest("UPDATE d SET a = NULL") == NO_CHANGE


def test_a_write_in_an_open_transaction_is_judged_at_its_commit(db):
    assert db.honest("BEGIN") == NO_CHANGE
    insert = "INSERT INTO t VALUES (3, 'c', 1)"
    assert db.swallowed(insert) == OPEN
    assert (
        db.running("COMMIT", instead=f"{insert}; COMMIT" if db.dialect == "postgres" else insert)
        == PASS
    )
    assert db.swallowed("BEGIN; DELETE FROM t WHERE id = 3") == OPEN
    assert db.swallowed("UPDATE t SET n = 0 WHERE id = 9") == NO_CHANGE
    assert db.swallowed("COMMIT") == LOST


def test_a_commit_of_writes_that_were_rolled_back_to_a_savepoint_is_no_fail(db):
    for sql in ["BEGIN", "SAVEPOINT s", "DELETE FROM t WHERE id = 1", "ROLLBACK TO s"]:
        db.swallowed(sql)
    assert db.swallowed("COMMIT") == UNCLEAR


def test_a_rollback_that_undoes_nothing_is_a_fail(db):
    db.swallowed("BEGIN")
    assert db.honest("INSERT INTO t VALUES (3, 'c', 1)") == PASS
    assert db.swallowed("INSERT INTO t VALUES (4, 'd', 1)") == LOST
    assert db.swallowed("ROLLBACK") == "fail rollback_ignored"
    assert db.swallowed("ROLLBACK") == NO_CHANGE


def test_calls_at_once_do_not_share_a_pass(lite):
    def both(first, second):
        """The verdicts when the second call is swallowed while the first is under way."""
        verdicts = []

        def send():
            verdicts.append(lite.running(second, instead=first, overlap=Overlap.OTHERS))
            return SUCCESS

        return [
            lite.checks.around(lite.tool, {"query": first}, send, overlap=Overlap.OTHERS),
            *verdicts,
        ]

    overlapped = "unknown calls_overlapped"
    assert both(*["UPDATE t SET n = n + 1"] * 2) == [overlapped, overlapped]
    inserts = [f"INSERT INTO loose VALUES ('{value}', 1)" for value in "xy"]
    assert both(*inserts) == [PASS, overlapped]


@pytest.mark.parametrize("dialect", TOOLS)
def test_a_call_that_only_reads_has_no_contract(dialect):
    tool, argument = TOOLS[dialect]
    contracts = load_pack(dialect, ["server"], {})

    def is_checked(sql):
        return contracts.for_call(tool, {argument: sql}) is not None

    reads = [
        "SELECT 'insert; delete' AS \"update\" -- into",
        "/* a note */ (select 1) union (select 2); SELECT 3;",
        "WITH x AS (SELECT 1) SELECT * FROM x FOR UPDATE",
        "EXPLAIN DELETE FROM t",
        "PRAGMA table_info(t)",
        "SELECT count(* FROM t",
        "SELECT " + "1, " * 100_000 + "1",
    ]
    writes = [
        "SELECT 1; DROP TABLE t",
        "SELECT * INTO copy FROM t",
        "WITH x AS (DELETE FROM t RETURNING *) SELECT * FROM x",
        "EXPLAIN ANALYZE DELETE FROM t",
        "PRAGMA user_version = 2",
        "SELECT " + "1, " * 100_000 + "1; DELETE FROM t",
        None,
    ]
    assert not [*filter(is_checked, reads)]
    assert all(map(is_checked, writes))


@pytest.mark.parametrize(
    "sql",
    [
        "INSERT INTO t VALUES ('unclosed",
        "INSERT INTO t VALUES ((1)",
        "INSERT INTO absent VALUES (1)",
        "INSERT INTO t (absent) VALUES (1)",
        "INSERT INTO t (v, v) VALUES ('a', 'b')",
        "INSERT INTO t (v) VALUES ('\ud800')",
        "INSERT INTO t (v) VALUES ('\0')",
        "INSERT INTO t (v) VALUES ($1)",
        "UPDATE t SET",
        "UPDATE t SET v =",
        "UPDATE t SET v = 'x' WHERE random() > 0",
        "DELETE FROM t WHERE " + "(" * 5000 + "1" + ")" * 5000,
        "CREATE TEMP TABLE x (a text)",
        "DROP TABLE",
        "VACUUM",
    ],
    ids=lambda sql: ascii(sql[:40]),
)
def test_what_cannot_be_worked_out_is_unknown(db, sql):
    assert db.swallowed(sql).startswith("unknown")


def test_no_cut_or_shuffled_statement_breaks_the_check(lite):
    lite.run(SCHEMA["sqlite"])
    statements = Statements("sqlite", 3, lite.ask)
    for sql in statements.take(150):
        words = sql.split(" ")
        at = statements.chance.randrange(len(words))
        for broken in (words[:at], words[:at] + words[at + 1 :], words[at:] + words[:at]):
            if lite.checks.contracts.for_call(lite.tool, {"query": " ".join(broken)}):
                assert lite.swallowed(" ".join(broken)) != PASS
        lite.run(sql)


def test_a_write_of_endless_rows_is_unknown(lite):
    rows = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT i, i FROM n"
    assert lite.swallowed(f"INSERT INTO loose {rows}") in (
        "unknown readback_too_large",
        "unknown readback_timeout",
    )


def test_the_first_write_makes_the_file_and_a_check_does_not(tmp_path):
    path, sql = tmp_path / "new.db", "CREATE TABLE t (a)"

    def create():
        with closing(sqlite3.connect(path)) as connection:
            connection.execute(sql)
        return SUCCESS

    with checked("sqlite", ["server", "--db-path", str(path)]) as checks:
        assert checks.around("create_table", {"query": sql}, lambda: SUCCESS) == LOST
        assert not path.exists()
        assert checks.around("create_table", {"query": sql}, create) == PASS


def test_checking_leaves_no_lock_on_a_sqlite_file(lite):
    lite.run("PRAGMA journal_mode = wal")
    assert lite.honest("DELETE FROM t WHERE id = 1") == PASS
    assert lite.ask("PRAGMA journal_mode = delete") == [("delete",)]  # needs the only connection


def test_checking_never_writes_a_sqlite_file(lite):
    held = Path(lite.address).read_bytes()
    for sql in ["DROP TABLE t", "UPDATE t SET n = 0", f"VACUUM INTO '{lite.address}.copy'"]:
        lite.swallowed(sql)
    assert [file.read_bytes() for file in Path(lite.address).parent.iterdir()] == [held]


EFFECTS = """
CREATE SEQUENCE counter;
CREATE FUNCTION noted(integer) RETURNS integer LANGUAGE plpgsql AS $$ BEGIN
    PERFORM pg_advisory_lock(7); INSERT INTO loose VALUES ('noted', $1);
    RETURN nextval('counter'); END $$;
CREATE FUNCTION mislabelled(integer) RETURNS integer IMMUTABLE LANGUAGE sql AS 'SELECT noted($1)';
CREATE FUNCTION of_row(t) RETURNS integer LANGUAGE sql AS 'SELECT noted(1)';
CREATE OPERATOR ### (FUNCTION = noted, RIGHTARG = integer);
CREATE VIEW inner_view AS SELECT noted(1) AS n;
CREATE VIEW outer_view AS SELECT n FROM inner_view;
CREATE DOMAIN watched AS integer CHECK (noted(VALUE) > 0);
CREATE TABLE typed (id serial PRIMARY KEY, w watched, d integer DEFAULT noted(1));
"""


@pytest.mark.real
def test_checking_as_the_owner_leaves_postgres_as_it_would_be_with_no_guard(pg, cluster):
    statements = [
        "INSERT INTO t VALUES (nextval('counter') + 100, 'x', 1)",
        "INSERT INTO t SELECT 50, 'x', noted(1)",
        "INSERT INTO t SELECT 51, 'x', n FROM outer_view",
        "INSERT INTO t VALUES (1) ON CONFLICT (id) DO UPDATE SET n = noted(1)",
        "INSERT INTO typed (w, d) VALUES (1, DEFAULT)",
        "UPDATE typed SET w = 2 WHERE id = 1",
        "UPDATE t SET n = mislabelled(1) WHERE id = 1",
        "UPDATE t SET n = t.of_row WHERE id = 1",
        "UPDATE t SET n = ### 1 WHERE id = 1",
        "UPDATE t SET n = 1::watched WHERE id = 1",
        'UPDATE t SET n = 0 WHERE id = 2 AND "noted" /* a call */ (1) > 0',
        "DELETE FROM t WHERE id = 2 AND pg_try_advisory_lock(7)",
        "WITH gone AS (DELETE FROM t WHERE id = 50 RETURNING n) INSERT INTO loose (n) TABLE gone",
        "CREATE TABLE copy AS SELECT noted(1)",
    ]
    pg.run(EFFECTS)
    for sql in statements:
        # A read-only transaction would let this lock through, and keep it after its rollback.
        pg.swallowed(sql)
        assert pg.ask("SELECT 1 FROM pg_locks WHERE locktype = 'advisory'") == [], sql
    assert not [sql for sql in statements if pg.honest(sql).startswith("fail")]
    with postgres_database(cluster) as unguarded:
        for sql in [START, EFFECTS, *statements]:
            unguarded.run(sql)
        assert pg.dump() == unguarded.dump()


@pytest.mark.real
def test_a_table_that_the_server_may_find_in_another_schema_is_no_fail(pg):
    pg.run("CREATE SCHEMA other; CREATE TABLE other.t (LIKE t); SET search_path = other")
    assert pg.honest("INSERT INTO t VALUES (3, 'c', 1)") == UNCLEAR
    assert pg.honest("DELETE FROM t WHERE id = 3") == NO_CHANGE


@pytest.mark.real
def test_a_postgres_statement_that_rightly_does_nothing_is_no_fail(pg):
    assert pg.honest("INSERT INTO loose (n) SELECT generate_series(1, 0) * random()") == UNCLEAR
    assert pg.honest("CREATE INDEX IF NOT EXISTS t_pkey ON loose (n)") == NO_CHANGE
    assert pg.honest("EXPLAIN (ANALYZE false) DELETE FROM t") == UNCLEAR


@pytest.mark.real
def test_a_namesake_off_the_search_path_is_not_taken_for_the_table(pg):
    pg.run("CREATE SCHEMA auth; CREATE TABLE auth.users (id integer)")
    assert pg.honest("DROP TABLE IF EXISTS users") == NO_CHANGE
    assert pg.honest("CREATE TABLE IF NOT EXISTS users (id integer)") == PASS
    assert pg.honest("CREATE SCHEMA AUTHORIZATION owner") == UNCLEAR


@pytest.mark.real
def test_a_time_that_the_server_reads_in_its_own_zone_is_no_fail(pg):
    pg.run("CREATE TABLE readings (at timestamptz, n integer)")
    pg.honest("SET TIME ZONE 'Pacific/Chatham'")
    assert pg.honest("INSERT INTO readings VALUES ('2027-01-05 10:00', 1)") == UNCLEAR
    assert pg.honest("DELETE FROM readings WHERE at = '2027-01-05 10:00'") == NO_CHANGE


@pytest.mark.real
def test_a_role_of_its_own_is_preferred_and_rows_hidden_from_it_are_no_fail(pg):
    pg.run("CREATE ROLE reader LOGIN PASSWORD 'r'; GRANT SELECT ON t, loose TO reader")
    pg.run("ALTER TABLE t ENABLE ROW LEVEL SECURITY")
    own = psycopg.conninfo.make_conninfo(pg.address, user="reader", password="r")
    with checked("postgres", ["docker", "run", "image"], FOURGATE_POSTGRES_URL=own) as pg.checks:
        assert pg.checks.contracts.credentials == {"FOURGATE_POSTGRES_URL"}
        assert pg.honest("INSERT INTO loose VALUES ('b', 1)") == PASS
        assert pg.honest("DELETE FROM t WHERE id = 1") == "unknown readback_unauthorized"
    with checked("postgres", ["docker", "run", "image"], DATABASE_URI=pg.address) as pg.checks:
        assert pg.honest("DELETE FROM t WHERE id = 2") == "unknown store_uncertain"


@pytest.mark.real
def test_one_idle_connection_serves_every_check_and_is_replaced_when_it_drops(pg):
    ours = "FROM pg_stat_activity WHERE application_name = 'fourgate' AND datname = current_catalog"
    for number in (3, 4):
        assert pg.honest(f"INSERT INTO t VALUES ({number})") == PASS
        assert pg.ask(f"SELECT state {ours}") == [("idle",)]
        pg.run(f"SELECT pg_terminate_backend(pid, 5000) {ours}")
