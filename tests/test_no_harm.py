"""In shadow, a server gets the same calls and ends in the same state as it would with no guard."""

import json
import random
import sqlite3
import sys
from contextlib import closing

import pytest

from support.api import Reply
from support.rig import ROOT, Guard, read_lines

NAMES = ["a", "b", "c", "n1"]


def arguments(*names, **more):
    return {name: {"source": "arguments", "path": name} for name in names} | more


def contracts(folder, url):
    """Between them, these use each type of read-back and each key that affects when a call goes."""
    quick = {"attempts": 1, "timeout_ms": 2000}
    text = {"expected_fields": {"text": "text"}}
    http = {"type": "http", "url_template": url + "/{name}", "missing_statuses": [404], **quick}
    file = {
        "type": "file",
        "path": "{name}",
        "roots": [f"{folder}/notes"],
        "format": "json",
    } | quick
    tool = {"type": "mcp", "tool": "get", "arguments": {"name": "{name}"}, **quick}
    rows = {"type": "sql", "sqlite": f"{folder}/rows.db", **quick}
    item = {name: {"source": "item", "path": name} for name in ("name", "text")}
    from_reply = {"source": "result", "path": "result.structuredContent.id"}
    passing = [sys.executable, "-S", "-c", 'print(\'{"status": "pass"}\')']
    tags = {"tags": {"field": "text", "match": "contains"}}
    return {
        "create": {"extract": arguments("text", name=from_reply), "readback": http | text},
        "put": [
            {
                "when": {"name": "a"},
                "extract": arguments("name", "text"),
                "readback": http | text,
                "settle_ms": 50,
            },
            {
                "unless": {"name": "b"},
                "extract": arguments("name", "text"),
                "readback": file | text,
            },
        ],
        "put_many": {
            "for_each": "items",
            "extract": item,
            "readback": file | text,
            "resources": ["{name}"],
        },
        "edit": {
            "extract": arguments("name", "text"),
            "before": {},
            "readback": http
            | {"expected_fields": {"text": {"field": "text", "match": "contains"}}},
            "unchanged": ["tags"],
            "errors": [{"path": "result.structuredContent.error"}],
        },
        "move": {
            "extract": arguments("name", "to", text={"source": "before", "path": "text"}),
            "before": {},
            "readback": file | text | {"path": "{to}"},
            "also": [{"path": "{name}", "expect": "absent"}],
            "resources": ["{name}", "{to}"],
        },
        "delete": {
            "extract": arguments("name"),
            "before": {},
            "readback": http | {"expect": "absent"},
        },
        "add_tag": {
            "extract": arguments("name", "text"),
            "before": {},
            "readback": tool | {"missing_text": "not found", "expected_fields": tags},
        },
        "add_row": [
            {
                "when": {"name": "a"},
                "extract": arguments("name"),
                "verifier": {"command": passing, "timeout_ms": 2000},
                "allowed_failure_reasons": ["record_missing"],
            },
            {
                "extract": arguments("name", "text"),
                "readback": rows | text | {"query": "SELECT * FROM rows WHERE name = {name}"},
            },
        ],
    }


def workload(chance):
    """Bursts of calls. The client waits for the replies only between bursts."""

    def one():
        name, to, text = *chance.sample(NAMES, 2), f" w{chance.randrange(10**6)}"
        return chance.choice(
            [
                *((tool, {"name": name, "text": text}) for tool in ("put", "put", "edit")),
                *((tool, {"name": name, "text": text}) for tool in ("add_tag", "add_row")),
                ("put_many", {"items": [{"name": n, "text": text} for n in (name, to)]}),
                ("create", {"text": text}),
                ("move", {"name": name, "to": to}),
                ("delete", {"name": name}),
                ("get", {"name": name}),
                ("clear", {}) if chance.random() < 0.2 else ("get", {"name": to}),
            ]
        )

    return [[one() for _ in range(chance.randint(1, 15))] for _ in range(8)]


def play(rig, api, bursts, guarded):
    folder = rig.folder / str(guarded)
    (folder / "notes").mkdir(parents=True)
    with closing(sqlite3.connect(folder / "rows.db")) as database:
        database.execute("CREATE TABLE rows (name TEXT PRIMARY KEY, text TEXT)")

    def note(request):
        try:
            return Reply(200, json.loads((folder / "notes" / request.path[1:]).read_text()))
        except FileNotFoundError:
            return Reply(404)

    api.answer = note
    command = [sys.executable, str(ROOT / "fixtures/servers/in_order.py"), str(folder)]
    if guarded:
        command = rig.command(*rig.protect(**contracts(folder, api.url)), server=command)
    rig.guards.append(client := Guard(command, folder, stateless=False, env=None))
    client.greet()
    replies = []
    for burst in bursts:
        sent = [client.start_call(tool, **given) for tool, given in burst]
        replies += [client.line() for _ in sent]
    assert client.close() == 0
    with closing(sqlite3.connect(folder / "rows.db")) as database:
        rows = sorted(database.execute("SELECT * FROM rows"))
    notes = {path.name: path.read_text() for path in (folder / "notes").iterdir()}
    return read_lines(folder / "writes.jsonl"), replies, notes, rows


@pytest.mark.parametrize("seed", range(6))
def test_a_pipelined_workload_gives_the_same_calls_replies_and_state_through_shadow(rig, api, seed):
    bursts = workload(random.Random(seed))
    assert play(rig, api, bursts, guarded=True) == play(rig, api, bursts, guarded=False)
    # The server is honest, so whatever overlapped, nothing may be called a failure.
    assert [record for record in rig.records() if record["status"] == "fail"] == []
    assert len({record["tool"] for record in rig.records()}) >= 6
