"""Answers and contracts in the shapes of real APIs, where a verdict would be a guess."""

import anyio
import pytest

from fourgate.core import ConfigError, Passed
from fourgate.core.readbacks import EarlierWrite
from fourgate.verify import CallContext, Verifier
from support.api import Reply
from support.readbacks import argument, contract, http, response, verdict

PASS, PRESENT = "pass postcondition_satisfied", "fail record_present"
INCOMPLETE, UNCONFIRMED = "unknown readback_incomplete", "unknown readback_unconfirmed"
SHAPE, COLLATERAL = "unknown readback_shape_invalid", "fail collateral_change"
ID = {"id": argument("id")}


def verdicts(*calls, **context):
    """One session. Each call is a contract, its id, and what the server then does."""

    async def run():
        async with Verifier() as verifier:
            return [await one(verifier, *call) for call in calls]

    async def one(verifier, tool, id_, write=lambda: None):
        before = await verifier.read_before(tool, {"id": id_})
        write()
        outcome = await verifier.check(
            tool, {"id": id_}, response(), CallContext(before, **context)
        )
        return verdict(outcome)

    return anyio.run(run)


def reading(url, **keys):
    return {"type": "http", "url_template": url, "attempts": 1, "missing_statuses": [404]} | keys


def asking(answer, **keys):
    async def call_tool(name, arguments):
        return answer

    async def check():
        async with Verifier() as verifier:
            context = CallContext(call_tool=call_tool)
            return await verifier.check(tool, {"id": "n1"}, response(), context)

    tool = contract(extract=ID, readback={"type": "mcp", "tool": "read", "attempts": 1} | keys)
    return verdict(anyio.run(check))


EVENT = {"title": "A", "attendees": ["x"], "cc": [], "data": {"n": 1, "owner": "y"}, "etag": 1}


@pytest.mark.parametrize(
    ("path", "changes", "expected"),
    [
        ("atendees", {}, SHAPE),
        ("Attendees.*", {}, SHAPE),
        ("data.onwer", {}, SHAPE),
        ("owner", {}, SHAPE),
        ("guests", {"attendees": []}, SHAPE),
        ("guests", {"title": None}, SHAPE),
        ("location", {"etag": 2}, PASS),
        ("bcc", {}, PASS),
        ("cc.*.name", {"title": None}, PASS),
        ("location", {"location": "B"}, COLLATERAL),
    ],
)
def test_a_path_in_unchanged_that_neither_read_has_hides_no_loss(api, path, changes, expected):
    readback = reading(api.url + "/{id}", expected_fields={"data.n": "id"})
    tool = contract(extract=ID, before={}, unchanged=[path], readback=readback)
    api.records["/1"] = EVENT
    assert verdicts((tool, 1, lambda: api.records.update({"/1": EVENT | changes}))) == [expected]


@pytest.mark.parametrize(("other", "expected"), [(5, PASS), (0, COLLATERAL)])
def test_writing_one_item_of_a_list_leaves_the_others_protected(api, other, expected):
    readback = reading(api.url + "/{id}", expected_fields={"lines.0.n": "id"})
    tool = contract(extract=ID, before={}, unchanged=["lines"], readback=readback)
    api.records["/1"], after = {"lines": [{"n": 9}, {"n": 5}]}, {"lines": [{"n": 1}, {"n": other}]}
    assert verdicts((tool, 1, lambda: api.records.update({"/1": after}))) == [expected]


def test_a_delete_with_no_before_passes_only_if_the_record_was_there(api):
    tool = contract(extract=ID, readback=reading(api.url + "/{id}", expect="absent"))
    api.records = {"/1": {"id": 1}}
    found = verdicts((tool, 2), (tool, 1), (tool, 1, api.records.clear))
    assert found == ["unknown absent_before", PRESENT, PASS]


def test_a_delete_may_have_taken_the_records_that_its_own_listed(api):
    task = contract(extract=ID, before={}, readback=reading(api.url + "/{id}", expect="absent"))
    api.records = {"/1": {"id": 1, "size": 4, "parts": [{"id": 2, "size": 4}], "links": ["3"]}}
    found = verdicts((task, 1, api.records.clear), (task, 2), (task, 3), (task, 4))
    assert found == [PASS, *["unknown already_removed"] * 2, "fail nothing_to_change"]


def test_a_queued_write_is_lost_only_once_the_queue_is_known_to_be_quick(api):
    readback = reading(api.url + "/{id}", expect="exists", attempts=2, timeout_ms=400)
    tool = contract(extract=ID, readback=readback)
    api.records = {"/1": {"id": 1}}

    async def run(*calls):
        async with Verifier() as verifier:
            return [
                verdict(await verifier.check(tool, {"id": id_}, response(text)))
                for id_, text in calls
            ]

    calls = [(2, "Saved"), ("queued", "Saved queued"), (2, "Queued"), (1, "Queued"), (2, "Queued")]
    missing = "fail record_missing"
    assert anyio.run(run, *calls) == [missing, missing, "unknown write_queued", PASS, missing]


def test_a_delete_may_have_taken_records_of_another_kind_with_it(api):
    project, task = (
        contract(extract=ID, before={}, readback=reading(api.url + path, expect="absent"))
        for path in ("/projects/{id}", "/tasks/{id}")
    )
    api.records = {"/projects/1": {"id": 1}, "/tasks/7": {"id": 7}}
    nothing = "fail nothing_to_change"
    calls = [
        ((project, 1), PRESENT),
        ((task, 8), nothing),
        ((project, 1, api.records.clear), PASS),
        ((project, 2), nothing),
        ((task, 7), "unknown already_removed"),
    ]
    assert verdicts(*(call for call, _ in calls)) == [expected for _, expected in calls]


@pytest.mark.parametrize(
    ("note", "expected"),
    [
        ({"isLast": False}, INCOMPLETE),
        ({"done": False}, INCOMPLETE),
        ({"offset": "itr7/rec9"}, INCOMPLETE),
        ({"total_pages": 3}, INCOMPLETE),
        ({"total": "30"}, INCOMPLETE),
        ({"total": {"value": 30}}, INCOMPLETE),
        ({"timed_out": True}, INCOMPLETE),
        ({"status": "IN_PROGRESS"}, INCOMPLETE),
        ({"status": "error"}, SHAPE),
        ({"errorMessages": ["no access"]}, SHAPE),
        ({"isLast": True, "offset": 20, "cursor": "0", "total_pages": 1, "status": "ok"}, PASS),
    ],
)
def test_an_unfinished_search_proves_no_absence(note, expected):
    search = {"records": "all", "where": {"id": "{id}"}, "expect": "absent"}
    assert asking(response(all=[{"id": "n2"}], **note), **search) == expected


@pytest.mark.parametrize(("note", "expected"), [({"maxResults": 1}, INCOMPLETE), ({}, PASS)])
def test_a_total_counts_items_only_beside_a_page_size(note, expected):
    excludes = {"all": {"field": "x", "match": "excludes"}}
    readback = http("https://example.com", expected_fields=excludes)
    assert verdict(readback.judge({"all": ["a"], "total": 30, **note}, {"x": "b"})) == expected


@pytest.mark.parametrize(
    ("headers", "expected"),
    [
        ({"X-Total-Count": "30"}, INCOMPLETE),
        ({"X-Next-Page": "2"}, INCOMPLETE),
        ({"X-Total": "1", "X-Next-Page": ""}, PASS),
    ],
)
def test_headers_may_say_that_a_list_goes_on(api, headers, expected):
    api.answer = lambda _: Reply(200, ["a"], headers=headers)
    excludes = {"*": {"field": "id", "match": "excludes"}}
    tool = contract(extract=ID, readback=reading(api.url + "/{id}", expected_fields=excludes))
    assert verdicts((tool, "b")) == [expected]


@pytest.mark.parametrize(
    ("said", "expected"),
    [
        ("Showing 1-10 of 50 notes\n" + "a, " * 200, INCOMPLETE),
        ("a, b ... and 40 more", INCOMPLETE),
        ("a, b\nPage 1 of 3", INCOMPLETE),
        ("a, b. More results available", INCOMPLETE),
        ("Showing 2 of 2 notes: a, b. No more results available.", PASS),
    ],
)
def test_a_text_may_say_that_it_is_a_part(said, expected):
    answer = {"result": {"content": [{"type": "text", "text": said}]}}
    excludes = {"text": {"field": "id", "match": "excludes"}}
    assert asking(answer, expected_fields=excludes) == expected


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("Method not found", "unknown readback_tool_failed"),
        ("Tool read not found", "unknown readback_tool_failed"),
        ("API token not found", "unknown readback_tool_failed"),
        ("Error executing tool read: not found", PASS),
        ("Note n1 not found", PASS),
    ],
)
def test_only_the_record_not_being_found_shows_that_it_is_gone(message, expected):
    answer = {"error": {"code": -32602, "message": message}}
    assert asking(answer, missing_text="not found", expect="absent") == expected


@pytest.mark.parametrize(
    ("record", "expect", "expected"),
    [
        ({"id": 1, "status": "cancelled"}, "absent", UNCONFIRMED),
        ({"data": {"id": 1, "archived_at": "2027-01-05"}}, "absent", UNCONFIRMED),
        ({"id": 1, "status": "open", "owner": {"deleted": True}}, "absent", PRESENT),
        ({"message": "Not Found", "code": 404}, "absent", UNCONFIRMED),
        ({"message": "Not Found", "code": 404}, "exists", UNCONFIRMED),
        ({"id": 1, "message": "Page not found"}, "exists", PASS),
    ],
)
def test_a_deleted_record_or_a_refusal_may_come_as_a_success(record, expect, expected):
    readback = http("https://example.com", expect=expect, expected_fields=None)
    assert verdict(readback.judge(record, {})) == expected


@pytest.mark.parametrize(
    ("earlier", "expected"), [("a/", "unknown already_removed"), ("b", "fail nothing_to_change")]
)
def test_a_deleted_folder_explains_only_the_files_below_it(api, earlier, expected):
    tool = contract(extract=ID, before={}, readback=reading(api.url + "/{id}", expect="absent"))
    deleted = EarlierWrite("delete", {"id": earlier}, Passed(), tool)
    assert verdicts((tool, "a/b/c"), earlier_writes=[deleted]) == [expected]


def test_a_text_that_reads_as_a_refusal_passes_if_it_is_what_was_sent():
    answer = {"result": {"content": [{"type": "text", "text": "Error: disk full"}]}}
    assert asking(answer, expected_fields={"text": {"equals": "Error: disk full"}}) == PASS


def test_a_zone_in_place_of_a_name_is_told_how_to_be_fixed():
    due = {"field": "due", "match": "instant", "zone": "Europe/Berlin"}
    with pytest.raises(ConfigError, match='"default": "Europe/Berlin"'):
        http("https://example.com", expected_fields={"due": due})
