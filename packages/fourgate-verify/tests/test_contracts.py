"""What a contract decides without reading anything."""

import pytest

from fourgate.core import ConfigError, Contracts
from fourgate.core.files import validate_document
from fourgate.core.readbacks import Doubt, Sources
from support.readbacks import argument, contract, response, result

API = {"type": "http", "url_template": "https://api.example.com/{id}", "expect": "exists"}
USUAL = {"extract": {"id": argument("id")}, "readback": API}
READBACK = {"type": "http", "url_template": "https://api.example.com/{id}", "expect": "absent"}
COMMAND = {"type": "command", "command": ["check"]}
BY_COMMAND = {"readback": COMMAND, "allowed_failure_reasons": ["lost"]}
NO_ID, NO_FIELD = "success_without_record_id", "required_field_missing"


def runtime(tools, **keys):
    return validate_document({"contract_version": 1, "tools": tools, **keys}, Contracts, "test")


def or_reason(function, *arguments):
    try:
        return function(*arguments)
    except Doubt as doubt:
        return doubt.reason


@pytest.mark.parametrize(
    ("conditions", "arguments", "applies"),
    [
        ({"when": {"a": 1, "b.c": [2, 3]}}, {"a": 1.0, "b": {"c": 3}}, True),
        ({"when": {"a": 1, "b.c": [2, 3]}}, {"a": 1, "b": {"c": 4}}, False),
        ({"when": {"a": 1}}, {"a": "1"}, False),
        ({"when": {"a": None}}, {}, False),
        ({"when": {"a": [[]]}}, {"a": []}, True),
        ({"unless": {"a": True, "b": True}}, {"a": True}, False),
        ({"unless": {"a": True}}, {"a": 1}, True),
        ({"unless": {"a": True}}, None, True),
        ({"when": {"a": 1}, "unless": {"b": 1}}, {"a": 1, "b": 1}, False),
    ],
)
def test_every_when_must_hold_and_no_unless(conditions, arguments, applies):
    assert contract(**USUAL, **conditions).applies_to(arguments) is applies


def test_the_first_contract_that_applies_is_used():
    tools = runtime({"t": [USUAL | {"when": {"a": n}} for n in (1, [1, 2])]})
    assert [tools.for_call("t", {"a": n}) for n in (1, 2, 3)] == [*tools.of("t"), None]


def test_a_merge_keeps_the_first_sets_tools_and_what_it_withholds():
    def needing(variable):
        return USUAL | {"readback": API | {"token_env": variable}}

    ours = runtime({"a": needing("A"), "b": needing("B")}, shared_env=["B"])
    merged = ours.merged_with(runtime({"a": USUAL, "c": needing("C")}, shared_env=["A", "C"]))
    assert (merged.of("a"), sorted(merged.tools)) == (ours.of("a"), ["a", "b", "c"])
    assert (merged.shared_env, merged.credentials) == (["B", "C"], {"A"})


def test_a_tool_with_a_contract_cannot_be_the_read_tool():
    def reading(method):
        read = {"type": "mcp", "tool": "t", "arguments": {"method": method}, "expect": "exists"}
        return runtime({"t": USUAL | {"when": {"method": "put"}, "readback": read}})

    assert reading("get").of("t")
    with pytest.raises(ConfigError, match='"t" has a contract, so it writes'):
        reading("put")


def test_a_batch_is_one_write_for_each_item():
    batch, call = contract(**USUAL, for_each="all"), {"all": ["a", "b"]}
    assert contract(**USUAL).items(call) == [Sources(call)]
    assert batch.items(call) == [Sources(call, item=x, position=n) for n, x in enumerate("ab")]
    assert [or_reason(batch.items, odd) for odd in ({}, {"all": "a"})] == [NO_FIELD] * 2


@pytest.mark.parametrize(
    ("reply", "shown"),
    [
        (response(), False),
        (response(error="full"), True),
        ({"result": {"isError": True}}, "not_success_result"),
        ({"error": {"code": 1}}, "not_success_result"),
    ],
)
def test_only_a_success_can_be_an_error_in_disguise(reply, shown):
    shapes = [{"path": "result.other"}, {"path": "result.structuredContent.error"}]
    assert or_reason(contract(**USUAL, errors=shapes).shows_error, reply) == shown


@pytest.mark.parametrize(
    ("keys", "names", "found", "values"),
    [
        ({}, "id b", {"id": 0, "b": None}, {"id": 0, "b": None}),
        ({}, "id b?", {"id": 1}, {"id": 1}),
        ({}, "id b", {"id": 1}, NO_FIELD),
        ({}, "id b", {"b": 1}, NO_ID),
        ({}, "id", {"id": ""}, NO_ID),
        ({}, "id", {"id": None}, NO_ID),
        ({"record_id_field": "b"}, "id b", {"id": 1}, NO_ID),
        (BY_COMMAND, "key", {}, NO_ID),
        (BY_COMMAND, "key other_id?", {"key": 1}, {"key": 1}),
        (BY_COMMAND, "key userID", {"key": 1}, NO_ID),
        (BY_COMMAND, "key userID", {"userID": 1}, NO_FIELD),
    ],
)
def test_a_missing_id_is_told_from_another_missing_value(keys, names, found, values):
    extract = {n.strip("?"): result(n.strip("?"), optional="?" in n) for n in names.split()}
    tool = contract(**USUAL | keys | {"extract": extract})
    assert or_reason(tool.values, Sources({}, {"result": found})) == values


@pytest.mark.parametrize("keys", [{}, BY_COMMAND])
def test_an_argument_is_known_before_the_call_and_is_never_the_results_id(keys):
    tool = contract(**USUAL | keys | {"extract": {"id": argument("id"), "b": result("b")}})
    assert tool.values(Sources({"id": 1})) == {"id": 1}
    assert or_reason(tool.values, Sources({}, {"result": {"b": 1}})) == NO_FIELD


def test_a_command_may_fail_only_with_a_listed_reason():
    tool = contract(**USUAL | BY_COMMAND)
    assert (tool.allows("lost"), tool.allows("other")) == (True, False)
    assert contract(**USUAL).allows("other")


def test_before_and_also_inherit_where_to_look_but_not_what_to_expect():
    main = API | {"expect": "present", "expected_fields": {"id": "id"}, "description": "main"}
    file = {"type": "file", "roots": ["."], "path": "{id}"}
    also = [{"type": "http", "expect": "absent"}, {"expected_fields": {"key": "id"}}, file, COMMAND]
    tool = contract(**USUAL | {"readback": main, "before": {}, "also": also})
    assert tool.before == contract(**USUAL).readback
    assert [each.expect for each in tool.also[:3]] == ["absent", "present", "exists"]
    assert [each.type for each in tool.also] == ["http", "http", "file", "command"]


ELSEWHERE = {"url_template": "https://api.example.com/{ip}"}
LATE, UNKNOWN = {"extract": {"id": result("id")}}, '"ip" is not extracted. Did you mean "id"?'
TOO_LATE = '"id" is not known until the call has been made.'


@pytest.mark.parametrize(
    ("keys", "error"),
    [
        ({"readback": API | ELSEWHERE}, f"readback: {UNKNOWN}"),
        ({"also": [ELSEWHERE]}, f"also: {UNKNOWN}"),
        ({"before": ELSEWHERE}, f"before: {UNKNOWN}"),
        ({"resources": ["a/{ip}"]}, f"resources: {UNKNOWN}"),
        (
            {"before": {"type": "mcp", "tool": "t", "arguments": {"a": [1, "{ip}"]}}},
            f"before: {UNKNOWN}",
        ),
        (LATE | {"before": {}}, f"before: {TOO_LATE}"),
        (LATE | {"resources": ["{id}"]}, f"resources: {TOO_LATE}"),
        ({"before": 1}, "before: should be a JSON object."),
        (
            {"extract": {"id": {"source": "item", "path": ""}}},
            'extract.id.source: "item" needs "for_each".',
        ),
        (
            {"extract": {"id": {"source": "before", "path": ""}}},
            'extract.id.source: needs a "before" read.',
        ),
    ],
)
def test_a_contract_that_cannot_work_is_refused(keys, error):
    with pytest.raises(ConfigError) as raised:
        contract(**USUAL | keys)
    assert str(raised.value) == f"runtime.json: {error}"


def test_an_item_and_the_earlier_record_are_sources_once_declared():
    extract = {"id": {"source": "item", "path": ""}, "old": {"source": "before", "path": "a"}}
    tool = contract(extract=extract, readback=API, for_each="all", before={})
    assert tool.values(Sources({}, item=1)) == {"id": 1}
    assert tool.values(Sources({}, response(), item=1, before={"a": 2})) == {"id": 1, "old": 2}


@pytest.mark.parametrize(
    ("arguments", "reply", "reason"),
    [
        ({"title": "A"}, {"error": {"code": -1}}, "not_success_result"),
        ({"title": "A"}, {"result": []}, "not_success_result"),
        ({"title": "A"}, {"result": {"isError": True}}, "not_success_result"),
        ({"title": "A"}, response(), "success_without_record_id"),
        ({"title": "A"}, response(id=None), "success_without_record_id"),
        ({"title": "A"}, response(id=""), "success_without_record_id"),
        ({}, response(id=1), "required_field_missing"),
        (None, response(id=1), "required_field_missing"),
    ],
)
@pytest.mark.parametrize(
    "check", [{"readback": READBACK}, {"verifier": {"command": ["check"], "timeout_ms": 1}}]
)
def test_a_call_with_nothing_to_look_up_says_why(arguments, reply, reason, check):
    extract = {"id": result("structuredContent.id"), "title": argument("title")}
    with pytest.raises(Doubt, match=reason):
        tool = contract(extract=extract, allowed_failure_reasons=[], **check)
        tool.shows_error(reply) or tool.values(Sources(arguments, reply))


def test_zero_is_an_id_null_is_a_value_and_an_optional_value_may_be_left_out():
    extract = {name: argument(name, optional=True) for name in "ab"}
    tool = contract(extract={"id": result("structuredContent.id"), **extract}, readback=READBACK)
    assert tool.values(Sources({"a": None}, response(id=0))) == {"id": 0, "a": None}


def test_an_error_shape_does_not_look_into_the_records_own_data():
    shape = result("content.*.text", parse="embedded_json", field="ok", equals=False)
    tool = contract(extract={"id": argument("id")}, readback=READBACK, errors=[shape])
    assert tool.shows_error(response('Answer: {"ok": false}'))
    assert not tool.shows_error(response('{"record": {"health": {"ok": false}}}'))


def test_a_result_path_that_does_not_start_at_the_response_is_refused():
    extract = {"id": {"source": "result", "path": "structuredContent.id"}}
    with pytest.raises(ConfigError, match=r'Write "result\.structuredContent\.id"'):
        contract(extract=extract, readback=READBACK)
