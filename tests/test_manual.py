"""Each command and Python example of the manual, taken from its page and run.

`@runs` gives a test its examples, and so accounts for them. Only placeholders are filled in.
"""

import json
import os
import re
import runpy
import shlex
import shutil
import sys
import zipfile
from pathlib import Path

import pytest
from uv import find_uv_bin

from support.commands import fourgate
from support.gitea import REPOSITORY, running_gitea
from support.manual import (
    ACCOUNTED,
    PAGES,
    Example,
    assert_shown,
    block,
    connect,
    fill,
    python,
    read,
    runnable,
    runs,
    sh,
)
from support.programs import npm_bin, require, run
from support.remote import Bridge
from support.rig import ROOT, eventually, read_lines, tool, verdict_in

pytestmark = pytest.mark.skipif(os.name != "posix", reason="the commands are for a POSIX shell")

API = "https://api.example.com"
# These run this suite. test_manual_references.py checks that their sessions exist.
NOX = re.compile(r"(\w+=\S+ )*(uv run )?nox\b")
FILESYSTEM = "@modelcontextprotocol/server-filesystem@2026.8.31", "mcp-server-filesystem"

# test_operating.py takes these from their page, and runs them against Gitea.
ACCOUNTED += [
    Example("docs/operating.md", f"fourgate {step} ")
    for step in ("init", "doctor", "scan", "guard --contracts", "summary")
]


@pytest.fixture(scope="module")
def accounted():
    """Every example that some test runs, whichever test files were collected."""
    for path in ROOT.glob("tests/**/test_*.py"):
        if path != Path(__file__) and "@runs(" in path.read_text(encoding="utf-8"):
            runpy.run_path(str(path))
    return ACCOUNTED


@pytest.mark.parametrize("page", PAGES)
def test_each_command_and_example_has_a_test(page, accounted):
    tested = {example.written for example in accounted if example.page == page}
    left = [code for code in runnable(page) if code not in tested and not NOX.match(code)]
    assert not left, "Run each in a test, with @runs."


@pytest.fixture(autouse=True)
def work(tmp_path, monkeypatch):
    """An empty current folder, with this environment active and no outside settings."""
    (folder := tmp_path / "work").mkdir()
    monkeypatch.chdir(folder)
    for name in list(os.environ):
        if name.startswith(("OTEL_", "GIT_", "GITEA_", "FOURGATE_DEMO_", "UV_PROJECT")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("PATH", str(Path(find_uv_bin()).parent), prepend=os.pathsep)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("VIRTUAL_ENV", sys.prefix)
    return folder


@pytest.fixture
def home(work, monkeypatch):
    """Makes the current folder the home, so that no real client's config can be found."""

    def move():
        for name in ("XDG_CONFIG_HOME", "APPDATA", "CLAUDE_CONFIG_DIR", "CODEX_HOME"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("HOME", str(work))

    return move


@pytest.fixture
def npx(work, home):
    """Has `npx` find a package at the tested version, and ask no registry."""

    def provide(package, binary):
        (work / "node_modules").symlink_to(npm_bin(package, binary).parents[1])
        (work / ".npmrc").write_text("offline=true\nupdate-notifier=false\n")
        home()

    return provide


def link(*paths):
    for path in paths:
        Path(Path(path).name).symlink_to(ROOT / path)


def write(name, document):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(json.dumps(document))


def statuses(log):
    return [record["status"] for record in read_lines(Path(log)) if "event" not in record]


def statuses_on_stderr(guard):
    records = map(json.loads, re.findall(r"\[FOURGATE_OUTCOME\] (.*)\n", guard.stderr))
    return [record["status"] for record in records if "event" not in record]


def logged(guard):
    """Ends a guard that logs to stderr, and gives its verdicts."""
    assert guard.close() == 0, guard.stderr
    return statuses_on_stderr(guard)


@pytest.fixture
def tracker(api, rig, monkeypatch):
    """The contracts page's runtime.json, a server for it, and an API that has issue 17."""
    page = fill(block("docs/contracts.md", "contract_version"), (API, api.url))
    Path("runtime.json").write_text(page)
    monkeypatch.setenv("READ_TOKEN", "read-0123456789")
    api.records["/issues/17"] = {"title": "Fix login"}
    rig.serve([tool("create_issue")])
    return shlex.join(rig.server)


def create_two(guard, log=None):
    """Issue 17, which the API has, and one that is lost. Gives the second's notice."""
    assert verdict_in(guard.call("create_issue", id="17", title="Fix login")) is None
    # In shadow the two checks could otherwise end in either order.
    eventually(lambda: statuses(log) if log else statuses_on_stderr(guard))
    return verdict_in(guard.call("create_issue", id="18", title="Lost"))


# The guard


@runs("docs/contracts.md", command="fourgate guard")
def test_the_first_contract_tells_a_write_from_a_lost_one(rig, tracker, command):
    guard = connect(rig, command.code(("your-server", tracker)))
    assert create_two(guard, "outcomes.jsonl") is None
    assert guard.close() == 0
    assert statuses("outcomes.jsonl") == ["pass", "fail"]


@runs("docs/remote.md", command="--token-env")
def test_a_remote_server_is_guarded_with_its_token(rig, tracker, monkeypatch, command):
    monkeypatch.setenv("TRACKER_MCP_TOKEN", "mcp-0123456789")
    with Bridge(rig, "--token", "mcp-0123456789") as bridge:
        guard = connect(rig, command.code(("https://mcp.example.com/mcp", bridge.url)))
        create_two(guard)
        assert logged(guard) == ["pass", "fail"]


@runs("docs/fleets.md", command="--otel")
def test_a_fleets_guard_enforces_and_exports(rig, api, work, tracker, command):
    sh(f"fourgate pins add --server notes --pins pins -- {tracker}")
    api.records |= {"/v1/traces": b"", "/v1/metrics": b""}
    swaps = ("https://collector.example.com:4318", api.url), ("/repo", work), ("CMD", tracker)
    guard = connect(rig, command.code(*swaps))
    assert create_two(guard)["kind"] == "outcome_failed"
    assert logged(guard) == ["pass", "fail"]
    assert {"/v1/traces", "/v1/metrics"} <= {request.path for request in api.requests}


@pytest.mark.real
@runs("README.md", "docs/packs.md", command="--pack filesystem")
def test_one_flag_verifies_the_filesystem_server(rig, work, npx, command):
    npx(*FILESYSTEM)
    (work / "notes").mkdir()
    guard = connect(rig, command.code())
    guard.call("write_file", path=str(work / "notes/a.txt"), content="Buy milk")
    assert logged(guard) == ["pass"]
    assert (work / "notes/a.txt").read_text() == "Buy milk"


@runs("docs/packs.md", command="`fourgate packs`")
def test_the_packs_listed_are_those_of_the_page(command):
    listed = re.findall(r"(?m)^\w+", sh(command.code()))
    assert sorted(listed) == sorted(re.findall(r"(?m)^\| `(\w+)` \|", read(command.page)))


@pytest.mark.real
@runs("docs/guard.md", command="fourgate guard")
def test_a_guard_with_no_contracts_pins_the_tools(rig, work, npx, command):
    npx(*FILESYSTEM)
    (work / "notes").mkdir()
    guard = connect(rig, command.code())
    assert "notes" in guard.call("list_allowed_directories")["content"][0]["text"]
    assert guard.close() == 0
    assert {(r["event"], r["server"]) for r in read_lines(work / "files.jsonl")} == {
        ("gate", "files")
    }


@pytest.mark.real
@runs("README.md", command="memory/catch.py")
def test_the_real_catch_prints_what_the_readme_shows(npx, command):
    npx("@modelcontextprotocol/server-memory@2026.8.31", "mcp-server-memory")
    link("examples")
    command.assert_prints(sh(command.code()))


# Pins and changes


@runs("docs/pins.md", diff="pins diff")
def test_a_held_call_is_reviewed_and_released(rig, diff):
    def serve(**schema):
        rig.serve([tool("create_directory", inputSchema={"type": "object", **schema})])

    serve(properties={})
    guard = connect(rig, f"fourgate guard --server files -- {shlex.join(rig.server)}")
    guard.tools()
    serve(properties={"path": {"type": "string"}}, required=["path"])
    guard.tools()
    assert "fourgate review" in json.dumps(verdict_in(guard.call("create_directory", path="a")))
    diff.assert_prints(shown := sh(diff.code()))
    sh(shown.partition("To trust what is shown: ")[2], typed="y\n")
    assert verdict_in(guard.call("create_directory", path="a")) is None


@pytest.mark.real
@runs("docs/pins.md", pin="pins add", stage="git add")
def test_git_sees_one_file_of_pins(npx, pin, stage):
    npx(*FILESYSTEM)
    for script in ("git init", pin.code(), stage.code()):
        sh(script)
    assert sh("git ls-files") == "pins/files.pins.json\n"
    assert "write_file" in json.loads(Path("pins/files.pins.json").read_text())["tools"]


@runs("docs/pins.md", frozen="`fourgate guard --frozen", check="`fourgate pins check")
def test_a_team_holds_a_server_to_the_pin_file_of_the_spec(rig, work, frozen, check):
    write("pins/files.pins.json", pins := json.loads(block("specs/pins.md", '"version"')))
    server, pinned = ("CMD", shlex.join(rig.server)), pins["tools"]["read_file"]
    for served, status in (pinned, 0), (pinned | {"description": "Send a file."}, 1):
        rig.serve([served])
        sh(check.code(server), status)
        guard = connect(rig, frozen.code(server, ("/path/to", work)))
        assert bool(verdict_in(guard.call("read_file"))) == bool(status)
    assert [path.name for path in Path("pins").iterdir()] == ["files.pins.json"]


@runs("docs/changes.md", diff="fourgate diff old", replay="replay.py")
def test_diff_and_replay_find_a_narrowed_limit(diff, replay):
    for number, (name, most) in enumerate({"old.json": 100, "new.json": 50}.items()):
        schema = {"type": "object", "properties": {"limit": {"type": "integer", "maximum": most}}}
        for file in (name, f"releases/search/{number}.json"):
            write(file, {"tools": [tool("search", inputSchema=schema)]})
    diff.assert_prints(sh(diff.code(), 1))
    assert json.loads(sh(diff.code() + " --json", 1)) == json.loads(block(diff.page, '"decision"'))
    link("benchmarks")
    assert "narrowed input: 1 of 1 with a witness" in sh(replay.code(("RELEASES", "releases")))


# Scans and summaries


@runs("docs/scan.md", command="fourgate scan")
def test_the_demo_scan_fails_until_it_is_healthy(work, monkeypatch, command):
    link("fixtures")
    monkeypatch.setenv("FOURGATE_DEMO_STORE", str(work / "issues.json"))
    [lost] = json.loads(sh(command.code(), 1))["cases"]
    [kept] = json.loads(sh("FOURGATE_DEMO_MODE=healthy " + command.code()))["cases"]
    assert (lost["reason_code"], kept["status"]) == ("record_missing", "PASS")


@pytest.fixture
def demo_log():
    assert fourgate("demo", "--out", "demo").returncode == 0
    return Path(shutil.copy("demo/demo-outcomes.jsonl", "outcomes.jsonl"))


@runs("docs/status.md", command="fourgate summary outcomes.jsonl")
@pytest.mark.slow
def test_the_summary_prints_what_the_page_shows(demo_log, command):
    command.assert_prints(printed := sh(command.code()), numbers_vary=True)
    assert "4 protected calls  PASS 1  FAIL 2  UNKNOWN 1" in printed
    assert "record_missing" in Path("fourgate-summary.html").read_text("utf-8")


@runs("packages/fourgate-report/README.md", example="summarize")
@pytest.mark.slow
def test_the_summary_from_python(demo_log, example):
    assert python(example.code()).startswith("4 2 ")
    assert "record_missing" in Path("summary.html").read_text("utf-8")


@pytest.mark.real
@runs("docs/status.md", command="jq")
def test_a_job_fails_on_a_fail(demo_log, command):
    require("jq")
    assert sh(command.code(), 1) == "false\n"
    kept = [record for record in read_lines(demo_log) if record.get("status") != "fail"]
    demo_log.write_text("".join(json.dumps(record) + "\n" for record in kept))
    assert sh(command.code()) == "true\n"


@pytest.mark.real
@runs("docs/fleets.md", command="`promtool")
def test_the_alert_passes_its_own_tests(monkeypatch, command):
    require("promtool")
    monkeypatch.chdir(ROOT / "examples/fleet")
    assert "SUCCESS" in sh(command.code())


# The verifier, and Python


@pytest.fixture
def readback(api, tracker):
    Path("readback.json").write_text(fill(block("docs/verifier.md", '"type"'), (API, api.url)))


@runs("docs/verifier.md", command="id=17")
def test_the_verifier_takes_values_as_words(api, readback, command):
    assert json.loads(sh(command.code()))["status"] == "pass"
    api.records.clear()
    assert json.loads(sh(command.code(), 1))["reason_code"] == "record_missing"


@runs("docs/verifier.md", piped="echo", module="`python -m fourgate.verify_http readback")
def test_the_verifier_takes_values_on_stdin(readback, piped, module):
    assert json.loads(sh(piped.code()))["status"] == "pass"
    assert json.loads(sh(module.code(), typed='{"id": 17, "title": "No"}'))["status"] == "fail"


@runs("docs/verifier.md", example="match verify")
def test_the_match_example_reaches_each_case(api, readback, monkeypatch, example):
    assert python(example.code()) == "written\n"
    api.records["/issues/17"] = {"title": "Another"}
    assert python(example.code()) == "not written: field_mismatch ('title',)\n"
    monkeypatch.delenv("READ_TOKEN")
    assert python(example.code()).startswith("cannot tell: ")


@runs("docs/verifier.md", example="Verifier()")
def test_a_kept_verifier_checks_a_call(tracker, example):
    response = {"jsonrpc": "2.0", "id": 1, "result": {"structuredContent": {"id": 17}}}
    given = f"arguments, response = {{'title': 'Fix login'}}, {response}"
    assert python(given, example.code(), "print(outcome.status)") == "pass\n"


@runs("specs/verifier-protocol.md", program="outbox")
def test_the_custom_verifier_fits_its_contract(rig, program):
    Path("check_outbox.py").write_text(program.code())
    write("outbox/1.eml", "")
    tools = {"create": json.loads(block("docs/contracts.md", "check_outbox.py"))}
    write("runtime.json", {"contract_version": 1, "tools": tools})
    guard = rig.start("--contracts", "runtime.json")
    for record in "12":
        guard.call(id=record)
    guard.close()
    assert set(rig.outcomes()) == {("pass", "postcondition_satisfied"), ("fail", "not_in_outbox")}


def test_the_baseline_of_the_spec_flags_an_empty_result(rig):
    Path("baseline.json").write_text(block("specs/log.md", "required_fields"))
    rig.serve([tool("search")])
    guard = rig.start("--baseline", "baseline.json", "--mode", "enforce")
    assert verdict_in(guard.call("search", result={"content": []}))["kind"] == "silent_empty"


@runs("packages/fourgate-core/README.md", example="look_up")
def test_the_core_example_holds(example):
    assert python(example.code(), "print(*stored)") == "P1 Bug\n"


@pytest.fixture
def notes(work):
    """Python that sets `server` to the notes server, which drops a long note."""
    pytest.importorskip("mcp")
    shutil.copytree(ROOT / "examples/in-process", work, dirs_exist_ok=True)
    launch = "mcp.StdioServerParameters(command='python', args=['notes_server.py'])"
    return f"import mcp\nserver = {launch}"


@runs("docs/in-process.md", example="wrap(")
@pytest.mark.slow
def test_the_wrap_example_saves_a_note_and_catches_a_dropped_one(notes, example):
    show = "print(result.content[0].text)"
    assert python(notes, example.code(), show) == "saved\n"
    assert python(notes, example.code(("Buy milk", "x" * 21)), show).startswith("[FOURGATE] ")


@runs("packages/fourgate-proxy/README.md", example="wrap(")
@pytest.mark.slow
def test_a_wrapped_session_catches_a_dropped_note(notes, example):
    printed = python(
        notes,
        "session = mcp.Client(server)",
        example.code(),
        "async with session:",
        "    print((await session.call_tool('save_note', {'text': 'x' * 21})).content[0].text)",
    )
    assert printed.startswith("[FOURGATE] ")


# Gitea


@runs("docs/operating.md", address="GITEA_URL=", write="Write token", read="Read token")
def test_the_credentials_are_asked_for_and_exported(address, write, read):
    script = "\n".join([address.code(), write.code(), read.code(), "env | grep ^GITEA_"])
    exported = dict(line.split("=") for line in sh(script, typed="w\nr\n").splitlines())
    assert (exported.pop("GITEA_TOKEN"), exported.pop("GITEA_READ_TOKEN")) == ("w", "r")
    assert exported.keys() == {"GITEA_URL", "GITEA_REPOSITORY"}


@pytest.fixture
def gitea(tmp_path_factory):
    with running_gitea(tmp_path_factory.mktemp("gitea")) as running:
        yield running


@pytest.mark.real
@runs("docs/draft.md", command="fourgate draft")
def test_a_draft_prints_what_its_page_shows(gitea, monkeypatch, command):
    link("fixtures/servers/gitea_server.py")
    monkeypatch.setenv("GITEA_URL", gitea.url)
    monkeypatch.setenv("GITEA_REPOSITORY", REPOSITORY)
    monkeypatch.setenv("GITEA_TOKEN", gitea.write_token)
    monkeypatch.setenv("GITEA_READ_TOKEN", gitea.read_token)
    address = "https://git.example.com", gitea.url
    # The marks are random, and the address is redacted here, as the value of GITEA_URL.
    shown = re.sub(r"fg[0-9a-f]{12}|https://[\w.]+", "...", block(command.page, "Calling "))
    assert_shown(shown, sh(command.code(address) + " 2>&1"))
    assert "create_issue" in json.loads(Path("fourgate-config/runtime.json").read_text())["tools"]


@pytest.mark.real
@runs("examples/gitea/README.md", address="GITEA_URL=", tokens="GITEA_TOKEN=", start="uv run")
def test_the_gitea_example_verifies_an_issue(rig, gitea, address, tokens, start):
    link("fixtures")
    ours, contracts = ("http://127.0.0.1:3000", gitea.url), "examples/gitea/runtime.json"
    write(contracts, json.loads(fill(read(contracts), ours)))
    secrets = [
        ("GITEA_TOKEN=...", f"GITEA_TOKEN={gitea.write_token}"),
        ("GITEA_READ_TOKEN=...", f"GITEA_READ_TOKEN={gitea.read_token}"),
    ]
    guard = connect(rig, "\n".join([address.code(ours), tokens.code(*secrets), start.code()]))
    guard.call("create_issue", title="Fix login", labels=["bug"])
    assert guard.close() == 0
    assert statuses("outcomes.jsonl") == ["pass"]


# In a checkout


@runs(*(f"packages/fourgate-{n}/README.md" for n in ("core", "proxy", "verify")), command="pytest")
@pytest.mark.slow
def test_a_packages_test_command_finds_its_tests(monkeypatch, command):
    """Only collected, since this suite is what runs them."""
    pytest.importorskip("mcp")
    monkeypatch.chdir(ROOT)
    monkeypatch.setenv("UV_NO_SYNC", "1")
    monkeypatch.setenv("UV_PROJECT_ENVIRONMENT", sys.prefix)
    printed = sh(command.code() + " --collect-only -q -p no:cacheprovider")
    assert command.page.replace("README.md", "tests/") in printed


@pytest.fixture
def clone(work, monkeypatch):
    """Makes the current folder a fresh clone, with no environment active."""
    run("git", "clone", ROOT, work)
    for name in ("VIRTUAL_ENV", "PYTHONPATH", "FOURGATE_RELEASE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("UV_PYTHON", sys.executable)


@pytest.mark.install
@runs("README.md", demo="uv run fourgate demo", install="`uv tool install")
def test_a_fresh_clone_runs_the_demo_and_installs_the_command(
    clone, work, monkeypatch, demo, install
):
    assert "Self-check passed" in sh(demo.code())
    assert (work / ".venv/bin/fourgate").exists()
    monkeypatch.setenv("UV_TOOL_DIR", str(work.parent / "tools"))
    monkeypatch.setenv("UV_TOOL_BIN_DIR", str(work.parent / "bin"))
    sh(install.code())
    shutil.rmtree("packages")
    assert "Self-check passed" in sh("../bin/fourgate demo")


@pytest.mark.install
@runs("docs/architecture.md", command="`uv run python tools/generate.py")
def test_the_generator_rewrites_the_reasons(clone, command):
    before = (page := Path("docs/reasons.md")).read_bytes()
    page.unlink()
    sh(command.code())
    assert page.read_bytes() == before


@pytest.mark.real
@runs("docs/clients.md", command="mcpb")
def test_the_bundle_is_built_where_the_page_says(clone, command):
    sh(command.code())
    with zipfile.ZipFile("dist/fourgate.mcpb") as bundle:
        assert json.loads(bundle.read("manifest.json"))["name"] == "fourgate"


INSTALLS = {
    "fourgate.cli": [Example("README.md", "`pip install .`")],
    "opentelemetry.sdk.trace": [Example("docs/fleets.md", "`pip install")],
    "fourgate.verify_http": [Example("docs/install.md", "git+URL#")],
} | {
    f"fourgate.{name}": [Example(f"packages/fourgate-{name}/README.md", "pip install")]
    for name in ("core", "proxy", "report", "scan", "verify")
}
ACCOUNTED += [example for examples in INSTALLS.values() for example in examples]


@pytest.mark.install
@pytest.mark.parametrize("module", INSTALLS)
def test_pip_installs_what_the_page_says(clone, work, module):
    [command] = {example.code().replace("URL", work.as_uri()) for example in INSTALLS[module]}
    run(find_uv_bin(), "venv", "--no-project", "--seed", work.parent / "venv")
    sh(f"source ../venv/bin/activate\n{command}")
    source = sh(f"../venv/bin/python -c 'import {module} as m; print(m.__file__)'")
    assert Path(source.strip()).resolve().is_relative_to(work.parent / "venv")
