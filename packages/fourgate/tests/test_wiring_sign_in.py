"""A hosted server's entry is changed only once Fourgate can reach the server itself."""

import pytest

from fourgate.system import state_dir
from support.configs import CODEX, config, fourgate, move_home, servers, start, unwire, wire
from support.oauth import Hosted
from support.remote import Bridge

# The browser is left to end by itself, which only a command that runs in this process notices.
pytestmark = pytest.mark.filterwarnings("ignore:subprocess .* is still running:ResourceWarning")


@pytest.fixture
def hosted(tmp_path, monkeypatch):
    move_home(tmp_path, monkeypatch)
    with Hosted() as running:
        monkeypatch.setenv("BROWSER", running.browser)
        yield running


def entry_for(hosted, **keys):
    return config(".mcp.json", {"crm": {"type": "http", "url": hosted.url, **keys}})


def test_one_yes_signs_in_and_wires_and_the_entry_then_works(rig, hosted):
    path = entry_for(hosted)
    before = path.read_bytes()
    assert "once you have signed in" in fourgate("wire", answer="y\n")
    start(rig, servers(path)["crm"]).call(title="A")
    assert hosted.writes == [{"title": "A"}] and len(hosted.issuer.asked) == 1
    unwire()
    assert path.read_bytes() == before


def test_a_refused_sign_in_leaves_that_entry_as_it_was_and_wires_the_others(hosted):
    hosted.issuer.consents = False
    entry = {"type": "http", "url": hosted.url}
    path = config(".mcp.json", {"crm": entry, "local": {"command": "x"}})
    assert "crm: left alone: not signed in" in wire("crm", "local", status=1)
    assert servers(path)["crm"] == entry and "guard" in servers(path)["local"]["args"]


def test_a_preview_or_an_unattended_run_contacts_no_one_until_a_sign_in_is_stored(hosted):
    path = entry_for(hosted)
    fourgate("wire", "crm", "--dry-run")
    assert "To sign in, name it" in wire()
    assert not hosted.refusals and "command" not in servers(path)["crm"]
    fourgate("login", hosted.url)
    wire()
    assert "command" in servers(path)["crm"]


def test_the_entrys_own_oauth_client_and_scopes_are_used_and_put_back(hosted, monkeypatch):
    monkeypatch.setenv("SECRET", "secret of ci")
    path = entry_for(
        hosted, oauth={"clientId": "ci", "clientSecret": "${SECRET}", "scopes": "more"}
    )
    before = path.read_bytes()
    assert "To sign in" in wire("crm", "--no-sign-in", status=1)
    wire("--sign-in")
    [asked] = hosted.issuer.asked
    assert asked["client_id"] == "ci" and "more" in asked["scope"].split()
    assert "oauth" not in servers(path)["crm"]
    assert not any(b"secret of ci" in each.read_bytes() for each in state_dir().glob("wiring/*"))
    unwire()
    assert path.read_bytes() == before


@pytest.mark.usefixtures("hosted")
def test_a_server_that_needs_no_sign_in_is_wired_once_it_has_answered(rig):
    with Bridge(rig) as bridge:
        path = config(CODEX, f'[mcp_servers.open]\nurl = "{bridge.url}"\n')
        wire("--sign-in")
    assert "guard" in servers(path)["open"]["args"]
