import base64
import gzip
import itertools
import json
import socket
import ssl
import time
import tracemalloc
import zlib

import anyio
import pytest
import trustme

from fourgate.core.files import MIB
from fourgate.verify import Verifier, averify, verify
from support.api import Api, Reply
from support.readbacks import http, readback, verdict

VALUES = {"id": 7, "title": "Fix login"}
RECORD = {"title": "Fix login"}
PASS = "pass postcondition_satisfied"
GZIP = {"Content-Encoding": "gzip"}


@pytest.fixture
def api(api):
    api.records["/issues/7"] = RECORD
    return api


def basic(pair):
    return "Basic " + base64.b64encode(pair.encode()).decode()


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (Reply(200, RECORD), PASS),
        (Reply(200, b"\xef\xbb\xbf" + json.dumps(RECORD).encode()), PASS),
        (Reply(200, gzip.compress(json.dumps(RECORD).encode()), GZIP), PASS),
        (Reply(200, {"title": "Fix"}), "fail field_mismatch"),
        (Reply(404), "fail record_missing"),
        (Reply(401, RECORD), "unknown readback_unauthorized"),
        (Reply(403), "unknown readback_unauthorized"),
        (Reply(403, headers={"X-RateLimit-Remaining": "0"}), "unknown readback_rate_limited"),
        (Reply(429), "unknown readback_rate_limited"),
        (Reply(503, RECORD), "unknown readback_server_error"),
        (Reply(202, RECORD), "unknown readback_unconfirmed"),
        (Reply(410), "unknown readback_unconfirmed"),
        (Reply(200, []), "unknown readback_unconfirmed"),
        (Reply(200, "Fix login"), "unknown readback_unconfirmed"),
        (Reply(200, {"name": "Fix login"}), "unknown readback_shape_invalid"),
        (Reply(200, b"<html>Sign in"), "unknown readback_error"),
        (Reply(200, b"[" * 100_000), "unknown readback_error"),
        (Reply(200, b"not gzip", GZIP), "unknown readback_error"),
        (Reply(200, iter([b"{}"]), {"Content-Length": "9"}), "unknown readback_error"),
        (Reply(200, RECORD | {"pad": "x" * MIB}), "unknown readback_too_large"),
        (Reply(200, itertools.repeat(b" " * 65536)), "unknown readback_too_large"),
    ],
)
def test_verdict_on_each_answer(api, reply, expected):
    api.answer = lambda _: reply
    outcome = verify(http(api.url), VALUES)
    assert verdict(outcome) == expected
    assert "Fix" not in repr(outcome)


@pytest.mark.parametrize(
    ("statuses", "status", "expected"),
    [
        (None, 404, PASS),
        (None, 410, PASS),
        (None, 200, "fail record_present"),
        (None, 403, "unknown readback_unauthorized"),
        (None, 500, "unknown readback_server_error"),
        ([410], 404, "unknown readback_unconfirmed"),
        ([429], 429, "unknown readback_rate_limited"),
    ],
)
def test_a_delete_passes_only_on_a_status_that_means_absent(api, statuses, status, expected):
    api.answer = lambda _: Reply(status, RECORD)
    delete = http(api.url, expect="absent", expected_fields=None, missing_statuses=statuses)
    assert verdict(verify(delete, VALUES)) == expected


def test_404_is_not_a_lost_write_unless_the_contract_says_so(api):
    outcome = verify(http(api.url, missing_statuses=None), VALUES | {"id": 8})
    assert verdict(outcome) == "unknown readback_unconfirmed"


@pytest.mark.parametrize(
    ("auth", "header", "value"),
    [
        (None, "Authorization", "Bearer t0k"),
        ({"scheme": "bearer"}, "Authorization", "Bearer t0k"),
        ({"scheme": "header", "header": "X-Key"}, "X-Key", "t0k"),
        ({"scheme": "header", "header": "Authorization", "prefix": "T "}, "Authorization", "T t0k"),
        ({"scheme": "basic", "username": "zo\u00eb"}, "Authorization", basic("zo\u00eb:t0k")),
        ({"scheme": "basic", "username_env": "READ_USER"}, "Authorization", basic("me:t0k")),
        ({"scheme": "basic", "token_as": "username"}, "Authorization", basic("t0k:")),
        (
            {"scheme": "basic", "token_as": "username", "password": "X"},
            "Authorization",
            basic("t0k:X"),
        ),
    ],
)
def test_each_form_of_auth(api, monkeypatch, auth, header, value):
    monkeypatch.setenv("READ_TOKEN", "t0k\n")
    monkeypatch.setenv("READ_USER", "me")
    outcome = verify(http(api.url, token_env="READ_TOKEN", auth=auth), VALUES)
    [request] = api.requests
    assert verdict(outcome) == PASS
    assert request.headers.get_all(header) == [value]
    assert ("Authorization" in request.headers) == (header == "Authorization")
    assert "t0k" not in repr(outcome.trace)


@pytest.mark.parametrize("token", [None, "", " ", "a\r\nX-Other: b", "a:b"])
def test_nothing_is_sent_without_a_usable_credential(api, monkeypatch, token):
    if token is not None:
        monkeypatch.setenv("READ_TOKEN", token)
    auth = {"scheme": "basic", "token_as": "username"}
    outcome = verify(http(api.url, token_env="READ_TOKEN", auth=auth), VALUES)
    assert (verdict(outcome), api.requests) == ("unknown credential_missing", [])


def test_fixed_headers_replace_the_usual_ones(api):
    verify(http(api.url, headers={"accept": "a/b", "ACCEPT-ENCODING": "identity"}), VALUES)
    sent = api.requests[0].headers
    assert (sent.get_all("Accept"), sent.get_all("Accept-Encoding")) == (["a/b"], ["identity"])
    assert (sent["User-Agent"], sent["Cache-Control"]) == ("Fourgate", "no-cache")


def test_a_value_reaches_the_api_as_one_segment_or_not_at_all(api):
    assert verdict(verify(http(api.url), VALUES | {"id": "7?x#y/z"})) == "fail record_missing"
    outcome = verify(http(api.url), VALUES | {"id": "../issues/7"})
    assert verdict(outcome) == "unknown readback_selector_invalid"
    assert [request.path for request in api.requests] == ["/issues/7%3Fx%23y%2Fz"]


def test_a_value_left_out_is_not_taken_as_optional(api):
    both = http(api.url, expected_fields={"title": "title", "body": "body"})
    assert verdict(verify(both, VALUES)) == "unknown required_field_missing"


@pytest.mark.parametrize("status", [301, 302, 307])
@pytest.mark.parametrize("location", ["/issues/8", "http://[", "//xn--", "a:b"])
def test_no_redirect_is_followed(api, status, location):
    api.answer = lambda _: Reply(status, RECORD, {"Location": location})
    outcome = verify(http(api.url), VALUES)
    assert outcome.reason in ("readback_unconfirmed", "readback_error")
    assert len(api.requests) == 1


def test_a_refused_connection_has_its_own_reason():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        outcome = verify(http(f"http://127.0.0.1:{deaf.getsockname()[1]}"), VALUES)
    assert verdict(outcome) == "unknown readback_unreachable"


def drip():
    while True:
        time.sleep(0.02)
        yield b" "


@pytest.mark.parametrize("reply", [Reply(200, drip()), Reply(200, RECORD, delay=3600)])
@pytest.mark.timers(overtime=0)
def test_an_answer_that_never_ends_meets_the_deadline(api, reply):
    api.answer = lambda _: reply
    assert verdict(verify(http(api.url, timeout_ms=200), VALUES)) == "unknown readback_timeout"


def test_a_compression_bomb_is_not_inflated(api):
    packer = zlib.compressobj(wbits=31)
    bomb = b"".join(packer.compress(bytes(MIB)) for _ in range(64)) + packer.flush()
    verify(http(api.url), VALUES)  # so that imports are not counted
    api.answer = lambda _: Reply(200, bomb, GZIP)
    tracemalloc.start()
    try:
        outcome = verify(http(api.url), VALUES)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert verdict(outcome) == "unknown readback_too_large"
    assert peak < 8 * MIB


def test_values_too_deep_to_compare_are_unknown(api):
    nested = "[" * 600 + "]" * 600
    api.answer = lambda _: Reply(200, f'{{"title": {nested}}}'.encode())
    outcome = verify(http(api.url), VALUES | {"title": json.loads(nested)})
    assert verdict(outcome) == "unknown readback_too_large"


def test_loopback_never_goes_through_a_proxy(api, monkeypatch):
    with Api() as proxy:
        for name in ("http_proxy", "all_proxy"):
            monkeypatch.setenv(name, proxy.url)
        monkeypatch.setenv("no_proxy", "")
        assert verdict(verify(http(api.url), VALUES)) == PASS
        assert proxy.connections == 0


@pytest.mark.parametrize(
    ("name", "trusted", "expected"),
    [
        ("127.0.0.1", "ca.pem", PASS),
        ("127.0.0.1", "other.pem", "unknown readback_unreachable"),
        ("127.0.0.1", "missing.pem", "unknown readback_unreachable"),
        ("other.example", "ca.pem", "unknown readback_unreachable"),
    ],
)
def test_https_needs_a_trusted_certificate(tmp_path, monkeypatch, name, trusted, expected):
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert(name).configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    trustme.CA().cert_pem.write_to_path(tmp_path / "other.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / trusted))
    with Api(tls) as api:
        api.records["/issues/7"] = RECORD
        assert verdict(verify(http(api.url), VALUES)) == expected
        assert bool(api.requests) == (expected == PASS)


def test_a_verifier_keeps_its_connection_but_no_cookie(api):
    api.answer = lambda _: Reply(200, RECORD, {"Set-Cookie": "session=1"})

    async def three_checks():
        async with Verifier({"READ_TOKEN": "t0k"}) as verifier:
            check = http(api.url, token_env="READ_TOKEN")
            return [verdict(await verifier.read_back(check, VALUES)) for _ in range(3)]

    assert anyio.run(three_checks) == [PASS] * 3
    assert api.connections == 1
    assert not any("Cookie" in request.headers for request in api.requests)


def test_the_async_api_gives_the_same_outcome(api):
    outcome = anyio.run(averify, http(api.url), VALUES)
    assert outcome == verify(http(api.url), VALUES)
    assert outcome.checked_fields == ("id", "title")


@pytest.fixture
def github(api, monkeypatch):
    monkeypatch.setenv("READ_TOKEN", "t0k")

    def read(number=7, **keys):
        usual = {"type": "github_issue", "repository": "acme/app", "issue_number_field": "id"}
        usual |= {"token_env": "READ_TOKEN", "expected_fields": {"title": "title"}, "attempts": 1}
        issue = readback(base_url=f"{api.url}/api/v3/", **usual | keys)
        return verdict(verify(issue, VALUES | {"id": number}))

    return read


@pytest.mark.parametrize("number", [7, "7"])
def test_github_reads_the_issue_by_number(api, github, number):
    api.records["/api/v3/repos/acme/app/issues/7"] = RECORD
    assert github(number) == PASS
    sent = api.requests[0].headers
    assert sent["Authorization"] == "Bearer t0k"
    assert sent.get_all("Accept") == ["application/vnd.github+json"]
    assert sent["X-GitHub-Api-Version"] == "2022-11-28"


@pytest.mark.parametrize("number", [0, -1, True, "7/comments", "07", 7.5, None, [7]])
def test_github_refuses_anything_but_a_number(api, github, number):
    assert (github(number), api.requests) == ("unknown readback_selector_invalid", [])


DELETE = {"expect": "absent", "expected_fields": None}
PULL = RECORD | {"pull_request": {"url": "..."}}


@pytest.mark.parametrize(
    ("reply", "keys", "expected"),
    [
        (Reply(404), {}, "unknown readback_unconfirmed"),
        (Reply(404), DELETE, "unknown readback_unconfirmed"),
        (Reply(404), {"missing_is_fail": True}, "fail record_missing"),
        (Reply(410, {"message": "This issue was deleted"}), {}, "fail record_missing"),
        (Reply(410, {"message": "This issue was deleted"}), DELETE, PASS),
        (Reply(410, {"message": "Issues are disabled"}), DELETE, "unknown readback_unconfirmed"),
        (Reply(403, headers={"Retry-After": "60"}), {}, "unknown readback_rate_limited"),
        (Reply(200, PULL), {}, "unknown readback_unconfirmed"),
        (Reply(200, PULL | {"title": "Other"}), {}, "fail field_mismatch"),
        (Reply(200, PULL), DELETE, "fail record_present"),
        (Reply(301, headers={"Location": "/again"}), {}, "unknown readback_unconfirmed"),
    ],
)
def test_verdict_on_each_github_answer(api, github, reply, keys, expected):
    api.answer = lambda _: reply
    assert github(**keys) == expected


def test_github_follows_a_transfer_on_the_same_origin_only(api, github):
    def moved_to(url):
        moved = Reply(301, headers={"Location": url + "/new"})
        return lambda request: Reply(200, RECORD) if request.path == "/new" else moved

    api.answer = moved_to(api.url)
    assert github() == PASS
    with Api() as other:
        api.answer = moved_to(other.url)
        assert (github(), other.connections) == ("unknown readback_unconfirmed", 0)
