"""Whatever a server or the store says, a sign-in succeeds or gives its own error."""

import asyncio
import json
from contextlib import asynccontextmanager, suppress

import httpx
import pytest

from fourgate.proxy import SignInError
from fourgate.proxy._transports.http.failures import Challenge, bearer_challenge
from fourgate.proxy._transports.http.signin import discovery, oauth, web
from fourgate.proxy._transports.http.signin.store import Client, Grant, Store
from support.fuzz import damaged, mutated, words_in

HERE = "http://127.0.0.1:9"
ANSWERS = {
    "/.well-known/oauth-protected-resource/mcp": {
        "resource": f"{HERE}/mcp",
        "authorization_servers": [HERE],
        "scopes_supported": ["read"],
    },
    "/.well-known/oauth-authorization-server": {
        "issuer": HERE,
        "code_challenge_methods_supported": ["S256"],
        "token_endpoint_auth_methods_supported": ["client_secret_basic"],
        **{f"{name}_endpoint": f"{HERE}/{name}" for name in ("authorization", "token")},
        **{f"{name}_endpoint": f"{HERE}/{name}" for name in ("registration", "revocation")},
    },
    "/registration": {
        "client_id": "id",
        "client_secret": "planted",
        "token_endpoint_auth_method": "client_secret_post",
    },
    "/token": {"access_token": "planted", "refresh_token": "planted", "expires_in": 60},
}
ADDRESSES = [HERE + end for end in ("0000", "/\ud800", "/é", "/?a=%", "/#a", "/[")]
ADDRESSES += ["http://127.0.0.1:x", "http://[::1", "https://xn--/", "https://a..b/", "//"]
WORDS = [*words_in([*ANSWERS.values()]), *ADDRESSES]


@pytest.fixture
def answers(monkeypatch):
    """What each path answers, in place of the network."""
    table = dict(ANSWERS)

    class Pool:
        def __init__(self, url):
            pass

        @asynccontextmanager
        async def stream(self, request):
            body = json.dumps(table.get(request.url.path)).encode()
            yield httpx.Response(200, stream=httpx.ByteStream(body))

        async def aclose(self):
            pass

    monkeypatch.setattr(web, "Pool", Pool)
    return table


def the_web():
    return web.Web(f"{HERE}/mcp", {}, None)


async def sign_in():
    found = await discovery.discover(the_web(), Challenge(None, (), None), None)
    if found is None:
        raise SignInError("no metadata")
    authority, back = found.authority, f"{HERE}/back"
    grant = Grant(
        resource=found.resource,
        issuer=authority.issuer,
        token_endpoint=authority.token_endpoint,
        revocation_endpoint=authority.revocation_endpoint,
        client=await oauth.register(the_web(), authority, back, found.scopes),
        redirect_uri=back,
        scopes=found.scopes,
    )
    if authority.authorization_endpoint:
        await the_web().check(authority.authorization_endpoint)
    return await oauth.ConsentRequest(authority, grant).redeem(the_web(), {"code": "c"})


async def use(grant):
    await oauth.revoke(the_web(), await oauth.renew(the_web(), grant))


def test_damaged_metadata_gives_a_sign_in_or_an_error_that_quotes_no_secret(
    chance, answers, tmp_path
):
    async def run():
        store, signed_in = Store(tmp_path / "grant.json"), 0
        for _ in range(250):
            path = chance.choice([*ANSWERS])
            answers.update(ANSWERS | {path: mutated(chance, ANSWERS[path], WORDS)})
            try:
                await store.save(grant := await sign_in())
                assert await store.load() == grant
                await use(grant)
                signed_in += 1
            except SignInError as error:
                assert str(error).isprintable() and "planted" not in str(error)
        return signed_in

    assert asyncio.run(run()) > 20


def test_a_damaged_store_counts_as_no_sign_in_or_can_be_used(chance, answers, tmp_path):
    async def run():
        await (store := Store(tmp_path / "grant.json")).save(await sign_in())
        whole = json.loads(store.path.read_bytes())
        for _ in range(250):
            store.path.write_text(
                json.dumps(whole | {"grant": mutated(chance, whole["grant"], WORDS)})
            )
            if grant := await store.load():
                assert isinstance(grant.client, Client)
                with suppress(SignInError):
                    await use(grant)

    asyncio.run(run())


def test_any_challenge_is_read_or_ignored(chance):
    header = b'Basic realm="a, b", Bearer error="x", scope="a \\"b", resource_metadata=http://a/b'
    for _ in range(1000):
        found = bearer_challenge(damaged(chance, damaged(chance, header)).decode("latin-1"))
        assert found is None or all(scope.split() == [scope] for scope in found.scopes)
