"""Finding packs and their settings. The published servers are in tests/test_packs.py."""

import json
import subprocess

import pytest

from fourgate.core import ConfigError, Pack
from fourgate.core.files import load_document
from fourgate.verify import find_packs, load_pack, packs_that_fit
from support.commands import fourgate
from support.programs import run
from support.rig import FOURGATE, contract, tool


def readback_of(pack, name, launch, **environ):
    return load_pack(pack, launch, environ).of(name)[0].check


def test_packs_lists_each_with_what_it_was_run_against():
    listing = subprocess.run(
        [*FOURGATE, "packs"], capture_output=True, text=True, check=True
    ).stdout
    names = [line.split()[0] for line in listing.splitlines() if not line.startswith(" ")]
    assert (
        " ".join(names) == "excel filesystem git github memory mongodb notion postgres redis sqlite"
    )
    assert listing.count("mock") >= 2


def test_settings_come_from_the_servers_own_command_line(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder in "abc":
        (tmp_path / folder).mkdir()
    launch = ["npm", "--prefix", "a", "exec", "server", "b", str(tmp_path / "gone"), "c"]
    assert readback_of("filesystem", "write_file", launch).roots == [
        str(tmp_path / f) for f in "bc"
    ]
    launch = ["uv", "--directory", "a", "run", "server", "--db-path=my.db"]
    assert readback_of("sqlite", "write_query", launch).path == str(tmp_path / "a/my.db")
    launch = ["env", f"MEMORY_FILE_PATH={tmp_path}/{{g}}", "server"]
    assert readback_of("memory", "create_entities", launch).roots == [str(tmp_path / "{g}")]


IMAGE = "ghcr.io/github/github-mcp-server"


@pytest.mark.parametrize(
    ("launch", "host", "api"),
    [
        ("server", "", "https://api.github.com"),
        ("server", "https://www.github.com", "https://api.github.com"),
        ("server", "https://acme.ghe.com", "https://api.acme.ghe.com"),
        ("server", "git.example.com", "https://git.example.com/api/v3"),
        ("server --gh-host https://a.example:8443", "b.example", "https://a.example:8443/api/v3"),
        (f"docker run -e GITHUB_HOST {IMAGE}", "", "https://api.github.com"),
        (f"docker run -e GITHUB_HOST=a.example {IMAGE}", "", "https://a.example/api/v3"),
        (f"docker run --env-file .env {IMAGE}", "github.com", "https://api.github.com"),
        ("https://api.githubcopilot.com/mcp/", "a.example", "https://api.github.com"),
        ("https://copilot-api.acme.ghe.com/mcp", "", "https://api.acme.ghe.com"),
        ("npx mcp-remote https://copilot-api.acme.ghe.com/mcp", "", "https://api.acme.ghe.com"),
    ],
)
def test_the_github_api_follows_the_servers_host(launch, host, api):
    assert readback_of("github", "issue_write", launch.split(), GITHUB_HOST=host).base_url == api


@pytest.mark.parametrize(
    "launch",
    [
        ["docker", "run", "--env-file", ".env", IMAGE],
        ["podman", "run", "--env-file=.env", IMAGE],
        ["docker", "run", "--env=GITHUB_HOST=a.example", IMAGE],
        ["docker", "compose", "run", "github"],
        ["sh", "-c", ". ./.env && github-mcp-server stdio"],
        ["op", "run", "--", "github-mcp-server", "stdio"],
        ["ssh", "build", "github-mcp-server"],
        ["./github.sh"],
        ["https://mcp.example.com/github"],
    ],
)
def test_no_token_goes_to_github_com_if_the_server_may_use_another_host(launch):
    with pytest.raises(ConfigError, match="Set GITHUB_HOST"):
        load_pack("github", launch, {"GITHUB_PERSONAL_ACCESS_TOKEN": "t"})


@pytest.mark.parametrize(
    ("pack", "launch", "environ", "error"),
    [
        ("memry", ["server"], {}, 'Did you mean "memory"'),
        ("memory", ["server"], {}, "Set MEMORY_FILE_PATH"),
        ("memory", ["server"], {"MEMORY_FILE_PATH": "graph.jsonl"}, "not an absolute path"),
        ("filesystem", ["docker", "run", "image", "/tmp"], {}, "same file system"),
    ],
)
def test_a_pack_that_would_look_in_the_wrong_place_is_refused(pack, launch, environ, error):
    with pytest.raises(ConfigError, match=error):
        load_pack(pack, launch, environ)


def test_a_separate_read_token_is_withheld_and_the_servers_own_is_not():
    own = {"GITHUB_PERSONAL_ACCESS_TOKEN": "w"}
    assert load_pack("github", [], own).credentials == set()
    assert load_pack("github", [], own | {"FOURGATE_GITHUB_TOKEN": "r"}).credentials == {
        "FOURGATE_GITHUB_TOKEN"
    }


@pytest.mark.parametrize(
    ("launch", "expected"),
    [
        ("docker run -i --rm -e TOKEN ghcr.io/github/github-mcp-server:v1", ["github"]),
        ("/opt/bin/github-mcp-server stdio", ["github"]),
        ("https://api.githubcopilot.com/mcp/x/issues?a=1", ["github"]),
        ("npx -y mcp-remote https://copilot-api.acme.ghe.com/mcp", ["github"]),
        ("npx -y @notionhq/notion-mcp-server@2.5.2", ["notion"]),
        ("https://api.githubcopilot.com/mcp-other", []),
        ("https://copilot-api.example.com/a.ghe.com/mcp", []),
        ("https://mcp.notion.com/mcp", []),
        ("npx -y @other/notion-mcp-server", []),
        ("npx -y github-mcp-server", []),
        ("docker run other/github-mcp-server", []),
    ],
)
def test_a_pack_fits_its_own_server_however_it_is_started(launch, expected):
    assert packs_that_fit(launch.split(), environ={}) == expected


def own_pack(folder, **keys):
    tools = {"create": contract("https://example.com"), "make": contract("https://example.com")}
    (folder / "mine.json").write_text(json.dumps({"pack_version": 1, "tools": tools, **keys}))
    return str(folder / "mine.json")


@pytest.mark.parametrize(
    ("keys", "error"),
    [
        ({"pass_means": {"craete": "it is there"}}, 'pass_means.craete: .* Did you mean "create"'),
        ({"not_checked": {"arguments": {"delete": ["a"]}}}, "no contract for this tool"),
        ({"not_checked": {"tools": ["create"]}}, '"create" has a contract'),
        ({"fits": {"package": ["a"]}}, 'Did you mean "packages"'),
    ],
)
def test_a_pack_whose_notes_disagree_with_its_tools_is_refused(tmp_path, keys, error):
    with pytest.raises(ConfigError, match=error):
        load_pack(own_pack(tmp_path, **keys), [], {})


def test_each_contract_starts_from_the_common_keys(tmp_path):
    tools = {"a": {}, "b": [{"readback": {"attempts": 3}, "recovery": "ask_user"}]}
    file = own_pack(tmp_path, common=contract("https://example.com/${tool}"), tools=tools)
    [a], [b] = map(load_pack(file, [], {}).of, "ab")
    assert (a.check.attempts, b.check.attempts, b.recovery) == (1, 3, "ask_user")
    assert b.check.url_template == "https://example.com/b/records/{record_id}"


def test_packs_shows_what_pass_means_and_what_is_left_out(tmp_path):
    left_out = {"arguments": {"create": ["tags"]}, "tools": ["purge"]}
    file = own_pack(tmp_path, pass_means={"create": "it has\x1b its title"}, not_checked=left_out)
    shown = run(*FOURGATE, "packs", file)
    assert "2 of 3 write tools" in shown
    assert "create:\n  PASS: it has\\x1b its title\n  Not checked: tags\n" in shown
    assert shown.endswith("not covered:\n  purge\n")


def test_a_users_own_pack_is_found_by_name(rig, api):
    pack = {
        "pack_version": 1,
        "settings": {"api": {"env": ["MY_API"]}},
        "tools": {"create": contract("${api}")},
    }
    (rig.folder / "mine.json").write_text(json.dumps(pack), encoding="utf-16")
    guard = rig.start("--pack", "mine", env={"FOURGATE_PACKS": str(rig.folder), "MY_API": api.url})
    guard.call(title="A")
    guard.close()
    assert rig.outcomes() == [("fail", "record_missing")]


@pytest.mark.parametrize("name", sorted(find_packs({})))
def test_a_built_in_pack_says_what_it_fits_and_what_pass_means(name):
    pack = load_document(find_packs({})[name], Pack)
    assert pack.pass_means.keys() == pack.tools.keys()
    assert pack.tested_against
    assert pack.fits.packages or pack.fits.programs


@pytest.mark.parametrize(("listed", "fits"), [("make", True), ("other", False)])
def test_doctor_refuses_a_pack_only_if_it_covers_no_tool_of_the_server(rig, listed, fits):
    rig.serve([tool(listed)])
    done = fourgate("doctor", "--pack", own_pack(rig.folder), "--", *rig.server)
    assert (done.returncode == 0, "covers none of the tools" not in done.stdout) == (fits, fits)
    assert "create is not listed" not in done.stdout


@pytest.mark.parametrize(("listed", "warnings"), [("make", 0), ("other", 1)])
def test_the_guard_warns_of_a_pack_only_if_it_covers_no_tool_of_the_server(rig, listed, warnings):
    rig.serve([tool(listed)])
    guard = rig.start("--pack", own_pack(rig.folder))
    guard.tools()
    guard.call(listed)
    guard.close()
    assert guard.stderr.count("covers none of the tools") == warnings
    assert "lists no such tool" not in guard.stderr
