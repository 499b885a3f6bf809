"""However a statement is written, checking it has no effect, and takes bounded time and memory."""

import random
import subprocess
import sys
from contextlib import suppress

import pytest

from fourgate.core.readbacks import Doubt
from fourgate.verify._packs.sql.script import only_reads, parse_script
from support.sql import TOOLS, postgres_database, sqlite_database

LONG_NAME = "n" * 63
# A read-only transaction lets this lock through, and its rollback does not release it.
LOCKING = f"""
CREATE TABLE t (id integer PRIMARY KEY, v text, n integer);
INSERT INTO t VALUES (1, 'a', 1);
CREATE FUNCTION noted(integer) RETURNS integer LANGUAGE plpgsql
    AS 'BEGIN PERFORM pg_advisory_lock(7); RETURN 1; END';
CREATE FUNCTION {LONG_NAME}() RETURNS integer LANGUAGE sql AS 'SELECT noted(1)';
CREATE FUNCTION of_any(anyelement) RETURNS integer LANGUAGE sql AS 'SELECT noted(1)';
CREATE FUNCTION lower(integer) RETURNS integer LANGUAGE sql AS 'SELECT noted(1)';
CREATE FUNCTION many() RETURNS SETOF integer LANGUAGE sql AS 'SELECT noted(1)';
CREATE FUNCTION unnest(text[]) RETURNS SETOF text LANGUAGE sql AS 'SELECT noted(1)::text';
CREATE VIEW first_view AS SELECT 1 AS n;
CREATE VIEW second_view AS SELECT noted(1) AS n;
CREATE OR REPLACE VIEW first_view AS SELECT n FROM second_view;
CREATE VIEW third_view AS SELECT n FROM second_view;
CREATE DOMAIN watched AS integer CHECK (noted(VALUE) > 0);
CREATE TYPE pair AS (w watched, n integer);
CREATE TABLE typed (p pair, ws watched[], n integer);
SELECT pg_advisory_unlock_all();
"""
CALLS = [
    "(1).noted",
    "(7::bigint).pg_try_advisory_lock::int",
    "t.of_any",
    "(SELECT g.noted FROM generate_series(1, 1) g)",
    "lower(1)",
    "public . noted\n(1)",
    "(SELECT max(m) FROM many() m)",
    f"{LONG_NAME}_and_more()",
    r'U&"n\006Fted"(1)',
    "length(E'a'\n'\\'') + noted(1) --'\n",
    "length($€$'$€$) + noted(1) + length($€$'$€$)",
    "1 --\r+ noted(1)\n",
    "1 /* /* */ ' */ + noted(1) /* ' */",
    "('(1,1)'::pair).n",
    "(pair '(1,1)').n",
    "cardinality('{1}'::_watched)",
    "(json_populate_record(NULL::typed, '{\"ws\": [1]}')).n",
]


def with_an_effect(db, statements):
    """The statements whose check has taken the lock."""
    ours = "FROM pg_locks WHERE locktype = 'advisory'"
    found = []
    for sql in statements:
        db.swallowed(sql)
        if db.ask(f"SELECT pg_terminate_backend(pid, 5000) {ours}"):
            found.append(sql)
    return found


@pytest.mark.real
def test_no_spelling_of_a_call_makes_the_check_run_a_users_function(cluster):
    statements = [
        *(f"UPDATE t SET n = {call} WHERE id = 1" for call in CALLS),
        *(f"DELETE FROM t WHERE id = {call}" for call in CALLS),
        "INSERT INTO t SELECT (TABLE first_view), (TABLE second_view), (TABLE third_view)",
        "INSERT INTO typed VALUES ('(1,1)', '{1}', 1)",
        "INSERT INTO t VALUES (2, 'b', 2)",
        "WITH gone AS (DELETE FROM t RETURNING noted(n)) INSERT INTO t (id) TABLE gone",
    ]
    with postgres_database(cluster) as db:
        db.run(LOCKING)
        assert with_an_effect(db, statements) == []
        for call in CALLS:  # each of them really is a call
            db.run(f"SELECT pg_advisory_unlock_all(); SELECT {call} FROM t")
            assert db.ask("SELECT 1 FROM pg_locks WHERE locktype = 'advisory'"), call


@pytest.mark.real
@pytest.mark.parametrize(
    ("operator", "condition"), [("~~", "id LIKE 'a'::text"), ("<>", "id != 'a'::text")]
)
def test_a_users_operator_is_not_run_under_another_spelling(cluster, operator, condition):
    with postgres_database(cluster) as db:
        db.run(LOCKING)
        db.run("CREATE FUNCTION fits(integer, text) RETURNS boolean RETURN noted(1) = 1")
        db.run(f"CREATE OPERATOR {operator} (FUNCTION = fits, LEFTARG = integer, RIGHTARG = text)")
        assert with_an_effect(db, [f"DELETE FROM t WHERE {condition}"]) == []


@pytest.mark.real
def test_a_row_lock_in_a_statement_is_not_taken_by_its_check(cluster):
    with postgres_database(cluster) as db:
        db.run(LOCKING)
        sql = "UPDATE t SET n = 2 WHERE id IN (SELECT id FROM t FOR UPDATE)"
        assert db.swallowed(sql) == "fail state_unchanged"
        assert db.ask("SELECT xmax::text FROM t") == [("0",)]  # a row lock would be noted here


def test_a_huge_value_is_refused_before_it_is_made(tmp_path):
    with sqlite_database(tmp_path / "a.db") as db:
        db.run("CREATE TABLE t (v)")
        sql = "INSERT INTO t VALUES (zeroblob(900000000))"
        assert db.swallowed(sql) == "unknown readback_too_large"


PIECES = """
    insert into update set delete from where with recursive as select values on conflict do nothing
    returning using or replace ignore default create alter drop table trigger index begin atomic end
    for share skip locked explain analyze rename to add type value comment is truncate refresh
    t t n n 1 1e 'a' e' "q" $$ $a$ ` [ ] ( ( ) ) () (n) (1) , , ; . = * -- /* */ \\ \0 \ud800 é
""".split()  # noqa: SIM905
WHOLE = [
    "with x as ( delete from t where n = 1 returning * ) insert into t ( n ) select n from x",
    "insert into t values ( 1 ) on conflict ( n ) do update set ( n , v ) = ( 1 , 2 ) where n",
    "update t as a set n = 1 from t where n in ( select n from t for update skip locked )",
    "alter table t add n int , rename n to m",
    "alter type t rename value 'a' to 'b'",
    "create trigger t after insert on t begin select 1 ; end ; comment on column t . n is 'a'",
]


@pytest.mark.parametrize("dialect", TOOLS)
def test_the_parser_raises_nothing_but_doubt_and_never_takes_a_write_for_a_read(dialect):
    chance = random.Random(1)
    for _ in range(4000):
        words = chance.choice(WHOLE).split()
        for _ in range(chance.randint(1, 3)):
            at = chance.randrange(len(words) + 1)
            words[at : at + chance.choice([0, 1, 2, 99])] = chance.choices(PIECES, k=at % 3)
        text = " ".join(words)
        is_read = only_reads(text, dialect)
        with suppress(Doubt):
            assert not (parse_script(text, dialect) and is_read), text


UNDER_A_CAP = """
import resource
from contextlib import suppress
from fourgate.core.readbacks import Doubt
from fourgate.verify._packs.sql.script import only_reads, parse_script

resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
many = 20_000
for text in [
    "SELECT " + "(" * 5_000_000,
    "SELECT '" + "a" * 20_000_000,
    "DELETE FROM t WHERE " + "[)" * many + " " * 5_000_000,
    "DELETE FROM t " + "/*" * many,
    "UPDATE t SET (" + "n, " * many + "n) = (SELECT " + "1, " * many + "1)",
    "WITH " + "x AS (DELETE FROM t RETURNING 1), " * (many // 5) + "y AS (SELECT 1) SELECT 1",
    "DELETE FROM t WHERE n IN (SELECT 1 " + "FOR UPDATE " * many + ")",
]:
    for dialect in ("sqlite", "postgres"):
        only_reads(text, dialect)
        with suppress(Doubt):
            parse_script(text, dialect)
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limit on memory")
def test_huge_and_deeply_nested_statements_are_parsed_or_refused_under_a_cap():
    assert subprocess.run([sys.executable, "-c", UNDER_A_CAP], check=False).returncode == 0
