"""What a check is told of a frame: the client's folders, and every digit of a number."""

import nturl2path

import pytest

from fourgate.proxy._jsonrpc.framing import MAX_DEPTH, Unreadable, parse
from fourgate.proxy._jsonrpc.mcp import folders_in


@pytest.mark.parametrize(
    ("uri", "folders"),
    [
        ("file:///my%20notes", ["/my notes"]),
        ("file://localhost/notes", ["/notes"]),
        ("FILE://LOCALHOST/notes", ["/notes"]),
        ("file:/notes", ["/notes"]),
        ("file://elsewhere/notes", []),
        ("https://example.com/notes", []),
    ],
)
def test_a_local_root_is_found_however_it_is_spelled(uri, folders):
    assert folders_in({"roots": [{"uri": uri}]}) == folders


@pytest.mark.parametrize("uri", ["file:///c%3A/my%20notes", "file://localhost/C:/my notes"])
def test_a_root_on_a_windows_drive_is_found(uri, monkeypatch):
    monkeypatch.setattr("urllib.request.url2pathname", nturl2path.url2pathname)
    assert [folder.lower() for folder in folders_in({"roots": [{"uri": uri}]})] == ["c:\\my notes"]


@pytest.mark.parametrize("depth", [MAX_DEPTH - 10, MAX_DEPTH + 10])
def test_a_long_decimal_keeps_its_digits_and_the_limit_on_nesting(depth):
    number = "1.000000000000000001"
    message = parse(
        f'{{"n": {number}, "a": {"[" * depth}{"]" * depth}, "b": "{"x" * 99}"}}'.encode()
    )
    assert isinstance(message, Unreadable) if depth > MAX_DEPTH else repr(message["n"]) == number
