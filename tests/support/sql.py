"""A database with its pack's checks, and a stand-in for a server that runs or swallows SQL."""

import sqlite3
from contextlib import closing, contextmanager
from itertools import count

import psycopg

from support.stores import checked

SUCCESS = {"result": {"content": [{"type": "text", "text": "No results"}]}}
_numbers = count()


class Database:
    """`honest` and `swallowed` give the verdict on a statement, as "status reason"."""

    def __init__(self, dialect, connection, checks, address):
        self.dialect, self.connection, self.checks = dialect, connection, checks
        self.address = address
        self.tool, self.argument = TOOLS[dialect]

    def run(self, script):
        """Runs SQL with no check."""
        if self.dialect == "sqlite":
            self.connection.executescript(script)
        else:
            self.connection.execute(script)

    def ask(self, query):
        return self.connection.execute(query).fetchall()

    def dump(self):
        """All that the database holds."""
        if self.dialect == "sqlite":
            return sorted(self.connection.iterdump())
        relations = self.ask(
            "SELECT oid::regclass::text, relkind, ARRAY(SELECT attname FROM pg_attribute"
            " WHERE attrelid = oid ORDER BY attnum) FROM pg_class"
            " WHERE relnamespace = 'public'::regnamespace ORDER BY 1"
        )
        tables = [name for name, kind, _ in relations if kind in "rS"]
        return relations, [sorted(map(repr, self.ask(f"TABLE {name}"))) for name in tables]

    def honest(self, sql, **context):
        return self.running(sql, instead=sql, **context)

    def swallowed(self, sql, **context):
        return self.running(sql, instead="", **context)

    def running(self, sql, *, instead, **context):
        """The verdict on `sql`, when what really runs is `instead`."""

        def send():
            self.run(instead)
            return SUCCESS

        return self.checks.around(self.tool, {self.argument: sql}, send, **context)


TOOLS = {"sqlite": ("write_query", "query"), "postgres": ("execute_sql", "sql")}


@contextmanager
def sqlite_database(path):
    with (
        closing(sqlite3.connect(path, isolation_level=None)) as connection,
        checked("sqlite", ["server", "--db-path", str(path)]) as checks,
    ):
        connection.execute("PRAGMA synchronous = off")
        yield Database("sqlite", connection, checks, str(path))


@contextmanager
def postgres_database(cluster):
    """A new, empty database in the cluster."""
    name = f"test{next(_numbers)}"
    with psycopg.connect(cluster, autocommit=True) as owner:
        owner.execute(f"CREATE DATABASE {name}")
    address = f"{cluster.rpartition('/')[0]}/{name}"
    with (
        psycopg.connect(address, autocommit=True, prepare_threshold=None) as connection,
        checked("postgres", ["server", address]) as checks,
    ):
        yield Database("postgres", connection, checks, address)
