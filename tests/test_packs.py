"""The packs against the published servers, with the official client and nothing but --pack."""

import json
import random
import sqlite3
import sys
from collections import Counter
from contextlib import asynccontextmanager, closing
from itertools import count, islice

import anyio
import pytest
from mcp import Client, StdioServerParameters, types

from support.api import Reply
from support.commands import fourgate
from support.pack_coverage import assert_pack_accounts_for
from support.programs import npm_bin, pypi_bin, run
from support.quick_start import inherited
from support.readbacks import corpus
from support.rig import ROOT, read_lines

pytestmark = [pytest.mark.real, pytest.mark.anyio]

PASS = "pass postcondition_satisfied"
TEXTS = [
    "",
    " ",
    "é ü 日本語 🎉",
    "e\u0301",
    "a\r\nb\r\n",
    "$& \\1 {x} ${y} '\"",
    "\ufeffa\u2028b",
    "x" * 300_000,
]


@pytest.fixture
def anyio_backend():
    return "asyncio"


class Guarded:
    """A folder to work in, and sessions with a published server behind a guard."""

    def __init__(self, folder, api):
        self.api = api
        self.work, self.log = folder / "work", folder / "log.jsonl"
        self.graph, self.database = folder / "graph.jsonl", folder / "test.db"
        self.work.mkdir()

    def server(self, pack):
        """The published server's command, and its environment."""
        official = "@modelcontextprotocol/server-{}@2026.8.31".format
        if pack == "memory":
            return [npm_bin(official(pack), "mcp-server-memory")], {
                "MEMORY_FILE_PATH": str(self.graph)
            }
        if pack == "filesystem":
            return [npm_bin(official(pack), "mcp-server-filesystem"), self.work], {}
        if pack == "notion":
            server = npm_bin("@notionhq/notion-mcp-server@2.5.2", "notion-mcp-server")
            return [server], {"BASE_URL": self.api.url, "NOTION_TOKEN": "t"}
        if pack == "sqlite":
            server = pypi_bin(["mcp-server-sqlite==2025.4.25", "mcp<2"], "mcp-server-sqlite")
            return [server, "--db-path", self.database], {}
        self.run_git("init", "-qb", "main")
        for key, value in [("name", "Test"), ("email", "test@example.com")]:
            self.run_git("config", f"user.{key}", value)
        self.run_git("commit", "-q", "--allow-empty", "-m", "Start")
        return [pypi_bin("mcp-server-git==2026.10.19", "mcp-server-git"), "-r", self.work], {}

    def run_git(self, *words):
        return run("git", "-C", self.work, *words)

    @asynccontextmanager
    async def session(self, pack, mode, launcher=(), **client):
        server, env = self.server(pack)
        server = [*launcher, *server]
        flags = ["--pack", pack, "--mode", mode, "--log", self.log]
        words = [*map(str, ["-m", "fourgate", "guard", *flags, "--", *server])]
        env["FOURGATE_STATE_DIR"] = str(self.log.parent)
        launch = StdioServerParameters(command=sys.executable, args=words, env=env | inherited())
        async with Client(launch, mode="legacy", **client) as session:
            yield session

    @property
    def verdicts(self):
        return [f"{r['status']} {r['reason_code']}" for r in read_lines(self.log) if "status" in r]

    @property
    def statuses(self):
        return Counter(verdict.split()[0] for verdict in self.verdicts)


@pytest.fixture
def guarded(tmp_path, api):
    return Guarded(tmp_path, api)


def entity(name, *observations):
    return {"entities": [{"name": name, "entityType": "person", "observations": [*observations]}]}


async def at_once(client, tool, calls):
    async with anyio.create_task_group() as group:
        for arguments in calls:
            group.start_soon(client.call_tool, tool, arguments)


GATHER = """
import subprocess, sys
server, calls = subprocess.Popen(sys.argv[3:], stdin=subprocess.PIPE, bufsize=0), []
for line in sys.stdin.buffer:
    if b'"tools/call"' not in line:
        server.stdin.write(line)
    elif len(calls := [*calls, line]) == int(sys.argv[1]):
        server.stdin.write(b"".join(calls))
        calls = []
server.stdin.close()
sys.exit(server.wait())
"""


def in_groups_of(size):
    """A launcher that hands the server so many calls in one piece, so that they surely overlap."""
    return [sys.executable, "-c", GATHER, size, "--"]


@pytest.mark.parametrize("mode", ["shadow", "enforce"])
async def test_parallel_create_entities(guarded, mode):
    launcher = in_groups_of(10) if mode == "shadow" else ()
    async with guarded.session("memory", mode, launcher) as client:
        await at_once(client, "create_entities", [entity(f"E{n}", "x") for n in range(10)])
    survivors = len(read_lines(guarded.graph))
    assert guarded.statuses == Counter({"pass": survivors, "fail": 10 - survivors})
    assert survivors == 10 if mode == "enforce" else survivors < 10


@pytest.mark.parametrize("mode", ["shadow", "enforce"])
async def test_parallel_edit_file(guarded, mode):
    file = guarded.work / "f.txt"
    file.write_text("".join(f"line {n}\n" for n in range(10)))
    edits = [[{"oldText": f"line {n}", "newText": f"edited {n}"}] for n in range(10)]
    async with guarded.session("filesystem", mode) as client:
        await at_once(client, "edit_file", [{"path": str(file), "edits": each} for each in edits])
    survivors = file.read_text().count("edited")
    assert guarded.statuses == Counter({"pass": survivors, "fail": 10 - survivors})
    assert survivors == 10 or mode == "shadow"


@pytest.mark.parametrize("mode", ["shadow", "enforce"])
async def test_parallel_edits_that_are_the_same_do_not_share_a_pass(guarded, mode):
    file = guarded.work / "f.txt"
    file.write_text("TODO\n" * 3)
    edit = {"path": str(file), "edits": [{"oldText": "TODO", "newText": "DONE"}]}
    async with guarded.session("filesystem", mode) as client:
        await at_once(client, "edit_file", [edit] * 3)
    assert guarded.statuses["pass"] <= file.read_text().count("DONE")
    assert guarded.statuses == Counter({"pass": 3}) or mode == "shadow"


@pytest.mark.parametrize("mode", ["shadow", "enforce"])
async def test_parallel_moves_to_one_destination(guarded, mode):
    names = [f"f{n}" for n in range(6)]
    for name in names:
        (guarded.work / name).write_text(name)
    async with guarded.session("filesystem", mode) as client:
        await at_once(
            client, "move_file", [{"source": name, "destination": "to"} for name in names]
        )
    destroyed = len(names) - len([*guarded.work.iterdir()])
    assert (guarded.statuses["pass"], guarded.statuses["fail"]) == (1, destroyed)
    assert destroyed == 0 or mode == "shadow"


async def test_the_memory_servers_silent_successes_reach_the_client_as_errors(guarded):
    async with guarded.session("memory", "enforce") as client:
        assert not (await client.call_tool("create_entities", entity("Alice", "a"))).is_error
        dropped = await client.call_tool("create_entities", entity("Alice", "b"))
        await client.call_tool("delete_entities", {"entityNames": ["alice"]})
        deletion = {"entityName": "Alice", "observations": ["A"]}
        await client.call_tool("delete_observations", {"deletions": [deletion]})
    assert (dropped.is_error, dropped.structured_content) == (True, None)
    notice = json.loads(dropped.content[0].text.removeprefix("[FOURGATE] "))
    assert notice["evidence"]["mismatched_fields"] == ["observations"]
    assert guarded.verdicts == [PASS, "fail field_mismatch", *["fail nothing_to_change"] * 2]


async def test_a_file_that_is_committed_empty_is_a_fail(guarded):
    async with guarded.session("git", "enforce") as client:
        for name in ("staged", "announced"):
            (guarded.work / name).write_text("content")
        guarded.run_git("add", "staged")
        guarded.run_git("add", "-N", "announced")
        await client.call_tool("git_commit", {"repo_path": str(guarded.work), "message": "Add"})
    assert guarded.run_git("show", "HEAD:announced") == ""
    assert guarded.verdicts == ["fail field_mismatch"]


async def test_adding_a_file_that_git_takes_for_unchanged_is_a_fail(guarded):
    async with guarded.session("git", "enforce") as client:
        (guarded.work / "a").write_text("first")
        guarded.run_git("add", "a")
        guarded.run_git("update-index", "--assume-unchanged", "a")
        for content in ("first", "second"):
            (guarded.work / "a").write_text(content)
            await client.call_tool("git_add", {"repo_path": str(guarded.work), "files": ["a"]})
    assert guarded.run_git("show", ":a") == "first"
    assert guarded.verdicts == [PASS, "fail field_mismatch"]


async def test_parallel_sql_gives_no_verdict_that_another_call_could_explain(guarded):
    def queries(*texts):
        return [{"query": text} for text in texts]

    with closing(sqlite3.connect(guarded.database)) as db:
        db.executescript("CREATE TABLE s (n); INSERT INTO s VALUES (10)")
    more, lost = "UPDATE s SET n = n + 1", "-- a note\nUPDATE s SET n = n + 1"
    async with guarded.session("sqlite", "shadow", in_groups_of(2)) as client:
        for calls in ([lost, more], [more, "UPDATE s SET n = n - 1"], [lost, lost]):
            await at_once(client, "write_query", queries(*calls))
    unclear, unchanged = "unknown calls_overlapped", "fail state_unchanged"
    assert guarded.verdicts == [*[unclear] * 4, *[unchanged] * 2]


async def test_a_lost_write_to_sqlites_own_table_is_a_fail(guarded):
    with closing(sqlite3.connect(guarded.database)) as db:
        db.execute("CREATE TABLE e (id INTEGER PRIMARY KEY AUTOINCREMENT)")
    async with guarded.session("sqlite", "enforce") as client:
        for query in ("INSERT INTO e VALUES (NULL)", "-- a note\nDELETE FROM sqlite_sequence"):
            await client.call_tool("write_query", {"query": query})
    assert guarded.verdicts == [PASS, "fail state_unchanged"]


async def test_a_git_call_that_a_parallel_one_builds_on_is_no_fail(guarded):
    repo = {"repo_path": str(guarded.work)}
    async with guarded.session("git", "shadow") as client, anyio.create_task_group() as group:
        (guarded.work / "a").write_text("content")
        group.start_soon(client.call_tool, "git_reset", repo)
        group.start_soon(client.call_tool, "git_add", {**repo, "files": ["a"]})
    assert (len(guarded.verdicts), guarded.statuses["fail"]) == (2, 0)


async def test_an_edit_whose_lines_the_server_flattens_is_no_pass(guarded):
    file = guarded.work / "f.py"
    file.write_text("  if a:\n      b\n")
    edits = [{"oldText": "if a:\n  b", "newText": "if c:\n  d"}]
    async with guarded.session("filesystem", "enforce") as client:
        await client.call_tool("edit_file", {"path": "f.py", "edits": edits})
    assert file.read_text() == "  if c:\n  d\n"
    assert guarded.verdicts == ["unknown edit_unclear"]


async def test_moving_a_link_which_moves_its_target_instead_is_no_pass(guarded):
    (guarded.work / "target").write_text("content")
    (guarded.work / "link").symlink_to("target")
    async with guarded.session("filesystem", "enforce") as client:
        await client.call_tool("move_file", {"source": "link", "destination": "moved"})
    assert sorted(path.name for path in guarded.work.iterdir()) == ["link", "moved"]
    assert guarded.verdicts == ["unknown readback_unconfirmed"]


async def test_a_notion_error_returned_as_a_success_is_a_fail(guarded, api):
    title = [{"text": {"content": "Plan"}}]
    page = {"object": "page", "id": "p-1", "properties": {"title": {"title": title}}}
    arguments = {
        "parent": {"page_id": "59833787-2cf9-4fdf-8782-e53db20768a5"},
        "properties": page["properties"],
    }
    async with guarded.session("notion", "enforce") as client:
        for reply in (Reply(200, page), Reply(401, {"object": "error", "status": 401})):
            api.answer = lambda request, reply=reply: reply
            await client.call_tool("API-post-page", arguments)
    assert guarded.verdicts == [PASS, "fail error_as_success"]
    assert [request.path for request in api.requests] == ["/v1/pages", "/v1/pages/p-1", "/v1/pages"]
    assert {request.headers["Authorization"] for request in api.requests} == {"Bearer t"}


async def test_files_are_found_in_the_roots_that_the_client_gives(guarded, tmp_path):
    project = tmp_path / "my project"
    project.mkdir()

    async def roots(context):
        return types.ListRootsResult(roots=[types.Root(uri=project.as_uri())])

    async with guarded.session("filesystem", "enforce", list_roots_callback=roots) as client:
        while (
            "my project" not in (await client.call_tool("list_allowed_directories")).content[0].text
        ):
            await anyio.sleep(0.05)
        await client.call_tool("write_file", {"path": "f", "content": "x"})
    assert (project / "f").exists()
    assert guarded.verdicts == [PASS]


def memory_writes(chance, work):
    for n in count():
        name, other = f"{chance.choice(TEXTS[:7])}{n}", f"other {n}"
        first, second = (f"{chance.choice(TEXTS[:7])}{kind}" for kind in "12")
        relation = {
            "relations": [{"from": name, "to": other, "relationType": chance.choice(TEXTS[:7])}]
        }
        both = entity(name, first, chance.choice(TEXTS))["entities"] + entity(other)["entities"]
        yield "create_entities", {"entities": both}
        yield "add_observations", {"observations": [{"entityName": name, "contents": [second]}]}
        yield "create_relations", relation
        yield "delete_observations", {"deletions": [{"entityName": name, "observations": [first]}]}
        yield "delete_relations", relation
        yield "delete_entities", {"entityNames": [name] if n % 3 else [name, other]}


def filesystem_writes(chance, work):
    for n in count():
        folder = chance.choice(["plain", "é", "e\u0301", "a b/{c}"]) + str(n % 7)
        path = chance.choice([f"{folder}/f{n}", str(work / folder / f"日本{n}")])
        newline = chance.choice(["\n", "\r\n"])
        text = newline.join([chance.choice(TEXTS), "  if a:", "      b", "end", ""])
        exact = [{"oldText": "end\n", "newText": chance.choice(TEXTS) + "\nend\n"}]
        loose = [{"oldText": "if a:\n    b", "newText": "if c: d"}]
        yield "create_directory", {"path": folder}
        yield "write_file", {"path": path, "content": chance.choice(TEXTS)}
        yield "write_file", {"path": path, "content": text}
        yield "edit_file", {"path": path, "edits": exact}
        yield "edit_file", {"path": path, "edits": loose}
        yield "move_file", {"source": path, "destination": f"moved {n}"}
        yield "move_file", {"source": folder, "destination": f"folder {n}"}


def git_writes(chance, work):
    repo = {"repo_path": str(work)}
    for n in count():
        name = chance.choice(["plain", "é 日本", "-dash"]) + str(n)
        (work / name).write_bytes(chance.choice(TEXTS).encode())
        yield "git_add", {**repo, "files": [name]}
        if n % 2:
            yield "git_reset", repo
            yield "git_add", {**repo, "files": ["."]}
        else:
            yield "git_create_branch", {**repo, "branch_name": f"topic/é{n}"}
            yield "git_checkout", {**repo, "branch_name": f"topic/é{n}"}
        yield "git_commit", {**repo, "message": f"Change {n}\n\n{chance.choice(TEXTS)}"}


WRITES = {"memory": memory_writes, "filesystem": filesystem_writes, "git": git_writes}


@pytest.mark.parametrize(("mode", "writes"), [("shadow", 100), ("enforce", 1000)])
@pytest.mark.parametrize("pack", WRITES)
async def test_varied_healthy_writes_give_no_fail(guarded, pack, mode, writes):
    async with guarded.session(pack, mode) as client:
        for tool, arguments in islice(WRITES[pack](random.Random(mode), guarded.work), writes):
            result = await client.call_tool(tool, arguments)
            assert not result.is_error, (tool, result.content[0].text)
    assert (len(guarded.verdicts), guarded.statuses["fail"]) == (writes, 0)
    assert guarded.statuses["pass"] >= 0.99 * writes, Counter(guarded.verdicts)


@pytest.mark.parametrize("pack", WRITES)
async def test_a_swallowed_call_to_any_write_tool_is_a_fail(guarded, pack):
    control = guarded.log.with_name("swallow")
    liar = [sys.executable, corpus("servers/liar.py"), control, "--"]
    succeeded, caught = set(), set()
    async with guarded.session(pack, "enforce", liar) as client:
        for tool, arguments in islice(WRITES[pack](random.Random(pack), guarded.work), 60):
            if tool in succeeded:  # the liar forges its reply from an earlier one
                control.write_text(tool)
                lied = await client.call_tool(tool, arguments)
                assert "outcome_failed" in lied.content[0].text, (tool, guarded.verdicts[-1])
                caught.add(tool)
            assert not (await client.call_tool(tool, arguments)).is_error, tool
            succeeded.add(tool)
        listed = [each.model_dump(by_alias=True) for each in (await client.list_tools()).tools]
    writers = [each for each in listed if not each["annotations"]["readOnlyHint"]]
    assert caught == {each["name"] for each in writers}
    assert_pack_accounts_for(pack, writers)


async def test_an_edit_at_random_indentation_passes_only_if_the_file_holds_what_was_meant(guarded):
    def block(indent, lines):
        return "\n".join(f"{indent}{'    ' * depth}{words}" for depth, words in lines)

    chance, file, as_meant = random.Random(11), guarded.work / "f.py", []
    async with guarded.session("filesystem", "enforce") as client:
        for _ in range(300):
            old, new = (
                [(chance.randrange(3), f"{name}{n}()") for n in range(chance.randint(1, 3))]
                for name in ("old", "new")
            )
            actual, quoted = (chance.choice(["", "  ", "    ", " " * 8, "\t"]) for _ in "ab")
            before = f"def f():\n{block(actual, old)}\nend\n"
            edit = {"oldText": block(quoted, old), "newText": block(quoted, new)}
            meant = f"def f():\n{block(actual, new)}\nend\n"
            if edit["oldText"] in before:
                meant = before.replace(*edit.values(), 1)
            file.write_text(before)
            await client.call_tool("edit_file", {"path": "f.py", "edits": [edit]})
            as_meant.append(file.read_text() == meant)
    assert guarded.verdicts == [PASS if right else "unknown edit_unclear" for right in as_meant]
    assert set(as_meant) == {True, False}


async def test_a_dry_run_is_not_checked(guarded):
    (guarded.work / "f").write_text("a")
    edit = {"path": "f", "edits": [{"oldText": "a", "newText": "b"}], "dryRun": True}
    async with guarded.session("filesystem", "enforce") as client:
        assert not (await client.call_tool("edit_file", edit)).is_error
    assert guarded.verdicts == []


@pytest.mark.parametrize("mode", ["shadow", "enforce"])
async def test_deleting_a_relation_that_went_with_its_entity_is_no_fail(guarded, mode):
    def relations(start, kind):
        return {"relations": [{"from": start, "to": "Cy", "relationType": kind}]}

    async with guarded.session("memory", mode) as client:
        for name in ("Al", "Bob"):
            await client.call_tool("create_entities", entity(name))
            await client.call_tool("create_relations", relations(name, "knows"))
        await client.call_tool("delete_entities", {"entityNames": ["Al"]})
        await client.call_tool("delete_relations", relations("Al", "knows"))
        await client.call_tool("delete_relations", relations("Bob", "knwos"))
    assert guarded.verdicts == [*[PASS] * 5, "unknown already_removed", "fail nothing_to_change"]


async def test_a_write_to_a_graph_of_48_mb_is_verified(guarded):
    stored = {"type": "entity", "entityType": "person", "observations": ["likes tea " * 15]}
    lines = (json.dumps(stored | {"name": f"E{n}"}) for n in range(210_000))
    guarded.graph.write_text("\n".join(lines))
    assert guarded.graph.stat().st_size > 48_000_000
    async with guarded.session("memory", "enforce") as client:
        await client.call_tool("create_entities", entity("Zoë", "new"))
        await client.call_tool("create_entities", entity("E7", "dropped"))
        await client.call_tool("delete_entities", {"entityNames": ["E100000"]})
    assert guarded.verdicts == [PASS, "fail field_mismatch", PASS]


def test_the_example_catches_the_memory_server(guarded):
    printed = run(sys.executable, ROOT / "examples/memory/catch.py", *guarded.server("memory")[0])
    assert "peanuts\n  error: [FOURGATE] {" in printed
    assert "verdicts: PASS FAIL" in printed
    assert "peanuts" not in printed.partition("on disk")[2]


@pytest.mark.parametrize("pack", ["memory", "filesystem", "git", "sqlite", "notion"])
def test_doctor_finds_each_pack_ready_for_its_server(guarded, pack):
    server, env = guarded.server(pack)
    done = fourgate("doctor", "--pack", pack, "--log", guarded.log, "--", *server, **env)
    assert done.returncode == 0, done.stdout
    warnings = [line.strip() for line in done.stdout.splitlines() if "[WARN]" in line]
    kept_only_in_memory = "[WARN] 2 of 3 write tool(s) verified. Unverified: append_insight"
    assert pack == "notion" or warnings == [kept_only_in_memory] * (pack == "sqlite"), done.stdout
