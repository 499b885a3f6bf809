"""The `sql` read-back, on SQLite and on a real PostgreSQL."""

import sqlite3
from contextlib import closing

import psycopg
import pytest

from fourgate.core import ConfigError
from fourgate.verify import verify
from support.postgres import PASSWORD, running_postgres
from support.readbacks import readback, verdict

QUERY = "SELECT title FROM notes WHERE id = {id} AND title LIKE '%'"
SETUP = ["CREATE TABLE notes (id text, title text)", "INSERT INTO notes VALUES ('n1', 'Hello')"]


@pytest.fixture(scope="module")
def postgres():
    with running_postgres() as address:
        with psycopg.connect(address) as db:
            for statement in [*SETUP, "CREATE SEQUENCE counter"]:
                db.execute(statement)
        yield address


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.real)])
def database(request, tmp_path, monkeypatch):
    """The keys that name it in a read-back."""
    if request.param == "postgres":
        monkeypatch.setenv("READ_DB", request.getfixturevalue("postgres"))
        return {"postgres_env": "READ_DB"}
    path = tmp_path / "a ?#b.db"
    with closing(sqlite3.connect(path)) as db:
        db.executescript(";".join(SETUP))
    return {"sqlite": str(path)}


def read(database, query=QUERY, keys=None, **values):
    check = readback(
        type="sql",
        query=query,
        attempts=1,
        **database,
        **keys or {"expected_fields": {"title": "title"}},
    )
    return verdict(verify(check, {"id": "n1", "title": "Hello"} | values))


def test_a_row_is_the_record(database):
    assert read(database) == "pass postcondition_satisfied"
    assert read(database, title="Bye") == "fail field_mismatch"
    assert read(database, id="n2") == "fail record_missing"
    assert read(database, keys={"expect": "absent"}) == "fail record_present"


def test_a_value_is_bound_and_never_part_of_the_query(database):
    assert read(database, id="x' OR '1'='1") == "fail record_missing"


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM notes RETURNING title",
        "WITH gone AS (DELETE FROM notes RETURNING title) SELECT title FROM gone",
        "COMMIT; DELETE FROM notes; SELECT 'Hello' AS title",
        "DROP TABLE notes",
        "SELECT nextval('counter')",
        "SET TRANSACTION READ WRITE",
        "VACUUM INTO 'copy.db'",
        "ATTACH 'copy.db' AS copy",
        "-- nothing",
    ],
)
def test_it_cannot_write_even_as_the_owner(database, query, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert read(database, query, keys={"expect": "absent"}) == "unknown readback_query_failed"
    assert read(database) == "pass postcondition_satisfied"
    assert not (tmp_path / "copy.db").exists()


def test_an_endless_query_ends_at_the_deadline(database):
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT count(*) FROM n"
    assert (
        read(database, endless, keys={"expect": "exists", "timeout_ms": 300})
        == "unknown readback_timeout"
    )


def test_a_database_that_is_not_there_is_not_created(tmp_path):
    assert read({"sqlite": str(tmp_path / "none.db")}) == "unknown readback_unreachable"
    assert list(tmp_path.glob("*")) == []


def test_a_parameter_in_quotes_is_refused():
    with pytest.raises(ConfigError, match="out of the quotes"):
        read({"sqlite": "a.db"}, "SELECT title FROM notes WHERE id = '{id}'")


@pytest.mark.real
def test_postgres_types_compare_as_their_json_would(postgres, monkeypatch):
    monkeypatch.setenv("READ_DB", postgres)
    query = (
        "SELECT timestamptz '2027-01-05 11:00+01' AS at, 19.90::numeric AS price, true AS done, "
        "ARRAY['a'] AS tags WHERE 7 = {id}"
    )
    values = {"at": "2027-01-05T10:00:00Z", "price": 19.9, "done": True, "tags": ["a"]}
    keys = {"expected_fields": {name: name for name in values}}
    assert (
        read({"postgres_env": "READ_DB"}, query, keys, id="7", **values)
        == "pass postcondition_satisfied"
    )


@pytest.mark.real
def test_a_wrong_postgres_password_has_its_own_reason(postgres, monkeypatch):
    monkeypatch.setenv("READ_DB", postgres.replace(PASSWORD, "wrong"))
    assert read({"postgres_env": "READ_DB"}) == "unknown readback_unauthorized"
