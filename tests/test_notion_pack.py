"""The notion pack against a mock of Notion's API, by itself and behind the published server."""

import copy
import json
import random
from collections import defaultdict

import pytest

from fourgate.core.tools import is_write
from fourgate.verify import load_pack
from support.api import Reply
from support.notion import NOT_FOUND, REQUESTS, Notion
from support.notion_calls import healthy_calls, plain
from support.pack_coverage import assert_pack_accounts_for
from support.programs import npm_bin
from support.rig import eventually, verdict_in
from support.web_packs import PASS, PackUnderTest

pytestmark = pytest.mark.anyio

MISMATCH = "fail field_mismatch"
# These only read, though they are POST requests and so do not declare it.
SEARCHES = {"API-post-search", "API-query-data-source"}


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def credentials():
    return {"NOTION_TOKEN": "t"}


@pytest.fixture
async def pack(api, credentials):
    environ = {"BASE_URL": api.url, **credentials}
    pack = PackUnderTest(load_pack("notion", [], environ), environ, Notion())
    api.answer = pack.answer
    async with pack.verifier:
        yield pack


@pytest.fixture
def home(pack):
    return {"page_id": pack.mock.home}


async def test_healthy_calls_of_every_tool_pass(pack):
    chance, calls = random.Random(1), []
    for _ in range(19):
        for name, arguments in healthy_calls(pack.mock, chance):
            assert await pack.verdict(name, arguments) == PASS, (name, arguments)
            calls.append(name)
    assert len(calls) > 500
    assert {*calls} == pack.contracts.tools.keys() == REQUESTS.keys()


async def test_a_swallowed_call_fails_whether_its_reply_is_made_up_or_an_earlier_one(pack):
    chance, replies = random.Random(2), {}
    for name, arguments in healthy_calls(pack.mock, chance):
        for reply in {None, replies.get(name)}:
            verdict = await pack.swallowed(name, arguments, reply)
            assert verdict.startswith("fail"), (name, arguments, reply)
        replies[name] = pack.mock.call(name, arguments)


def paragraph(*runs):
    return {"paragraph": {"rich_text": [*runs]}}


BOLD = {"text": {"content": "a"}, "annotations": {"bold": True}}
LINKED = {"text": {"content": "a", "link": {"url": "https://example.com"}}}
NESTED = {"toggle": {"rich_text": [], "children": [paragraph(*plain("a"))]}}


@pytest.mark.parametrize(
    ("sent", "stored", "expected"),
    [
        (paragraph(*plain("a"), *plain("b")), paragraph(*plain("ab")), PASS),
        (paragraph(*plain("a 10")), paragraph(*plain("a 1")), MISMATCH),
        (paragraph(BOLD), paragraph(*plain("a")), MISMATCH),
        (paragraph(LINKED), paragraph(*plain("a")), MISMATCH),
        (paragraph(*plain("a")), {"quote": {"rich_text": plain("a")}}, MISMATCH),
        ({"divider": {}}, paragraph(), MISMATCH),
        (NESTED, {"toggle": {"rich_text": []}}, MISMATCH),
    ],
)
async def test_a_block_is_compared_by_its_kind_text_style_links_and_children(
    pack, sent, stored, expected
):
    told, done = ({"block_id": pack.mock.home, "children": [each]} for each in (sent, stored))
    assert await pack.rehearse("API-patch-block-children", told, done) == expected


RELATED = [{"id": f"{n:032x}"} for n in range(30)]


@pytest.mark.parametrize(
    ("kind", "sent", "stored", "expected"),
    [
        ("number", 9007199254740993, 9007199254740992, MISMATCH),
        ("date", {"start": "2026-03-01T09:30:00+01:00"}, {"start": "2026-03-01T08:30:00Z"}, PASS),
        (
            "date",
            {"start": "2026-03-01T09:30:00+01:00"},
            {"start": "2026-03-01T09:30:00Z"},
            MISMATCH,
        ),
        ("date", {"start": "2026-03-01"}, {"start": "2026-03-01", "end": "2026-03-02"}, MISMATCH),
        ("select", {"id": "id-a"}, {"name": "a"}, PASS),
        ("select", None, {"name": "a"}, MISMATCH),
        ("multi_select", [], [{"name": "a"}], MISMATCH),
        ("relation", RELATED, RELATED, "unknown readback_incomplete"),
        ("url", "", None, PASS),
        ("status", None, {"name": "Not started"}, "unknown change_not_promised"),
    ],
)
async def test_a_property_is_compared_by_what_it_means(pack, home, kind, sent, stored, expected):
    pack.mock.call("API-create-a-data-source", {"parent": home, "properties": {"P": {kind: {}}}})
    parent = {"data_source_id": pack.mock.newest("data_source")}
    told, done = ({"parent": parent, "properties": {"P": {kind: each}}} for each in (sent, stored))
    assert await pack.rehearse("API-post-page", told, done) == expected


@pytest.mark.parametrize(
    ("sent", "stored", "expected"),
    [
        ("One two three", "One three", MISMATCH),
        ("Call **Al**", None, "unknown value_rewritten"),
        ('<page url="u">Old</page> x', '<page url="u">New</page> x', "unknown value_rewritten"),
        ("Al Call", None, "fail state_unchanged"),
        ("", None, "fail state_unchanged"),
        ("```js\nx\n```\n\n5. a", "```javascript\nx\n```\n1. a", "unknown value_rewritten"),
        (
            "| a |\n|---|\n| b |",
            "<table>\n<tr><td>a</td></tr>\n<tr><td>b</td></tr>\n</table>",
            PASS,
        ),
    ],
)
async def test_markdown_fails_only_if_words_are_lost_or_nothing_changed(
    pack, home, sent, stored, expected
):
    def replacing(text):
        return home | {"type": "replace_content", "replace_content": {"new_str": text}}

    pack.mock.call("API-update-page-markdown", replacing("Call Al"))
    done = replacing("Call Al" if stored is None else stored)
    assert await pack.rehearse("API-update-page-markdown", replacing(sent), done) == expected


async def test_blocks_are_found_at_the_end_of_a_long_page_within_a_limit(pack):
    many = {"block_id": pack.mock.home, "children": [{"divider": {}}] * 100}
    verdicts = [await pack.verdict("API-patch-block-children", many) for _ in range(13)]
    assert verdicts == [PASS] * 12 + ["unknown readback_incomplete"]


async def test_a_page_is_missing_only_if_its_parent_is_seen(pack, api, home):
    new = {"parent": home, "properties": {"title": plain("A")}}
    assert await pack.swallowed("API-post-page", new) == "fail record_missing"
    api.answer = lambda _: Reply(404, NOT_FOUND)
    assert await pack.verdict("API-post-page", new) == "unknown container_not_visible"
    trash = home | {"in_trash": True}
    assert await pack.verdict("API-patch-page", trash) == "unknown container_not_visible"


async def test_a_name_that_the_user_chose_stays_out_of_the_log(pack, home):
    outcome = await pack.outcome(
        "API-patch-page", home | {"properties": {"Salary of Al": 1}}, lambda: "{}"
    )
    assert outcome.mismatched_fields == ("properties",)


HEADERS = json.dumps({"authorization": "Bearer h", "Notion-Version": "2022-06-28"})


@pytest.mark.parametrize(
    ("credentials", "expected"),
    [
        ({"NOTION_TOKEN": "t", "OPENAPI_MCP_HEADERS": HEADERS}, "Bearer h"),
        ({"NOTION_TOKEN": "t", "OPENAPI_MCP_HEADERS": "{}"}, "Bearer t"),
        ({"NOTION_TOKEN": "t", "OPENAPI_MCP_HEADERS": "no JSON"}, "Bearer t"),
        ({"FOURGATE_NOTION_TOKEN": "own", "OPENAPI_MCP_HEADERS": HEADERS}, "Bearer own"),
    ],
)
async def test_the_token_is_fourgates_own_or_else_the_one_that_the_server_prefers(
    pack, api, home, expected
):
    assert await pack.verdict("API-patch-page", home | {"in_trash": True}) == PASS
    assert api.requests[0].headers["Authorization"] == expected
    assert pack.contracts.credentials <= {"FOURGATE_NOTION_TOKEN"}


@pytest.fixture
def guard(rig, api):
    server = npm_bin("@notionhq/notion-mcp-server@2.5.2", "notion-mcp-server")
    env = {"BASE_URL": api.url, "OPENAPI_MCP_HEADERS": HEADERS}
    return rig.start("--pack", "notion", "--mode", "enforce", server=[str(server)], env=env)


OTHER_VALUES = {
    "parent": {"page_id": "0" * 32},
    "properties": {"No such": {"number": {}}},
    "icon": {"emoji": "x"},
    "cover": {"external": {"url": "https://example.com/x"}},
    "children": [paragraph(*plain("x"))],
    "replace_content": {"new_str": "x"},
    "update_content": {"content_updates": [{"old_str": "Plan", "new_str": "x"}]},
    "insert_content": {"content": "x"},
    "replace_content_range": {"content": "x", "content_range": "Plan"},
    "type": {"to_do": {"rich_text": plain("x")}},
    **dict.fromkeys(["title", "description", "rich_text"], plain("x")),
}


@pytest.mark.real
async def test_each_argument_of_the_published_server_is_compared_or_listed(pack, guard):
    compared = defaultdict(set)
    for name, arguments in healthy_calls(pack.mock, random.Random(3)):
        for key in arguments.keys() - compared[name]:
            other = not arguments[key] if isinstance(arguments[key], bool) else "0" * 32
            told = arguments | {key: OTHER_VALUES.get(key, other)}
            if await pack.rehearse(name, told, done=arguments) != PASS:
                compared[name].add(key)
        pack.mock.call(name, arguments)
    writes = [tool for tool in guard.tools() if is_write(tool) and tool["name"] not in SEARCHES]
    assert {tool["name"] for tool in writes} == REQUESTS.keys()
    assert_pack_accounts_for("notion", writes, compared_in_code=compared)


@pytest.mark.real
def test_behind_the_published_server_healthy_calls_pass_and_lost_ones_fail(rig, api, guard):
    notion, chance, lost = Notion(), random.Random(4), set()

    def losing(request):
        return (notion if request.method == "GET" else copy.deepcopy(notion)).answer(request)

    def status(name, arguments, answer):
        api.answer, earlier = answer, len(rig.records())
        guard.call(name, **arguments)
        return eventually(lambda: rig.outcomes()[earlier:])[0][0]

    for _ in range(3):
        for name, arguments in healthy_calls(notion, chance):
            if name not in lost:
                lost.add(name)
                assert status(name, arguments, losing) == "fail", (name, arguments)
            assert status(name, arguments, notion.answer) == "pass", (name, arguments)
    assert lost == REQUESTS.keys()


@pytest.mark.real
def test_an_error_that_the_published_server_returns_as_a_success_fails(rig, api, guard):
    api.answer = lambda _: Reply(401, {"object": "error", "status": 401})
    assert verdict_in(guard.call("API-delete-a-block", block_id="0" * 32))
    assert rig.outcomes() == [("fail", "error_as_success")]
