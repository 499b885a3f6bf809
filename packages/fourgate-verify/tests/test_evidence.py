"""What else could explain what was read: each case in which a PASS or a FAIL would be a guess."""

import json

import anyio
import pytest

from fourgate.core import ConfigError
from fourgate.core.files import loads_exactly
from fourgate.core.readbacks import EarlierWrite, Overlap
from fourgate.core.records import OutcomeRecord
from fourgate.verify import CallContext, Verifier, load_pack
from support.api import Reply
from support.readbacks import argument, contract, http, response, result, verdict

PASS, MISMATCH = "pass postcondition_satisfied", "fail field_mismatch"
INCOMPLETE, UNCONFIRMED = "unknown readback_incomplete", "unknown readback_unconfirmed"
COLLATERAL, REUSED = "fail collateral_change", "unknown record_id_reused"


async def check(verifier, tool, arguments, reply=None, write=lambda: None, **context):
    before = await verifier.read_before(tool, arguments, CallContext(**context))
    write()
    return await verifier.check(
        tool, arguments, reply or response(), CallContext(before, **context)
    )


def check_one(*arguments, **keys):
    async def run():
        async with Verifier() as verifier:
            return await check(verifier, *arguments, **keys)

    return anyio.run(run)


def on_api(api, fields, extract, **keys):
    readback = {"type": "http", "url_template": api.url + "/{id}", "attempts": 1}
    return contract(extract=extract, readback=readback | {"expected_fields": fields}, **keys)


EVENT = {"title": "A", "place": {"room": "1", "floor": 2}, "guests": [{"to": "x"}, {"to": "y"}]}


@pytest.mark.parametrize(
    ("sent", "changes", "expected", "fields"),
    [
        ({"title": "B"}, {"title": "B", "updated": 2, "note": None}, PASS, ()),
        ({"room": "2"}, {"place": {"room": "2", "floor": 2}}, PASS, ()),
        ({"guests": ["z"]}, {"guests": [{"to": "z"}]}, PASS, ()),
        ({"room": "2"}, {"place": {"room": "2"}}, COLLATERAL, ("place",)),
        ({"title": "B"}, {"title": "B", "guests": None}, COLLATERAL, ("guests",)),
        ({"title": "B"}, {"title": "B", "note": "new"}, COLLATERAL, ("note",)),
        ({}, {"title": ""}, COLLATERAL, ("title",)),
        ({"title": "B"}, {"guests": []}, MISMATCH, ("title",)),
        ({}, {"guests": EVENT["guests"][::-1]}, "unknown value_rewritten", ()),
    ],
)
def test_what_the_call_did_not_send_must_stay_as_it_was(api, sent, changes, expected, fields):
    extract = {name: argument(name, optional=True) for name in ("id", "title", "room", "guests")}
    compared = {"title": "title", "place.room": "room", "guests.*.to": "guests"}
    tool = on_api(api, compared, extract, before={}, unchanged=[*EVENT, "note"])
    api.records["/1"] = EVENT
    outcome = check_one(
        tool, {"id": 1, **sent}, write=lambda: api.records.update({"/1": EVENT | changes})
    )
    assert (verdict(outcome), getattr(outcome, "mismatched_fields", ())) == (expected, fields)


@pytest.mark.parametrize(
    ("overlap", "expected"),
    [(Overlap.NONE, COLLATERAL), (Overlap.OTHERS, "unknown calls_overlapped")],
)
def test_a_default_is_not_a_value_that_the_call_sent(api, overlap, expected):
    extract = {"id": argument("id"), "title": argument("title", default="")}
    tool = on_api(api, {"title": "title"}, extract, before={}, unchanged=["title"])
    api.records["/1"] = {"title": "A"}
    outcome = check_one(
        tool, {"id": 1}, write=lambda: api.records["/1"].update(title=""), overlap=overlap
    )
    assert verdict(outcome) == expected


@pytest.mark.parametrize(
    ("keys", "error"),
    [
        ({"unchanged": ["a"]}, 'needs a "before" read'),
        ({"when": {"a": {"absent": False}}}, 'when.a: should be {"pattern"'),
        ({"unless": {"a": [{"pattern": "x", "flags": "i"}]}}, "unless.a: should be"),
        ({"when": {"a": {"pattern": "("}}}, "when.a.pattern: not a regular expression"),
        ({"fields": {"a": {"field": "id", "equals": 1}}}, 'either "field" or "equals"'),
        ({"fields": {"a": {"field": "id", "tolerance": 1}}}, "a.tolerance: goes with"),
        ({"fields": {"a": {"field": "id", "match": "instant", "zone": "tz"}}}, '"tz" is not extr'),
    ],
)
def test_an_addition_that_cannot_work_is_refused(api, keys, error):
    keys = {"fields": {"a": "id"}, "extract": {"id": argument("id")}} | keys
    with pytest.raises(ConfigError, match=error):
        on_api(api, **keys)


def test_a_condition_can_be_a_pattern_or_an_absence(api):
    when = {"sql": {"pattern": "(?i)^insert"}, "dry": [{"absent": True}, False]}
    tool = on_api(api, {"a": "id"}, {"id": argument("id")}, when=when)
    calls = [{"sql": "Insert"}, {"sql": "insert", "dry": False}, {"sql": "insert", "dry": None}]
    assert [*map(tool.applies_to, [*calls, {"sql": 1}, {}])] == [True, True, False, False, False]


@pytest.mark.timers(condition=0.1)
def test_a_condition_that_takes_too_long_leaves_a_record_of_that(api):
    tool = on_api(api, {"a": "id"}, {"id": argument("id")}, when={"id": {"pattern": "^(a|aa)+$"}})
    arguments = {"id": "a" * 80 + "!"}
    assert tool.applies_to(arguments)
    assert verdict(check_one(tool, arguments)) == "unknown selector_timeout"


def test_the_log_names_the_path_that_was_not_found(api):
    api.records["/1"] = {"title": "A"}
    tool = on_api(api, {"titel": "t", "title": "t"}, {"id": argument("id"), "t": argument("a.b")})
    for arguments, path in [({"id": 1, "a": {"b": "A"}}, "titel"), ({"id": 1}, "a.b")]:
        outcome = check_one(tool, arguments)
        record = OutcomeRecord.of(outcome, server="s", tool="t", mode="shadow", gate_ms=1)
        assert record.unclear_fields == [path]


def test_an_id_that_an_earlier_call_had_needs_a_compared_value_that_changed(api):
    tool = on_api(
        api, {"title": "title"}, {"id": result("structuredContent.id"), "title": argument("title")}
    )
    calls = [
        ("Rent", "May", "Rent", PASS),
        ("Rent", "May", "Rent", PASS),
        ("Rent", "June", "Rent", REUSED),
        ("Rent", "June", "Rent", REUSED),
        ("Tax", "June", "Rent", MISMATCH),
        ("Rent", "July", "Rent", REUSED),
        ("Tax", "July", "Tax", PASS),
        ("Rent", "July", "Rent", PASS),
    ]

    async def run():
        async with Verifier() as verifier:
            for title, month, stored, expected in calls:
                api.records["/1"] = {"title": stored}
                outcome = await check(
                    verifier, tool, {"title": title, "month": month}, response(id=1)
                )
                assert verdict(outcome) == expected, (title, month)

    anyio.run(run)


def test_two_items_of_a_batch_cannot_share_one_record(api):
    extract = {"id": result("structuredContent.ids.#"), "to": {"source": "item", "path": "to"}}
    tool = on_api(api, {"to": "to"}, extract, for_each="mails")
    api.records = {"/1": {"to": "a"}, "/2": {"to": "a"}}
    mails = {"mails": [{"to": "a", "body": body} for body in "xy"]}
    assert [verdict(check_one(tool, mails, response(ids=[1, n]))) for n in (1, 2)] == [REUSED, PASS]


@pytest.mark.parametrize(
    "note",
    [{"has_more": True}, {"nextCursor": "x"}, {"total_count": 9}, {"meta": {"next_page": 2}}],
)
@pytest.mark.parametrize(
    ("match", "sent", "expected"),
    [
        ("excludes", "b", INCOMPLETE),
        ("contains", "b", INCOMPLETE),
        ("set", "a", INCOMPLETE),
        ("excludes", "a", MISMATCH),
        ("contains", "a", PASS),
    ],
)
def test_one_page_of_a_list_proves_only_what_is_on_it(note, match, sent, expected):
    readback = http("https://example.com", expected_fields={"all": {"field": "x", "match": match}})
    assert verdict(readback.judge({"all": ["a"], **note}, {"x": [sent]})) == expected


def test_a_link_to_a_next_page_is_heeded(api):
    tool = on_api(api, {"*": {"equals": "b", "match": "excludes"}}, {"id": argument("id")})
    for headers, expected in [({}, PASS), ({"Link": '</1?page=2>; rel="next"'}, INCOMPLETE)]:
        api.answer = lambda _, headers=headers: Reply(200, ["a"], headers=headers)
        assert verdict(check_one(tool, {"id": 1})) == expected


def said(*texts, **more):
    return {"result": {"content": [{"type": "text", "text": text} for text in texts], **more}}


ABSENT, EXISTS = {"expect": "absent"}, {"expect": "exists"}
SEARCH = {"records": "all", "where": {"id": "{id}"}}
HOLDS = {"expected_fields": {"text": {"field": "id", "match": "contains"}}}
GONE = {"expected_fields": {"text": {"field": "id", "match": "excludes"}}}


@pytest.mark.parametrize(
    ("keys", "answer", "expected"),
    [
        (GONE, said("a, b"), PASS),
        (GONE, said(resultType="input_required", inputRequests={}), INCOMPLETE),
        (GONE, {"result": {"task": {"taskId": "1"}}}, INCOMPLETE),
        (GONE, said("a, b ... [output truncated]"), INCOMPLETE),
        (GONE, said("Error: the index is offline"), UNCONFIRMED),
        (HOLDS, said("Note n1: a page"), PASS),
        (HOLDS, said("Note n1 not found"), UNCONFIRMED),
        (GONE, said('{"text": "a.b", "truncated": false}'), PASS),
        (EXISTS, said("Note n1 not found"), UNCONFIRMED),
        (EXISTS | {"missing_text": "kein"}, said("Kein Eintrag"), UNCONFIRMED),
        (EXISTS, response(results=[], page=1), UNCONFIRMED),
        (EXISTS, response(id="n1", found=False), UNCONFIRMED),
        (EXISTS, response(id="n1", items=[]), PASS),
        (ABSENT, response(result="Key n1 does not exist"), UNCONFIRMED),
        (ABSENT, response(id="n1", deleted=True), UNCONFIRMED),
        (ABSENT, response(id="n1", deleted=False), "fail record_present"),
        (ABSENT | SEARCH, response(all=[{"id": "n2"}], total=1), "unknown absent_before"),
        (ABSENT | SEARCH, response(all=[{"id": "n2"}], total=30), INCOMPLETE),
        (EXISTS | SEARCH, response(all=[], next_cursor="x"), INCOMPLETE),
        (EXISTS | SEARCH, response(all=[{"id": "n1"}], next_cursor="x"), PASS),
        (ABSENT | {"records": "all"}, response(range="A1", all=[]), PASS),
        (EXISTS | {"records": "all"}, response(range="A1", all=[]), "fail record_missing"),
        (EXISTS | {"records": "all"}, response(range="A1", all=[[None]]), UNCONFIRMED),
        ({"expected_fields": {"a": "id"}}, response(a="n... (truncated)"), INCOMPLETE),
        ({"expected_fields": {"text": "id"}}, said("Key does not exist"), UNCONFIRMED),
    ],
)
def test_what_a_read_tools_answer_proves(keys, answer, expected):
    async def call_tool(name, arguments):
        return answer

    readback = {"type": "mcp", "tool": "read", "attempts": 1} | keys
    tool = contract(extract={"id": argument("id")}, readback=readback)
    assert verdict(check_one(tool, {"id": "n1"}, call_tool=call_tool)) == expected


class Graph:
    """A session with the memory pack, in which the test writes the file in the server's place."""

    def __init__(self, folder):
        self.file, self.earlier = folder / "graph.jsonl", []
        self.contracts = load_pack("memory", ["server"], {"MEMORY_FILE_PATH": str(self.file)})

    def store(self, lines):
        self.file.write_text("\n".join(map(json.dumps, lines)))

    def call(self, tool, arguments, leaves=None):
        chosen = self.contracts.for_call(tool, arguments)
        write = (lambda: None) if leaves is None else lambda: self.store(leaves)
        outcome = check_one(chosen, arguments, write=write, earlier_writes=[*self.earlier])
        self.earlier.append(EarlierWrite(tool, arguments, outcome, chosen))
        return verdict(outcome)


def entity(name, *observations):
    return {"type": "entity", "name": name, "entityType": "person", "observations": [*observations]}


def relation(start, kind, end):
    return {"type": "relation", "from": start, "to": end, "relationType": kind}


def test_a_delete_that_an_earlier_one_of_the_session_explains_is_no_fail(tmp_path):
    graph, nothing = Graph(tmp_path), "fail nothing_to_change"
    rest = [entity("Bob"), relation("Bob", "knows", "Cy")]
    graph.store([*rest, entity("Al", "tall"), relation("Al", "knows", "Bob")])
    assert graph.call("delete_entities", {"entityNames": ["Al"]}, rest) == PASS
    calls = [
        ("delete_relations", {"relations": [relation("Al", "knows", "Bob")]}),
        ("delete_observations", {"deletions": [{"entityName": "Al", "observations": ["tall"]}]}),
        ("delete_relations", {"relations": [relation("Bob", "knwos", "Cy")]}),
        ("delete_relations", {"relations": [relation("Bob", "knows", "Cy")]}),
        *[("delete_entities", {"entityNames": ["bob"]})] * 2,
    ]
    assert [graph.call(*call) for call in calls] == [
        *["unknown already_removed"] * 2,
        *(nothing, "fail record_present", nothing, nothing),
    ]


def test_an_observation_must_be_gone_from_every_entity_of_that_name(tmp_path):
    graph = Graph(tmp_path)
    graph.store([entity("Bob", "a"), entity("Bob", "b")])
    deletion = {"deletions": [{"entityName": "Bob", "observations": ["b"]}]}
    assert graph.call("delete_observations", deletion) == MISMATCH
    assert graph.call("delete_observations", deletion, [entity("Bob", "a"), entity("Bob")]) == PASS


@pytest.mark.parametrize("padding", [0, 5000])
@pytest.mark.parametrize("name", ["Al", "é 日本", 'a "b" \\ /', "", "7"])
def test_a_large_file_gives_the_verdicts_that_a_small_one_does(tmp_path, padding, name):
    graph = Graph(tmp_path)
    others = [entity(f"other {n}", json.dumps({"name": name})) for n in range(padding + 2)]
    created, deleted = {"entities": [entity(name, "x")]}, {"entityNames": [name]}
    graph.store(others)
    assert graph.call("create_entities", created) == "fail record_missing"
    assert (
        graph.call("create_entities", created, [others[0], entity(name, "x"), *others[1:]]) == PASS
    )
    assert graph.call("delete_entities", deleted) == "fail record_present"
    assert graph.call("delete_entities", deleted, others) == PASS
    graph.file.write_bytes(graph.file.read_bytes()[:-5])
    assert graph.call("create_entities", created) == "unknown readback_error"


def test_a_file_that_was_renamed_in_spelling_only_has_left_its_source(tmp_path):
    tool = load_pack("filesystem", ["server", str(tmp_path)]).of("move_file")[0]
    source, destination = tmp_path / "e\u0301", tmp_path / "\u00e9"
    source.write_text("a")
    arguments = {"source": str(source), "destination": str(destination)}
    assert (
        verdict(check_one(tool, arguments, write=lambda: source.rename(destination))) == UNCONFIRMED
    )


def test_a_program_gets_every_digit_of_a_number(tmp_path):
    script = f"import sys; open({str(tmp_path / 'got')!r}, 'w').write(sys.stdin.read())"
    readback = {"type": "command", "command": ["{python}", "-IS", "-c", script]}
    tool = contract(extract={"n": argument("n")}, readback=readback, allowed_failure_reasons=["x"])
    check_one(tool, loads_exactly('{"n": 1.000000000000000001}'))
    assert (tmp_path / "got").read_text() == '{"n": 1.000000000000000001}'


def test_a_blank_answer_is_not_a_record_whose_fields_have_vanished(api):
    extract = {"id": argument("id"), "title": argument("title")}
    tool = on_api(api, {"title": "title"}, extract, before={}, unchanged=["guests"])
    api.records["/1"] = EVENT
    outcome = check_one(
        tool, {"id": 1, "title": "B"}, write=lambda: api.records.update({"/1": {"data": None}})
    )
    assert verdict(outcome) == "unknown readback_shape_invalid"
