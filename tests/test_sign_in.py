"""Guards and commands in front of a server that wants OAuth, with an authorization server."""

import json
import os
import subprocess
import sys
import threading
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import pytest
from click.testing import CliRunner

from fourgate.cli import main
from support.api import Reply
from support.commands import fourgate
from support.manual import connect, runs, sh
from support.oauth import BROWSER, Hosted, Issuer
from support.remote import guard_at, guard_command
from support.rig import FOURGATE, PATIENCE, contract, eventually

CI = ["--client-id", "ci", "--client-secret-env", "SECRET", "--client-credentials"]
EXAMPLE = "https://mcp.example.com/mcp"


@pytest.fixture
def hosted():
    with Hosted() as server:
        yield server


@pytest.fixture
def person(monkeypatch):
    monkeypatch.setenv("BROWSER", BROWSER)


def run_here(*words, **env):
    """A command in this process, which is quicker than one of its own."""
    return CliRunner().invoke(main, words, env=env, catch_exceptions=False)


def login(hosted, *flags):
    assert run_here("login", hosted.url, *flags, BROWSER=BROWSER).exit_code == 0


@pytest.fixture
def signed_in(hosted):
    """Someone ran `fourgate login`, and has left."""
    login(hosted)
    hosted.refusals.clear()


def stored_files():
    return sorted(Path(os.environ["FOURGATE_STATE_DIR"], "sign-in").glob("*.json"))


def error_of(guard, request_id):
    return guard.reply_to(request_id)["error"]["message"]


def titles(hosted):
    return [arguments["title"] for arguments in hosted.writes]


def test_a_guard_signs_in_once_and_no_token_leaves_the_store(rig, api, hosted, person):
    api.records["/records/1"] = {"title": "A"}
    guard = guard_at(rig, hosted.url + "?key=k", *rig.protect(create=contract(api.url)))
    result = guard.call(title="A")
    assert guard.close() == 0
    assert rig.outcomes() == [("pass", "postcondition_satisfied")]
    [asked], [file] = hosted.issuer.asked, stored_files()
    assert (asked["resource"], asked["scope"]) == (hosted.url, "read")
    assert os.name == "nt" or file.stat().st_mode & 0o777 == 0o600
    seen = [result, guard.stderr, rig.log.read_text(), *(dict(r.headers) for r in api.requests)]
    seen += [request.headers["Authorization"] for request in hosted.issuer.requests]
    assert not any(secret in str(seen) for secret in hosted.issuer.issued)


def test_a_token_that_expires_in_mid_session_is_refreshed(rig, hosted, signed_in):
    guard = guard_at(rig, hosted.url)
    for title in "ABC":
        guard.call(title=title)
        hosted.issuer.expire()
    assert titles(hosted) == ["A", "B", "C"]
    assert hosted.issuer.grants == ["authorization_code", "refresh_token", "refresh_token"]


def test_a_token_near_its_end_is_refreshed_before_it_is_refused(rig, hosted, signed_in):
    [file] = stored_files()
    stored = json.loads(file.read_text())
    stored["grant"]["refresh_at"] -= hosted.issuer.lifetime
    file.write_text(json.dumps(stored))
    hosted.issuer.expire()
    guard_at(rig, hosted.url).call(title="A")
    assert (titles(hosted), hosted.refusals) == (["A"], [])


def test_five_guards_that_refresh_together_use_the_rotating_token_once(rig, hosted, signed_in):
    guards = [guard_at(rig, hosted.url, greet=False) for _ in range(5)]
    for guard in guards:
        guard.greet()
        guard.call(title="first")
    hosted.issuer.expire()
    hosted.issuer.before_token = lambda: eventually(lambda: len(hosted.refusals) >= 5) and None
    calls = [guard.start_call(title=str(n)) for n, guard in enumerate(guards)]
    assert all("result" in guard.reply_to(call) for guard, call in zip(guards, calls, strict=True))
    assert sorted(titles(hosted)[5:]) == list("01234")
    assert hosted.issuer.grants == ["authorization_code", "refresh_token"]


def test_a_call_cancelled_in_mid_refresh_is_not_sent_and_the_token_is_kept(rig, hosted, signed_in):
    guard = guard_at(rig, hosted.url)
    guard.call(title="first")
    hosted.issuer.expire()
    ending = threading.Event()
    hosted.issuer.before_token = lambda: ending.wait(PATIENCE) and None
    call = guard.start_call(title="A")
    eventually(lambda: "refresh_token" in hosted.issuer.grants)
    guard.notify("notifications/cancelled", requestId=call)
    eventually(lambda: "notifications/cancelled" in hosted.refusals)
    guard.process.stdin.close()
    ending.set()
    guard.process.wait(PATIENCE)
    guard_at(rig, hosted.url).call(title="B")
    assert titles(hosted) == ["first", "B"]


def test_a_call_with_the_new_token_stays_behind_one_whose_refusal_is_slow(rig, hosted, signed_in):
    patient = "from fourgate.proxy._transports.http import call_order as c; c.REFUSAL_SECONDS = 600"
    guard = guard_at(rig, hosted.url, patch=patient)
    guard.call(title="first")
    hosted.issuer.expire()
    answer, may_refuse = hosted.answer, threading.Event()

    def refuse_a_slowly(request):
        reply = answer(request)
        if reply.status == 401 and b'"A"' in request.body:
            may_refuse.wait(PATIENCE)
        return reply

    hosted.answer = refuse_a_slowly
    calls = [guard.start_call(title="A")]
    eventually(lambda: "tools/call" in hosted.refusals)
    guard.ask("ping")  # its refusal brings the new token
    calls.append(guard.start_call(title="B"))
    for _ in range(3):
        guard.ask("ping")
    assert titles(hosted) == ["first"]
    may_refuse.set()
    assert {guard.receive()["id"] for _ in calls} == {*calls}
    assert sorted(titles(hosted)) == ["A", "B", "first"]


def test_calls_that_are_refused_together_are_each_carried_out_once(rig, hosted, signed_in):
    guard = guard_at(rig, hosted.url)
    guard.call(title="first")
    hosted.issuer.expire()
    calls = {guard.start_call(title=str(n)) for n in range(30)}
    assert {reply["id"] for reply in (guard.receive() for _ in calls) if "result" in reply} == calls
    assert sorted(map(int, titles(hosted)[1:])) == [*range(30)]
    assert hosted.issuer.grants == ["authorization_code", "refresh_token"]


def test_a_refused_consent_is_an_error_and_is_not_asked_again(rig, hosted, person):
    hosted.issuer.consents = False
    guard = guard_at(rig, hosted.url, greet=False)
    for _ in range(2):
        message = error_of(guard, guard.send("initialize"))
        assert "access_denied" in message and "`fourgate login URL`" in message
    assert (len(hosted.issuer.asked), stored_files()) == (1, [])
    hosted.issuer.consents = True
    login(hosted)
    guard.greet()


def test_a_revoked_token_fails_the_call_until_someone_signs_in(rig, api, hosted, signed_in):
    guard = guard_at(rig, hosted.url, *rig.protect(create=contract(api.url)))
    api.records["/records/1"] = {"title": "first"}
    guard.call(title="first")
    eventually(rig.outcomes)
    hosted.issuer.revoke()
    message = error_of(guard, guard.start_call(title="A"))
    assert "no browser" in message and "fourgate login" in message and "not carried out" in message
    assert not any(secret in message + guard.stderr for secret in hosted.issuer.issued)
    assert eventually(lambda: rig.outcomes()[1:]) == [("unknown", "remote_refused")]
    login(hosted)
    guard.call(title="B")
    assert titles(hosted) == ["first", "B"]


def test_a_person_is_asked_again_after_a_revocation_and_for_more_scope(rig, hosted, person):
    guard = guard_at(rig, hosted.url)
    guard.call(title="A", needs="write")
    hosted.issuer.revoke()
    guard.call(title="B", needs="write")
    assert titles(hosted) == ["A", "B"]
    assert [asked["scope"] for asked in hosted.issuer.asked] == ["read", "read write", "read write"]


def test_with_nobody_there_the_error_names_the_missing_scope(rig, hosted, signed_in):
    guard = guard_at(rig, hosted.url)
    message = error_of(guard, guard.start_call(title="A", needs="write"))
    assert '`fourgate login URL --scope "write"`' in message
    login(hosted, "--scope", "write")
    guard.call(title="B", needs="write")
    assert titles(hosted) == ["B"]


def test_an_issuer_that_is_down_costs_neither_the_sign_in_nor_a_person(rig, hosted, person):
    guard = guard_at(rig, hosted.url)
    guard.call(title="first")
    hosted.issuer.expire()
    hosted.issuer.before_token = lambda: Reply(503)
    assert "HTTP 503" in error_of(guard, guard.start_call(title="A"))
    hosted.issuer.before_token = lambda: None
    guard.call(title="B")
    assert (titles(hosted), len(hosted.issuer.asked)) == (["first", "B"], 1)


def test_guards_share_one_browser_and_stop_waiting_at_a_login(rig, hosted, tmp_path):
    opened = tmp_path / "opened"
    (tmp_path / "idle.py").write_text(f"open({str(opened)!r}, 'a').write('x')")
    idle = f'"{Path(sys.executable).as_posix()}" "{(tmp_path / "idle.py").as_posix()}" %s'
    guards = [guard_at(rig, hosted.url, greet=False, env={"BROWSER": idle}) for _ in range(2)]
    greetings = [guard.send("initialize") for guard in guards]
    eventually(lambda: len(hosted.refusals) == 2 and opened.exists() and opened.read_text())
    login(hosted)
    assert all("result" in g.reply_to(each) for g, each in zip(guards, greetings, strict=True))
    assert opened.read_text() == "x"


def test_a_client_signs_in_as_itself_and_leaves_the_person_alone(rig, hosted, signed_in):
    [persons] = stored_files()
    before = persons.read_bytes()
    guard = guard_at(rig, hosted.url, *CI, env={"SECRET": "secret of ci"})
    hosted.issuer.expire()
    guard.call(title="A", needs="write")
    assert set(hosted.issuer.grants[1:]) == {"client_credentials"}
    assert persons.read_bytes() == before
    assert not any("secret of" in file.read_text() for file in stored_files())
    # Its secret belongs to that issuer, whichever one the server names later.
    with Issuer() as other:
        hosted.metadata["authorization_servers"] = [other.url]
        assert "another authorization server" in error_of(guard, guard.start_call(needs="more"))
    assert not other.grants
    assert run_here("logout", hosted.url).exit_code == 0 and not stored_files()


def test_a_wrong_secret_is_named_and_not_shown(hosted):
    done = run_here("pins", "add", "--url", hosted.url, *CI, SECRET="mistaken")
    assert done.exit_code == 2
    assert "invalid_client" in done.stderr and "mistaken" not in done.stderr


def test_a_keyring_holds_the_tokens_where_there_is_one(rig, hosted, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent))
    monkeypatch.setenv("PYTHON_KEYRING_BACKEND", "support.keyring_in_a_file.Keyring")
    monkeypatch.setenv("KEYRING_FILE", str(keyring := tmp_path / "keyring.json"))
    assert fourgate("login", hosted.url, BROWSER=BROWSER).returncode == 0
    [token], [file] = hosted.issuer.access_tokens, stored_files()
    assert token in keyring.read_text() and token not in file.read_text()
    guard_at(rig, hosted.url).call(title="A")
    assert fourgate("logout", hosted.url).returncode == 0
    assert keyring.read_text() == "{}"


def test_a_guard_that_needs_no_sign_in_imports_nothing_for_it(rig, api):
    command = guard_command(rig, api.url)
    command[1:1] = ["-X", "importtime"]
    ping = '{"jsonrpc": "2.0", "id": 1, "method": "ping"}\n'
    done = subprocess.run(command, input=ping, capture_output=True, text=True, check=True)
    assert api.requests and "httpx" in done.stderr
    assert not any(name in done.stderr for name in ("authlib", "keyring", "signin.account"))


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (["--client-secret-env", "S"], "goes with --client-id"),
        (["--client-id", "c", "--client-credentials"], "needs --client-id and"),
        (["--client-id", "c", "--client-secret-env", "hunter2"], "name and not its value"),
        (["--client-id", "c", "--token-env", "T"], "not both"),
        (["--client-metadata-url", "https://app.invalid"], "with a path"),
        (["--redirect-uri", "https://app.invalid/back"], "should be like http://127.0.0.1"),
    ],
)
def test_options_that_cannot_work_are_refused(api, flags, complaint):
    done = run_here("pins", "add", "--url", api.url, *flags)
    assert done.exit_code == 2
    assert complaint in done.stderr and "hunter2" not in done.stderr


@runs(
    "docs/remote.md", start="login " + EXAMPLE, guard="guard --server tracker --url", end="logout"
)
def test_a_sign_in_lasts_from_login_to_logout(rig, hosted, monkeypatch, start, guard, end):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    swap = (EXAMPLE, hosted.url)
    assert f"Signed in to {hosted.origin}." in sh(f"BROWSER='{BROWSER}' {start.code(swap)}")
    connect(rig, guard.code(swap)).call(title="A")
    assert sh(end.code(swap)) == f"Signed out of {hosted.origin}.\n"
    assert not (stored_files() or hosted.issuer.access_tokens or hosted.issuer.refresh_tokens)


@runs("docs/remote.md", command="--client-credentials")
def test_ci_signs_in_with_client_credentials(hosted, tmp_path, monkeypatch, command):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("TRACKER_CLIENT_SECRET", "secret of ci")
    monkeypatch.chdir(tmp_path)
    check = command.code((EXAMPLE, hosted.url))
    sh(check.replace("pins check", "pins add"))
    sh(check)


def test_login_takes_a_pasted_address_where_there_is_no_browser(hosted):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*FOURGATE, "login", hosted.url], text=True, **pipes) as process:
        address = next(line.strip() for line in process.stderr if "/authorize" in line)
        elsewhere = build_opener(ProxyHandler({}))
        elsewhere.process_response.clear()  # so that it stops at the redirect
        with elsewhere.open(address) as page:
            ended_at = page.headers["Location"]
        process.stdin.write(ended_at.replace("state=", "state=x") + "\n")
        process.stdin.flush()
        assert any("Paste the whole address" in line for line in process.stderr)
        assert "Signed in" in process.communicate(ended_at + "\n", PATIENCE)[0]
