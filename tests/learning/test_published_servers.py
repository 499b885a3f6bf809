"""`--learn` and `draft` on published servers."""

import json
import os
import sys
from collections import Counter
from pathlib import Path

import pytest

from support.commands import fourgate
from support.manual import runs
from support.programs import conda_bin, pypi_bin, run
from support.rig import ROOT, eventually
from support.stores import backend, free_port

pytestmark = pytest.mark.real

SIX = ["backlog", "excel", "mcpvault", "meilisearch", "redis", "text-editor"]


@pytest.fixture
def corpus():
    if not os.environ.get("FOURGATE_CORPUS"):
        pytest.skip("FOURGATE_CORPUS is not set")
    return Path(os.environ["FOURGATE_CORPUS"], "servers")


def measured(job):
    printed = run(sys.executable, Path(__file__).with_name("measure.py"), job, *SIX)
    print(printed)
    return [json.loads(line) for line in printed.splitlines() if line.startswith("{")]


@pytest.mark.timeout(900)
def test_most_lost_writes_are_caught_and_no_verdict_is_wrong(corpus):
    rows = ({k: v for k, v in row.items() if k != "server"} for row in measured("verdicts"))
    total = sum(map(Counter, rows), Counter())
    assert total["wrong"] == 0
    assert total["caught"] >= 0.8 * total["tools"] > 0
    assert total["passed"] >= 0.8 * total["healthy"] > 0


@pytest.mark.timeout(900)
def test_no_read_changes_a_servers_state(corpus):
    rows = measured("state")
    assert [row["server"] for row in rows if row["reads"] and not row["changed"]] == SIX


@runs("README.md", command="learn/catch.py")
def test_the_example_catches_a_document_that_the_server_loses(command):
    server = pypi_bin(["meilisearch-mcp==0.7.0", "mcp==2.4.1"], "meilisearch-mcp")
    folder = conda_bin("meilisearch=1.5.1", "meilisearch").parent
    env = os.environ | {"PATH": f"{os.environ['PATH']}{os.pathsep}{folder}"}
    printed = run(sys.executable, ROOT / "examples/learn/catch.py", server, env=env)
    command.assert_prints(printed)


class Drafted:
    """A tool's draft in an enforcing guard, in front of a server that can be made to lie."""

    def __init__(self, rig, corpus, tool, flags, server):
        usual = ["--tool", tool, "--confirm-test-account", "t", "--dir", rig.folder]
        done = fourgate("draft", *usual, *flags, "--", *server)
        assert done.returncode == 0, done.stdout + done.stderr
        scan = fourgate("scan", rig.folder / "scan.json", "--confirm-test-account", "t")
        assert scan.returncode == 0, scan.stderr
        self._rig, self._tool, self._control = rig, tool, rig.folder / "control"
        liar = [sys.executable, corpus / "liar.py", self._control, "--", *server]
        self._guard = rig.start("--contracts", rig.folder / "runtime.json", server=liar)

    def statuses(self, *calls):
        """The verdicts on calls that are all sent at once."""
        seen = len(self._rig.outcomes())
        waiting = {self._guard.start_call(self._tool, **arguments) for arguments in calls}
        while waiting:
            waiting.discard(self._guard.receive().get("id"))
        eventually(lambda: len(self._rig.outcomes()) == seen + len(calls))
        return {status for status, _ in self._rig.outcomes()[seen:]}

    def swallowed(self, arguments):
        self._control.write_text(self._tool)
        return self.statuses(arguments)


@pytest.fixture
def redis_server(tmp_path, monkeypatch):
    monkeypatch.setenv("MCP_DOCS_SEARCH_URL", "")  # or one of its tools searches the web
    program = pypi_bin(["redis-mcp-server==0.5.1", "mcp==1.30.0"], "redis-mcp-server")
    redis, port = conda_bin("redis-server=8.8.0", "redis-server"), free_port()
    with backend([redis, "--bind", "127.0.0.1", "--port", port], port, tmp_path):
        yield [program, "--url", f"redis://127.0.0.1:{port}/0"]


def test_a_draft_of_a_sorted_sets_write_gives_no_wrong_verdict(rig, corpus, redis_server):
    drafted = Drafted(rig, corpus, "zadd", [], redis_server)
    for member, score in [("Ana Souza", 1), ('O\'Neill "é"\n', 2.5), ("Ana Souza", 55), ("7", 0)]:
        assert drafted.statuses({"key": "z", "member": member, "score": score}) == {"pass"}
    many = [{"key": "z", "member": f"m{n % 5}", "score": n} for n in range(10)]
    assert "fail" not in drafted.statuses(*many)
    for key, member, score in [("z", "Ana", 55), ("z", "Ana Souza", 5), ("new", "Ana", 1)]:
        assert drafted.swallowed({"key": key, "member": member, "score": score}) == {"fail"}


def test_a_draft_of_a_keys_write_gives_no_wrong_verdict(rig, corpus, redis_server):
    drafted = Drafted(rig, corpus, "set", [], redis_server)
    for value in ["first value", '{"a": 1}', "Error: it does not exist", 42, "first value 2"]:
        assert drafted.statuses({"key": "k", "value": value}) == {"pass"}
    assert "fail" not in drafted.statuses(
        *({"key": f"p{n % 3}", "value": f"v{n}"} for n in range(9))
    )
    for key, value in [("k", "first value"), ("new", "new")]:
        assert drafted.swallowed({"key": key, "value": value}) == {"fail"}


def test_a_draft_of_a_grids_write_gives_no_wrong_verdict(rig, corpus):
    program = pypi_bin(["excel-mcp-server==2.2.2", "mcp==2.4.1"], "excel-mcp-server")
    books = [str(rig.folder / f"{name}.xlsx") for name in "abc"]
    for book in books:
        run(
            program.with_name("python"),
            "-c",
            f"import openpyxl; openpyxl.Workbook().save({book!r})",
        )
    flags = ["--arg", f"path={books[0]}", "--arg", "sheet=Sheet", "--arg", "at=A1"]
    server = [program, "stdio", "--allow-dir", rig.folder]
    drafted = Drafted(rig, corpus, "write_range", flags, server)

    def write(at, rows, path=books[0]):
        return {"path": path, "sheet": "Sheet", "at": at, "rows": rows}

    assert drafted.statuses(write("A5", [["Task", 3.5], ["Other", 7, True]])) == {"pass"}
    odd = [[["a", cell]] for cell in ("=B5*2", "2027-03-01", None, "", "00123", " pad ", "12%")]
    for rows in (*odd, [[None], [None, "b"]], [[f"r{n}", n] for n in range(1500)]):
        assert "fail" not in drafted.statuses(write("F1", rows))
    assert drafted.statuses(*(write("A9", [[book, "x"]], book) for book in books)) == {"pass"}
    assert drafted.swallowed(write("C20", [["Lost", 1]])) == {"fail"}
    assert drafted.swallowed(write("A9", [["x", books[0]]])) == {"fail"}
