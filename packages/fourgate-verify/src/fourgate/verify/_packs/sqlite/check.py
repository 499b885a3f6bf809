"""The sqlite pack's verifier command: `check.py STEP DATABASE`, with the values on stdin.

Free-form SQL does not say which rows to look for. So before the call, the statement is rehearsed on
a private copy in memory; afterwards, the tables it wrote there are compared with the real ones.
The database itself is only ever opened to read.
"""

import hashlib
import json
import os
import sqlite3
import sys
from contextlib import closing
from pathlib import Path
from typing import Any

Json = dict[str, Any]

MAX_DATABASE = 64 * 1024 * 1024
WRITES = (sqlite3.SQLITE_INSERT, sqlite3.SQLITE_UPDATE, sqlite3.SQLITE_DELETE)
SCHEMA_TABLES = ("sqlite_master", "sqlite_temp_master")
REACHES_OUT = (sqlite3.SQLITE_ATTACH, sqlite3.SQLITE_PRAGMA)


def unknown(reason: str) -> Json:
    return {"status": "unknown", "reason_code": reason}


def digest(db: sqlite3.Connection, tables: list[str]) -> int:
    """A sum over the tables' definitions and rows, so that their order does not matter."""
    db.text_factory = bytes
    total = 0
    for table in tables:
        rows = db.execute("SELECT type, name, sql FROM sqlite_master WHERE tbl_name = ?", [table])
        definitions = rows.fetchall()
        quoted = '"' + table.replace('"', '""') + '"'
        exists = any(kind == b"table" for kind, *_ in definitions)
        for part in (definitions, db.execute(f"SELECT * FROM {quoted}") if exists else ()):
            for row in part:
                total += int.from_bytes(hashlib.sha256(repr((table, row)).encode()).digest())
    return total


def schema(db: sqlite3.Connection) -> set[tuple[str, str]]:
    return set(db.execute("SELECT tbl_name, sql FROM sqlite_master"))


def rehearse(db: sqlite3.Connection, values: Json) -> Json:
    written: set[str] = set()

    def watch(action: int, table: str | None, *_: str | None) -> int:
        if action in WRITES and table and table not in SCHEMA_TABLES:
            written.add(table)
        return sqlite3.SQLITE_DENY if action in REACHES_OUT else sqlite3.SQLITE_OK

    with closing(sqlite3.connect(":memory:")) as copy:
        db.backup(copy)
        defined = schema(copy)
        copy.set_authorizer(watch)
        copy.execute(values["query"]).fetchall()
        redefined = {table for table, _ in defined ^ schema(copy)}
        tables = sorted(written | redefined)
        if not (tables and (copy.total_changes or redefined)):
            return unknown("nothing_to_compare")
        expected = digest(copy, tables)
    evidence = {"tables": tables, "before": digest(db, tables), "after": expected}
    return {"status": "pass", "evidence": evidence | {"written": last_written()}}


def last_written() -> list[int]:
    """When each file of the database last changed. An empty write-ahead log holds no change."""
    files = (Path(sys.argv[2] + suffix) for suffix in ("", "-wal"))
    return [file.stat().st_mtime_ns for file in files if file.exists() and file.stat().st_size]


def is_repeatable(db: sqlite3.Connection, values: Json) -> bool:
    """Whether the statement would change something if it ran again."""
    try:
        again = rehearse(db, values).get("evidence")
    except sqlite3.Error:
        return False
    return bool(again and again["after"] != again["before"])


def compare(db: sqlite3.Connection, values: Json) -> Json:
    rehearsal = values["rehearsal"]
    now = digest(db, rehearsal["tables"])
    overlapped = os.environ.get("FOURGATE_OVERLAPPED")
    if now == rehearsal["after"]:
        # Another call may have made the same change, with this one lost.
        twinned = overlapped and is_repeatable(db, values)
        return unknown("calls_overlapped") if twinned else {"status": "pass"}
    # Another call may have undone this one, unless nothing at all was written.
    if now == rehearsal["before"] and not (overlapped and last_written() != rehearsal["written"]):
        return {"status": "fail", "reason_code": "state_unchanged"}
    # Something was written, but not the same: a timestamp, a random value or another writer.
    return unknown("calls_overlapped" if overlapped else "verifier_unsure")


def main(step: str, database: str) -> Json:
    path, values = Path(database), json.load(sys.stdin.buffer)
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as db:
            if path.stat().st_size > MAX_DATABASE:
                return unknown("readback_too_large")
            db.execute("BEGIN")  # one snapshot for all that is read
            schema(db)
            return {"rehearse": rehearse, "compare": compare}[step](db, values)
    except sqlite3.Error:
        return unknown("readback_query_failed")


if __name__ == "__main__":
    print(json.dumps(main(*sys.argv[1:])))
