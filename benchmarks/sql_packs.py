"""What the sqlite and postgres packs take to check a one-row write, by the size of the database."""

import time
from contextlib import ExitStack
from functools import partial
from itertools import count

from benchmarks.measures import interleaved, shown
from support.postgres import running_postgres
from support.sql import SUCCESS, postgres_database, sqlite_database
from support.stores import PASS

ROWS = {"1 MB": 1000, "1 GB": 1_000_000}  # of about 1 kB each
FILL = {
    "sqlite": "CREATE TABLE t (id integer PRIMARY KEY, v text, filler text);"
    " WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {rows})"
    " INSERT INTO t (v, filler) SELECT i, hex(zeroblob(490)) FROM n",
    "postgres": "CREATE UNLOGGED TABLE t (id serial PRIMARY KEY, v text, filler text);"
    " INSERT INTO t (v, filler) SELECT i, repeat('0', 980) FROM generate_series(1, {rows}) i;"
    " ANALYZE t",
}
WRITES = {
    "INSERT": "INSERT INTO t (v) VALUES ('new {0}')",
    "UPDATE": "UPDATE t SET v = v || '!' WHERE id = {0}",
    "DELETE": "DELETE FROM t WHERE id = {0}",
}


def checking_time(database, template, numbers):
    """The reads before and after one write, without the write."""
    sql, writing = template.format(next(numbers)), []

    def send():
        began = time.perf_counter()
        database.run(sql)
        writing.append(time.perf_counter() - began)
        return SUCCESS

    began = time.perf_counter()
    assert database.checks.around(database.tool, {database.argument: sql}, send) == PASS
    return time.perf_counter() - began - writing[0]


def sql_check(field):
    with running_postgres() as cluster:
        openers = {
            "sqlite": lambda size: sqlite_database(field.folder / f"{size}.db"),
            "postgres": lambda size: postgres_database(cluster),
        }
        for dialect, opener in openers.items():
            with ExitStack() as stack:
                databases = {size: stack.enter_context(opener(size)) for size in ROWS}
                for size, database in databases.items():
                    database.run(FILL[dialect].format(rows=ROWS[size]))
                for verb, template in WRITES.items():
                    actions = {
                        size: partial(checking_time, database, template, count(1))
                        for size, database in databases.items()
                    }
                    figures = interleaved(actions, 100)
                    ratio = figures["1 GB"] / figures["1 MB"]
                    title = f"checking a one-row {verb} on {dialect}"
                    yield title, f"{shown(figures, 'ms')} ({ratio:.2f})", "2 times", ratio <= 2
