"""What a sign-in refuses. Names resolve by a table, and only servers on loopback are contacted."""

import asyncio
import socket
from urllib.parse import urlsplit

import pytest

from fourgate.proxy import Remote, SignIn, SignInError, Terminal
from fourgate.proxy._transports.http.failures import Challenge, bearer_challenge
from fourgate.proxy._transports.http.signin.web import Web
from support.api import Api, Reply
from support.oauth import BROWSER, Hosted

NAMES = {
    "public.invalid": ["93.184.215.14"],
    "inside.invalid": ["10.0.0.1"],
    "both.invalid": ["93.184.215.14", "192.168.0.1"],
    "mapped.invalid": ["::ffff:127.0.0.1"],
    "link.invalid": ["fe80::1"],
    "localhost": ["127.0.0.1"],
    "127.0.0.1": ["127.0.0.1"],
}


@pytest.fixture
def resolver(monkeypatch):
    def resolve(host, *_, **__):
        if host not in NAMES:
            raise socket.gaierror
        return [(0, 0, 0, "", (address, 0)) for address in NAMES[host]]

    monkeypatch.setattr(socket, "getaddrinfo", resolve)


def is_allowed(url, server="https://mcp.invalid/mcp", issuer=None):
    try:
        return asyncio.run(Web(server, {}, issuer).check(url)) == url
    except SignInError:
        return False


@pytest.mark.parametrize(
    "url",
    [
        *(f"https://{name}/a" for name in NAMES if name != "public.invalid"),
        *("http://public.invalid/", "http://127.0.0.1:1/", "https://app.localhost./"),
        *("file:///a", "javascript:a()", "https://me@public.invalid/", "https://[/", "-flag"),
    ],
)
def test_a_hosted_server_may_name_only_public_https_addresses(resolver, url):
    assert is_allowed("https://public.invalid/a")
    assert not is_allowed(url)


def test_the_operators_own_addresses_may_be_private(resolver):
    assert is_allowed("https://inside.invalid/a", server="https://inside.invalid/mcp")
    assert is_allowed("https://inside.invalid/a", issuer="https://inside.invalid/realm")
    assert not is_allowed("https://inside.invalid:444/a", issuer="https://inside.invalid/realm")
    assert is_allowed("http://localhost:2/", server="http://127.0.0.1:1/")
    assert not is_allowed("http://public.invalid/", server="http://127.0.0.1:1/")


def test_a_redirect_is_held_to_the_rule_and_a_post_follows_none():
    with Api() as issuer, Api() as other:
        issuer.answer = lambda _: Reply(307, headers={"Location": other.url})
        web = Web("https://mcp.invalid/", {"X-Key": "k"}, issuer.url)
        with pytest.raises(SignInError, match="loopback or private"):
            asyncio.run(web.get(issuer.url))
        assert asyncio.run(web.post(issuer.url, {}, "secret")).status == 307
    assert not other.connections
    assert not any(request.headers["X-Key"] for request in issuer.requests)


@pytest.mark.parametrize(
    ("of_server", "of_issuer", "complaint"),
    [
        ({"resource": "https://other.invalid/mcp"}, {}, "for another resource"),
        ({"resource": "ORIGIN/mc"}, {}, "for another resource"),
        ({}, {"issuer": "https://other.invalid"}, "names another issuer"),
        ({}, {"token_endpoint": None}, "no usable metadata"),
        ({}, {"code_challenge_methods_supported": ["plain"]}, "PKCE"),
        ({}, {"authorization_endpoint": "file:///a"}, "not a plain HTTPS URL"),
        ({}, {"registration_endpoint": None}, "--client-id"),
    ],
)
def test_unfit_metadata_ends_the_sign_in_before_the_browser(
    monkeypatch, of_server, of_issuer, complaint
):
    monkeypatch.setenv("BROWSER", BROWSER)
    with Hosted() as hosted:
        hosted.metadata |= {k: v.replace("ORIGIN", hosted.origin) for k, v in of_server.items()}
        hosted.issuer.metadata |= of_issuer
        with pytest.raises(SignInError, match=complaint):
            asyncio.run(Remote(hosted.url).login(Terminal(print, str)))
    assert not hosted.issuer.asked


def test_a_registered_client_has_its_redirect_and_is_remembered(monkeypatch):
    monkeypatch.setenv("BROWSER", BROWSER)
    monkeypatch.setenv("SECRET", "secret of ci")
    with Hosted() as hosted, socket.create_server(("127.0.0.1", 0)) as taken:
        redirect = f"http://localhost:{taken.getsockname()[1]}/back"
        options = SignIn(client_id="ci", client_secret_env="SECRET", redirect_uri=redirect)
        with pytest.raises(SignInError, match="port cannot be used"):
            asyncio.run(Remote(hosted.url, sign_in=options).login(Terminal(print, str)))
        taken.close()
        for sign_in in (options, SignIn()):
            assert asyncio.run(Remote(hosted.url, sign_in=sign_in).login(Terminal(print, str)))
    asked = [(each["client_id"], each["redirect_uri"]) for each in hosted.issuer.asked]
    assert asked == [("ci", redirect)] * 2
    assert "/register" not in [urlsplit(request.path).path for request in hosted.issuer.requests]


@pytest.mark.parametrize(
    ("header", "challenge"),
    [
        ("bearer", Challenge()),
        ('Basic realm="Bearer", scope="a"', None),
        (
            'DPoP scope="x", Bearer error=invalid_token,scope="a b"',
            ("invalid_token", ("a", "b"), None),
        ),
        (r'Bearer realm="\", scope=\"x", resource_metadata=https://a/b', (None, (), "https://a/b")),
    ],
)
def test_only_the_bearer_challenge_is_read(header, challenge):
    assert bearer_challenge(header) == challenge
