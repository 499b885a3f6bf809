import posixpath
from urllib.parse import parse_qs, unquote, urlsplit

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fourgate.core.files import check_url
from fourgate.core.readbacks import Doubt, fill_url

BASE = "https://api.example.com"
PIECES = [*"./\\?#@:;&= a\n\u00e9\ud800", "..", "%2e", "%2F", "%25", "//other.example", "{id}"]


@pytest.mark.parametrize(
    "url",
    [BASE, "http://localhost:3000/{id}", "http://127.0.0.1/a?b={c}", "http://[::1]:8/a@b"],
)
def test_private_addresses_with_a_fixed_host_are_accepted(url):
    assert check_url(url) == url


@pytest.mark.parametrize(
    ("url", "problem"),
    [
        ("http://api.example.com/", "use https"),
        ("http://localhost.example.com/", "use https"),
        ("http://localhost@api.example.com/", "use https"),
        ("http://api.example.com\\@localhost/", "backslashes"),
        ("https://{tenant}.example.com/", "must be fixed"),
        ("https://api.example.com{path}", "must be fixed"),
        ("https://api.example.com:{port}/", "must be fixed"),
        ("{url}", "full URL"),
        ("file:///records", "full URL"),
        ("ftp://localhost/", "full URL"),
        ("https://api.example.com:0/", "full URL"),
        ("https://api.example.com/a b", "spaces"),
        ("https://api.example.com{/", "must be fixed"),
        ("https://api.example.com}/", "must be fixed"),
        ("https://me:secret@api.example.com/", "credentials"),
        ("https://api.example.com/#{id}", "fragment"),
        ("https://api.example.com/\n", "control"),
        ("https://api.example.com:99999/", "Port"),
        ("https://api..example.com/", "label"),
    ],
)
def test_other_addresses_are_refused(url, problem):
    with pytest.raises(ValueError, match=problem):
        check_url(url)


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ("X" * 2048, "X" * 2048),
        (17, "17"),
        (17.0, "17"),
        ("a/b?c#d", "a%2Fb%3Fc%23d"),
        ("v1..2 \u00e9", "v1..2%20%C3%A9"),
    ],
)
def test_a_value_is_percent_encoded(value, text):
    assert fill_url(BASE + "/issues/{id}", {"id": value}) == f"{BASE}/issues/{text}"


@pytest.mark.parametrize(
    "value",
    ["", " ", "/", ".", "..", "../1", "a\\..", "%2e%2e", "..;x", "1\n", None, True, [1], {}],
)
def test_a_value_that_names_no_one_record_is_refused(value):
    with pytest.raises(Doubt, match="readback_selector_invalid"):
        fill_url(BASE + "/issues/{id}", {"id": value})


@settings(derandomize=True, deadline=None, database=None, max_examples=500)
@given(*[st.lists(st.sampled_from(PIECES), min_size=1, max_size=3).map("".join)] * 2)
def test_no_values_change_the_host_or_climb_the_path(a, b):
    try:
        url = urlsplit(fill_url(BASE + "/issues/{a}{b}?q={a}", {"a": a, "b": b}))
    except Doubt:
        return
    assert (url.netloc, url.fragment, parse_qs(url.query)) == ("api.example.com", "", {"q": [a]})
    assert [unquote(step) for step in url.path.split("/")] == ["", "issues", a + b]
    as_a_lax_server_reads_it = unquote(unquote(url.path)).replace("\\", "/")
    assert posixpath.normpath(as_a_lax_server_reads_it).startswith("/issues/")
