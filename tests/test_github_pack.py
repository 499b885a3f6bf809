"""The github pack, against a mock of GitHub's server and API."""

import random
import re
from collections import defaultdict

import pytest

from fourgate.verify import load_pack, resources_of
from support.api import Reply
from support.github import ARGUMENTS, REPOSITORY, Github
from support.github_calls import healthy_calls
from support.manual import runs, sh
from support.pack_coverage import assert_pack_accounts_for
from support.rig import tool, verdict_in
from support.web_packs import PASS, PackUnderTest

pytestmark = pytest.mark.anyio

NEW = REPOSITORY | {"method": "create", "title": "A", "body": "Text", "labels": ["bug"]}
UPDATE = REPOSITORY | {"method": "update", "issue_number": 1}
FILE = REPOSITORY | {"branch": "main", "path": "a.txt", "content": "one", "message": "Write"}
PULL = REPOSITORY | {"pullNumber": 1}


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def token():
    return "GITHUB_PERSONAL_ACCESS_TOKEN"


@pytest.fixture
async def pack(api, token):
    environ = {"GITHUB_HOST": api.url, token: "t"}
    pack = PackUnderTest(load_pack("github", [], environ), environ, Github())
    api.answer = pack.answer
    async with pack.verifier:
        yield pack


async def test_healthy_calls_of_every_tool_pass(pack):
    chance, calls = random.Random(1), []
    for _ in range(8):
        for name, arguments in healthy_calls(pack.mock, chance):
            assert await pack.verdict(name, arguments) == PASS, (name, arguments)
            calls.append(name)
    assert len(calls) > 500
    assert {*calls} == pack.contracts.tools.keys()


async def test_a_swallowed_call_fails_whether_its_reply_is_made_up_or_an_earlier_one(pack):
    chance, replies = random.Random(2), {}
    for _ in range(2):
        for name, arguments in healthy_calls(pack.mock, chance):
            kind = (name, *arguments, arguments.get("method"))
            verdict = await pack.swallowed(name, arguments, replies.get(kind))
            assert verdict.startswith("fail"), (name, arguments)
            replies[kind] = pack.mock.call(name, arguments)


def other_than(value):
    if isinstance(value, list):
        entry = {
            "path": "x",
            "content": "",
            "field_name": "x",
            "value": 1,
            "name": "x",
            "login": "x",
        }
        return [*value, entry if value and isinstance(value[0], dict) else "x"]
    if isinstance(value, bool):
        return not value
    others = {"APPROVE": "COMMENT", "COMMENT": "APPROVE", "merge": "squash", "squash": "merge"}
    return others.get(value, f"{value}x") if isinstance(value, str) else (value or 0) + 1


async def test_each_argument_is_compared_or_listed_as_not_checked(pack):
    compared = defaultdict(set)
    for name, arguments in healthy_calls(pack.mock, random.Random(3)):
        for key in arguments.keys() - compared[name] - REPOSITORY.keys():
            told = arguments | {key: other_than(arguments[key])}
            if await pack.rehearse(name, told, done=arguments) != PASS:
                compared[name].add(key)
        pack.mock.call(name, arguments)
    tools = [
        tool(name, inputSchema={"properties": dict.fromkeys([*REPOSITORY, *keys.split()])})
        for name, keys in ARGUMENTS.items()
    ]
    assert_pack_accounts_for("github", tools, compared_in_code=compared)


async def test_what_is_dropped_without_push_access_is_named(pack):
    pack.mock.may_push = False
    sent = NEW | {"assignees": ["al"], "milestone": 1, "type": "Bug"}
    outcome = await pack.outcome("issue_write", sent)
    dropped = ("assignees.*.login", "labels.*.name", "milestone.number", "type.name")
    assert outcome.mismatched_fields == dropped


@pytest.mark.parametrize(
    ("name", "arguments", "expected"),
    [
        ("issue_write", NEW | {"state": "closed"}, "fail field_mismatch"),
        ("issue_write", NEW | {"state": "open", "state_reason": "completed", "type": ""}, PASS),
        ("issue_write", UPDATE | {"title": "B", "body": ""}, "unknown change_not_promised"),
        ("issue_write", UPDATE | {"title": "B", "labels": None, "milestone": 0}, PASS),
        ("issue_write", UPDATE | {"labels": None}, "unknown nothing_to_compare"),
        (
            "update_issue_labels",
            UPDATE | {"method": None, "labels": [{"name": "ui", "is_suggestion": True}]},
            "unknown change_not_promised",
        ),
        ("label_write", REPOSITORY | {"method": "delete", "name": "x"}, "fail nothing_to_change"),
    ],
)
async def test_values_that_the_server_sets_aside(pack, name, arguments, expected):
    pack.mock.call("issue_write", NEW)
    assert await pack.verdict(name, arguments) == expected


@pytest.mark.parametrize("key", ["labels", "assignees"])
async def test_a_list_that_was_not_cleared_fails(pack, key):
    pack.mock.call("issue_write", NEW | {"assignees": ["al"]})
    pack.mock.may_push = False
    assert await pack.verdict("issue_write", UPDATE | {key: []}) == "fail field_mismatch"


async def test_an_earlier_issue_with_the_same_title_proves_nothing(pack):
    reply = pack.mock.call("issue_write", NEW)
    assert await pack.verdict("issue_write", NEW, lambda: reply) == PASS
    fewer = REPOSITORY | {"method": "create", "title": "A"}
    for sent in (NEW, fewer):
        assert await pack.verdict("issue_write", sent, lambda: reply) == "unknown record_id_reused"


async def test_an_earlier_commit_of_the_same_content_proves_nothing(pack):
    reply = pack.mock.call("create_or_update_file", FILE)
    pack.mock.call("create_or_update_file", FILE | {"content": "two"})
    assert await pack.swallowed("create_or_update_file", FILE, reply) == "fail field_mismatch"


async def test_a_commit_passes_when_another_follows_it_at_once(pack):
    def write():
        reply = pack.mock.call("create_or_update_file", FILE)
        pack.mock.call("create_or_update_file", FILE | {"path": "b.txt", "message": "Next"})
        return reply

    assert await pack.verdict("create_or_update_file", FILE, write) == PASS


async def test_the_files_of_one_folder_cost_one_read(pack, api):
    files = [{"path": f"src/{n}", "content": str(n)} for n in range(200)]
    sent = REPOSITORY | {"branch": "main", "message": "Many", "files": files}
    assert (await pack.verdict("push_files", sent), len(api.requests)) == (PASS, 2)


@pytest.mark.parametrize(
    ("issue", "repository", "expected"),
    [
        (Reply(404), Reply(200, {}), "fail record_missing"),
        (Reply(404), Reply(404), "unknown container_not_visible"),
        (Reply(404), Reply(403), "unknown readback_unauthorized"),
        (Reply(410, {"message": "This issue was deleted"}), None, "fail record_missing"),
        (Reply(410, {"message": "API version retired"}), None, "unknown readback_unconfirmed"),
        (
            Reply(200, {"title": "A", "pull_request": {"url": ""}}),
            None,
            "unknown readback_unconfirmed",
        ),
        (Reply(200, []), None, "unknown readback_shape_invalid"),
    ],
)
async def test_an_issue_is_missing_only_if_its_repository_is_seen(
    pack, api, issue, repository, expected
):
    api.answer = lambda request: issue if "/issues/" in request.path else repository
    assert await pack.verdict("issue_write", NEW) == expected


async def test_a_blocker_in_a_repository_that_the_token_cannot_see_is_no_fail(pack):
    pack.mock.call("issue_write", NEW)
    link = {"method": "add", "type": "blocked_by", "related_repo": "private"}
    sent = UPDATE | link | {"related_issue_number": 1}
    assert await pack.verdict("issue_dependency_write", sent) == "unknown container_not_visible"


async def test_a_renamed_repository_is_followed(pack, api):
    def answer(request):
        moved = Reply(301, headers={"Location": request.path.replace("/old/", "/app/")})
        return moved if "/old/" in request.path else pack.mock.answer(request)

    api.answer = answer
    assert await pack.verdict("issue_write", NEW | {"repo": "old"}) == PASS


@pytest.mark.parametrize(
    "limit",
    [
        Reply(403, {"message": "You have exceeded a secondary rate limit."}),
        Reply(403, headers={"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": "9" * 400}),
        Reply(429),
        Reply(429, headers={"Retry-After": "600"}),
    ],
)
async def test_nothing_is_read_for_a_while_after_a_rate_limit(pack, api, limit):
    api.answer = lambda _: limit
    for _ in range(3):
        assert await pack.verdict("issue_write", NEW) == "unknown readback_rate_limited"
    assert len(api.requests) == 1


@pytest.mark.parametrize("token", ["FOURGATE_GITHUB_TOKEN"])
async def test_a_pending_review_that_another_account_cannot_see_is_no_fail(pack, api):
    pack.mock.call("create_pull_request", {"title": "A", "head": "main", "base": "main"})
    api.answer = lambda _: Reply(200, [])
    comment = {"path": "a", "body": "Why?", "subjectType": "FILE"}
    for name, arguments in [
        ("create_pull_request_review", PULL),
        ("add_comment_to_pending_review", PULL | comment),
        ("delete_pending_pull_request_review", PULL),
    ]:
        assert await pack.verdict(name, arguments) == "unknown container_not_visible"


@pytest.mark.parametrize(
    ("earlier", "expected"), [(250, PASS), (1000, "unknown readback_incomplete")]
)
async def test_a_review_is_found_on_a_later_page_within_a_limit(pack, earlier, expected):
    pack.mock.call("create_pull_request", {"title": "A", "head": "main", "base": "main"})
    approve = PULL | {"event": "APPROVE"}
    for _ in range(earlier):
        pack.mock.call("create_pull_request_review", approve)
    assert await pack.verdict("create_pull_request_review", approve) == expected


@pytest.mark.parametrize("owner", ["..", "a/../../b", ""])
async def test_an_argument_cannot_lead_the_token_to_another_path(pack, api, owner):
    verdict = await pack.verdict("issue_write", NEW | {"owner": owner})
    assert (verdict, api.requests) == ("unknown readback_selector_invalid", [])


async def test_calls_on_one_branch_or_one_issue_take_turns(pack):
    def written(name, arguments):
        return resources_of(pack.contracts.for_call(name, arguments), arguments, [])

    delete = FILE | {"path": "b.txt", "owner": "Acme"}
    assert written("create_or_update_file", FILE) == written("delete_file", delete) != set()
    assert written("issue_write", UPDATE) == written("update_issue_title", UPDATE) != set()
    assert written("issue_write", UPDATE) != written("issue_write", UPDATE | {"issue_number": 2})


def test_a_guard_tells_the_model_of_dropped_labels(rig, api):
    github = Github()
    github.may_push, api.answer = False, github.answer
    rig.serve([tool("issue_write")])
    env = {"GITHUB_HOST": api.url, "GITHUB_PERSONAL_ACCESS_TOKEN": "t"}
    guard = rig.start("--pack", "github", "--mode", "enforce", env=env)
    result = {"content": [{"type": "text", "text": github.call("issue_write", NEW)}]}
    notice = verdict_in(guard.call("issue_write", **NEW, result=result))
    assert notice["evidence"]["mismatched_fields"] == ["labels.*.name"]


@runs("docs/packs.md", command="fourgate packs github")
def test_the_pack_shows_each_write_tool_of_the_server(command):
    shown = sh(command.code())
    assert "39 of 59 write tools" in shown
    assert {*ARGUMENTS, "create_gist"} <= {*re.findall(r"\w+", shown)}
