"""A shorter round on published servers, behind their packs, in which some writes are swallowed."""

import random
import sqlite3
import sys
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest

from campaign.plan import PRIVATE
from support.programs import npm_bin, pypi_bin
from support.rig import Guard, eventually, read_lines, verdict_in

pytestmark = pytest.mark.real

HERE = Path(__file__).parent
RECORDS, AT_ONCE, SWALLOWED = 30, 5, 6
OFFICIAL = "@modelcontextprotocol/server-{}@2026.8.31".format


class Memory:
    """Each of these gives a server's command, one record's life, and all that the store holds."""

    def __init__(self, folder):
        self._graph = folder / "graph.jsonl"
        self.command = [npm_bin(OFFICIAL("memory"), "mcp-server-memory")]
        self.env = {"MEMORY_FILE_PATH": str(self._graph)}

    @staticmethod
    def life(name, one, two):
        entity = {"name": name, "entityType": "note", "observations": [one]}
        return [
            ("create_entities", {"entities": [entity]}),
            ("add_observations", {"observations": [{"entityName": name, "contents": [two]}]}),
            ("delete_observations", {"deletions": [{"entityName": name, "observations": [one]}]}),
        ]

    def state(self):
        return sorted(self._graph.read_text().splitlines())


class Filesystem:
    def __init__(self, folder):
        (root := folder / "work").mkdir()
        self._root, self.env = root, {}
        self.command = [npm_bin(OFFICIAL("filesystem"), "mcp-server-filesystem"), root]

    @staticmethod
    def life(name, one, two):
        return [
            ("write_file", {"path": name, "content": f"first\n{one}\nlast\n"}),
            ("edit_file", {"path": name, "edits": [{"oldText": one, "newText": two}]}),
            ("move_file", {"source": name, "destination": f"{name}.old"}),
        ]

    def state(self):
        return {file.name: file.read_bytes() for file in self._root.iterdir()}


class Sqlite:
    def __init__(self, folder):
        self._file, self.env = folder / "test.db", {}
        server = pypi_bin(["mcp-server-sqlite==2025.4.25", "mcp<2"], "mcp-server-sqlite")
        self.command = [server, "--db-path", self._file]
        with closing(sqlite3.connect(self._file)) as database:
            database.execute("CREATE TABLE notes (name TEXT PRIMARY KEY, words TEXT)")

    @staticmethod
    def life(name, one, two):
        statements = [
            f"INSERT INTO notes VALUES ('{name}', '{one}'), ('{name}.old', '{one}')",
            f"UPDATE notes SET words = '{two}' WHERE name = '{name}'",
            f"DELETE FROM notes WHERE name = '{name}.old'",
        ]
        return [("write_query", {"query": each}) for each in statements]

    def state(self):
        with closing(sqlite3.connect(self._file)) as database:
            return sorted(database.execute("SELECT * FROM notes"))


def waves(server, width):
    """Lists of calls to send at once. A swallowed write is the last of its record."""
    chance = random.Random(1)
    lives = [
        server.life(f"n{n}", f"{PRIVATE} {n} one", f"{PRIVATE} {n} two") for n in range(RECORDS)
    ]
    lost = {record: n % 3 for n, record in enumerate(chance.sample(range(RECORDS), SWALLOWED))}
    for step in range(3):
        calls = [
            {"name": life[step][0], "arguments": life[step][1]}
            | ({"_meta": {"swallow": True}} if lost.get(record) == step else {})
            for record, life in enumerate(lives)
            if lost.get(record, step) >= step
        ]
        yield from (calls[start : start + width] for start in range(0, len(calls), width))


def play(rig, server, width, *guard):
    """Each call with its result, by id."""
    command = [*guard, sys.executable, HERE / "swallower.py", *server.command]
    env = server.env | {"PYTHONPATH": str(HERE.parent)}
    rig.guards.append(client := Guard([*map(str, command)], rig.folder, False, env))
    client.greet()
    made = {}
    for wave in waves(server, width):
        sent = {client.send("tools/call", call): call for call in wave}
        while sent:
            if (reply := client.receive()).get("id") in sent:
                made[reply["id"]] = sent.pop(reply["id"]), reply["result"]
        # A call that comes too soon after a lost write would, in shadow, make its verdict UNKNOWN.
        if guard and "_meta" in wave[0]:
            eventually(lambda: len(rig.records()) == len(made))
    client.close()
    return made


@pytest.mark.parametrize("mode", ["shadow", "enforce"])
@pytest.mark.parametrize("kind", [Memory, Filesystem, Sqlite])
def test_only_swallowed_writes_fail_and_the_store_ends_as_with_no_guard(rig, kind, mode):
    (rig.folder / "no-guard").mkdir()
    server, bare = kind(rig.folder), kind(rig.folder / "no-guard")
    guard = [sys.executable, "-m", "campaign.guard", "guard", "--pack", kind.__name__.lower()]
    # These servers lose writes that overlap, unless enforce makes them take turns.
    width = AT_ONCE if mode == "enforce" else 1
    made = play(rig, server, width, *guard, "--mode", mode, "--log", rig.log, "--")
    play(rig, bare, 1)
    assert server.state() == bare.state()

    records = [record for record in read_lines(rig.log) if "status" in record]
    assert sorted(int(record["call_id"]) for record in records) == sorted(made)
    for record in records:
        call, result = made[int(record["call_id"])]
        is_late = record["reason_code"] in ("readback_timeout", "calls_overlapped")
        assert is_late or record["status"] == ("fail" if "_meta" in call else "pass"), (
            call,
            record,
        )
        assert bool(verdict_in(result)) == (mode == "enforce" and record["status"] == "fail")
    print(statuses := Counter(record["status"] for record in records))
    assert statuses["pass"] and statuses["fail"]
    assert PRIVATE not in rig.log.read_text()
