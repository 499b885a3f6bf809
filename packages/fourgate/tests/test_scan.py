import base64
import json
import os
import signal
import subprocess
from pathlib import Path
from urllib.parse import quote
from xml.etree import ElementTree

import pytest

from support import browser
from support.api import Reply
from support.commands import SAVES, SDK_SERVER, case, fourgate, python, scan, scan_file, verdicts
from support.rig import FOURGATE, ROOT, eventually, tool

DEMO = ROOT / "fixtures/contracts/scan_demo.json"
PASS, MISSING, NOT_RUN = "PASS postcondition_satisfied", "FAIL record_missing", "UNKNOWN not_run"
MARKUP = '</pre><script>document.title="x"</script><img src=x onerror=alert(1)>\x1b[2J\ud800]]>'


@pytest.fixture
def found(api):
    """A case whose record exists."""
    api.records["/records/1"] = {"title": "A"}
    return case(api.url)


@pytest.mark.parametrize("store", ["named", None])
@pytest.mark.parametrize(
    ("mode", "status", "verdict"),
    [
        (None, 1, MISSING),
        ("healthy", 0, PASS),
        ("no_record_id", 1, "UNKNOWN success_without_record_id"),
    ],
)
def test_the_demo_fixture(tmp_path, store, mode, status, verdict):
    done = fourgate(
        *["scan", DEMO, "--confirm-test-account", "disposable-demo"],
        FOURGATE_DEMO_MODE=mode,
        FOURGATE_DEMO_STORE=store and str(tmp_path / store),
        XDG_CACHE_HOME=str(tmp_path),
    )
    assert (done.returncode, verdicts(done)) == (status, [verdict])


def test_a_wrong_label_starts_nothing(rig, found):
    path = scan_file(rig.folder, rig.server, [found], test_account="other")
    done = scan(path, "--report-dir", rig.folder / "out")
    assert (done.returncode, done.stdout) == (2, "")
    assert "server.test_account" in done.stderr
    assert not rig.script.with_suffix(".seen").exists()
    assert not (rig.folder / "out").exists()


def test_an_unusable_report_folder_is_found_before_any_write(rig, found):
    done = scan(scan_file(rig.folder, rig.server, [found]), "--report-dir", rig.script / "out")
    assert (done.returncode, rig.seen_bytes) == (2, b"")


def test_a_server_that_cannot_start_exits_2(tmp_path, found):
    done = scan(scan_file(tmp_path, ["./absent"], [found]))
    assert done.returncode == 2
    assert "cannot start ./absent" in done.stderr


def test_each_case_is_sent_once_as_written_and_reported_three_ways(rig, api, found):
    rig.serve([tool(f"other{n}") for n in range(5)] + [tool()], page_size=2)
    sent = [found, case(api.url, {"title": "B"}), case(api.url, {"id": "2"}, attempts=2)]
    sent[2]["readback"]["timeout_ms"] = 3000
    unsent = [case(api.url, tool="creat"), case(api.url, token_env="UNSET_FOR_THIS_TEST")]
    out = rig.folder / "out"
    done = scan(scan_file(rig.folder, rig.server, unsent + sent), "--report-dir", out)

    assert done.returncode == 1
    assert verdicts(done) == [
        "UNKNOWN tool_not_discovered",
        "UNKNOWN credential_missing",
        PASS,
        "FAIL field_mismatch",
        MISSING,
    ]
    calls = rig.seen("tools/call")
    assert [call["params"]["arguments"] for call in calls] == [each["arguments"] for each in sent]
    assert "[5/5] FAIL create: record_missing" in done.stderr

    *_, passed, differing, _ = json.loads(done.stdout)["cases"]
    assert passed.keys() == {"tool", "status", "reason_code", "attempts", "checked_fields"}
    assert differing["mismatched_fields"] == [{"path": "title", "expected": "B", "observed": "A"}]
    assert differing["evidence"]["request"] == calls[1]
    assert differing["evidence"]["readback"] == {
        "method": "GET",
        "url": f"{api.url}/records/1",
        "status": 200,
        "body": {"title": "A"},
    }
    assert len(differing["repro_steps"]) == 4

    assert (out / "fourgate-report.json").read_text() == done.stdout
    suite = ElementTree.parse(out / "fourgate-report.xml").find("testsuite")
    assert [suite.get(key) for key in ("tests", "failures", "errors")] == ["5", "2", "2"]
    assert [[child.tag for child in each] for each in suite][1:4] == [["error"], [], ["failure"]]
    page = browser.Document((out / "fourgate-report.html").read_text(encoding="utf-8"))
    assert 'title "B" "A"' in page.text
    assert "The server does not list this tool" in page.text
    if os.name == "posix":
        modes = {path.stat().st_mode & 0o777 for path in out.iterdir()}
        assert (out.stat().st_mode & 0o777, modes) == (0o700, {0o600})


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        ({"result": {"resultType": "input_required"}}, "call_unfinished"),
        ({"result": {"resultType": "task", "taskId": "1"}}, "call_unfinished"),
        ({"result": {"task": {"taskId": "1"}}}, "call_unfinished"),
        ({"result": {"isError": True}}, "not_success_result"),
        ({"error": {"code": -32603, "message": "no"}}, "not_success_result"),
    ],
)
def test_what_is_not_a_final_success_is_unknown_though_the_record_exists(
    rig, api, found, reply, reason
):
    reply.get("result", {})["structuredContent"] = {"id": "1"}
    done = scan(scan_file(rig.folder, rig.server, [case(api.url, reply), found]))
    assert verdicts(done) == [f"UNKNOWN {reason}", PASS]
    assert len(rig.seen("tools/call")) == 2


def test_a_server_that_dies_leaves_every_case_a_row(rig, api, found):
    done = scan(scan_file(rig.folder, rig.server, [found, case(api.url, {"exit": 3}), found]))
    assert (done.returncode, verdicts(done)) == (1, [PASS, "UNKNOWN no_response", NOT_RUN])
    assert len(rig.seen("tools/call")) == 2


def test_a_call_that_times_out_is_not_repeated_and_ends_the_scan(rig, api, found):
    cases = [case(api.url, {"silent": True}), found]
    done = scan(scan_file(rig.folder, rig.server, cases, call_timeout_ms=100))
    assert verdicts(done) == ["UNKNOWN no_response", NOT_RUN]
    assert len(rig.seen("tools/call")) == 1


def test_a_failed_handshake_leaves_every_case_a_row_and_shows_stderr(tmp_path, found):
    done = scan(scan_file(tmp_path, python("exit('no database')"), [found, found]))
    assert (done.returncode, verdicts(done)) == (1, [NOT_RUN, NOT_RUN])
    assert "stderr: no database" in done.stderr


@pytest.mark.skipif(os.name != "posix", reason="sends a signal")
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_scan_still_writes_its_report(rig, api, found, stop):
    path = scan_file(rig.folder, rig.server, [found, case(api.url, {"silent": True}), found])
    words = ["scan", path, "--confirm-test-account", "t", "--report-dir", rig.folder]
    with subprocess.Popen([*FOURGATE, *words], stdout=subprocess.DEVNULL) as process:
        eventually(lambda: b"silent" in rig.seen_bytes)
        process.send_signal(stop)
    rows = json.loads((rig.folder / "fourgate-report.json").read_text())["cases"]
    assert process.returncode == 1
    assert [row["reason_code"] for row in rows][1:] == ["guard_stopped", "not_run"]


@pytest.mark.parametrize(
    ("delay", "version"), [(0, None), (0, "2024-11-05"), (6, None), (6, "2025-11-25")]
)
@pytest.mark.slow
def test_the_sdks_server_is_scanned_in_both_eras_even_when_slow_to_start(
    tmp_path, api, found, delay, version
):
    cases = [found, case(api.url, {"title": "B"})]
    done = scan(scan_file(tmp_path, [*SDK_SERVER, str(delay)], cases, protocol_version=version))
    assert verdicts(done) == [PASS, "FAIL field_mismatch"]
    request = json.loads(done.stdout)["cases"][1]["evidence"]["request"]
    assert ("_meta" in request["params"]) == (version is None)


def test_the_server_sees_no_read_credential(rig, api, found):
    login = case(api.url, token_env="READ_A", auth={"scheme": "basic", "username_env": "READ_B"})
    verifier = {"command": python(""), "timeout_ms": 1, "secret_env": ["READ_C"]}
    found["outcome_contract"]["verifier"] = verifier
    tell = "import os; exit(' '.join(sorted(n for n in os.environ if n.startswith('READ_'))))"
    values = {f"READ_{letter}": "0123456789" for letter in "ABCD"}
    done = scan(scan_file(rig.folder, python(tell), [login, found]), **values)
    assert "stderr: READ_D\n" in done.stderr


def test_a_planted_credential_is_in_no_report_or_message(rig, api):
    secret, user = 'Zq/7+x"w&9', "reader-7731"
    login = base64.b64encode(f"{user}:{secret}".encode()).decode()
    forms = [secret, quote(secret, safe=""), json.dumps(secret)[1:-1], login, user]

    def echo(request):
        header = request.headers["Authorization"]
        return Reply(200, {"title": header.split()[1], "saw": header, secret: forms})

    api.answer = echo
    auth = {"token_env": "PLAIN", "auth": {"scheme": "basic", "username_env": "WHO"}}
    cases = [
        case(api.url, {"id": secret, "title": " ".join(forms)}, **auth),
        case(api.url, {"error": {"code": 1, "message": "." * 19_995 + secret}}, **auth),
        case(api.url, tool=f"t-{secret}", **auth),
    ]
    out = rig.folder / "out"
    path = scan_file(rig.folder, rig.server, cases)
    done = scan(path, "--report-dir", out, PLAIN=secret, WHO=user)
    assert verdicts(done)[0] == "FAIL field_mismatch"
    assert api.requests[0].headers["Authorization"] == f"Basic {login}"
    for text in [done.stdout, done.stderr, *(p.read_text("utf-8") for p in out.iterdir())]:
        assert "[REDACTED]" in text
        assert not [part for part in ("Zq/", "Zq%", user, login[4:12], login[-12:]) if part in text]


def markup_report(rig, api):
    api.records["/records/1"] = {"title": MARKUP, MARKUP: 1}
    cases = [case(api.url), case(api.url, tool=MARKUP.replace("\ud800", ""))]
    done = scan(scan_file(rig.folder, rig.server, cases), "--report-dir", rig.folder)
    assert "\x1b" not in done.stdout + done.stderr
    return rig.folder / "fourgate-report.html"


def test_markup_in_a_record_stays_text_in_the_xml(rig, api):
    tree = ElementTree.parse(markup_report(rig, api).with_suffix(".xml"))
    assert "</pre><script>" in tree.find(".//failure").text


@pytest.mark.real
def test_markup_in_a_record_stays_text_in_chromium(rig, api):
    page = browser.load(markup_report(rig, api))
    assert not {"script", "img"} & set(page.tags)
    assert not {"src", "href", "onerror"} & page.attributes
    assert page.text.count("<img src=x onerror=alert(1)>") == 4


@pytest.mark.parametrize("save", SAVES)
def test_a_contract_gives_the_same_report_however_it_was_saved(rig, api, save):
    api.records["/records/1"] = {"title": "Größe ✓"}
    path = scan_file(rig.folder, rig.server, [case(api.url, {"title": "Größe ✓"})])
    text = json.dumps(json.loads(path.read_text()), indent=2, ensure_ascii=False)
    path.write_bytes(SAVES[save](text))
    assert verdicts(scan(path)) == [PASS]


class TestReleasingDrift:
    def drift(self, rig, *label, **change):
        """Pins the server, changes its tool, and gives a way to ask whether the tool is held."""
        before = tool(outputSchema={"type": "object", "properties": {"id": {"type": "string"}}})
        rig.serve([before])
        assert fourgate("pins", "add", *label, "--", *rig.server).returncode == 0
        rig.serve([before | {"outputSchema": {"type": "object"}} | change])
        assert self.held(rig, *label)

    def held(self, rig, *flags):
        return fourgate("pins", "check", *flags, "--", *rig.server).returncode == 1

    @pytest.mark.parametrize("label", [[], ["--server", "s", "--pins", "pins"]])
    def test_a_passing_scan_releases_it_at_the_guard_posture(self, rig, found, label, monkeypatch):
        monkeypatch.chdir(rig.folder)
        self.drift(rig, *label)
        done = scan(scan_file(rig.folder, rig.server, [found]), *label)
        assert "create: released at the guard posture (output-schema-changed)" in done.stderr
        assert not self.held(rig, *label)
        assert self.held(rig, *label, "--posture", "strict")

    def test_one_case_that_does_not_pass_keeps_it_held(self, rig, api, found):
        self.drift(rig)
        scan(scan_file(rig.folder, rig.server, [found, case(api.url, {"id": "2"})]))
        assert self.held(rig)

    def test_a_dangerous_change_stays_held(self, rig, found):
        self.drift(rig, description="Makes a record and publishes it.")
        done = scan(scan_file(rig.folder, rig.server, [found]))
        assert (done.returncode, "released" in done.stderr, self.held(rig)) == (0, False, True)

    def test_a_scan_pins_nothing(self, rig, found):
        assert scan(scan_file(rig.folder, rig.server, [found])).returncode == 0
        assert not list(Path(os.environ["FOURGATE_STATE_DIR"]).iterdir())


def test_a_case_can_read_the_state_before_and_use_a_read_tool(rig, api):
    by_argument = {"record_id": {"source": "arguments", "path": "id"}}
    delete = case(api.url, {"id": "1"}, expect="absent", expected_fields={})
    delete["outcome_contract"] = {"extract": by_argument, "before": {}}
    record = {"content": [], "structuredContent": {"title": "A"}}
    read = {"type": "mcp", "tool": "get", "arguments": {"result": record}}
    create = case(api.url) | {"readback": read | {"expected_fields": {"title": "title"}}}
    rig.serve([tool(), tool("get")])
    done = scan(scan_file(rig.folder, rig.server, [delete, create]))
    assert verdicts(done) == ["FAIL nothing_to_change", PASS]
