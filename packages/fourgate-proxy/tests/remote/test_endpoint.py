"""A `Remote` against HTTP answers that are written out in full."""

import asyncio
import gzip
import json
import ssl
import subprocess
import sys
import tracemalloc
import zlib
from itertools import chain, repeat

import pytest
import trustme

from fourgate.core import Reason
from fourgate.core.files import MIB
from fourgate.proxy import Remote, RemoteError, connect
from fourgate.proxy._jsonrpc.framing import MAX_FRAME, Unanswered, encode
from support.api import Api, Reply

EVENTS = {"Content-Type": "text/event-stream"}
PONG = b'{"jsonrpc":"2.0","id":1,"result":{}}'


class Server(Api):
    """Answers CONNECT too. A request has its `message`."""

    def __init__(self, answer, tls=None):
        super().__init__(tls)

        class Handler(self.RequestHandlerClass):
            do_CONNECT = self.RequestHandlerClass.do_GET

        def answer_with_message(request):
            request.message = json.loads(request.body or "{}")
            return answer(request) if callable(answer) else answer

        self.RequestHandlerClass, self.answer = Handler, answer_with_message


def request(method="ping"):
    return encode({"jsonrpc": "2.0", "id": 1, "method": method})


def exchange(remote, *methods):
    """The first frame that comes for each request, sent one after the other."""

    async def run():
        frames, answers = asyncio.Queue(), []
        upstream = remote.open(frames.put_nowait, lambda: None, ())
        for method in methods or ["ping"]:
            upstream.send(request(method))
            while b"list_changed" in (frame := await frames.get()):
                pass
            answers.append(frame)
        await upstream.stop()
        return answers if methods else answers[0]

    return asyncio.run(run())


@pytest.mark.parametrize(
    ("reply", "cause", "reason"),
    [
        (Reply(202), "without a response", Reason.REMOTE_FAILED),
        (Reply(200, b"data: {", EVENTS), "without a response", Reason.REMOTE_FAILED),
        (Reply(200, b"<p>", {"Content-Type": "text/html"}), "neither JSON", Reason.REMOTE_FAILED),
        (Reply(200, b"no", {"Content-Encoding": "gzip"}), "decompressed", Reason.REMOTE_FAILED),
        (Reply(504), "HTTP 504 Gateway Timeout", Reason.REMOTE_FAILED),
        (Reply(404), "check its URL", Reason.REMOTE_REFUSED),
        (Reply(403, {"id": 1, "error": {"message": "secret"}}), "HTTP 403", Reason.REMOTE_REFUSED),
        (Reply(200, b"[" * 100_000), "nested too deeply", Reason.RESPONSE_UNREADABLE),
    ],
)
def test_a_failed_exchange_names_its_cause(reply, cause, reason):
    with Server(reply) as server:
        lost = exchange(Remote(server.url))
    assert (lost.ids, lost.reason) == ((1,), reason)
    assert cause in lost.cause and "secret" not in lost.cause


def test_a_protocol_error_with_an_http_status_is_the_servers_answer():
    error = b'{"jsonrpc":"2.0","id":1,"error":{"code":-32601,"message":"No"}}'
    with Server(Reply(404, error)) as server:
        assert exchange(Remote(server.url)) == error + b"\n"


@pytest.mark.parametrize("as_events", [False, True])
def test_the_limit_is_that_of_a_stdio_frame_even_when_compressed(as_events):
    def answer_of(size):
        body = PONG.replace(b"{}", b'"%b"' % (b"x" * (size - len(PONG))))
        packed = gzip.compress(b"data: %b\n\n" % body if as_events else body, 1)
        return Reply(200, packed, {"Content-Encoding": "gzip"} | (EVENTS if as_events else {}))

    with Server(answer_of(MAX_FRAME)) as server:
        assert len(exchange(Remote(server.url))) == MAX_FRAME + 1
    with Server(answer_of(MAX_FRAME + 100)) as server:
        assert "over 64 MiB" in exchange(Remote(server.url)).cause


def test_a_compression_bomb_is_not_unpacked_past_the_limit():
    packer = zlib.compressobj(wbits=31)
    first, more = (packer.compress(b"0" * MIB) + packer.flush(zlib.Z_FULL_FLUSH) for _ in "12")
    endless = chain([first], repeat(more * 100))
    with Server(Reply(200, endless, {"Content-Encoding": "gzip"})) as server:
        tracemalloc.start()
        try:
            lost = exchange(Remote(server.url))
            _, peak = tracemalloc.get_traced_memory()
        finally:
            tracemalloc.stop()
    assert lost.reason is Reason.RESPONSE_UNREADABLE
    assert peak < 3 * MAX_FRAME


def test_a_redirect_to_another_origin_is_not_followed(monkeypatch):
    monkeypatch.setenv("KEY", "secret")
    with Server(Reply(200, PONG)) as other, Server(Reply(307, b"", {"Location": other.url})) as own:
        lost = exchange(Remote(own.url, headers={"X-Key": "KEY"}))
    assert "another origin" in lost.cause
    assert not other.connections


def test_a_redirect_in_the_origin_is_kept_but_never_repeats_a_call():
    def answer(request):
        return Reply(200, PONG) if request.path == "/new" else Reply(307, b"", {"Location": "/new"})

    with Server(answer) as server:
        assert exchange(Remote(server.url), "ping", "tools/call") == [PONG + b"\n"] * 2
        assert [request.path for request in server.requests] == ["/", "/new", "/new"]
        [lost] = exchange(Remote(server.url), "tools/call")
        assert lost.reason is Reason.REMOTE_REFUSED
        assert len(server.requests) == 4


def test_a_certificate_must_be_trusted_as_the_environment_says(tmp_path, monkeypatch):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with Server(Reply(200, PONG), tls) as server:
        assert "certificate is not trusted" in exchange(Remote(server.url)).cause
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
        assert exchange(Remote(server.url)) == PONG + b"\n"


def test_the_proxy_is_used_except_for_loopback(monkeypatch):
    with Server(Reply(403)) as proxy, Server(Reply(200, PONG)) as server:
        for name in ("http_proxy", "https_proxy", "all_proxy"):
            monkeypatch.setenv(name, proxy.url)
        monkeypatch.setenv("no_proxy", "other.invalid")
        assert exchange(Remote(server.url)) == PONG + b"\n"
        assert not proxy.connections
        assert "the proxy refused" in exchange(Remote("https://mcp.invalid/")).cause
    assert [(r.method, r.path) for r in proxy.requests] == [("CONNECT", "mcp.invalid:443")]


def old_server(request):
    """Of the handshake era, with no GET stream and no DELETE."""
    message, session = request.message, {"Mcp-Session-Id": "s"}
    if request.method != "POST":
        return Reply(405)
    if message["method"] == "initialize":
        return Reply(
            200, {"id": message["id"], "result": {"protocolVersion": "2025-06-18"}}, session
        )
    if not request.headers["Mcp-Session-Id"]:
        return Reply(400, {"id": None, "error": {"code": -32000, "message": "No session"}})
    if message["method"] == "tools/call":
        return Reply(500)
    return (
        Reply(200, {"id": message["id"], "result": {"tools": []}})
        if "id" in message
        else Reply(202)
    )


def test_a_refused_probe_leads_to_the_handshake_and_a_failure_leaves_the_session_usable():
    async def run(url):
        async with connect(Remote(url)) as session:
            with pytest.raises(RemoteError, match="may have been carried out"):
                await session.call_tool("create", {})
            return session.protocol_version, await session.list_tools()

    with Server(old_server) as server:
        assert asyncio.run(run(server.url)) == ("2025-06-18", [])
    assert [request.method for request in server.requests].count("GET") <= 1


def test_a_server_that_forgets_every_session_is_not_asked_for_ever():
    def answer(request):
        return Reply(404) if request.message.get("method") == "ping" else old_server(request)

    with Server(answer) as server:
        _, lost = exchange(Remote(server.url), "initialize", "ping")
    assert "no longer knows the session" in lost.cause
    assert [request.message.get("method") for request in server.requests].count("ping") == 2


def test_resuming_is_given_up_and_never_posts_again():
    def answer(request):
        return Reply(503) if request.method == "GET" else Reply(200, b"id: 7\ndata:\n\n", EVENTS)

    with Server(answer) as server:
        [lost] = exchange(Remote(server.url), "tools/call")
    assert lost == Unanswered((1,), lost.cause, Reason.REMOTE_FAILED)
    sent = [(request.method, request.headers["Last-Event-ID"]) for request in server.requests]
    assert sent == [("POST", None), *[("GET", "7")] * 3]


def test_a_pause_holds_answers_back_and_unsent_frames_congest():
    async def run(server):
        frames = asyncio.Queue()
        upstream = Remote(server.url).open(frames.put_nowait, lambda: None, ())
        upstream.pause(True)
        upstream.send(request("initialize"))
        upstream.send(encode({"id": 1, "method": "ping", "params": {"a": "x" * 5 * MIB}}))
        while not server.requests:
            await asyncio.sleep(0.01)
        # If it were not held back, the answer would come before those to these later requests.
        answers = asyncio.Queue()
        other = Remote(server.url).open(answers.put_nowait, lambda: None, ())
        for _ in range(5):
            other.send(request("ping"))
            await answers.get()
        await other.stop()
        assert frames.empty() and upstream.congested
        upstream.pause(False)
        assert [await frames.get(), await frames.get()] == [PONG + b"\n"] * 2
        assert not upstream.congested
        await upstream.stop()

    with Server(Reply(200, PONG)) as server:
        asyncio.run(run(server))


def test_httpx_is_not_imported_until_a_url_is_opened():
    code = "import sys; from fourgate.proxy import Remote; sys.exit('httpx' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def error(code, message, request_id=None):
    return {"jsonrpc": "2.0", "id": request_id, "error": {"code": code, "message": message}}


class Forgetful:
    """Numbers its sessions. After the call `forget` it gives `refusal` in the first one."""

    def __init__(self, refusal):
        self.refusal, self.sessions, self.forgot, self.calls = refusal, 0, False, []

    def __call__(self, request):
        message, session = request.message, request.headers["Mcp-Session-Id"]
        if request.method != "POST":
            return Reply(405)
        if message["method"] == "initialize":
            self.sessions += 1
            result = {"id": message["id"], "result": {}}
            return Reply(200, result, {"Mcp-Session-Id": str(self.sessions)})
        self.forgot |= message["method"] == "forget"
        if self.forgot and session == "1" and (refusal := self.refusal(message)):
            return refusal
        if message["method"] == "tools/call":
            self.calls.append(session)
        return Reply(200, {"id": message["id"], "result": {}}) if "id" in message else Reply(202)


@pytest.mark.parametrize(
    "refusal",
    [
        lambda _: Reply(401, b"Unauthorized: Session not found"),
        lambda _: Reply(401),
        lambda _: Reply(410),
        lambda _: Reply(500, b"Sitzung unbekannt"),
        lambda message: Reply(200, error(-32000, "Session has ended", message["id"])),
    ],
)
def test_a_lost_session_is_renewed_however_the_server_says_so(refusal):
    with Server(state := Forgetful(refusal)) as server:
        exchange(Remote(server.url), "initialize", "forget", "ping", "tools/call")
    assert state.calls == ["2"]


@pytest.mark.parametrize(
    "refusal",
    [
        Reply(500, b"unknown session"),
        Reply(200, error(-32000, "No such browser session", 1)),
        Reply(404, error(-32602, "Session not found", 1)),
    ],
)
def test_a_session_that_still_works_is_kept(refusal):
    state = Forgetful(lambda message: message["method"] == "forget" and refusal)
    with Server(state) as server:
        exchange(Remote(server.url), "initialize", "forget", "tools/call")
    assert (state.calls, state.sessions) == (["1"], 1)


def test_a_session_outlives_a_moment_in_which_the_server_is_down():
    refusals = [Reply(503)] * 2
    with Server(state := Forgetful(lambda _: refusals and refusals.pop())) as server:
        exchange(Remote(server.url), "initialize", "forget", "tools/call")
    assert state.calls == ["1"]


@pytest.mark.parametrize("status", [200, 400])
@pytest.mark.parametrize("request_id", [None, "server-error"])
def test_an_error_that_lacks_the_requests_id_is_still_the_servers_answer(status, request_id):
    with Server(Reply(status, error(-32602, "Invalid params", request_id))) as server:
        assert json.loads(exchange(Remote(server.url))) == error(-32602, "Invalid params", 1)


def test_a_subscription_that_the_server_cancels_gets_no_error():
    notice = b'{"method":"notifications/cancelled","params":{"requestId":1}}'

    def answer(request):
        listens = request.message["method"] == "subscriptions/listen"
        return Reply(200, b"data: %b\n\n" % notice, EVENTS) if listens else Reply(200, PONG)

    with Server(answer) as server:
        frames = exchange(Remote(server.url), "subscriptions/listen", "ping")
    assert frames == [notice + b"\n", PONG + b"\n"]


def test_an_optional_header_is_left_out_while_its_variable_is_unset(monkeypatch):
    monkeypatch.setenv("SET", "1")
    with Server(Reply(200, PONG)) as server:
        exchange(Remote(server.url, headers={"X-Set": "SET?", "X-Unset": "NOT_SET?"}))
    assert [name for name in server.requests[0].headers if name.startswith("X-")] == ["X-Set"]


def test_a_request_that_names_no_revision_stays_in_the_clients_era():
    with Server(Reply(200, PONG)) as server:
        exchange(Remote(server.url), "server/discover", "tools/list", "initialize", "tools/list")
    versions = [request.headers["MCP-Protocol-Version"] for request in server.requests]
    assert versions == ["2026-07-28", "2026-07-28", None, None]
