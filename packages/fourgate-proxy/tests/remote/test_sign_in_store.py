import asyncio
import os

import pytest

from fourgate.proxy._transports.http.signin.store import MAX_BYTES, Client, Grant, Store

GRANT = Grant(
    resource="https://a.example",
    issuer="https://b.example",
    token_endpoint="https://b.example/token",
    client=Client(id="c"),
    scopes=("read",),
    access_token="planted-token",
)


@pytest.fixture
def store(tmp_path):
    asyncio.run((store := Store(tmp_path / "grant.json")).save(GRANT))
    return store


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_sign_in_that_an_editor_saved_again_still_holds(store, encoding):
    store.path.write_text(store.path.read_text("utf-8"), encoding, newline="\r\n")
    assert asyncio.run(store.load()) == GRANT


def test_a_file_past_the_limit_is_named_once_and_left_alone(store, capfd):
    os.truncate(store.path, MAX_BYTES + 1)
    assert asyncio.run(store.load()) is asyncio.run(store.load()) is None
    assert capfd.readouterr().err.count("grant.json: larger than the limit of 4 MiB") == 1
    assert store.path.stat().st_size == MAX_BYTES + 1


def test_a_damaged_sign_in_is_reported_without_its_contents(store, capfd):
    store.path.write_text('{"grant": "planted-token"}')
    assert asyncio.run(store.load()) is None
    assert "not a sign-in" in (told := capfd.readouterr().err) and "planted" not in told
