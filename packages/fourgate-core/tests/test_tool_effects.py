import json

import pytest

from fourgate.core.tools import (
    hands_back_a_record,
    is_error_as_success,
    is_write,
    only_looks,
    reports_on_something_else,
)


def tool(name, description="", required=(), **hints):
    schema = {"type": "object", "required": list(required)}
    return {"name": name, "description": description, "inputSchema": schema, "annotations": hints}


@pytest.mark.parametrize(
    "definition",
    [
        tool("frobnicate"),
        tool("close_issue"),
        tool("zadd", "Add a member to a sorted set."),
        tool("get_note", readOnlyHint=False),
        tool("get_note", destructiveHint=True),
        tool("get_or_create_user"),
        tool("find_and_replace"),
        tool("list_push"),
        tool("mark_as_read"),
        tool("set_view"),
        tool("getdel", "Get the value of a key and delete it."),
        tool("read_mail", "Reads a message and marks it as seen."),
        tool("query", "Executes a statement."),
        tool("commit", "Returns the new hash."),
        tool("tick", "Check a task off."),
        tool("duplicate_list"),
        tool("shuffle_list", "Shuffle items."),
        tool("list_rotate", "Rotate a list by one place."),
        tool("todo_list", "Manage your tasks."),
        tool("config", "Get/set an option."),
        tool("cards", "List, archive or reopen cards."),
        tool("get_daily_note", "Get today's note, creating it if need be."),
        tool("get_session", "Get a session. Creates one if there is none."),
        tool("read_message", "Read a message.\n\nIt will be marked as seen."),
        tool("board", "View a board, among other things.", required=["action"]),
        tool("view_card")
        | {"inputSchema": {"properties": {"op": {"enum": ["get", "star"]}}, "required": ["op"]}},
        {"name": 7, "description": ["Get"], "annotations": "none"},
    ],
    ids=lambda definition: str(definition["name"]),
)
def test_a_tool_that_may_write_is_a_write_and_is_never_called_to_look(definition):
    assert is_write(definition)
    assert not only_looks(definition)


@pytest.mark.parametrize(
    "definition",
    [
        tool("getCommit"),
        tool("API-retrieve-a-page"),
        tool("task_view"),
        tool("count", "Run a count on a table."),
        tool("list_updates"),
        tool("post_list", "Lists the posts."),
        tool("smembers", "\n  Get all members of a set.\n\n  Use sadd to create or update one."),
        tool("list_tasks", "All tasks, with the time at which each was created."),
        tool("task_list", "Provides a list of tasks."),
        tool("get_new_mail"),
        tool("list_done", "List the tasks that are marked as done."),
        tool("hexists", "Check if a field exists."),
        tool("search_notes", openWorldHint=False),
    ],
    ids=lambda definition: definition["name"],
)
def test_a_tool_whose_name_or_first_word_looks_may_be_called(definition):
    assert not is_write(definition)
    assert only_looks(definition)


@pytest.mark.parametrize(
    "definition",
    [
        tool("open_document", "Return a document.", readOnlyHint=True),
        tool("get_project", "Load a project.", readOnlyHint=True),
        tool("delete_all", "Returns nothing.", readOnlyHint=True),
        tool("echo", readOnlyHint=True),
        tool("fetch"),
        tool("get_page", required=["pageUrl"]),
        tool("read_rows", required=["sql"]),
        tool("search_documents"),
        tool("find_answer", "Find it on the web."),
        tool("get_next_job"),
        tool("take", "Read entries as a consumer of a group."),
        tool("get_mail") | {"inputSchema": {"properties": {"mark_seen": {"default": True}}}},
    ],
    ids=lambda definition: definition["name"],
)
def test_a_read_that_does_more_than_look_is_never_called(definition):
    assert not is_write(definition)
    assert not only_looks(definition)


def test_a_write_that_takes_a_record_out_may_reply_with_anything():
    assert hands_back_a_record(tool("take", "Removes and returns the first item."))
    assert hands_back_a_record(tool("queue_pop"))
    assert not hands_back_a_record(tool("create_page", "Create a page and return its id."))


@pytest.mark.parametrize(
    "name", ["run_tests", "execute_python", "write_to_terminal", "lint", "validate_config", "logs"]
)
def test_a_tool_that_runs_or_examines_something_may_report_its_errors(name):
    assert reports_on_something_else(tool(name))


@pytest.mark.parametrize("name", ["execute_sql", "run_query", "create_test", "add_log", "hset"])
def test_an_error_from_any_other_write_is_its_own(name):
    assert not reports_on_something_else(tool(name))


SENT = {"title": "Error handling: a guide", "page": "p7", "status": 404, "draft": False}


def reply(said):
    text = said if isinstance(said, str) else json.dumps(said)
    return {"content": [{"type": "text", "text": text}]}


@pytest.mark.parametrize(
    "said",
    [
        "Error setting field: OOM command not allowed",
        'Error: relation "orders" does not exist',
        "Database error: UNIQUE constraint failed",
        "❌ Failed to save p7",
        "PermissionError: [Errno 13]",
        {"object": "error", "status": 401, "message": "API token is invalid.", "request_id": "r"},
        {"ok": False, "error": "channel_not_found"},
        "Error: the table is locked\nInserted: 0",
        "Connection error: 127.0.0.1 refused",
        {"success": False, "page": "p7"},
        {"errors": [{"message": "denied"}], "data": None},
        {"result": "error", "reason": "hash mismatch", "hash": None},
    ],
    ids=str,
)
def test_a_reply_that_is_only_an_error_is_one(said):
    assert is_error_as_success(reply(said), SENT)
    assert is_error_as_success(reply(said) | {"structuredContent": {"result": said}}, SENT)
    assert not is_error_as_success(reply(said) | {"isError": True}, SENT)


@pytest.mark.parametrize(
    "said",
    [
        "",
        "Error budget review saved",
        "Error handling: a guide was saved",
        "Logged error: disk full",
        "Error: none",
        "Could not find the page, so a new one was made",
        "Failed to notify the owner. Saved the page.",
        {"id": "p1", "error": None},
        {"id": "job-1", "status": "error"},
        {"added": 3, "errors": ["row 4 is empty"]},
        {"ok": True, "error": "deprecated"},
        {"status": 404, "page": "p7"},
        "Error: no error",
        "Training error: 1.25",
        "Done without error: 3 files",
        "Error: row 4 is empty\nInserted 9 rows",
        "Failed to import: 0\n20 contacts imported",
        {"error": {"code": 0, "message": "success"}},
        {"success": 9, "errors": ["row 4 is empty"]},
        {"status": "partial", "errors": ["row 4 is empty"]},
        {"message": "Imported 9 of 10", "errors": ["row 4 is empty"]},
        {"documents": [{"id": "d1"}], "errors": ["d2 is empty"]},
        {"id": "p7", "title": "Crash at start", "type": "error"},
        "[" * 5000,
    ],
    ids=lambda said: str(said)[:50],
)
def test_a_reply_that_mentions_an_error_or_repeats_the_call_is_not_one(said):
    assert not is_error_as_success(reply(said), SENT)


def test_an_error_beside_anything_else_is_not_the_whole_reply():
    error = reply("Error: the thumbnail is missing")
    assert not is_error_as_success({"content": error["content"] + reply("Saved")["content"]}, {})
    assert not is_error_as_success(error | {"structuredContent": {"id": "p1"}}, {})


def test_a_tool_that_runs_only_a_select_is_no_write_and_is_not_called_unasked():
    select = {"name": "read_query", "description": "Execute a SELECT query on the database"}
    assert not is_write(select) and not only_looks(select)
    assert is_write(select | {"description": "Execute a SELECT query or INSERT rows"})
    assert is_write(select | {"description": "Execute a SELECT, UPDATE or DELETE query"})
